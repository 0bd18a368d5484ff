package scenarios.lifecycle;

import static harness.Checks.between;
import static harness.Checks.eq;
import static harness.Checks.eventually;
import static harness.Support.numbers;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.MapMessage;
import javax.jms.MessageConsumer;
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

    /** ActiveMQ lists subscriptions through its management beans. */
    static final Config MANAGED = Config.PLAIN
            .withAttributes("useJmx=\"true\"")
            .withElements("""
                <managementContext><managementContext createConnector="false"/></managementContext>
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

    @Scenario
    void broker_statistics_name_the_broker_and_its_limits() throws Exception {
        MapMessage reply = (MapMessage) take(ask("Broker"));
        eq(
                "name, correlation id and limits",
                List.of("localhost", id, 128L << 20, 512L << 20),
                Arrays.asList(
                        reply.getObject("brokerName"),
                        reply.getJMSCorrelationID(),
                        reply.getObject("memoryLimit"),
                        reply.getObject("storeLimit")));
    }

    @Scenario(alone = true)
    void broker_statistics_sum_up_the_queues() throws Exception {
        send(queue("%.1,%.2"), numbers(5));
        take(consumer(queue("%.1")), 5);
        eventually("waiting messages", 5L, () -> ((MapMessage) take(ask("Broker"))).getObject("size"));
        // Advisories and replies count too, so these totals have no exact value.
        MapMessage reply = (MapMessage) take(ask("Broker"));
        between("enqueueCount", 10, Long.MAX_VALUE, reply.getLong("enqueueCount"));
        between("dequeueCount", 5, Long.MAX_VALUE, reply.getLong("dequeueCount"));
    }

    @Scenario(broker = "MANAGED")
    void subscription_statistics_describe_a_consumer() throws Exception {
        for (String n : numbers(5)) message(n).with("n", 1).to(queue());
        take(identified(AUTO).createConsumer(queue("%?consumer.prefetchSize=7&consumer.exclusive=true"), "n > 0"), 2);
        List<String> fields = List.of(
                "selector", "prefetchSize", "exclusive", "dispatchedCounter", "dequeueCounter", "dispatchedQueueSize");
        eventually(fields.toString(), List.of("n > 0", 7, true, 5L, 2L, 3L), () -> {
            MessageConsumer replies = ask("Subscription");
            MapMessage reply;
            do reply = (MapMessage) take(replies);
            while (!id.equals(reply.getString("clientId"))
                    || !reply.getString("destinationName").contains(id));
            List<Object> values = new ArrayList<>();
            for (String field : fields) values.add(reply.getObject(field));
            return values;
        });
    }

    /** Asks the statistics plugin about a subject, and returns the consumer of its replies. */
    private MessageConsumer ask(String subject) throws JMSException {
        Session session = session();
        Destination replies = session.createTemporaryQueue();
        MessageConsumer consumer = session.createConsumer(replies);
        message("").with("JMSCorrelationID", id).replyTo(replies).to(session, queue("ActiveMQ.Statistics." + subject));
        return consumer;
    }
}
