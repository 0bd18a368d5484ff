//! A link's socket, with or without TLS and WebSocket. Once connected, it never blocks.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;

use mio::net::TcpStream;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection};

use super::websocket::WebSocket;

const READ_BYTES: usize = 256 << 10;
/// As much as is encrypted for one write.
const UNSENT_BYTES_MAX: usize = 256 << 10;

/// What one read passes through. All links share it.
pub struct Scratch {
    read: Vec<u8>,
    decrypted: Vec<u8>,
    unwrapped: Vec<u8>,
}

impl Default for Scratch {
    fn default() -> Self {
        Self { read: vec![0; READ_BYTES], decrypted: Vec::new(), unwrapped: Vec::new() }
    }
}

/// What one read has brought.
#[derive(Default)]
pub struct Input<'a> {
    pub bytes: &'a [u8],
    pub may_have_more: bool,
}

pub struct Stream {
    pub transport: Transport,
    websocket: Option<Box<WebSocket>>,
}

pub struct Transport {
    pub socket: TcpStream,
    tls: Option<Box<ClientConnection>>,
}

impl Stream {
    /// Completes the TLS handshake, and with a `subprotocol` the WebSocket's upgrade, before it returns.
    pub fn connect(address: &str, tls: Option<&Arc<ClientConfig>>, subprotocol: Option<&str>) -> io::Result<Self> {
        let mut socket = std::net::TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        let shake_hands = |config: &Arc<ClientConfig>| -> io::Result<_> {
            let host = address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
            let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
            let mut session = ClientConnection::new(config.clone(), name).map_err(io::Error::other)?;
            session.set_buffer_limit(Some(UNSENT_BYTES_MAX));
            session.complete_io(&mut socket)?;
            Ok(Box::new(session))
        };
        let mut tls = tls.map(shake_hands).transpose()?;
        let upgrade = |subprotocol| match tls.as_deref_mut() {
            Some(session) => WebSocket::upgrade(rustls::Stream::new(session, &mut socket), address, subprotocol),
            None => WebSocket::upgrade(&mut socket, address, subprotocol),
        };
        let websocket = subprotocol.map(upgrade).transpose()?.map(Box::new);
        socket.set_nonblocking(true)?;
        Ok(Self { transport: Transport { socket: TcpStream::from_std(socket), tls }, websocket })
    }

    /// Reads the socket once. `None` means that the broker has closed it.
    pub fn read<'a>(&mut self, scratch: &'a mut Scratch) -> io::Result<Option<Input<'a>>> {
        let count = match self.transport.socket.read(&mut scratch.read) {
            Ok(0) => return Ok(None),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(Some(Input::default())),
            result => result?,
        };
        let mut bytes = &scratch.read[..count];
        if let Some(session) = &mut self.transport.tls {
            decrypt(session, bytes, &mut scratch.decrypted)?;
            bytes = &scratch.decrypted;
        }
        if let Some(websocket) = &mut self.websocket {
            websocket.unwrap(bytes, &mut scratch.unwrapped)?;
            bytes = &scratch.unwrapped;
        }
        Ok(Some(Input { bytes, may_have_more: count == READ_BYTES }))
    }

    /// Returns how much of `bytes` it has taken. With TLS or WebSocket, they go out at the next [`Self::flush`].
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.websocket {
            Some(websocket) if websocket.unsent.is_empty() => websocket.wrap(bytes).map(|()| bytes.len()),
            Some(_) => Ok(0),
            None => self.transport.write(bytes),
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.transport.flush()?;
        while let Some(websocket) = self.websocket.as_mut().filter(|websocket| !websocket.unsent.is_empty()) {
            let count = self.transport.write(&websocket.unsent)?;
            websocket.unsent.drain(..count);
            self.transport.flush()?;
        }
        Ok(())
    }
}

impl Write for Transport {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(session) => session.writer().write(bytes),
            None => self.socket.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        while let Some(session) = self.tls.as_mut().filter(|session| session.wants_write()) {
            session.write_tls(&mut self.socket)?;
        }
        Ok(())
    }
}

/// Replaces `plain` with the text of the records that `bytes` complete.
fn decrypt(session: &mut ClientConnection, mut bytes: &[u8], plain: &mut Vec<u8>) -> io::Result<()> {
    plain.clear();
    while !bytes.is_empty() && session.read_tls(&mut bytes)? > 0 {
        session.process_new_packets().map_err(io::Error::other)?;
        match session.reader().read_to_end(plain) {
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
