//! The part of a socket's state that its protocol and its session share.

use std::net::SocketAddr;

use super::keep_alive::KeepAlive;
use crate::client::{Connection, Context, Login, broker_id};
use crate::config::{Listener, Protocol};

/// The limit on a frame until the client has logged in.
const ANONYMOUS_FRAME_BYTES_MAX: usize = 64 << 10;

/// Why a protocol wants its socket closed.
#[derive(Debug)]
pub enum Ending {
    /// The client said goodbye.
    Goodbye,
    Fault(String),
}

pub struct Wire {
    pub(super) peer: SocketAddr,
    /// An index into the configuration's listeners.
    pub(super) listener: usize,
    pub(super) protocol: Protocol,
    /// Frames that the protocol itself has to send. They go ahead of the connection's outputs, also after an ending.
    pub own_frames: Vec<u8>,
    pub(super) keep_alive: KeepAlive,
    /// When, on the monotonic clock, the socket is closed unless its client has logged in, and why. It starts as
    /// the listener's handshake timeout.
    pub ultimatum: Option<(u64, &'static str)>,
    ending: Option<Ending>,
}

impl Wire {
    pub(super) fn new(listener: usize, peer: SocketAddr, context: &Context) -> Self {
        let settings = &context.config.listeners[listener];
        Self {
            peer,
            listener,
            protocol: settings.protocol,
            own_frames: Vec::new(),
            keep_alive: KeepAlive::default(),
            ultimatum: Some((context.now.after(settings.handshake_timeout), "its handshake did not come in time")),
            ending: None,
        }
    }

    #[inline]
    pub fn listener<'a>(&self, context: &'a Context) -> &'a Listener {
        &context.config.listeners[self.listener]
    }

    /// The listener's limit, or a small one for a client that has not logged in.
    #[inline]
    pub fn frame_bytes_max(&self, connection: &Connection, context: &Context) -> usize {
        self.bytes_max(connection.is_logged_in(), context)
    }

    #[inline]
    pub(super) fn bytes_max(&self, is_known: bool, context: &Context) -> usize {
        if is_known { self.listener(context).max_frame_size_bytes as usize } else { ANONYMOUS_FRAME_BYTES_MAX }
    }

    /// Nothing more is read, and the socket is closed after one last write. The first cause stands.
    pub fn end(&mut self, ending: Ending) {
        self.ending.get_or_insert(ending);
    }

    #[inline]
    pub fn ending(&self) -> Option<&Ending> {
        self.ending.as_ref()
    }

    /// From `start_ms` on the monotonic clock, a client that is silent for `silence_ms` is dropped, within a third
    /// more, and the broker is itself never silent for more than `pause_ms`. 0 turns either off.
    pub fn watch_idleness(&mut self, silence_ms: u64, pause_ms: u64, start_ms: u64) {
        self.keep_alive = KeepAlive::new(silence_ms, pause_ms, start_ms);
    }

    /// A login without credentials, under a new connection id that is the client id too. A protocol fills in the
    /// rest. `IdSource::new(&login.connection_id)` makes the ids of the connection's messages.
    pub fn login(&self, connection: &Connection, context: &Context) -> Login {
        let connection_id = format!("{}-{}", broker_id(), connection.key());
        Login {
            client_id: Some(connection_id.clone()),
            connection_id,
            user: None,
            password: None,
            address: format!("tcp://{}", self.peer),
            protocol: self.protocol.name(),
            may_steal: self.listener(context).allow_link_stealing,
            fails_over: false,
            is_reconnect: false,
        }
    }
}
