//! The directory's chores, one at a time: spare segments, index files and reclaimed segments.
//!
//! A spare already has the name under which it will be written. The spares are also the reserve of
//! a full disk: when one cannot be replaced, producers are held back, and acks and compaction go on
//! in what is left. A group that outgrows a segment gets the *large file* in place of its spare.

use std::collections::VecDeque;
use std::io;

use bytes::Bytes;

use super::disk::{Disk, FileName, Operation, Outcome};
use super::error::{Action, is_disk_full};
use super::segments::{Segments, Slot};
use super::{CHORE_TOKEN, Claim, LogMark, StoreError, earliest};

const SPARES_MIN: u64 = 3;
const SPARES_MAX: u64 = 4;
/// Space that another shard frees is noticed only by trying, so this paces dead letters on a full disk.
const RETRY_MS: u64 = 100;
const LARGE_KEPT_MS: u64 = 1000;

#[derive(Clone, Copy)]
enum Chore {
    Prepare,
    Grow {
        slot: Slot,
        length: u64,
    },
    PrepareLarge(u64),
    UseLarge(Slot),
    Recycle(Slot),
    Discard(Slot),
    SaveIndex(Slot),
    /// Removes what a chore left half done.
    CleanUp(Option<Slot>),
}

/// What the log tells the chores each turn.
pub(super) struct Needs {
    pub current_segment: u64,
    pub synced: LogMark,
    /// The segment of the next write, and where that write ends.
    pub next_write: Option<(Slot, u64)>,
    /// Whether to do only what the next write waits for.
    pub is_lean: bool,
    pub is_large_held: bool,
}

#[derive(Default)]
pub(super) struct Files {
    pub segment_bytes: u64,
    /// The highest segment number whose file exists durably.
    pub ready_through: u64,
    /// Spares made from old segments, whose blocks have been written before.
    pub recycled: Vec<u64>,
    pub is_full: bool,
    /// Index files to save and segments to give up, each once its batch is synced.
    pub unsaved: VecDeque<(LogMark, Slot, Bytes)>,
    pub reclaimed: VecDeque<(LogMark, Slot)>,
    chore: Option<Chore>,
    steps: VecDeque<Operation>,
    in_flight: Option<Action>,
    was_refused: bool,
    retry_at_ms: u64,
    /// Claims want the spares to reach this number, and the large file to have this length.
    wanted_through: u64,
    wanted_large_bytes: u64,
    /// What the disk has lately refused of those.
    pub is_spare_refused: bool,
    pub refused_large_bytes: Option<u64>,
    /// 0 if there is no large file.
    large_bytes: u64,
    large_until_ms: Option<u64>,
}

impl Files {
    pub fn new(segment_bytes: u64, ready_through: u64) -> Self {
        Self { segment_bytes, ready_through, ..Self::default() }
    }

    pub fn spares(&self, current_segment: u64) -> u64 {
        self.ready_through.saturating_sub(current_segment)
    }

    pub fn is_idle(&self) -> bool {
        self.chore.is_none()
    }

    /// Has one more spare made, unless the disk is too full.
    pub fn want_spare(&mut self) -> Claim {
        if self.is_full || self.is_spare_refused {
            return Claim::Refused;
        }
        self.wanted_through = self.ready_through + 1;
        Claim::Pending
    }

    /// Has the large file made, unless it is ready or the disk is too full.
    pub fn want_large(&mut self, bytes: u64) -> Claim {
        if self.large_bytes >= bytes && !matches!(self.chore, Some(Chore::UseLarge(_) | Chore::PrepareLarge(_))) {
            return Claim::Granted;
        }
        if self.refused_large_bytes.is_some_and(|refused| refused <= bytes) {
            return Claim::Refused;
        }
        self.wanted_large_bytes = self.wanted_large_bytes.max(bytes);
        Claim::Pending
    }

    pub fn has_refusals(&self) -> bool {
        self.is_full || self.is_spare_refused || self.refused_large_bytes.is_some()
    }

    /// Starts the next step, and returns when a full disk is to be tried again.
    pub fn turn(&mut self, now_ms: u64, disk: &mut dyn Disk, segments: &Segments, needs: &Needs) -> Option<u64> {
        if std::mem::take(&mut self.was_refused) {
            self.retry_at_ms = now_ms + RETRY_MS;
        }
        if now_ms >= self.retry_at_ms {
            (self.is_spare_refused, self.refused_large_bytes) = (false, None);
        }
        if self.chore.is_none() {
            self.chore = self.plan(!self.is_full || now_ms >= self.retry_at_ms, segments, needs);
            self.chore = self.chore.or_else(|| self.plan_large(now_ms, needs));
        }
        if self.in_flight.is_none()
            && let Some(step) = self.steps.pop_front()
        {
            self.in_flight = Some(Action::of(&step));
            disk.submit(CHORE_TOKEN, step);
        }
        let retry_at_ms = (self.has_refusals() && self.retry_at_ms > now_ms).then_some(self.retry_at_ms);
        earliest(retry_at_ms, self.large_until_ms).filter(|_| self.is_idle())
    }

    /// A large file that nobody holds is kept only long enough for its claimant to ask again.
    fn plan_large(&mut self, now_ms: u64, needs: &Needs) -> Option<Chore> {
        let length = std::mem::take(&mut self.wanted_large_bytes);
        let until_ms = self.large_until_ms.take().unwrap_or(now_ms + LARGE_KEPT_MS);
        if needs.is_lean || needs.is_large_held {
            return None;
        }
        if length > self.large_bytes {
            self.steps
                .extend([Operation::Allocate { file: FileName::Large, length }, Operation::Sync(FileName::Large)]);
            return Some(Chore::PrepareLarge(length));
        }
        if self.large_bytes > 0 && until_ms <= now_ms {
            self.large_bytes = 0;
            self.steps.push_back(Operation::Remove(FileName::Large));
            return Some(Chore::CleanUp(None));
        }
        self.large_until_ms = (self.large_bytes > 0).then_some(until_ms);
        None
    }

