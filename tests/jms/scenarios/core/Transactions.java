package scenarios.core;

import static harness.Checks.eq;
import static harness.Checks.settles;
import static harness.Support.numbers;

import harness.Needs;
import harness.Scenario;
import harness.Steps;
import java.util.List;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;

/** Local transactions. */
class Transactions extends Steps {
    @Scenario
    void transacted_sends_show_only_after_commit() throws Exception {
        MessageConsumer consumer = consumer(queue());
        Session session = session(TX);
        send(session, queue(), "rolled back");
        session.rollback();
        send(session, queue(), "a", "b");
        expect(consumer);
        session.commit();
        send(session, queue(), "never committed");
        disconnect(session);
        expect(consumer, "a", "b");
    }

    @Scenario
    void rollback_redelivers_and_commit_removes() throws Exception {
        send(queue(), "a", "b", "c");
        Session session = session(TX, NO_DELAY);
        MessageConsumer consumer = session.createConsumer(queue());
        take(consumer, 2);
        session.rollback();
        List<Message> got = expect(consumer, "a", "b", "c");
        eq("deliveries", List.of("true 2", "false 1"), List.of(delivery(got.get(1)), delivery(got.get(2))));
        session.commit();
        disconnect(session);
        expect(queue());
    }

    @Scenario
    void transaction_spans_many_queues_and_a_topic() throws Exception {
        send(queue("%.in"), "order");
        MessageConsumer subscriber = consumer(topic());
        Session session = session(TX, NO_DELAY);
        MessageConsumer in = session.createConsumer(queue("%.in"));
        for (String attempt : List.of("first", "second")) {
            eq("input", "order", text(take(in)));
            for (String n : numbers(20)) send(session, queue("%.out." + n), attempt);
            send(session, topic(), attempt);
            if (attempt.equals("first")) session.rollback();
            else session.commit();
        }
        disconnect(session);
        expect(subscriber, "second");
        for (String n : numbers(20)) eq("queue " + n, List.of("second"), browse(queue("%.out." + n)));
        expect(queue("%.in"));
    }

    @Scenario
    @Needs(client = "5.12", because = "older ones close a connection without saying what they delivered")
    void transacted_listener_that_never_commits_consumes_nothing() throws Exception {
        send(queue(), numbers(10));
        Session session = session(TX);
        settles(numbers(10), listen(session.createConsumer(queue())));
        disconnect(session);
        for (Message again : expect(queue(), numbers(10))) eq("delivery", "true 2", delivery(again));
    }

    @Scenario
    void transaction_takes_more_than_the_prefetch() throws Exception {
        for (int prefetch : new int[] {0, 1, 10}) {
            send(queue("%.in"), numbers(100));
            Session session = session(TX, "jms.prefetchPolicy.all=" + prefetch);
            send(session, queue("%.out"), texts(take(session.createConsumer(queue("%.in")), 100)));
            session.commit();
            disconnect(session);
            expect(queue("%.out"), numbers(100));
            eq("left at prefetch " + prefetch, List.of(), browse(queue("%.in")));
        }
    }

    @Scenario
    void transaction_larger_than_the_prefetch_rolls_back_whole() throws Exception {
        send(queue(), numbers(50));
        Session session = session(TX, NO_DELAY + "&jms.prefetchPolicy.all=5");
        MessageConsumer consumer = session.createConsumer(queue());
        take(consumer, 50);
        session.rollback();
        for (Message again : expect(consumer, numbers(50))) eq("delivery", "true 2", delivery(again));
        session.commit();
        disconnect(session);
        expect(queue());
    }
}
