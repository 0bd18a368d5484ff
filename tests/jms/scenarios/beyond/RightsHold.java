package scenarios.beyond;

import static harness.Checks.eq;
import static harness.Checks.fails;
import static harness.Stop.SIGKILL;
import static javax.transaction.xa.XAResource.TMNOFLAGS;
import static javax.transaction.xa.XAResource.TMSTARTRSCAN;
import static javax.transaction.xa.XAResource.TMSUCCESS;

import harness.Config;
import harness.Guarded;
import harness.Scenario;
import javax.jms.DeliveryMode;
import javax.jms.InvalidClientIDException;
import javax.jms.JMSException;
import javax.jms.JMSSecurityException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import javax.jms.XAConnection;
import javax.jms.XASession;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQTextMessage;
import org.apache.activemq.command.ConnectionInfo;
import org.apache.activemq.command.ConsumerId;
import org.apache.activemq.command.ConsumerInfo;
import org.apache.activemq.command.MessageId;
import org.apache.activemq.command.SessionId;
import org.apache.activemq.command.XATransactionId;

/** Rights hold on the side ways to a message too. Ann's destinations are closed to Bob. */
class RightsHold extends Guarded {
    static final Config MAIN = Config.PLAIN
            .withAttributes("schedulerSupport='true'")
            .withPolicies("""
            <policyEntry queue="ann.>" advisoryForDelivery="true" includeBodyForAdvisory="true" sendAdvisoryIfNoConsumers="true"/>
            <policyEntry tempQueue="true" advisoryForDelivery="true" includeBodyForAdvisory="true" sendAdvisoryIfNoConsumers="true"/>
            """)
            .withVirtualDestinations("""
            <compositeQueue name="shared.door"><forwardTo><queue physicalName="shared.audit"/></forwardTo></compositeQueue>
            <virtualTopic/>
            """)
            .withPlugins(users("", "ann", "bob", "clerk") + rights("""
            <authorizationEntry queue="ann.>" read="ann" write="ann" admin="ann"/>
            <authorizationEntry queue="shared.>" read="all" write="all" admin="all"/>
            <authorizationEntry queue="flat.*" read="bob" write="bob" admin="bob"/>
            <authorizationEntry queue=">" read="clerk" write="clerk" admin="clerk"/>
            <authorizationEntry queue="Consumer.bob.>" read="bob" admin="bob"/>
            <authorizationEntry topic="VirtualTopic.>" read="ann" write="ann" admin="ann"/>
            <authorizationEntry topic="shared.>" read="all" write="all" admin="all"/>
            <authorizationEntry topic="ActiveMQ.Scheduler.>" write="all" admin="all"/>
            <authorizationEntry queue="ActiveMQ.Statistics.>" write="ann" admin="ann"/>
            """, ""));

    @Scenario
    void a_wildcard_needs_rights_to_all_that_it_could_ever_match() throws Exception {
        Session bob = as("bob");
        bob.createConsumer(queue("flat.*"));
        for (String pattern : new String[] {"flat.>", "*.a", "shared.%,ann.>", "shared.%,topic://>"}) {
            fails(JMSSecurityException.class, () -> bob.createConsumer(queue(pattern)));
        }
        fails(JMSSecurityException.class, () -> send(bob, queue("shared.%,ann.%"), "half allowed"));
        expect(bob.createConsumer(queue("shared.%")));
    }

    @Scenario
    void a_right_to_every_queue_does_not_open_a_virtual_topic() throws Exception {
        fails(JMSSecurityException.class, () -> as("clerk").createConsumer(queue("Consumer.clerk.VirtualTopic.%")));
        fails(JMSSecurityException.class, () -> as("clerk").createConsumer(queue("Consumer.clerk.VirtualTopic.>")));
        MessageConsumer granted = as("bob").createConsumer(queue("Consumer.bob.VirtualTopic.%"));
        send(as("ann"), topic("VirtualTopic.%"), "for the named queue");
        expect(granted, "for the named queue");
    }

