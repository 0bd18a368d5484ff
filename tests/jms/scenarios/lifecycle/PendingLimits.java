package scenarios.lifecycle;

import static harness.Support.numbers;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import javax.jms.MessageConsumer;

/** What a slow subscriber keeps and what it loses. */
class PendingLimits extends Steps {
    static final Config MAIN = Config.PLAIN.withPolicies("""
            <policyEntry topic="limit.>">
              <pendingMessageLimitStrategy><constantPendingMessageLimitStrategy limit="5"/></pendingMessageLimitStrategy>
            </policyEntry>
            """);

    @Scenario
    void pending_limit_keeps_the_newest_for_a_slow_subscriber() throws Exception {
        MessageConsumer slow = consumer(topic("limit.%?consumer.prefetchSize=2")), fast = consumer(topic("limit.%"));
        for (String n : numbers(30)) message(n).nonPersistent().to(topic("limit.%"));
        expect(fast, numbers(30));
        expect(slow, "0", "1", "25", "26", "27", "28", "29");
    }

    @Scenario
    void consumer_option_lowers_the_pending_limit() throws Exception {
        MessageConsumer slow = consumer(topic("limit.%?consumer.prefetchSize=2&consumer.maximumPendingMessageLimit=3"));
        for (String n : numbers(30)) message(n).nonPersistent().to(topic("limit.%"));
        expect(slow, "0", "1", "27", "28", "29");
    }
}
