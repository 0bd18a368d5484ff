//! What a protocol supplies to a [`super::Session`].

use super::{Wire, openwire};
use crate::client::{Connection, Context, Now};
use crate::config::Protocol;

/// One socket's state in one protocol. It is `Send` because sockets move between cores.
pub trait Dialect: Send {
    /// Takes bytes off the front of `input`, which is not empty, and runs at most one command that may stall the
    /// connection. It keeps a partial frame itself. For bad input it says its protocol's error and ends the wire.
    fn read_frame(&mut self, input: &mut &[u8], wire: &mut Wire, connection: &mut Connection, context: &mut Context);

    /// Appends the connection's outputs to `out` until it holds `enough` bytes, or there are no more. The socket may
    /// be on its way to another core, so a command that follows from writing, such as an automatic ack, waits for
    /// [`Self::flush`].
    fn write_output(
        &mut self,
        out: &mut Vec<u8>,
        enough: usize,
        wire: &mut Wire,
        connection: &mut Connection,
        now: Now,
    );

    /// How much it keeps of frames and messages whose end has not come.
    fn partial_bytes(&self) -> usize {
        0
    }

    /// Whether writing has left something for [`Self::flush`] to do.
    fn needs_flush(&self) -> bool {
        false
    }

    /// Appends a frame that only shows that the broker is alive. See [`Wire::watch_idleness`].
    fn write_keep_alive(&self, _out: &mut Vec<u8>) {}

    /// Whether [`Self::write_output`] has work.
    fn has_output(&self, connection: &Connection) -> bool {
        connection.has_output()
    }

    /// Whether the client's next frames must wait. A stall must also end if the socket is gone, and nothing is written.
    #[inline]
    fn is_stalled(&self, connection: &Connection) -> bool {
        connection.is_stalled()
    }

    /// Comes after each round of bytes and events, and at [`Self::deadline_ms`].
    fn flush(&mut self, _wire: &mut Wire, _connection: &mut Connection, _context: &mut Context) {}

    /// On the monotonic clock.
    fn deadline_ms(&self) -> Option<u64> {
        None
    }

    /// Comes once, when the socket is gone and its last frame has been read, just before the connection is closed.
    fn handle_closed(&mut self, _wire: &mut Wire, _connection: &mut Connection, _context: &mut Context) {}

    /// How many of the bytes that this protocol has written go into the next WebSocket message, and whether as text.
    fn first_message(&self, written: &[u8]) -> (usize, bool) {
        (written.len(), false)
    }

    /// Leaves in `input` what a stall holds up. No protocol replaces this: it is here so that one dynamic call
    /// covers a whole read.
    fn read_frames(&mut self, input: &mut &[u8], wire: &mut Wire, connection: &mut Connection, context: &mut Context) {
        while wire.ending().is_none() && !input.is_empty() && !self.is_stalled(connection) {
            self.read_frame(input, wire, connection, context);
        }
    }
}

/// `None` for a choice that only carries another protocol.
pub(super) fn start(protocol: Protocol, wire: &mut Wire, context: &Context) -> Option<Box<dyn Dialect>> {
    wire.protocol = protocol;
    Some(match protocol {
        Protocol::OpenWire => Box::new(openwire::OpenWire::new(wire, context)),

        Protocol::Stomp => Box::new(super::stomp::Stomp::new()),

        Protocol::Mqtt => Box::new(super::mqtt::Mqtt::default()),

        Protocol::Amqp => Box::<super::amqp::Amqp>::default(),

        Protocol::WebSocket | Protocol::Auto => return None,
    })
}
