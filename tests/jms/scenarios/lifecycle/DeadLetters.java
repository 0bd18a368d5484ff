package scenarios.lifecycle;

import static harness.Checks.QUIET;
import static harness.Checks.between;
import static harness.Checks.eq;
import static harness.Checks.settles;
import static harness.Support.now;
import static harness.Support.unchecked;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.jms.DeliveryMode;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;

/** Where a message goes once it has failed or expired. */
class DeadLetters extends Steps {
    static final Config MAIN = Config.PLAIN
            .withAttributes("schedulerSupport=\"true\"")
            .withPolicies("""
                <policyEntry queue="noexpired.>" expireMessagesPeriod="250">
                  <deadLetterStrategy><sharedDeadLetterStrategy processExpired="false"/></deadLetterStrategy>
                </policyEntry>
                <policyEntry queue="brief.>" expireMessagesPeriod="250">
                  <deadLetterStrategy><sharedDeadLetterStrategy processExpired="true" expiration="3000">
                    <deadLetterQueue><queue physicalName="brief.DLQ"/></deadLetterQueue>
                  </sharedDeadLetterStrategy></deadLetterStrategy>
                </policyEntry>
                <policyEntry queue="own.>">
                  <deadLetterStrategy><individualDeadLetterStrategy queuePrefix="DLQ." processNonPersistent="true"/></deadLetterStrategy>
                </policyEntry>
                <policyEntry topic="own.>">
                  <deadLetterStrategy><individualDeadLetterStrategy/></deadLetterStrategy>
                </policyEntry>
                """)
            .withPlugins("""
                <discardingDLQBrokerPlugin dropAll="false" dropOnly="drop.named drop.numbered.[0-9]{3}" reportInterval="1000"/>
                <redeliveryPlugin fallbackToDeadLetter="true" sendToDlqIfMaxRetriesExceeded="true">
                  <redeliveryPolicyMap><redeliveryPolicyMap><redeliveryPolicyEntries>
                    <redeliveryPolicy queue="retry.>" maximumRedeliveries="2" initialRedeliveryDelay="1500" redeliveryDelay="1500"/>
                  </redeliveryPolicyEntries></redeliveryPolicyMap></redeliveryPolicyMap>
                </redeliveryPlugin>
                """);

    @Scenario
    void failing_listener_gets_six_redeliveries_then_the_dead_letter_queue() throws Exception {
        List<String> seen = new CopyOnWriteArrayList<>();
        message("bad").with("owner", id).to(queue());
        send(queue(), "good");
        session(AUTO, NO_DELAY).createConsumer(queue()).setMessageListener(message -> {
            seen.add(unchecked(() -> text(message) + message.getIntProperty("JMSXDeliveryCount")));
            if (seen.get(seen.size() - 1).startsWith("bad")) throw new RuntimeException("cannot parse");
        });
        settles(List.of("bad1", "bad2", "bad3", "bad4", "bad5", "bad6", "bad7", "good1"), seen);
        String cause = expect(deadLetters(), "bad").get(0).getStringProperty("dlqDeliveryFailureCause");
        eq("the listener's error within " + cause, true, cause != null && cause.contains("cannot parse"));
        expectCounters(queue(), "size=0 dequeueCount=2");
    }

    @Scenario
    void non_persistent_poison_is_dropped_by_default() throws Exception {
        message("bad").nonPersistent().with("owner", id).to(queue());
        poison(queue());
        expectCounters(queue(), "size=0");
        expect(deadLetters());
    }

    @Scenario
    void process_expired_false_drops_expired_but_keeps_poison() throws Exception {
        message("bad").with("owner", id).to(queue("noexpired.%"));
        poison(queue("noexpired.%"));
        message("stale").ttl(500).with("owner", id).to(queue("noexpired.%"));
        expectCounters(queue("noexpired.%"), "size=0 expiredCount=1");
        expect(deadLetters(), "bad");
    }

    @Scenario
    void dead_letter_expiration_empties_the_dead_letter_queue() throws Exception {
        message("stale").ttl(500).with("owner", id).to(queue("brief.%"));
        expectCounters(queue("brief.DLQ"), "size=1");
        between("time left", 1, 3000, browse(queue("brief.DLQ"), null).get(0).getJMSExpiration() - now());
        expectCounters(queue("brief.DLQ"), "size=0 enqueueCount=1 expiredCount=1");
        expect(deadLetters());
    }

    @Scenario
    void individual_dead_letter_queue_with_prefix_and_non_persistent() throws Exception {
        message("persistent").with("owner", id).to(queue("own.%"));
        poison(queue("own.%"));
        message("transient").nonPersistent().to(queue("own.%"));
        poison(queue("own.%"));
        Message dead = expect(queue("DLQ.own.%"), "persistent", "transient").get(1);
        eq(
                "delivery mode, now and before",
                List.of(DeliveryMode.PERSISTENT, "NON_PERSISTENT"),
                Arrays.asList(dead.getJMSDeliveryMode(), dead.getStringProperty("originalDeliveryMode")));
        expect(deadLetters());
    }

    @Scenario
    void individual_dead_letter_queue_for_a_durable_subscriber() throws Exception {
        Session session = impatient("jms.clientID=" + id);
        MessageConsumer subscriber = session.createDurableSubscriber(topic("own.%"), "s");
        send(topic("own.%"), "bad", "good");
        take(subscriber);
        session.rollback();
        expect(subscriber, "good");
        expect(queue("ActiveMQ.DLQ.Topic.own.%"), "bad");
    }

    @Scenario
    void discarding_plugin_drops_by_name_and_pattern() throws Exception {
        for (String name : List.of("drop.named", "drop.numbered.123", "drop.numbered.1234")) {
            message(name).with("owner", id).to(queue(name));
            poison(queue(name));
            expectCounters(queue(name), "size=0");
        }
        expect(deadLetters(), "drop.numbered.1234");
    }

    @Scenario
    void redelivery_plugin_retries_later_then_gives_up() throws Exception {
        message("bad").with("owner", id).to(queue("retry.%"));
        poison(queue("retry.%"));
        Session session = impatient("jms.redeliveryPolicy.preDispatchCheck=false");
        MessageConsumer consumer = session.createConsumer(queue("retry.%"));
        for (int attempt = 2; attempt <= 3; attempt++) {
            Message again = take(consumer);
            eq(
                    "delivery count and delay",
                    List.of(attempt, 1500L),
                    Arrays.asList(
                            again.getIntProperty("JMSXDeliveryCount"), again.getObjectProperty("redeliveryDelay")));
            session.rollback();
            eq("an immediate retry", null, consumer.receive(QUIET));
        }
        expect(deadLetters(), "bad");
        expectCounters(queue("retry.%"), "size=0 enqueueCount=3");
    }
}
