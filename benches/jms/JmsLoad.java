import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import org.HdrHistogram.Histogram;
import org.HdrHistogram.Recorder;
import org.apache.activemq.ActiveMQConnectionFactory;

/**
 * Puts load on a broker through the stock JMS client, and prints a line of JSON for each measured interval.
 * It fails unless every message arrives once and in order.
 *
 * <p>Arguments: workload, URL, the broker's process id, seconds of warm-up, seconds an interval, intervals.
 */
public final class JmsLoad {
    /**
     * With transactions, each producer has a consumer that selects its messages. Otherwise each queue has one.
     * The rate is in messages a second from all producers, or 0 for no limit.
     */
    private record Shape(int producers, int deliveryMode, int transaction, int rate, boolean connectsPerSend) {
        boolean isTransacted() {
            return transaction > 0;
        }
    }

    private static final Map<String, Shape> SHAPES = Map.of(
            "jms-transient", new Shape(2, DeliveryMode.NON_PERSISTENT, 0, 0, false),
            "jms-durable", new Shape(12, DeliveryMode.PERSISTENT, 0, 0, false),
            "jms-tx", new Shape(4, DeliveryMode.PERSISTENT, 10, 0, false),
            "jms-latency", new Shape(4, DeliveryMode.PERSISTENT, 0, 2000, false),
            "connection-per-send", new Shape(2, DeliveryMode.NON_PERSISTENT, 0, 0, true));
    private static final int QUEUES = 2;
    private static final int BODY_BYTES = 1024;
    private static final int IN_FLIGHT_MAX = 4000;
    private static final int PATIENCE_SECONDS = 30;

    private final Shape shape;
    private final ActiveMQConnectionFactory factory;
    private final List<Connection> connections = new ArrayList<>();
    private final List<Thread> producers = new ArrayList<>();
    /** How many more messages each producer may have in flight. */
    private final List<Semaphore> room = new ArrayList<>();
    private final AtomicLongArray sequenceNext;
    private final LongAdder delivered = new LongAdder();
    private final Recorder latencyNanos = new Recorder(3);
    private volatile boolean isSending = true;
    private volatile boolean isPaced;

    private JmsLoad(Shape shape, String url) {
        this.shape = shape;
        factory = new ActiveMQConnectionFactory(url);
        sequenceNext = new AtomicLongArray(shape.producers);
    }

