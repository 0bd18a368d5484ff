package scenarios.core;

import static harness.Checks.eq;
import static harness.Checks.eventually;
import static harness.Stop.SIGKILL;
import static harness.Stop.SIGTERM;
import static harness.Support.background;
import static harness.Support.numbers;
import static harness.Support.sleep;
import static harness.Support.sorted;

import harness.Scenario;
import harness.Steps;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnectionFactory;

/** What is still there after the broker stops and starts again. */
class Restarts extends Steps {
    @Scenario(restart = SIGKILL)
    void persistent_messages_survive_a_kill() throws Exception {
        Message sent = message("第一").with("n", 1L).priority(8).to(queue("持久.%"));
        send(queue("持久.%"), numbers(300));
        restart();
        MessageConsumer consumer = consumer(queue("持久.%"));
        Message got = take(consumer);
        eq(
                "first message",
                List.of("第一", 1L, 8, sent.getJMSMessageID()),
                Arrays.asList(text(got), got.getObjectProperty("n"), got.getJMSPriority(), got.getJMSMessageID()));
        expect(consumer, numbers(300));
    }

    @Scenario(restart = SIGKILL)
    void non_persistent_messages_are_gone_after_a_kill() throws Exception {
        message("lost").nonPersistent().to(queue());
        send(queue(), "kept");
        eq("before", List.of("kept", "lost"), sorted(browse(queue())));
        restart();
        expect(queue(), "kept");
    }

    @Scenario(restart = SIGKILL)
    void committed_work_stays_and_open_work_is_undone_by_a_kill() throws Exception {
        send(queue(), numbers(6));
        Session session = session(TX);
        MessageConsumer consumer = session.createConsumer(queue());
        take(consumer, 3);
        send(session, queue("%.out"), "committed");
        session.commit();
        take(consumer, 2);
        send(session, queue("%.out"), "open");
        restart();
        expect(queue(), "3", "4", "5");
        expect(queue("%.out"), "committed");
    }

    @Scenario(restart = SIGKILL)
    void failover_client_sends_across_a_kill_and_all_arrive_in_order() throws Exception {
        Session session = session(open(new ActiveMQConnectionFactory("failover://" + url(""))), AUTO);
        MessageProducer producer = session.createProducer(queue());
        AtomicInteger sent = new AtomicInteger();
        AtomicInteger goal = new AtomicInteger(Integer.MAX_VALUE);
        Future<?> sending = background(() -> {
            for (; sent.get() < goal.get(); sent.incrementAndGet(), sleep(1))
                producer.send(session.createTextMessage("" + sent));
        });
        eventually("traffic", true, () -> sent.get() >= 100);
        restart();
        goal.set(sent.get() + 100);
        sending.get();
        expect(session.createConsumer(queue()), numbers(sent.get()));
    }

    @Scenario(restart = SIGKILL)
    void failover_consumer_waits_through_a_kill() throws Exception {
        MessageConsumer consumer = failover(AUTO, "").createConsumer(queue());
        restart();
        send(queue(), numbers(50));
        expect(consumer, numbers(50));
    }

    @Scenario(restart = SIGTERM)
    void clean_stop_keeps_all_that_was_not_consumed() throws Exception {
        identified(AUTO).createDurableSubscriber(topic(), "s").close();
        send(queue("%,topic://%"), numbers(200));
        Session session = session(TX);
        MessageConsumer consumer = session.createConsumer(queue());
        take(consumer, 50);
        session.commit();
        take(consumer, 10);
        send(session, queue(), "never committed");
        restart();
        expect(queue(), numbers(50, 200));
        expect(identified(AUTO).createDurableSubscriber(topic(), "s"), numbers(200));
    }

    @Scenario(restart = SIGTERM)
    void clean_stop_flags_no_message_that_nobody_saw() throws Exception {
        send(queue("%.untouched,%.prefetched"), numbers(200));
        Session session = session();
        take(session.createConsumer(queue("%.prefetched")), 5);
        disconnect(session);
        restart();
        for (Message message : expect(queue("%.untouched"), numbers(200))) eq("delivery", "false 1", delivery(message));
        for (Message message : expect(queue("%.prefetched"), numbers(5, 200)))
            eq("delivery", "false 1", delivery(message));
    }
}
