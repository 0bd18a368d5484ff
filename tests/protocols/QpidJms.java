import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import javax.jms.*;
import org.apache.qpid.jms.JmsConnectionFactory;

/** What JMS applications do over AMQP. Takes a URL and a name that no other test uses; exits 1 if a scenario fails. */
public final class QpidJms {
    private static final long PATIENCE_MS = 20_000;

    private interface Scenario {
        void run(QpidJms steps) throws Exception;
    }

    private static String url;
    private static String prefix;
    private static int failures;

    private final Connection connection;
    private final Session session;
    private final Session transacted;
    private final Queue queue;

    private QpidJms(String name, String options) throws JMSException {
        connection = new JmsConnectionFactory(url + "?jms.requestTimeout=" + PATIENCE_MS + options).createConnection();
        connection.setClientID(name);
        connection.start();
        session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        transacted = connection.createSession(true, Session.SESSION_TRANSACTED);
        queue = session.createQueue(name);
    }

    public static void main(String[] args) {
        url = args[0];
        prefix = args[1];
        run("sends-count-at-commit", "", QpidJms::sendsCountAtCommit);
        run("rollback-redelivers", "", steps -> steps.rollbackRedelivers(steps.queue));
        run("rollback-redelivers-from-a-topic", "", steps -> steps.rollbackRedelivers(steps.session.createTopic(prefix)));
        run("rollback-without-prefetch", "&jms.prefetchPolicy.all=0", steps -> steps.rollbackRedelivers(steps.queue));
        run("commit-after-a-consumer-closed", "", QpidJms::commitAfterAConsumerClosed);
        run("prefetched-messages-are-not-redelivered", "", QpidJms::prefetchedMessagesAreNotRedelivered);
        run("unacknowledged-messages-are-redelivered", "", QpidJms::unacknowledgedMessagesAreRedelivered);
        run("browser-ends", "", QpidJms::browserEnds);
        run("durable-subscription", "", QpidJms::durableSubscription);
        run("temporary-destinations", "", QpidJms::temporaryDestinations);
        run("delivery-delay", "", QpidJms::deliveryDelay);
        System.exit(failures == 0 ? 0 : 1);
    }

    private static void run(String name, String options, Scenario scenario) {
        try {
            QpidJms steps = new QpidJms(prefix + "." + name, options);
            scenario.run(steps);
            steps.connection.close();
        } catch (Exception | AssertionError error) {
            failures++;
            System.out.println("FAIL " + name + ": " + error);
        }
    }

    private static void expect(Object expected, Object found) {
        if (!Objects.equals(expected, found)) throw new AssertionError("expected " + expected + ", found " + found);
    }

    private static void send(Session session, Destination destination, String... texts) throws JMSException {
        MessageProducer producer = session.createProducer(destination);
        for (String text : texts) producer.send(session.createTextMessage(text));
    }

    /** Each is a text and its delivery count, such as `a2`. */
    private static void expectNext(MessageConsumer consumer, String... expected) throws JMSException {
        for (String one : expected) {
            Message message = consumer.receive(PATIENCE_MS);
            expect(one, message == null ? null : message.getBody(String.class) + message.getIntProperty("JMSXDeliveryCount"));
        }
    }

    private void sendsCountAtCommit() throws JMSException {
        MessageConsumer consumer = session.createConsumer(queue);
        send(transacted, queue, "undone");
        transacted.rollback();
        send(transacted, queue, "a", "b");
        expect(null, consumer.receiveNoWait());
        transacted.commit();
        expectNext(consumer, "a1", "b1");
    }

    private void rollbackRedelivers(Destination destination) throws JMSException {
        MessageConsumer consumer = transacted.createConsumer(destination);
        send(session, destination, "a", "b", "c");
        expectNext(consumer, "a1", "b1");
        transacted.rollback();
        expectNext(consumer, "a2", "b2", "c1");
        transacted.commit();
        consumer.close();
        expect(null, session.createConsumer(destination).receiveNoWait());
    }

    private void commitAfterAConsumerClosed() throws JMSException {
        send(session, queue, "a", "b");
        MessageConsumer consumer = transacted.createConsumer(queue);
        expectNext(consumer, "a1");
        consumer.close();
        transacted.commit();
        expect("b", session.createConsumer(queue).receive(PATIENCE_MS).getBody(String.class));
    }

    private void prefetchedMessagesAreNotRedelivered() throws JMSException {
        send(session, queue, "a", "b", "c");
        for (String expected : List.of("a1", "b1", "c1")) {
            MessageConsumer consumer = session.createConsumer(queue);
            expectNext(consumer, expected);
            consumer.close();
        }
    }

    private void unacknowledgedMessagesAreRedelivered() throws JMSException {
        send(session, queue, "a");
        Session manual = connection.createSession(false, Session.CLIENT_ACKNOWLEDGE);
        expectNext(manual.createConsumer(queue), "a1");
        manual.close();
        QpidJms other = new QpidJms(queue.getQueueName() + ".other", "");
        expectNext(other.connection.createSession(false, Session.CLIENT_ACKNOWLEDGE).createConsumer(queue), "a2");
        other.connection.close();
        expectNext(session.createConsumer(queue), "a3");
    }

    private void browserEnds() throws JMSException {
        send(session, queue, "a", "b");
        List<String> texts = new ArrayList<>();
        for (Object message : Collections.list((java.util.Enumeration<?>) session.createBrowser(queue).getEnumeration())) {
            texts.add(((TextMessage) message).getText());
        }
        expect(List.of("a", "b"), texts);
        expectNext(session.createConsumer(queue), "a1", "b1");
    }

    private void durableSubscription() throws JMSException {
        Topic topic = session.createTopic(queue.getQueueName());
        session.createDurableSubscriber(topic, "s").close();
        send(session, topic, "a");
        MessageConsumer consumer = session.createDurableSubscriber(topic, "s");
        expectNext(consumer, "a1");
        consumer.close();
        session.unsubscribe("s");
        try {
            session.unsubscribe("s");
        } catch (InvalidDestinationException expected) {
            return;
        }
        throw new AssertionError("the subscription is still there");
    }

    private void temporaryDestinations() throws JMSException {
        TemporaryQueue temporaryQueue = session.createTemporaryQueue();
        TemporaryTopic temporaryTopic = session.createTemporaryTopic();
        List<MessageConsumer> consumers = List.of(
                session.createConsumer(temporaryQueue), session.createConsumer(temporaryTopic), session.createConsumer(temporaryTopic));
        send(session, temporaryQueue, "a");
        send(session, temporaryTopic, "a");
        for (MessageConsumer consumer : consumers) {
            expectNext(consumer, "a1");
            consumer.close();
        }
        temporaryQueue.delete();
        temporaryTopic.delete();
    }

    private void deliveryDelay() throws JMSException {
        MessageProducer producer = session.createProducer(queue);
        producer.setDeliveryDelay(1500);
        producer.send(session.createTextMessage("late"));
        send(session, queue, "early");
        expectNext(session.createConsumer(queue), "early1", "late1");
    }
}
