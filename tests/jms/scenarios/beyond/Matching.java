package scenarios.beyond;

import static harness.Checks.eq;
import static harness.Checks.fails;
import static harness.Support.numbers;

import harness.Scenario;
import harness.Steps;
import java.util.List;
import javax.jms.InvalidSelectorException;
import javax.jms.MessageConsumer;

/** Every consumer gets what it matches. Each comment says what ActiveMQ does instead. */
class Matching extends Steps {
    // ActiveMQ looks only at the first 200 messages of a queue, so the consumer starves.
    @Scenario
    void selector_finds_a_match_behind_a_long_backlog() throws Exception {
        send(queue(), numbers(500));
        message("needle").with("wanted", true).to(queue());
        expect(consumer(queue(), "wanted = TRUE"), "needle");
    }

    // ActiveMQ lets 200 waiting messages of one group block all other groups.
    @Scenario
    void busy_group_does_not_block_other_groups() throws Exception {
        consumer(queue("%?consumer.prefetchSize=1"));
        for (String n : numbers(500)) message(n).group("busy").to(queue());
        MessageConsumer free = consumer(queue());
        message("other").group("other").to(queue());
        expect(free, "other");
    }

    // ActiveMQ cannot negate a short, and throws the subscriber's selector error at the publisher.
    @Scenario
    void one_subscribers_selector_cannot_fail_the_publisher() throws Exception {
        consumer(topic(), "-n < 0");
        MessageConsumer plain = consumer(topic());
        message("a").with("n", (short) 1).to(topic());
        expect(plain, "a");
    }

    // ActiveMQ applies NOT to the property alone, against SQL's precedence, and matches nothing.
    @Scenario
    void not_applies_to_the_whole_comparison() throws Exception {
        for (String city : List.of("Beijing", "Shanghai"))
            message(city).with("city", city).to(queue());
        eq("matches", List.of("Shanghai"), texts(browse(queue(), "NOT city LIKE 'B%'")));
    }

    // ActiveMQ accepts it. A broker that does not evaluate XPath must say so, and not match nothing in silence.
    @Scenario
    void xpath_selector_is_refused_by_name() throws Exception {
        String why = fails(
                        InvalidSelectorException.class, () -> subscribeUnchecked(session(), queue(), "XPATH '//order'"))
                .getMessage();
        eq("XPath named in " + why, true, why.toLowerCase().contains("xpath"));
    }
}
