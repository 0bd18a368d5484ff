package scenarios.lifecycle;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import java.util.List;
import javax.jms.MessageConsumer;
import javax.jms.Session;

/** Strategies that drop dead letters, or sort them by subscriber. */
class DeadLetterStrategies extends Steps {
    static final Config MAIN = Config.PLAIN
            .withPolicies("""
                <policyEntry queue="discard.>" expireMessagesPeriod="250">
                  <deadLetterStrategy><discarding/></deadLetterStrategy>
                </policyEntry>
                <policyEntry topic="each.>">
                  <deadLetterStrategy>
                    <individualDeadLetterStrategy topicPrefix="Dead." destinationPerDurableSubscriber="true" enableAudit="false"/>
                  </deadLetterStrategy>
                </policyEntry>
                <policyEntry queue="shout.>">
                  <deadLetterStrategy>
                    <individualDeadLetterStrategy queuePrefix="" queueSuffix=".dead" useQueueForQueueMessages="false"/>
                  </deadLetterStrategy>
                </policyEntry>
                """)
            .withStatistics();

    @Scenario
    void discarding_strategy_drops_poison_and_expired_messages() throws Exception {
        message("bad").with("owner", id).to(queue("discard.%"));
        poison(queue("discard.%"));
        message("stale").ttl(500).with("owner", id).to(queue("discard.%"));
        expectCounters(queue("discard.%"), "size=0 enqueueCount=2 expiredCount=1");
        expect(deadLetters());
    }

    @Scenario
    void each_durable_subscriber_gets_its_own_dead_letter_queue() throws Exception {
        Session session = impatient("jms.clientID=" + id);
        List<String> names = List.of("billing", "shipping");
        for (String name : names)
            session.createDurableSubscriber(topic("each.%"), name).close();
        send(topic("each.%"), "bad");
        for (String name : names) {
            take(session.createDurableSubscriber(topic("each.%"), name));
            session.rollback();
        }
        for (String name : names) expect(queue("Dead.each.%.%:" + name), "bad");
    }

    @Scenario
    void dead_letters_can_go_to_a_topic_with_a_suffix() throws Exception {
        MessageConsumer watcher = consumer(topic("shout.%.dead"));
        send(queue("shout.%"), "bad");
        poison(queue("shout.%"));
        expect(watcher, "bad");
    }
}
