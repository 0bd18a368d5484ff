//! Carries a link's bytes in binary WebSocket messages, which need not end where its frames do.

use std::io::{self, Read, Write};

use tungstenite::protocol::{Role, WebSocketConfig, WebSocketContext};
use tungstenite::{Bytes, ClientRequestBuilder, Error, Message};

use crate::protocol::websocket::Buffers;

/// Half of what Jetty, and so ActiveMQ, accepts.
const MESSAGE_BYTES_MAX: usize = 32 << 10;

pub struct WebSocket {
    context: WebSocketContext,
    pub unsent: Vec<u8>,
}

impl WebSocket {
    /// The socket must still block. No byte is read past the upgrade, because the client is the first to speak.
    pub fn upgrade(socket: impl Read + Write, address: &str, subprotocol: &str) -> io::Result<Self> {
        let uri = format!("ws://{address}/").parse().map_err(io::Error::other)?;
        let request = ClientRequestBuilder::new(uri).with_sub_protocol(subprotocol);
        tungstenite::client(request, socket).map_err(|error| io::Error::other(error.to_string()))?;
        let config = WebSocketConfig::default().write_buffer_size(0).max_frame_size(None).max_message_size(None);
        Ok(Self { context: WebSocketContext::new(Role::Client, Some(config)), unsent: Vec::new() })
    }

    pub fn wrap(&mut self, bytes: &[u8]) -> io::Result<()> {
        let buffers = &mut Buffers { input: &mut [].as_slice(), output: &mut self.unsent };
        let mut messages = bytes.chunks(MESSAGE_BYTES_MAX).map(|piece| Message::Binary(Bytes::copy_from_slice(piece)));
        messages.try_for_each(|message| self.context.write(buffers, message)).map_err(io::Error::other)
    }

    /// Replaces `payloads` with those of the messages that `input` completes.
    pub fn unwrap(&mut self, mut input: &[u8], payloads: &mut Vec<u8>) -> io::Result<()> {
        let buffers = &mut Buffers { input: &mut input, output: &mut self.unsent };
        payloads.clear();
        loop {
            match self.context.read(buffers) {
                Ok(Message::Binary(payload)) => payloads.extend_from_slice(&payload),
                Ok(_) => {}
                Err(Error::Io(_)) => return Ok(()),
                Err(error) => return Err(io::Error::other(error)),
            }
        }
    }
}
