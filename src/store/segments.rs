//! The table of segments, and how much of each still matters.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use slab::Slab;

use super::Seq;
use super::disk::FileName;
use super::entry::Entry;
use super::format::{Head, TRAILER_BYTES};

/// A segment's place in the table. Entries hold it, since it is shorter than the segment's number.
pub(super) type Slot = usize;

#[derive(Default)]
pub(super) struct Segment {
    pub number: u64,
    /// Where its sealed batches end, and where the synced ones do.
    pub length: u64,
    pub synced_length: u64,
    pub file_bytes: u64,
    pub index_bytes: u64,
    /// The bodies that some entry points to.
    pub live_bytes: u64,
    /// What compaction spent here on other things than bodies, and might well spend again.
    pub carried_bytes: u64,
    /// Bounds on the messages put and the lists declared here; `end_seq` is exclusive.
    pub lowest_seq: Seq,
    pub end_seq: Seq,
    /// Reasons not to reclaim it: being written, an unsaved index, each unreleased part.
    pub pins: usize,
    /// Reads and writes that need its file.
    pub operations: usize,
    /// Its parts that a recovery voted down.
    pub aborted: Vec<Seq>,
}

impl Segment {
    pub fn new(number: u64, file_bytes: u64) -> Self {
        Self { number, file_bytes, lowest_seq: Seq::MAX, ..Self::default() }
    }

    pub fn file(&self) -> FileName {
        FileName::Segment(self.number)
    }

    /// Notes a head that a later removal may have to outlive.
    pub fn note(&mut self, head: &Head<'_>) {
        match *head {
            Head::Put(put) if put.persistent => self.lowest_seq = self.lowest_seq.min(put.seq),
            Head::Declare { list, .. } => self.lowest_seq = self.lowest_seq.min(list),
            _ => {}
        }
    }
}

#[derive(Default)]
pub(super) struct Segments {
    slab: Slab<Segment>,
    /// The segments that a restart would read. A reclaimed one keeps its slot until its file is gone.
    listed: BTreeMap<u64, Slot>,
    pub persistent_bytes: u64,
    pub spilled_bytes: u64,
    /// Whether a segment has lost its last pin since this was cleared.
    pub has_new_candidate: bool,
}

impl Segments {
    pub fn insert(&mut self, segment: Segment) -> Slot {
        let number = segment.number;
        let slot = self.slab.insert(segment);
        self.listed.insert(number, slot);
        slot
    }

    pub fn unlist(&mut self, slot: Slot) {
        self.listed.remove(&self.slab[slot].number);
    }

    pub fn free(&mut self, slot: Slot) {
        self.slab.remove(slot);
    }

    pub fn unpin(&mut self, slot: Slot) {
        self.slab[slot].pins -= 1;
        self.has_new_candidate |= self.slab[slot].pins == 0;
    }

    /// Oldest first.
    pub fn listed(&self) -> impl Iterator<Item = (Slot, &Segment)> {
        self.listed.values().map(|&slot| (slot, &self.slab[slot]))
    }

    pub fn disk_bytes(&self) -> u64 {
        self.slab.iter().map(|(_, segment)| segment.file_bytes + segment.index_bytes).sum()
    }

    pub fn forget_carried(&mut self) {
        self.slab.iter_mut().for_each(|(_, segment)| segment.carried_bytes = 0);
    }

    /// Whether a segment numbered up to `newest` may hold something numbered `first..=last`.
    pub fn may_hold(&self, newest: u64, first: Seq, last: Seq) -> bool {
        let newest_first = self.listed.range(..=newest).rev().map(|(_, &slot)| &self.slab[slot]);
        newest_first.take_while(|segment| segment.end_seq > first).any(|segment| segment.lowest_seq <= last)
    }

    /// Counts the entry's body as live, if it is in the log.
    pub fn charge(&mut self, entry: &Entry) {
        self.account(entry, |total, bytes| *total += bytes);
    }

    pub fn discharge(&mut self, entry: &Entry) {
        self.account(entry, |total, bytes| *total -= bytes);
    }

    fn account(&mut self, entry: &Entry, change: impl Fn(&mut u64, u64)) {
        let Some(place) = entry.place() else { return };
        let size = u64::from(entry.size());
        change(&mut self.slab[place.slot].live_bytes, size + TRAILER_BYTES as u64);
        change(if entry.is_persistent() { &mut self.persistent_bytes } else { &mut self.spilled_bytes }, size);
    }
}

impl Index<Slot> for Segments {
    type Output = Segment;

    fn index(&self, slot: Slot) -> &Segment {
        &self.slab[slot]
    }
}

impl IndexMut<Slot> for Segments {
    fn index_mut(&mut self, slot: Slot) -> &mut Segment {
        &mut self.slab[slot]
    }
}
