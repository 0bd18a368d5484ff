package scenarios.routing;

import static harness.Checks.eq;

import harness.Scenario;
import harness.Steps;
import java.util.HashSet;
import java.util.Set;
import javax.jms.Destination;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;

/** Wildcards and comma lists in the names that clients use. */
class Wildcards extends Steps {
    @Scenario
    void wildcard_queue_consumer_covers_old_and_new_queues() throws Exception {
        send(queue("%.old.eu"), "old");
        send(queue("%.old.us"), "other");
        MessageConsumer consumer = consumer(queue("%.*.eu"));
        send(queue("%.new.eu"), "new");
        Set<Destination> sources = new HashSet<>();
        for (Message m : expectAnyOrder(consumer, "old", "new")) sources.add(m.getJMSDestination());
        eq("destinations", Set.of(queue("%.old.eu"), queue("%.new.eu")), sources);
        expect(queue("%.old.us"), "other");
    }

    @Scenario
    void wildcard_durable_subscriber_catches_up() throws Exception {
        Session session = identified(AUTO);
        session.createDurableSubscriber(topic("%.>"), "s").close();
        send(topic("%.a"), "a");
        send(topic("%.b.c"), "bc");
        expectAnyOrder(session.createDurableSubscriber(topic("%.>"), "s"), "a", "bc");
    }

    @Scenario
    void comma_list_mixes_queues_and_topics() throws Exception {
        MessageConsumer subscriber = consumer(topic("%.t"));
        send(queue("%.q,topic://%.t"), "a", "b");
        expect(subscriber, "a", "b");
        expect(queue("%.q"), "a", "b");
    }
}
