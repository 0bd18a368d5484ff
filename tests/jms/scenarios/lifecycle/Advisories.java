package scenarios.lifecycle;

import static harness.Checks.eq;
import static harness.Checks.eventually;
import static harness.Support.unchecked;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import javax.jms.TemporaryTopic;
import org.apache.activemq.advisory.DestinationSource;
import org.apache.activemq.command.ConnectionInfo;
import org.apache.activemq.command.ConsumerInfo;
import org.apache.activemq.command.DestinationInfo;
import org.apache.activemq.command.ProducerInfo;

/** The advisory topics. */
class Advisories extends Steps {
    static final Config MAIN = Config.PLAIN
            .withAttributes("schedulePeriodForDestinationPurge=\"250\"")
            .withPolicies("""
                <policyEntry queue="gc.>" gcInactiveDestinations="true" inactiveTimeoutBeforeGC="1500"/>
                <policyEntry queue="sweep.>" expireMessagesPeriod="250"/>
                <policyEntry queue="told.>" advisoryForConsumed="true" sendAdvisoryIfNoConsumers="true"/>
                <policyEntry topic="told.>" sendAdvisoryIfNoConsumers="true"/>
                """)
            .withElements("""
                <destinations><queue physicalName="FOO.BAR"/><topic physicalName="SOME.TOPIC"/></destinations>
                """);

    @Scenario
    void destination_source_lists_startup_and_new_destinations() throws Exception {
        DestinationSource source = connect("").getDestinationSource();
        eventually(
                "startup destinations listed",
                true,
                () -> source.getQueues().contains(queue("FOO.BAR"))
                        && source.getTopics().contains(topic("SOME.TOPIC")));
        eq("listed before use", false, source.getQueues().contains(queue()));
        send(queue(), "a");
        eventually("listed after use", true, () -> source.getQueues().contains(queue()));
    }

    @Scenario
    void advisories_announce_a_queue_coming_and_going() throws Exception {
        MessageConsumer advisories = consumer(topic("ActiveMQ.Advisory.Queue"));
        consumer(queue("gc.%")).close();
        expectAddedThenRemoved(advisories, queue("gc.%"));
    }

    @Scenario
    void advisories_count_consumers_and_producers() throws Exception {
        MessageConsumer consumers = consumer(topic("ActiveMQ.Advisory.Consumer.Queue.%")),
                producers = consumer(topic("ActiveMQ.Advisory.Producer.Queue.%"));
        Session session = session();
        session.createConsumer(queue());
        session.createConsumer(queue());
        session.createProducer(queue());
        disconnect(session);
        eq(
                "consumer advisories",
                List.of("ConsumerInfo 1", "ConsumerInfo 2", "RemoveInfo 1", "RemoveInfo 0"),
                counts(drain(consumers, 4), "consumerCount"));
        eq(
                "producer advisories",
                List.of("ProducerInfo 1", "RemoveInfo 0"),
                counts(drain(producers, 2), "producerCount"));
    }

    @Scenario
    void advisory_announces_a_connection() throws Exception {
        MessageConsumer advisories = consumer(topic("ActiveMQ.Advisory.Connection"));
        Object connectionId = connectionOf(identified(AUTO)).getConnectionInfo().getConnectionId();
        while (true) {
            if (subject(take(advisories)) instanceof ConnectionInfo info && id.equals(info.getClientId())) {
                eq("connection id", connectionId, info.getConnectionId());
                return;
            }
        }
    }

    @Scenario
    void advisories_report_expired_dead_and_consumed_messages() throws Exception {
        Map<String, MessageConsumer> advisories = new HashMap<>();
        for (String kind : List.of("Expired", "MessageDLQd", "MessageConsumed"))
            advisories.put(kind, consumer(topic("ActiveMQ.Advisory." + kind + ".Queue.*.%")));
        String stale = message("stale").ttl(300).to(queue("sweep.%")).getJMSMessageID(),
                read = message("read").to(queue("told.%")).getJMSMessageID();
        expect(queue("told.%"), "read");
        for (String kind : advisories.keySet()) {
            eq(
                    kind + " subject",
                    kind.equals("MessageConsumed") ? read : stale,
                    ((Message) subject(take(advisories.get(kind)))).getJMSMessageID());
        }
    }

    @Scenario
    void advisory_returns_a_message_nobody_subscribed_to() throws Exception {
        MessageConsumer advisories = consumer(topic("ActiveMQ.Advisory.NoConsumer.Topic.told.%"));
        message("unheard").nonPersistent().to(topic("told.%"));
        expect(advisories, "unheard");
    }

    private static List<String> counts(List<Message> advisories, String property) {
        return advisories.stream()
                .map(m -> subject(m).getClass().getSimpleName() + " " + unchecked(() -> m.getObjectProperty(property)))
                .toList();
    }

    @Scenario
    void late_subscriber_is_told_of_existing_consumers_and_producers() throws Exception {
        Session session = session();
        session.createConsumer(topic());
        session.createProducer(topic());
        List<Message> consumers = drain(consumer(topic("ActiveMQ.Advisory.Consumer.Topic.%")), 1);
        List<Message> producers = drain(consumer(topic("ActiveMQ.Advisory.Producer.Topic.%")), 1);
        eq("advisories", List.of(1, 1), List.of(consumers.size(), producers.size()));
        eq("consumer's destination", topic(), ((ConsumerInfo) subject(consumers.get(0))).getDestination());
        eq("producer's destination", topic(), ((ProducerInfo) subject(producers.get(0))).getDestination());
        eq(
                "type and origin",
                List.of("Advisory", "localhost"),
                Arrays.asList(consumers.get(0).getJMSType(), consumers.get(0).getStringProperty("originBrokerName")));
    }

    @Scenario
    void advisories_announce_a_temporary_topic_coming_and_going() throws Exception {
        MessageConsumer advisories = consumer(topic("ActiveMQ.Advisory.TempTopic"));
        TemporaryTopic temporary = session().createTemporaryTopic();
        temporary.delete();
        expectAddedThenRemoved(advisories, temporary);
    }

    private static void expectAddedThenRemoved(MessageConsumer advisories, Destination destination)
            throws JMSException {
        for (boolean added : new boolean[] {true, false}) {
            DestinationInfo info;
            do info = (DestinationInfo) subject(take(advisories));
            while (!info.getDestination().equals(destination));
            eq("an addition", added, info.isAddOperation());
        }
    }
}
