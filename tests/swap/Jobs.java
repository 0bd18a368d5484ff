import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import javax.jms.TextMessage;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/** The scheduler's part of the mix: jobs that wait, one that has fired, and one that the stop interrupts. */
final class Jobs {
    /** Starts the line for a firing beyond those that were ordered. */
    static final String SURPLUS = "surplus firing: ";

    private static final String DELAY = "AMQ_SCHEDULED_DELAY";
    private static final String PERIOD = "AMQ_SCHEDULED_PERIOD";
    private static final int WAITING_COUNT = 3;
    private static final int TICKS_LEFT = 2;

    private final Session session;

    Jobs(Session session) {
        this.session = session;
    }

    /** The last thing before the stop, which then falls between two ticks. */
    void schedule() throws Exception {
        for (int number = 0; number < WAITING_COUNT; number++) {
            Message job = job("later " + number, Mix.LATER_MILLIS);
            if (number == 0) job.setStringProperty("AMQ_SCHEDULED_CRON", "0 3 29 2 *");
            send("later", job);
        }
        send("firings", job("once", 1));
        take("firings");
        Message tick = job("tick", 1);
        tick.setLongProperty(PERIOD, 1500);
        tick.setIntProperty("AMQ_SCHEDULED_REPEAT", TICKS_LEFT);
        send("firings", tick);
        take("firings");
        settle("before the stop");
    }

    List<String> observe() throws Exception {
        List<String> seen = new ArrayList<>();
        for (int ticks = 0; ticks < TICKS_LEFT; ) {
            String fired = take("firings");
            seen.add(fired.equals("tick") ? "tick " + ++ticks : SURPLUS + fired);
        }
        settle("after the ticks");
        seen.addAll(browse());
        send("firings", session.createTextMessage("end"));
        for (String fired; !(fired = take("firings")).equals("end"); ) seen.add(SURPLUS + fired);
        return seen;
    }

    private List<String> browse() throws Exception {
        Message request = session.createMessage();
        request.setStringProperty("AMQ_SCHEDULER_ACTION", "BROWSE");
        request.setJMSReplyTo(session.createTemporaryQueue());
        MessageConsumer replies = session.createConsumer(request.getJMSReplyTo());
        session.createProducer(new ActiveMQTopic("ActiveMQ.Scheduler.Management")).send(request);
        List<String> waiting = new ArrayList<>();
        List<String> surplus = new ArrayList<>();
        for (Message job; (job = waiting.size() < WAITING_COUNT ? Mix.next(replies) : replies.receive(300)) != null; ) {
            String name = ((TextMessage) job).getText();
            if (name.startsWith("later")) waiting.add(name + new TreeMap<>(((ActiveMQMessage) job).getProperties()));
            else if (!name.startsWith("settle")) surplus.add(SURPLUS + name + " is still scheduled");
        }
        waiting.addAll(surplus);
        return waiting.stream().sorted().toList();
    }

    /** A scheduler records a firing only after its message has left, but before it fires a later job. */
    private void settle(String when) throws JMSException {
        send("settle", job("settle " + when, 1));
        while (!take("settle").endsWith(when)) {}
    }

    private Message job(String name, long delayMillis) throws JMSException {
        Message job = session.createTextMessage(name);
        job.setLongProperty(DELAY, delayMillis);
        return job;
    }

    private void send(String queue, Message message) throws JMSException {
        session.createProducer(new ActiveMQQueue(queue)).send(message);
    }

    private String take(String queue) throws JMSException {
        MessageConsumer consumer = session.createConsumer(new ActiveMQQueue(queue));
        TextMessage message = (TextMessage) Mix.next(consumer);
        message.acknowledge();
        consumer.close();
        return message.getText();
    }
}
