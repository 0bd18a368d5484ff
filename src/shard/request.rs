//! What a shard is asked to do. Requests from one core arrive in the order in which they were made.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::retained::asks_to_be_retained;
use super::{ConnectionKey, ConsumerKey, ConsumerSpec, DurableName, Identity, MemoRequest, ProducerSpec};
use crate::message::wire::Reader;
use crate::message::{Destination, Message};
use crate::store::{ListId, Seq, ShardSet, UnitId};

/// How many bytes a shard may send a new consumer ahead of what its socket has taken.
pub const FIRST_CREDIT_BYTES: u32 = 256 << 10;

/// Brings [`super::Event::Done`] back to a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub connection: ConnectionKey,
    pub number: u64,
}

#[derive(Debug)]
pub enum Request {
    /// The ticket is answered once a persistent message is synced or consumed.
    Send(Send, Option<Ticket>),
    /// Answered once the connection's earlier requests have come this far.
    Fence(Progress, Ticket),

    Attach(ConsumerKey, Arc<ConsumerSpec>, Ticket),
    /// Lets the shard deliver this many more messages, and bytes.
    Lend {
        consumer: ConsumerKey,
        count: u32,
        bytes: u32,
    },
    /// Asks for unspent credit back. A patient recall first lets the shard look through all that it has.
    Recall {
        consumer: ConsumerKey,
        is_patient: bool,
    },
    Settle(Ack, Outcome),
    /// Ends the consumer and gives back what it has not settled.
    Detach(ConsumerKey),
    Unsubscribe(Box<DurableName>, Ticket),
    FindSubscription(Box<DurableName>, Ticket),
    ReplayHistory(ConsumerKey),
    Memo(Box<MemoRequest>),

    AddProducer(Destination, Arc<ProducerSpec>, Ticket),
    RemoveProducer(Destination, Arc<ProducerSpec>),
    CreateDestination(Destination, Ticket),
    DeleteDestination(Destination, Ticket),
    /// The queue that this topic mirrors is gone.
    DeleteMirror(Destination),

    /// Refused if the client id has a durable subscription of another user.
    CheckOwner(Arc<Identity>, Ticket),
    /// Takes a client id. Its holder is evicted if it is the same connection on another socket, or on `may_steal`.
    ClaimClientId {
        client: Arc<Identity>,
        may_steal: bool,
        ticket: Ticket,
    },
    ReleaseClientId(Arc<Identity>, Ticket),

    /// A unit's steps, from its coordinator. Without `shards`, nothing in the unit is stored and there is one step.
    LogPart {
        unit: UnitId,
        shards: Option<Box<ShardSet>>,
        part: Box<Part>,
    },
    CommitPart(UnitId),
    ReleasePart(UnitId),

    /// Sets a transaction's sends and acks aside until a unit decides them.
    Stage(BranchKey, Box<Part>),
    Xa(Box<XaRequest>),
    /// Rolls back the unprepared XA branches that a connection worked in.
    AbandonXa(ConnectionKey),
    RecoverXa(Ticket),

    ManageJobs(Arc<JobCommand>, Ticket),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Applied in memory. While the disk lags behind, the answer waits for it, which slows the sender down.
    Applied,
    Synced,
}

/// One copy of a message, for one destination.
#[derive(Clone, Debug)]
pub struct Send {
    pub target: Destination,
    pub message: Message,
    pub kind: SendKind,
    pub resend: Resend,
    /// It was let in without disk space, because no durable subscription read its topic.
    pub is_passing: bool,
}

impl Send {
    pub fn new(target: Destination, message: Message, kind: SendKind) -> Self {
        Self { target, message, kind, resend: Resend::Never, is_passing: false }
    }

    pub fn is_persistent(&self) -> bool {
        self.message.is_persistent() || matches!(self.kind, SendKind::Job { .. })
    }

    #[inline]
    pub fn takes_disk(&self) -> bool {
        self.is_persistent() && !self.target.kind().is_temporary() && !self.is_passing
    }

