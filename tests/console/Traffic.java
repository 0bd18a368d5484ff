import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;

/** A stock JMS client for the tests. Each line of input is a command with tabs between its words, and gets one line. */
public final class Traffic {
    private final String url;
    private final Map<String, Connection> connections = new HashMap<>();
    private final Map<String, Session> sessions = new HashMap<>();
    private final Map<String, MessageConsumer> consumers = new HashMap<>();

    private Traffic(String url) {
        this.url = url;
    }

    public static void main(String[] arguments) throws Exception {
        Traffic traffic = new Traffic(arguments[0]);
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            try {
                System.out.println("ok\t" + traffic.run(line.split("\t", -1)));
            } catch (JMSException error) {
                System.out.println("failed\t" + error);
            }
        }
        System.exit(0);
    }

    /** The words are the command, the client id, and the command's own. */
    private String run(String[] words) throws JMSException {
        String client = words[1];
        Session session = sessions.get(client);
        switch (words[0]) {
            case "open" -> {
                String options = "?jms.watchTopicAdvisories=false&jms.redeliveryPolicy.maximumRedeliveries=0";
                Connection connection = new ActiveMQConnectionFactory(url + options + words[2]).createConnection();
                connection.setClientID(client);
                connection.start();
                connections.put(client, connection);
                sessions.put(client, connection.createSession(true, Session.SESSION_TRANSACTED));
            }
            case "send" -> send(session, words);
            case "consume" -> consumers.put(client, session.createConsumer(destination(words[2]), words[3]));
            case "subscribe" -> consumers.put(client, session.createDurableSubscriber((Topic) destination(words[2]), words[3]));
            case "receive", "reject" -> {
                List<String> texts = new ArrayList<>();
                while (texts.size() < Integer.parseInt(words[2])) {
                    texts.add(consumers.get(client).receive(20_000) instanceof TextMessage text ? text.getText() : "?");
                }
                if (words[0].equals("reject")) session.rollback();
                session.commit();
                return String.join("\t", texts);
            }
            case "close" -> connections.remove(client).close();
            default -> throw new IllegalArgumentException(words[0]);
        }
        return "";
    }

    /** Destination, count, kind, text, and then properties. Each message is numbered in `n`, and in place of `#`. */
    private static void send(Session session, String[] words) throws JMSException {
        MessageProducer producer = session.createProducer(destination(words[2]));
        for (int number = 0; number < Integer.parseInt(words[3]); number++) {
            String text = words[5].replace("#", Integer.toString(number));
            Message message = words[4].equals("object") ? session.createObjectMessage(text) : session.createTextMessage(text);
            if (words[4].equals("map")) {
                MapMessage map = session.createMapMessage();
                map.setString("text", text);
                message = map;
            } else if (words[4].equals("bytes")) {
                BytesMessage bytes = session.createBytesMessage();
                bytes.writeBytes(text.getBytes(StandardCharsets.UTF_8));
                message = bytes;
            }
            message.setIntProperty("n", number);
            for (int index = 6; index < words.length; index += 2) {
                if (words[index].equals("OriginalDestination")) {
                    ((ActiveMQMessage) message).setOriginalDestination(destination(words[index + 1]));
                } else {
                    message.setStringProperty(words[index], words[index + 1]);
                }
            }
            producer.send(message);
        }
        session.commit();
    }

    private static ActiveMQDestination destination(String name) {
        return ActiveMQDestination.createDestination(name, ActiveMQDestination.QUEUE_TYPE);
    }
}
