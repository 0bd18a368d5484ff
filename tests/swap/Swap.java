import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;

/** Swaps ActiveMQ for ringmq, once after a clean stop and once after a kill, as an operator would. */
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
    private static final long PATIENCE_MILLIS = 300_000;

    private final String ringmq;
    private final String classPath;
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

        // The import refuses the jobs of older versions, and says how to upgrade them.
        boolean hasJobs = !args[1].matches("5\\.([0-9]|10)\\..*");
        for (String stop : args[5].split(",")) {
            Mix mix = new Mix(Long.parseLong(args[4]), hasJobs);
            int count = new Swap(args[0], args[2], Path.of(args[3], stop)).compare(mix, stop.equals("killed"));
            System.out.printf("pass ActiveMQ %s, %s: %d observations agree%s%n",
                    args[1], stop, count, hasJobs ? "" : " (no jobs)");
        }
        System.exit(0);
    }

    private int compare(Mix mix, boolean isKilled) throws Exception {
        Path data = folder.resolve("data");
        Files.writeString(folder.resolve("activemq.xml"), CONFIG.formatted(url));
        Process filled = start(activeMq(data));
        mix.fill(url);
        expect("locked by a running ActiveMQ", 1, shell("ringmq import kahadb data/kahadb --data elsewhere"));
        mix.fillLast();
        (isKilled ? filled.destroyForcibly() : stop(filled)).waitFor();
        expect("", 0, shell("cp -a data copy"));

        expectRefusal("rm $(grep -l ranked *.log | head -3)", ".log\" is missing");
        expectRefusal("sed -i s/ranked/Ranked/ *.log", ".log\" is damaged at offset");
        expectRefusal("truncate -s 9000 db.data && rm db.redo", "db.data\" is damaged at offset");

        String serve = "exec ringmq serve --config activemq.xml --console off --shards 3";
        String refusal = expect("run: ringmq import kahadb", 1, shell(serve));
        String command = refusal.substring(refusal.indexOf("ringmq import")).lines().findFirst().orElseThrow();
        expect("queue://empty", 0, shell(command));
        expect("already holds", 1, shell(command));
        expect("", 0, shell("diff -r -x ringmq data copy"));

        List<String> actual = whileRunning(shell(serve), () -> mix.observe(url));
        List<String> expected = whileRunning(activeMq(folder.resolve("copy")), () -> mix.observe(url));
        // A restarted ActiveMQ sometimes lists a queue that was deleted. ringmq never may.
        expected.remove(Mix.DELETED_QUEUE_IS_BACK);
        Files.write(folder.resolve("ringmq.txt"), actual);
        Files.write(folder.resolve("activemq.txt"), expected);
        expect("", 0, shell("diff activemq.txt ringmq.txt"));
        return actual.size();
    }

    private void expectRefusal(String harm, String refusal) throws Exception {
        expect("", 0, shell("rm -rf harmed && cp -a copy/kahadb harmed && cd harmed && " + harm));
        expect(refusal, 1, shell("ringmq import kahadb harmed --data elsewhere"));
    }

    private static Process stop(Process process) {
        process.destroy();
        return process;
    }

    private <T> T whileRunning(ProcessBuilder broker, Callable<T> work) throws Exception {
        Process process = start(broker);
        T result = work.call();
        process.destroyForcibly().waitFor();
        return result;
    }

    private ProcessBuilder activeMq(Path data) {
        return new ProcessBuilder("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
                "-Dactivemq.idgenerator.hostname=broker", "-Dactivemq.idgenerator.localport=1",
                "-cp", classPath, "ActiveMq", data.toString(), url);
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
