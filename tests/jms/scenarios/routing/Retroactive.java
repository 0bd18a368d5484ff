package scenarios.routing;

import static harness.Support.numbers;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import java.util.List;
import javax.jms.MessageConsumer;

/** What a topic remembers for a retroactive consumer. */
class Retroactive extends Steps {
    static final Config MAIN = Config.PLAIN.withPolicies("""
            <policyEntry topic="last3.>">
              <subscriptionRecoveryPolicy><fixedCountSubscriptionRecoveryPolicy maximumSize="3"/></subscriptionRecoveryPolicy>
            </policyEntry>
            <policyEntry topic="image.>">
              <subscriptionRecoveryPolicy><lastImageSubscriptionRecoveryPolicy/></subscriptionRecoveryPolicy>
            </policyEntry>
            """);

    @Scenario
    void retroactive_consumer_gets_the_last_few() throws Exception {
        send(topic("last3.%"), numbers(5));
        MessageConsumer retroactive = consumer(topic("last3.%?consumer.retroactive=true")),
                plain = consumer(topic("last3.%"));
        send(topic("last3.%"), "live");
        expect(retroactive, "2", "3", "4", "live");
        expect(plain, "live");
    }

    @Scenario
    void retroactive_consumer_gets_the_last_image_of_each_topic() throws Exception {
        send(topic("image.%.a"), "a1", "a2");
        send(topic("image.%.b"), "b1");
        expectAnyOrder(session(AUTO, "jms.useRetroactiveConsumer=true").createConsumer(topic("image.%.*")), "a2", "b1");
    }

    @Scenario
    void topic_remembers_for_a_retroactive_consumer_only_under_a_policy() throws Exception {
        for (String name : List.of("%", "image.%")) send(topic(name), "old", "latest");
        expect(consumer(topic("image.%?consumer.retroactive=true")), "latest");
        expect(consumer(topic("%?consumer.retroactive=true")));
    }
}
