package harness;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import javax.jms.BytesMessage;
import javax.jms.JMSException;
import javax.jms.Message;

/** Sample data, the clock and threads. */
public final class Support {
    /** A step that may throw. */
    public interface Action {
        void run() throws Exception;
    }

    private Support() {}

    /** "0", "1", ... up to but excluding count. */
    public static List<String> numbers(int count) {
        return numbers(0, count);
    }

    public static List<String> numbers(int from, int to) {
        return IntStream.range(from, to).mapToObj(String::valueOf).toList();
    }

    public static long now() {
        return System.currentTimeMillis();
    }

    public static void sleep(long millis) throws InterruptedException {
        Thread.sleep(Math.max(0, millis));
    }

    public static List<String> sorted(Collection<String> texts) {
        return new ArrayList<>(texts).stream().sorted().collect(Collectors.toList());
    }

    public static byte[] randomBytes(int count) {
        byte[] bytes = new byte[count];
        new Random(count).nextBytes(bytes);
        return bytes;
    }

    public static byte[] bytes(Message message) throws JMSException {
        byte[] body = new byte[(int) ((BytesMessage) message).getBodyLength()];
        ((BytesMessage) message).readBytes(body);
        return body;
    }

    public static <T> T unchecked(Callable<T> call) {
        try {
            return call.call();
        } catch (Exception e) {
            throw new RuntimeException(e);
        }
    }

    public static Future<?> background(Action action) {
        return spawn(() -> {
            action.run();
            return null;
        });
    }

    public static <T> Future<T> spawn(Callable<T> call) {
        FutureTask<T> task = new FutureTask<>(call);
        Thread thread = new Thread(task);
        thread.setDaemon(true);
        thread.start();
        return task;
    }
}
