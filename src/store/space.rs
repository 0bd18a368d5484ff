//! Sets disk space aside before it is needed, so that the log never holds a record that it cannot write.
//!
//! One such record would stall everything behind it, also the acks that free the disk. So whoever is about to log
//! messages first claims their bytes, and only space that the shard's files already have is granted.
//!
//! | Of the free space     | May be used by                                            |
//! |-----------------------|-----------------------------------------------------------|
//! | the last 1¼ segments  | acks, commits and compaction, which claim nothing         |
//! | the ¾ segment before  | messages that move, and soon free as much as they take    |
//! | the rest              | new messages                                              |
//!
//! A claim counts twice, since a group that does not fit leaves the end of its segment empty. One that may outgrow a
//! segment is granted only with a file of its own, and one at a time.

use super::format::round_up_to_block;
use super::reclaimer::cost_bytes;
use super::{Notice, Store, StoreEvent};

/// An allowance for what the log adds to a message.
pub const RECORD_BYTES: u64 = 128;
/// One of so many parts of a segment may be lent.
const LENDABLE_PARTS: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Send,
    /// A dead letter, a due job, or a committed transaction's message on its way to its queue.
    Move,
}

/// After any but the first, [`StoreEvent::RoomChanged`] or [`StoreEvent::Synced`] says when to try again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    Granted,
    /// The store is getting the space.
    Pending,
    /// The disk is too full.
    Refused,
}

#[derive(Default)]
pub(super) struct Space {
    claimed_bytes: u64,
    is_awaited: bool,
    pub is_spill_refused: bool,
    was_refused: bool,
}

/// Whether a claim this long gets a shard's one large file, so that it must be logged as one group.
pub fn is_large_claim(bytes: u64, lendable_bytes: u64) -> bool {
    bytes > (LENDABLE_PARTS - 1) * lendable_bytes
}

impl Store {
    /// How much may be claimed for long, over all claimants, without keeping the next claim waiting.
    pub fn lendable_bytes(&self) -> u64 {
        self.log.files.segment_bytes / LENDABLE_PARTS
    }

    pub fn is_large(&self, bytes: u64) -> bool {
        is_large_claim(bytes, self.lendable_bytes())
    }

    fn last_reserve_bytes(&self) -> u64 {
        self.log.files.segment_bytes / 4 * 5
    }

    fn charge_for(&self, bytes: u64) -> u64 {
        if self.is_large(bytes) { self.log.files.segment_bytes } else { 2 * bytes }
    }

    /// Asks for space for `bytes` of messages.
    pub fn claim(&mut self, bytes: u64, purpose: Purpose) -> Claim {
        let segment_bytes = self.log.files.segment_bytes;
        let floor_bytes = if purpose == Purpose::Send { 2 * segment_bytes } else { self.last_reserve_bytes() };
        let (charge, is_large) = (self.charge_for(bytes), self.is_large(bytes));
        let claim = if bytes > 0 && self.log.free_bytes() < floor_bytes + self.space.claimed_bytes + charge {
            self.log.files.want_spare()
        } else if !is_large {
            Claim::Granted
        } else if self.log.is_large_held() {
            Claim::Pending
        } else {
            self.log.files.want_large(round_up_to_block(bytes + self.lendable_bytes()))
        };
        if claim == Claim::Granted {
            self.space.claimed_bytes += charge;
            self.log.is_large_claimed |= is_large;
        } else {
            self.space.is_awaited = true;
            self.space.was_refused |= claim == Claim::Refused;
        }
        claim
    }

    /// Ends a claim, or part of a small one, once its messages are logged or will not be.
    pub fn unclaim(&mut self, bytes: u64) {
        self.space.claimed_bytes -= self.charge_for(bytes);
        if self.is_large(bytes) {
            self.log.is_large_claimed = false;
            self.announce_space();
        }
    }

    /// Only a sealed segment is reclaimed, and while claims are refused nothing may ever fill the open one. So that is
    /// ended early if it holds much that is dead, and the spares alone cover what has been promised.
    pub(super) fn end_wasteful_segment(&mut self) {
        if !std::mem::take(&mut self.space.was_refused) || self.log.is_large_held() {
            return;
        }
        let segment = &self.log.segments[self.log.current_slot];
        let is_wasteful = segment.length >= cost_bytes(segment) + self.log.files.segment_bytes / 4;
        let spare_bytes = self.log.files.spares(segment.number) * self.log.files.segment_bytes;
        if is_wasteful && spare_bytes >= self.last_reserve_bytes() + self.space.claimed_bytes {
            self.log.end_segment();
        }
    }

    /// Has those whose claims were not granted try again.
    pub(super) fn announce_space(&mut self) {
        if std::mem::take(&mut self.space.is_awaited) {
            self.notices.push_back(Notice::Event(StoreEvent::RoomChanged));
        }
    }
}
