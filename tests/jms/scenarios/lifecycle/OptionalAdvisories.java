package scenarios.lifecycle;

import static harness.Checks.QUIET;
import static harness.Checks.eq;
import static harness.Support.background;
import static harness.Support.numbers;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Future;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.ProducerInfo;

/** Advisories that a policy entry switches on. */
class OptionalAdvisories extends Steps {
    static final Config MAIN = Config.PLAIN.withPolicies("""
            <policyEntry queue="traced.>" advisoryForDelivery="true" advisoryForDispatched="true"/>
            <policyEntry queue="bodies.>" advisoryForDelivery="true" includeBodyForAdvisory="true"/>
            <policyEntry queue="small.>" memoryLimit="256 kb" advisoryWhenFull="true" advisoryForFastProducers="true">
              <pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>
            </policyEntry>
            <policyEntry topic="lagging.>" advisoryForSlowConsumers="true" advisoryForDiscardingMessages="true">
              <pendingMessageLimitStrategy><constantPendingMessageLimitStrategy limit="5"/></pendingMessageLimitStrategy>
            </policyEntry>
            """);

    @Scenario
    void advisories_report_arrival_and_dispatch_without_the_body() throws Exception {
        MessageConsumer delivered = advisories("MessageDelivered.Queue.traced.%");
        MessageConsumer dispatched = advisories("MessageDispatched.Queue.traced.%");
        String messageId = message("secret").to(queue("traced.%")).getJMSMessageID();
        Message arrival = take(delivered);
        eq(
                "id, destination and body",
                Arrays.asList(messageId, queue("traced.%").getQualifiedName(), null),
                Arrays.asList(
                        arrival.getStringProperty("orignalMessageId"),
                        arrival.getStringProperty("orignalDestination"),
                        text((Message) subject(arrival))));
        eq("a dispatch without a consumer", null, dispatched.receive(QUIET));
        String consumerId = idOf(consumer(queue("traced.%")));
        Message dispatch = take(dispatched);
        eq(
                "message and consumer",
                List.of(messageId, consumerId),
                Arrays.asList(
                        dispatch.getStringProperty("orignalMessageId"), dispatch.getStringProperty("consumerId")));
    }

    @Scenario
    void advisory_includes_the_body_if_so_configured() throws Exception {
        MessageConsumer delivered = advisories("MessageDelivered.Queue.bodies.%");
        send(queue("bodies.%"), "shown");
        eq("body", "shown", text((Message) subject(take(delivered))));
    }

    @Scenario
    void optional_advisories_are_silent_without_a_policy() throws Exception {
        MessageConsumer any = advisories("*.Queue.%");
        send(queue(), "a");
        expect(queue(), "a");
        Set<String> kinds = new HashSet<>();
        for (Message advisory : drain(any, 4))
            kinds.add(((ActiveMQTopic) advisory.getJMSDestination()).getDestinationPaths()[2]);
        eq("kinds", Set.of("Producer", "Consumer"), kinds);
    }

    @Scenario
    void advisories_report_a_slow_subscriber_and_what_it_lost() throws Exception {
        MessageConsumer slowOnes = advisories("SlowConsumer.Topic.lagging.%");
        MessageConsumer discarded = advisories("MessageDiscarded.Topic.lagging.%");
        String consumerId = idOf(consumer(topic("lagging.%?consumer.prefetchSize=2")));
        List<String> messageIds = new ArrayList<>();
        for (String n : numbers(10))
            messageIds.add(message(n).nonPersistent().to(topic("lagging.%")).getJMSMessageID());
        eq("slow consumer", consumerId, take(slowOnes).getStringProperty("consumerId"));
        List<String> lost = new ArrayList<>();
        for (Message advisory : drain(discarded, 3)) lost.add(advisory.getStringProperty("orignalMessageId"));
        eq("discarded", messageIds.subList(2, 5), lost);
    }

    @Scenario
    void advisories_report_a_full_queue_and_its_fast_producer() throws Exception {
        MessageConsumer full = advisories("FULL.Queue.small.%");
        MessageConsumer fast = advisories("FastProducer.Queue.small.%");
        Session session = session(AUTO, "jms.alwaysSyncSend=true");
        MessageProducer producer = session.createProducer(queue("small.%"));
        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        Future<?> sending = background(() -> {
            for (int i = 0; i < 30; i++) producer.send(session.createTextMessage("x".repeat(20_000)));
        });
        eq("names the resource", true, take(full).propertyExists("usageName"));
        Message blamed = take(fast);
        ProducerInfo culprit = (ProducerInfo) subject(blamed);
        eq("producer's destination", queue("small.%"), culprit.getDestination());
        eq("producer", culprit.getProducerId().toString(), blamed.getStringProperty("producerId"));
        take(consumer(queue("small.%")), 30);
        sending.get();
    }

    private MessageConsumer advisories(String suffix) throws JMSException {
        return consumer(topic("ActiveMQ.Advisory." + suffix));
    }

    private static String idOf(MessageConsumer consumer) {
        return ((ActiveMQMessageConsumer) consumer).getConsumerId().toString();
    }
}
