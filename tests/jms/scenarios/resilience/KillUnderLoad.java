package scenarios.resilience;

import static harness.Checks.between;
import static harness.Checks.eq;
import static harness.Checks.eventually;
import static harness.Checks.fails;
import static harness.Stop.SIGKILL;
import static harness.Support.background;
import static harness.Support.numbers;
import static harness.Support.sleep;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;

/** A kill -9 in the middle of traffic. */
class KillUnderLoad extends Steps {
    static final Config MAIN = Config.PLAIN.withStatistics();

    @Scenario(restart = SIGKILL)
    void every_confirmed_send_survives_a_kill() throws Exception {
        AtomicInteger confirmed = new AtomicInteger();
        Session session = session();
        MessageProducer producer = session.createProducer(queue());
        Future<?> sending = background(() -> {
            for (; ; sleep(1)) {
                producer.send(session.createTextMessage("" + confirmed));
                confirmed.incrementAndGet();
            }
        });
        eventually("traffic", true, () -> confirmed.get() >= 100);
        restart();
        fails(ExecutionException.class, sending::get);
        List<String> got = texts(drain(consumer(queue()), confirmed.get()));
        between("messages", confirmed.get(), confirmed.get() + 1, got.size());
        eq("messages", numbers(got.size()), got);
    }

    @Scenario(restart = SIGKILL)
    void transaction_over_many_queues_is_all_or_nothing_across_a_kill() throws Exception {
        AtomicInteger committed = new AtomicInteger();
        Session session = session(TX);
        Future<?> sending = background(() -> {
            for (; ; sleep(1)) {
                for (String n : numbers(8)) send(session, queue("%." + n), "" + committed);
                session.commit();
                committed.incrementAndGet();
            }
        });
        eventually("traffic", true, () -> committed.get() >= 20);
        restart();
        fails(ExecutionException.class, sending::get);
        List<String> first = texts(drain(consumer(queue("%.0")), committed.get()));
        between("transactions", committed.get(), committed.get() + 1, first.size());
        eq("queue 0", numbers(first.size()), first);
        for (String n : numbers(1, 8)) expect(queue("%." + n), first);
    }

    @Scenario(restart = SIGKILL)
    void failover_consumers_resume_by_themselves() throws Exception {
        Session session = failover(TX, "jms.clientID=" + id);
        MessageConsumer receiver = session.createConsumer(queue()),
                durable = session.createDurableSubscriber(topic(), "s");
        send(queue("%,topic://%"), numbers(10));
        take(receiver, 4);
        take(durable, 4);
        session.commit();
        restart();
        send(queue("%,topic://%"), "10");
        eventually("reconnected consumers", 1L, () -> statistics(queue())
                .get("queue://" + id)
                .getLong("consumerCount"));
        expect(receiver, numbers(4, 11));
        expect(durable, numbers(4, 11));
        session.commit();
        expectCounters(queue(), "size=0");
    }

    @Scenario(restart = SIGKILL)
    void failover_replays_an_open_transaction() throws Exception {
        Session session = failover(TX, "");
        MessageProducer producer = session.createProducer(queue());
        producer.send(session.createTextMessage("before"));
        restart();
        producer.send(session.createTextMessage("after"));
        session.commit();
        expect(queue(), "before", "after");
    }
}
