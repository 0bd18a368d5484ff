package scenarios.beyond;

import static harness.Checks.eq;
import static harness.Checks.eventually;
import static harness.Checks.fails;
import static harness.KeyStores.KEY_PASSWORD;
import static harness.KeyStores.PASSWORD;
import static harness.KeyStores.file;
import static harness.Support.bytes;
import static harness.Support.numbers;
import static harness.Support.randomBytes;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;

import harness.Broker;
import harness.Config;
import harness.Guarded;
import harness.KeyStores;
import harness.Scenario;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import javax.jms.BytesMessage;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.JMSSecurityException;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import org.apache.activemq.ActiveMQSslConnectionFactory;

/** TLS with stores that keytool made, and ActiveMQ's login modules. These scenarios read the broker's log. */
class TlsAndJaas extends Guarded {
    private static final String LOGIN_CONFIG = """
            /* Both kinds of comment. */
            passwords {
                org.apache.activemq.jaas.PropertiesLoginModule sufficient
                    debug=true // Without effect.
                    org.apache.activemq.jaas.properties.user="users.properties"
                    org.apache.activemq.jaas.properties.group="groups.properties";
                org.apache.activemq.jaas.GuestLoginModule sufficient credentialsInvalidate=true
                    org.apache.activemq.jaas.guest.user="visitor" org.apache.activemq.jaas.guest.group="all";
            };
            certificates {
                org.apache.activemq.jaas.TextFileCertificateLoginModule required
                    org.apache.activemq.jaas.textfiledn.user="subjects.properties"
                    org.apache.activemq.jaas.textfiledn.group="groups.properties";
            };
            unused { com.example.Module required; };
            """;
    private static final String DUAL = "<jaasDualAuthenticationPlugin configuration='passwords' sslConfiguration='certificates'/>";
    private static final String RIGHTS = rights("<authorizationEntry queue='>' read='all' write='senders' admin='all'/>", "");

    private static Config tls(String keyStore, String trustStore, String options) {
        String context = """
                <sslContext><sslContext keyStore="%s" keyStorePassword="%s" keyStoreKeyPassword="%s"
                    trustStore="file:%s" trustStorePassword="%2$s"/></sslContext>""";
        return Config.PLAIN
                .withElements(context.formatted(keyStore, PASSWORD, KEY_PASSWORD, file(trustStore)))
                .withConnectorOptions(options);
    }

    private static Config tls(String format, String options) {
        return tls("file:" + file("broker." + format), "trust." + format, options);
    }

    private Session secure(Broker broker, String brokerStore, String client) throws Exception {
        var factory = new ActiveMQSslConnectionFactory(broker.url(""));
        factory.setKeyAndTrustManagers(KeyStores.showing(client), KeyStores.trusting(brokerStore), null);
        return session(open(factory), AUTO);
    }

    private static void expectLogged(Broker broker, String text, int times) throws Exception {
        eventually("log lines with \"" + text + "\"", (long) times, () -> broker.log().filter(line -> line.contains(text)).count());
    }

    @Scenario(timeout = 120)
    void each_kind_of_store_serves_the_java_client() throws Exception {
        for (String format : List.of("jks", "p12", "pem")) {
            String version = format.equals("jks") ? "TLSv1.1,TLSv1.2" : "TLSv1.3";
            Broker broker = ownBroker(tls(format, "needClientAuth=true&transport.enabledProtocols=" + version), Map.of());
            String store = format.equals("jks") ? "broker.jks" : "broker.p12";
            send(secure(broker, store, "pinned"), queue(), format);
            expect(secure(broker, store, "issued").createConsumer(queue()), format);
        }
    }

    /** Enough goes to each queue in turn for the connections to follow it from core to core. */
    @Scenario(timeout = 120)
    void large_and_many_messages_cross_tls_intact() throws Exception {
        Broker broker = ownBroker(tls("p12", ""), Map.of());
        Session producer = secure(broker, "broker.p12", null), consumer = secure(broker, "broker.p12", null);
        MessageProducer sender = producer.createProducer(null);
        sender.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        for (String name : List.of("a", "b", "c")) {
            MessageConsumer from = consumer.createConsumer(queue(name));
            for (String text : numbers(2000)) sender.send(queue(name), producer.createTextMessage(text));
            expect(from, numbers(2000));
            BytesMessage large = producer.createBytesMessage();
            large.writeBytes(randomBytes(6 << 20));
            sender.send(queue(name), large);
            eq("body", randomBytes(6 << 20), bytes(take(from)));
        }
    }

