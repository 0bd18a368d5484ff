package scenarios.core;

import static harness.Checks.eq;
import static harness.Checks.eventually;
import static harness.Checks.settles;
import static harness.Support.background;
import static harness.Support.numbers;
import static harness.Support.sorted;

import harness.Scenario;
import harness.Steps;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.Future;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import org.apache.activemq.ActiveMQMessageConsumer;

/** Who gets a message on a broker with no plugins and no policies. */
class QueuesAndTopics extends Steps {
    @Scenario
    void queue_holds_messages_until_a_listener_comes() throws Exception {
        List<String> texts = numbers(100).stream().map(n -> "哈哈哈哈哈：" + n).toList();
        Session producer = session();
        send(producer, queue(), texts);
        disconnect(producer);
        settles(texts, listen(consumer(queue())));
    }

    @Scenario
    void round_robin_over_two_consumers() throws Exception {
        roundRobin(2);
    }

    @Scenario
    void round_robin_over_three_consumers() throws Exception {
        roundRobin(3);
    }

    private void roundRobin(int count) throws Exception {
        List<List<String>> shares = new ArrayList<>();
        for (int i = 0; i < count; i++) shares.add(listen(consumer(queue())));
        send(queue(), numbers(100));
        eventually("deliveries", 100, () -> shares.stream().mapToInt(List::size).sum());
        shares.sort(Comparator.comparing(share -> share.isEmpty() ? -1 : Integer.parseInt(share.get(0))));
        for (int i = 0; i < count; i++) {
            int turn = i;
            eq(
                    "share " + i,
                    numbers(100).stream()
                            .filter(n -> Integer.parseInt(n) % count == turn)
                            .toList(),
                    shares.get(i));
        }
    }

    @Scenario
    void many_producers_and_consumers_lose_nothing() throws Exception {
        List<List<String>> shares =
                List.of(listen(consumer(queue())), listen(consumer(queue())), listen(consumer(queue())));
        List<Future<?>> producers = new ArrayList<>();
        for (int i = 0; i < 4; i++) {
            List<String> batch = numbers(i * 250, i * 250 + 250);
            producers.add(background(() -> send(session(), queue(), batch)));
        }
        for (Future<?> producer : producers) producer.get();
        eventually(
                "messages",
                sorted(numbers(1000)),
                () -> sorted(shares.stream().flatMap(s -> sorted(s).stream()).toList()));
    }

    @Scenario
    void topic_copies_to_current_subscribers_only() throws Exception {
        send(topic(), "too early");
        MessageConsumer first = consumer(topic());
        send(topic(), "a");
        MessageConsumer second = consumer(topic());
        send(topic(), "b", "c");
        expect(first, "a", "b", "c");
        expect(second, "b", "c");
    }

    @Scenario
    void durable_subscriber_catches_up() throws Exception {
        Session before = identified(TX);
        before.createDurableSubscriber(topic(), "name");
        disconnect(before);
        send(topic(), numbers(5));
        Session after = identified(TX);
        expect(after.createDurableSubscriber(topic(), "name"), numbers(5));
        after.commit();
        disconnect(after);
        expect(identified(TX).createDurableSubscriber(topic(), "name"));
    }

    @Scenario
    void queue_and_topic_of_one_name_are_distinct() throws Exception {
        MessageConsumer subscriber = consumer(topic());
        send(queue(), "queued");
        send(topic(), "published");
        expect(subscriber, "published");
        expect(queue(), "queued");
    }

    @Scenario
    void comma_list_sends_to_each_queue() throws Exception {
        Session session = session(TX);
        send(session, queue("%.1,%.2"), numbers(5));
        session.commit();
        expect(queue("%.1"), numbers(5));
        expect(queue("%.2"), numbers(5));
    }

    @Scenario
    void comma_list_consumes_from_each_queue() throws Exception {
        send(queue("%.1,%.2"), "a", "b", "c");
        Session session = session();
        expectAnyOrder(session.createConsumer(queue("%.1,%.2")), "a", "a", "b", "b", "c", "c");
        disconnect(session);
        eq("left over", List.of(List.of(), List.of()), List.of(browse(queue("%.1")), browse(queue("%.2"))));
    }

    @Scenario
    void wildcards_match_one_level_or_all_below() throws Exception {
        MessageConsumer one = consumer(topic("%.price.*")), below = consumer(topic("%.price.>"));
        for (String name : List.of("price.ibm", "price.nyse.ibm", "volume.ibm")) send(topic("%." + name), name);
        expect(one, "price.ibm");
        expect(below, "price.ibm", "price.nyse.ibm");
    }

    @Scenario
    void queue_name_options_set_prefetch_and_selector() throws Exception {
        for (String n : numbers(30)) message(n).with("n", Integer.parseInt(n)).to(queue());
        MessageConsumer first =
                session(CLIENT).createConsumer(queue("%?consumer.dispatchAsync=false&consumer.prefetchSize=10"));
        eventually("prefetched", 10, ((ActiveMQMessageConsumer) first)::getMessageSize);
        expect(queue("%?consumer.selector=n>24"), numbers(25, 30));
        expect(queue(), numbers(10, 25));
        expect(first, numbers(10));
    }

    @Scenario
    void queue_name_options_pick_the_consumer() throws Exception {
        for (String option : List.of("exclusive=true", "priority=10")) {
            String name = "%." + option.split("=")[0];
            MessageConsumer plain = consumer(queue(name)), preferred = consumer(queue(name + "?consumer." + option));
            send(queue(name), numbers(10));
            expect(preferred, numbers(10));
            expect(plain);
        }
    }

    @Scenario
    void topic_name_option_sets_no_local() throws Exception {
        Session session = session();
        MessageConsumer subscriber = session.createConsumer(topic("%?consumer.noLocal=true"));
        send(session, topic(), "mine");
        send(topic(), "theirs");
        expect(subscriber, "theirs");
    }

    @Scenario
    void delay_is_ignored_without_scheduler_support() throws Exception {
        message("at once").delay(600_000).to(queue());
        expect(queue(), "at once");
    }
}
