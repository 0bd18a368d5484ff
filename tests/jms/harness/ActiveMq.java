package harness;

/** Runs ActiveMQ from an xbean URI. Reflection keeps the broker's jars off the clients' class path. */
public final class ActiveMq {
    private ActiveMq() {}

    public static void main(String[] args) throws ReflectiveOperationException {
        Object service = Class.forName("org.apache.activemq.broker.BrokerFactory")
                .getMethod("createBroker", String.class, boolean.class)
                .invoke(null, args[0], true);
        service.getClass().getMethod("waitUntilStopped").invoke(service);
    }
}
