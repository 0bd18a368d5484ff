//! A link's socket, with or without TLS. Either way it never blocks.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;

use mio::net::TcpStream;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection};

/// As much as is encrypted for one write.
const UNSENT_BYTES_MAX: usize = 256 << 10;

pub struct Stream {
    pub socket: TcpStream,
    tls: Option<Box<ClientConnection>>,
}

impl Stream {
    /// Completes the TLS handshake before it returns.
    pub fn connect(address: &str, tls: Option<&Arc<ClientConfig>>) -> io::Result<Self> {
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
        let tls = tls.map(shake_hands).transpose()?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket: TcpStream::from_std(socket), tls })
    }

    /// Reads the socket once, into `buffer`. With TLS, what that completes is decrypted into `plain`.
    /// Returns how much was read, and the bytes for the protocol.
    pub fn read<'a>(&mut self, buffer: &'a mut [u8], plain: &'a mut Vec<u8>) -> io::Result<(usize, &'a [u8])> {
        let count = self.socket.read(buffer)?;
        let mut bytes = &buffer[..count];
        let Some(session) = &mut self.tls else { return Ok((count, bytes)) };
        plain.clear();
        while !bytes.is_empty() && session.read_tls(&mut bytes)? > 0 {
            session.process_new_packets().map_err(io::Error::other)?;
            match session.reader().read_to_end(plain) {
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                _ => {}
            }
        }
        Ok((count, plain))
    }

    /// Returns how much of `bytes` it has taken. With TLS, they go out at the next [`Self::flush`].
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(session) => session.writer().write(bytes),
            None => self.socket.write(bytes),
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        while let Some(session) = self.tls.as_mut().filter(|session| session.wants_write()) {
            session.write_tls(&mut self.socket)?;
        }
        Ok(())
    }
}
