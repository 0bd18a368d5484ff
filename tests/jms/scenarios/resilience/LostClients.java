package scenarios.resilience;

import static harness.Checks.between;
import static harness.Checks.eq;
import static harness.Support.now;
import static harness.Support.numbers;
import static harness.Support.sleep;

import harness.Scenario;
import harness.Steps;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;

/** Clients that die or fall silent. */
class LostClients extends Steps {
    @Scenario
    void dead_consumer_hands_its_messages_to_another() throws Exception {
        send(queue(), numbers(5));
        Session doomed = session(TX);
        MessageConsumer consumer = doomed.createConsumer(queue());
        take(consumer, 2);
        doomed.commit();
        take(consumer, 3);
        send(doomed, queue(), "uncommitted");
        MessageConsumer heir = consumer(queue());
        die(doomed);
        for (Message again : expect(heir, "2", "3", "4")) eq("redelivered", true, again.getJMSRedelivered());
    }

    @Scenario
    void silent_client_is_dropped_and_an_idle_one_is_kept() throws Exception {
        String timing = "wireFormat.maxInactivityDuration=2000&wireFormat.maxInactivityDurationInitalDelay=500";
        MessageConsumer idle = session(AUTO, timing).createConsumer(queue("%.idle"));
        send(queue(), "taken");
        take(session(CLIENT, timing + "&useInactivityMonitor=false").createConsumer(queue()));
        long start = now();
        eq("redelivered", true, expect(queue(), "taken").get(0).getJMSRedelivered());
        between("time to drop the client", 1500, 8000, now() - start);
        sleep(start + 5500 - now());
        send(queue("%.idle"), "still here");
        expect(idle, "still here");
    }
}
