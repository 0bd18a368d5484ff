package harness;

import static harness.Checks.QUIET;
import static harness.Checks.WAIT;
import static harness.Checks.eq;
import static harness.Checks.eventually;
import static harness.Support.sorted;
import static harness.Support.unchecked;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.QueueBrowser;
import javax.jms.Session;
import javax.jms.TemporaryQueue;
import javax.jms.TextMessage;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.ConsumerId;
import org.apache.activemq.command.ConsumerInfo;
import org.apache.activemq.command.SessionId;

/** The vocabulary of a scenario: sending, receiving and reading counters. Each scenario gets a fresh instance. */
public abstract class Steps extends Fixture {
    protected static final ActiveMQQueue DLQ = new ActiveMQQueue("ActiveMQ.DLQ");

    protected Steps() {}

    // Sending.

    protected Draft message(String text) {
        return new Draft(this, text);
    }

    protected void send(Destination to, String... texts) throws JMSException {
        send(own(), to, List.of(texts));
    }

    protected void send(Destination to, List<String> texts) throws JMSException {
        send(own(), to, texts);
    }

    protected static void send(Session session, Destination to, String... texts) throws JMSException {
        send(session, to, List.of(texts));
    }

    protected static void send(Session session, Destination to, List<String> texts) throws JMSException {
        MessageProducer producer = session.createProducer(to);
        for (String text : texts) producer.send(session.createTextMessage(text));
        producer.close();
    }

    // Receiving.

    protected static String text(Message message) throws JMSException {
        return ((TextMessage) message).getText();
    }

    protected static List<String> texts(List<Message> messages) throws JMSException {
        List<String> texts = new ArrayList<>();
        for (Message message : messages) texts.add(text(message));
        return texts;
    }

    protected static Message take(MessageConsumer consumer) throws JMSException {
        return take(consumer, 1).get(0);
    }

    protected static List<Message> take(MessageConsumer consumer, int count) throws JMSException {
        List<Message> got = upTo(consumer, count);
        eq("number of messages", count, got.size());
        return got;
    }

    private static List<Message> upTo(MessageConsumer consumer, int count) throws JMSException {
        List<Message> got = new ArrayList<>();
        for (Message next; got.size() < count && (next = consumer.receive(WAIT)) != null; ) got.add(next);
        return got;
    }

    /** Waits for the first count messages, then takes whatever else comes until the consumer is quiet. */
    protected static List<Message> drain(MessageConsumer consumer, int count) throws JMSException {
        List<Message> got = upTo(consumer, count);
        for (Message next; (next = consumer.receive(QUIET)) != null; ) got.add(next);
        return got;
    }

    /** Exactly these texts arrive, in this order, and nothing more. */
    protected static List<Message> expect(MessageConsumer consumer, String... texts) throws JMSException {
        return expect(consumer, List.of(texts));
    }

    protected static List<Message> expect(MessageConsumer consumer, List<String> texts) throws JMSException {
        List<Message> got = drain(consumer, texts.size());
        eq("messages", texts, texts(got));
        return got;
    }

    protected static List<Message> expectAnyOrder(MessageConsumer consumer, String... texts) throws JMSException {
        return expectAnyOrder(consumer, List.of(texts));
    }

    protected static List<Message> expectAnyOrder(MessageConsumer consumer, List<String> texts) throws JMSException {
        List<Message> got = drain(consumer, texts.size());
        eq("messages in any order", sorted(texts), sorted(texts(got)));
        return got;
    }

    /** The queue holds exactly these texts, in this order. Consumes them. */
    protected List<Message> expect(Destination from, String... texts) throws JMSException {
        return expect(from, List.of(texts));
    }

    protected List<Message> expect(Destination from, List<String> texts) throws JMSException {
        Session session = session();
        List<Message> got = expect(session.createConsumer(from), texts);
        disconnect(session);
        return got;
    }

