package scenarios.routing;

import static harness.Checks.eq;
import static harness.Support.numbers;

import harness.Config;
import harness.Scenario;
import harness.Steps;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import org.apache.activemq.command.ActiveMQMessage;

/** The finer options of composite destinations and virtual topics. */
class Forwarding extends Steps {
    static final Config MAIN = Config.PLAIN.withVirtualDestinations("""
            <compositeQueue name="sort.in" sendWhenNotMatched="true">
              <forwardTo><filteredDestination selector="amount &gt;= 100" queue="sort.large"/></forwardTo>
            </compositeQueue>
            <compositeTopic name="archive.in" forwardOnly="false">
              <forwardTo><queue physicalName="archive.copy"/></forwardTo>
            </compositeTopic>
            <virtualTopic name="Orders.*" prefix="App.*." postfix=".inbox"/>
            """);

    @Scenario
    void composite_queue_keeps_what_no_filter_matched() throws Exception {
        for (int amount : new int[] {5, 500})
            message("" + amount).with("amount", amount).to(queue("sort.in"));
        expect(queue("sort.large"), "500");
        expect(queue("sort.in"), "5");
    }

    @Scenario
    void composite_topic_also_serves_its_own_subscribers() throws Exception {
        MessageConsumer subscriber = consumer(topic("archive.in"));
        send(topic("archive.in"), "a", "b");
        expect(subscriber, "a", "b");
        expect(queue("archive.copy"), "a", "b");
    }

    @Scenario
    void virtual_topic_postfix_picks_the_queues() throws Exception {
        MessageConsumer with = consumer(queue("App.A.Orders.%.inbox"));
        MessageConsumer without = consumer(queue("App.A.Orders.%"));
        send(topic("Orders.%"), "a");
        ActiveMQMessage got = (ActiveMQMessage) expect(with, "a").get(0);
        eq(
                "destination and original destination",
                List.of(queue("App.A.Orders.%.inbox"), topic("Orders.%")),
                Arrays.asList(got.getJMSDestination(), got.getOriginalDestination()));
        expect(without);
    }

    @Scenario
    void virtual_topic_copies_follow_their_transaction() throws Exception {
        List<MessageConsumer> readers = new ArrayList<>();
        for (String n : numbers(6)) readers.add(consumer(queue("App." + n + ".Orders.%.inbox")));
        Session session = session(TX);
        send(session, topic("Orders.%"), "rolled back");
        session.rollback();
        send(session, topic("Orders.%"), "committed");
        session.commit();
        for (MessageConsumer reader : readers) expect(reader, "committed");
    }
}
