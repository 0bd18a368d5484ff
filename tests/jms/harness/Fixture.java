package harness;

import static harness.Support.background;

import java.io.IOException;
import java.net.Socket;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import javax.jms.Connection;
import javax.jms.ConnectionFactory;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/** One scenario's hold on the broker: its names and connections. All that it opens is closed when it ends. */
public abstract class Fixture {
    protected static final int AUTO = Session.AUTO_ACKNOWLEDGE;
    protected static final int CLIENT = Session.CLIENT_ACKNOWLEDGE;
    protected static final int DUPS_OK = Session.DUPS_OK_ACKNOWLEDGE;
    protected static final int TX = Session.SESSION_TRANSACTED;
    protected static final int INDIVIDUAL = ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE;

    /** Client option: redeliver at once instead of after a second. */
    protected static final String NO_DELAY =
            "jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0";

    /** The scenario's method name. It makes destination names and client ids unique. */
    protected String id;

    volatile boolean restarting;
    private Broker broker;
    private SharedRestart restart;
    private Session own;
    private final Deque<AutoCloseable> opened = new ConcurrentLinkedDeque<>();
    private final List<Broker> references = new CopyOnWriteArrayList<>();

    protected Fixture() {}

    void bind(String id, Broker broker, SharedRestart restart) {
        this.id = id;
        this.broker = broker;
        this.restart = restart;
    }

    void release() throws InterruptedException {
        restart.arriveAndDeregister();
        try {
            background(() -> opened.forEach(Fixture::closeQuietly)).get(2, TimeUnit.SECONDS);
        } catch (ExecutionException | TimeoutException stuck) {
            // the verdict stands; the broker is killed soon anyway
        }
        references.forEach(Broker::close);
    }

    private static void closeQuietly(AutoCloseable resource) {
        try {
            resource.close();
        } catch (Exception alreadyBroken) {
            // many scenarios break their connections on purpose
        }
    }

    // Names. A % in a pattern stands for the scenario's id.

    protected ActiveMQQueue queue() {
        return queue("%");
    }

    protected ActiveMQTopic topic() {
        return topic("%");
    }

    protected ActiveMQQueue queue(String pattern) {
        return new ActiveMQQueue(pattern.replace("%", id));
    }

    protected ActiveMQTopic topic(String pattern) {
        return new ActiveMQTopic(pattern.replace("%", id));
    }

    // Connections. Options are the query part of the broker URL.

    protected String url(String options) {
        return broker.url(options);
    }

    protected String failoverUrl(String options) {
        return "failover:(" + url("") + ")?maxReconnectDelay=200" + (options.isEmpty() ? "" : "&" + options);
    }

    protected <T extends AutoCloseable> T closeLater(T resource) {
        opened.push(resource);
        return resource;
    }

    protected ActiveMQConnection open(ConnectionFactory factory) throws JMSException {
        Connection connection = factory.createConnection();
        closeLater(connection::close);
        connection.start();
        return (ActiveMQConnection) connection;
    }

    protected ActiveMQConnection connect(String options) throws JMSException {
        return open(new ActiveMQConnectionFactory(url(options)));
    }

    /** A session on a new connection that outlives a restart. */
    protected Session failover(int mode, String options) throws JMSException {
        return session(open(new ActiveMQConnectionFactory(failoverUrl(options))), mode);
    }

    /** A bare socket to the broker. */
    protected Socket socket() throws IOException {
        return closeLater(broker.openSocket());
    }

    /** A session on a new connection. */
    protected Session session() throws JMSException {
        return session(AUTO, "");
    }

    protected Session session(int mode) throws JMSException {
        return session(mode, "");
    }

    protected Session session(int mode, String options) throws JMSException {
        return session(connect(options), mode);
    }

    protected static Session session(Connection connection, int mode) throws JMSException {
        return connection.createSession(mode == TX, mode);
    }

    /** A session on a new connection whose client id is the scenario's id. */
    protected Session identified(int mode) throws JMSException {
        return session(mode, "jms.clientID=" + id);
    }

    /** An auto-acknowledging consumer on a new connection. */
    protected MessageConsumer consumer(Destination from) throws JMSException {
        return session().createConsumer(from);
    }

    protected MessageConsumer consumer(Destination from, String selector) throws JMSException {
        return session().createConsumer(from, selector);
    }

    protected static ActiveMQConnection connectionOf(Session session) {
        return ((ActiveMQSession) session).getConnection();
    }

    /** Closes the session's connection; the broker has handled all its earlier commands on return. */
    protected static void disconnect(Session session) throws JMSException {
        connectionOf(session).close();
    }

    /** Closes the socket under the session without a goodbye, as when the client's process dies. */
    protected static void die(Session session) throws Exception {
        connectionOf(session).getTransport().narrow(Socket.class).close();
    }

    /** Stops the broker as the scenario declares, and starts it again on the same data and port. */
    protected void restart() {
        restarting = true;
        try {
            restart.await();
        } finally {
            restarting = false;
            own = null;
        }
    }

    /** Starts real ActiveMQ beside the broker under test, to compare the two. It ends with the scenario. */
    protected Broker reference(Config config) throws IOException, InterruptedException {
        return start(Options.ACTIVEMQ, config, Map.of());
    }

    /** Starts another broker under test, with these files beside its configuration. It ends with the scenario. */
    protected Broker ownBroker(Config config, Map<String, String> files) throws IOException, InterruptedException {
        return start(Options.BROKER, config, files);
    }

    private Broker start(String program, Config config, Map<String, String> files)
            throws IOException, InterruptedException {
        Broker started = new Broker(program, config);
        references.add(started);
        for (var file : files.entrySet()) started.write(file.getKey(), file.getValue());
        started.start();
        return started;
    }

    /** The session behind the shorthands of {@link Steps}. Its sends return only once the broker has the message. */
    Session own() throws JMSException {
        if (own == null) own = session(AUTO, "jms.alwaysSyncSend=true");
        return own;
    }
}
