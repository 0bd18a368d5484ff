import org.apache.activemq.broker.BrokerFactory;
import org.apache.activemq.broker.BrokerService;

/** Runs ActiveMQ from an xbean URI, and says when it is ready. */
public final class ActiveMq {
    public static void main(String[] args) throws Exception {
        BrokerService service = BrokerFactory.createBroker(args[0], true);
        service.waitUntilStarted();
        System.out.println("ActiveMQ is ready for clients");
        service.waitUntilStopped();
    }
}
