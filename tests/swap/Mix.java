import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import javax.jms.BytesMessage;
import javax.jms.DeliveryMode;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.TextMessage;
import javax.jms.XASession;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.XATransactionId;

/** A seeded mix of all that a store can hold, partly consumed, and a record of all that a client then gets. */
final class Mix {
    static final String DELETED_QUEUE_IS_BACK = "the deleted queue is back";
    static final int LATER_MILLIS = 3_600_000;

    private record Durable(String name, String topic, String selector) {}

    private static final List<String> QUEUES =
            List.of("orders", "订单.😀", "ranked", "reborn", "Consumer.a.VirtualTopic.v");
    private static final List<String> XA_QUEUES = List.of("xa.in", "xa.out");
    private static final List<String> TOPICS = List.of("news.home", "news.abroad");
    private static final List<Durable> DURABLES = List.of(
            new Durable("all", "news.home", null),
            new Durable("picky", "news.home", "number > 50"),
            new Durable("wide", "news.>", null),
            new Durable("late", "news.abroad", null));
    /** Read once only, because ActiveMQ can hide a recovered branch's message from a subscriber that it has served. */
    private static final Durable AUDIT = new Durable("audit", "xa.audit", null);
    /** A `number` that no other message has. */
    private static final int MARKER = 100;
    private static final int BRANCH_COUNT = 3;
    private static final int PATIENCE_MILLIS = 30_000;

    private final Random random;
    private final boolean hasJobs;
    /** How many messages each drain gave at the first broker. */
    private final Map<String, Integer> drainedCounts = new TreeMap<>();
    private ActiveMQConnection connection;
    private Session session;

    Mix(long seed, boolean hasJobs) {
        this.random = new Random(seed);
        this.hasJobs = hasJobs;
    }

    /** Leaves its connection open, with a transaction that is never committed. */
    void fill(String url) throws Exception {
        connect(url);
        for (Durable durable : DURABLES.subList(0, 3)) subscribe(durable).close();
        subscribe(new Durable("gone", "news.abroad", null)).close();
        for (String name : List.of("empty", "Consumer.a.VirtualTopic.v")) consumer(name).close();
        for (String name : List.of("reborn", "deleted", "orders")) send(session, queue(name), 5);
        sendAround(60);
        send(session, queue("churn"), 150);
        connection.destroyDestination(queue("reborn"));
        connection.destroyDestination(queue("deleted"));
        session.unsubscribe("gone");
        send(session, queue("churn"), 150);
        consume(consumer("churn"), 300, 1);
        subscribe(DURABLES.get(3)).close();
        sendAround(60);
        consume(consumer("orders"), 12, 0.5);
        consume(subscribe(DURABLES.get(0)), 8, 0.5);
        Thread.sleep(8 * ActiveMq.CLEANUP_MILLIS);

        prepareBranches(url);
        send(connection.createSession(true, Session.SESSION_TRANSACTED), queue("orders"), 2);
        Thread.sleep(3 * ActiveMq.CLEANUP_MILLIS);
    }

    /** Work that the index has had no time to store. */
    void fillLast() throws Exception {
        consume(consumer("订单.😀"), 3, 0.5);
        consume(subscribe(DURABLES.get(2)), 3, 0.5);
        sendAround(10);
        if (hasJobs) new Jobs(session).schedule();
    }

    private void sendAround(int count) throws JMSException {
        Session transacted = connection.createSession(true, Session.SESSION_TRANSACTED);
        List<Destination> places = new ArrayList<>(List.of(new ActiveMQTopic("VirtualTopic.v")));
        QUEUES.subList(0, 4).forEach(name -> places.add(queue(name)));
        TOPICS.forEach(name -> places.add(new ActiveMQTopic(name)));
        for (int sent = 0; sent < count; sent++) {
            send(random.nextInt(3) == 0 ? transacted : session, places.get(sent % places.size()), 1 + random.nextInt(3));
            if (sent % 10 == 9) transacted.commit();
            if (sent % 30 == 4) transacted.rollback();
        }
        transacted.close();
    }

