package scenarios.resilience;

import static harness.Checks.between;
import static harness.Checks.eventually;
import static harness.Checks.fails;
import static harness.Support.background;
import static harness.Support.numbers;
import static harness.Support.sleep;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import javax.jms.Connection;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.ResourceAllocationException;
import javax.jms.Session;

/** Frames that are too large and queues that are full. */
class Limits extends Steps {
    static final Config MAIN = Config.PLAIN
            .withPolicies("""
                <policyEntry queue="small.>" producerFlowControl="true" memoryLimit="256 kb">
                  <pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>
                </policyEntry>
                <policyEntry queue="paged.>" producerFlowControl="false" memoryLimit="256 kb"/>
                """)
            .withConnectorOptions("wireFormat.maxFrameSize=1048576");

    static final Config FAILING = Config.PLAIN
            .withPolicies("""
                <policyEntry queue="small.>" producerFlowControl="true" memoryLimit="256 kb">
                  <pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>
                </policyEntry>
                """)
            .withElements("""
                <systemUsage><systemUsage sendFailIfNoSpace="true">
                  <memoryUsage><memoryUsage limit="64 mb"/></memoryUsage>
                  <storeUsage><storeUsage limit="512 mb"/></storeUsage>
                  <tempUsage><tempUsage limit="128 mb"/></tempUsage>
                </systemUsage></systemUsage>
                """);

    private static final String PADDING = "x".repeat(20_000);

    @Scenario
    void oversized_frame_ends_only_that_connection() throws Exception {
        send(queue(), "x".repeat(900_000));
        Session greedy = session(AUTO, "wireFormat.maxFrameSizeEnabled=false");
        fails(JMSException.class, () -> send(greedy, queue(), "y".repeat(1_200_000)));
        eventually("connection failed", true, connectionOf(greedy)::isTransportFailed);
        send(queue(), "small");
        expect(queue(), "x".repeat(900_000), "small");
    }

    @Scenario
    void client_learns_the_frame_limit_and_keeps_its_connection() throws Exception {
        Session session = session();
        fails(JMSException.class, () -> send(session, queue(), "y".repeat(1_200_000)));
        send(session, queue(), "small");
        expect(queue(), "small");
    }

    @Scenario
    void flow_control_holds_a_producer_until_a_consumer_makes_room() throws Exception {
        AtomicInteger sent = new AtomicInteger();
        Connection connection = connect("jms.alwaysSyncSend=true");
        Session session = session(connection, AUTO);
        Future<?> sending = background(() -> {
            for (; sent.get() < 60; sent.incrementAndGet())
                message("" + sent).with("padding", PADDING).nonPersistent().to(session, queue("small.%"));
        });
        eventually("traffic", true, () -> sent.get() >= 5);
        sleep(1500);
        between("messages of 20 kB accepted into 256 kB", 5, 20, sent.get());
        send(session(connection, AUTO), queue(), "the connection still works");
        expect(queue("small.%"), numbers(60));
        sending.get();
    }

    @Scenario
    void backlog_larger_than_memory_keeps_its_order() throws Exception {
        for (String n : numbers(150)) message(n).with("padding", PADDING).to(queue("paged.%"));
        expect(queue("paged.%"), numbers(150));
    }

    @Scenario(broker = "FAILING")
    void send_fails_when_full_and_works_again_after_draining() throws Exception {
        AtomicInteger sent = new AtomicInteger();
        Session session = session(AUTO, "jms.alwaysSyncSend=true");
        fails(ResourceAllocationException.class, () -> {
            for (; sent.get() < 60; sent.incrementAndGet())
                message("" + sent).with("padding", PADDING).nonPersistent().to(session, queue("small.%"));
        });
        between("messages of 20 kB accepted into 256 kB", 5, 20, sent.get());
        MessageConsumer consumer = session.createConsumer(queue("small.%"));
        expect(consumer, numbers(sent.get()));
        send(session, queue("small.%"), "room again");
        expect(consumer, "room again");
    }
}
