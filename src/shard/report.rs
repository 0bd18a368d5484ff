//! The shard's counters, and its answers to those who ask about them.

use std::sync::Arc;

use super::destination::DestinationKey;
use super::{ConsumerSpec, Shard};
use crate::message::{Destination, Message};
use crate::store::Usage;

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
    /// Those that match a name or a pattern.
    Destinations(Destination),
    /// The sum over all destinations, as one report without a name.
    Totals {
        resets: bool,
    },
    Consumers,
}

#[derive(Debug, Default)]
pub struct Report {
    pub destinations: Vec<(Destination, DestinationReport)>,
    pub totals: DestinationReport,
    pub consumers: Vec<ConsumerReport>,
    pub usage: Usage,
}

#[derive(Clone, Debug, Default)]
pub struct DestinationReport {
    pub counters: Counters,
    /// A queue's messages, those in flight included.
    pub size: u64,
    /// The non-persistent messages that wait, which are in memory unless that is short.
    pub memory_bytes: u64,
    pub consumer_count: u64,
    pub producer_count: u64,
    pub first_timestamp_ms: Option<u64>,
}

/// One shard's share of a consumer.
#[derive(Debug)]
pub struct ConsumerReport {
    pub spec: Arc<ConsumerSpec>,
    pub enqueued: u64,
    pub dispatched: u64,
    pub dequeued: u64,
    pub in_flight: u64,
    pub is_slow: bool,
}

impl DestinationReport {
    pub fn add(&mut self, other: &Self) {
        let (ours, theirs) = (&mut self.counters, &other.counters);
        for (sum, term) in [
            (&mut self.size, other.size),
            (&mut self.memory_bytes, other.memory_bytes),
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
    /// Joins the reports of two shards.
    pub fn merge(&mut self, other: Self) {
        self.destinations.extend(other.destinations);
        self.totals.add(&other.totals);
        self.consumers.extend(other.consumers);
        self.usage.disk_bytes += other.usage.disk_bytes;
        self.usage.live_bytes += other.usage.live_bytes;
        self.usage.spilled_bytes += other.usage.spilled_bytes;
        self.usage.resident_bytes += other.usage.resident_bytes;
    }
}

impl Shard {
    pub fn report(&mut self, question: &Question) -> Report {
        let mut report = Report { usage: self.store.usage(), ..Report::default() };
        match question {
            Question::Destinations(pattern) => {
                let keys = self.destinations.matching(pattern).into_iter();
                report.destinations =
                    keys.map(|key| (self.destinations[key].name.clone(), self.report_on(key))).collect();
            }
            Question::Totals { resets } => {
                for key in self.destinations.iter().map(|(key, _)| key).collect::<Vec<_>>() {
                    let counters = &mut self.destinations[key].counters;
                    if *resets {
                        *counters = Counters { in_flight: counters.in_flight, ..Counters::default() };
                    }
                    report.totals.add(&self.report_on(key));
                }
            }
            Question::Consumers => {
                let report_on = |consumer: &super::consumer::Consumer| ConsumerReport {
                    spec: consumer.spec.clone(),
                    enqueued: consumer.subscription.map_or(consumer.next_tag, |list| self.subscriptions[list].enqueued),
                    dispatched: consumer.next_tag,
                    dequeued: consumer.dequeued,
                    in_flight: consumer.flights.len() as u64,
                    is_slow: self.is_behind(consumer),
                };
                report.consumers = self.consumers.iter().map(report_on).collect();
            }
        }
        report
    }

    fn report_on(&self, key: DestinationKey) -> DestinationReport {
        let state = &self.destinations[key];
        let first = self.store.entries_from(state.list, 0).next();
        DestinationReport {
            counters: state.counters.clone(),
            size: self.store.len(state.list) as u64,
            memory_bytes: state
                .subscriptions
                .iter()
                .chain([&state.list])
                .map(|&list| self.store.transient_bytes(list))
                .max()
                .unwrap_or(0),
            consumer_count: self.consumer_count(key) as u64,
            producer_count: state.producers.len() as u64,
            first_timestamp_ms: first.and_then(|entry| self.store.message(entry.seq())).map(Message::timestamp_ms),
        }
    }
}
