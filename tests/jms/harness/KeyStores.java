package harness;

import static harness.Support.unchecked;

import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.Principal;
import java.security.PrivateKey;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import javax.net.ssl.KeyManager;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509ExtendedKeyManager;
import org.springframework.util.FileSystemUtils;

/**
 * Stores that keytool makes when a scenario first needs them.
 *
 * <p>The broker has one key in broker.jks, and another in broker.p12 and broker.pem. trust.jks, trust.p12
 * and trust.pem hold the clients "pinned" and "expired", and the authority behind "issued" and "lapsed". Nothing
 * vouches for "stranger", and "forged" bears the name of "issued" but was signed by "pinned". revoked.crl
 * revokes "issued".
 */
public final class KeyStores {
    public static final String PASSWORD = "store-secret";
    public static final String KEY_PASSWORD = "key-secret";
    public static final String ISSUED = "EMAILADDRESS=ops@example.org, CN=issued, O=\"Acme, Inc.\", C=US";

    private static final Path FOLDER = unchecked(() -> Files.createTempDirectory("keys"));
    private static final KeyStore CLIENTS = unchecked(KeyStores::make);

    private KeyStores() {}

    public static Path file(String name) {
        return FOLDER.resolve(name);
    }

    private static KeyStore make() throws Exception {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> FileSystemUtils.deleteRecursively(FOLDER.toFile())));
        String host = "-ext san=ip:127.0.0.1";
        generate("broker.jks", "broker", "CN=jks", "-keyalg RSA -keysize 2048 -keypass " + KEY_PASSWORD + " " + host);
        generate("broker.p12", "broker", "CN=p12", "-keyalg EC " + host);
        generate("clients.p12", "authority", "CN=authority", "-keyalg EC -ext bc:c");
        generate("clients.p12", "pinned", "CN=pinned, O=Acme", "-keyalg EC");
        generate("clients.p12", "issued", ISSUED, "-keyalg EC -signer authority");
        generate("clients.p12", "forged", ISSUED, "-keyalg EC -signer pinned");
        generate("clients.p12", "expired", "CN=expired", "-keyalg EC -startdate -1y");
        generate("clients.p12", "lapsed", "CN=lapsed", "-keyalg EC -startdate -1y -signer authority");
        generate("clients.p12", "stranger", "CN=stranger", "-keyalg EC");

        KeyStore clients = load("clients.p12");
        StringBuilder trusted = new StringBuilder();
        for (String alias : List.of("authority", "pinned", "expired")) {
            String certificate = pem("CERTIFICATE", clients.getCertificate(alias).getEncoded());
            trusted.append(certificate);
            Files.writeString(file(alias), certificate);
            keytool("trust.jks", "-importcert", "-noprompt", "-alias", alias, "-file", alias);
        }
        keytool("trust.p12", "-importkeystore", "-srckeystore", "trust.jks", "-srcstorepass", PASSWORD);
        Files.writeString(file("trust.pem"), trusted);
        String serial = ((X509Certificate) clients.getCertificate("issued")).getSerialNumber().toString();
        keytool("clients.p12", "-gencrl", "-alias", "authority", "-id", serial, "-file", "revoked.crl");
        KeyStore broker = load("broker.p12");
        Files.writeString(
                file("broker.pem"),
                pem("CERTIFICATE", broker.getCertificate("broker").getEncoded())
                        + pem("PRIVATE KEY", broker.getKey("broker", PASSWORD.toCharArray()).getEncoded()));
        return clients;
    }

    private static void generate(String store, String alias, String subject, String options) throws Exception {
        List<String> arguments = new ArrayList<>(List.of("-genkeypair", "-alias", alias, "-dname", subject));
        arguments.addAll(List.of(options.split(" ")));
        keytool(store, arguments.toArray(String[]::new));
    }

    private static void keytool(String store, String... arguments) throws Exception {
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "keytool").toString());
        command.addAll(List.of(arguments));
        command.addAll(List.of("-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-keystore", store));
        command.addAll(List.of("-storepass", PASSWORD, "-storetype", store.endsWith("jks") ? "JKS" : "PKCS12"));
        Process process = new ProcessBuilder(command).directory(FOLDER.toFile()).redirectErrorStream(true).start();
        process.getOutputStream().close();
        String said = new String(process.getInputStream().readAllBytes());
        if (process.waitFor() != 0) throw new AssertionError("expected keytool to succeed, got " + said);
    }

    private static KeyStore load(String name) throws Exception {
        return KeyStore.getInstance(file(name).toFile(), PASSWORD.toCharArray());
    }

    private static String pem(String label, byte[] der) {
        return "-----BEGIN %1$s-----\n%2$s\n-----END %1$s-----\n".formatted(label, Base64.getMimeEncoder().encodeToString(der));
    }

    /** Trusts the broker's key in this store, and no other. */
    public static TrustManager[] trusting(String store) throws Exception {
        TrustManagerFactory factory = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        factory.init(load(store));
        return factory.getTrustManagers();
    }

    /** Shows a client's certificate even to a broker that names other issuers. With null, it shows none. */
    public static KeyManager[] showing(String client) {
        return new KeyManager[] {
            new X509ExtendedKeyManager() {
                @Override
                public String chooseClientAlias(String[] keyTypes, Principal[] issuers, Socket socket) {
                    return List.of(keyTypes).contains("EC") ? client : null;
                }

                @Override
                public X509Certificate[] getCertificateChain(String alias) {
                    var chain = unchecked(() -> CLIENTS.getCertificateChain(alias));
                    return Arrays.copyOf(chain, chain.length, X509Certificate[].class);
                }

                @Override
                public PrivateKey getPrivateKey(String alias) {
                    return (PrivateKey) unchecked(() -> CLIENTS.getKey(alias, PASSWORD.toCharArray()));
                }

                @Override
                public String[] getClientAliases(String keyType, Principal[] issuers) {
                    return new String[] {client};
                }

                @Override
                public String[] getServerAliases(String keyType, Principal[] issuers) {
                    return null;
                }

                @Override
                public String chooseServerAlias(String keyType, Principal[] issuers, Socket socket) {
                    return null;
                }
            }
        };
    }
}
