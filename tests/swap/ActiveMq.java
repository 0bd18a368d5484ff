import java.io.File;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.region.policy.PolicyEntry;
import org.apache.activemq.broker.region.policy.PolicyMap;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.store.kahadb.KahaDBPersistenceAdapter;

/** Runs any version of ActiveMQ on a data folder and a URL, with journal files that fill and are reclaimed quickly. */
public final class ActiveMq {
    static final int CLEANUP_MILLIS = 200;

    public static void main(String[] args) throws Exception {
        KahaDBPersistenceAdapter store = new KahaDBPersistenceAdapter();
        store.setDirectory(new File(args[0], "kahadb"));
        store.setJournalMaxFileLength(64 * 1024);
        store.setChecksumJournalFiles(true);
        // Or a current version refuses a store of 5.11, whose index still names reclaimed files.
        store.setIgnoreMissingJournalfiles(true);
        store.setCleanupInterval(CLEANUP_MILLIS);
        store.setCheckpointInterval(CLEANUP_MILLIS);
        try {
            store.getClass().getMethod("setCompactAcksAfterNoGC", int.class).invoke(store, 1);
            store.getClass().getMethod("setCompactAcksIgnoresStoreGrowth", boolean.class).invoke(store, true);
        } catch (NoSuchMethodException older) {
            // Versions before 5.14 never rewrite acks.
        }
        PolicyEntry byPriority = new PolicyEntry();
        byPriority.setPrioritizedMessages(true);
        PolicyMap policies = new PolicyMap();
        policies.put(new ActiveMQQueue("ranked"), byPriority);

        BrokerService broker = new BrokerService();
        broker.setUseJmx(false);
        broker.setDataDirectory(args[0]);
        broker.setPersistenceAdapter(store);
        broker.setDestinationPolicy(policies);
        broker.setSchedulerSupport(true);
        broker.addConnector(args[1]);
        broker.start();
        broker.waitUntilStopped();
    }
}
