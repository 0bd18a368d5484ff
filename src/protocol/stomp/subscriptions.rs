//! A connection's subscriptions, and the names by which its client acknowledges what each was sent.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Write;
use std::hash::BuildHasher;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::client::{AckKind, Acknowledgement, Connection, Context, DeliveryId, EndpointId, Output};
use crate::message::{Destination, Message};

pub(super) fn endpoint(value: i64) -> EndpointId {
    EndpointId { session: 0, value }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AckMode {
    Auto,
    /// An ACK covers the earlier messages too.
    Client,
    Individual,
}

/// A message that the client has yet to acknowledge.
#[derive(Clone, Copy)]
pub(super) struct Sent {
    pub subscription: i64,
    pub delivery: DeliveryId,
    message_id_hash: u64,
}

pub(super) struct Subscription {
    pub id: Option<Box<str>>,
    pub destination: Destination,
    pub transformation: Option<Box<str>>,
    mode: AckMode,
    /// In the order of their numbers.
    unacked: VecDeque<Sent>,
    /// The latest message that counts as consumed by being written, until the connection is told.
    written: Option<DeliveryId>,
    /// What has come for it ahead of the reply to its SUBSCRIBE. `None` after that.
    early: Option<Vec<Output>>,
    /// Whether a policy has taken its window away, so that each message must be asked for.
    pulls: bool,
}

impl Subscription {
    pub fn new(id: Option<&str>, destination: Destination, mode: AckMode, transformation: Option<&str>) -> Self {
        Self {
            id: id.map(Box::from),
            destination,
            transformation: transformation.map(Box::from),
            mode,
            unacked: VecDeque::new(),
            written: None,
            early: Some(Vec::new()),
            pulls: false,
        }
    }
}

/// What a MESSAGE says besides the message.
pub(super) struct Addressee<'a> {
    pub subscription: &'a Subscription,
    pub message_id: &'a str,
    /// The subscription's key and the delivery's number, if an ACK is expected.
    pub ack_id: Option<(i64, u64)>,
}

/// A subscription's key, and a position among its unacked messages.
pub(super) type Place = (i64, usize);

#[derive(Default)]
pub(super) struct Subscriptions {
    by_key: BTreeMap<i64, Subscription>,
    /// Of two with one id, the later.
    keys: HashMap<Box<str>, i64>,
    count: i64,
    /// Those that [`Self::tend`] has work for.
    untended: Vec<i64>,
    /// A buffer for the latest message's id.
    message_id: String,
}

impl Subscriptions {
    pub fn add(&mut self, subscription: Subscription) -> i64 {
        self.count += 1;
        self.keys.extend(subscription.id.clone().map(|id| (id, self.count)));
        self.by_key.insert(self.count, subscription);
        self.count
    }

    pub fn remove(&mut self, key: i64) {
        let id = self.by_key.remove(&key).and_then(|subscription| subscription.id);
        if let Some(id) = id.filter(|id| self.find_by_id(id) == Some(key)) {
            self.keys.remove(&id);
        }
    }

    pub fn get(&self, key: i64) -> Option<&Subscription> {
        self.by_key.get(&key)
    }

    pub fn find_by_id(&self, id: &str) -> Option<i64> {
        self.keys.get(id).copied()
    }

    pub fn find_by_destination(&self, destination: &Destination) -> Option<i64> {
        self.by_key.iter().find(|(_, subscription)| subscription.destination == *destination).map(|(&key, _)| key)
    }

    /// Gives `output` back, unless it would overtake the RECEIPT of its subscription.
    pub fn keep_back(&mut self, output: Output) -> Option<Output> {
        let (Output::Delivery { consumer, .. } | Output::Drained(consumer)) = &output else { return Some(output) };
        let Some(early) = &mut self.by_key.get_mut(&consumer.value)?.early else { return Some(output) };
        early.push(output);
        None
    }

    /// Returns what was kept back.
    pub fn confirm(&mut self, key: i64) -> Vec<Output> {
        self.by_key.get_mut(&key).and_then(|subscription| subscription.early.take()).unwrap_or_default()
    }

    pub fn start_pulling(&mut self, key: i64) {
        self.by_key.entry(key).and_modify(|subscription| subscription.pulls = true);
        self.untended.push(key);
    }

    pub fn note_sent(&mut self, key: i64, number: u64, message: &Message) -> Option<Addressee<'_>> {
        let subscription = self.by_key.get_mut(&key)?;
        self.message_id.clear();
        write!(self.message_id, "{}", message.id()).expect("a string takes every write");
        let (delivery, is_auto) =
            (DeliveryId { number, fingerprint: message.fingerprint() }, subscription.mode == AckMode::Auto);
        if !is_auto {
            let message_id_hash = self.keys.hasher().hash_one(self.message_id.as_str());
            subscription.unacked.push_back(Sent { subscription: key, delivery, message_id_hash });
        } else if subscription.written.replace(delivery).is_none() {
            self.untended.push(key);
        }
        Some(Addressee { subscription, message_id: &self.message_id, ack_id: (!is_auto).then_some((key, number)) })
    }

    pub fn find_by_ack_id(&self, id: &str) -> Option<Place> {
        let (key, number) = id.split_once('-')?;
        let (key, number) = (key.parse().ok()?, number.parse().ok()?);
        Some((key, self.get(key)?.unacked.binary_search_by_key(&number, |sent| sent.delivery.number).ok()?))
    }

    pub fn find_by_message_id(&self, subscription: Option<&str>, message_id: &str) -> Option<Place> {
        let keys = match subscription {
            Some(id) => self.find_by_id(id).map(|key| key..=key)?,
            None => 0..=i64::MAX,
        };
        let hash = self.keys.hasher().hash_one(message_id);
        self.by_key.range(keys).find_map(|(&key, subscription)| {
            Some((key, subscription.unacked.iter().position(|sent| sent.message_id_hash == hash)?))
        })
    }

    /// Takes the messages that an ACK of this one covers, or with `is_alone` only this one.
    pub fn take(&mut self, (key, position): Place, is_alone: bool) -> SmallVec<[Sent; 1]> {
        let subscription = self.by_key.get_mut(&key).expect("it was just found");
        self.untended.extend(subscription.pulls.then_some(key));
        let start = if subscription.mode == AckMode::Client && !is_alone { 0 } else { position };
        subscription.unacked.drain(start..=position).collect()
    }

    /// Undoes [`Self::take`].
    pub fn restore(&mut self, mut acked: Vec<Sent>) {
        acked.sort_by_key(|sent| sent.subscription);
        for run in acked.chunk_by(|one, other| one.subscription == other.subscription) {
            self.by_key.entry(run[0].subscription).and_modify(|Subscription { unacked, .. }| {
                unacked.extend(run);
                unacked.make_contiguous().sort_by_key(|sent| sent.delivery.number);
            });
        }
    }

    pub fn needs_tending(&self) -> bool {
        !self.untended.is_empty()
    }

    /// Makes the automatic acks and the pulls that have come due.
    pub fn tend(&mut self, connection: &mut Connection, context: &mut Context) {
        for key in self.untended.drain(..) {
            let (Some(subscription), consumer) = (self.by_key.get_mut(&key), endpoint(key)) else { continue };
            if let Some(last) = subscription.written.take() {
                let kind = AckKind::Consumed;
                let ack = Acknowledgement { consumer, kind, first: None, last, count: None, transaction: None };
                connection.acknowledge(ack, None, context);
            }
            if subscription.pulls {
                connection.pull(consumer, None, context.now);
            }
        }
    }
}
