//! Producers and consumers that speak STOMP, MQTT or AMQP. The run is still set up and cleared over OpenWire.
//!
//! A [`Dialect`] only writes and reads frames. The pace, the window and the accounts are the same for all of them.

mod amqp;
mod mqtt;
mod stomp;

use std::collections::VecDeque;

use super::Error;
use super::link::{Conversation, Role, Tally, Wait};
use super::network::Target;
use super::producer::Pace;
use super::stamp::{STAMP_BYTES, Stamp};
use super::template;
use super::workload::{AckMode, Workload};
use crate::message::Destination;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Stomp,
    Mqtt,
    Amqp,
}

impl Protocol {
    /// Refuses what its producers and consumers cannot do.
    pub fn check(self, load: &Workload) -> Result<(), &'static str> {
        let is_plain = matches!(load.ack, AckMode::Range | AckMode::Each)
            && (load.span, load.transaction, load.groups, load.strand_every, load.expiration_ms) == (1, 0, 0, 0, 0)
            && load.delay.is_none()
            && !load.is_failover;
        match self {
            _ if !is_plain => Err("--stomp, --mqtt and --amqp run only plain sends, with --ack range or each"),
            Self::Stomp => stomp::check(load),
            Self::Mqtt => mqtt::check(load),
            Self::Amqp => amqp::check(load),
        }
    }

    /// Its name in a WebSocket's upgrade.
    pub fn subprotocol(self) -> Result<&'static str, &'static str> {
        match self {
            Self::Stomp => {
                Err("--websocket needs --mqtt or --amqp: STOMP's messages are text there, and bodies are not")
            }
            Self::Mqtt => Ok("mqtt"),
            Self::Amqp => Ok("amqp"),
        }
    }

    pub fn role(self, part: Part) -> Box<dyn Role> {
        match self {
            Self::Stomp => Box::new(Client::<stomp::Stomp>::new(part)),
            Self::Mqtt => Box::new(Client::<mqtt::Mqtt>::new(part)),
            Self::Amqp => Box::new(Client::<amqp::Amqp>::new(part)),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Producer,
    Consumer,
}

/// What one connection is to do.
pub struct Part {
    workload: Workload,
    side: Side,
    index: u16,
    destination: Destination,
    user: Option<String>,
    password: Option<String>,
}

impl Part {
    pub fn new(workload: &Workload, side: Side, index: u16, target: &Target) -> Self {
        let destination = match side {
            Side::Producer => workload.target_of(index, 0),
            Side::Consumer => workload.source_of(index, 0),
        };
        let (user, password) = (target.user.clone(), target.password.clone());
        Self { workload: workload.clone(), side, index, destination, user, password }
    }

    fn wants_receipts(&self) -> bool {
        self.workload.window > 0
    }

    /// How many messages one ack covers.
    fn ack_batch(&self) -> u16 {
        if self.workload.ack == AckMode::Each { 1 } else { self.workload.ack_batch }
    }
}

/// What a frame from the broker means for the run.
enum Event {
    Nothing,
    /// This many of the replies that are owed.
    Replies(u32),
    Delivery(Stamp),
}

trait Dialect: Default {
    /// Starts to log in. One reply is owed, and comes once the connection is ready for its part.
    fn open(&mut self, part: &Part, connection_id: &str, out: &mut Vec<u8>);

    /// Takes the next frame off `input`, and answers it. `None` means that `input` is used up.
    fn read(&mut self, part: &Part, input: &mut &[u8], out: &mut Vec<u8>) -> Result<Option<Event>, Error>;

    /// Whether the protocol's own flow control allows a send.
    fn has_credit(&self) -> bool {
        true
    }

    /// One reply is owed if the part wants receipts.
    fn send(&mut self, part: &Part, body: &[u8], out: &mut Vec<u8>);

    /// Acknowledges what is left, and ends the subscription. One reply is owed.
    fn unsubscribe(&mut self, out: &mut Vec<u8>);

    fn keep_alive(&self, _: &mut Vec<u8>) {}

    fn say_goodbye(&self, out: &mut Vec<u8>);
}

struct Client<D> {
    dialect: D,
    part: Part,
    sender: Option<Sender>,
}

struct Sender {
    pace: Pace,
    body: Vec<u8>,
    /// When each was due.
    unconfirmed: VecDeque<u64>,
}

impl<D: Dialect> Client<D> {
    fn new(part: Part) -> Self {
        let sender = (part.side == Side::Producer).then(|| Sender {
            pace: Pace::new(&part.workload, part.index),
            body: template::body(&part.workload, part.index),
            unconfirmed: VecDeque::new(),
        });
        Self { dialect: D::default(), part, sender }
    }
}

impl<D: Dialect> Role for Client<D> {
    fn speaks_openwire(&self) -> bool {
        false
    }

    fn open(&mut self, conversation: &mut Conversation, tally: &mut Tally) {
        let mut login = Vec::new();
        self.dialect.open(&self.part, &conversation.peer.connection_id().to_str(), &mut login);
        // In place of OpenWire's handshake.
        conversation.peer.output = login;
        conversation.expect_reply(tally);
    }

    fn handle_bytes(
        &mut self,
        mut input: &[u8],
        conversation: &mut Conversation,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        while let Some(event) = self.dialect.read(&self.part, &mut input, &mut conversation.peer.output)? {
            match event {
                Event::Nothing => continue,
                Event::Replies(count) => conversation.note_replies(count, self, tally),
                Event::Delivery(stamp) => tally.note_delivery(self.part.index, stamp),
            }
            tally.progress_ns = tally.now_ns;
        }
        Ok(())
    }

    fn handle_reply(&mut self, tally: &mut Tally) {
        let confirmed = self.sender.as_mut().and_then(|sender| sender.unconfirmed.pop_front());
        if let Some(due_ns) = confirmed.filter(|_| self.part.workload.consumers == 0) {
            tally.note_completed(due_ns, 1);
        }
    }

    fn produce(&mut self, conversation: &mut Conversation, tally: &mut Tally) -> Wait {
        let Some(Sender { pace, body, unconfirmed }) = &mut self.sender else { return Wait::Socket };
        let burst = pace.start_burst(tally);
        let wait = loop {
            let stamp = match pace.admit(&burst, unconfirmed.len(), conversation, tally) {
                Ok(stamp) if self.dialect.has_credit() => stamp,
                Ok(_) => break Wait::Socket,
                Err(wait) => break wait,
            };
            body[..STAMP_BYTES].copy_from_slice(&stamp.encode());
            self.dialect.send(&self.part, body, &mut conversation.peer.output);
            if self.part.wants_receipts() {
                conversation.expect_reply(tally);
                unconfirmed.push_back(stamp.due_ns);
            }
            pace.sequence += 1;
        };
        pace.end_burst(burst, tally);
        wait
    }

    fn keep_alive(&mut self, conversation: &mut Conversation) {
        self.dialect.keep_alive(&mut conversation.peer.output);
    }

    fn close(&mut self, conversation: &mut Conversation, tally: &mut Tally) {
        if self.part.side == Side::Consumer {
            self.dialect.unsubscribe(&mut conversation.peer.output);
            conversation.expect_reply(tally);
        }
    }

    fn say_goodbye(&mut self, conversation: &mut Conversation) {
        self.dialect.say_goodbye(&mut conversation.peer.output);
    }
}
