//! A listener's port, and the thread that deals its connections out to the cores.
//!
//! Accepting is a plain blocking call. A socket that io_uring waits on outlives a killed process
//! for a moment, and would keep the port from a broker that is restarted at once.

use std::{
    io,
    net::{Shutdown, SocketAddr, TcpStream, ToSocketAddrs},
    os::fd::AsRawFd,
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use socket2::{Domain, Socket, Type};

use super::{
    ServeError,
    disk::DESCRIPTORS_PER_SHARD,
    letter::{Inbox, Letter},
    tls::Tls,
};
use crate::config::{Address, Listener};

const RETRY_DELAY: Duration = Duration::from_millis(50);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// A client's socket. It counts against its listener's limit until it is dropped, on whichever core.
pub struct Connection {
    // Dropped first, so that a client that sees its connection close can open another.
    _seat: Arc<()>,
    pub stream: TcpStream,
    pub tls: Option<Box<Tls>>,
}

impl AsRawFd for Connection {
    fn as_raw_fd(&self) -> i32 {
        self.stream.as_raw_fd()
    }
}

/// A port that is bound, and refuses connections until it is opened.
pub struct Port {
    socket: Socket,
    listener: Listener,
}

pub struct OpenPort {
    socket: Arc<Socket>,
    acceptor: JoinHandle<()>,
}

impl Port {
    pub fn bind(listener: &Listener) -> Result<Self, ServeError> {
        let socket = bind(&listener.address).map_err(cannot_listen(&listener.address))?;
        Ok(Self { socket, listener: listener.clone() })
    }

    /// `index` is the listener's place in the configuration.
    pub fn open(self, index: usize, is_unguarded: bool, inboxes: &[Arc<Inbox>]) -> Result<OpenPort, ServeError> {
        let Self { socket, listener } = self;
        // The kernel lowers this to net.core.somaxconn.
        socket.listen(i32::MAX).map_err(cannot_listen(&listener.address))?;
        if let Some(address) = socket.local_addr()?.as_socket() {
            tracing::info!(listener = ?listener.name, %address, "listening");
            if is_unguarded && !address.ip().is_loopback() {
                tracing::warn!(
                    listener = ?listener.name,
                    "there are no logins, so whoever can reach {address} can read, send and delete every message"
                );
            }
        }
        let socket = Arc::new(socket);
        let acceptor = Acceptor {
            socket: Arc::clone(&socket),
            listener,
            index,
            inboxes: inboxes.to_vec(),
            next_core: 0,
            seats: Arc::default(),
            descriptor_ceiling: descriptor_ceiling(inboxes.len())?,
            warned_at: None,
        };
        let acceptor = thread::Builder::new().name("accept".into()).spawn(|| acceptor.run())?;
        Ok(OpenPort { socket, acceptor })
    }
}

impl OpenPort {
    /// Once this returns, every connection that was accepted is in its core's inbox.
    pub fn close(self) -> io::Result<()> {
        self.socket.shutdown(Shutdown::Both)?;
        self.acceptor.join().expect("a panic aborts the process");
        Ok(())
    }
}

/// Of a name's addresses, one of IPv4 is preferred.
pub fn resolve(address: &Address) -> io::Result<SocketAddr> {
    address.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::AddrNotAvailable.into())
}

fn bind(address: &Address) -> io::Result<Socket> {
    let address = resolve(address)?;
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    // This allows a restart while old connections linger. SO_REUSEPORT would let two brokers share the port.
    socket.set_reuse_address(true)?;
    // Accepted sockets inherit this.
    socket.set_tcp_nodelay(true)?;
    socket.bind(&address.into())?;
    Ok(socket)
}

fn cannot_listen(address: &Address) -> impl Fn(io::Error) -> ServeError {
    |cause| ServeError::Listen { address: address.clone(), cause }
}

/// Connections get only descriptors below this number. The kernel hands out the lowest that is
/// free, so those above stay for the store, which must never fail to open a segment.
fn descriptor_ceiling(shard_count: usize) -> io::Result<u64> {
    let limit = rlimit::Resource::NOFILE.get_soft()?;
    Ok(limit - ((shard_count * DESCRIPTORS_PER_SHARD) as u64).min(limit / 2))
}

struct Acceptor {
    socket: Arc<Socket>,
    listener: Listener,
    index: usize,
    inboxes: Vec<Arc<Inbox>>,
    next_core: usize,
    /// Each open connection holds a clone.
    seats: Arc<()>,
    descriptor_ceiling: u64,
    warned_at: Option<Instant>,
}

impl Acceptor {
    fn run(mut self) {
        loop {
            match self.socket.accept4(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC) {
                Ok((socket, peer)) => self.admit(socket.into(), peer.as_socket().expect("the port is an IP socket")),
                Err(error) => match error.kind() {
                    // The port has been closed.
                    io::ErrorKind::InvalidInput => return,
                    io::ErrorKind::Interrupted | io::ErrorKind::ConnectionAborted => {}
                    // Descriptors or memory have run out, and the next attempt would fail as quickly.
                    _ => {
                        self.warn(&error.to_string());
                        thread::sleep(RETRY_DELAY);
                    }
                },
            }
        }
    }

    fn admit(&mut self, stream: TcpStream, peer: SocketAddr) {
        let connection_count = Arc::strong_count(&self.seats) - 1;
        if self.listener.max_connections.is_some_and(|limit| connection_count >= limit as usize) {
            self.warn("the listener's connection limit is reached");
        } else if stream.as_raw_fd() as u64 >= self.descriptor_ceiling {
            self.warn("file descriptors are running out; raise `ulimit -n` or systemd's LimitNOFILE");
        } else {
            let connection = Connection { _seat: Arc::clone(&self.seats), stream, tls: None };
            self.inboxes[self.next_core].post(Letter::Accepted { connection, listener: self.index, peer });
            self.next_core = (self.next_core + 1) % self.inboxes.len();
        }
    }

    fn warn(&mut self, cause: &str) {
        if self.warned_at.is_none_or(|at| at.elapsed() >= WARNING_INTERVAL) {
            self.warned_at = Some(Instant::now());
            tracing::warn!(listener = ?self.listener.name, "refusing connections: {cause}");
        }
    }
}
