//! The shard's counters, and its answers to those who ask about them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::consumer::ConsumerSlot;
use super::destination::DestinationKey;
use super::{ConsumerSpec, Definition, DurableName, Identity, Order, ProducerSpec, Shard, Walk, WalkReport};
use crate::message::{Destination, Message};
use crate::store::{ListId, Room, Usage};

/// Since the broker started, or they were last reset.
#[derive(Clone, Debug, Default)]
pub struct Counters {
    pub enqueued: u64,
    pub enqueued_bytes: u64,
    pub dispatched: u64,
    /// Consumed or discarded.
    pub dequeued: u64,
    pub expired: u64,
    /// Not a total, so never reset.
    pub in_flight: u64,
    pub discarded: Discarded,
    /// How long dispatched messages had waited in the broker.
    pub waited_ms_total: u64,
    pub waited_ms_min: Option<u64>,
    pub waited_ms_max: u64,
}

/// What became of the messages that left unconsumed. All but the moved are gone for good.
#[derive(Clone, Debug, Default)]
pub struct Discarded {
    /// To a dead-letter queue, or to the scheduler for another try.
    pub moved: u64,
    pub poisoned: u64,
    pub expired: u64,
    pub evicted: u64,
}

impl Counters {
    #[inline]
    pub(super) fn count_arrival(&mut self, message: &Message) {
        self.enqueued += 1;
        self.enqueued_bytes += message.accounted_bytes();
    }

    #[inline]
    pub(super) fn count_dispatch(&mut self, message: &Message, wall_ms: u64) {
        self.dispatched += 1;
        self.in_flight += 1;
        let came_ms = message.broker_in_time_ms();
        let waited_ms = if came_ms == 0 { 0 } else { wall_ms.saturating_sub(came_ms) };
        self.waited_ms_total += waited_ms;
        self.waited_ms_min = Some(self.waited_ms_min.map_or(waited_ms, |min| min.min(waited_ms)));
        self.waited_ms_max = self.waited_ms_max.max(waited_ms);
    }
}

#[derive(Clone, Debug)]
pub enum Question {
    /// Those that match a name or a pattern, or all.
    Destinations(Option<Destination>),
    /// The sum over all destinations, as one report without a name.
    Totals {
        resets: bool,
    },
    Consumers,
    /// One destination, with its producers and consumers.
    Parties(Destination),
    Durables,
    /// The shard's core answers this one.
    Connections,
    Messages(Box<Walk>),
    Order(Order),
}

/// Who gets the report.
pub enum Asker {
    Core {
        core: usize,
        inquiry: u64,
    },
    /// A side thread, by way of a call that does not block.
    Thread(Box<dyn FnOnce(Report) + Send>),
}

impl fmt::Debug for Asker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Asker").finish_non_exhaustive()
    }
}

/// Only the parts that were asked for are filled in.
#[derive(Debug, Default)]
pub struct Report {
    pub destinations: Vec<(Destination, DestinationReport)>,
    pub totals: DestinationReport,
    pub destination_count: u64,
    pub consumers: Vec<ConsumerReport>,
    pub producers: Vec<Arc<ProducerSpec>>,
    pub durables: Vec<DurableReport>,
    pub connections: Vec<ConnectionReport>,
    pub connection_count: u64,
    pub accepted_count: u64,
    pub usage: Usage,
    pub room: Room,
    pub walk: WalkReport,
    /// Whether what a walk or an order names is there.
    pub has_found: bool,
    /// Why an order was not carried out.
    pub refusal: Option<&'static str>,
}

#[derive(Clone, Debug, Default)]
pub struct DestinationReport {
    pub counters: Counters,
    /// A queue's messages, those in flight included.
    pub size: u64,
    /// The non-persistent messages that wait, which are in memory unless that is short.
    pub memory_bytes: u64,
    /// The persistent messages that wait. For a topic, those of the subscription that has most.
    pub stored_bytes: u64,
    pub consumer_count: u64,
    pub producer_count: u64,
    /// Known only while the first message is in memory.
    pub first_timestamp_ms: Option<u64>,
    pub is_paused: bool,
    /// Whether it holds its producers back.
    pub is_full: bool,
    /// Whether its policy makes dispatch wait for more consumers.
    pub awaits_consumers: bool,
    /// Whether it has yet to look through all its messages for its consumers.
    pub is_dispatching: bool,
}

/// One shard's share of a consumer.
#[derive(Debug)]
pub struct ConsumerReport {
    pub spec: Arc<ConsumerSpec>,
    pub enqueued: u64,
    pub dispatched: u64,
    pub dequeued: u64,
    pub in_flight: u64,
    /// What waits in its subscription, if it reads topics.
    pub pending: u64,
    pub is_slow: bool,
}

/// One shard's share of a durable subscription.
#[derive(Debug)]
pub struct DurableReport {
    pub name: DurableName,
    pub definition: Definition,
    pub enqueued: u64,
    pub pending: u64,
}

#[derive(Debug)]
pub struct ConnectionReport {
    pub client: Arc<Identity>,
    /// An index into the configuration's listeners, unless it came through the console.
    pub listener: Option<usize>,
    pub is_held_back: bool,
}

