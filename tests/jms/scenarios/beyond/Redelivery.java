package scenarios.beyond;

import static harness.Checks.QUIET;
import static harness.Checks.eq;
import static harness.Stop.SIGKILL;
import static harness.Support.numbers;
import static harness.Support.sleep;

import harness.Scenario;
import harness.Steps;
import java.util.List;
import javax.jms.MessageConsumer;
import javax.jms.Session;

/** A message that fails or returns is never lost or disguised. Each comment says what ActiveMQ does instead. */
class Redelivery extends Steps {
    // ActiveMQ shrinks the consumer's window at the rollback, and dispatch stalls after the 41st message.
    @Scenario
    void batch_can_grow_after_a_rollback() throws Exception {
        send(queue(), numbers(50));
        Session session = session(TX, NO_DELAY + "&jms.prefetchPolicy.all=1");
        MessageConsumer consumer = session.createConsumer(queue());
        take(consumer, 40);
        session.rollback();
        expect(consumer, numbers(50));
    }

    // ActiveMQ takes the second dead letter for a duplicate of the first and drops it.
    @Scenario
    void each_failed_copy_of_a_message_is_dead_lettered() throws Exception {
        message("bad").with("owner", id).to(queue("%.1,%.2"));
        poison(queue("%.1"));
        poison(queue("%.2"));
        expect(deadLetters(), "bad", "bad");
    }

    // ActiveMQ drops the second application's dead letter, having seen the same message id from the first.
    @Scenario
    void second_virtual_topic_consumer_gets_its_dead_letter() throws Exception {
        for (String name : List.of("A", "B"))
            consumer(queue("Consumer." + name + ".VirtualTopic.%")).close();
        message("bad").with("owner", id).to(topic("VirtualTopic.%"));
        for (String name : List.of("A", "B")) poison(queue("Consumer." + name + ".VirtualTopic.%"));
        expect(deadLetters(), "bad", "bad");
    }

    // ActiveMQ delivers it as if for the first time, so a consumer that trusts the flag does the work twice.
    @Scenario(restart = SIGKILL)
    void message_in_a_consumers_hands_at_a_kill_is_marked_redelivered() throws Exception {
        send(queue(), "a");
        take(session(CLIENT).createConsumer(queue()));
        sleep(QUIET);
        restart();
        eq("redelivered", true, expect(queue(), "a").get(0).getJMSRedelivered());
    }
}
