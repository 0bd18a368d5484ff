//! One connection: its socket, and the part that it plays.

use std::io::{self, ErrorKind};

use foldhash::HashSet;

use super::Error;
use super::latency::Latencies;
use super::ledger::Ledger;
use super::stamp::{Clock, Glance, Stamp};
use super::stream::{Input, Scratch, Stream};
use crate::message::schema::VERSION_NEWEST_LAYOUT;
use crate::protocol::openwire::peer::{Dispatch, Endpoint, Incoming, Peer, Request};
use crate::protocol::sized_frames::Splitter;

/// A link's first producer and first consumer, in its one session.
pub const ENDPOINT: Endpoint = Endpoint { session: 1, value: 1 };
/// Above the largest body, and below what the start of a line of text reads as.
pub const FRAME_BYTES_MAX: usize = (1 << 30) + (1 << 20);

/// What the links of a run share.
pub struct Tally {
    pub clock: Clock,
    /// When the bytes in hand were read, or when the sends in hand are made.
    pub now_ns: u64,
    /// When the load began, for as long as producers may send.
    pub sending_since_ns: Option<u64>,
    pub ledger: Ledger,
    pub latencies: Latencies,
    /// What the rate is made of: deliveries, or confirmed sends in a run without consumers.
    pub completed: u64,
    pub unanswered: u64,
    pub first_delivery_ns: Option<u64>,
    /// When the broker last answered or delivered.
    pub progress_ns: u64,
}

impl Tally {
    #[inline]
    pub fn note_delivery(&mut self, consumer: u16, stamp: Stamp) {
        self.ledger.note_delivered(consumer, stamp);
        self.first_delivery_ns.get_or_insert(self.now_ns);
        self.note_completed(stamp.due_ns, 1);
    }

    #[inline]
    pub fn note_completed(&mut self, due_ns: u64, count: u64) {
        self.completed += count;
        self.latencies.record(due_ns, self.now_ns);
    }
}

/// What a role needs before it can send again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// Something from, or room in, its own socket.
    Socket,
    /// Deliveries on other links.
    Deliveries,
    Until(u64),
    Nothing,
}

/// The defaults are those of a link that only holds things open.
pub trait Role {
    /// Otherwise the role logs in by itself, and reads in [`Self::handle_bytes`].
    fn speaks_openwire(&self) -> bool {
        true
    }

    fn handle_bytes(&mut self, _: &[u8], _: &mut Conversation, _: &mut Tally) -> Result<(), Error> {
        Ok(())
    }

    fn open(&mut self, _: &mut Conversation, _: &mut Tally) {}

    /// Called only when earlier output has all been written.
    fn produce(&mut self, _: &mut Conversation, _: &mut Tally) -> Wait {
        Wait::Socket
    }

    fn handle_reply(&mut self, _: &mut Tally) {}

    fn handle_message(
        &mut self,
        _consumer: Endpoint,
        _: Glance<'_>,
        _: &mut Conversation,
        _: &mut Tally,
    ) -> Result<(), Error> {
        Ok(())
    }

    fn handle_pull_timeout(&mut self, _consumer: Endpoint, _: &mut Peer) -> Result<(), Error> {
        Ok(())
    }

    fn keep_alive(&mut self, conversation: &mut Conversation) {
        conversation.peer.tell(Request::KeepAlive);
    }

    fn close(&mut self, _: &mut Conversation, _: &mut Tally) {}

    /// The last thing written. It gets no reply.
    fn say_goodbye(&mut self, conversation: &mut Conversation) {
        conversation.peer.tell(Request::Shutdown);
    }
}

pub struct Idle;

impl Role for Idle {}

/// A peer, and the replies that it is owed.
pub struct Conversation {
    pub peer: Peer,
    pub unanswered: u32,
    may_fail: HashSet<i32>,
}

impl Conversation {
    pub fn ask(&mut self, request: Request<'_>, tally: &mut Tally) {
        self.peer.ask(request);
        self.expect_reply(tally);
    }

    /// For removing what may not exist: a refusal is as good as a receipt.
    pub fn attempt(&mut self, request: Request<'_>, tally: &mut Tally) {
        self.may_fail.insert(self.peer.ask(request));
        self.expect_reply(tally);
    }

    #[inline]
    pub fn expect_reply(&mut self, tally: &mut Tally) {
        self.unanswered += 1;
        tally.unanswered += 1;
    }

