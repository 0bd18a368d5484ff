package scenarios.core;

import static harness.Checks.QUIET;
import static harness.Checks.eq;
import static harness.Support.numbers;
import static harness.Support.sleep;

import harness.Needs;
import harness.Scenario;
import harness.Steps;
import java.util.List;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;

/** Every acknowledgement mode, and what comes back without one. */
class Acknowledgement extends Steps {
    @Scenario
    void auto_acknowledge_leaves_the_unread_untouched() throws Exception {
        send(queue(), numbers(10));
        Session session = session();
        take(session.createConsumer(queue()), 4);
        disconnect(session);
        for (Message rest : expect(queue(), numbers(4, 10))) eq("redelivered", false, rest.getJMSRedelivered());
    }

    @Scenario
    void client_acknowledge_covers_all_consumed() throws Exception {
        send(queue(), numbers(12));
        Session session = session(CLIENT);
        take(session.createConsumer(queue()), 10).get(4).acknowledge();
        disconnect(session);
        expect(queue(), "10", "11");
    }

    @Scenario
    @Needs(client = "5.12", because = "older ones close a connection without saying what they delivered")
    void unacknowledged_messages_return_as_redelivered() throws Exception {
        send(queue(), "read", "unread");
        Session session = session(CLIENT);
        take(session.createConsumer(queue()));
        disconnect(session);
        List<Message> got = expect(queue(), "read", "unread");
        eq("deliveries", List.of("true 2", "false 1"), List.of(delivery(got.get(0)), delivery(got.get(1))));
    }

    @Scenario
    void recover_redelivers_and_counts() throws Exception {
        send(queue(), "a", "b");
        Session session = session(CLIENT, NO_DELAY);
        MessageConsumer consumer = session.createConsumer(queue());
        for (String expected : List.of("false 1", "true 2")) {
            eq("delivery", expected, delivery(expect(consumer, "a", "b").get(0)));
            session.recover();
        }
        expect(consumer, "a", "b").get(1).acknowledge();
        disconnect(session);
        expect(queue());
    }

    @Scenario
    void individual_acknowledge_removes_only_that_message() throws Exception {
        send(queue(), numbers(5));
        Session session = session(INDIVIDUAL);
        List<Message> got = take(session.createConsumer(queue()), 5);
        got.get(3).acknowledge();
        got.get(1).acknowledge();
        disconnect(session);
        expect(queue(), "0", "2", "4");
    }

    @Scenario
    void dups_ok_flows_past_the_prefetch() throws Exception {
        Session session = session(DUPS_OK, "jms.prefetchPolicy.all=10");
        MessageConsumer subscriber = session.createConsumer(topic()), receiver = session.createConsumer(queue());
        send(topic(), numbers(55));
        send(queue(), numbers(55));
        expect(subscriber, numbers(55));
        expect(receiver, numbers(55));
        disconnect(session);
        expect(queue());
    }

    @Scenario
    void optimized_acknowledge_settles_in_batches() throws Exception {
        send(queue(), numbers(105));
        Session session = session(AUTO, "jms.optimizeAcknowledge=true&jms.prefetchPolicy.all=20");
        MessageConsumer consumer = session.createConsumer(queue());
        expect(consumer, numbers(105));
        consumer.close();
        sleep(QUIET); // the client sends the last batch from another thread
        disconnect(session);
        expect(queue());
    }

    @Scenario
    void client_acknowledge_flows_past_the_prefetch() throws Exception {
        send(queue(), numbers(50));
        Session session = session(CLIENT, "jms.prefetchPolicy.all=4");
        expect(session.createConsumer(queue()), numbers(50)).get(49).acknowledge();
        disconnect(session);
        expect(queue());
    }

    @Scenario
    void delivery_count_rises_with_each_consumer_that_saw_the_message() throws Exception {
        send(queue(), "seen", "only prefetched");
        for (String expected : List.of("false 1", "true 2", "true 3")) {
            Session session = session(CLIENT);
            eq("delivery", expected, delivery(take(session.createConsumer(queue()))));
            session.close();
            disconnect(session);
        }
        List<Message> got = expect(queue(), "seen", "only prefetched");
        eq("deliveries", List.of("true 4", "false 1"), List.of(delivery(got.get(0)), delivery(got.get(1))));
    }

    @Scenario
    void delivery_count_rises_with_each_consumer_that_died() throws Exception {
        send(queue(), "fatal");
        for (String expected : List.of("false 1", "true 2", "true 3")) {
            Session session = session(CLIENT);
            eq("delivery", expected, delivery(take(session.createConsumer(queue()))));
            die(session);
        }
    }
}
