//! Who may use the console, and over what.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use data_encoding::BASE64;
use libc::SIGHUP;
use ringmq::{config::Secret, security::tls};
use rustls::{ClientConnection, StreamOwned};

use crate::common::{Broker, Home, PROGRAM, Process};

const SEND: &str = "POST /api/message/orders?type=queue&body=text";
const LOOK: &str = "GET /metrics";

fn start(home: &Home) -> (Broker, String) {
    let mut broker = Broker::start(home.serve_with_console(PROGRAM, "127.0.0.1:0").current_dir(home.folder.path()));
    let line = broker.process.wait_for_line("serving the console");
    (broker, line.rsplit_once("://").unwrap().1.trim_end_matches("/admin/").into())
}

fn status(mut stream: impl Read + Write, login: &str, request: &str) -> u16 {
    let login = BASE64.encode(login.as_bytes());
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
    let (mut broker, address) = start(&home);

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
    let export = "-exportcert -rfc -alias a -storepass secret -file own.pem -keystore key.p12";
    let run = |program, arguments: &str| {
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).current_dir(home.folder.path()).env("RINGMQ_ADMIN_PASSWORD", "own");
        command.output().unwrap().status.success()
    };
    let list = |host| format!("queues --trust own.pem --console {}", address.replace("127.0.0.1", host));
    assert!(run("keytool", export) && run(PROGRAM, &list("localhost")));
    assert!(!run(PROGRAM, &list("127.0.0.1")), "the certificate is for another name");

    TcpStream::connect(&address).unwrap().write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    broker.process.wait_for_line("closing a TLS connection to the console: it does not speak TLS");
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

fn home_with_realm(lines: &str) -> Home {
    let home = Home::with_config("listeners = [{ address = '127.0.0.1:0' }]\nconsole.realm_file = 'realm'");
    fs::write(home.folder.path().join("realm"), lines).unwrap();
    home
}

#[test]
fn jettys_obfuscated_and_md5_passwords_log_in() {
    // Written by Jetty 9.4's `Password` tool.
    let forms = [
        ("OBF:1v8s1uvc1xff1hl51vv11vu91ho51xfn1uuu1v9u", "ann-secret"),
        ("OBF:1v2jU12luU0whb1zej1ym71zerU0m1wU0mo31v1v", "pässword"),
        ("MD5:1a3343e899ab6f13415d4260e7300b98", "ann-secret"),
        ("MD5:0126cf1f6e0dba240af4c5537ca51d0e", "pässword"),
    ];
    let lines: Vec<_> = forms.iter().enumerate().map(|(name, (form, _))| format!("{name}: {form}, user")).collect();
    let home = home_with_realm(&lines.join("\n"));
    let (_broker, address) = start(&home);
    for (name, (form, password)) in forms.into_iter().enumerate() {
        let ask = |password| status(TcpStream::connect(&address).unwrap(), &format!("{name}:{password}"), LOOK);
        assert_eq!([password, form].map(ask), [200, 401], "{form}");
    }
}

#[test]
fn a_jetty_password_that_cannot_be_read_stops_the_start_by_name() {
    for (password, cause) in [
        ("CRYPT:a-secret", "\"CRYPT:\", which is not supported"),
        ("ENC(a-secret)", "\"ENC(\", which is not supported"),
        ("MD5:a-secret", "needs 32 hexadecimal digits"),
        ("OBF:a-secret", "is not valid after OBF:"),
        ("OBF:", "is empty"),
    ] {
        let home = home_with_realm(&format!("ann: {password}, admin"));
        let mut command = home.serve_with_console(PROGRAM, "127.0.0.1:0");
        let (status, log) = Process::spawn(command.current_dir(home.folder.path())).finish();
        let log = log.join("\n");
        assert!(!status.success() && log.contains(cause) && !log.contains("-secret"), "{cause}: {log}");
    }
}
