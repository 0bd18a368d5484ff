package scenarios.routing;

import static harness.Support.numbers;
import static harness.Support.sleep;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import javax.jms.Session;

/** Topics that remember by size or by age, and for whom. */
class RecoveryPolicies extends Steps {
    static final Config MAIN = Config.PLAIN.withPolicies("""
            <policyEntry topic="sized.>">
              <subscriptionRecoveryPolicy><fixedSizedSubscriptionRecoveryPolicy maximumSize="70000"/></subscriptionRecoveryPolicy>
            </policyEntry>
            <policyEntry topic="timed.>">
              <subscriptionRecoveryPolicy><timedSubscriptionRecoveryPolicy recoverDuration="3000"/></subscriptionRecoveryPolicy>
            </policyEntry>
            <policyEntry topic="always.>" alwaysRetroactive="true">
              <subscriptionRecoveryPolicy><lastImageSubscriptionRecoveryPolicy/></subscriptionRecoveryPolicy>
            </policyEntry>
            """);

    @Scenario
    void fixed_size_recovery_keeps_the_newest_that_fit() throws Exception {
        for (String n : numbers(10))
            message(n).with("padding", "x".repeat(20_000)).to(topic("sized.%"));
        expect(consumer(topic("sized.%?consumer.retroactive=true")), "7", "8", "9");
    }

    @Scenario
    void timed_recovery_forgets_the_old() throws Exception {
        Session subscriber = session();
        send(topic("timed.%"), "old");
        sleep(5000);
        send(topic("timed.%"), "recent", "newest");
        expect(subscriber.createConsumer(topic("timed.%?consumer.retroactive=true")), "recent", "newest");
    }

    @Scenario
    void always_retroactive_policy_serves_a_plain_subscriber() throws Exception {
        send(topic("always.%"), "old", "latest");
        expect(consumer(topic("always.%")), "latest");
    }
}
