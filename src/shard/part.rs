//! A shard's side of a unit: it logs its part, holds the effects back, and shows them once every part is durable.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::consumer::Flight;
use super::{BranchKey, BranchStep, Notice, Part, PartProgress, Shard};
use crate::store::{ListId, LogMark, PartId, RECORD_BYTES, Seq, ShardSet, UnitId};

#[derive(Default)]
pub(super) struct Parts {
    /// While a part is being logged, the entries that it has made.
    pub held: Option<Vec<(ListId, Seq)>>,
    unsynced: VecDeque<(LogMark, UnitId)>,
    undecided: HashMap<UnitId, Effects>,
    unreleased: HashMap<UnitId, PartId>,
}

#[derive(Default)]
struct Effects {
    entries: Vec<(ListId, Seq)>,
    consumed: Vec<Flight>,
    moved: Vec<(ListId, Seq)>,
    branch: Option<(BranchKey, BranchStep)>,
}

impl Shard {
    pub(super) fn log_part(&mut self, unit: UnitId, shards: Option<ShardSet>, mut part: Part) {
        let Some(shards) = shards else {
            let effects = self.apply(part);
            self.show(unit, effects);
            return self.out.notices.push(Notice::Part(unit, PartProgress::Logged));
        };
        let claimed_bytes = self.fold_into_commit(&mut part);
        let logged = part.sends.iter().filter(|send| send.takes_disk() || send.is_retained());
        let body_bytes: usize = logged.map(|send| send.message.bytes().len()).sum();
        let record_count = 1 + part.sends.len() + part.acks.len() + part.removals.len();
        let id = self.store.begin_part(unit, shards, body_bytes + record_count * RECORD_BYTES as usize);
        self.parts.held = Some(Vec::new());
        let effects = self.apply(part);
        self.store.end_part();
        claimed_bytes.into_iter().for_each(|bytes| self.store.unclaim(bytes));
        self.parts.unsynced.push_back((self.store.request_sync(), unit));
        self.parts.undecided.insert(unit, effects);
        self.parts.unreleased.insert(unit, id);
    }

    fn apply(&mut self, Part { sends, acks, removals, branch }: Part) -> Effects {
        let mut consumed: Vec<Flight> = acks.iter().flat_map(|ack| self.take_flights(ack)).collect();
        if let Some((key, step)) = &branch {
            consumed.extend(self.log_branch_step(key, *step));
        }
        self.remove_entries(consumed.iter().filter_map(|flight| flight.entry).chain(removals.iter().copied()));
        for send in &sends {
            self.enqueue(send, false);
        }
        Effects { entries: self.parts.held.take().unwrap_or_default(), consumed, moved: removals, branch }
    }

    /// Tells the coordinators which parts have reached the disk.
    #[inline]
    pub(super) fn advance_parts(&mut self) {
        let synced = self.store.synced();
        while let Some((_, unit)) = self.parts.unsynced.pop_front_if(|(mark, _)| *mark <= synced) {
            self.out.notices.push(Notice::Part(unit, PartProgress::Logged));
        }
    }

    pub(super) fn commit_part(&mut self, unit: UnitId) {
        self.store.commit_part(self.parts.unreleased[&unit]);
        let effects = self.parts.undecided.remove(&unit).expect("a part is committed once");
        self.show(unit, effects);
    }

    fn show(&mut self, unit: UnitId, Effects { entries, consumed, moved, branch }: Effects) {
        for (list, seq) in entries {
            let is_listed = self.queues.get(list).is_some() || self.scheduler.list == Some(list);
            if let Some(entry) = is_listed.then(|| self.store.entry(list, seq)).flatten() {
                self.queues.get_mut(list).into_iter().for_each(|queue| queue.revisit(seq, &self.store));
                self.note_waiting(list, seq, entry.due_ms());
            }
        }
        consumed.iter().for_each(|flight| self.finish_consumed(flight));
        for (list, seq) in moved {
            if let Some(queue) = self.queues.get_mut(list).filter(|queue| queue.first_seq <= seq) {
                queue.discards.moving -= 1;
                self.retract_mark_if_unread(list);
            }
        }
        branch.into_iter().for_each(|(key, step)| self.finish_branch_step(unit, &key, step));
    }

    pub(super) fn release_part(&mut self, unit: UnitId) {
        self.store.release_part(self.parts.unreleased.remove(&unit).expect("a part is released once"));
    }
}
