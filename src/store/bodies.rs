//! The life of a body: shared by lists, dropped from memory, spilled, moved and finally released.

use bytes::Bytes;
use foldhash::HashMap;
use smallvec::SmallVec;

use super::entry::{Entry, Flag};
use super::format::{Head, PutHead};
use super::log::Urgency;
use super::{Claim, ListId, Purpose, RECORD_BYTES, Seq, Store, UPKEEP_BACKLOG_BYTES_MAX};

/// The bodies that entered several lists: how many entries each has left, and one that says where
/// it lies now. The entries of a deleted list are not told when a body moves.
#[derive(Default)]
pub(super) struct Shared(HashMap<Seq, (u32, Entry)>);

impl Shared {
    /// Counts one more entry, and returns whether it is its body's first.
    pub fn hold(&mut self, entry: &Entry) -> bool {
        if !entry.is(Flag::Shared) {
            return true;
        }
        let (holders, _) = self.0.entry(entry.seq()).or_insert((0, *entry));
        *holders += 1;
        *holders == 1
    }

    /// Counts one entry less. If it was the last, returns it with its body's present place.
    fn let_go(&mut self, entry: Entry) -> Option<Entry> {
        if !entry.is(Flag::Shared) {
            return Some(entry);
        }
        let (holders, _) = self.0.get_mut(&entry.seq()).expect("a shared entry is counted");
        *holders -= 1;
        if *holders > 0 { None } else { self.0.remove(&entry.seq()).map(|(_, last)| last) }
    }
}

impl Store {
    /// Accounts for an entry that has left its list.
    pub(super) fn release(&mut self, entry: Entry) {
        let Some(entry) = self.shared.let_go(entry) else { return };
        self.cache.remove(entry.seq());
        if entry.place().is_some() {
            self.log.segments.discharge(&entry);
            self.reclaimer.note_garbage();
        }
    }

    /// Appends a body to the log for those of `lists` that still hold it, and points them there.
    pub(super) fn relocate(&mut self, seq: Seq, lists: &[ListId], body: &Bytes, urgency: Urgency) {
        let holders: SmallVec<[(ListId, Entry); 4]> =
            lists.iter().filter_map(|&list| Some((list, self.lists.entry(list, seq)?))).collect();
        let Some(&(_, mut moved)) = holders.first() else { return };
        self.keys.clear();
        self.keys.extend(holders.iter().map(|&(list, _)| self.lists[list].key));
        // The put resets every list's count, so the counts that differ must share its batch.
        self.log.begin_group(0);
        let place = self.log.append_put(PutHead::of(&moved, &self.keys, None), body, urgency);
        for (list, entry) in holders {
            let list = &mut self.lists[list];
            list.entries.get_mut(seq).expect("the entry was just read").set_place(place);
            if entry.is_persistent() && entry.redeliveries() != moved.redeliveries() {
                self.log.append(&Head::Count { list: list.key, seq, redeliveries: entry.redeliveries() }, urgency);
            }
        }
        self.log.end_group();
        self.log.segments.discharge(&moved);
        moved.set_place(place);
        self.log.segments.charge(&moved);
        if let Some((_, shared)) = self.shared.0.get_mut(&seq) {
            *shared = moved;
        }
    }

    /// Takes up to `budget` bodies out of a cache that is too full. Returns whether another turn
    /// would take more.
    pub(super) fn shrink_cache(&mut self, budget: usize) -> bool {
        let limit_bytes = self.options.cache_bytes;
        let synced = self.log.synced.mark;
        for _ in 0..budget {
            if self.cache.bytes() <= limit_bytes {
                return false;
            }
            // Dropping is free, so spilling waits until it must leave room for reading ahead.
            let should_spill = self.cache.unlogged_bytes() > limit_bytes / 4 * 3
                && self.room().spill
                && self.log.backlog_bytes() < UPKEEP_BACKLOG_BYTES_MAX;
            let should_spill = should_spill && self.has_space_to_spill();
            let Some((seq, is_kept)) = self.cache.oldest(!should_spill, synced) else { return false };
            if is_kept {
                break;
            }
            let resident = self.cache.remove(seq).expect("the oldest body is resident");
            // The batch holds the bytes from here on, and a load waits for its write.
            self.relocate(seq, &resident.lists, resident.message.bytes(), Urgency::Soon);
        }
        true
    }

    /// Nothing else is logged before the body is, so the claim need not last.
    fn has_space_to_spill(&mut self) -> bool {
        let oldest = self.cache.oldest(false, self.log.synced.mark).and_then(|(seq, _)| self.cache.get(seq));
        let bytes = oldest.map_or(0, |message| message.bytes().len() as u64) + RECORD_BYTES;
        let claim = self.claim(bytes, Purpose::Send);
        match claim {
            Claim::Granted => self.unclaim(bytes),
            Claim::Pending => {}
            Claim::Refused => self.space.is_spill_refused = true,
        }
        claim == Claim::Granted
    }
}
