//! Keeps account of what was sent and what arrived. Its memory grows only with messages that overtake others.

use std::fmt;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::stamp::Stamp;
use super::workload::Workload;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Faults {
    pub lost: u64,
    pub duplicated: u64,
    pub reordered: u64,
}

impl Faults {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} lost, {} duplicated, {} out of order", self.lost, self.duplicated, self.reordered)
    }
}

/// Which of one producer's messages have reached one queue's consumers, or one subscriber.
#[derive(Default)]
struct Arrivals {
    first_missing: u64,
    beyond: HashSet<u64>,
}

impl Arrivals {
    /// False for a repeat.
    #[inline]
    fn insert(&mut self, sequence: u64) -> bool {
        if sequence != self.first_missing {
            return sequence > self.first_missing && self.beyond.insert(sequence);
        }
        self.first_missing += 1;
        while !self.beyond.is_empty() && self.beyond.remove(&self.first_missing) {
            self.first_missing += 1;
        }
        true
    }
}

struct Account {
    copies: u64,
    /// Deliveries that are still to come.
    owed: u64,
}

pub struct Ledger {
    accounts: Vec<Account>,
    /// By subscriber (0 for a queue) and producer.
    arrivals: HashMap<(u16, u16), Arrivals>,
    /// By consumer, producer, and message group or lane: within these, order is promised.
    sequences_last: HashMap<(u16, u16, u32), u64>,
    is_fan_out: bool,
    is_ordered: bool,
    groups: u64,
    expected: u64,
    faults: Faults,
    pub sent: u64,
    pub delivered: u64,
}

impl Ledger {
    pub fn new(workload: &Workload) -> Self {
        let account = |producer| Account { copies: workload.copies_of(producer), owed: 0 };
        Self {
            accounts: (0..workload.producers).map(account).collect(),
            arrivals: HashMap::default(),
            sequences_last: HashMap::default(),
            is_fan_out: workload.pattern.is_fan_out(),
            // No broker promises an order among scheduled messages, or among dead letters.
            is_ordered: workload.delay.is_none() && workload.source.is_none(),
            groups: workload.groups.max(workload.span.into()).into(),
            expected: workload.messages.filter(|_| workload.is_drain()).unwrap_or(0),
            faults: Faults::default(),
            sent: 0,
            delivered: 0,
        }
    }

    pub fn note_sent(&mut self, producer: u16, count: u64) {
        let account = &mut self.accounts[usize::from(producer)];
        account.owed += count * account.copies;
        self.expected += count * account.copies;
        self.sent += count;
    }

    #[inline]
    pub fn note_delivered(&mut self, consumer: u16, stamp: Stamp) {
        let subscriber = if self.is_fan_out { consumer } else { 0 };
        if !self.arrivals.entry((subscriber, stamp.producer)).or_default().insert(stamp.sequence) {
            self.faults.duplicated += 1;
            return;
        }
        self.delivered += 1;
        if let Some(account) = self.accounts.get_mut(usize::from(stamp.producer)) {
            account.owed = account.owed.saturating_sub(1);
        }
        let group = if self.groups > 1 { (stamp.sequence % self.groups) as u32 } else { 0 };
        let last = self.sequences_last.entry((consumer, stamp.producer, group)).or_default();
        self.faults.reordered += u64::from(self.is_ordered && stamp.sequence < *last);
        *last = stamp.sequence;
    }

    /// How many of a producer's messages are on their way.
    pub fn in_flight(&self, producer: u16) -> u64 {
        let account = &self.accounts[usize::from(producer)];
        account.owed.div_ceil(account.copies.max(1))
    }

    /// Whatever has not arrived yet counts as lost.
    pub fn faults(&self) -> Faults {
        Faults { lost: self.expected.saturating_sub(self.delivered), ..self.faults }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::workload::Pattern;

    /// One producer sends three messages towards two consumers. A delivery is a consumer and a sequence.
    fn faults(pattern: Pattern, deliveries: &[(u16, u64)]) -> (u64, u64, u64) {
        let mut ledger = Ledger::new(&Workload { pattern, consumers: 2, ..Workload::default() });
        ledger.note_sent(0, 3);
        for &(consumer, sequence) in deliveries {
            ledger.note_delivered(consumer, Stamp { producer: 0, sequence, due_ns: 0 });
        }
        let Faults { lost, duplicated, reordered } = ledger.faults();
        (lost, duplicated, reordered)
    }

    #[test]
    fn competing_consumers_may_overtake_each_other() {
        assert_eq!(faults(Pattern::Queue, &[(1, 1), (0, 0), (1, 2)]), (0, 0, 0));
    }

    #[test]
    fn a_duplicate_does_not_hide_a_loss() {
        assert_eq!(faults(Pattern::Queue, &[(0, 0), (0, 2), (1, 2)]), (1, 1, 0));
        assert_eq!(faults(Pattern::Queue, &[(0, 1), (1, 0), (0, 1)]), (1, 1, 0));
    }

    #[test]
    fn one_consumer_must_see_a_producer_in_order() {
        assert_eq!(faults(Pattern::Queue, &[(0, 0), (0, 2), (0, 1)]), (0, 0, 1));
    }

    #[test]
    fn each_subscriber_is_owed_every_message() {
        assert_eq!(faults(Pattern::Topic, &[(0, 0), (0, 1), (0, 2), (1, 0)]), (2, 0, 0));
    }
}
