//! This shard's parts of units, from being logged to being released.
//!
//! Parts are numbered in log order, so two watermarks in each batch header say which are settled
//! and which are released. The first watermark is the "settled" note of every part below it.

use std::collections::VecDeque;

use foldhash::HashSet;
use smallvec::SmallVec;

use super::entry::Flag;
use super::format::Head;
use super::log::Urgency;
use super::segments::Slot;
use super::{ListId, Notice, Origin, Seq, ShardSet, Store, StoreEvent, UnitId};

/// A part, from [`Store::begin_part`] to [`Store::release_part`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PartId(Seq);

struct Part {
    seq: Seq,
    unit: UnitId,
    slot: Slot,
    is_committed: bool,
    is_released: bool,
    held: SmallVec<[(Seq, ListId, Flag); 2]>,
    origins: SmallVec<[Origin; 1]>,
}

#[derive(Default)]
pub(super) struct Parts {
    /// Oldest first.
    queue: VecDeque<Part>,
    /// How many at the front are committed, and how many of those have a durable note.
    settled: usize,
    noted: usize,
    /// Whether the last part is still being written.
    is_open: bool,
    /// Kept out of the resend filter until the commit, because compaction logs what the filter has.
    held_origins: HashSet<Origin>,
}

impl Parts {
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// Notes that the open part, if there is one, set `flag` on an entry.
    pub fn hold(&mut self, list: ListId, seq: Seq, flag: Flag) {
        if self.is_open
            && let Some(part) = self.queue.back_mut()
        {
            part.held.push((seq, list, flag));
        }
    }

    pub fn hold_origin(&mut self, origin: Origin) {
        self.queue.back_mut().expect("a part is open").origins.push(origin);
        self.held_origins.insert(origin);
    }

    fn get_mut(&mut self, id: PartId) -> &mut Part {
        let index = self.queue.binary_search_by_key(&id.0, |part| part.seq).expect("the part is not yet released");
        &mut self.queue[index]
    }
}

impl Store {
    /// Whether a put with this origin was made before, even if it has been consumed since.
    pub fn has_seen(&self, origin: Origin) -> bool {
        self.seen.contains(origin) || self.parts.held_origins.contains(&origin)
    }

    /// All that is logged until [`Self::end_group`] goes into one batch, so a crash keeps all of it
    /// or none. `bytes_hint` is about its size. Groups may nest.
    pub fn begin_group(&mut self, bytes_hint: usize) {
        self.log.begin_group(bytes_hint);
    }

    pub fn end_group(&mut self) {
        self.log.end_group();
    }

    /// Begins a group whose puts and removes count only if each of `shards` logs its part of `unit`.
    /// Until [`Self::commit_part`], the entries concerned are [`Held`](super::EntryState::Held).
    pub fn begin_part(&mut self, unit: UnitId, shards: ShardSet, bytes_hint: usize) -> PartId {
        assert!(!self.parts.is_open, "parts do not nest");
        let seq = self.log.next_seq;
        self.log.begin_group(bytes_hint);
        self.log.append(&Head::Part { seq, unit, shards }, Urgency::Now);
        self.log.next_seq += 1;
        let slot = self.log.current_slot;
        self.log.segments[slot].pins += 1;
        let (held, origins) = Default::default();
        self.parts.queue.push_back(Part { seq, unit, slot, is_committed: false, is_released: false, held, origins });
        self.parts.is_open = true;
        self.advance_parts();
        PartId(seq)
    }

    pub fn end_part(&mut self) {
        assert!(std::mem::take(&mut self.parts.is_open), "no part is open");
        self.log.append(&Head::PartEnd, Urgency::Now);
        self.log.end_group();
    }

    /// Applies a part, once every part of its unit is durable. [`StoreEvent::Noted`] follows.
    pub fn commit_part(&mut self, part: PartId) {
        let part = self.parts.get_mut(part);
        part.is_committed = true;
        let held = std::mem::take(&mut part.held);
        for origin in std::mem::take(&mut part.origins) {
            self.parts.held_origins.remove(&origin);
            self.seen.record(origin);
        }
        for (seq, list, flag) in held {
            let Some(entries) = self.lists.entries_mut(list) else { continue };
            if let Flag::Arriving = flag {
                entries.get_mut(seq).into_iter().for_each(|entry| entry.set(flag, false));
            } else if let Some(entry) = entries.remove(seq) {
                self.release(entry);
            }
        }
        self.advance_parts();
        self.log.want_batch(Urgency::Soon);
    }

    /// Lets a part's segment be reclaimed, once every shard's note of its unit is durable.
    pub fn release_part(&mut self, part: PartId) {
        let part = self.parts.get_mut(part);
        assert!(part.is_committed, "a part is committed before it is released");
        part.is_released = true;
        self.advance_parts();
    }

    /// Moves the watermarks as far as commits, syncs and releases allow.
    pub(super) fn advance_parts(&mut self) {
        let parts = &mut self.parts;
        parts.settled += parts.queue.range(parts.settled..).take_while(|part| part.is_committed).count();
        while let Some(part) = parts.queue.get(parts.noted).filter(|part| part.seq < self.log.synced.settled_below) {
            self.notices.push_back(Notice::Event(StoreEvent::Noted(part.unit)));
            parts.noted += 1;
        }
        while parts.noted > 0
            && let Some(part) = parts.queue.pop_front_if(|part| part.is_released)
        {
            parts.noted -= 1;
            parts.settled -= 1;
            self.log.segments.unpin(part.slot);
        }
        self.log.first_unsettled = parts.queue.get(parts.settled).map(|part| part.seq);
        self.log.first_unreleased = parts.queue.front().map(|part| part.seq);
    }
}
