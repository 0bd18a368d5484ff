package scenarios.core;

import static harness.Checks.WAIT;
import static harness.Checks.eq;
import static harness.Checks.eventually;
import static harness.Support.background;
import static harness.Support.numbers;
import static harness.Support.sorted;
import static harness.Support.unchecked;

import harness.Scenario;
import harness.Steps;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import javax.jms.Connection;
import javax.jms.MessageListener;
import javax.jms.Session;
import org.apache.activemq.pool.PooledConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;

/** activemq-pool, which keeps connections and sessions open and sends through anonymous producers. */
class Pooling extends Steps {
    private PooledConnectionFactory pool() {
        PooledConnectionFactory pool = new PooledConnectionFactory(url(""));
        // A method reference would name a superclass that 5.7 lacks.
        closeLater(() -> pool.stop());
        pool.setMaxConnections(2);
        return pool;
    }

    @Scenario
    void pooled_template_sends_from_many_threads() throws Exception {
        JmsTemplate template = new JmsTemplate(pool());
        List<Future<?>> senders = new ArrayList<>();
        for (String lane : numbers(4)) {
            senders.add(background(() -> numbers(50).forEach(n -> template.convertAndSend(queue("%." + lane), n))));
        }
        for (Future<?> sender : senders) sender.get();
        for (String lane : numbers(4)) expect(queue("%." + lane), numbers(50));
    }

    @Scenario
    void pooled_template_receives_in_order_with_a_consumer_per_call() throws Exception {
        PooledConnectionFactory pool = pool();
        pool.setMaxConnections(1);
        JmsTemplate template = new JmsTemplate(pool);
        template.setReceiveTimeout(WAIT);
        send(queue(), numbers(30));
        for (String n : numbers(30)) eq("message", n, template.receiveAndConvert(queue()));
        expect(queue());
    }

    @Scenario
    void pooled_session_returns_without_its_open_transaction() throws Exception {
        Connection connection = pool().createConnection();
        Session first = session(connection, TX);
        send(first, queue(), "abandoned");
        first.close();
        Session reused = session(connection, TX);
        send(reused, queue(), "committed");
        reused.commit();
        expect(queue(), "committed");
    }

    @Scenario
    void pooled_container_shares_work_among_its_consumers() throws Exception {
        List<String> seen = new CopyOnWriteArrayList<>();
        DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
        container.setConnectionFactory(pool());
        closeLater(container::shutdown);
        container.setDestination(queue());
        container.setConcurrentConsumers(4);
        container.setSessionTransacted(true);
        container.setMessageListener((MessageListener) message -> seen.add(unchecked(() -> text(message))));
        container.afterPropertiesSet();
        container.start();
        send(queue(), numbers(200));
        eventually("messages", sorted(numbers(200)), () -> sorted(seen));
        container.shutdown();
        expect(queue());
    }
}