    @Scenario
    void an_advisory_shows_a_message_only_to_who_may_read_it() throws Exception {
        Session ann = as("ann");
        ActiveMQDestination advisories = topic("ActiveMQ.Advisory.MessageDelivered.*.ann.%");
        MessageConsumer hers = ann.createConsumer(advisories), his = as("bob").createConsumer(advisories);
        send(ann, queue("ann.%"), "private");
        eq("Ann's copy", "private", text((Message) subject(take(hers))));
        eq("Bob's copy", null, subject(take(his)));
    }

    @Scenario
    void an_advisory_shows_a_temporary_queues_message_only_to_its_owner() throws Exception {
        Session ann = as("ann");
        var inbox = (ActiveMQDestination) ann.createTemporaryQueue();
        ActiveMQDestination advisories = topic("ActiveMQ.Advisory.MessageDelivered.Queue." + inbox.getPhysicalName());
        MessageConsumer hers = ann.createConsumer(advisories), clerks = as("clerk").createConsumer(advisories);
        send(as("bob"), inbox, "private");
        eq("Ann's copy", "private", text((Message) subject(take(hers))));
        eq("the copy of a user who may read every queue", null, subject(take(clerks)));
    }

    @Scenario
    void a_selector_on_advisories_cannot_test_a_message_that_its_user_may_not_read() throws Exception {
        Session bob = as("bob");
        for (String name : new String[] {"NoConsumer.Queue.ann.%", "*.*.ann.%", ">"}) {
            fails(JMSSecurityException.class, () -> bob.createConsumer(topic("ActiveMQ.Advisory." + name), "pin > 5000"));
        }
        MessageConsumer his = bob.createConsumer(topic("ActiveMQ.Advisory.NoConsumer.Queue.ann.%"));
        Session ann = as("ann");
        MessageConsumer hers = ann.createConsumer(topic("ActiveMQ.Advisory.NoConsumer.Queue.ann.%"), "pin > 5000");
        Message unheard = ann.createTextMessage("private");
        unheard.setIntProperty("pin", 5001);
        ann.createProducer(queue("ann.%")).send(unheard, DeliveryMode.NON_PERSISTENT, 4, 0);
        expect(hers, "private");
        eq("what Bob sees of it", null, take(his).getObjectProperty("pin"));
    }

    @Scenario
    void an_unheard_message_to_a_temporary_queue_reaches_no_selector() throws Exception {
        Session ann = as("ann");
        var inbox = (ActiveMQDestination) ann.createTemporaryQueue();
        String advisories = "ActiveMQ.Advisory.NoConsumer.Queue.";
        MessageConsumer clerks = as("clerk")
                .createConsumer(topic(advisories + inbox.getPhysicalName() + "," + advisories + "ann.%"), "pin > 5000");
        for (ActiveMQDestination to : new ActiveMQDestination[] {inbox, queue("ann.%")}) {
            Message unheard = ann.createTextMessage(to.isTemporary() ? "private" : "open to the clerk");
            unheard.setIntProperty("pin", 5001);
            ann.createProducer(to).send(unheard, DeliveryMode.NON_PERSISTENT, 4, 0);
        }
        expect(clerks, "open to the clerk");
    }

    @Scenario
    void a_connection_advisory_has_the_user_but_not_the_password() throws Exception {
        MessageConsumer his = as("bob").createConsumer(topic("ActiveMQ.Advisory.Connection"));
        as("ann", "jms.clientID=" + id);
        ConnectionInfo login;
        do {
            login = subject(take(his)) instanceof ConnectionInfo info ? info : new ConnectionInfo();
        } while (!id.equals(login.getClientId()));
        eq("user and password", "ann:", login.getUserName() + ":" + login.getPassword());
    }

    private static void ask(Session session, ActiveMQDestination to, ActiveMQDestination replyTo, String action)
            throws JMSException {
        Message request = session.createMessage();
        request.setJMSReplyTo(replyTo);
        request.setStringProperty("AMQ_SCHEDULER_ACTION", action);
        session.createProducer(null).send(to, request);
    }

