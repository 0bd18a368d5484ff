//! An `activemq.xml` among the other files of an installation.

use std::fs;

use super::*;

const CLASSIC: &str = "org.springframework.beans.factory.config.PropertyPlaceholderConfigurer";

/// Loads `beans` beside `files`, with a broker whose name is `name`.
fn load_beside(files: &[(&str, &[u8])], beans: &str, name: &str) -> Result<Loaded, Problems> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("jetty")).unwrap();
    files.iter().for_each(|(name, content)| fs::write(folder.path().join(name), content).unwrap());
    let text = format!("<beans xmlns:context='context'><broker brokerName='{name}'/>{beans}</beans>");
    let environment = |name: &str| (name == "HOSTNAME").then(|| "mq1".into());
    load::parse(&folder.path().join("activemq.xml"), &text, &Overrides::default(), &environment)
}

fn configurer(inside: &str) -> String {
    format!("<bean class='{CLASSIC}'>{inside}</bean>")
}

#[test]
fn placeholders_take_their_values_in_spring_s_order() {
    let files: [(_, &[u8]); 2] = [("a", b"x=1\r\ny=caf\xe9\r\nHOSTNAME=file"), ("b", b"x : 2${z}")];
    let sources = "<property name='locations'><list><value>file:${activemq.conf}/a</value><value>classpath:b</value>
        </list></property><property name='properties'><value>x=0\n z=é</value></property>";
    let overriding =
        format!("{sources}<property name='systemPropertiesModeName' value='SYSTEM_PROPERTIES_MODE_OVERRIDE'/>");
    for (beans, expected) in [
        (configurer(sources), "2é café file"),
        (configurer(&overriding), "2é café mq1"),
        (configurer(&format!("{sources}<property name='localOverride' value='true'/>")), "0 café file"),
        ("<context:property-placeholder location='a'/>".into(), "1 café mq1"),
    ] {
        assert_eq!(load_beside(&files, &beans, "${x} ${y} ${HOSTNAME}").unwrap().config.broker_name, expected);
    }
}

#[test]
fn a_missing_property_file_is_noted() {
    let notes = load_beside(&[], &configurer("<property name='location' value='gone'/>"), "a").unwrap().notes;
    assert!(notes.iter().any(|note| note.message.contains("gone\" does not exist")), "{notes:?}");
}

#[test]
fn properties_that_loop_or_multiply_are_refused() {
    let multiplying: String = (0..6).map(|n| format!("p{n}={}\n", format!("${{p{}:}}", n + 1).repeat(200))).collect();
    for (content, cause) in [("p0=${p0}", "nested"), (&multiplying[..], "expand to more")] {
        let problems =
            load_beside(&[("a", content.as_bytes())], "<context:property-placeholder location='a'/>", "${p0}");
        assert_findings(&problems.unwrap_err().problems, &[(1, cause)]);
    }
}

#[test]
fn values_that_jasypt_encrypted_are_read_with_the_right_password_only() {
    // Written by Jasypt 1.9.3.
    for (algorithm, encrypted) in [
        ("PBEWithMD5AndDES", "DnaXPdWv833wKKgwNXUnqHV9o73TyUB5"),
        ("PBEWITHSHA1ANDDESEDE", "O/u8Hh7UfeB/mRdK5p5iUfuWPtoKZZ6e"),
        ("PBEWITHHMACSHA512ANDAES_256", "MLUR/5bybU+I6Nx6Ovy4JroFAZPTPdRCIq1uV9ZtHEC6C6v+ZOHP6Ps8ElbsY36O"),
    ] {
        let load_with = |password: &str| {
            let beans = format!(
                "<bean class='org.jasypt.spring4.properties.EncryptablePropertyPlaceholderConfigurer'>
                   <constructor-arg ref='e'/><property name='location' value='a'/></bean>
                 <bean id='e' class='org.jasypt.encryption.pbe.StandardPBEStringEncryptor'>
                   <property name='config' ref='c'/></bean>
                 <bean id='c' class='org.jasypt.encryption.pbe.config.EnvironmentStringPBEConfig'>
                   <property name='algorithm' value='{algorithm}'/><property {password}/></bean>"
            );
            load_beside(&[("a", format!("secret=ENC({encrypted})").as_bytes())], &beans, "${secret}")
        };
        assert_eq!(load_with("name='passwordEnvName' value='HOSTNAME'").unwrap().config.broker_name, "sécret ${x}");
        assert_findings(
            &load_with("name='password' value='wrong'").unwrap_err().problems,
            &[(1, "with this password")],
        );
        assert_findings(&load_with("name='passwordEnvName' value='UNSET'").unwrap_err().problems, &[(1, "UNSET")]);
    }
}

