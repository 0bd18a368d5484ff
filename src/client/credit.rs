//! Lends a consumer's window to the shards that it reads, and moves it to those that have messages.
//!
//! A consumer of one shard lends it everything. Otherwise a place goes back to the shard that used it, unless another
//! is hungry; and if one is hungry while the rest sit on all the credit, theirs is recalled. So even a window of one
//! serves any number of shards.
//!
//! A consumer without a window asks for a number of messages instead, and that number is lent in the same way.

use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::{Context, Errand};
use crate::shard::{ConsumerKey, FIRST_CREDIT_BYTES, Request};
use crate::store::ShardSet;

/// A consumer's byte window grows while its socket takes what it is sent, and shrinks while memory is short.
const WINDOW_BYTES: RangeInclusive<u32> = 16 << 10..=1 << 20;

#[derive(Default)]
struct Share {
    shard: usize,
    /// Lent, and neither seen spent nor returned.
    lent: u32,
    /// Places that this shard's deliveries have freed.
    freed: u32,
    written_bytes: u32,
    window_bytes: u32,
    is_hungry: bool,
    is_recalled: bool,
}

impl Share {
    /// Written bytes are lent again a quarter of the window at a time.
    #[inline]
    fn has_bytes_to_lend(&self) -> bool {
        self.written_bytes >= self.window_bytes / 4
    }

    #[inline]
    fn take_bytes_to_lend(&mut self, is_short_of_memory: bool) -> u32 {
        let (written, old) = (std::mem::take(&mut self.written_bytes), self.window_bytes);
        let wanted = if is_short_of_memory { old.saturating_sub(written) } else { old + written };
        self.window_bytes = wanted.clamp(*WINDOW_BYTES.start(), *WINDOW_BYTES.end());
        written + self.window_bytes - old
    }
}

/// What a consumer without a window is waiting for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pull {
    None,
    Waiting,
    /// Asks each shard in turn, from this one on, for what it has now.
    Probing(usize),
    /// Takes the credit back, and ends empty-handed unless a delivery crosses.
    Ending,
}

pub(super) struct Credit {
    pub prefetch: u32,
    pub pull: Pull,
    /// How many more messages the pull asks for.
    pub wanted: u32,
    /// Deliveries that take up a place in the window.
    held: u32,
    shares: SmallVec<[Share; 1]>,
    /// Rotates, so that no shard is always served first.
    first: usize,
}

impl Credit {
    pub fn new(prefetch: u32, shards: ShardSet) -> Self {
        let shares =
            shards.iter().map(|shard| Share { shard, window_bytes: FIRST_CREDIT_BYTES, ..Share::default() }).collect();
        Self { prefetch, pull: Pull::None, wanted: 0, held: 0, shares, first: 0 }
    }

    #[inline]
    fn share(&mut self, shard: u16) -> &mut Share {
        let index = self.shares.partition_point(|share| share.shard < shard.into());
        &mut self.shares[index]
    }

    /// Returns whether the delivery takes up a place in the window.
    #[inline]
    pub fn note_delivered(&mut self, shard: u16) -> bool {
        self.share(shard).lent -= 1;
        self.wanted = self.wanted.saturating_sub(1);
        if self.wanted == 0 {
            self.pull = Pull::None;
        }
        self.held += u32::from(self.prefetch > 0);
        self.prefetch > 0
    }

    #[inline]
    pub fn note_freed(&mut self, shard: u16) {
        self.held -= 1;
        self.share(shard).freed += 1;
    }

    /// Returns whether enough has been written to be worth lending again.
    #[inline]
    pub fn note_written(&mut self, shard: u16, bytes: usize) -> bool {
        let share = self.share(shard);
        share.written_bytes += bytes as u32;
        share.has_bytes_to_lend()
    }

    /// Credit that is on its way to the shard answers its hunger already.
    pub fn note_hungry(&mut self, shard: u16) {
        let share = self.share(shard);
        share.is_hungry = share.lent == 0;
    }

    pub fn note_returned(&mut self, shard: u16, count: u32) {
        let share = self.share(shard);
        share.lent -= count;
        share.is_recalled = false;
    }

    /// Lends and recalls as things now stand. Returns whether a pull has ended with fewer messages than it asked for.
    #[inline]
    pub fn balance(&mut self, consumer: ConsumerKey, context: &mut Context) -> bool {
        let lent: u32 = self.shares.iter().map(|share| share.lent).sum();
        let is_at_rest = lent == 0 && !self.shares.iter().any(|share| share.is_recalled);
        let allowed = if self.pull == Pull::Waiting { self.wanted } else { self.prefetch.saturating_sub(self.held) };

        let mut grants: SmallVec<[u32; 8]> = smallvec::smallvec![0; self.shares.len()];
        self.divide(allowed.saturating_sub(lent), &mut grants);
        let mut has_ended = false;
        match self.pull {
            Pull::Probing(index) if is_at_rest && index < grants.len() => {
                (grants[index], self.pull) = (self.wanted, Pull::Probing(index + 1))
            }
            Pull::Probing(_) | Pull::Ending if is_at_rest => (has_ended, self.pull) = (true, Pull::None),
            _ => {}
        }

        let mut post = |shard, request| context.errands.push(Errand::Shard(shard, request));
        for (share, count) in self.shares.iter_mut().zip(grants) {
            if count > 0 || share.has_bytes_to_lend() {
                post(
                    share.shard,
                    Request::Lend { consumer, count, bytes: share.take_bytes_to_lend(context.is_short_of_memory) },
                );
            }
            share.lent += count;
            share.is_hungry &= count == 0;
        }
        let is_probing = matches!(self.pull, Pull::Probing(_));
        if lent > allowed || is_probing || self.shares.iter().any(|share| share.is_hungry) {
            for share in self.shares.iter_mut().filter(|share| share.lent > 0 && !share.is_recalled) {
                share.is_recalled = true;
                post(share.shard, Request::Recall { consumer, is_patient: is_probing });
            }
        }
        has_ended
    }

    #[inline]
    fn divide(&mut self, mut free: u32, grants: &mut [u32]) {
        let hungry_count = self.shares.iter().filter(|share| share.is_hungry).count();
        for (share, grant) in self.shares.iter_mut().zip(&mut *grants) {
            let freed = std::mem::take(&mut share.freed);
            *grant = if hungry_count == 0 { freed.min(free) } else { 0 };
            free -= *grant;
        }
        let mut takers = if hungry_count > 0 { hungry_count } else { grants.len() } as u32;
        let first = self.first;
        for index in (first..grants.len()).chain(0..first) {
            if free > 0 && (hungry_count == 0 || self.shares[index].is_hungry) {
                let grant = free.div_ceil(takers);
                grants[index] += grant;
                (free, takers, self.first) = (free - grant, takers - 1, (index + 1) % grants.len());
            }
        }
    }
}
