//! The login and rights plugins, and `sslContext`.

use super::*;

const PASSWORD_ENTRY: &str = "activemq-domain";
const CERTIFICATE_ENTRY: &str = "activemq-ssl-domain";

/// They stand in `plugins`, and their settings are then moved out of that table.
pub const PLUGINS: &[Rule] = &[
    item("simpleAuthenticationPlugin", "logins", SIMPLE),
    item("jaasAuthenticationPlugin", "logins", JAAS_PASSWORD),
    item("jaasCertificateAuthenticationPlugin", "logins", JAAS_CERTIFICATE),
    item("jaasDualAuthenticationPlugin", "logins", JAAS_DUAL),
    item("authorizationPlugin", "rights", &[group("map", MAPS)]),
];

const SIMPLE: &[Rule] = &[
    set("anonymousAccessAllowed", "allow_anonymous", plain),
    set("anonymousUser", "anonymous_user", text),
    set("anonymousGroup", "anonymous_group", text),
    group("users", &[item("authenticationUser", "users", USER)]),
    unsupported("userPasswords userGroups", "list them as <authenticationUser> elements in <users>"),
];

const USER: &[Rule] = &[
    set("username", "name", text).required(),
    set("password", "proof.password", secret).required(),
    set("groups", "groups", names),
];

const JAAS_PASSWORD: &[Rule] = &[set("configuration", "jaas.password_entry", text).or(PASSWORD_ENTRY), DISCOVER];
const JAAS_CERTIFICATE: &[Rule] = &[set("configuration", "jaas.certificate_entry", text).or(PASSWORD_ENTRY), DISCOVER];
const JAAS_DUAL: &[Rule] =
    &[include(JAAS_PASSWORD), set("sslConfiguration", "jaas.certificate_entry", text).or(CERTIFICATE_ENTRY)];
const DISCOVER: Rule = no_effect("discoverLoginConfig", "login.config is always read from this file's folder");

const MAPS: &[Rule] = &[
    group("authorizationMap", MAP),
    unsupported("cachedLDAPAuthorizationMap lDAPAuthorizationMap", "ringmq does not read rights from LDAP"),
    unsupported("simpleAuthorizationMap bean", "use <authorizationMap>"),
];

const MAP: &[Rule] = &[
    GROUP_CLASS,
    group("authorizationEntries", &[item("authorizationEntry", "entries", &[include(DESTINATIONS), include(GRANT)])]),
    group("defaultEntry", &[table("authorizationEntry", "everywhere", &[NO_DESTINATIONS, include(GRANT)])]),
    group(
        "tempDestinationAuthorizationEntry",
        &[table("tempDestinationAuthorizationEntry", "temporary", &[NO_DESTINATIONS, include(GRANT)])],
    ),
];

const GRANT: &[Rule] = &[
    set("read", "read", names),
    set("write", "write", names),
    set("admin", "admin", names),
    GROUP_CLASS,
    unsupported("readACLs writeACLs adminACLs", "name the groups in read, write and admin"),
];
const GROUP_CLASS: Rule = only("groupClass", "org.apache.activemq.jaas.GroupPrincipal");

pub const SSL_CONTEXT: &[Rule] = &[
    set("keyStore", "key_store", resource).required(),
    set("keyStorePassword", "key_store_password", secret),
    set("keyStoreKeyPassword", "key_password", secret),
    set("trustStore", "trust_store", resource),
    set("trustStorePassword", "trust_store_password", secret),
    set("crlPath", "revocation_list", resource),
    no_effect("keyStoreType trustStoreType", "a store's own bytes say whether it is JKS, PKCS#12 or PEM"),
    no_effect("protocol", "TLS 1.2 and 1.3 are offered; a listener's transport.enabledProtocols narrows that"),
    no_effect("provider keyStoreAlgorithm trustStoreAlgorithm secureRandomAlgorithm secureRandom", JVM),
    unsupported("SSLContext keyManagers trustManagers", JAVA),
];

/// In a listener's URI. As in Java, needing a certificate wins over wanting one.
pub const TLS_OPTIONS: &[Rule] = &[
    set("wantClientAuth transport.wantClientAuth", "client_certificates", optional_if_true),
    set("needClientAuth transport.needClientAuth", "client_certificates", required_if_true),
    set("transport.enabledProtocols", "tls_versions", tls_versions),
    set("transport.enabledCipherSuites", "tls_cipher_suites", names),
    only("verifyHostName transport.verifyHostName", "false"),
];