    public static void main(String[] arguments) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> fail(error));
        JmsLoad load = new JmsLoad(SHAPES.get(arguments[0]), arguments[1]);
        ProcessHandle broker = ProcessHandle.of(Long.parseLong(arguments[2])).orElseThrow();
        load.start();
        // At full speed first, so that the JVM compiles all that it will. Then what is in flight has time to arrive.
        double warmUpSeconds = Double.parseDouble(arguments[3]);
        sleep(warmUpSeconds * 0.8);
        load.isPaced = load.shape.rate > 0;
        sleep(warmUpSeconds * 0.2);
        for (int interval = 0; interval < Integer.parseInt(arguments[5]); interval++) {
            load.measure(broker, Double.parseDouble(arguments[4]));
        }
        load.finish();
    }

    private void start() throws JMSException {
        for (int producer = 0; producer < shape.producers; producer++) {
            int index = producer;
            Session session = openSession();
            room.add(new Semaphore(IN_FLIGHT_MAX / shape.producers));
            producers.add(new Thread(() -> orFail(() -> produce(session, index))));
        }
        for (int consumer = 0; consumer < (shape.isTransacted() ? shape.producers : QUEUES); consumer++) {
            Session session = openSession();
            String selector = shape.isTransacted() ? "producer = " + consumer : null;
            session.createConsumer(queue(session, consumer), selector)
                    .setMessageListener(message -> orFail(() -> consume(session, message)));
        }
        producers.forEach(Thread::start);
    }

    private Session openSession() throws JMSException {
        Connection connection = factory.createConnection();
        connections.add(connection);
        connection.setExceptionListener(JmsLoad::fail);
        connection.start();
        return connection.createSession(shape.isTransacted(), Session.AUTO_ACKNOWLEDGE);
    }

    private static Queue queue(Session session, int index) throws JMSException {
        return session.createQueue("bench.jms." + index % QUEUES);
    }

    private MessageProducer openProducer(Session session, int index) throws JMSException {
        MessageProducer producer = session.createProducer(queue(session, index));
        producer.setDeliveryMode(shape.deliveryMode);
        return producer;
    }

    /** As Spring's JmsTemplate does without a pool. */
    private void sendAlone(Message message, int index) throws JMSException {
        try (Connection connection = factory.createConnection()) {
            openProducer(connection.createSession(false, Session.AUTO_ACKNOWLEDGE), index).send(message);
        }
    }

    private void produce(Session session, int index) throws JMSException {
        MessageProducer producer = openProducer(session, index);
        byte[] body = new byte[BODY_BYTES - Long.BYTES];
        new Random(index).nextBytes(body);
        long dueNanos = System.nanoTime();
        for (long sequence = 0; isSending; ) {
            do {
                room.get(index).acquireUninterruptibly();
                BytesMessage message = session.createBytesMessage();
                dueNanos = isPaced ? awaitTurn(dueNanos) : System.nanoTime();
                message.writeLong(dueNanos);
                message.writeBytes(body);
                message.setIntProperty("producer", index);
                message.setLongProperty("sequence", sequence++);
                if (shape.connectsPerSend) {
                    sendAlone(message, index);
                } else {
                    producer.send(message);
                }
            } while (shape.isTransacted() && sequence % shape.transaction != 0);
            if (shape.isTransacted()) {
                session.commit();
            }
        }
    }

    /** Keeps to a timetable, so that a stall counts against every message that it held up. */
    private long awaitTurn(long lastDueNanos) {
        long dueNanos = lastDueNanos + TimeUnit.SECONDS.toNanos(shape.producers) / shape.rate;
        while (System.nanoTime() < dueNanos) {
            LockSupport.parkNanos(dueNanos - System.nanoTime());
        }
        return dueNanos;
    }

    private void consume(Session session, Message message) throws JMSException {
        latencyNanos.recordValue(System.nanoTime() - ((BytesMessage) message).readLong());
        int producer = message.getIntProperty("producer");
        long sequence = message.getLongProperty("sequence");
        long expected = sequenceNext.getAndIncrement(producer);
        if (sequence != expected) {
            throw new JMSException("message " + sequence + " of producer " + producer + " came for " + expected);
        }
        if (shape.isTransacted() && (sequence + 1) % shape.transaction == 0) {
            session.commit();
        }
        delivered.increment();
        room.get(producer).release();
    }

    private void measure(ProcessHandle broker, double seconds) throws InterruptedException {
        Duration cpuBefore = broker.info().totalCpuDuration().orElseThrow();
        long startNanos = System.nanoTime();
        long before = delivered.sum();
        latencyNanos.reset();
        sleep(seconds);
        Histogram latencies = latencyNanos.getIntervalHistogram();
        long count = delivered.sum() - before;
        long nanos = System.nanoTime() - startNanos;
        Duration cpu = broker.info().totalCpuDuration().orElseThrow().minus(cpuBefore);
        if (count == 0) {
            throw new IllegalStateException("no message arrived in " + seconds + " s");
        }
        System.out.printf(Locale.ROOT, "{\"messages_per_second\": %f, \"cpu_us_per_message\": %f, "
                        + "\"latency_us\": {\"p50\": %f, \"p99\": %f, \"p99.9\": %f, \"p99.99\": %f}}%n",
                count * 1e9 / nanos, cpu.toNanos() / 1e3 / count,
                latencies.getValueAtPercentile(50) / 1e3, latencies.getValueAtPercentile(99) / 1e3,
                latencies.getValueAtPercentile(99.9) / 1e3, latencies.getValueAtPercentile(99.99) / 1e3);
    }

    private void finish() throws JMSException, InterruptedException {
        isSending = false;
        for (int index = 0; index < shape.producers; index++) {
            producers.get(index).join(TimeUnit.SECONDS.toMillis(PATIENCE_SECONDS));
            if (!room.get(index).tryAcquire(IN_FLIGHT_MAX / shape.producers, PATIENCE_SECONDS, TimeUnit.SECONDS)) {
                throw new JMSException("messages of producer " + index + " never arrived");
            }
        }
        for (Connection connection : connections) {
            connection.close();
        }
    }

    private static void sleep(double seconds) throws InterruptedException {
        Thread.sleep(Math.round(seconds * 1000));
    }

    private interface Work {
        void run() throws JMSException;
    }

    private static void orFail(Work work) {
        try {
            work.run();
        } catch (JMSException | RuntimeException error) {
            fail(error);
        }
    }

    private static void fail(Throwable error) {
        System.err.println(error);
        Runtime.getRuntime().halt(1);
    }
}
