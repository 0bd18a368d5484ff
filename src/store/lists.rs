//! The shard's lists: their table, and everything that creates, fills and empties them.

use std::ops::{Index, IndexMut};

use bytes::Bytes;
use foldhash::HashMap;
use slab::Slab;

use super::delivery::DeliveryMark;
use super::entries::{DueSearch, Entries};
use super::entry::{Entry, Flag};
use super::format::{Head, OWN_SEGMENT, PutHead};
use super::log::Urgency;
use super::{Origin, Put, Seq, Store};
use crate::message::Message;

/// A list, until it is deleted. A later list may then get the same handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ListId(u32);

impl ListId {
    /// A small number, for tables beside the store's own.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub(super) struct List {
    /// The list's name in the log. Unlike its handle, it is never reused.
    pub key: Seq,
    /// `None` for a volatile list.
    pub descriptor: Option<Bytes>,
    /// The segment with the latest descriptor.
    pub declared_in: u64,
    pub mark: DeliveryMark,
    pub entries: Entries,
}

#[derive(Default)]
pub(super) struct Lists {
    slab: Slab<List>,
    by_key: HashMap<Seq, ListId>,
}

impl Lists {
    pub fn find(&self, key: Seq) -> Option<ListId> {
        self.by_key.get(&key).copied()
    }

    pub fn find_or_create(&mut self, key: Seq) -> ListId {
        *self.by_key.entry(key).or_insert_with(|| {
            let list = List {
                key,
                descriptor: None,
                declared_in: 0,
                mark: DeliveryMark::default(),
                entries: Entries::default(),
            };
            ListId(self.slab.insert(list) as u32)
        })
    }

    pub fn remove(&mut self, id: ListId) -> List {
        let list = self.slab.remove(id.index());
        self.by_key.remove(&list.key);
        list
    }

    pub fn iter(&self) -> impl Iterator<Item = (ListId, &List)> {
        self.slab.iter().map(|(index, list)| (ListId(index as u32), list))
    }

    /// Safe with the handle of a deleted list: whichever list has it now holds only later numbers.
    pub fn entries_mut(&mut self, id: ListId) -> Option<&mut Entries> {
        self.slab.get_mut(id.index()).map(|list| &mut list.entries)
    }

    /// Safe with the handle of a deleted list, like [`Self::entries_mut`].
    pub fn entry(&self, id: ListId, seq: Seq) -> Option<Entry> {
        self.slab.get(id.index())?.entries.get(seq)
    }
}

impl Index<ListId> for Lists {
    type Output = List;

    fn index(&self, id: ListId) -> &List {
        &self.slab[id.index()]
    }
}

impl IndexMut<ListId> for Lists {
    fn index_mut(&mut self, id: ListId) -> &mut List {
        &mut self.slab[id.index()]
    }
}

impl Store {
    /// The durable lists with their descriptors, oldest first.
    pub fn lists(&self) -> impl Iterator<Item = (ListId, &Bytes)> {
        let mut lists: Vec<_> = self.lists.iter().collect();
        lists.sort_unstable_by_key(|(_, list)| list.key);
        lists.into_iter().filter_map(|(id, list)| Some((id, list.descriptor.as_ref()?)))
    }

    /// Without a descriptor the list is volatile: a restart forgets it and all that it holds.
    pub fn create_list(&mut self, descriptor: Option<Bytes>) -> ListId {
        let list = self.lists.find_or_create(self.log.next_seq);
        if descriptor.is_some() {
            self.lists[list].descriptor = descriptor;
            self.log_descriptor(list, Urgency::Soon);
        }
        self.log.next_seq += 1;
        list
    }

    /// Replaces a durable list's descriptor.
    pub fn describe_list(&mut self, list: ListId, descriptor: Bytes) {
        *self.lists[list].descriptor.as_mut().expect("a volatile list has no descriptor") = descriptor;
        self.log_descriptor(list, Urgency::Soon);
    }

    pub(super) fn log_descriptor(&mut self, list: ListId, urgency: Urgency) {
        let list = &mut self.lists[list];
        if let Some(descriptor) = &list.descriptor {
            self.log.append(&Head::Declare { list: list.key, descriptor }, urgency);
            list.declared_in = self.log.current_segment();
        }
    }

    /// Deletes a list with its entries. Inside a part, this holds whatever the part's outcome.
    pub fn delete_list(&mut self, list: ListId) {
        let list = self.lists.remove(list);
        if list.descriptor.is_some() {
            self.log.append(&Head::Forget { list: list.key, since: OWN_SEGMENT }, Urgency::Soon);
            self.reclaimer.note_garbage();
        }
        self.deleted.push(list.entries);
        self.free_deleted(1);
    }

    /// Frees about `budget` entries of deleted lists.
    pub(super) fn free_deleted(&mut self, mut budget: usize) {
        while budget > 0
            && let Some(entries) = self.deleted.last_mut()
        {
            let Some(chunk) = entries.pop_chunk() else {
                self.deleted.pop();
                continue;
            };
            budget = budget.saturating_sub(chunk.len());
            chunk.into_iter().for_each(|entry| self.release(entry));
        }
    }

    /// How many entries the list has, in any state.
    pub fn len(&self, list: ListId) -> usize {
        self.lists[list].entries.totals.count
    }