impl DestinationReport {
    pub fn add(&mut self, other: &Self) {
        let (ours, theirs) = (&mut self.counters, &other.counters);
        for (sum, term) in [
            (&mut self.size, other.size),
            (&mut self.memory_bytes, other.memory_bytes),
            (&mut self.stored_bytes, other.stored_bytes),
            (&mut self.consumer_count, other.consumer_count),
            (&mut self.producer_count, other.producer_count),
            (&mut ours.enqueued, theirs.enqueued),
            (&mut ours.enqueued_bytes, theirs.enqueued_bytes),
            (&mut ours.dispatched, theirs.dispatched),
            (&mut ours.dequeued, theirs.dequeued),
            (&mut ours.expired, theirs.expired),
            (&mut ours.in_flight, theirs.in_flight),
            (&mut ours.discarded.moved, theirs.discarded.moved),
            (&mut ours.discarded.poisoned, theirs.discarded.poisoned),
            (&mut ours.discarded.expired, theirs.discarded.expired),
            (&mut ours.discarded.evicted, theirs.discarded.evicted),
            (&mut ours.waited_ms_total, theirs.waited_ms_total),
        ] {
            *sum += term;
        }
        ours.waited_ms_min = ours.waited_ms_min.into_iter().chain(theirs.waited_ms_min).min();
        ours.waited_ms_max = ours.waited_ms_max.max(theirs.waited_ms_max);
    }
}

impl Report {
    /// Joins the reports of two shards, but for their room and their walks.
    pub fn merge(&mut self, other: Self) {
        self.destinations.extend(other.destinations);
        self.totals.add(&other.totals);
        self.destination_count += other.destination_count;
        self.consumers.extend(other.consumers);
        self.producers.extend(other.producers);
        self.durables.extend(other.durables);
        self.connections.extend(other.connections);
        self.connection_count += other.connection_count;
        self.accepted_count += other.accepted_count;
        self.has_found |= other.has_found;
        self.refusal = self.refusal.or(other.refusal);
        self.usage.disk_bytes += other.usage.disk_bytes;
        self.usage.live_bytes += other.usage.live_bytes;
        self.usage.spilled_bytes += other.usage.spilled_bytes;
        self.usage.resident_bytes += other.usage.resident_bytes;
    }
}

impl ConsumerReport {
    /// One report for each consumer, however many shards it reads.
    pub fn join(shares: Vec<Self>) -> impl Iterator<Item = Self> {
        let mut consumers: BTreeMap<_, Self> = BTreeMap::new();
        for share in shares {
            let key = (share.spec.client.key, share.spec.id);
            let Some(sum) = consumers.get_mut(&key) else {
                consumers.insert(key, share);
                continue;
            };
            sum.enqueued += share.enqueued;
            sum.dispatched += share.dispatched;
            sum.dequeued += share.dequeued;
            sum.in_flight += share.in_flight;
            sum.pending += share.pending;
            sum.is_slow |= share.is_slow;
        }
        consumers.into_values()
    }
}

impl Shard {
    pub(super) fn report_on(&self, key: DestinationKey) -> DestinationReport {
        let state = &self.destinations[key];
        let (store, queue) = (&self.store, self.queues.get(state.list));
        let first = store.entries_from(state.list, 0).next();
        let lists = || state.subscriptions.iter().copied().chain([state.list]);
        DestinationReport {
            counters: state.counters.clone(),
            size: if queue.is_some() { store.len(state.list) as u64 } else { 0 },
            memory_bytes: lists().map(|list| store.transient_bytes(list)).max().unwrap_or(0),
            stored_bytes: lists().map(|list| store.bytes(list) - store.transient_bytes(list)).max().unwrap_or(0),
            consumer_count: self.consumer_count(key) as u64,
            producer_count: state.producers.len() as u64,
            first_timestamp_ms: first.and_then(|entry| store.message(entry.seq())).map(Message::timestamp_ms),
            is_paused: state.is_paused,
            is_full: state.held.is_some(),
            awaits_consumers: queue.is_some_and(|queue| queue.starts_ms > self.now.mono_ms),
            is_dispatching: queue.is_some_and(|queue| queue.is_runnable || queue.awaits_disk),
        }
    }

    pub(super) fn report_on_consumer(&self, slot: ConsumerSlot) -> ConsumerReport {
        let consumer = &self.consumers[slot];
        ConsumerReport {
            spec: consumer.spec.clone(),
            enqueued: consumer.subscription.map_or(consumer.next_tag, |list| self.subscriptions[list].enqueued),
            dispatched: consumer.next_tag,
            dequeued: consumer.dequeued,
            in_flight: consumer.flights.len() as u64,
            pending: consumer.subscription.map_or(0, |list| self.undelivered(list)),
            is_slow: self.is_behind(consumer),
        }
    }

    pub(super) fn report_on_durable(&self, list: ListId) -> Option<DurableReport> {
        let subscription = self.subscriptions.get(list)?;
        Some(DurableReport {
            name: subscription.durable.clone()?,
            definition: subscription.definition.clone(),
            enqueued: subscription.enqueued,
            pending: self.undelivered(list),
        })
    }

    pub(super) fn undelivered(&self, list: ListId) -> u64 {
        self.store.len(list).saturating_sub(self.queues[list].in_flight) as u64
    }
}
