package scenarios.lifecycle;

import static harness.Support.numbers;
import static harness.Support.sleep;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import java.util.List;
import javax.jms.MessageConsumer;

/** What a slow subscriber keeps and what it loses. */
class PendingLimits extends Steps {
    static final Config MAIN = Config.PLAIN.withPolicies("""
            <policyEntry topic="limit.>">
              <pendingMessageLimitStrategy><constantPendingMessageLimitStrategy limit="5"/></pendingMessageLimitStrategy>
            </policyEntry>
                <policyEntry topic="rate.>">
                  <pendingMessageLimitStrategy><prefetchRatePendingMessageLimitStrategy multiplier="2"/></pendingMessageLimitStrategy>
                </policyEntry>
                <policyEntry topic="humble.>">
                  <pendingMessageLimitStrategy><constantPendingMessageLimitStrategy limit="3"/></pendingMessageLimitStrategy>
                  <messageEvictionStrategy><oldestMessageWithLowestPriorityEvictionStrategy/></messageEvictionStrategy>
                </policyEntry>
                <policyEntry topic="quotes.>">
                  <pendingMessageLimitStrategy><constantPendingMessageLimitStrategy limit="3"/></pendingMessageLimitStrategy>
                  <messageEvictionStrategy><uniquePropertyMessageEvictionStrategy propertyName="symbol"/></messageEvictionStrategy>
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

    @Scenario
    void prefetch_rate_limit_is_a_multiple_of_the_prefetch() throws Exception {
        MessageConsumer slow = consumer(topic("rate.%?consumer.prefetchSize=2"));
        for (String n : numbers(30)) message(n).nonPersistent().to(topic("rate.%"));
        expect(slow, "0", "1", "26", "27", "28", "29");
    }

    @Scenario
    void eviction_takes_the_oldest_of_the_lowest_priority() throws Exception {
        MessageConsumer slow = consumer(topic("humble.%?consumer.prefetchSize=1"));
        for (String text : List.of("4 sent", "9 a", "1 b", "5 c", "5 d", "7 e")) {
            message(text).priority(text.charAt(0) - '0').nonPersistent().to(topic("humble.%"));
        }
        expect(slow, "4 sent", "9 a", "5 d", "7 e");
    }

    @Scenario
    void eviction_takes_what_a_newer_message_supersedes() throws Exception {
        MessageConsumer slow = consumer(topic("quotes.%?consumer.prefetchSize=1"));
        for (String text : List.of("X sent", "A 1", "B 1", "B 2", "B 3")) {
            message(text).with("symbol", text.substring(0, 1)).nonPersistent().to(topic("quotes.%"));
            sleep(5); // Newer means a later timestamp.
        }
        expect(slow, "X sent", "A 1", "B 3");
    }

    @Scenario
    void eviction_takes_expired_messages_first() throws Exception {
        MessageConsumer slow = consumer(topic("limit.%?consumer.prefetchSize=1"));
        for (String n : numbers(5)) message(n).nonPersistent().to(topic("limit.%"));
        message("stale").ttl(500).nonPersistent().to(topic("limit.%"));
        sleep(700);
        message("5").nonPersistent().to(topic("limit.%"));
        expect(slow, numbers(6));
    }

    @Scenario
    void pending_limit_spares_a_durable_subscriber() throws Exception {
        MessageConsumer slow = identified(AUTO).createDurableSubscriber(topic("limit.%?consumer.prefetchSize=2"), "s");
        send(topic("limit.%"), numbers(30));
        expect(slow, numbers(30));
    }
}