    pub fn is_retained(&self) -> bool {
        asks_to_be_retained(&self.message)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendKind {
    Plain,
    /// For a selector-aware virtual topic: kept only if a consumer of the queue wants it.
    IfWanted,
    /// Another try for the one durable subscription of the topic that has this [`DurableName::stable_hash`].
    Retry(u64),
    /// For the scheduler, which routes it when it is due.
    Job {
        due_ms: u64,
        repeats: bool,
    },
}

/// Whether the client sends a message again when a reconnect leaves its fate in doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resend {
    Never,
    Later,
    /// The client has reconnected, so this may be the second copy.
    Maybe,
}

/// Some deliveries to one consumer. A shard tags its deliveries to each consumer 0, 1, 2 and so on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ack {
    pub consumer: ConsumerKey,
    pub tags: Range<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Consumed,
    /// With the cause.
    Poisoned(Arc<str>),
    Expired,
    /// Still unsettled, but the application may have had it this many times.
    Seen(u16),
    /// Ready for any consumer again. If it was seen, it counts as redelivered.
    GivenBack {
        was_seen: bool,
    },
}

/// Work that happens on all of its shards or on none.
#[derive(Debug, Default)]
pub struct Unit {
    pub parts: Vec<(usize, Part)>,
    /// Whether any of it goes to the log.
    pub is_stored: bool,
}

impl Unit {
    pub fn part(&mut self, shard: usize) -> &mut Part {
        let index = self.parts.iter().position(|(other, _)| *other == shard).unwrap_or_else(|| {
            self.parts.push((shard, Part::default()));
            self.parts.len() - 1
        });
        &mut self.parts[index].1
    }

    pub fn send(&mut self, send: Send, shard_count: usize) {
        self.is_stored |= send.is_persistent() && !send.is_passing;
        self.part(send.target.home_shard(shard_count)).sends.push(send);
    }

    /// The unit that takes a staged transaction one step on.
    pub fn deciding(branch: &BranchKey, step: BranchStep, shards: ShardSet) -> Self {
        let part = || Part { branch: Some((branch.clone(), step)), ..Part::default() };
        Self { parts: shards.iter().map(|shard| (shard, part())).collect(), is_stored: true }
    }
}

/// What a unit does on one shard.
#[derive(Debug, Default)]
pub struct Part {
    pub sends: Vec<Send>,
    pub acks: Vec<Ack>,
    /// The originals of messages that the shard itself moves elsewhere.
    pub removals: Vec<(ListId, Seq)>,
    pub branch: Option<(BranchKey, BranchStep)>,
}

/// Names a transaction whose work is staged on the shards.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum BranchKey {
    Local(ConnectionKey, i64),
    Xa(Xid),
}

/// An XA branch's format id, global id and qualifier, as OpenWire encodes them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Xid(pub Bytes);

impl Xid {
    /// The three fields, and whatever the broker has put behind them.
    pub fn split(&self) -> (Self, &[u8]) {
        let mut reader = Reader::new(&self.0);
        let fields = reader.i32().and_then(|_| reader.bytes()).and_then(|_| reader.bytes());
        let suffix = fields.map_or(&[][..], |_| reader.rest());
        (Self(self.0.slice(..self.0.len() - suffix.len())), suffix)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BranchStep {
    Prepare,
    Commit,
    Rollback,
}

/// For the one shard that keeps the state of this XID.
#[derive(Debug)]
pub struct XaRequest {
    pub xid: Xid,
    pub action: XaAction,
}

#[derive(Debug)]
pub enum XaAction {
    /// A connection has staged work on these shards. With `has_failed`, some of it was refused.
    Join {
        connection: ConnectionKey,
        shards: ShardSet,
        has_failed: bool,
    },
    /// This shard found a prepared piece in its log.
    Recovered(usize),
    Prepare(Ticket),
    Commit {
        is_one_phase: bool,
        ticket: Ticket,
    },
    Rollback(Ticket),
}

/// The shard that keeps a broker-wide name, such as a client id or an XID.
pub fn keeper_of(name: &[u8], shard_count: usize) -> usize {
    (xxhash_rust::xxh3::xxh3_64(name) % shard_count as u64) as usize
}

#[derive(Debug)]
pub struct JobCommand {
    /// The jobs that are next due in this span of wall-clock milliseconds.
    pub due_ms: std::ops::RangeInclusive<u64>,
    pub action: JobAction,
    /// With these, only jobs for destinations that the asker may read are listed, and may write are removed.
    pub grants: Option<Arc<crate::security::Grants>>,
}

#[derive(Debug)]
pub enum JobAction {
    Browse(Destination),
    Remove(String),
    RemoveAll,
}