    @Scenario
    void statistics_take_a_right_and_go_only_where_the_asker_may_write() throws Exception {
        Session ann = as("ann");
        ActiveMQDestination statistics = queue("ActiveMQ.Statistics.Broker");
        fails(JMSSecurityException.class, () -> ask(as("bob"), statistics, queue("shared.%"), ""));
        fails(JMSSecurityException.class, () -> ask(ann, statistics, queue("flat.%"), ""));
        ask(ann, statistics, queue("ann.%"), "");
        take(ann.createConsumer(queue("ann.%")));
    }

    private static void schedule(Session session, ActiveMQDestination to, String text) throws JMSException {
        Message job = session.createTextMessage(text);
        job.setLongProperty("AMQ_SCHEDULED_DELAY", 3_600_000);
        session.createProducer(null).send(to, job);
    }

    @Scenario
    void the_scheduler_lists_and_removes_only_what_the_asker_may_touch() throws Exception {
        Session ann = as("ann"), bob = as("bob");
        ActiveMQDestination management = topic("ActiveMQ.Scheduler.Management");
        fails(JMSSecurityException.class, () -> schedule(bob, queue("ann.%"), "later"));
        schedule(ann, queue("ann.%"), "hers");
        schedule(bob, queue("flat.%"), "his");
        fails(JMSSecurityException.class, () -> ask(bob, management, queue("ann.%"), "BROWSE"));
        ask(bob, management, queue("shared.%.bob"), "BROWSE");
        expect(bob.createConsumer(queue("shared.%.bob")), "his");
        ask(bob, management, null, "REMOVEALL");
        ask(as("clerk"), management, queue("shared.%.clerk"), "BROWSE");
        expect(bob.createConsumer(queue("shared.%.clerk")), "hers");
    }

    @Scenario(alone = true)
    void a_listed_job_cannot_be_retried_into_its_destination() throws Exception {
        Session clerk = as("clerk");
        Message job = clerk.createTextMessage("once dead");
        job.setStringProperty("dlqDeliveryFailureCause", "any");
        job.setLongProperty("AMQ_SCHEDULED_DELAY", 7_200_000);
        clerk.createProducer(queue("closed.%")).send(job);
        ask(clerk, topic("ActiveMQ.Scheduler.Management"), queue("closed.%.list"), "BROWSE");
        eq("text", "once dead", text(take(clerk.createConsumer(queue("closed.%.list"), "originalDestinationUnverified"))));
    }

    @Scenario
    void a_job_that_poses_as_a_second_try_still_follows_the_routing_rules() throws Exception {
        Session bob = as("bob");
        ActiveMQTextMessage job = unsent("ID:" + id + ":1:1:1", queue("shared.door"), "audited");
        job.setRedeliveryCounter(1);
        job.setLongProperty("redeliveryDelay", 1);
        job.setLongProperty("AMQ_SCHEDULED_DELAY", 1);
        connectionOf(bob).syncSendPacket(job);
        expect(bob.createConsumer(queue("shared.audit")), "audited");
    }

    @Scenario(restart = SIGKILL)
    void a_durable_subscription_stays_with_the_user_that_made_it() throws Exception {
        String named = "jms.clientID=" + id;
        Session ann = as("ann", named);
        ann.createDurableSubscriber(topic("shared.%"), "news").close();
        disconnect(ann);
        send(as("bob"), topic("shared.%"), "kept");
        fails(InvalidClientIDException.class, () -> as("bob", named));
        restart();
        fails(InvalidClientIDException.class, () -> as("bob", named));
        expect(as("ann", named).createDurableSubscriber(topic("shared.%"), "news"), "kept");
    }

    /** A connection that is yet to log in. */
    private ActiveMQConnection unopened(String user) throws JMSException {
        var connection = (ActiveMQConnection) new ActiveMQConnectionFactory(user, user + "-pw", url("")).createConnection();
        closeLater(connection::close);
        return connection;
    }

