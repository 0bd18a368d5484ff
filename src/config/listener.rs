//! The settings of one port that clients connect to.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::time::Duration;
use std::{fmt, io, vec};

use super::declare::{choice, settings};
use super::{ClientCertificates, MIB, TlsVersion, check};

settings! {
    /// A port.
    pub struct Listener {
        name: String = "openwire".into(),
        address: Address = Address { host: "127.0.0.1".into(), port: 61616 },
        protocol: Protocol = Protocol::OpenWire,
        /// Those that [`Protocol::Auto`] admits.
        auto_protocols: Vec<Protocol> = vec![Protocol::OpenWire, Protocol::Stomp, Protocol::Mqtt, Protocol::Amqp] => check::some,
        /// The web pages that may open a WebSocket, such as `https://example.com`, or `*`.
        allowed_origins: Vec<String> = Vec::new(),
        stomp: super::StompOptions = Default::default(),
        max_connections: Option<u32> = None => check::positive,
        max_frame_size_bytes: u64 = 100 * MIB => check::limit,
        /// The broker's offer for how long a connection may be silent. `None` turns keep-alives off.
        max_inactivity: Option<Duration> = Some(Duration::from_secs(30)),
        max_inactivity_initial_delay: Duration = Duration::from_secs(10),
        /// How long a new connection has to complete its handshake.
        handshake_timeout: Duration = Duration::from_secs(30),
        /// Whether a connection with a client id in use displaces its holder, instead of being refused.
        allow_link_stealing: bool = false,
        exception_names: ExceptionNames = ExceptionNames::Auto,
        amqp_transformer: AmqpTransformer = AmqpTransformer::Native,
        /// How many messages an AMQP sender may have under way on one link.
        amqp_producer_credit: u32 = 1000 => check::credit,
        /// Whether the port speaks TLS, with the keys of [`super::Config::tls`].
        tls: bool = false,
        client_certificates: ClientCertificates = ClientCertificates::Unasked,
        tls_versions: Vec<TlsVersion> = vec![TlsVersion::V12, TlsVersion::V13] => check::some,
        /// Standard names. Empty allows all that ringmq has.
        tls_cipher_suites: Vec<String> = Vec::new(),
    }
}

impl Listener {
    /// As a client would name it.
    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls { "ssl" } else { "tcp" }, self.address)
    }
}

choice! {
    /// What clients speak on a port.
    #[derive(Copy)]
    pub enum Protocol {
        OpenWire = "openwire",
        Stomp = "stomp",
        Mqtt = "mqtt",
        Amqp = "amqp",
        /// STOMP, MQTT or AMQP, as the subprotocol says.
        WebSocket = "websocket",
        /// Any of the first four, as a client's first bytes say.
        Auto = "auto",
    }
}

impl Protocol {
    /// As people write it.
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenWire => "OpenWire",
            Self::Stomp => "STOMP",
            Self::Mqtt => "MQTT",
            Self::Amqp => "AMQP",
            Self::WebSocket => "WebSocket",
            Self::Auto => "auto",
        }
    }
}

choice! {
    /// The package of the JMS exceptions that Java clients are sent.
    #[derive(Copy)]
    pub enum ExceptionNames {
        /// Chosen by the version that the client reports.
        Auto = "auto",
        Javax = "javax",
        Jakarta = "jakarta",
    }
}

choice! {
    /// What other protocols see of a message that comes by AMQP.
    #[derive(Copy)]
    pub enum AmqpTransformer {
        /// Its fields and properties, and the whole encoded message as the body.
        Native = "native",
        /// Only the encoded message, which is always persistent.
        Raw = "raw",
        /// The JMS message that is most like it.
        Jms = "jms",
    }
}

/// Where to listen. A host name is resolved only on binding, so that checking a file needs no network.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// A name or an IP address, without brackets.
    pub host: String,
    /// With 0 the system picks one.
    pub port: u16,
}

impl Address {
    /// Any name but `localhost` might be reached from elsewhere.
    pub fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

impl ToSocketAddrs for Address {
    type Iter = vec::IntoIter<SocketAddr>;

    fn to_socket_addrs(&self) -> io::Result<Self::Iter> {
        (self.host.as_str(), self.port).to_socket_addrs()
    }
}
