package scenarios.beyond;

import static harness.Checks.eq;
import static harness.Checks.fails;

import harness.Config;
import harness.Guarded;
import harness.Scenario;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import javax.jms.JMSSecurityException;
import javax.jms.Message;
import javax.jms.Session;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/** Each operation against each right. ActiveMQ 5.19.1 fails the table, as it lets any user delete a queue. */
class RightsTable extends Guarded {
    /** Each user is named for its rights: r to read, w to write and a to administer. */
    private static final List<String> HOLDERS = List.of("none", "r", "w", "a", "r.a", "w.a");

    static final Config MAIN = Config.PLAIN
            .withAttributes("populateJMSXUserID='true'")
            .withPlugins(users("anonymousAccessAllowed='true' anonymousGroup='all'",
                            "none", "r", "w", "a", "r.a,r,a", "w.a,w,a", "root,r,w,a")
                    + rights("""
                    <authorizationEntry queue="t.>" read="r" write="w" admin="a"/>
                    <authorizationEntry topic="t.>" read="r" write="w" admin="a"/>
                    <authorizationEntry queue="open.>" read="*" write="all" admin="all"/>
                    """, """
                    <tempDestinationAuthorizationEntry>
                      <tempDestinationAuthorizationEntry read="r" write="w" admin="a"/>
                    </tempDestinationAuthorizationEntry>
                    """));

    private interface Attempt {
        /** Both exist. With ".new" after its name, neither does. */
        void make(Session session, ActiveMQQueue queue, ActiveMQTopic topic) throws Exception;
    }

    private record Operation(String name, String holders, Attempt attempt) {}

    @Scenario(timeout = 60)
    void each_operation_takes_exactly_its_rights() throws Exception {
        Session root = as("root");
        root.createProducer(queue("t.other"));
        String readers = "r r.a", writers = "w w.a", admins = "a r.a w.a";
        List<Operation> operations = List.of(
                new Operation("consume", readers, (s, q, t) -> s.createConsumer(q)),
                new Operation("browse", readers, (s, q, t) -> s.createBrowser(q).getEnumeration()),
                new Operation("subscribe", readers, (s, q, t) -> s.createConsumer(t)),
                new Operation("subscribe-durably", readers, (s, q, t) -> s.createDurableSubscriber(t, "name")),
                new Operation("consume-wildcard", "r.a r", (s, q, t) -> s.createConsumer(queue("t.>")).close()),
                new Operation("consume-everything", "", (s, q, t) -> s.createConsumer(queue(">"))),
                new Operation("consume-list", "", (s, q, t) -> s.createConsumer(queue(q.getQueueName() + ",closed"))),
                new Operation("consume-new", "r.a", (s, q, t) -> s.createConsumer(queue(q.getQueueName() + ".new"))),
                new Operation("produce", writers, (s, q, t) -> s.createProducer(q)),
                new Operation("send", writers, (s, q, t) -> sendUnannounced(s, q)),
                new Operation("publish", writers, (s, q, t) -> sendUnannounced(s, t)),
                new Operation("send-list", writers, (s, q, t) -> sendUnannounced(s, queue("t.other," + q.getQueueName()))),
                new Operation("send-new", "w.a", (s, q, t) -> sendUnannounced(s, queue(q.getQueueName() + ".new"))),
                new Operation("send-uncovered", "", (s, q, t) -> sendUnannounced(s, queue("closed"))),
                new Operation("delete", admins, (s, q, t) -> connectionOf(s).destroyDestination(q)),
                new Operation("make-temporary", admins, (s, q, t) -> s.createTemporaryQueue()),
                new Operation("consume-temporary", "r.a", (s, q, t) -> s.createConsumer(s.createTemporaryQueue())),
                new Operation("send-temporary", writers, (s, q, t) -> sendUnannounced(s, root.createTemporaryQueue())));

        for (Operation operation : operations) {
            Map<String, Boolean> expected = new TreeMap<>(), got = new TreeMap<>();
            for (String holder : HOLDERS) {
                String name = "t." + operation.name + "." + holder;
                root.createProducer(queue(name)).close();
                root.createConsumer(topic(name)).close();
                root.createConsumer(queue(name)).close();
                Session session = as(holder, SYNC + "&jms.watchTopicAdvisories=false&jms.clientID=" + name);
                try {
                    operation.attempt.make(session, queue(name), topic(name));
                    got.put(holder, true);
                } catch (JMSSecurityException refused) {
                    got.put(holder, false);
                }
                disconnect(session);
                expected.put(holder, List.of(operation.holders.split(" ")).contains(holder));
            }
            eq("who may " + operation.name, expected, got);
        }
    }

    @Scenario
    void anonymous_access_is_only_for_clients_without_credentials() throws Exception {
        Session anonymous = login(url(SYNC), null, null);
        send(anonymous, queue("open.%"), "from nobody");
        expect(anonymous.createConsumer(queue("open.%")), "from nobody");
        fails(JMSSecurityException.class, () -> anonymous.createConsumer(queue("t.%")));
        fails(JMSSecurityException.class, () -> login(url(""), "root", "wrong"));
    }

    @Scenario
    void the_broker_names_the_sender_whatever_it_claims() throws Exception {
        Session session = as("w");
        Message message = session.createMessage();
        message.setStringProperty("JMSXUserID", "root");
        session.createProducer(queue("open.%")).send(message);
        Message received = take(session.createConsumer(queue("open.%"), "JMSXUserID = 'w'"));
        eq("sender", "w", received.getStringProperty("JMSXUserID"));
    }
}
