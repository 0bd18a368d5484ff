//! What the broker has promised, going only by what clients have said and heard. A broken promise panics.
//!
//! A message has a *copy* in each *sink* that it reaches: a queue or a subscription. Every send belongs to a *unit*,
//! as do a transaction's acks. A unit whose reply was lost is in doubt until a delivery shows which way it went, and
//! from then on all the rest of it must agree.

mod deliveries;

use std::collections::{BTreeMap, BTreeSet};

pub use deliveries::Reader;
use ringmq::message::{BodyKind, Destination, Draft, Message, MessageId, Value, schedule};
use ringmq::node::Now;

use crate::machine::LinkId;
use crate::routes;

pub type UnitId = usize;
pub type CopyId = usize;

/// What an application asks to send.
#[derive(Clone, Debug)]
pub struct Order {
    pub address: Destination,
    pub is_persistent: bool,
    /// What selectors ask about.
    pub is_red: bool,
    pub priority: u8,
    pub body_bytes: usize,
    pub group: Option<u8>,
    pub time_to_live_ms: Option<u64>,
    /// The wait before each firing, and how many follow the first.
    pub schedule: Option<(u64, usize)>,
    pub reply_to: Option<Destination>,
}

impl Order {
    pub fn to(address: &str) -> Self {
        let (is_red, group, time_to_live_ms, schedule, reply_to) = Default::default();
        let address = routes::named(address);
        Self {
            address,
            is_persistent: true,
            is_red,
            priority: 4,
            body_bytes: 20,
            group,
            time_to_live_ms,
            schedule,
            reply_to,
        }
    }

    fn body(&self, number: usize) -> Vec<u8> {
        vec![number as u8; self.body_bytes]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// A transaction that its client has not asked to complete.
    Open,
    Preparing,
    Prepared,
    /// A prepared branch that has been told to commit, and so can do nothing else.
    Committing,
    InDoubt,
    Committed,
    Aborted,
}

#[derive(Debug)]
struct Unit {
    outcome: Outcome,
    /// Whether a client has heard that it is committed.
    is_confirmed: bool,
    /// False for a lone send, which a queue may dispatch before it is synced.
    is_hidden_until_durable: bool,
    /// Messages of one stream keep their order.
    stream: usize,
}

#[derive(Debug)]
struct Sent {
    order: Order,
    unit: UnitId,
    /// On [`Model::elapsed_ms`].
    time_ms: u64,
    is_resent: bool,
    /// The ids under which a repeating job has fired.
    firings: Vec<u64>,
    copies: Vec<CopyId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Consumed,
    Poisoned,
}

#[derive(Debug)]
struct Copy {
    number: usize,
    sink: Destination,
    firing: usize,
    /// Whether it must arrive if its unit commits.
    is_owed: bool,
    /// The link that has it, or has acknowledged it. It goes to nobody else while that link lasts.
    holder: Option<LinkId>,
    was_seen: bool,
    /// Whether any ack has ever covered it.
    was_acked: bool,
    verdict: Option<Verdict>,
    is_verdict_synced: bool,
    claimed_by: Option<UnitId>,
    dead_letter: Option<CopyId>,
}

struct Subscription {
    topics: Vec<Destination>,
    wants_red: Option<bool>,
}

#[derive(Default)]
pub struct Model {
    /// The monotonic clock, plus every step of the wall clock: no span on the wall clock is longer.
    pub elapsed_ms: u64,
    /// Whether the settings let the broker refuse a send for lack of room.
    pub may_refuse: bool,
    /// Whether a disk may be full, when no reply waits for a dead letter.
    pub may_defer_moves: bool,
    /// How many messages browsers have been shown.
    pub show_count: usize,
    pub delivery_count: usize,
    messages: Vec<Sent>,
    units: Vec<Unit>,
    copies: Vec<Copy>,
    stream_count: usize,
    /// Those that the broker has confirmed, by sink.
    subscriptions: BTreeMap<Destination, Subscription>,
    pub live_links: BTreeSet<LinkId>,
    pub temporaries: BTreeSet<Destination>,
    /// The consumer that has each group of a queue. An exclusive one has the group `None`.
    owners: BTreeMap<Option<u8>, usize>,
    reader_count: usize,
}

impl Model {
    pub fn new_stream(&mut self) -> usize {
        self.stream_count += 1;
        self.stream_count
    }

    pub fn begin(&mut self, stream: usize) -> UnitId {
        self.units.push(Unit { outcome: Outcome::Open, is_confirmed: false, is_hidden_until_durable: true, stream });
        self.units.len() - 1
    }

    /// The unit of a send outside any transaction.
    pub fn begin_lone(&mut self, stream: usize, order: &Order, fails_over: bool) -> UnitId {
        let fans_out = routes::targets_of(&order.address, order.is_red).len() > 1;
        let is_hidden_until_durable = order.is_persistent && (fails_over || fans_out || order.schedule.is_some());
        self.units.push(Unit { outcome: Outcome::InDoubt, is_confirmed: false, is_hidden_until_durable, stream });
        self.units.len() - 1
    }

    pub fn outcome(&self, unit: UnitId) -> Outcome {
        self.units[unit].outcome
    }

    pub fn advance(&mut self, unit: UnitId, outcome: Outcome) {
        let before = std::mem::replace(&mut self.units[unit].outcome, outcome);
        let was_decided = matches!(before, Outcome::Committed | Outcome::Aborted);
        let breaks_vote = before == Outcome::Committing && outcome == Outcome::Aborted;
        assert!(before == outcome || !(was_decided || breaks_vote), "unit {unit} was {before:?} and is {outcome:?}");
    }

    pub fn confirm(&mut self, unit: UnitId) {
        self.advance(unit, Outcome::Committed);
        self.units[unit].is_confirmed = true;
    }

