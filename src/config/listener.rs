//! The settings of one port that clients connect to.

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;
use std::{fmt, io, vec};

use super::declare::{choice, settings};
use super::{MIB, check};

settings! {
    /// An OpenWire port.
    pub struct Listener {
        name: String = "openwire".into(),
        address: Address = Address { host: "127.0.0.1".into(), port: 61616 },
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

/// Where to listen. A host name is resolved only on binding, so that checking a file needs no network.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// A name or an IP address, without brackets.
    pub host: String,
    /// With 0 the system picks one.
    pub port: u16,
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
