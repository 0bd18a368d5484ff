package harness;

import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Steps against a broker with logins. Each user's password is its name followed by "-pw". */
public abstract class Guarded extends Steps {
    protected static final String SYNC = "jms.alwaysSyncSend=true";

    protected Guarded() {}

    /** Each user is given as its name, which is also its first group, and more groups: "ann,admins". */
    protected static String users(String attributes, String... users) {
        String user = "<authenticationUser username='%1$s' password='%1$s-pw' groups='%2$s,all'/>";
        return Stream.of(users)
                .map(groups -> user.formatted(groups.split(",")[0], groups))
                .collect(Collectors.joining(
                        "\n",
                        "<simpleAuthenticationPlugin " + attributes + "><users>",
                        "</users></simpleAuthenticationPlugin>"));
    }

    /** With the entry that lets everybody use advisories, as nearly every real file has. */
    protected static String rights(String entries, String more) {
        return "<authorizationPlugin><map><authorizationMap><authorizationEntries>" + entries
                + "<authorizationEntry topic='ActiveMQ.Advisory.>' read='all' write='all' admin='all'/>"
                + "</authorizationEntries>" + more + "</authorizationMap></map></authorizationPlugin>";
    }

    protected Session as(String user) throws JMSException {
        return as(user, SYNC);
    }

    protected Session as(String user, String options) throws JMSException {
        return login(url(options), user, user + "-pw");
    }

    protected Session login(String url, String user, String password) throws JMSException {
        return session(open(new ActiveMQConnectionFactory(user, password, url)), AUTO);
    }

    /** Through an anonymous producer, so that the send itself is what the broker judges. */
    protected static void sendUnannounced(Session session, Destination to) throws JMSException {
        session.createProducer(null).send(to, session.createTextMessage("text"));
    }
}
