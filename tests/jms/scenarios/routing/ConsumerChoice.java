package scenarios.routing;

import static harness.Checks.eq;
import static harness.Checks.eventually;
import static harness.Support.numbers;
import static harness.Support.sorted;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import java.util.ArrayList;
import java.util.List;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;

/** Choosing among a queue's consumers: exclusive ones, priority and message groups. */
class ConsumerChoice extends Steps {
    static final Config MAIN = Config.PLAIN.withPolicies("""
            <policyEntry queue="single.>" allConsumersExclusiveByDefault="true"/>
            """);

    @Scenario
    void exclusive_consumer_hands_over_in_order() throws Exception {
        Session first = session();
        MessageConsumer active = first.createConsumer(queue("%?consumer.exclusive=true")),
                standby = consumer(queue("%?consumer.exclusive=true"));
        send(queue(), numbers(10));
        eq("messages", numbers(4), texts(take(active, 4)));
        expect(standby);
        disconnect(first);
        expect(standby, numbers(4, 10));
    }

    @Scenario
    void policy_makes_every_consumer_exclusive() throws Exception {
        MessageConsumer first = consumer(queue("single.%")), second = consumer(queue("single.%"));
        send(queue("single.%"), numbers(6));
        expect(first, numbers(6));
        expect(second);
    }

    @Scenario
    void consumer_priority_spills_over_when_the_prefetch_is_full() throws Exception {
        MessageConsumer low = consumer(queue("%?consumer.priority=1")),
                high = consumer(queue("%?consumer.priority=9&consumer.prefetchSize=3"));
        send(queue(), numbers(8));
        expect(low, numbers(3, 8));
        expect(high, numbers(3));
    }

    @Scenario
    void message_groups_stick_to_one_consumer() throws Exception {
        List<String> first = listen(consumer(queue())), second = listen(consumer(queue()));
        for (String n : numbers(3))
            for (String group : List.of("a", "b"))
                message(group + n).group(group).to(queue());
        message("b3").group("b").to(queue());
        message("b4").group("b").to(queue());
        eventually(
                "shares",
                List.of("[a0, a1, a2]", "[b0, b1, b2, b3, b4]"),
                () -> sorted(List.of(new ArrayList<>(first).toString(), new ArrayList<>(second).toString())));
    }

    @Scenario
    void message_group_moves_when_its_consumer_leaves() throws Exception {
        Session owner = session();
        MessageConsumer first = owner.createConsumer(queue());
        message("0").group("g").to(queue());
        eq("first for consumer", true, take(first).getBooleanProperty("JMSXGroupFirstForConsumer"));
        MessageConsumer second = consumer(queue());
        for (String n : numbers(1, 3)) message(n).group("g").to(queue());
        expect(second);
        disconnect(owner);
        List<Message> got = expect(second, "1", "2");
        eq(
                "first for consumer",
                List.of(true, false),
                List.of(
                        got.get(0).getBooleanProperty("JMSXGroupFirstForConsumer"),
                        got.get(1).getBooleanProperty("JMSXGroupFirstForConsumer")));
    }

    @Scenario
    void closed_message_group_is_assigned_anew() throws Exception {
        MessageConsumer first = consumer(queue());
        message("open").group("g").to(queue());
        expect(first, "open");
        MessageConsumer second = consumer(queue("%?consumer.priority=5"));
        message("close").group("g").with("JMSXGroupSeq", -1).to(queue());
        expect(first, "close");
        message("again").group("g").to(queue());
        expect(second, "again");
    }
}
