package scenarios.routing;

import static harness.Checks.eq;
import static harness.Support.numbers;

import harness.Scenario;
import harness.Steps;
import java.util.List;

/** Looking at a queue without consuming. */
class Browsers extends Steps {
    @Scenario
    void browser_shows_without_consuming() throws Exception {
        eq("empty queue", List.of(), browse(queue()));
        for (String n : numbers(20)) message(n).with("n", Integer.parseInt(n)).to(queue());
        eq("browsed", numbers(20), browse(queue()));
        eq("browsed with a selector", numbers(17, 20), texts(browse(queue(), "n >= 17")));
        eq("redelivered", false, expect(queue(), numbers(20)).get(0).getJMSRedelivered());
        eq("browsed at the end", List.of(), browse(queue()));
    }

    @Scenario
    void browser_sees_a_long_queue_to_its_end() throws Exception {
        send(queue(), numbers(1500));
        eq("browsed", numbers(1500), browse(queue()));
    }

    @Scenario
    void browser_includes_unacknowledged_messages() throws Exception {
        send(queue(), "a", "b");
        take(session(CLIENT).createConsumer(queue()));
        eq("browsed", List.of("a", "b"), browse(queue()));
    }
}
