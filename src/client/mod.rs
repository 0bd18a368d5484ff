//! One connection, whatever its protocol: login, the routing of sends, credit, unacked messages and transactions.
//!
//! A protocol calls a [`Connection`]'s methods for its client's commands, and encodes what
//! [`Connection::poll_output`] yields. Commands are passed on to the shards without waiting. A command that carries
//! a [`Receipt`] gets its reply once it, and every command before it, has been applied or parked.

mod acks;
mod admission;
mod advisory_rights;
mod affinity;
mod allowance;
mod consumers;
mod credit;
mod destinations;
mod lanes;
mod login;
mod memos;
mod output;
mod prepare;
mod producers;
mod replies;
mod rights;
mod router;
mod supervision;
mod transactions;
mod unacked;
mod views;
mod xa;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use acks::{AckKind, Acknowledgement};
pub use allowance::{Admission, Allowances, Ask, Note};
pub use login::Login;
pub use memos::Attempt;
pub use output::{Output, Receipt};
pub use prepare::STATISTICS_PREFIX;
pub use router::{Router, Sends};
use slotmap::SlotMap;
pub use transactions::TransactionId;
pub use unacked::DeliveryId;
pub use views::Views;

use crate::config::Config;
pub use crate::config::Secret;
use crate::message::{Destination, Message};
use crate::security::{Access, PasswordCheck};
pub use crate::shard::{ADVISORY_PREFIX, Delivery, RETAIN, RETAINED};
pub use crate::shard::{
    Answer, ConnectionKey, ConsumerOptions, EndpointId, Event, Now, Refusal, RefusalKind, Xid, broker_id,
};
use crate::shard::{BranchKey, ConsumerHandle, Identity, Request, Ticket, Unit};
pub use crate::shard::{Memo, Remembered, Sharing};

/// What the connections of one core share.
pub struct Context {
    pub config: Arc<Config>,
    pub access: Arc<Access>,
    pub shard_count: usize,
    pub now: Now,
    pub views: Views,
    /// Whether the core's connections hold more than their share of the memory.
    pub is_short_of_memory: bool,
    pub allowances: Allowances,
    pub router: Router,
    /// For the core to carry out, in this order.
    pub errands: Vec<Errand>,
}

#[derive(Debug)]
pub enum Errand {
    Shard(usize, Request),
    Unit(Box<Unit>, Ticket),
    /// A request to the statistics plugin.
    Statistics(Message),
    /// Answered with `Done` if the password is right, and `Absent` if not.
    CheckPassword(Box<PasswordCheck>, Ticket),
}

impl Context {
    pub fn new(config: Arc<Config>, shard_count: usize, lendable_bytes: u64, now: Now) -> Self {
        let (views, router) = (Views::new(config.clone(), shard_count), Router::new(config.clone()));
        Self {
            access: Arc::new(Access::new(&config)),
            config,
            shard_count,
            now,
            views,
            allowances: Allowances::new(shard_count, lendable_bytes),
            router,
            is_short_of_memory: false,
            errands: Vec::new(),
        }
    }
}

/// The messages that a connection keeps in memory.
pub struct MemoryUsage {
    pub parked_bytes: usize,
    pub unconfirmed_bytes: usize,
    pub delivery_bytes: usize,
}

pub struct Connection {
    key: ConnectionKey,
    state: login::State,
    /// Set from the login until the close.
    identity: Option<Arc<Identity>>,
    admission: Box<admission::Admission>,
    /// `None` while the broker has no rights.
    permit: Option<Box<rights::Permit>>,
    resend: crate::shard::Resend,
    replies: replies::Replies,
    outputs: output::Outputs,
    memos: memos::MemoNumbers,
    /// Whether further commands must wait for one under way.
    is_stalled: bool,
    /// Why the socket is to be closed.
    disconnect: Option<&'static str>,

    producers: BTreeMap<EndpointId, producers::Producer>,
    lanes: lanes::Lanes,
    transactions: BTreeMap<BranchKey, transactions::Transaction>,
    has_joined_xa: bool,
    /// Branches that a recovery listed, and that are not kept under this user's mark.
    adopted_xids: BTreeMap<Xid, Xid>,

    consumers: SlotMap<ConsumerHandle, consumers::Consumer>,
    consumer_ids: BTreeMap<EndpointId, ConsumerHandle>,
    /// Consumers that may have credit to lend.
    unbalanced: Vec<ConsumerHandle>,
    /// When timed pulls end, on the monotonic clock.
    pull_deadlines: BTreeSet<(u64, ConsumerHandle)>,
    /// The number of the latest delivery to any consumer.
    delivery_number: u64,

    temporaries: BTreeSet<Destination>,
    /// The client library's own consumer of the advisories about temporary destinations.
    temporary_watcher: Option<EndpointId>,
    affinity: affinity::Affinity,
}

