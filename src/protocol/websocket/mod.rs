//! WebSocket, as a wrapper around the byte stream of any protocol.
//!
//! Text and binary messages alike are pieces of the client's stream. The protocol says how its own output is cut
//! into messages.

mod upgrade;

use std::io::{self, Read, Write};

use bytes::Bytes;
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};
use tungstenite::protocol::{Role, WebSocketConfig, WebSocketContext};
use tungstenite::{Error, Message};

pub(super) use self::upgrade::upgrade;
use super::{Dialect, Ending, Wire};
use crate::client::{Connection, Context};

/// Each socket keeps a buffer of this size.
const READ_BYTES: usize = 4096;

pub(super) struct WebSocket {
    context: WebSocketContext,
    /// The answer to the upgrade, pongs, and the answer to a close.
    replies: Vec<u8>,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    /// The broker's close will give this reason.
    Broken(CloseCode),
    Closed,
}

/// Stands in for the socket.
pub struct Buffers<'a, 'b> {
    pub input: &'a mut &'b [u8],
    pub output: &'a mut Vec<u8>,
}

impl Read for Buffers<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.input.is_empty() { Err(io::ErrorKind::WouldBlock.into()) } else { self.input.read(buffer) }
    }
}

impl Write for Buffers<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.output.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl WebSocket {
    pub fn new(response: Vec<u8>) -> Self {
        let config = WebSocketConfig::default().read_buffer_size(READ_BYTES).write_buffer_size(0);
        Self { context: WebSocketContext::new(Role::Server, Some(config)), replies: response, state: State::Open }
    }

    /// The payload of the next message. `None` means that `input` is used up, or that no more will come.
    pub fn read(
        &mut self,
        input: &mut &[u8],
        wire: &mut Wire,
        connection: &Connection,
        context: &Context,
    ) -> Option<Bytes> {
        // A client need not wait for the outcome of its login.
        let is_known = connection.is_logged_in() || connection.is_stalled();
        let limit = wire.bytes_max(is_known, context);
        self.context.set_config(|config| (config.max_frame_size, config.max_message_size) = (Some(limit), Some(limit)));
        let buffers = &mut Buffers { input, output: &mut self.replies };
        while self.state == State::Open && wire.ending().is_none() {
            match self.context.read(buffers) {
                Ok(message @ (Message::Text(_) | Message::Binary(_))) => return Some(message.into_data()),
                Ok(Message::Close(_)) => {
                    // Writes the answer, and then reports that the socket is closed.
                    _ = self.context.flush(buffers);
                    self.state = State::Closed;
                }
                Ok(_) => {}
                Err(Error::Io(_)) => break,
                Err(error) => {
                    self.state = State::Broken(match error {
                        Error::Capacity(_) => CloseCode::Size,
                        Error::Utf8(_) => CloseCode::Invalid,
                        _ => CloseCode::Protocol,
                    });
                    wire.end(Ending::Fault(format!("{:?}", error.to_string())));
                }
            }
        }
        None
    }

    /// Whether no more messages may go either way.
    pub fn is_closed(&self) -> bool {
        self.state == State::Closed
    }

    pub fn unwritten_bytes(&self) -> usize {
        self.replies.len()
    }

    /// Appends what `dialect` has written as messages, and a close if the wire has ended.
    pub fn wrap(&mut self, mut written: &[u8], dialect: &dyn Dialect, wire: &Wire, out: &mut Vec<u8>) {
        out.append(&mut std::mem::take(&mut self.replies));
        while !written.is_empty() {
            let (length, is_text) = dialect.first_message(written);
            let payload = written.split_off(..length).expect("a message lies within what was written");
            write_frame(out, OpCode::Data(if is_text { Data::Text } else { Data::Binary }), payload);
        }
        let code = match (self.state, wire.ending()) {
            (State::Closed, _) | (_, None) => return,
            (State::Broken(code), _) => code,
            (State::Open, Some(Ending::Goodbye)) => CloseCode::Normal,
            (State::Open, Some(Ending::Fault(_))) => CloseCode::Policy,
        };
        write_frame(out, OpCode::Control(Control::Close), &u16::from(code).to_be_bytes());
        self.state = State::Closed;
    }
}

/// Straight into `out`, so that an idle socket keeps no buffer the size of its largest message.
fn write_frame(out: &mut Vec<u8>, opcode: OpCode, payload: &[u8]) {
    let header = FrameHeader { opcode, ..FrameHeader::default() };
    header.format(payload.len() as u64, out).expect("a vector takes every write");
    out.extend_from_slice(payload);
}
