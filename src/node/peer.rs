//! A socket, its protocol and its connection.

use super::buffers::Holding;
use super::relocation::Departure;
use crate::client::{Connection, Context};
use crate::protocol::{Ending, Session};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SocketEffect {
    /// Write what [`super::Node::output`] has, until it is empty.
    Write,
    /// [`super::Node::wants_bytes`] is true again.
    Resume,
    /// Write what goes without waiting, then close.
    Close,
    /// Call [`super::Node::depart`] at once, and take the socket to that core.
    Move { core: usize },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Socket {
    Open,
    /// The driver has been told to close it.
    Closing,
    /// The connection lingers until its work on the shards is wound up.
    Gone,
}

pub(super) struct Peer {
    pub connection: Connection,
    pub session: Session,
    pub socket: Socket,
    /// Encoded bytes, of which the first `written` have gone out. An idle peer has no buffer.
    pub out: Vec<u8>,
    pub written: usize,
    pub is_paused: bool,
    pub holding: Holding,
    /// Whether it holds too much of a core's memory to be read.
    pub is_throttled: bool,
    pub is_unflushed: bool,
    pub is_touched: bool,
    /// The earliest timer that is set for it.
    pub timer_ms: Option<u64>,
    pub departure: Option<Departure>,
    pub moved_ms: Option<u64>,
}

impl Peer {
    pub fn new(connection: Connection, session: Session) -> Self {
        Self {
            connection,
            session,
            socket: Socket::Open,
            out: Vec::new(),
            written: 0,
            is_paused: false,
            holding: Holding::default(),
            is_throttled: false,
            is_unflushed: false,
            is_touched: false,
            timer_ms: None,
            departure: None,
            moved_ms: None,
        }
    }

    #[inline]
    pub fn flush(&mut self, context: &mut Context) {
        self.connection.resume_sends(context);
        self.session.flush(!self.is_throttled, &mut self.connection, context);
        if self.socket == Socket::Gone {
            self.session.wind_up(&mut self.connection, context);
        }
        self.connection.flush(context);
    }

    #[inline]
    pub fn wants_bytes(&self) -> bool {
        self.socket == Socket::Open
            && self.departure.is_none()
            && !self.is_throttled
            && self.session.wants_bytes(&self.connection)
    }

    pub fn deadline_ms(&self) -> Option<u64> {
        let session_ms = self.session.deadline_ms().filter(|_| self.socket == Socket::Open);
        session_ms.into_iter().chain(self.connection.deadline_ms()).min()
    }

    /// Whether the protocol or the connection wants the socket closed. An operator hears why, unless the client asked.
    pub fn must_close(&mut self) -> bool {
        let cause = match (self.connection.poll_disconnect(), self.session.ending()) {
            (Some(cause), _) => cause,
            (None, Some(Ending::Fault(cause))) => cause,
            (None, ending) => return ending.is_some(),
        };
        tracing::warn!(peer = %self.session.peer(), "closing a connection: {cause}");
        true
    }
}
