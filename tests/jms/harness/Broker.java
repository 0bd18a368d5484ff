package harness;

import static harness.Support.unchecked;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.springframework.util.FileSystemUtils;

/** A broker in a child process, with its own loopback port and data directory. */
public final class Broker implements AutoCloseable {
    private static final InetAddress HOST = InetAddress.getLoopbackAddress();
    private static final long START_MILLIS = 60_000;
    private static final long STOP_MILLIS = 30_000;
    private static final int LOG_LINES_SHOWN = 5;

    private final String program;
    private final String scheme;
    private final int port;
    private final Path directory;
    private final Path config;
    private final Path data;
    private final Path log;
    private final Thread onExit = new Thread(this::discard);
    private volatile Process process;
    private volatile boolean discarded;
    private AssertionError startFailure;

    Broker(String program, Config settings) throws IOException {
        this.program = program;
        scheme = settings.body().contains("<sslContext") ? "ssl" : "tcp";
        try (ServerSocket free = new ServerSocket(0, 1, HOST)) {
            port = free.getLocalPort();
        }
        directory = Files.createTempDirectory("broker").toAbsolutePath();
        config = Files.writeString(directory.resolve("activemq.xml"), settings.xml(url("")));
        data = Files.createDirectory(directory.resolve("data"));
        log = directory.resolve("broker.log");
        Runtime.getRuntime().addShutdownHook(onExit);
    }

    /** The address for a client, with the options as its query part. */
    public String url(String options) {
        return scheme + "://" + HOST.getHostAddress() + ":" + port + (options.isEmpty() ? "" : "?" + options);
    }

    /** Puts a file beside the configuration. */
    void write(String name, String text) throws IOException {
        Files.writeString(directory.resolve(name), text);
    }

    public Stream<String> log() throws IOException {
        return Files.readAllLines(log).stream();
    }

    /** Sends SIGHUP. */
    public void hangUp() throws IOException, InterruptedException {
        new ProcessBuilder("sh", "-c", "kill -HUP " + process.pid()).start().waitFor();
    }

    Socket openSocket() throws IOException {
        return new Socket(HOST, port);
    }

    /** Starts the broker unless it was started and not stopped. After one failed start, every call fails at once. */
    synchronized void start() throws IOException, InterruptedException {
        if (startFailure != null) throw startFailure;
        if (discarded || process != null) return;
        process = new ProcessBuilder(command())
                .directory(directory.toFile())
                .redirectErrorStream(true)
                .redirectOutput(ProcessBuilder.Redirect.appendTo(log.toFile()))
                .start();
        long deadline = System.currentTimeMillis() + START_MILLIS;
        while (!accepts()) {
            if (!process.isAlive()) failStart("exit status " + process.exitValue());
            if (System.currentTimeMillis() > deadline) failStart("a closed port after " + START_MILLIS + " ms");
            Thread.sleep(25);
        }
    }

    /** Fails if the broker has ended by itself, which no scenario expects. */
    void expectRunning() {
        Process started = process;
        if (started != null && !started.isAlive()) {
            throw failure("expected a running broker, got exit status " + started.exitValue());
        }
    }

    synchronized void restart(Stop signal) throws IOException, InterruptedException {
        expectRunning();
        if (signal == Stop.SIGTERM) terminate();
        kill();
        start();
    }

    @Override
    public void close() {
        discard();
        Runtime.getRuntime().removeShutdownHook(onExit);
    }

    private void terminate() throws InterruptedException {
        process.destroy();
        if (!process.waitFor(STOP_MILLIS, TimeUnit.MILLISECONDS)) {
            throw failure("expected the broker to stop on SIGTERM, got a hang");
        }
        // A JVM reports the signal in its status even after an orderly stop.
        if (!program.equals(Options.ACTIVEMQ) && process.exitValue() != 0) {
            throw failure("expected exit status 0 on SIGTERM, got " + process.exitValue());
        }
    }

    private void kill() {
        Process doomed = process;
        process = null;
        if (doomed != null) doomed.destroyForcibly().onExit().join();
    }

    private List<String> command() {
        if (program.equals(Options.ACTIVEMQ)) {
            return List.of(
                    Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                    "-XX:TieredStopAtLevel=1",
                    "-XX:+UseSerialGC",
                    "-XX:-UsePerfData",
                    "-Xms256m",
                    "-Xmx768m",
                    "-Dfile.encoding=UTF-8",
                    "-Dactivemq.data=" + data,
                    "-Dactivemq.idgenerator.hostname=broker",
                    "-Dactivemq.idgenerator.localport=1",
                    "-cp",
                    Options.CLASSES + ":" + Options.ACTIVEMQ_JARS,
                    ActiveMq.class.getName(),
                    "xbean:file:" + config);
        }
        List<String> command = new ArrayList<>(List.of(
                program, "serve", "--config", config.toString(), "--data", data.toString(), "--console", "off"));
        if (!Options.SHARDS.isEmpty()) command.addAll(List.of("--shards", Options.SHARDS));
        return command;
    }

    private boolean accepts() {
        try (Socket probe = openSocket()) {
            return probe.getLocalPort() != port; // A socket can connect to itself on loopback.
        } catch (IOException notYet) {
            return false;
        }
    }

    private void failStart(String outcome) {
        kill();
        startFailure = failure("expected the broker to start, got " + outcome);
        throw startFailure;
    }

    private AssertionError failure(String what) {
        List<String> lines = unchecked(() -> Files.readAllLines(log)).stream()
                .filter(line -> !line.isBlank() && !line.startsWith("\t"))
                .toList();
        List<String> last = lines.subList(Math.max(0, lines.size() - LOG_LINES_SHOWN), lines.size());
        return new AssertionError(what + "; its log ends: " + String.join(" | ", last));
    }

    private void discard() {
        discarded = true;
        kill();
        if (Options.DEBUG) {
            System.err.println("kept " + directory);
        } else {
            FileSystemUtils.deleteRecursively(directory.toFile());
        }
    }
}
