import org.apache.activemq.broker.BrokerFactory;

/** Runs ActiveMQ Classic from the activemq.xml that its argument names. */
public final class ActiveMq {
    private ActiveMq() {}

    public static void main(String[] arguments) throws Exception {
        BrokerFactory.createBroker("xbean:file:" + arguments[0], true).waitUntilStopped();
    }
}
