package scenarios.core;

import static harness.Checks.eq;
import static harness.Stop.SIGKILL;
import static harness.Support.numbers;
import static harness.Support.sorted;

import harness.Scenario;
import harness.Steps;
import java.util.Arrays;
import java.util.List;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;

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
}
