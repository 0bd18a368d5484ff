//! Reclaims one segment, in slices: walks its heads, and logs again, from memory, all that still matters.
//!
//! 1. A copy keeps its number, and so its place in its lists.
//! 2. A removal is logged again while an older segment may hold what it removed. Otherwise a restart
//!    would bring that back.
//! 3. A body is not copied while an uncommitted part removes it. The copy would follow the removal
//!    in the log, and undo it.
//! 4. The file goes only once the record that gives it up is synced, and with it all the above.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::disk::{Disk, FileName, Operation, Outcome};
use super::entry::{Flag, Place};
use super::error::Action;
use super::format::{Head, OWN_SEGMENT, PutHead};
use super::loads::{Blocks, Extent};
use super::log::Urgency;
use super::reader::{Reader, Source};
use super::segments::Slot;
use super::{COMPACTION_TOKEN, ListId, Seq, Store, StoreError, UPKEEP_BACKLOG_BYTES_MAX};

/// One read covers about this much of the segment, and at most so many live bodies.
const WINDOW_BYTES: u64 = 1 << 20;
const WINDOW_BODIES_MAX: usize = 1024;

enum Stage {
    /// The heads are to be mapped, and read from this offset of the segment on.
    Map(Source, u64),
    Mapping(Source, u64),
    Walk,
    Reading,
    Copy(Blocks),
}

/// What a slice ended in.
enum Progress {
    /// There is more to do at once.
    Busy,
    /// Something else must happen first, which will bring a turn of its own.
    Waiting,
    Done,
}

pub(super) struct Compaction {
    stage: Stage,
    reader: Option<Reader>,
    victim: Victim,
}

/// The segment that is being reclaimed.
#[derive(Default)]
struct Victim {
    slot: Slot,
    number: u64,
    /// Live bodies still to copy, in the segment's order.
    window: VecDeque<(Extent, SmallVec<[ListId; 2]>)>,
    /// What has been logged again already. A gap, by list and bounds, has the `since` that it got.
    gaps: HashMap<(Seq, Seq, Seq), u64>,
    counts: HashSet<(Seq, Seq)>,
    producers: HashSet<u64>,
}

impl Victim {
    fn window_blocks(&self) -> Option<Range<u64>> {
        Some(self.window.front()?.0.blocks().start..self.window.back()?.0.blocks().end)
    }

    fn is_window_full(&self) -> bool {
        self.window.len() >= WINDOW_BODIES_MAX
            || self.window_blocks().is_some_and(|blocks| blocks.end - blocks.start >= WINDOW_BYTES)
    }

    /// The newest other segment that can hold what a removal found here removes.
    fn newest_holder(&self, since: u64) -> u64 {
        if since == OWN_SEGMENT { self.number - 1 } else { since.min(self.number - 1) }
    }
}

impl Compaction {
    pub fn is_in_flight(&self) -> bool {
        matches!(self.stage, Stage::Mapping(..) | Stage::Reading)
    }

    pub fn handle_completion(&mut self, result: io::Result<Outcome>, salt: u64) -> Result<(), StoreError> {
        let number = self.victim.number;
        self.stage = match (&self.stage, result) {
            (&Stage::Mapping(source, offset), Ok(Outcome::Mapped(mapping))) => {
                self.reader.insert(Reader::new(mapping, source, salt, number)).offset = offset;
                Stage::Walk
            }
            (Stage::Mapping(Source::Index, _), _) => Stage::Map(Source::Segment, 0),
            (Stage::Mapping(..), Err(error)) => {
                return Err(Action("read", Some(FileName::Segment(number))).failed(&error));
            }
            (_, result) => {
                let blocks = self.victim.window_blocks().expect("a window is being read");
                Stage::Copy(Blocks::new(number, blocks.start, result)?)
            }
        };
        Ok(())
    }
}

