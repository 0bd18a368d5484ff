package scenarios.core;

import static harness.Checks.EARLY;
import static harness.Checks.LATE;
import static harness.Checks.between;
import static harness.Checks.eq;
import static harness.Checks.eventually;
import static harness.Support.now;
import static harness.Support.numbers;
import static harness.Support.sleep;
import static harness.Support.spawn;

import harness.Scenario;
import harness.Steps;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import javax.jms.Destination;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import org.apache.activemq.ActiveMQMessageConsumer;

/** One consumer on many queues, which may lie on different shards, with little or no prefetch. */
class ManyQueues extends Steps {
    private static final int QUEUES = 12;

    @Scenario
    void wildcard_consumer_pulls_from_many_queues() throws Exception {
        readsAll("%.*", 0);
    }

    @Scenario
    void wildcard_consumer_reads_many_queues_at_prefetch_one() throws Exception {
        readsAll("%.*", 1);
    }

    @Scenario
    void comma_list_consumer_pulls_from_many_queues() throws Exception {
        readsAll(commaList(), 0);
    }

    @Scenario
    void comma_list_consumer_reads_many_queues_at_prefetch_one() throws Exception {
        readsAll(commaList(), 1);
    }

    private void readsAll(String name, int prefetch) throws Exception {
        Session session = session(AUTO, "jms.prefetchPolicy.all=" + prefetch);
        MessageConsumer consumer = session.createConsumer(queue(name));
        eq("receiveNoWait on empty queues", null, consumer.receiveNoWait());
        long start = now();
        eq("timed receive on empty queues", null, consumer.receive(300));
        between("wait", 300 - EARLY, 300 + LATE, now() - start);

        send(queue(commaList()), numbers(5));
        Map<Destination, List<String>> byQueue = new HashMap<>();
        for (Message message : drain(consumer, QUEUES * 5)) {
            byQueue.computeIfAbsent(message.getJMSDestination(), source -> new ArrayList<>())
                    .add(text(message));
        }
        for (String n : numbers(QUEUES)) eq("messages of queue " + n, numbers(5), byQueue.get(queue("%." + n)));
        disconnect(session);
        expect(queue(name));
    }

    @Scenario
    void waiting_receive_is_woken_by_any_of_many_queues() throws Exception {
        for (String name : List.of("%.*", commaList())) {
            for (int prefetch : new int[] {0, 1}) {
                Session session = session(AUTO, "jms.prefetchPolicy.all=" + prefetch);
                MessageConsumer consumer = session.createConsumer(queue(name));
                for (String n : numbers(QUEUES)) {
                    Future<Message> waiting = spawn(() -> take(consumer));
                    sleep(20);
                    send(queue("%." + n), n);
                    eq("message at prefetch " + prefetch, n, text(waiting.get()));
                }
                disconnect(session);
            }
        }
    }

    @Scenario
    void receive_no_wait_pulls_from_any_of_many_queues() throws Exception {
        for (String name : List.of("%.*", commaList())) {
            MessageConsumer consumer = consumer(queue(name + "?consumer.prefetchSize=0"));
            for (String n : numbers(QUEUES)) {
                send(queue("%." + n), n);
                Message got = consumer.receiveNoWait();
                eq("message", n, got == null ? null : text(got));
            }
            eq("one more", null, consumer.receiveNoWait());
        }
    }

    @Scenario
    void prefetch_is_one_window_over_all_queues() throws Exception {
        send(queue(commaList()), "a");
        MessageConsumer holder = consumer(queue("%.*?consumer.prefetchSize=1"));
        eventually("prefetched", 1, ((ActiveMQMessageConsumer) holder)::getMessageSize);
        expect(queue("%.*"), Collections.nCopies(QUEUES - 1, "a"));
        expect(holder, "a");
    }

    @Scenario
    void pull_takes_one_message_and_leaves_the_other_queues_alone() throws Exception {
        send(queue(commaList()), "a");
        take(consumer(queue("%.*?consumer.prefetchSize=0")));
        for (Message rest : expect(queue("%.*"), Collections.nCopies(QUEUES - 1, "a")))
            eq("delivery", "false 1", delivery(rest));
    }

    private static String commaList() {
        return numbers(QUEUES).stream().map(n -> "%." + n).collect(Collectors.joining(","));
    }
}
