package scenarios.routing;

import static harness.Support.numbers;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import javax.jms.MessageConsumer;

/** A topic that shows a copy of all that is sent to a queue. */
class MirroredQueues extends Steps {
    static final Config MAIN = Config.PLAIN.withAttributes("useMirroredQueues=\"true\"");

    static final Config RENAMED = Config.PLAIN.withElements("""
            <destinationInterceptors><mirroredQueue copyMessage="true" prefix="" postfix=".mirror"/></destinationInterceptors>
            """);

    @Scenario
    void mirror_topic_sees_what_the_queue_keeps() throws Exception {
        mirrors("VirtualTopic.Mirror.%");
    }

    @Scenario(broker = "RENAMED")
    void mirror_topic_takes_a_prefix_and_postfix() throws Exception {
        mirrors("%.mirror");
    }

    private void mirrors(String topicName) throws Exception {
        MessageConsumer watcher = consumer(topic(topicName));
        send(queue(), numbers(5));
        expect(watcher, numbers(5));
        expect(queue(), numbers(5));
    }

    @Scenario
    void mirror_feeds_the_queues_of_its_virtual_topic() throws Exception {
        MessageConsumer auditor = consumer(queue("Consumer.Audit.VirtualTopic.Mirror.%"));
        send(queue(), "a", "b");
        expect(auditor, "a", "b");
        expect(queue(), "a", "b");
    }
}