    /// Those beyond what is owed are ignored.
    #[inline]
    pub fn note_replies(&mut self, count: u32, role: &mut dyn Role, tally: &mut Tally) {
        for _ in 0..count.min(self.unanswered) {
            self.unanswered -= 1;
            tally.unanswered -= 1;
            role.handle_reply(tally);
        }
    }
}

pub struct Link {
    stream: Stream,
    splitter: Splitter,
    written_bytes: usize,
    pub may_read: bool,
    pub may_write: bool,
    /// Once the broker has hung up, a short read no longer shows that there is nothing more to learn.
    pub is_hung_up: bool,
    pub conversation: Conversation,
    pub role: Box<dyn Role>,
}

impl Link {
    pub fn new(stream: Stream, peer: Peer, role: Box<dyn Role>) -> Self {
        let conversation = Conversation { peer, unanswered: 0, may_fail: HashSet::default() };
        let (may_read, may_write, is_hung_up) = (false, true, false);
        Self {
            stream,
            splitter: Splitter::default(),
            written_bytes: 0,
            may_read,
            may_write,
            is_hung_up,
            conversation,
            role,
        }
    }

    /// Reads once and writes once, so that no link starves another.
    pub fn serve(&mut self, scratch: &mut Scratch, tally: &mut Tally) -> Result<Wait, Error> {
        if self.may_read {
            self.read(scratch, tally)?;
        }
        let mut wait = Wait::Nothing;
        if self.conversation.peer.output.is_empty() {
            wait = self.role.produce(&mut self.conversation, tally);
        }
        self.write()?;
        Ok(match (self.may_read, self.may_write) {
            (true, _) => Wait::Nothing,
            (false, false) => Wait::Socket,
            (false, true) if self.conversation.peer.output.is_empty() => wait,
            (false, true) => Wait::Nothing,
        })
    }

    pub fn write(&mut self) -> Result<(), Error> {
        match self.may_write.then(|| self.write_once()) {
            Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => self.may_write = false,
            result => _ = result.transpose()?,
        }
        Ok(())
    }

    fn write_once(&mut self) -> io::Result<()> {
        let output = &mut self.conversation.peer.output;
        if !output.is_empty() {
            self.written_bytes += self.stream.write(&output[self.written_bytes..])?;
        }
        if self.written_bytes == output.len() {
            self.written_bytes = 0;
            output.clear();
        }
        self.stream.flush()
    }

    fn read(&mut self, scratch: &mut Scratch, tally: &mut Tally) -> Result<(), Error> {
        let Input { bytes: mut input, may_have_more } = self.stream.read(scratch)?.ok_or(Error::Closed)?;
        self.may_read = may_have_more || self.is_hung_up;
        tally.now_ns = tally.clock.now_ns();
        if !self.role.speaks_openwire() {
            return self.role.handle_bytes(input, &mut self.conversation, tally);
        }
        while let Some(frame) = self.splitter.next(&mut input, FRAME_BYTES_MAX)? {
            self.handle(Incoming::decode(&frame)?, tally)?;
        }
        Ok(())
    }

    #[inline]
    fn handle(&mut self, incoming: Incoming<'_>, tally: &mut Tally) -> Result<(), Error> {
        match incoming {
            Incoming::Dispatch(Dispatch { consumer, encoded: Some(encoded), .. }) => {
                self.role.handle_message(consumer, Glance::at(encoded)?, &mut self.conversation, tally)?;
            }
            Incoming::Dispatch(Dispatch { consumer, .. }) => {
                return self.role.handle_pull_timeout(consumer, &mut self.conversation.peer);
            }
            Incoming::Done { .. } | Incoming::Vote { .. } => self.handle_reply(tally),
            Incoming::Refused { command, .. } if self.conversation.may_fail.remove(&command) => {
                self.handle_reply(tally);
            }
            Incoming::Refused { exception, .. } | Incoming::Error(exception) => {
                return Err(Error::Refused(exception.to_string()));
            }
            Incoming::Handshake(offer) if offer.version < VERSION_NEWEST_LAYOUT => {
                return Err(Error::Version(offer.version));
            }
            _ => return Ok(()),
        }
        tally.progress_ns = tally.now_ns;
        Ok(())
    }

    fn handle_reply(&mut self, tally: &mut Tally) {
        self.conversation.note_replies(1, self.role.as_mut(), tally);
    }
}