    fn plan(&mut self, may_allocate: bool, segments: &Segments, needs: &Needs) -> Option<Chore> {
        let spares = self.spares(needs.current_segment);
        let spare = FileName::Segment(self.ready_through + 1);
        let is_due = |&mut (mark, slot): &mut (LogMark, Slot)| mark <= needs.synced && segments[slot].operations == 0;
        if let Some((_, slot)) = self.reclaimed.pop_front_if(is_due) {
            let segment = &segments[slot];
            self.steps.push_back(Operation::Remove(FileName::Index(segment.number)));
            let spares_wanted = if self.is_full { SPARES_MIN } else { SPARES_MAX };
            if spares < spares_wanted && segment.file_bytes == self.segment_bytes {
                self.steps.extend([Operation::Rename { from: segment.file(), to: spare }, Operation::SyncDirectory]);
                return Some(Chore::Recycle(slot));
            }
            self.steps.push_back(Operation::Remove(segment.file()));
            return Some(Chore::Discard(slot));
        }
        let mut needs_spare = !needs.is_lean && (spares < SPARES_MIN || self.ready_through < self.wanted_through);
        if let Some((slot, length)) = needs.next_write {
            if segments[slot].number > self.ready_through {
                needs_spare = true;
            } else if segments[slot].synced_length == 0
                && length > segments[slot].file_bytes
                && self.large_bytes >= length
            {
                let file = segments[slot].file();
                let renames = [(file, spare), (FileName::Large, file)].map(|(from, to)| Operation::Rename { from, to });
                self.steps.extend(renames.into_iter().flat_map(|rename| [rename, Operation::SyncDirectory]));
                return Some(Chore::UseLarge(slot));
            } else if may_allocate && length > segments[slot].file_bytes {
                self.steps.push_back(Operation::Allocate { file: segments[slot].file(), length });
                return Some(Chore::Grow { slot, length });
            }
        }
        // A saved index lets its segment be reclaimed, so it must not starve behind new spares.
        let is_pressed = may_allocate && needs_spare && (spares == 0 || self.unsaved.len() < 2);
        if !is_pressed && let Some((_, slot, content)) = self.unsaved.pop_front_if(|(mark, ..)| *mark <= needs.synced) {
            self.steps.push_back(Operation::Save { file: FileName::Index(segments[slot].number), content });
            return Some(Chore::SaveIndex(slot));
        }
        (may_allocate && needs_spare).then(|| {
            let allocate = Operation::Allocate { file: spare, length: self.segment_bytes };
            self.steps.extend([allocate, Operation::Sync(spare), Operation::SyncDirectory]);
            Chore::Prepare
        })
    }

    pub fn handle_completion(
        &mut self,
        result: io::Result<Outcome>,
        segments: &mut Segments,
        current_segment: u64,
    ) -> Result<(), StoreError> {
        let (action, chore) = self.in_flight.take().zip(self.chore).expect("a chore is under way");
        match (result, chore) {
            (Ok(_), _) if self.steps.is_empty() => self.finish(chore, segments, current_segment),
            (Ok(_), _) => {}
            (Err(error), Chore::Prepare) if is_disk_full(&error) => {
                self.is_full = self.spares(current_segment) < SPARES_MIN;
                (self.is_spare_refused, self.was_refused, self.wanted_through) = (true, true, 0);
                self.clean_up(FileName::Segment(self.ready_through + 1), None);
            }
            (Err(error), Chore::PrepareLarge(length)) if is_disk_full(&error) => {
                (self.refused_large_bytes, self.was_refused) = (Some(length), true);
                (self.large_bytes, self.wanted_large_bytes) = (0, 0);
                self.clean_up(FileName::Large, None);
            }
            (Err(error), Chore::Grow { .. }) if is_disk_full(&error) => {
                (self.is_full, self.was_refused, self.chore) = (true, true, None);
            }
            // An index file is only a cache.
            (Err(error), Chore::SaveIndex(slot)) if is_disk_full(&error) => {
                segments[slot].index_bytes = 0;
                self.clean_up(FileName::Index(segments[slot].number), Some(slot));
            }
            (Err(error), _) => return Err(action.failed(&error)),
        }
        Ok(())
    }

    fn clean_up(&mut self, file: FileName, pinned: Option<Slot>) {
        self.steps = VecDeque::from([Operation::Remove(file)]);
        self.chore = Some(Chore::CleanUp(pinned));
    }

    fn finish(&mut self, chore: Chore, segments: &mut Segments, current_segment: u64) {
        self.chore = None;
        match chore {
            Chore::Prepare => self.ready_through += 1,
            Chore::Grow { slot, length } => segments[slot].file_bytes = length,
            Chore::PrepareLarge(length) => return self.large_bytes = length,
            Chore::UseLarge(slot) => {
                segments[slot].file_bytes = std::mem::take(&mut self.large_bytes);
                self.ready_through += 1;
            }
            Chore::Recycle(slot) => {
                segments.free(slot);
                self.ready_through += 1;
                self.recycled.retain(|&number| number >= current_segment);
                self.recycled.push(self.ready_through);
            }
            Chore::Discard(slot) => {
                segments.free(slot);
                self.retry_at_ms = 0;
                return;
            }
            Chore::SaveIndex(slot) | Chore::CleanUp(Some(slot)) => return segments.unpin(slot),
            Chore::CleanUp(None) => return,
        }
        self.is_full &= self.spares(current_segment) < SPARES_MIN;
    }
}