    pub fn bytes(&self, list: ListId) -> u64 {
        self.lists[list].entries.totals.bytes
    }

    /// The share of [`Self::bytes`] that is not persistent.
    pub fn transient_bytes(&self, list: ListId) -> u64 {
        self.lists[list].entries.totals.transient_bytes
    }

    /// Stores `message` once and adds it to the end of each of `lists`.
    pub fn put(&mut self, lists: &[ListId], message: &Message, put: Put) -> Seq {
        let seq = self.log.next_seq;
        if !lists.is_empty() {
            self.enter(lists, seq, message, &put);
        }
        put.origin.into_iter().for_each(|origin| self.remember(origin));
        // Only now: a batch that was sealed to make room must not claim this number.
        self.log.next_seq += 1;
        self.changes_since_turn += 1;
        seq
    }

    /// Adds a message that no stored list wants to the resend filter. A persistent one is logged with the next batch.
    pub fn note_seen(&mut self, origin: Origin, persistent: bool) {
        if persistent {
            let head = Head::Seen { producer: origin.producer, ranges: &[[origin.sequence; 2]] };
            self.log.append(&head, Urgency::Eventually);
            // Compaction merges such notes, and may have no other reason to look.
            self.reclaimer.note_garbage();
        }
        self.remember(origin);
    }

    fn remember(&mut self, origin: Origin) {
        if self.parts.is_open() { self.parts.hold_origin(origin) } else { self.seen.record(origin) }
    }

    fn enter(&mut self, lists: &[ListId], seq: Seq, message: &Message, put: &Put) {
        let size = u32::try_from(message.bytes().len()).expect("a message is shorter than 4 GiB");
        let mut entry = Entry::new(seq, size, put);
        entry.set(Flag::Shared, lists.len() > 1);
        entry.set(Flag::Arriving, self.parts.is_open());
        if put.persistent {
            self.keys.clear();
            self.keys.extend(lists.iter().map(|&list| self.lists[list].key));
            let head = PutHead::of(&entry, &self.keys, put.origin);
            let urgency = if put.may_linger { Urgency::Soon } else { Urgency::Now };
            entry.set_place(self.log.append_put(head, message.bytes(), urgency));
            self.log.segments.charge(&entry);
            self.cache.insert_logged(seq, message.clone(), self.log.open_mark());
        } else {
            self.cache.insert_unlogged(seq, message.clone(), lists);
        }
        for &list in lists {
            if self.lists[list].entries.insert(entry) {
                self.shared.hold(&entry);
                self.parts.hold(list, seq, Flag::Arriving);
            }
        }
    }

    /// Removes those of `seqs` that the list has, and returns their count. Ascending order logs least.
    pub fn remove(&mut self, list: ListId, seqs: &[Seq]) -> usize {
        let is_durable = self.lists[list].descriptor.is_some();
        let mut run: Option<(Seq, Seq)> = None;
        let mut count = 0;
        for &seq in seqs {
            let Some(entry) = self.remove_or_hold(list, seq) else { continue };
            count += 1;
            if !(is_durable && entry.is_persistent()) {
                continue;
            }
            match &mut run {
                Some((_, last)) if seq > *last && self.lists[list].entries.seq_before(seq) <= *last => *last = seq,
                _ => self.log_run(list, run.replace((seq, seq))),
            }
        }
        self.log_run(list, run);
        self.changes_since_turn += count;
        count
    }

    fn remove_or_hold(&mut self, list: ListId, seq: Seq) -> Option<Entry> {
        let entries = &mut self.lists[list].entries;
        if self.parts.is_open() {
            let entry = entries.get_mut(seq)?;
            entry.set(Flag::Leaving, true);
            self.parts.hold(list, seq, Flag::Leaving);
            return Some(*entry);
        }
        let entry = entries.remove(seq)?;
        self.release(entry);
        Some(entry)
    }

    fn log_run(&mut self, list: ListId, run: Option<(Seq, Seq)>) {
        if let Some((first, last)) = run {
            self.log.append(&Head::Drop { list: self.lists[list].key, first, last, since: OWN_SEGMENT }, Urgency::Soon);
        }
    }

    pub fn entry(&self, list: ListId, seq: Seq) -> Option<Entry> {
        self.lists[list].entries.get(seq)
    }

    /// The first of [`Self::entries_from`].
    #[inline]
    pub fn entry_from(&self, list: ListId, from: Seq) -> Option<Entry> {
        self.lists[list].entries.first_from(from)
    }

    /// The list's entries at or above `from`, in order and in any state.
    pub fn entries_from(&self, list: ListId, from: Seq) -> impl Iterator<Item = Entry> + '_ {
        self.lists[list].entries.iter_from(from)
    }

    /// Above every number given out so far.
    pub fn next_seq(&self) -> Seq {
        self.log.next_seq
    }

    /// The first entry at or above `from`, in any state, that is due by `now_ms`. Each entry looked
    /// at and each chunk skipped takes one from `budget`.
    pub fn next_due(&mut self, list: ListId, from: Seq, now_ms: u64, budget: &mut usize) -> DueSearch {
        self.lists[list].entries.next_due(from, now_ms, budget)
    }
}