impl Store {
    /// Does a slice of about `budget` heads, and returns when the next is due.
    pub(super) fn compact(
        &mut self,
        now_ms: u64,
        disk: &mut dyn Disk,
        budget: usize,
    ) -> Result<Option<u64>, StoreError> {
        let mut compaction = match self.reclaimer.compaction.take() {
            Some(compaction) => compaction,
            None => {
                let store_bytes_max = self.own_bytes_max();
                let Some(slot) = self.reclaimer.review(now_ms, &mut self.log, store_bytes_max) else {
                    return Ok(self.reclaimer.wake_at_ms());
                };
                let victim = Victim { slot, number: self.log.segments[slot].number, ..Victim::default() };
                Compaction { stage: Stage::Map(Source::Index, 0), reader: None, victim }
            }
        };
        let progress = self.advance(&mut compaction, disk, budget)?;
        if let Progress::Done = progress {
            self.give_up(compaction.victim.slot);
        } else {
            self.reclaimer.compaction = Some(compaction);
        }
        Ok((!matches!(progress, Progress::Waiting)).then_some(now_ms))
    }

    fn advance(&mut self, job: &mut Compaction, disk: &mut dyn Disk, budget: usize) -> Result<Progress, StoreError> {
        if self.log.backlog_bytes() >= UPKEEP_BACKLOG_BYTES_MAX {
            return Ok(Progress::Waiting);
        }
        match job.stage {
            Stage::Map(source, offset) => {
                let file = if source == Source::Index { FileName::Index } else { FileName::Segment };
                disk.submit(COMPACTION_TOKEN, Operation::Map(file(job.victim.number)));
                job.stage = Stage::Mapping(source, offset);
                Ok(Progress::Waiting)
            }
            Stage::Mapping(..) | Stage::Reading => Ok(Progress::Waiting),
            Stage::Walk => self.walk(job, disk, budget),
            Stage::Copy(ref blocks) => {
                while let Some((extent, lists)) = job.victim.window.front() {
                    let mut entries = lists.iter().filter_map(|&list| self.lists.entry(list, extent.seq));
                    if entries.any(|entry| entry.is(Flag::Leaving)) {
                        return Ok(Progress::Waiting);
                    }
                    self.relocate(extent.seq, lists, &blocks.body(*extent)?, Urgency::Eventually);
                    job.victim.window.pop_front();
                }
                job.stage = Stage::Walk;
                self.walk(job, disk, budget)
            }
        }
    }

    fn walk(&mut self, job: &mut Compaction, disk: &mut dyn Disk, mut budget: usize) -> Result<Progress, StoreError> {
        let (reader, victim) = (job.reader.as_mut().expect("the heads are mapped"), &mut job.victim);
        let length = self.log.segments[victim.slot].length;
        while !victim.is_window_full() {
            if budget == 0 {
                return Ok(Progress::Busy);
            }
            budget -= 1;
            if let Some((head, offset)) = reader.next_head()? {
                self.restate(victim, head, offset);
            } else if reader.offset >= length {
                break;
            } else if reader.next_batch().is_none() {
                if reader.source() == Source::Segment {
                    return Err(StoreError::damaged(victim.number, reader.offset));
                }
                job.stage = Stage::Map(Source::Segment, reader.offset);
                return Ok(Progress::Busy);
            }
        }
        if let Some(blocks) = victim.window_blocks() {
            disk.submit(COMPACTION_TOKEN, Blocks::request(victim.number, &blocks));
            job.stage = Stage::Reading;
            return Ok(Progress::Waiting);
        }
        if self.log.segments[victim.slot].live_bytes == 0 {
            return Ok(Progress::Done);
        }
        assert!(!self.deleted.is_empty(), "segment {} has a live body that none of its heads names", victim.number);
        Ok(Progress::Busy)
    }

