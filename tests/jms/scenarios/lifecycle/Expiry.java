package scenarios.lifecycle;

import static harness.Checks.eq;
import static harness.Support.sleep;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import java.util.Arrays;
import java.util.List;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import org.apache.activemq.command.ActiveMQMessage;

/** Time to live, wherever the message waits. */
class Expiry extends Steps {
    static final Config MAIN = Config.PLAIN
            .withPolicies("""
                <policyEntry queue="sweep.>" expireMessagesPeriod="250"/>
                <policyEntry topic="sweep.>" expireMessagesPeriod="250"/>
                """)
            .withStatistics();

    @Scenario
    void expired_message_is_dead_lettered_only_if_persistent() throws Exception {
        Message sent = message("persistent").ttl(500).with("owner", id).to(queue("sweep.%"));
        message("transient").ttl(500).nonPersistent().with("owner", id).to(queue("sweep.%"));
        message("fresh").ttl(600_000).to(queue("sweep.%"));
        expectCounters(queue("sweep.%"), "size=1 expiredCount=2");
        Message dead = expect(deadLetters(), "persistent").get(0);
        eq(
                "expiration, original expiration and original destination",
                List.of(0L, sent.getJMSExpiration(), queue("sweep.%")),
                Arrays.asList(
                        dead.getJMSExpiration(),
                        dead.getObjectProperty("originalExpiration"),
                        ((ActiveMQMessage) dead).getOriginalDestination()));
        expect(queue("sweep.%"), "fresh");
    }

    @Scenario
    void expired_message_is_not_delivered_even_between_sweeps() throws Exception {
        message("stale").ttl(500).with("owner", id).to(queue());
        send(queue(), "fresh");
        sleep(700);
        expect(session(AUTO, "jms.consumerExpiryCheckEnabled=false").createConsumer(queue()), "fresh");
        expect(deadLetters(), "stale");
    }

    @Scenario
    void message_expiring_in_the_prefetch_is_dead_lettered() throws Exception {
        MessageConsumer consumer = consumer(queue());
        message("stale").ttl(800).with("owner", id).to(queue());
        send(queue(), "fresh");
        sleep(1000);
        expect(consumer, "fresh");
        expect(deadLetters(), "stale");
        expectCounters(queue(), "size=0 expiredCount=1");
    }

    @Scenario
    void message_expiring_for_an_offline_durable_subscriber_is_dead_lettered() throws Exception {
        identified(AUTO).createDurableSubscriber(topic("sweep.%"), "s").close();
        message("stale").ttl(500).with("owner", id).to(topic("sweep.%"));
        expect(deadLetters(), "stale");
    }
}
