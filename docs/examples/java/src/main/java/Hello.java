import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import org.apache.activemq.ActiveMQConnectionFactory;

public class Hello {
    public static void main(String[] arguments) throws Exception {
        var factory = new ActiveMQConnectionFactory("tcp://localhost:61616");
        try (var connection = factory.createConnection()) {
            connection.start();
            var session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            var queue = session.createQueue("hello.java");

            session.createProducer(queue).send(session.createTextMessage("Hello from Java"));

            var message = (TextMessage) session.createConsumer(queue).receive();
            System.out.println("Received: " + message.getText());
        }
    }
}