    fn restate(&mut self, victim: &mut Victim, head: Head<'_>, offset: u64) {
        let find = |key: Seq| self.lists.find(key);
        match head {
            Head::Put(put) => self.restate_put(victim, put, offset),
            Head::Drop { list, first, last, since } => self.restate_drop(victim, list, first..last + 1, since),
            Head::Declare { list, .. } => {
                if let Some(list) = find(list).filter(|&list| self.lists[list].declared_in == victim.number) {
                    self.log_descriptor(list, Urgency::Eventually);
                }
            }
            Head::Mark { list, .. } => {
                if let Some(list) = find(list).filter(|&list| self.lists[list].mark.logged_in == victim.number) {
                    self.log_mark(list, Urgency::Eventually);
                }
            }
            Head::Forget { list, since } => {
                let since = victim.newest_holder(since);
                if self.log.segments.may_hold(since, list, list) {
                    self.log.append(&Head::Forget { list, since }, Urgency::Eventually);
                }
            }
            Head::Count { list, seq, .. } => {
                // An entry whose body lies here or later takes its count along when it is copied.
                let entry = find(list).and_then(|list| self.lists.entry(list, seq));
                let is_older = |place: Place| self.log.segments[place.slot].number < victim.number;
                if let Some(entry) = entry.filter(|entry| entry.place().is_some_and(is_older))
                    && victim.counts.insert((list, seq))
                {
                    self.log
                        .append(&Head::Count { list, seq, redeliveries: entry.redeliveries() }, Urgency::Eventually);
                }
            }
            Head::Seen { producer, .. } => self.restate_seen(victim, producer),
            // Its parts are released, and each segment opens with the rest anew.
            Head::Part { .. } | Head::PartEnd => {}
            Head::Aborted { .. } | Head::Committed { .. } | Head::Inventory { .. } | Head::Reclaimed { .. } => {}
        }
    }

    fn restate_put(&mut self, victim: &mut Victim, put: PutHead<'_>, offset: u64) {
        if let Some(origin) = put.origin {
            self.restate_seen(victim, origin.producer);
        }
        if self.log.segments[victim.slot].live_bytes == 0 {
            return;
        }
        let place = Some(Place { slot: victim.slot, offset });
        let lies_here = |list: &ListId| self.lists.entry(*list, put.seq).is_some_and(|entry| entry.place() == place);
        let lists: SmallVec<_> = put.lists.iter().filter_map(|&key| self.lists.find(key)).filter(lies_here).collect();
        if !lists.is_empty() {
            victim.window.push_back((Extent { seq: put.seq, offset, size: put.size }, lists));
        }
    }

    /// Logs the whole gap that the removal lies in, so that all removals there shrink to one.
    fn restate_drop(&mut self, victim: &mut Victim, key: Seq, dropped: Range<Seq>, since: u64) {
        let since = victim.newest_holder(since);
        if !self.log.segments.may_hold(since, dropped.start, dropped.end - 1) {
            return;
        }
        let Some(list) = self.lists.find(key) else { return };
        let entries = &self.lists[list].entries;
        let next = entries.iter_from(dropped.start).next().map_or(Seq::MAX, |entry| entry.seq());
        let end = next.min(self.log.segments[victim.slot].end_seq);
        if end < dropped.end {
            // It belongs to an aborted part.
            return;
        }
        let (first, last) = (entries.seq_before(dropped.start) + 1, end - 1);
        let logged_since = victim.gaps.entry((key, first, last)).or_default();
        if since > *logged_since {
            *logged_since = since;
            self.log.append(&Head::Drop { list: key, first, last, since }, Urgency::Eventually);
        }
    }

    fn restate_seen(&mut self, victim: &mut Victim, producer: u64) {
        if victim.producers.insert(producer)
            && let ranges @ [_, ..] = self.seen.ranges(producer)
        {
            self.log.append(&Head::Seen { producer, ranges }, Urgency::Eventually);
        }
    }

    fn give_up(&mut self, slot: Slot) {
        let log = &mut self.log;
        log.append(&Head::Reclaimed { segment: log.segments[slot].number }, Urgency::Soon);
        log.segments.unlist(slot);
        log.segments.has_new_candidate = true;
        log.files.reclaimed.push_back((log.open_mark(), slot));
    }
}
