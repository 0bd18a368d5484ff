package scenarios.routing;

import static harness.Checks.eq;
import static harness.Stop.SIGKILL;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import javax.jms.MessageConsumer;

/** Composite destinations, virtual topics and destinations made at startup. */
class VirtualDestinations extends Steps {
    static final Config MAIN = Config.PLAIN
            .withVirtualDestinations("""
                <compositeQueue name="fan.in">
                  <forwardTo><queue physicalName="fan.queue"/><topic physicalName="fan.topic"/></forwardTo>
                </compositeQueue>
                <compositeQueue name="tap.in" forwardOnly="false">
                  <forwardTo><queue physicalName="tap.copy"/></forwardTo>
                </compositeQueue>
                <compositeTopic name="filter.in">
                  <forwardTo>
                    <filteredDestination selector="amount &gt;= 100" queue="filter.large"/>
                    <filteredDestination selector="region = 'north'" topic="filter.north"/>
                  </forwardTo>
                </compositeTopic>
                <virtualTopic name="VirtualTopic.>" prefix="Consumer.*."/>
                <virtualTopic name="Events.>" prefix="Reader.*." selectorAware="true"/>
                """)
            .withElements("""
                <destinations><queue physicalName="startup.orders"/><topic physicalName="startup.prices"/></destinations>
                """)
            .withStatistics();

    @Scenario
    void composite_queue_forwards_and_keeps_nothing() throws Exception {
        MessageConsumer subscriber = consumer(topic("fan.topic"));
        send(queue("fan.in"), "a", "b");
        expect(subscriber, "a", "b");
        expect(queue("fan.queue"), "a", "b");
        expect(queue("fan.in"));
    }

    @Scenario
    void composite_queue_keeps_a_copy_when_not_forward_only() throws Exception {
        send(queue("tap.in"), "a", "b");
        expect(queue("tap.copy"), "a", "b");
        expect(queue("tap.in"), "a", "b");
    }

    @Scenario
    void composite_topic_forwards_by_filter() throws Exception {
        MessageConsumer north = consumer(topic("filter.north")), direct = consumer(topic("filter.in"));
        message("both").with("amount", 100).with("region", "north").to(topic("filter.in"));
        message("large").with("amount", 500).to(topic("filter.in"));
        message("neither").with("amount", 99).to(topic("filter.in"));
        expect(north, "both");
        expect(queue("filter.large"), "both", "large");
        expect(direct);
    }

    @Scenario
    void virtual_topic_gives_each_queue_a_copy() throws Exception {
        send(topic("VirtualTopic.%"), "too early");
        MessageConsumer online = consumer(queue("Consumer.A.VirtualTopic.%")),
                subscriber = consumer(topic("VirtualTopic.%"));
        consumer(queue("Consumer.B.VirtualTopic.%")).close();
        send(topic("VirtualTopic.%"), "a", "b");
        expect(online, "a", "b");
        expect(subscriber, "a", "b");
        expect(queue("Consumer.B.VirtualTopic.%"), "a", "b");
    }

    @Scenario
    void selector_aware_virtual_topic_stores_only_matches() throws Exception {
        MessageConsumer consumer = consumer(queue("Reader.A.Events.%"), "wanted = TRUE");
        for (boolean wanted : new boolean[] {false, true})
            message("" + wanted).with("wanted", wanted).to(topic("Events.%"));
        expect(consumer, "true");
        expectCounters(queue("Reader.A.Events.%"), "enqueueCount=1 size=0");
    }

    @Scenario(restart = SIGKILL)
    void virtual_topic_queue_keeps_collecting_after_a_kill() throws Exception {
        consumer(queue("Consumer.A.VirtualTopic.%")).close();
        send(topic("VirtualTopic.%"), "before");
        restart();
        send(topic("VirtualTopic.%"), "after");
        expect(queue("Consumer.A.VirtualTopic.%"), "before", "after");
    }

    @Scenario
    void startup_destinations_exist_unused() throws Exception {
        expectCounters(queue("startup.orders"), "size=0 consumerCount=0");
        expectCounters(topic("startup.prices"), "enqueueCount=0 consumerCount=0");
        eq("a queue nobody named exists", false, exists(queue("startup.prices")));
    }
}
