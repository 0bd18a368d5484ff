package scenarios.lifecycle;

import static harness.Checks.eq;
import static harness.Stop.SIGKILL;
import static harness.Stop.SIGTERM;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import java.util.List;
import javax.jms.DeliveryMode;
import javax.jms.Message;

/** Plugins that rewrite the headers of every message. */
class Stamping extends Steps {
    static final Config MAIN = Config.PLAIN.withPlugins("""
            <timeStampingBrokerPlugin futureOnly="true" ttlCeiling="60000" zeroExpirationOverride="50000"/>
            <forcePersistencyModeBrokerPlugin persistenceFlag="true"/>
            """);

    static final Config TRANSIENT = Config.PLAIN.withPlugins("""
            <forcePersistencyModeBrokerPlugin persistenceFlag="false"/>
            """);

    @Scenario
    void future_only_never_brings_an_expiry_forward() throws Exception {
        Message distant = message("distant").ttl(86_400_000).to(queue());
        message("endless").to(queue());
        List<Message> got = expect(queue(), "distant", "endless");
        eq(
                "expiration above the ceiling",
                distant.getJMSExpiration(),
                got.get(0).getJMSExpiration());
        eq(
                "supplied time to live",
                50_000L,
                got.get(1).getJMSExpiration() - got.get(1).getJMSTimestamp());
    }

    @Scenario(restart = SIGTERM)
    void forced_persistence_keeps_a_non_persistent_message() throws Exception {
        message("kept").nonPersistent().ttl(600_000).to(queue());
        restart();
        eq(
                "delivery mode",
                DeliveryMode.PERSISTENT,
                expect(queue(), "kept").get(0).getJMSDeliveryMode());
    }

    @Scenario(broker = "TRANSIENT", restart = SIGKILL)
    void forced_non_persistence_stores_nothing() throws Exception {
        send(queue(), "lost");
        eq(
                "delivery mode",
                DeliveryMode.NON_PERSISTENT,
                browse(queue(), null).get(0).getJMSDeliveryMode());
        restart();
        expect(queue());
    }
}
