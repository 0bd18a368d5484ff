import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Predicate;

/** Swaps ActiveMQ for ringmq as an operator would, and then goes back. */
public final class Swap {
    private static final String CONFIG = """
            <broker xmlns="http://activemq.apache.org/schema/core" dataDirectory="${activemq.data}" schedulerSupport="true">
              <destinationPolicy><policyMap><policyEntries>
                <policyEntry queue="ranked" prioritizedMessages="true"/>
              </policyEntries></policyMap></destinationPolicy>
              <persistenceAdapter><kahaDB directory="${activemq.data}/kahadb"/></persistenceAdapter>
              <transportConnectors><transportConnector uri="%s"/></transportConnectors>
            </broker>
            """;
    private static final String SERVE = "exec ringmq serve --config activemq.xml --console off --shards 3";
    private static final String IMPORT_ELSEWHERE = "ringmq import kahadb data/kahadb --data elsewhere";
    private static final String CURRENT_CLASS_PATH = System.getProperty("java.class.path");
    private static final long PATIENCE_MILLIS = 300_000;

    private final String ringmq;
    private String classPath;
    private final Path folder;
    private final int port;
    private final String url;

    private Swap(String ringmq, String classPath, Path folder) throws IOException {
        this.ringmq = ringmq;
        this.classPath = classPath;
        this.folder = Files.createDirectories(folder);
        try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            port = free.getLocalPort();
        }
        url = "tcp://127.0.0.1:" + port;
    }

    public static void main(String[] args) throws Exception {
        Runtime.getRuntime().addShutdownHook(new Thread(
                () -> ProcessHandle.current().children().forEach(ProcessHandle::destroyForcibly)));
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            System.err.println("FAIL ActiveMQ " + args[1] + ", seed " + args[4] + "; see " + args[3]);
            System.exit(1);
        });
        new Thread(() -> {
            java.util.concurrent.locks.LockSupport.parkUntil(System.currentTimeMillis() + PATIENCE_MILLIS);
            throw new AssertionError("timed out");
        }).start();

        // The import refuses the jobs of older versions until a current one has upgraded their store.
        boolean hasOutdatedJobs = args[1].matches("5\\.([0-9]|10)\\..*");
        // After a restart these can skip a subscription's messages that lie before an acknowledged or unmatched one.
        // For subscriptions, a current ActiveMQ on their store is the judge instead.
        boolean strands = args[1].matches("5\\.([0-9]|1[0-5])\\..*");
        for (String ending : args[5].split(",")) {
            boolean isUpgraded = ending.equals("upgraded");
            if (isUpgraded && !hasOutdatedJobs) continue;
            Mix mix = new Mix(Long.parseLong(args[4]), isUpgraded || !hasOutdatedJobs);
            Swap swap = new Swap(args[0], args[2], Path.of(args[3], ending));
            swap.fill(mix, ending);
            swap.expectHarmToBeRefused();
            swap.runImport();
            String outcome = swap.compare(mix, ending.equals("killed"), strands && !isUpgraded);
            System.out.printf("pass ActiveMQ %s, %s: %s%n", args[1], ending, outcome);
        }
        System.exit(0);
    }

    private void fill(Mix mix, String ending) throws Exception {
        Files.writeString(folder.resolve("activemq.xml"), CONFIG.formatted(url));
        Process filled = start(activeMq("data"));
        mix.fill(url);
        expect("locked by a running ActiveMQ", 1, shell(IMPORT_ELSEWHERE));
        mix.fillLast();
        (ending.equals("killed") ? filled.destroyForcibly() : stop(filled)).waitFor();
        if (ending.equals("upgraded")) {
            expect("start and stop a current ActiveMQ", 1, shell(IMPORT_ELSEWHERE));
            classPath = CURRENT_CLASS_PATH;
            Process upgrading = start(activeMq("data"));
            mix.awaitStart(url);
            stop(upgrading).waitFor();
        }
        expect("", 0, shell("cp -a data copy"));
    }

    private void expectHarmToBeRefused() throws Exception {
        expectRefusal("rm $(grep -l ranked *.log | head -3)", ".log\" is missing");
        expectRefusal("sed -i s/ranked/Ranked/ *.log", ".log\" is damaged at offset");
        expectRefusal("truncate -s 9000 db.data && rm db.redo", "db.data\" is damaged at offset");
    }

    private void runImport() throws Exception {
        String refusal = expect("run: ringmq import kahadb", 1, shell(SERVE));
        String command = refusal.substring(refusal.indexOf("ringmq import")).lines().findFirst().orElseThrow();
        // The signal for a file over this limit ends the import at a write, as a crash would.
        expect("XFSZ", 0, shell("ulimit -c 0; ulimit -f 100; " + command + "; kill -l $?"));
        expect(command, 1, shell(SERVE));
        String counts = expect("queue://empty", 0, shell(command));
        expect("already holds", 1, shell(command));

        expect("", 0, shell("cp -a copy/kahadb apart && mkdir index && mv apart/db.data apart/db.redo index"));
        String destinations = counts.substring(0, counts.indexOf("prepared XA"));
        expect(destinations, 0, shell("ringmq import kahadb apart --index index --data elsewhere"));
    }

    private String compare(Mix mix, boolean isKilled, boolean strands) throws Exception {
        Process broker = start(shell(SERVE));
        List<String> queues = mix.observeQueues(url);
        List<String> subscriptions = mix.observeSubscriptions(url);

        // The way back.
        stop(broker).waitFor();
        expect("", 0, shell("rm -r data/kahadb/ringmq && diff -r data copy"));
        broker = start(activeMq("data"));
        List<String> faults = expectSame(mix.observeQueues(url), queues, isKilled);
        if (strands) {
            broker.destroyForcibly().waitFor();
            expect("", 0, shell("rm -r copy/localhost/scheduler"));
            classPath = CURRENT_CLASS_PATH;
            broker = start(activeMq("copy"));
        }
        expectSame(mix.observeSubscriptions(url), subscriptions, isKilled);
        broker.destroyForcibly().waitFor();
        int count = queues.size() + subscriptions.size();
        return count + " observations agree" + (faults.isEmpty() ? "" : "; only in ActiveMQ: " + faults);
    }

    /** Returns the known faults that ActiveMQ showed, which ringmq may not share. */
    private List<String> expectSame(List<String> expected, List<String> actual, boolean isKilled) throws Exception {
        Predicate<String> isFault =
                line -> line.equals(Mix.DELETED_QUEUE_IS_BACK) || isKilled && line.startsWith(Jobs.SURPLUS);
        Files.write(folder.resolve("ringmq.txt"), actual);
        Files.write(folder.resolve("activemq.txt"), expected.stream().filter(isFault.negate()).toList());
        expect("", 0, shell("diff activemq.txt ringmq.txt"));
        return expected.stream().filter(isFault).toList();
    }

    private void expectRefusal(String harm, String refusal) throws Exception {
        expect("", 0, shell("rm -rf harmed && cp -a copy/kahadb harmed && cd harmed && " + harm));
        expect(refusal, 1, shell("ringmq import kahadb harmed --data elsewhere"));
    }

    private static Process stop(Process process) {
        process.destroy();
        return process;
    }

    private ProcessBuilder activeMq(String data) {
        return new ProcessBuilder("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
                "-Dactivemq.idgenerator.hostname=broker", "-Dactivemq.idgenerator.localport=1",
                "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                "-cp", classPath, "ActiveMq", folder.resolve(data).toString(), url);
    }

    private ProcessBuilder shell(String command) {
        ProcessBuilder builder = new ProcessBuilder("sh", "-c", command).directory(folder.toFile());
        builder.environment().merge("PATH", new File(ringmq).getParent(), (path, own) -> own + ":" + path);
        return builder.redirectErrorStream(true);
    }

    private static String expect(String text, int status, ProcessBuilder command) throws Exception {
        Process process = command.start();
        String output = new String(process.getInputStream().readAllBytes());
        if (process.waitFor() != status || !output.contains(text)) {
            throw new AssertionError(command.command() + " exited with " + process.exitValue() + ":\n" + output);
        }
        return output;
    }

    private Process start(ProcessBuilder broker) throws Exception {
        File log = folder.resolve("brokers.log").toFile();
        Process process = broker.redirectErrorStream(true).redirectOutput(ProcessBuilder.Redirect.appendTo(log)).start();
        while (process.isAlive()) {
            try (Socket probe = new Socket(InetAddress.getLoopbackAddress(), port)) {
                if (probe.getLocalPort() != port) return process;
            } catch (IOException notYet) {
                Thread.sleep(25);
            }
        }
        throw new AssertionError("the broker did not start: " + Files.readString(log.toPath()));
    }
}
