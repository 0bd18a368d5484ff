//! One core's sockets, and the bytes between them and its node.
//!
//! io_uring reports readiness, and the reads and writes are plain calls that never block. So one
//! buffer serves every socket, and the kernel holds nothing of a socket that moves to another core.
//! A socket is read once each time it is reported, which keeps busy sockets fair to each other and
//! spends no call on learning that one is empty.

use std::{
    collections::VecDeque,
    io::{self, Read, Write},
    net::TcpStream,
    sync::Arc,
    task::{Context, Waker},
};

use glommio::io::{PollState, PollableFd};

use super::{
    letter::{Inbox, Letter},
    port::Connection,
    tls::{Input, Tls},
};
use crate::node::{Node, Now, SocketId};

const READ_BUFFER_BYTES: usize = 256 << 10;

/// Reading stops for the round at this much, so that a crowd of senders cannot delay replies.
const ROUND_BYTES_MAX: usize = 1 << 20;

/// What a read costs besides its bytes, so that the bound also holds for many small reads.
const READ_COST_BYTES: usize = 4 << 10;

/// A step of a TLS handshake takes about as long as reading this much.
const HANDSHAKE_COST_BYTES: usize = 256 << 10;

pub struct Sockets {
    inbox: Arc<Inbox>,
    by_id: Vec<Option<Socket>>,
    /// These two may name sockets that have gone.
    readable: VecDeque<SocketId>,
    unwritten: VecDeque<SocketId>,
    buffer: Box<[u8]>,
}

struct Socket {
    reading: Flow,
    writing: Flow,
    on_readable: Waker,
    on_writable: Waker,
    tls: Option<Box<Tls>>,
    connection: PollableFd<Connection>,
}

/// The state of one direction of a socket.
enum Flow {
    /// The node wants no bytes, or has none to write.
    Idle,
    /// The kernel is yet to report the socket ready. Dropping the registration withdraws it.
    Waiting { _registration: PollState },
    /// The socket is in line.
    Due,
}

impl Socket {
    fn wait_until_readable(&mut self) {
        let mut registration = PollState::new();
        if self.connection.poll_readable(&mut Context::from_waker(&self.on_readable), &mut registration).is_ready() {
            self.on_readable.wake_by_ref();
        }
        self.reading = Flow::Waiting { _registration: registration };
    }

    fn wait_until_writable(&mut self) {
        let mut registration = PollState::new();
        if self.connection.poll_writable(&mut Context::from_waker(&self.on_writable), &mut registration).is_ready() {
            self.on_writable.wake_by_ref();
        }
        self.writing = Flow::Waiting { _registration: registration };
    }

    /// Writes until the node has no more or the socket is full.
    fn write(&mut self, id: SocketId, node: &mut Node) -> io::Result<()> {
        self.writing = Flow::Idle;
        let stream = &self.connection.get_ref().stream;
        let result = match &mut self.tls {
            Some(tls) => write_encrypted(tls, stream, id, node),
            None => write_plain(stream, id, node),
        };
        match result {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.wait_until_writable(),
            result => result?,
        }
        Ok(())
    }

    /// Hands the node what has been read. Returns whether the client may send more.
    fn deliver(&mut self, bytes: &[u8], id: SocketId, node: &mut Node, now: Now) -> bool {
        let Some(tls) = &mut self.tls else {
            node.handle_bytes(id, bytes, now);
            return true;
        };
        let is_open = tls.decrypt(bytes, |input| match input {
            Input::Secured(subject) => node.handle_secured(id, subject),
            Input::Bytes(plain) => node.handle_bytes(id, plain, now),
        });
        if !is_open {
            tls.close(&self.connection.get_ref().stream);
        }
        is_open
    }
}

fn write_plain(mut stream: &TcpStream, id: SocketId, node: &mut Node) -> io::Result<()> {
    while let output @ [_, ..] = node.output(id) {
        let (length, count) = (output.len(), stream.write(output)?);
        node.handle_written(id, count);
        if count < length {
            return Err(io::ErrorKind::WouldBlock.into());
        }
    }
    Ok(())
}

fn write_encrypted(tls: &mut Tls, stream: &TcpStream, id: SocketId, node: &mut Node) -> io::Result<()> {
    tls.send(stream)?;
    while !tls.is_handshaking()
        && let output @ [_, ..] = node.output(id)
    {
        let count = tls.encrypt(output)?;
        node.handle_written(id, count);
        tls.send(stream)?;
    }
    Ok(())
}

impl Sockets {
    pub fn new(inbox: Arc<Inbox>) -> Self {
        let buffer = vec![0; READ_BUFFER_BYTES].into();
        Self { inbox, by_id: Vec::new(), readable: VecDeque::new(), unwritten: VecDeque::new(), buffer }
    }