    /** Sets a message listener and returns the list of texts that it fills. */
    protected static List<String> listen(MessageConsumer consumer) throws JMSException {
        List<String> got = Collections.synchronizedList(new ArrayList<>());
        consumer.setMessageListener(message -> got.add(unchecked(() -> text(message))));
        return got;
    }

    protected List<Message> browse(ActiveMQQueue queue, String selector) throws JMSException {
        QueueBrowser browser = own().createBrowser(queue, selector);
        List<Message> got = new ArrayList<>();
        for (Enumeration<?> all = browser.getEnumeration(); all.hasMoreElements(); )
            got.add((Message) all.nextElement());
        browser.close();
        return got;
    }

    protected List<String> browse(ActiveMQQueue queue) throws JMSException {
        return texts(browse(queue, null));
    }

    /** A transacted session whose client gives a message up as poison at the first rollback. */
    protected Session impatient(String options) throws JMSException {
        return session(TX, "jms.redeliveryPolicy.maximumRedeliveries=0" + (options.isEmpty() ? "" : "&" + options));
    }

    /** Takes the next message off the queue and gives it up as poison. */
    protected Message poison(Destination from) throws JMSException {
        Session session = impatient("jms.prefetchPolicy.all=0");
        Message message = take(session.createConsumer(from));
        session.rollback();
        disconnect(session);
        return message;
    }

    /** Sends the bare command that subscribes, to get the broker's verdict on a selector and not the client's. */
    protected static void subscribeUnchecked(Session session, ActiveMQDestination from, String selector)
            throws JMSException {
        ActiveMQConnection connection = connectionOf(session);
        SessionId implicitSession = new SessionId(connection.getConnectionInfo().getConnectionId(), -1);
        ConsumerInfo info = new ConsumerInfo(new ConsumerId(implicitSession, Integer.MAX_VALUE));
        info.setDestination(from);
        info.setSelector(selector);
        connection.syncSendPacket(info);
    }

    /** A consumer of the dead letters whose "owner" property is the scenario's id. */
    protected MessageConsumer deadLetters() throws JMSException {
        return consumer(DLQ, "owner = '" + id + "'");
    }

    /** The command or message that an advisory is about. */
    protected static Object subject(Message advisory) {
        return ((ActiveMQMessage) advisory).getDataStructure();
    }

    /** The redelivered flag and the delivery count, as "true 2". */
    protected static String delivery(Message message) throws JMSException {
        return message.getJMSRedelivered() + " " + message.getIntProperty("JMSXDeliveryCount");
    }

    // Counters, from the statistics plugin.

    /** The statistics plugin's replies for the matching destinations, by qualified destination name. */
    protected Map<String, MapMessage> statistics(ActiveMQDestination of) throws JMSException {
        String name = "ActiveMQ.Statistics.Destination." + of.getPhysicalName();
        TemporaryQueue replies = own().createTemporaryQueue();
        MessageConsumer consumer = own().createConsumer(replies);
        message("")
                .replyTo(replies)
                .with("ActiveMQ.Statistics.Destination.List.End.With.Null", true)
                .to(of.isTopic() ? new ActiveMQTopic(name) : new ActiveMQQueue(name));
        Map<String, MapMessage> all = new TreeMap<>();
        for (MapMessage reply; (reply = (MapMessage) take(consumer)).itemExists("destinationName"); ) {
            all.put(reply.getString("destinationName"), reply);
        }
        consumer.close();
        return all;
    }

    protected boolean exists(ActiveMQDestination destination) throws JMSException {
        return statistics(destination).containsKey(destination.getQualifiedName());
    }

    /** The destination's counters settle at the given values, written as "size=5 consumerCount=0". */
    protected void expectCounters(ActiveMQDestination of, String expected) throws Exception {
        eventually("counters of " + of, expected, () -> {
            MapMessage reply = statistics(of).get(of.getQualifiedName());
            if (reply == null) return "no such destination";
            StringJoiner got = new StringJoiner(" ");
            for (String pair : expected.split(" "))
                got.add(pair.split("=")[0] + "=" + reply.getObject(pair.split("=")[0]));
            return got.toString();
        });
    }
}