    /// Records a send, and makes its message.
    pub fn send(&mut self, order: Order, unit: UnitId, id: MessageId<'_>, now: Now) -> Message {
        let (number, message) = (self.messages.len(), self.build(&order, id, now));
        let mut sinks = Vec::new();
        for target in routes::targets_of(&order.address, order.is_red) {
            if !target.kind().is_topic() {
                sinks.push(target);
            } else if order.time_to_live_ms.is_none() {
                // A topic drops a message that arrives expired, so only one that cannot is owed.
                let wants = |it: &Subscription| {
                    it.topics.iter().any(|topic| topic.matches(&target))
                        && it.wants_red.is_none_or(|red| red == order.is_red)
                };
                sinks.extend(self.subscriptions.iter().filter(|(_, it)| wants(it)).map(|(sink, _)| sink.clone()));
            }
        }
        let firings = 0..=order.schedule.map_or(0, |(_, repeat)| repeat);
        let (is_resent, copies) = Default::default();
        self.messages.push(Sent { order, unit, time_ms: self.elapsed_ms, is_resent, firings: Vec::new(), copies });
        for sink in sinks {
            let is_owed = !sink.kind().is_temporary() || self.temporaries.contains(&sink);
            firings.clone().for_each(|firing| _ = self.add_copy(number, &sink, firing, is_owed));
        }
        message
    }

    fn build(&self, order: &Order, id: MessageId<'_>, now: Now) -> Message {
        let number = self.messages.len();
        let mut draft = Draft::new(&order.address)
            .id(id)
            .persistent(order.is_persistent)
            .priority(order.priority)
            .timestamp_ms(now.wall_ms)
            .expiration_ms(order.time_to_live_ms.map_or(0, |ttl_ms| now.wall_ms + ttl_ms))
            .body(BodyKind::Bytes, &order.body(number))
            .property("number", Value::Long(number as i64))
            .property("red", Value::Bool(order.is_red));
        if let Some(group) = order.group {
            draft = draft.group(&group.to_string(), 0);
        }
        if let Some(reply_to) = &order.reply_to {
            draft = draft.reply_to(reply_to);
        }
        if let Some((wait_ms, repeat)) = order.schedule {
            draft = draft
                .property(schedule::DELAY, Value::Long(wait_ms as i64))
                .property(schedule::PERIOD, Value::Long(wait_ms as i64))
                .property(schedule::REPEAT, Value::Long(repeat as i64));
        }
        draft.build()
    }

    fn add_copy(&mut self, number: usize, sink: &Destination, firing: usize, is_owed: bool) -> CopyId {
        self.messages[number].copies.push(self.copies.len());
        let (holder, was_seen, was_acked, verdict, is_verdict_synced, claimed_by, dead_letter) = Default::default();
        let sink = sink.clone();
        self.copies.push(Copy {
            number,
            sink,
            firing,
            is_owed,
            holder,
            was_seen,
            was_acked,
            verdict,
            is_verdict_synced,
            claimed_by,
            dead_letter,
        });
        self.copies.len() - 1
    }

    pub fn resend(&mut self, message: &Message) {
        self.messages[deliveries::number_of(message)].is_resent = true;
    }

    pub fn subscribe(&mut self, sink: &Destination, name: &Destination, wants_red: Option<bool>) {
        self.subscriptions.insert(sink.clone(), Subscription { topics: name.parts().unwrap(), wants_red });
    }

    /// A subscription or a temporary queue may be gone, with its messages.
    pub fn give_up(&mut self, sink: &Destination) {
        self.subscriptions.remove(sink);
        self.temporaries.remove(sink);
        self.copies.iter_mut().filter(|copy| copy.sink == *sink).for_each(|copy| copy.is_owed = false);
    }

    pub fn note_restart(&mut self) {
        self.copies.iter_mut().for_each(|copy| copy.is_owed &= self.messages[copy.number].order.is_persistent);
    }

    pub fn message_count(&self) -> usize {
        self.messages.len()
    }

    fn describe(&self, copy: CopyId) -> String {
        let (copy, sent) = (&self.copies[copy], &self.messages[self.copies[copy].number]);
        let claim = copy.claimed_by.map(|unit| &self.units[unit]);
        format!("\n  {copy:?}\n  {sent:?}\n  sent in {:?}\n  acknowledged in {claim:?}", self.units[sent.unit])
    }

    /// Comes when every sink has been read to its end.
    pub fn check_nothing_is_lost(&mut self) {
        // What a transaction in doubt acknowledged has not come back, so it did commit.
        for copy in &self.copies {
            let Sent { order, unit, .. } = &self.messages[copy.number];
            let is_storable = order.is_persistent && deliveries::is_lasting(&copy.sink);
            let was_stored = is_storable && copy.is_owed && self.outcome(*unit) == Outcome::Committed;
            if let Some(unit) = copy.claimed_by.filter(|&unit| was_stored && self.outcome(unit) == Outcome::InDoubt) {
                self.units[unit].outcome = Outcome::Committed;
            }
        }
        for (id, copy) in self.copies.iter().enumerate() {
            let Sent { order, unit, .. } = &self.messages[copy.number];
            let is_discarded = copy.verdict.is_some() || order.time_to_live_ms.is_some();
            let is_accounted_for = copy.verdict == Some(Verdict::Consumed)
                || copy.claimed_by.is_some_and(|unit| self.outcome(unit) != Outcome::Aborted)
                || copy.dead_letter.is_some()
                || (is_discarded && !(order.is_persistent && deliveries::is_lasting(&copy.sink)));
            let is_due = copy.is_owed && self.outcome(*unit) == Outcome::Committed;
            assert!(is_accounted_for || !is_due, "a message is lost{}", self.describe(id));
        }
    }
}