    pub fn insert(&mut self, id: SocketId, mut connection: Connection) -> io::Result<()> {
        if self.by_id.len() <= id.0 {
            self.by_id.resize_with(id.0 + 1, || None);
        }
        self.by_id[id.0] = Some(Socket {
            reading: Flow::Idle,
            writing: Flow::Idle,
            on_readable: self.inbox.waker(move || Letter::Readable(id)),
            on_writable: self.inbox.waker(move || Letter::Writable(id)),
            tls: connection.tls.take(),
            connection: PollableFd::new(connection)?,
        });
        self.resume_reading(id);
        self.queue_write(id);
        Ok(())
    }

    pub fn remove(&mut self, id: SocketId) -> Option<Connection> {
        let socket = self.by_id[id.0].take()?;
        let mut connection = socket.connection.into_inner();
        connection.tls = socket.tls;
        Some(connection)
    }

    /// Writes what goes without waiting, and closes the socket.
    pub fn close(&mut self, id: SocketId, node: &mut Node, now: Now) {
        let Some(mut socket) = self.by_id[id.0].take() else { return };
        if socket.write(id, node).is_ok() {
            socket.tls.iter_mut().for_each(|tls| tls.close(&socket.connection.get_ref().stream));
            // Unread input would turn the close into a reset, which discards the last words.
            _ = (&socket.connection.get_ref().stream).read(&mut self.buffer);
        }
        node.handle_closed(id, now);
    }

    pub fn resume_reading(&mut self, id: SocketId) {
        if let Some(socket @ Socket { reading: Flow::Idle, .. }) = &mut self.by_id[id.0] {
            socket.wait_until_readable();
        }
    }

    pub fn handle_readable(&mut self, id: SocketId) {
        if let Some(Socket { reading: reading @ Flow::Waiting { .. }, .. }) = &mut self.by_id[id.0] {
            *reading = Flow::Due;
            self.readable.push_back(id);
        }
    }

    pub fn has_readable(&self) -> bool {
        !self.readable.is_empty()
    }

    /// Gives the node one round's bytes, from the sockets that have waited longest. Returns about how many.
    pub fn read_round(&mut self, node: &mut Node, now: Now) -> usize {
        let mut round_bytes = 0;
        while round_bytes < ROUND_BYTES_MAX
            && let Some(id) = self.readable.pop_front()
        {
            round_bytes += READ_COST_BYTES + self.read(id, node, now);
        }
        round_bytes
    }

    fn read(&mut self, id: SocketId, node: &mut Node, now: Now) -> usize {
        let Some(socket @ Socket { reading: Flow::Due, .. }) = &mut self.by_id[id.0] else { return 0 };
        socket.reading = Flow::Idle;
        if !node.wants_bytes(id) {
            return 0;
        }
        let was_handshaking = socket.tls.as_ref().is_some_and(|tls| tls.is_handshaking());
        let count = match (&socket.connection.get_ref().stream).read(&mut self.buffer) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
            Ok(count @ 1..) if socket.deliver(&self.buffer[..count], id, node, now) => count,
            _ => {
                self.lose(id, node, now);
                return 0;
            }
        };
        if node.wants_bytes(id) {
            socket.wait_until_readable();
        }
        if was_handshaking || socket.tls.as_ref().is_some_and(|tls| tls.has_unsent()) {
            self.queue_write(id);
        }
        if was_handshaking { count.max(HANDSHAKE_COST_BYTES) } else { count }
    }

    /// Notes that the node has output. A socket that is full goes on waiting.
    pub fn queue_write(&mut self, id: SocketId) {
        if let Some(Socket { writing: writing @ Flow::Idle, .. }) = &mut self.by_id[id.0] {
            *writing = Flow::Due;
            self.unwritten.push_back(id);
        }
    }

    pub fn queued_write_count(&self) -> usize {
        self.unwritten.len()
    }

    pub fn handle_writable(&mut self, id: SocketId, node: &mut Node, now: Now) {
        if let Some(socket @ Socket { writing: Flow::Waiting { .. }, .. }) = &mut self.by_id[id.0]
            && socket.write(id, node).is_err()
        {
            self.lose(id, node, now);
        }
    }

    /// Does the queued writes, and returns whether one of them lost its socket.
    pub fn write_round(&mut self, node: &mut Node, now: Now) -> bool {
        let mut has_lost = false;
        while let Some(id) = self.unwritten.pop_front() {
            if let Some(socket @ Socket { writing: Flow::Due, .. }) = &mut self.by_id[id.0]
                && socket.write(id, node).is_err()
            {
                self.lose(id, node, now);
                has_lost = true;
            }
        }
        has_lost
    }

    fn lose(&mut self, id: SocketId, node: &mut Node, now: Now) {
        self.by_id[id.0] = None;
        node.handle_closed(id, now);
    }
}
