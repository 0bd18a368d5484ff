//! TLS as a filter between a socket's bytes and its protocol's. It is part of the socket, and moves with it.

use std::io::{self, BufRead, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use rustls::{ServerConfig, ServerConnection};

use crate::security::tls;

/// No more than this is encrypted ahead of what the socket has taken.
const UNSENT_BYTES_MAX: usize = 256 << 10;

pub struct Tls {
    session: ServerConnection,
    peer: SocketAddr,
}

pub enum Input<'a> {
    /// The handshake is complete. With the subject of the client's certificate, if it sent one.
    Secured(Option<String>),
    Bytes(&'a [u8]),
}

impl Tls {
    pub fn new(config: Arc<ServerConfig>, peer: SocketAddr) -> Result<Self, rustls::Error> {
        let mut session = ServerConnection::new(config)?;
        session.set_buffer_limit(Some(UNSENT_BYTES_MAX));
        Ok(Self { session, peer })
    }

    pub fn is_handshaking(&self) -> bool {
        self.session.is_handshaking()
    }

    pub fn has_unsent(&self) -> bool {
        self.session.wants_write()
    }

    /// Hands over all that `bytes` completes, so nothing waits here for a socket that will not be reported again.
    /// Returns whether the client may send more.
    pub fn decrypt(&mut self, mut bytes: &[u8], mut deliver: impl FnMut(Input)) -> bool {
        while !bytes.is_empty() {
            let was_handshaking = self.session.is_handshaking();
            let read = self.session.read_tls(&mut bytes).map_err(|error| error.to_string());
            let state =
                match read.and_then(|_| self.session.process_new_packets().map_err(|error| tls::explain(&error))) {
                    Ok(state) => state,
                    Err(cause) => {
                        tracing::warn!(peer = %self.peer, "closing a TLS connection: {cause}");
                        return false;
                    }
                };
            if was_handshaking && !self.session.is_handshaking() {
                let certificate = self.session.peer_certificates().and_then(<[_]>::first);
                deliver(Input::Secured(certificate.and_then(|certificate| tls::subject_of(certificate))));
            }
            let mut reader = self.session.reader();
            while let Ok(plain @ [_, ..]) = reader.fill_buf() {
                let count = plain.len();
                deliver(Input::Bytes(plain));
                reader.consume(count);
            }
            if state.peer_has_closed() {
                return false;
            }
        }
        true
    }

    /// Returns how much of `bytes` it has taken.
    pub fn encrypt(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.session.writer().write(bytes)
    }

    /// Fails with `WouldBlock` if the socket does not take everything.
    pub fn send(&mut self, mut stream: &TcpStream) -> io::Result<()> {
        while self.session.wants_write() {
            self.session.write_tls(&mut stream)?;
        }
        Ok(())
    }

    /// Sends the alert that says why, or that all is well, if the socket takes it.
    pub fn close(&mut self, stream: &TcpStream) {
        self.session.send_close_notify();
        _ = self.send(stream);
    }
}
