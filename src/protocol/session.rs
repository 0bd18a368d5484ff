//! One socket's conversation, whatever its protocol: the choice of that protocol, the WebSocket around it, input that
//! a stall holds up, deadlines, and the ending.

use std::mem;
use std::net::SocketAddr;

use super::keep_alive::Verdict;
use super::opening::{self, Opened, Unchosen};
use super::websocket::WebSocket;
use super::{Dialect, Ending, Wire, dialect};
use crate::client::{Connection, Context, Now};

/// The socket is not read while this much waits for a stalled connection, or in the protocol's own frames.
const HELD_BYTES_MAX: usize = 256 << 10;

pub struct Session {
    wire: Wire,
    dialect: Box<dyn Dialect>,
    /// The client's first bytes, until they have chosen the protocol.
    opening: Option<Vec<u8>>,
    websocket: Option<Box<WebSocket>>,
    /// What came while the connection was stalled.
    stalled: Vec<u8>,
    is_closed: bool,
}

impl Session {
    /// `listener` is an index into the configuration's listeners.
    pub fn new(listener: usize, peer: SocketAddr, context: &Context) -> Self {
        let mut wire = Wire::new(listener, peer, context);
        let dialect = dialect::start(wire.protocol, &mut wire, context);
        let (opening, dialect) = (dialect.is_none().then(Vec::new), dialect.unwrap_or(Box::new(Unchosen)));
        Self { wire, dialect, opening, websocket: None, stalled: Vec::new(), is_closed: false }
    }

    pub fn peer(&self) -> SocketAddr {
        self.wire.peer
    }

    pub fn listener_index(&self) -> usize {
        self.wire.listener
    }

    fn own_bytes(&self) -> usize {
        self.wire.own_frames.len() + self.websocket.as_ref().map_or(0, |websocket| websocket.unwritten_bytes())
    }

    pub fn wants_bytes(&self, connection: &Connection) -> bool {
        connection.has_room()
            && self.stalled.len() < HELD_BYTES_MAX
            && self.own_bytes() < HELD_BYTES_MAX
            && self.ending().is_none()
    }

    pub fn handle_bytes(&mut self, mut bytes: &[u8], connection: &mut Connection, context: &mut Context) {
        self.wire.keep_alive.has_read = true;
        if let Some(start) = &mut self.opening {
            if let Some(Opened { dialect, websocket, rest }) = opening::open(start, bytes, &mut self.wire, context) {
                (self.dialect, self.websocket, self.opening) = (dialect, websocket, None);
                self.handle_bytes(&rest, connection, context);
            }
            return;
        }
        if self.websocket.is_none() {
            return self.read_frames(bytes, connection, context);
        }
        while let Some(websocket) = &mut self.websocket
            && let Some(payload) = websocket.read(&mut bytes, &mut self.wire, connection, context)
        {
            self.read_frames(&payload, connection, context);
        }
    }

    fn read_frames(&mut self, mut input: &[u8], connection: &mut Connection, context: &mut Context) {
        if self.stalled.is_empty() {
            self.dialect.read_frames(&mut input, &mut self.wire, connection, context);
        }
        if self.ending().is_none() {
            self.stalled.extend_from_slice(input);
        }
    }

    /// How much of a frame has come whose end has not.
    pub fn partial_bytes(&self) -> usize {
        self.dialect.partial_bytes()
    }

    /// Goes on with what a stall held up, and acts on the clock. A peer that may not be read is not taken for dead.
    #[inline]
    pub fn flush(&mut self, may_read: bool, connection: &mut Connection, context: &mut Context) {
        self.dialect.flush(&mut self.wire, connection, context);
        if !self.stalled.is_empty() && !self.dialect.is_stalled(connection) {
            let bytes = mem::take(&mut self.stalled);
            self.read_frames(&bytes, connection, context);
            if self.dialect.needs_flush() {
                self.dialect.flush(&mut self.wire, connection, context);
            }
        }
        if self.stalled.is_empty() && self.websocket.as_ref().is_some_and(|websocket| websocket.is_closed()) {
            self.wire.end(Ending::Goodbye);
        }
        let (now_ms, is_reading) = (context.now.mono_ms, may_read && self.wants_bytes(connection));
        match self.wire.keep_alive.check(now_ms, is_reading) {
            Verdict::Dead => self.wire.end(Ending::Fault("it has been silent for too long".into())),
            Verdict::SendKeepAlive if self.wire.own_frames.is_empty() => {
                self.dialect.write_keep_alive(&mut self.wire.own_frames)
            }
            _ => {}
        }
        let overdue = self.wire.ultimatum.take_if(|(deadline_ms, _)| *deadline_ms <= now_ms);
        if let Some((_, cause)) = overdue.filter(|_| !connection.is_logged_in()) {
            self.wire.end(Ending::Fault(cause.into()));
        }
    }

    /// Follows each [`Self::flush`] once the socket is gone, until the connection has finished.
    pub fn wind_up(&mut self, connection: &mut Connection, context: &mut Context) {
        if !self.has_backlog() && !mem::replace(&mut self.is_closed, true) {
            self.dialect.handle_closed(&mut self.wire, connection, context);
        }
        connection.wind_up(self.has_backlog(), context);
    }

    /// When [`Self::flush`] must next be called, on the monotonic clock.
    pub fn deadline_ms(&self) -> Option<u64> {
        let ultimatum_ms = self.wire.ultimatum.map(|(deadline_ms, _)| deadline_ms);
        [ultimatum_ms, self.wire.keep_alive.deadline_ms(), self.dialect.deadline_ms()].into_iter().flatten().min()
    }

    /// Why the socket is to be closed.
    pub fn ending(&self) -> Option<&Ending> {
        self.wire.ending()
    }

    /// Whether commands that the client has sent are still to be run.
    pub fn has_backlog(&self) -> bool {
        !self.stalled.is_empty() && self.ending().is_none()
    }

    /// Whether writing has left something for [`Self::flush`] to do.
    pub fn needs_flush(&self) -> bool {
        self.dialect.needs_flush() || self.ending().is_some() || !self.stalled.is_empty()
    }

    pub fn has_output(&self, connection: &Connection) -> bool {
        match &self.websocket {
            Some(websocket) if websocket.is_closed() => websocket.unwritten_bytes() > 0,
            Some(_) if self.ending().is_some() => true,
            _ => self.own_bytes() > 0 || self.dialect.has_output(connection),
        }
    }

    /// Appends frames to `out` until it holds `enough` bytes, or there are no more.
    #[inline]
    pub fn write_output(&mut self, out: &mut Vec<u8>, enough: usize, connection: &mut Connection, now: Now) {
        let start = out.len();
        if let Some(mut websocket) = self.websocket.take() {
            let mut frames = Vec::new();
            if !websocket.is_closed() {
                self.write_frames(&mut frames, enough, connection, now);
            }
            websocket.wrap(&frames, &*self.dialect, &self.wire, out);
            self.websocket = Some(websocket);
        } else {
            self.write_frames(out, enough, connection, now);
        }
        self.wire.keep_alive.has_written |= out.len() > start;
    }

    #[inline]
    fn write_frames(&mut self, out: &mut Vec<u8>, enough: usize, connection: &mut Connection, now: Now) {
        out.append(&mut mem::take(&mut self.wire.own_frames));
        self.dialect.write_output(out, enough, &mut self.wire, connection, now);
        out.append(&mut mem::take(&mut self.wire.own_frames));
    }
}
