//! Users in TOML, reloading, and the files that stop a start. The JMS scenarios have rights and TLS.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    os::unix::{fs::MetadataExt, process::CommandExt},
    process::{Command, Stdio},
};

use libc::{SIGHUP, SIGTERM};
use ringmq::{
    message::Destination,
    protocol::openwire::peer::{Endpoint, Incoming, Login, Peer, Request, Subscription},
};

use crate::common::{Broker, Home, PROGRAM, Process};

const JAAS_BROKER: &str = "<broker><plugins><jaasAuthenticationPlugin configuration='activemq'/></plugins>
    <transportConnectors><transportConnector uri='tcp://127.0.0.1:0'/></transportConnectors></broker>";

struct Client {
    stream: TcpStream,
    peer: Peer,
}

impl Client {
    fn log_in(broker: &Broker, user: &str, password: &str) -> Result<Self, String> {
        let mut client = Self { stream: broker.connect(), peer: Peer::new(&format!("ID:{}", fastrand::u64(..))) };
        client.ask(Request::Connect(Login { user: Some(user), password: Some(password), ..Login::default() }))?;
        Ok(client)
    }

    fn ask(&mut self, request: Request) -> Result<(), String> {
        self.peer.ask(request);
        self.stream.write_all(&std::mem::take(&mut self.peer.output)).unwrap();
        self.wait_for(|incoming| match incoming {
            Incoming::Done { .. } => Some(Ok(())),
            Incoming::Refused { exception, .. } => Some(Err(exception.to_string())),
            _ => None,
        })
    }

    fn wait_for<T>(&mut self, pick: impl Fn(Incoming) -> Option<T>) -> T {
        loop {
            let mut length = [0; 4];
            self.stream.read_exact(&mut length).unwrap();
            let mut frame = vec![0; u32::from_be_bytes(length) as usize];
            self.stream.read_exact(&mut frame).unwrap();
            if let Some(picked) = pick(Incoming::decode(&frame).unwrap()) {
                return picked;
            }
        }
    }

    fn consume(&mut self, value: i64, queue: &str) -> Result<(), String> {
        self.ask(Request::OpenConsumer(Subscription::new(Endpoint { session: 1, value }, &Destination::queue(queue))))
    }
}

fn hash(password: &str) -> String {
    let mut child = Command::new(PROGRAM).arg("password").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(child.stdin.take().unwrap(), "{password}").unwrap();
    String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap().trim().into()
}

#[test]
fn sighup_applies_new_users_and_rights_to_open_connections_and_a_bad_file_changes_nothing() {
    let hash = hash("ann-secret");
    let config = |other: &str, queue: &str| {
        format!(
            "listeners = [{{ address = '127.0.0.1:0' }}]
            logins.users = [
                {{ name = 'ann', proof.hash = '{hash}', groups = ['staff'] }},
                {{ name = '{other}', proof.password = 'other-secret' }},
            ]
            rights.entries = [{{ destinations = ['queue://{queue}'], read = ['staff'], admin = ['staff'] }}]"
        )
    };
    let home = Home::with_config(&config("bob", "old"));
    let mut broker = home.start(2);
    for (user, password) in [("ann", "wrong-secret"), ("nobody", "ann-secret"), ("ann", hash.as_str())] {
        let refusal = format!("java.lang.SecurityException: User name [{user}] or password is invalid.");
        assert_eq!(Client::log_in(&broker, user, password).err(), Some(refusal));
    }
    let mut ann = Client::log_in(&broker, "ann", "ann-secret").unwrap();
    assert!(Client::log_in(&broker, "ann", "wrong-secret").is_err());
    let mut bob = Client::log_in(&broker, "bob", "other-secret").unwrap();
    ann.consume(1, "old").unwrap();

    let bad_files = [("logins.users = [{ name = 'ann', proof = 'a-secret' }]", "expected a table"), ("", "a restart")];
    for (bad, cause) in bad_files {
        fs::write(home.config(), bad).unwrap();
        broker.process.signal(SIGHUP);
        assert!(broker.process.wait_for_line(cause).contains("stay in force"));
        assert!(Client::log_in(&broker, "bob", "other-secret").is_ok() && Client::log_in(&broker, "x", "y").is_err());
    }

    fs::write(home.config(), config("cat", "new")).unwrap();
    broker.process.signal(SIGHUP);
    bob.stream.read_to_end(&mut Vec::new()).unwrap();
    ann.wait_for(|incoming| matches!(incoming, Incoming::ConsumerControl { close: true, .. }).then_some(()));
    assert!(ann.consume(2, "old").unwrap_err().ends_with("User ann is not authorized to read from: queue://old"));
    ann.consume(3, "new").unwrap();
    assert!(Client::log_in(&broker, "cat", "other-secret").is_ok());

    let log = broker.stop(SIGTERM);
    assert!(!log.iter().any(|line| line.contains("-secret") || line.contains("argon2")), "{log:#?}");
}

