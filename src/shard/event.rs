//! What a shard tells connections, and what it asks of its core.

use super::{Asker, ConnectionKey, ConsumerHandle, Definition, Part, Remembered, Report, Request, Unit, Xid};
use crate::message::{Destination, Message};
use crate::store::{Room, Stored, UnitId};

/// For one connection. Events from one shard arrive in order.
#[derive(Debug)]
pub enum Event {
    /// The answer to the ticket with this number.
    Done(u64, Answer),
    Deliver(ConsumerHandle, Delivery),
    /// The rest concern a consumer on the shard named.
    Consumer(ConsumerHandle, u16, ConsumerEvent),
    /// Another socket has taken this connection's client id.
    Evicted,
}

#[derive(Debug)]
pub struct Delivery {
    pub message: Message,
    pub shard: u16,
    pub tag: u64,
    pub redeliveries: u16,
    pub is_first_of_group: bool,
    /// Whether so many get the message that their connections are better spread over the cores than near the shard.
    pub is_broadcast: bool,
}

#[derive(Debug)]
pub enum ConsumerEvent {
    /// A message waits, and the shard has no credit left.
    Hungry,
    /// The answer to a recall.
    Returned(u32),
    BrowseEnded,
    /// A staged transaction has consumed the delivery with this tag.
    Committed(u64),
    /// A slow-consumer policy ends the consumer, or its whole connection.
    Aborted {
        with_connection: bool,
    },
}

#[derive(Debug, Default, PartialEq, Eq)]
pub enum Answer {
    #[default]
    Done,
    /// This shard does not have what the request names. Another may.
    Absent,
    Refused(Box<Refusal>),
    /// A prepared XA branch had no work, and is forgotten.
    ReadOnly,
    Prepared(Vec<Xid>),
    Subscription(Box<Definition>),
    Remembered(Box<Remembered>),
}

/// Why the broker will not do what a client asks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct Refusal {
    pub kind: RefusalKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalKind {
    /// The request makes no sense in the present state.
    Illegal,
    /// The user, password or certificate is not valid.
    Login,
    /// The user lacks the right.
    Rights,
    ClientId,
    Selector,
    Destination,
    DestinationGone,
    MessageFormat,
    NoSpace,
    RolledBack,
    XaUnknown,
    XaOutOfOrder,
    XaRolledBack,
}

impl RefusalKind {
    pub fn because(self, text: impl ToString) -> Refusal {
        Refusal { kind: self, text: text.to_string() }
    }
}

impl From<Refusal> for Answer {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(Box::new(refusal))
    }
}

/// Work that other replies wait for. Its core calls [`super::Shard::handle_finished`] when it is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Chore(pub(super) u64);

/// For the shard's own core.
#[derive(Debug)]
pub enum Notice {
    /// To be made in every core's view.
    View(ViewChange, Option<Chore>),
    /// For a unit's coordinator.
    Part(UnitId, PartProgress),
    /// Messages to route as if a client had sent them, in one unit with a part on this shard.
    Forward(Vec<Message>, Part, Chore),
    Unit(Unit, Chore),
    Request(usize, Request),
    Report(Asker, Box<Report>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartProgress {
    /// The part is durable.
    Logged,
    /// A committed transaction's staged messages are all in their destinations.
    Drained,
    /// The note that the unit is settled is durable.
    Noted,
}

/// A change to the few facts that every core needs. Each fact has one shard that writes it.
#[derive(Clone, Debug)]
pub enum ViewChange {
    /// With its owner, unless a send made it, and the advisory that tells clients.
    TemporaryCreated(Destination, Option<ConnectionKey>, Message),
    TemporaryDeleted(Destination, Message),
    /// A queue that a virtual topic feeds exists, or no longer does.
    VirtualQueue(Destination, bool),
    /// A queue or topic exists, or no longer does. Only rights need to know.
    Exists(Destination, bool),
    /// A durable subscription reads this topic or pattern, or no longer does.
    DurableSource(Destination, bool),
    /// Which sends a destination holds back, if any.
    Full(Destination, Option<Held>),
    Stored(usize, Stored),
    Room(usize, Room),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Held {
    Persistent,
    All,
}

#[derive(Debug, Default)]
pub struct Outbox {
    pub events: Vec<(ConnectionKey, Event)>,
    pub notices: Vec<Notice>,
}

impl Outbox {
    pub(super) fn answer(&mut self, ticket: super::Ticket, answer: Answer) {
        self.events.push((ticket.connection, Event::Done(ticket.number, answer)));
    }
}
