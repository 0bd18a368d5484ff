//! Holds a shard to the broker's limits on stored messages, which all shards fill together.
//!
//! Each shard tells the others of its use in strides, so the sum that it sees is off by a 32nd of a limit at most.

use super::Store;

const STRIDES: u64 = 32;

/// Which messages the disk has room for. Puts are taken regardless; the shard holds producers back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Room {
    pub persistent: bool,
    pub spill: bool,
}

/// What counts against the limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stored {
    persistent_bytes: u64,
    spilled_bytes: u64,
}

#[derive(Default)]
pub(super) struct Shares {
    told: Stored,
    /// By shard, and their sum.
    heard: Vec<Stored>,
    elsewhere: Stored,
}

impl Store {
    #[inline]
    pub fn room(&self) -> Room {
        let (segments, has_space) = (&self.log.segments, !self.log.files.is_full);
        let spilled_bytes = segments.spilled_bytes + self.shares.elsewhere.spilled_bytes;
        Room {
            persistent: has_space && segments.persistent_bytes < self.own_bytes_max(),
            spill: has_space && !self.space.is_spill_refused && spilled_bytes < self.options.temp_bytes_max,
        }
    }

    /// Whether persistent messages have reached the last tenth of their limit.
    #[inline]
    pub fn is_nearly_full(&self) -> bool {
        self.log.segments.persistent_bytes + self.options.store_bytes_max / 10 >= self.own_bytes_max()
    }

    /// What the other shards leave of the limit on persistent messages.
    #[inline]
    pub(super) fn own_bytes_max(&self) -> u64 {
        self.options.store_bytes_max.saturating_sub(self.shares.elsewhere.persistent_bytes)
    }

    /// This shard's use, if it has moved a stride since the other shards were last told.
    #[inline]
    pub fn take_stored_news(&mut self, shard_count: usize) -> Option<Stored> {
        let (segments, told) = (&self.log.segments, self.shares.told);
        let now = Stored { persistent_bytes: segments.persistent_bytes, spilled_bytes: segments.spilled_bytes };
        let has_moved = |now: u64, told: u64, limit: u64| now.abs_diff(told) * STRIDES * shard_count as u64 > limit;
        let is_news = has_moved(now.persistent_bytes, told.persistent_bytes, self.options.store_bytes_max)
            || has_moved(now.spilled_bytes, told.spilled_bytes, self.options.temp_bytes_max);
        is_news.then(|| {
            self.shares.told = now;
            now
        })
    }

    pub fn note_stored_elsewhere(&mut self, shard: usize, stored: Stored) {
        let Shares { heard, elsewhere, .. } = &mut self.shares;
        heard.resize(heard.len().max(shard + 1), Stored::default());
        heard[shard] = stored;
        elsewhere.persistent_bytes = heard.iter().map(|stored| stored.persistent_bytes).sum();
        elsewhere.spilled_bytes = heard.iter().map(|stored| stored.spilled_bytes).sum();
    }
}