    @Scenario(timeout = 120)
    void expired_wrong_and_missing_certificates_are_refused_with_the_cause() throws Exception {
        Broker broker = ownBroker(tls("p12", "needClientAuth=true"), Map.of());
        for (String client : new String[] {"expired", "lapsed", "stranger", "forged", null}) {
            fails(JMSException.class, () -> secure(broker, "broker.p12", client));
        }
        fails(JMSException.class, () -> login(broker.url("").replace("ssl:", "tcp:"), null, null));
        expectLogged(broker, "its certificate has expired", 2);
        expectLogged(broker, "issuer is in the trust store", 1);
        expectLogged(broker, "cannot be trusted", 1);
        expectLogged(broker, "it sent no certificate", 1);
        expectLogged(broker, "it does not speak TLS", 1);
        secure(broker, "broker.p12", "pinned");
    }

    @Scenario(timeout = 120)
    void a_revoked_certificate_is_refused() throws Exception {
        String context = """
                <sslContext><sslContext keyStore="%s" keyStorePassword="%s" trustStore="%s" trustStorePassword="%2$s"
                    crlPath="%s"/></sslContext>"""
                .formatted(file("broker.p12"), PASSWORD, file("trust.p12"), file("revoked.crl"));
        Broker broker = ownBroker(Config.PLAIN.withElements(context).withConnectorOptions("needClientAuth=true"), Map.of());
        fails(JMSException.class, () -> secure(broker, "broker.p12", "issued"));
        expectLogged(broker, "revoked", 1);
        secure(broker, "broker.p12", "pinned");
    }

    @Scenario(timeout = 120)
    void sighup_swaps_the_certificate_and_a_bad_store_changes_nothing() throws Exception {
        var store = Files.copy(file("broker.jks"), file(id));
        Broker broker = ownBroker(tls(store.toString(), "trust.jks", ""), Map.of());
        Session early = secure(broker, "broker.jks", null);
        Files.write(store, java.util.Arrays.copyOf(Files.readAllBytes(store), 100));
        broker.hangUp();
        expectLogged(broker, "stay in force: " + store + ": cannot be read as JKS", 1);
        secure(broker, "broker.jks", null);

        Files.copy(file("broker.p12"), store, REPLACE_EXISTING);
        broker.hangUp();
        expectLogged(broker, "reloaded", 1);
        fails(JMSException.class, () -> secure(broker, "broker.jks", null));
        send(early, queue(), "across the swap");
        expect(secure(broker, "broker.p12", null).createConsumer(queue()), "across the swap");
        expectLogged(broker, "-secret", 0);
    }

    private Broker withJaas(Config config, String plugin) throws Exception {
        return ownBroker(
                config.withAttributes("populateJMSXUserID='true'").withPlugins(plugin + RIGHTS),
                Map.of(
                        "login.config", LOGIN_CONFIG,
                        "users.properties", "ann=ann-pw\n",
                        "subjects.properties", "shop=" + KeyStores.ISSUED + "\nviewer=/CN=pin.*, O=Acme/\n",
                        "groups.properties", "senders=ann,shop\nall=ann,shop,viewer\n"));
    }

    private void expectRoles(String senderName, Session sender, Session receiver) throws Exception {
        fails(JMSSecurityException.class, () -> send(receiver, queue(), "forbidden"));
        send(sender, queue(), "allowed");
        eq("sender", senderName, take(receiver.createConsumer(queue())).getStringProperty("JMSXUserID"));
    }

    @Scenario(timeout = 120)
    void a_certificate_logs_in_by_its_subject() throws Exception {
        for (String plugin : List.of("<jaasCertificateAuthenticationPlugin configuration='certificates'/>", DUAL)) {
            Broker broker = withJaas(tls("p12", "wantClientAuth=true"), plugin);
            expectRoles("shop", secure(broker, "broker.p12", "issued"), secure(broker, "broker.p12", "pinned"));
            fails(JMSSecurityException.class, () -> secure(broker, "broker.p12", "authority"));
            fails(JMSSecurityException.class, () -> secure(broker, "broker.p12", null));
        }
    }

    @Scenario
    void properties_and_guest_modules_combine_as_jaas_says() throws Exception {
        for (String plugin : List.of("<jaasAuthenticationPlugin configuration='passwords'/>", DUAL)) {
            String url = withJaas(Config.PLAIN, plugin).url("");
            expectRoles("ann", login(url, "ann", "ann-pw"), login(url, null, null));
            fails(JMSSecurityException.class, () -> login(url, "ann", "wrong"));
        }
    }
}