impl Connection {
    pub fn new(key: ConnectionKey, now: Now) -> Self {
        Self {
            key,
            state: login::State::Anonymous,
            identity: None,
            admission: Box::default(),
            permit: None,
            resend: crate::shard::Resend::Never,
            replies: replies::Replies::new(key),
            outputs: output::Outputs::default(),
            memos: memos::MemoNumbers::default(),
            is_stalled: false,
            disconnect: None,
            producers: BTreeMap::new(),
            lanes: lanes::Lanes::default(),
            transactions: BTreeMap::new(),
            has_joined_xa: false,
            adopted_xids: BTreeMap::new(),
            consumers: SlotMap::with_key(),
            consumer_ids: BTreeMap::new(),
            unbalanced: Vec::new(),
            pull_deadlines: BTreeSet::new(),
            // Higher than any number that a failover client remembers from its last socket.
            delivery_number: now.wall_ms << 16,
            temporaries: BTreeSet::new(),
            temporary_watcher: None,
            affinity: affinity::Affinity::default(),
        }
    }

    pub fn key(&self) -> ConnectionKey {
        self.key
    }

    /// While this holds, the protocol keeps the client's next commands to itself.
    #[inline]
    pub fn is_stalled(&self) -> bool {
        self.is_stalled || self.lanes.awaits_space()
    }

    /// False while so much of the client's work is under way that its socket should not be read.
    #[inline]
    pub fn has_room(&self) -> bool {
        self.replies.has_room() && self.lanes.has_room() && self.outputs.has_room()
    }

    #[inline]
    pub fn memory_usage(&self) -> MemoryUsage {
        MemoryUsage {
            parked_bytes: self.lanes.parked_bytes,
            unconfirmed_bytes: self.replies.unconfirmed_bytes,
            delivery_bytes: self.outputs.delivery_bytes,
        }
    }

    /// Answers a command that asks nothing more, once the commands before it have been applied.
    pub fn confirm(&mut self, receipt: Option<Receipt>, context: &mut Context) {
        if receipt.is_some() {
            let call = self.replies.begin(receipt);
            self.seal(call, context);
        }
    }

    /// Answers a command that failed. Without a receipt, the client hears of it as a failure of the connection.
    pub fn refuse(&mut self, receipt: Option<Receipt>, refusal: Refusal, context: &mut Context) {
        let call = self.replies.begin(receipt);
        self.replies.set_answer(call, refusal.into());
        self.seal(call, context);
    }

    /// Runs a command that only a logged-in client may give, and reports its refusal if it has one.
    fn command(
        &mut self,
        receipt: Option<Receipt>,
        context: &mut Context,
        run: impl FnOnce(&mut Self, &mut Context) -> Result<(), Refusal>,
    ) {
        self.review_admission(context);
        let result = if self.is_open() {
            run(self, context)
        } else {
            Err(RefusalKind::Illegal.because("The connection is not open"))
        };
        if let Err(refusal) = result {
            self.refuse(receipt, refusal, context);
        }
    }

    fn client(&self) -> &Arc<Identity> {
        self.identity.as_ref().expect("commands run only while the connection is open")
    }

    #[inline]
    pub fn handle_event(&mut self, event: Event, context: &mut Context) {
        match event {
            Event::Deliver(handle, delivery) => self.handle_delivery(handle, delivery),
            Event::Done(number, answer) => self.handle_done(number, answer, context),
            Event::Consumer(handle, shard, event) => self.handle_consumer_event(handle, shard, event, context),
            Event::Evicted => self.disconnect = Some("another connection took over its client id"),
        }
    }

    /// Ends a round of commands and events, so that one request to each shard covers them all.
    #[inline]
    pub fn flush(&mut self, context: &mut Context) {
        self.review_admission(context);
        self.expire_pulls(context.now);
        self.run_lanes(context);
        self.lend_credit(context);
        self.advance_close(context);
    }

    /// When [`Self::flush`] must next be called, on the monotonic clock.
    pub fn deadline_ms(&self) -> Option<u64> {
        self.pull_deadlines
            .first()
            .map(|&(deadline_ms, _)| deadline_ms)
            .into_iter()
            .chain(self.lanes.deadline_ms())
            .min()
    }

    /// Whether taking outputs has left something for [`Self::flush`] to do.
    pub fn needs_flush(&self) -> bool {
        !self.unbalanced.is_empty()
    }

    /// Whether it waits for room, and so for a change of the views.
    pub fn is_held_back(&self) -> bool {
        self.lanes.is_held_back()
    }

    /// The shard that has most of its traffic, if one clearly has and the connection is free to move there.
    pub fn preferred_shard(&self) -> Option<usize> {
        let is_free = self.is_open() && !self.replies.has_units();
        self.affinity.leader().filter(|_| is_free)
    }
}