    private void prepareBranches(String url) throws Exception {
        subscribe(AUDIT).close();
        for (int number = 0; number < BRANCH_COUNT; number++) {
            Message input = message(session);
            input.setIntProperty("branch", number);
            session.createProducer(queue("xa.in")).send(input);
            send(session, queue("xa.in"), 1);
        }
        // One connection for all, because ActiveMQ 5.11 stalls a queue once a prepared branch's consumer has left.
        var xa = new ActiveMQXAConnectionFactory(url).createXAConnection();
        xa.start();
        for (int number = 0; number < BRANCH_COUNT; number++) {
            XASession branch = xa.createXASession();
            XATransactionId xid = new XATransactionId();
            xid.setFormatId(number - 2);
            xid.setGlobalTransactionId(("global" + number).getBytes());
            xid.setBranchQualifier("branch".getBytes());
            branch.getXAResource().start(xid, XAResource.TMNOFLAGS);
            next(branch.createConsumer(queue("xa.in"), "branch = " + number));
            send(branch, queue("xa.out"), 2);
            send(branch, new ActiveMQTopic(AUDIT.topic), 1);
            branch.getXAResource().end(xid, XAResource.TMSUCCESS);
            branch.getXAResource().prepare(xid);
            if (number == 0) branch.getXAResource().commit(xid, false);
        }
        xa.close();
    }

    /** One line for each thing that a client sees in queues, prepared branches and jobs. */
    List<String> observeQueues(String url) throws Exception {
        connect(url);
        List<String> seen = new ArrayList<>();
        var known = connection.getDestinationSource();
        while (!known.getQueues().contains(queue("empty"))) Thread.sleep(10);
        for (String name : QUEUES) drainQueue(name, name, seen);
        for (String name : XA_QUEUES) drainQueue(name, name, seen);
        if (known.getQueues().contains(queue("deleted"))) seen.add(DELETED_QUEUE_IS_BACK);

        var xa = new ActiveMQXAConnectionFactory(url).createXAConnection();
        XAResource resource = xa.createXASession().getXAResource();
        Xid[] prepared = resource.recover(XAResource.TMSTARTRSCAN);
        Arrays.sort(prepared, Comparator.comparing(Xid::getFormatId));
        seen.add("prepared: " + Arrays.toString(prepared));
        resource.commit(prepared[0], false);
        resource.rollback(prepared[1]);
        xa.close();
        for (String name : XA_QUEUES) drainQueue("settled " + name, name, seen);
        MessageConsumer audit = subscribe(AUDIT);
        for (int branch = 0; branch < 2; branch++) seen.add("audit " + describe(next(audit)));
        if (hasJobs) seen.addAll(new Jobs(session).observe());
        connection.close();
        return seen;
    }

    /** One line for each message that a durable subscriber gets. */
    List<String> observeSubscriptions(String url) throws Exception {
        connect(url);
        List<String> seen = new ArrayList<>();
        for (Durable durable : DURABLES) {
            List<String> topics = durable.topic.endsWith(">") ? TOPICS : List.of(durable.topic);
            var sources = topics.stream().map(ActiveMQTopic::new).toList();
            List<Message> messages = drain(durable.name, subscribe(durable), sources);
            // There is no order between topics.
            messages.sort(Comparator.comparing(message -> ((ActiveMQMessage) message).getDestination()));
            for (Message message : messages) seen.add(durable.name + " " + describe(message));
        }
        connection.close();
        return seen;
    }

    private void drainQueue(String label, String name, List<String> seen) throws Exception {
        List<Message> messages = drain(label, consumer(name), List.of(queue(name)));
        for (Message message : messages) seen.add(label + " " + describe(message));
    }

