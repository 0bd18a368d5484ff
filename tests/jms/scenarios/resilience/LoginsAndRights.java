package scenarios.resilience;

import static harness.Checks.fails;

import harness.Config;
import harness.Guarded;
import harness.Scenario;
import javax.jms.JMSSecurityException;
import javax.jms.MessageConsumer;
import javax.jms.Session;

/** The simple authentication plugin and the authorization map. */
class LoginsAndRights extends Guarded {
    static final Config MAIN = Config.PLAIN.withPlugins(
            users("", "admin,writer,reader", "writer", "reader") + rights("""
            <authorizationEntry queue=">" read="admin" write="admin" admin="admin"/>
            <authorizationEntry queue="orders.>" read="reader" write="writer" admin="all"/>
            <authorizationEntry queue="fixed.>" read="reader" write="writer" admin="admin"/>
            """, ""));

    @Scenario
    void login_needs_a_known_user_and_password() throws Exception {
        fails(JMSSecurityException.class, () -> login(url(""), "admin", "wrong"));
        fails(JMSSecurityException.class, () -> login(url(""), "nobody", "admin-pw"));
        fails(JMSSecurityException.class, () -> login(url(""), null, null));
        as("admin");
    }

    @Scenario
    void writers_only_write_and_readers_only_read() throws Exception {
        Session writer = as("writer"), reader = as("reader");
        fails(JMSSecurityException.class, () -> writer.createConsumer(queue("orders.%")));
        fails(JMSSecurityException.class, () -> sendUnannounced(reader, queue("orders.%")));
        send(writer, queue("orders.%"), "genuine");
        expect(reader.createConsumer(queue("orders.%")), "genuine");
    }

    @Scenario
    void creating_a_destination_takes_the_admin_right() throws Exception {
        Session writer = as("writer"), admin = as("admin");
        fails(JMSSecurityException.class, () -> send(writer, queue("fixed.%"), "too early"));
        MessageConsumer consumer = admin.createConsumer(queue("fixed.%"));
        send(writer, queue("fixed.%"), "now it exists");
        expect(consumer, "now it exists");
        fails(JMSSecurityException.class, () -> send(admin, topic(), "no entry covers topics"));
    }
}
