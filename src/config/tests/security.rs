//! Logins, rights and TLS.

use super::*;

fn broker(uri: &str, body: &str) -> String {
    format!("<broker><transportConnectors><transportConnector uri='{uri}'/></transportConnectors>{body}</broker>")
}

#[test]
fn the_plugins_and_the_ssl_context_mean_what_their_toml_twins_do() {
    let xml = config(&broker(
        "nio+ssl://0.0.0.0:1?wantClientAuth=true&amp;needClientAuth=true&amp;transport.enabledProtocols=TLSv1,TLSv1.2",
        "<sslContext><sslContext keyStore='file:${activemq.conf}/a.ks/' keyStorePassword='p' trustStore='a.ts'/></sslContext>
        <plugins><jaasDualAuthenticationPlugin configuration='plain'/>
        <authorizationPlugin><map><authorizationMap>
          <authorizationEntries><authorizationEntry queue='a,b.>' read='x, y' admin=''/></authorizationEntries>
          <defaultEntry><authorizationEntry write='*'/></defaultEntry>
          <tempDestinationAuthorizationEntry><tempDestinationAuthorizationEntry/></tempDestinationAuthorizationEntry>
        </authorizationMap></map></authorizationPlugin></plugins>",
    ));
    let toml = config(
        "listeners = [{ address = '0.0.0.0:1', tls = true, client_certificates = 'required', tls_versions = ['TLSv1.2'] }]
        tls = { key_store = '/opt/mq/conf/a.ks', key_store_password = 'p', trust_store = '/opt/mq/conf/a.ts' }
        [logins.jaas]
        file = '/opt/mq/conf/login.config'
        password_entry = 'plain'
        certificate_entry = 'activemq-ssl-domain'
        [rights]
        entries = [{ destinations = ['queue://a', 'queue://b.>'], read = ['x', 'y'] }]
        everywhere.write = ['*']
        temporary = {}",
    );
    assert_eq!((xml.listeners, xml.tls, xml.logins, xml.rights), (toml.listeners, toml.tls, toml.logins, toml.rights));
}

#[test]
fn listening_beyond_loopback_without_logins_takes_a_setting_in_toml_only() {
    let listener = "listeners = [{ address = '0.0.0.0:1' }]";
    assert_problems(listener, &[(1, "allow_remote_without_login")]);
    assert_problems(&format!("{listener}\nlogins = 'off'"), &[(1, "allow_remote_without_login")]);
    assert!(!config(&format!("{listener}\nlogins = {{}}")).allow_remote_without_login);
    assert!(config(&format!("{listener}\nallow_remote_without_login = true")).allow_remote_without_login);
    assert!(config(&broker("tcp://0.0.0.0:1", "")).allow_remote_without_login);
}

#[test]
fn settings_that_would_not_guard_what_they_seem_to_are_refused() {
    for (text, cause) in [
        ("rights = {}".into(), "needs logins"),
        ("listeners = [{ tls = true }]".into(), "needs the broker's key"),
        ("listeners = [{ client_certificates = 'required' }]".into(), "needs TLS"),
        ("logins.users = [{ name = 'a', proof.hash = 'b' }]".into(), "no argon2 hash"),
        ("logins = { allow_anonymous = true, jaas = { file = 'a', password_entry = 'b' } }".into(), "cannot stand"),
        (broker("ssl://[::1]:1?needClientAuth=true", "<sslContext><sslContext keyStore='a'/></sslContext>"), "trust"),
        (
            broker("tcp://[::1]:1", "<plugins><simpleAuthenticationPlugin/><jaasAuthenticationPlugin/></plugins>"),
            "earlier",
        ),
    ] {
        assert_problems(&text, &[(1, cause)]);
    }
}

#[test]
fn no_message_and_no_debug_output_quotes_a_password() {
    for password in ["hunter2", "${hunter2}", "#{hunter2", "ENC(hunter2)", "a&hunter2;"] {
        let user = format!("<authenticationUser username='a' password='{password}'/>");
        let plugin = format!(
            "<plugins><simpleAuthenticationPlugin><users>{user}</users></simpleAuthenticationPlugin></plugins>"
        );
        let outcome = parse(&broker("tcp://[::1]:1", &plugin));
        assert_eq!(outcome.is_ok(), password == "hunter2");
        assert!(!format!("{outcome:?}").to_lowercase().contains("hunter2"), "{outcome:?}");
    }
    for misplaced in ["logins.users = ['a:hunter2']".into(), broker("tcp://a:hunter2@[::1]:1", "")] {
        let problems = parse(&misplaced).unwrap_err();
        assert!(!format!("{problems:?}").contains("hunter2"), "{problems:?}");
    }
}
