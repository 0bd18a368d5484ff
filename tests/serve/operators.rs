//! Who may use the console, and over what.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use libc::SIGHUP;
use ringmq::{config::Secret, security::tls};
use rustls::{ClientConnection, StreamOwned};

use crate::common::{Broker, Home, PROGRAM};

const SEND: &str = "POST /api/message/orders?type=queue&body=text";
const LOOK: &str = "GET /metrics";

fn start(home: &Home) -> (Broker, String) {
    let mut broker = Broker::start(home.serve_with_console(PROGRAM, "127.0.0.1:0").current_dir(home.folder.path()));
    let line = broker.process.wait_for_line("serving the console");
    (broker, line.rsplit_once("://").unwrap().1.trim_end_matches("/admin/").into())
}

fn status(mut stream: impl Read + Write, login: &str, request: &str) -> u16 {
    let login = STANDARD.encode(login);
    write!(stream, "{request} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic {login}\r\n\r\n").unwrap();
    let mut start = [0; 12];
    stream.read_exact(&mut start).unwrap();
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

#[test]
fn the_brokers_users_get_their_role_and_their_rights_over_https() {
    let home = Home::with_config(
        "listeners = [{ address = '127.0.0.1:0' }]
        console = { tls = true, admin_password = 'own' }
        tls = { key_store = 'key.p12', key_store_password = 'secret' }
        rights.entries = [{ destinations = ['queue://orders'], write = ['sellers'], admin = ['sellers'] }]
        logins.users = [
            { name = 'ann', proof.password = 'a', groups = ['admins', 'sellers'] },
            { name = 'bob', proof.password = 'b', groups = ['admins'] },
            { name = 'cat', proof.password = 'c', groups = ['viewers', 'sellers'] },
            { name = 'dan', proof.password = 'd', groups = ['sellers'] },
        ]",
    );
    let store = home.folder.path().join("key.p12");
    let options = "-genkeypair -alias a -keyalg EC -dname CN=a -ext san=dns:localhost -storepass secret -keystore";
    let made = Command::new("keytool").args(options.split(' ')).arg(&store).output().expect("a JDK is installed");
    assert!(made.status.success(), "{made:?}");
    let (_broker, address) = start(&home);

    let trust = tls::client_config(&store, &Secret::new("secret")).unwrap();
    let secure = || {
        let session = ClientConnection::new(trust.clone(), "localhost".try_into().unwrap()).unwrap();
        StreamOwned::new(session, TcpStream::connect(&address).unwrap())
    };
    for (login, expected) in [
        ("admin:own", [200, 200]),
        ("ann:a", [200, 200]),
        ("bob:b", [200, 403]),
        ("cat:c", [200, 403]),
        ("dan:d", [401, 401]),
        ("ann:b", [401, 401]),
    ] {
        assert_eq!([LOOK, SEND].map(|request| status(secure(), login, request)), expected, "{login}");
    }
}

#[test]
fn jettys_users_keep_their_roles_and_sighup_reloads_them() {
    let jaas = "activemq { org.apache.activemq.jaas.PropertiesLoginModule required; };";
    let with_realm = [("jetty-realm.properties", "admin: admin, admin\nuser: user, user")].as_slice();
    let with_jaas = [
        ("user", "admin=admin\nuser=user"),
        ("group", "admins=admin\nviewers=user"),
        ("login.config", jaas),
        ("jetty.xml", "<beans><bean class='org.eclipse.jetty.jaas.JAASLoginService'/></beans>"),
    ];
    for files in [with_realm, &with_jaas] {
        let home = Home::with_config(
            "<beans><broker><transportConnectors><transportConnector uri='tcp://127.0.0.1:0'/></transportConnectors>
            </broker><import resource='jetty.xml'/></beans>",
        );
        files.iter().for_each(|(name, text)| fs::write(home.folder.path().join(name), text).unwrap());
        let (mut broker, address) = start(&home);
        let ask = |login| [LOOK, SEND].map(|request| status(TcpStream::connect(&address).unwrap(), login, request));
        assert_eq!(["admin:admin", "user:user", "user:admin"].map(ask), [[200, 200], [200, 403], [401, 401]]);

        let (name, text) = files[0];
        fs::write(home.folder.path().join(name), text.lines().next().unwrap()).unwrap();
        broker.process.signal(SIGHUP);
        broker.process.wait_for_line("reloaded");
        assert_eq!(["admin:admin", "user:user"].map(ask), [[200, 200], [401, 401]]);
    }
}
