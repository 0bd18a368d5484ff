package scenarios.routing;

import static harness.Checks.fails;
import static harness.Stop.SIGKILL;
import static harness.Support.numbers;

import harness.Scenario;
import harness.Steps;
import javax.jms.Connection;
import javax.jms.InvalidClientIDException;
import javax.jms.InvalidDestinationException;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.Session;

/** Durable subscriptions, client ids and noLocal. */
class DurableSubscribers extends Steps {
    @Scenario
    void durable_subscriptions_progress_independently() throws Exception {
        Session before = identified(TX);
        MessageConsumer ahead = before.createDurableSubscriber(topic(), "ahead");
        before.createDurableSubscriber(topic(), "behind").close();
        send(topic(), numbers(4));
        take(ahead, 3);
        before.commit();
        disconnect(before);
        Session after = identified(AUTO);
        expect(after.createDurableSubscriber(topic(), "ahead"), "3");
        expect(after.createDurableSubscriber(topic(), "behind"), numbers(4));
    }

    @Scenario(restart = SIGKILL)
    void durable_subscription_and_selector_survive_a_kill() throws Exception {
        Session before = identified(AUTO);
        before.createDurableSubscriber(topic(), "s", "keep = TRUE", false);
        disconnect(before);
        for (boolean keep : new boolean[] {true, false})
            message("before " + keep).with("keep", keep).to(topic());
        restart();
        for (boolean keep : new boolean[] {true, false})
            message("after " + keep).with("keep", keep).to(topic());
        expect(
                identified(AUTO).createDurableSubscriber(topic(), "s", "keep = TRUE", false),
                "before true",
                "after true");
    }

    @Scenario
    void durable_selector_change_starts_afresh() throws Exception {
        Session session = identified(AUTO);
        session.createDurableSubscriber(topic(), "s", "n > 0", false).close();
        message("backlog").with("n", 9).to(topic());
        MessageConsumer changed = session.createDurableSubscriber(topic(), "s", "n > 5", false);
        message("low").with("n", 1).to(topic());
        message("high").with("n", 9).to(topic());
        expect(changed, "high");
    }

    @Scenario
    void unsubscribe_discards_the_backlog() throws Exception {
        Session session = identified(AUTO);
        MessageConsumer active = session.createDurableSubscriber(topic(), "s");
        fails(JMSException.class, () -> session.unsubscribe("s"));
        active.close();
        send(topic(), "backlog");
        session.unsubscribe("s");
        fails(InvalidDestinationException.class, () -> session.unsubscribe("s"));
        expect(session.createDurableSubscriber(topic(), "s"));
    }

    @Scenario
    void duplicate_client_id_is_refused_until_released() throws Exception {
        Session holder = identified(AUTO);
        fails(InvalidClientIDException.class, () -> identified(AUTO));
        disconnect(holder);
        identified(AUTO);
    }

    @Scenario
    void durable_subscription_has_one_consumer_at_a_time() throws Exception {
        Session session = identified(AUTO);
        MessageConsumer first = session.createDurableSubscriber(topic(), "s");
        fails(JMSException.class, () -> session.createDurableSubscriber(topic(), "s"));
        send(topic(), "a");
        expect(first, "a");
    }

    @Scenario
    void no_local_skips_the_whole_connection() throws Exception {
        Connection connection = connect("");
        MessageConsumer picky = session(connection, AUTO).createConsumer(topic(), null, true),
                plain = session(connection, AUTO).createConsumer(topic());
        send(session(connection, AUTO), topic(), "mine");
        send(topic(), "theirs");
        expect(picky, "theirs");
        expect(plain, "mine", "theirs");
    }

    @Scenario
    void durable_no_local_skips_its_own_connection() throws Exception {
        Session session = identified(AUTO);
        MessageConsumer subscriber = session.createDurableSubscriber(topic(), "s", null, true);
        send(session, topic(), "mine");
        send(topic(), "theirs");
        expect(subscriber, "theirs");
        subscriber.close();
        send(topic(), "theirs, while away");
        expect(session.createDurableSubscriber(topic(), "s", null, true), "theirs, while away");
    }

    @Scenario
    void durable_no_local_change_starts_afresh() throws Exception {
        Session session = identified(AUTO);
        session.createDurableSubscriber(topic(), "s", null, true).close();
        send(topic(), "backlog");
        MessageConsumer changed = session.createDurableSubscriber(topic(), "s", null, false);
        send(session, topic(), "mine");
        expect(changed, "mine");
    }

    @Scenario
    void durable_destination_change_starts_afresh() throws Exception {
        Session session = identified(AUTO);
        session.createDurableSubscriber(topic("%.old"), "s").close();
        send(topic("%.old"), "backlog");
        MessageConsumer moved = session.createDurableSubscriber(topic("%.new"), "s");
        send(topic("%.old"), "old");
        send(topic("%.new"), "new");
        expect(moved, "new");
        moved.close();
        expect(session.createDurableSubscriber(topic("%.old"), "s"));
    }

    @Scenario(restart = SIGKILL)
    void unsubscribe_survives_a_kill() throws Exception {
        Session session = identified(AUTO);
        session.createDurableSubscriber(topic(), "s").close();
        send(topic(), "before");
        session.unsubscribe("s");
        restart();
        send(topic(), "after");
        expect(identified(AUTO).createDurableSubscriber(topic(), "s"));
    }
}