#[test]
fn a_file_is_read_in_the_encoding_that_it_declares() {
    let document = |label, name: &[u8]| {
        [format!("<?xml version='1.0' encoding='{label}'?>\r\n<broker brokerName='").as_bytes(), name, b"'/>"].concat()
    };
    let utf16 = "\u{feff}<broker brokerName='订单'/>".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    for (bytes, expected) in
        [(document("GBK", b"\xb6\xa9\xb5\xa5"), "订单"), (document("ISO-8859-1", b"caf\xe9"), "café"), (utf16, "订单")]
    {
        fs::write(&file, bytes).unwrap();
        assert_eq!(load(Some(file.path()), &Overrides::default()).unwrap().config.broker_name, expected);
    }
}

#[test]
fn activemq_s_stores_are_looked_for_where_it_keeps_them() {
    let stores = |text| parse(text).unwrap().activemq_stores.map(|it| [it.kahadb, it.scheduler]).unwrap();
    assert_eq!(stores("<broker brokerName='b' dataDirectory='/d'/>"), ["/d/b/KahaDB", "/d/b/scheduler"].map(Path::new));
    let named =
        "<broker schedulerDirectory='/s'><persistenceAdapter><kahaDB directory='/k'/></persistenceAdapter></broker>";
    assert_eq!(stores(named), ["/k", "/s"].map(Path::new));
}

#[test]
fn a_store_is_found_under_a_name_that_activemq_changes_or_in_a_place_of_its_own() {
    let stores = |text: &str| parse(text).unwrap().activemq_stores.unwrap();
    assert_eq!(stores("<broker brokerName='a b' dataDirectory='/d'/>").kahadb, Path::new("/d/a_b/KahaDB"));
    let apart = stores("<broker><persistenceAdapter><kahaDB indexDirectory='/i'/></persistenceAdapter></broker>");
    assert_eq!((apart.kahadb, apart.index), ("KahaDB".into(), Some("/i".into())));
}

#[test]
fn the_console_takes_its_users_from_where_each_version_s_jetty_does() {
    let console = |file, import| {
        let files: [(_, &[u8]); 1] = [(file, b"<bean class='JAASLoginService'/>")];
        let console = load_beside(&files, &format!("<import resource='{import}'/>"), "a").unwrap().config.console;
        (console.realm_file.is_some(), console.logins.is_some())
    };
    assert_eq!(console("jetty-realm.properties", "jetty.xml"), (true, false));
    assert_eq!(console("jetty.xml", "jetty.xml"), (false, true));
    assert_eq!(console("jetty/jetty-security.xml", "jetty-spring.xml"), (false, true));
}

#[test]
fn without_an_ssl_context_the_keys_are_where_java_s_properties_say() {
    let text = "<broker><transportConnectors><transportConnector uri='ssl://[::1]:1'/></transportConnectors></broker>";
    let environment = |name: &str| Some(name.strip_prefix("JAVAX_NET_SSL_KEY")?.into());
    let tls = load::parse(Path::new("file"), text, &Overrides::default(), &environment).unwrap().config.tls.unwrap();
    assert_eq!(
        (tls.key_store, tls.key_store_password.expose(), tls.trust_store),
        ("STORE".into(), "STOREPASSWORD", None)
    );
    assert_problems(text, &[(1, "JAVAX_NET_SSL_KEYSTORE")]);
}

#[test]
fn the_console_takes_its_address_from_jetty_s_files() {
    let beans = b"<beans><bean id='jettyPort'><property name='host' value='${HOSTNAME}'/>
        <property name='port' value='9000'/></bean></beans>";
    let files: [(_, &[u8]); 2] = [("jetty.xml", beans), ("jetty-spring.properties", b"jetty.http.port=9001")];
    for (import, host, port) in [("jetty.xml", "mq1", 9000), ("jetty-spring.xml", "127.0.0.1", 9001)] {
        let config = load_beside(&files, &format!("<import resource='{import}'/>"), "a").unwrap().config;
        assert_eq!(config.console.address, Some(Address { host: host.into(), port }));
    }
}