    private static ConnectionInfo infoOf(ActiveMQConnection connection) throws Exception {
        var info = ActiveMQConnection.class.getDeclaredField("info");
        info.setAccessible(true);
        return (ConnectionInfo) info.get(connection);
    }

    @Scenario
    void a_claimed_connection_id_takes_over_nothing() throws Exception {
        Session ann = as("ann", "jms.clientID=" + id);
        var inbox = (ActiveMQDestination) ann.createTemporaryQueue();
        ActiveMQConnection twin = unopened("bob");
        infoOf(twin).setConnectionId(infoOf(connectionOf(ann)).getConnectionId());
        fails(InvalidClientIDException.class, () -> twin.setClientID(id));

        ActiveMQConnection namesake = unopened("bob");
        infoOf(namesake).setConnectionId(infoOf(connectionOf(ann)).getConnectionId());
        namesake.setClientID(id + "-bob");
        ConsumerInfo consumer = new ConsumerInfo(new ConsumerId(new SessionId(infoOf(namesake).getConnectionId(), 9), 9));
        consumer.setDestination(inbox);
        fails(JMSException.class, () -> namesake.syncSendPacket(consumer));
        fails(JMSException.class, () -> namesake.destroyDestination(inbox));

        send(ann, inbox, "still hers");
        expect(ann.createConsumer(inbox), "still hers");
    }

    /** Sends as a failover client that has reconnected, always under the same message id. */
    private void resend(String user, String text) throws Exception {
        ActiveMQConnection connection = unopened(user);
        infoOf(connection).setFailoverReconnect(true);
        infoOf(connection).setClientId(infoOf(connection).getConnectionId().toString());
        connection.syncSendPacket(infoOf(connection));
        connection.syncSendPacket(unsent("ID:same:1:1:1", queue("shared.%"), text));
    }

    /** For a send past the session, which would set some fields itself. */
    private static ActiveMQTextMessage unsent(String id, ActiveMQDestination to, String text) throws JMSException {
        ActiveMQTextMessage message = new ActiveMQTextMessage();
        message.setText(text);
        message.setMessageId(new MessageId(id));
        message.setProducerId(message.getMessageId().getProducerId());
        message.setDestination(to);
        message.setPersistent(true);
        return message;
    }

    @Scenario
    void another_users_message_id_does_not_make_a_resend_look_like_a_copy() throws Exception {
        resend("bob", "his");
        resend("ann", "hers");
        resend("ann", "her copy");
        expect(as("ann", "jms.checkForDuplicates=false").createConsumer(queue("shared.%")), "his", "hers");
    }

    private XASession xa(String user) throws JMSException {
        return ((XAConnection) open(new ActiveMQXAConnectionFactory(user, user + "-pw", url("")))).createXASession();
    }

    @Scenario(restart = SIGKILL)
    void a_prepared_branch_is_recovered_and_decided_only_by_its_user() throws Exception {
        XATransactionId xid = new XATransactionId();
        xid.setGlobalTransactionId(new byte[] {7});
        xid.setBranchQualifier(new byte[] {1});
        XASession session = xa("ann");
        session.getXAResource().start(xid, TMNOFLAGS);
        send(session, queue("ann.%"), "in doubt");
        session.getXAResource().end(xid, TMSUCCESS);
        session.getXAResource().prepare(xid);
        restart();

        XAResource bob = xa("bob").getXAResource();
        eq("branches that Bob sees", 0, bob.recover(TMSTARTRSCAN).length);
        fails(XAException.class, () -> bob.rollback(xid));
        eq("the branch that Ann sees", xid, xa("ann").getXAResource().recover(TMSTARTRSCAN)[0]);
        xa("ann").getXAResource().commit(xid, false);
        expect(as("ann").createConsumer(queue("ann.%")), "in doubt");
    }
}
