package scenarios.routing;

import static harness.Stop.SIGKILL;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import java.util.List;
import javax.jms.Destination;
import javax.jms.JMSException;

/** Message priority. The client's own reordering is off by default, so this is the broker's order. */
class MessagePriority extends Steps {
    static final Config MAIN = Config.PLAIN.withPolicies("""
            <policyEntry queue="priority.>" prioritizedMessages="true"/>
            <policyEntry topic="priority.>" prioritizedMessages="true"/>
            """);

    @Scenario
    void priority_orders_a_queue_only_under_the_policy() throws Exception {
        sendByPriority(queue("priority.%"));
        sendByPriority(queue());
        expect(queue("priority.%"), "9a", "9b", "5a", "4a", "4b", "0a");
        expect(queue(), "4a", "0a", "9a", "4b", "5a", "9b");
    }

    @Scenario(restart = SIGKILL)
    void priority_order_survives_a_kill() throws Exception {
        identified(AUTO).createDurableSubscriber(topic("priority.%"), "s").close();
        sendByPriority(queue("priority.%"));
        for (int level : new int[] {0, 4, 9})
            message("" + level).priority(level).to(topic("priority.%"));
        restart();
        expect(queue("priority.%"), "9a", "9b", "5a", "4a", "4b", "0a");
        expect(identified(AUTO).createDurableSubscriber(topic("priority.%"), "s"), "9", "4", "0");
    }

    private void sendByPriority(Destination to) throws JMSException {
        for (String text : List.of("4a", "0a", "9a", "4b", "5a", "9b"))
            message(text).priority(text.charAt(0) - '0').to(to);
    }
}
