//! A consumer's deliveries that are not yet settled, in the order in which its client got them.

use std::collections::VecDeque;
use std::ops::{Range, RangeInclusive};

use smallvec::SmallVec;

/// How a client names a delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeliveryId {
    pub number: u64,
    /// Of the message's id.
    pub fingerprint: u64,
}

pub(super) struct Unsettled {
    pub id: DeliveryId,
    pub tag: u64,
    pub expiration_ms: u64,
    pub shard: u16,
    /// How often the client has said that it replayed the message.
    pub replays: u16,
    pub is_persistent: bool,
    /// Whether it still takes up a place in the window.
    pub is_in_window: bool,
}

/// Deliveries of one shard with consecutive tags.
pub(super) type Runs = SmallVec<[(usize, Range<u64>); 2]>;

#[derive(Default)]
pub(super) struct Unacked {
    pub entries: VecDeque<Unsettled>,
}

impl Unacked {
    #[inline]
    fn position_of(&self, number: u64) -> usize {
        if self.entries.front().is_none_or(|first| first.id.number >= number) {
            return 0;
        }
        self.entries.partition_point(|entry| entry.id.number < number)
    }

    #[inline]
    pub fn positions(&self, numbers: &RangeInclusive<u64>) -> Range<usize> {
        self.position_of(*numbers.start())..self.position_of(numbers.end().saturating_add(1))
    }

    /// Where a delivery is, and whether its number matched. An ack from before a reconnect matches by its id alone.
    #[inline]
    pub fn find(&self, id: DeliveryId) -> Option<(usize, bool)> {
        let position = self.position_of(id.number);
        if self.entries.get(position).is_some_and(|entry| entry.id == id) {
            return Some((position, true));
        }
        self.entries.iter().position(|entry| entry.id.fingerprint == id.fingerprint).map(|position| (position, false))
    }

    pub fn has_persistent(&self, positions: Range<usize>) -> bool {
        self.entries.range(positions).any(|entry| entry.is_persistent)
    }

    #[inline]
    pub fn runs(&self, positions: Range<usize>) -> Runs {
        let mut runs = Runs::new();
        for entry in self.entries.range(positions) {
            let shard = usize::from(entry.shard);
            match runs.iter_mut().rev().find(|(other, _)| *other == shard) {
                Some((_, tags)) if tags.end == entry.tag => tags.end += 1,
                _ => runs.push((shard, entry.tag..entry.tag + 1)),
            }
        }
        runs
    }
}
