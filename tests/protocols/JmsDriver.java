import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.ToNumberPolicy;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.Enumeration;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.qpid.jms.JmsConnectionFactory;

/** One JMS connection for each URL, driven by a line of JSON for each request and reply. See jms.py. */
@SuppressWarnings("unchecked")
public final class JmsDriver {
    private static final Map<String, JmsDriver> BY_URL = new HashMap<>();

    private final Connection connection;
    private final Session session;
    private final Map<String, MessageConsumer> consumers = new HashMap<>();
    private final Map<String, Destination> named = new HashMap<>();

    private JmsDriver(String url) throws JMSException {
        ConnectionFactory factory =
                url.startsWith("amqp") ? new JmsConnectionFactory(url) : new ActiveMQConnectionFactory(url);
        connection = factory.createConnection();
        connection.start();
        session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    public static void main(String[] args) throws Exception {
        Gson gson = new GsonBuilder().setObjectToNumberStrategy(ToNumberPolicy.LONG_OR_DOUBLE).create();
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        for (String line; (line = in.readLine()) != null; ) {
            try {
                out.println(gson.toJson(Collections.singletonMap("result", run(gson.fromJson(line, Map.class)))));
            } catch (JMSException | RuntimeException error) {
                out.println(gson.toJson(Map.of("error", error.toString())));
            }
        }
        System.exit(0);
    }

    private static Object run(Map<String, Object> request) throws JMSException {
        String url = (String) request.get("url"), destination = (String) request.get("destination");
        if (url != null && !BY_URL.containsKey(url)) BY_URL.put(url, new JmsDriver(url));
        JmsDriver driver = BY_URL.get(url);
        switch ((String) request.get("action")) {
            case "temporary_queue" -> {
                return driver.nameOf(driver.session.createTemporaryQueue());
            }
            case "receive" -> {
                Message message = driver.consumer(destination, null).receive((Long) request.get("timeout_ms"));
                return message == null ? null : driver.describe(message);
            }
            case "connect" -> {}
            case "subscribe" -> driver.consumer(destination, (String) request.get("selector"));
            case "send" -> driver.send(destination, request);
            default -> closeAll();
        }
        return null;
    }

    private static void closeAll() {
        for (JmsDriver driver : BY_URL.values()) {
            try {
                driver.connection.close();
            } catch (JMSException error) {
                System.err.println("The broker went first: " + error);
            }
        }
        BY_URL.clear();
    }

    private Destination destination(String name) throws JMSException {
        if (named.containsKey(name)) return named.get(name);
        String bare = name.substring(name.indexOf("://") + 3);
        return name.startsWith("topic://") ? session.createTopic(bare) : session.createQueue(bare);
    }

    private String nameOf(Destination destination) throws JMSException {
        if (destination == null) return null;
        String name = destination instanceof Queue queue ? queue.getQueueName() : ((Topic) destination).getTopicName();
        if (!name.contains("://")) {
            boolean isTemporary = destination instanceof TemporaryQueue || destination instanceof TemporaryTopic;
            name = (isTemporary ? "temp-" : "") + (destination instanceof Queue ? "queue://" : "topic://") + name;
        }
        named.put(name, destination);
        return name;
    }

    private MessageConsumer consumer(String name, String selector) throws JMSException {
        if (!consumers.containsKey(name)) consumers.put(name, session.createConsumer(destination(name), selector));
        return consumers.get(name);
    }

    private void send(String name, Map<String, Object> fields) throws JMSException {
        Message message;
        if (fields.get("bytes") instanceof String hex) {
            message = session.createBytesMessage();
            ((BytesMessage) message).writeBytes(HexFormat.of().parseHex(hex));
        } else if (fields.get("map") instanceof Map<?, ?> map) {
            message = session.createMapMessage();
            for (var entry : map.entrySet()) ((MapMessage) message).setObject((String) entry.getKey(), entry.getValue());
        } else {
            message = session.createTextMessage((String) fields.get("text"));
        }
        for (var entry : ((Map<String, Object>) fields.getOrDefault("properties", Map.of())).entrySet()) {
            message.setObjectProperty(entry.getKey(), entry.getValue());
        }
        if (fields.get("reply_to") instanceof String replyTo) message.setJMSReplyTo(destination(replyTo));
        if (fields.get("correlation_id") instanceof String id) message.setJMSCorrelationID(id);
        if (fields.get("type") instanceof String type) message.setJMSType(type);
        int mode = (Boolean) fields.getOrDefault("persistent", true) ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT;
        int priority = ((Number) fields.getOrDefault("priority", 4)).intValue();
        MessageProducer producer = session.createProducer(destination(name));
        producer.send(message, mode, priority, (Long) fields.getOrDefault("time_to_live_ms", 0L));
        producer.close();
    }

    private Map<String, Object> describe(Message message) throws JMSException {
        Map<String, Object> fields = new HashMap<>(), properties = new HashMap<>(), entries = new HashMap<>();
        if (message instanceof TextMessage text) {
            fields.put("body", text.getText());
        } else if (message instanceof BytesMessage bytes) {
            byte[] body = new byte[(int) bytes.getBodyLength()];
            bytes.readBytes(body);
            fields.put("bytes", HexFormat.of().formatHex(body));
        } else if (message instanceof MapMessage map) {
            for (String key : Collections.list((Enumeration<String>) map.getMapNames())) entries.put(key, map.getObject(key));
            fields.put("body", entries);
        }
        for (String key : Collections.list((Enumeration<String>) message.getPropertyNames())) {
            properties.put(key, message.getObjectProperty(key));
        }
        fields.put("properties", properties);
        fields.put("id", message.getJMSMessageID());
        fields.put("persistent", message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT);
        fields.put("priority", message.getJMSPriority());
        fields.put("expiration_ms", message.getJMSExpiration());
        fields.put("redelivered", message.getJMSRedelivered());
        fields.put("reply_to", nameOf(message.getJMSReplyTo()));
        fields.put("correlation_id", message.getJMSCorrelationID());
        fields.put("type", message.getJMSType());
        return fields;
    }
}
