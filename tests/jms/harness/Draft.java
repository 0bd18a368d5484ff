package harness;

import java.util.LinkedHashMap;
import java.util.Map;
import javax.jms.DeliveryMode;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageProducer;
import javax.jms.Session;
import org.apache.activemq.ScheduledMessage;

/** A text message to be sent: persistent, priority 4 and without expiry unless told otherwise. */
public final class Draft {
    private final Fixture fixture;
    private final String text;
    private final Map<String, Object> properties = new LinkedHashMap<>();
    private int mode = DeliveryMode.PERSISTENT;
    private int priority = Message.DEFAULT_PRIORITY;
    private long ttl;
    private Destination replyTo;

    Draft(Fixture fixture, String text) {
        this.fixture = fixture;
        this.text = text;
    }

    public Draft with(String name, Object value) {
        properties.put(name, value);
        return this;
    }

    public Draft nonPersistent() {
        mode = DeliveryMode.NON_PERSISTENT;
        return this;
    }

    public Draft priority(int level) {
        priority = level;
        return this;
    }

    public Draft ttl(long millis) {
        ttl = millis;
        return this;
    }

    public Draft delay(long millis) {
        return with(ScheduledMessage.AMQ_SCHEDULED_DELAY, millis);
    }

    public Draft group(String name) {
        return with("JMSXGroupID", name);
    }

    public Draft replyTo(Destination to) {
        replyTo = to;
        return this;
    }

    public Message to(Destination to) throws JMSException {
        return to(fixture.own(), to);
    }

    public Message to(Session session, Destination to) throws JMSException {
        Message message = session.createTextMessage(text);
        for (var property : properties.entrySet()) message.setObjectProperty(property.getKey(), property.getValue());
        message.setJMSReplyTo(replyTo);
        MessageProducer producer = session.createProducer(to);
        producer.send(message, mode, priority, ttl);
        producer.close();
        return message;
    }
}