#[test]
fn a_login_that_cannot_be_enforced_stops_the_start_by_name() {
    let module = |rest: &str| format!("activemq {{\norg.apache.activemq.jaas.{rest};\n}};");
    for (login_config, cause) in [
        (module("LDAPLoginModule required connectionPassword=a-secret"), "LDAPLoginModule\" is not supported"),
        (module("GuestLoginModule required colour=a-secret"), "the option \"colour\""),
        (module("GuestLoginModule welcome"), "needs a flag"),
        (module("PropertiesLoginModule required"), "user: cannot be read"),
        (module("GuestLoginModule required a-secret"), "line 2 is not valid"),
        ("other {};".into(), "no entry named \"activemq\""),
    ] {
        let home = Home::with_config(JAAS_BROKER);
        fs::write(home.folder.path().join("login.config"), login_config).unwrap();
        for command in [&mut home.serve(), Command::new(PROGRAM).args(["config", "check"]).arg(home.config())] {
            let (status, log) = Process::spawn(command).finish();
            let log = log.join("\n");
            assert!(!status.success() && log.contains(cause) && !log.contains("-secret"), "{cause}: {log}");
        }
    }
}

#[test]
fn a_jaas_password_that_jasypt_encrypted_logs_in() {
    let home = Home::with_config(JAAS_BROKER);
    let module = "activemq { org.apache.activemq.jaas.PropertiesLoginModule required decrypt=true; };";
    // Written by Jasypt 1.9.3.
    for (name, text) in [("login.config", module), ("user", "ann=ENC(DnaXPdWv833wKKgwNXUnqHV9o73TyUB5)"), ("group", "")]
    {
        fs::write(home.folder.path().join(name), text).unwrap();
    }
    let (status, log) = Process::spawn(home.serve().env_remove("ACTIVEMQ_ENCRYPTION_PASSWORD")).finish();
    assert!(!status.success() && log.join("\n").contains("set the environment variable"), "{log:#?}");

    let broker = Broker::start(home.serve().env("ACTIVEMQ_ENCRYPTION_PASSWORD", "mq1"));
    assert!(Client::log_in(&broker, "ann", "sécret ${x}").is_ok());
    assert!(Client::log_in(&broker, "ann", "ENC(DnaXPdWv833wKKgwNXUnqHV9o73TyUB5)").is_err());
}

#[test]
fn nothing_in_the_data_directory_is_open_to_other_accounts() {
    let home = Home::new();
    let mut command = home.serve_with_console(PROGRAM, "127.0.0.1:0");
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(|| Ok(_ = libc::umask(0))) };
    let broker = Broker::start(&mut command);
    Client::log_in(&broker, "ann", "any").unwrap().consume(1, "orders").unwrap();
    broker.stop(SIGTERM);

    let (mut paths, mut file_count) = (vec![home.data()], 0);
    while let Some(path) = paths.pop() {
        assert_eq!(path.metadata().unwrap().mode() & 0o077, 0, "{path:?}");
        match fs::read_dir(&path) {
            Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => file_count += 1,
        }
    }
    assert!(file_count >= 3, "the manifest, the password and a segment");
}

#[test]
fn a_listener_beyond_loopback_without_logins_needs_consent_in_toml_and_is_logged_for_xml() {
    // In a network namespace of its own, where nobody can reach it.
    let serve_alone = |home: &Home| {
        Process::spawn(
            Command::new("unshare").args(["--map-root-user", "--net", PROGRAM]).args(home.serve().get_args()),
        )
    };
    let (status, log) = serve_alone(&Home::with_config("listeners = [{ address = '0.0.0.0:0' }]")).finish();
    assert!(!status.success() && log.concat().contains("allow_remote_without_login"), "{log:?}");

    let home = Home::with_config(
        "<broker><transportConnectors><transportConnector uri='tcp://0.0.0.0:0'/></transportConnectors></broker>",
    );
    serve_alone(&home).wait_for_line("there are no logins, so whoever can reach 0.0.0.0:");
}