    /**
     * Reads up to a marker on each source. An old ActiveMQ lets a marker overtake stored messages, so a later broker
     * gets its markers only once it has given as many messages as the first.
     */
    private List<Message> drain(String label, MessageConsumer consumer, List<? extends Destination> sources)
            throws JMSException {
        int expected = drainedCounts.getOrDefault(label, 0);
        List<Message> messages = new ArrayList<>();
        for (Message message; messages.size() < expected && (message = consumer.receive(PATIENCE_MILLIS)) != null; ) {
            message.acknowledge();
            if (message.getIntProperty("number") != MARKER) messages.add(message);
        }
        Message end = session.createMessage();
        end.setIntProperty("number", MARKER);
        end.setIntProperty("drain", label.hashCode());
        for (Destination source : sources) session.createProducer(source).send(end, DeliveryMode.PERSISTENT, 0, 0);
        for (int markers = 0; markers < sources.size(); ) {
            Message message = next(consumer);
            message.acknowledge();
            if (message.getIntProperty("number") != MARKER) messages.add(message);
            else if (message.getIntProperty("drain") == label.hashCode()) markers++;
        }
        consumer.close();
        drainedCounts.putIfAbsent(label, messages.size());
        return messages;
    }

    private static String describe(Message message) throws Exception {
        return Arrays.asList(message.getJMSMessageID(), message.getJMSDestination(), message.getJMSTimestamp(),
                message.getJMSExpiration(), message.getJMSPriority(), message.getJMSCorrelationID(),
                message.getJMSReplyTo(), message.getJMSType(), message.getJMSRedelivered(),
                new TreeMap<>(((ActiveMQMessage) message).getProperties()), body(message)).toString();
    }

    private static int body(Message message) throws JMSException {
        if (message instanceof TextMessage text) return text.getText().hashCode();
        if (message instanceof MapMessage map) return Arrays.hashCode(map.getBytes("bytes"));
        byte[] bytes = new byte[(int) ((BytesMessage) message).getBodyLength()];
        ((BytesMessage) message).readBytes(bytes);
        return Arrays.hashCode(bytes);
    }

    private Message message(Session maker) throws JMSException {
        byte[] bytes = new byte[random.nextInt(50) == 0 ? 100_000 : random.nextInt(2000)];
        random.nextBytes(bytes);
        Message message = switch (random.nextInt(3)) {
            case 0 -> maker.createTextMessage("é😀" + Arrays.toString(bytes));
            case 1 -> maker.createMapMessage();
            default -> maker.createBytesMessage();
        };
        if (message instanceof MapMessage map) map.setBytes("bytes", bytes);
        if (message instanceof BytesMessage raw) raw.writeBytes(bytes);
        message.setIntProperty("number", random.nextInt(100));
        message.setStringProperty("text", "ü" + random.nextInt());
        if (random.nextBoolean()) message.setJMSCorrelationID("re:" + random.nextInt());
        if (random.nextBoolean()) message.setJMSReplyTo(queue("replies"));
        if (random.nextBoolean()) message.setJMSType("type");
        return message;
    }

    private void send(Session sender, Destination destination, int count) throws JMSException {
        MessageProducer producer = sender.createProducer(destination);
        for (int sent = 0; sent < count; sent++) {
            producer.send(message(sender), DeliveryMode.PERSISTENT, random.nextInt(10), random.nextInt(2) * LATER_MILLIS);
        }
        producer.close();
    }

    private void consume(MessageConsumer consumer, int count, double shareAcknowledged) throws JMSException {
        for (int received = 0; received < count; received++) {
            Message message = next(consumer);
            if (random.nextDouble() < shareAcknowledged) message.acknowledge();
        }
        consumer.close();
    }

    static Message next(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(PATIENCE_MILLIS);
        if (message != null) return message;
        throw new AssertionError("nothing came from " + consumer);
    }

    /** ActiveMQ opens its port before its store. */
    void awaitStart(String url) throws JMSException {
        connect(url);
        connection.close();
    }

    private void connect(String url) throws JMSException {
        connection = (ActiveMQConnection) new ActiveMQConnectionFactory(url + "?jms.sendAcksAsync=false").createConnection();
        connection.setClientID("app:1");
        connection.start();
        session = connection.createSession(false, ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE);
    }

    private MessageConsumer consumer(String name) throws JMSException {
        return session.createConsumer(queue(name));
    }

    private MessageConsumer subscribe(Durable durable) throws JMSException {
        return session.createDurableSubscriber(new ActiveMQTopic(durable.topic), durable.name, durable.selector, false);
    }

    private static ActiveMQQueue queue(String name) {
        return new ActiveMQQueue(name);
    }
}
