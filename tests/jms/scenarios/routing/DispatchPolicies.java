package scenarios.routing;

import static harness.Checks.EARLY;
import static harness.Checks.LATE;
import static harness.Checks.QUIET;
import static harness.Checks.between;
import static harness.Checks.eq;
import static harness.Checks.eventually;
import static harness.Support.now;
import static harness.Support.numbers;
import static harness.Support.sleep;
import static harness.Support.sorted;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import java.util.List;
import javax.jms.Destination;
import javax.jms.MessageConsumer;
import org.apache.activemq.ActiveMQMessageConsumer;

/** Policy entries that decide when, to whom and how much a destination dispatches. */
class DispatchPolicies extends Steps {
    static final Config MAIN = Config.PLAIN.withPolicies("""
            <policyEntry queue="strict.>" strictOrderDispatch="true"/>
            <policyEntry queue="quorum.>" consumersBeforeDispatchStarts="2" timeBeforeDispatchStarts="20000"/>
            <policyEntry queue="patient.>" consumersBeforeDispatchStarts="2" timeBeforeDispatchStarts="1500"/>
            <policyEntry queue="window.>" queuePrefetch="3"/>
            <policyEntry queue="window.narrow.*" queuePrefetch="2"/>
            <policyEntry queue="window.narrow.exact" queuePrefetch="1"/>
            <policyEntry queue="pull.>" queuePrefetch="0"/>
            <policyEntry topic="window.>" topicPrefetch="4" durableTopicPrefetch="5"/>
            """);

    @Scenario
    void strict_order_dispatch_fills_one_consumer_before_the_next() throws Exception {
        MessageConsumer first = consumer(queue("strict.%?consumer.prefetchSize=5"));
        MessageConsumer second = consumer(queue("strict.%"));
        send(queue("strict.%"), numbers(8));
        expect(second, numbers(5, 8));
        expect(first, numbers(5));
    }

    @Scenario
    void dispatch_waits_for_enough_consumers() throws Exception {
        MessageConsumer first = consumer(queue("quorum.%"));
        send(queue("quorum.%"), numbers(10));
        eq("a message before the second consumer", null, first.receive(1000));
        MessageConsumer second = consumer(queue("quorum.%"));
        List<String> got = texts(take(first, 5));
        got.addAll(texts(take(second, 5)));
        eq("messages", numbers(10), sorted(got));
    }

    @Scenario
    void dispatch_starts_with_too_few_consumers_after_the_wait() throws Exception {
        long start = now();
        MessageConsumer only = consumer(queue("patient.%"));
        send(queue("patient.%"), "a");
        take(only);
        between("wait", 1500 - EARLY, 1500 + LATE, now() - start);
    }

    @Scenario
    void policy_prefetch_replaces_only_the_default_of_the_client() throws Exception {
        expectPrefetch(3, consumer(queue("window.%.default")), queue("window.%.default"));
        expectPrefetch(7, consumer(queue("window.%.chosen?consumer.prefetchSize=7")), queue("window.%.chosen"));
    }

    @Scenario
    void policy_prefetch_covers_plain_and_durable_subscribers() throws Exception {
        expectPrefetch(4, consumer(topic("window.%.plain")), topic("window.%.plain"));
        expectPrefetch(
                5, identified(AUTO).createDurableSubscriber(topic("window.%.durable"), "s"), topic("window.%.durable"));
    }

    @Scenario
    void most_specific_policy_entry_wins() throws Exception {
        expectPrefetch(2, consumer(queue("window.narrow.%")), queue("window.narrow.%"));
        expectPrefetch(1, consumer(queue("window.narrow.exact")), queue("window.narrow.exact"));
    }

    @Scenario
    void policy_prefetch_of_zero_makes_the_client_pull() throws Exception {
        MessageConsumer consumer = consumer(queue("pull.%"));
        expectPrefetch(0, consumer, queue("pull.%"));
        expect(consumer, numbers(10));
    }

    private void expectPrefetch(int expected, MessageConsumer idle, Destination source) throws Exception {
        send(source, numbers(10));
        sleep(QUIET);
        eventually("prefetched from " + source, expected, ((ActiveMQMessageConsumer) idle)::getMessageSize);
    }
}
