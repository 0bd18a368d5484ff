package scenarios.lifecycle;

import static harness.Checks.eq;
import static harness.Support.numbers;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import java.util.List;
import java.util.Set;
import javax.jms.Session;

/** The counters that the statistics plugin reports. */
class Statistics extends Steps {
    static final Config MAIN = Config.PLAIN
            .withVirtualDestinations("""
                <compositeQueue name="MY.QUEUE">
                  <forwardTo><queue physicalName="my-queue1"/><queue physicalName="my-queue2"/></forwardTo>
                </compositeQueue>
                """)
            .withStatistics();

    @Scenario
    void counters_follow_a_comma_list_from_send_to_receive() throws Exception {
        Session producer = session(TX);
        send(producer, queue("%.1,%.2"), numbers(5));
        producer.commit();
        for (String name : List.of("%.1", "%.2"))
            expectCounters(queue(name), "size=5 consumerCount=0 enqueueCount=5 dequeueCount=0");
        take(consumer(queue("%.1,%.2")), 10);
        for (String name : List.of("%.1", "%.2"))
            expectCounters(queue(name), "size=0 consumerCount=1 enqueueCount=5 dequeueCount=5");
        eq(
                "replies to a wildcard",
                Set.of("queue://" + id + ".1", "queue://" + id + ".2"),
                statistics(queue("%.*")).keySet());
    }

    @Scenario
    void counters_show_messages_in_flight_and_producers() throws Exception {
        send(queue(), numbers(10));
        Session session = session(INDIVIDUAL);
        session.createProducer(queue());
        take(session.createConsumer(queue()), 10).get(0).acknowledge();
        expectCounters(queue(), "size=9 inflightCount=9 dispatchCount=10 dequeueCount=1 producerCount=1");
        disconnect(session);
        expectCounters(queue(), "size=9 inflightCount=0 consumerCount=0 producerCount=0");
    }

    @Scenario
    void configured_composite_queue_fills_both_targets() throws Exception {
        Session session = session(TX);
        send(session, queue("MY.QUEUE"), numbers(5));
        session.commit();
        for (String name : List.of("my-queue1", "my-queue2")) {
            expectCounters(queue(name), "size=5 enqueueCount=5");
            expect(queue(name), numbers(5));
        }
        expectCounters(queue("MY.QUEUE"), "size=0 enqueueCount=0");
    }
}
