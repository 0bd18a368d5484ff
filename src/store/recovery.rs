//! Opens a shard's log after a start, in two steps, between which the shards compare their units.
//!
//! | A part that this shard has not noted as settled         | Outcome |
//! |---------------------------------------------------------|---------|
//! | some shard has noted its unit                           | commit  |
//! | every shard of its unit has its part                    | commit  |
//! | otherwise                                               | abort   |
//!
//! A shard goes on noting a unit for as long as another was last seen in doubt of it. So a crash at
//! any step, on any shard, leads to the same outcomes, and no shard need wait for another to finish.

mod salvage;

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
pub use salvage::{Damage, Findings, Harm};

use super::disk::{BLOCK_BYTES, Disk, FileName, Mapping, Operation, Outcome};
use super::error::{Action, is_disk_full, map, perform};
use super::files::Files;
use super::format::{Head, round_up_to_block};
use super::log::Urgency;
use super::reader::{Reader, Source};
use super::segments::Segment;
use super::tail::{self, Directory, Tail};
use super::writer::run_until;
use super::{Seq, ShardSet, Store, StoreError, StoreOptions, UnitId};

const SEGMENT_BYTES_MIN: u64 = 4 * BLOCK_BYTES as u64;
const SEGMENT_BYTES_MAX: u64 = 4 << 30;

/// What one shard knows of the units that were under way when the broker stopped.
#[derive(Clone, Debug, Default)]
pub struct UnitReport {
    epoch: u32,
    noted: BTreeSet<UnitId>,
    doubtful: BTreeSet<UnitId>,
}

impl UnitReport {
    /// Of a log that ended in this epoch with no unit under way.
    pub(super) fn of_epoch(epoch: u32) -> Self {
        Self { epoch, ..Self::default() }
    }
}

struct DoubtfulPart {
    segment: u64,
    seq: Seq,
    unit: UnitId,
    shards: ShardSet,
}

/// A log that has been found sound, before its doubtful units are decided.
#[derive(Default)]
pub struct Recovery {
    options: StoreOptions,
    directory: Directory,
    tail: Option<Tail>,
    torn: Option<Bytes>,
    /// The length of each segment of the log, the tail included.
    segments: BTreeMap<u64, u64>,
    /// Aborted parts, each with its segment first.
    aborted: BTreeSet<(u64, Seq)>,
    doubtful: Vec<DoubtfulPart>,
    report: UnitReport,
    skips_damage: bool,
}

impl Recovery {
    /// Finds and syncs the end of the log, and gathers its unsettled units. An empty directory is
    /// an empty log.
    pub fn scan(disk: &mut dyn Disk, mut options: StoreOptions) -> Result<Self, StoreError> {
        options.segment_bytes = round_up_to_block(options.segment_bytes.clamp(SEGMENT_BYTES_MIN, SEGMENT_BYTES_MAX));
        let directory = list(disk)?;
        let (tail, torn) = tail::find(disk, &directory)?;
        let mut recovery = Self { options, directory, tail, torn, ..Self::default() };
        if let Some(tail) = &recovery.tail {
            // After a kill, a batch may be readable without being durable. Other shards will rely on it.
            perform(disk, Operation::Sync(FileName::Segment(tail.last.segment)))?;
            recovery.read_inventory(disk)?;
            recovery.check_files()?;
            recovery.gather_parts(disk)?;
        }
        Ok(recovery)
    }

    pub fn report(&self) -> UnitReport {
        self.report.clone()
    }

    fn tail(&self) -> &Tail {
        self.tail.as_ref().expect("only a log with a tail has segments")
    }

    /// Learns from the tail which segments make up the log, and what earlier recoveries decided.
    /// Returns whether it has an inventory, as any sound tail does.
    fn read_inventory(&mut self, disk: &mut dyn Disk) -> Result<bool, StoreError> {
        let (tail, length) = (self.tail().last.segment, self.tail().length());
        self.report.epoch = self.tail().last.epoch;
        self.segments.insert(tail, length);
        let mut has_inventory = false;
        self.open(disk, tail)?.visit(length, |head, _| match head {
            Head::Inventory { segments } => {
                has_inventory = true;
                let earlier = segments.iter().filter(|&&[number, length]| (1..tail).contains(&number) && length > 0);
                self.segments.extend(earlier.map(|&[number, length]| (number, length)));
            }
            Head::Reclaimed { segment } if segment < tail => _ = self.segments.remove(&segment),
            Head::Aborted { segment, part } => _ = self.aborted.insert((segment, part)),
            Head::Committed { unit } => _ = self.report.noted.insert(unit),
            _ => {}
        })?;
        Ok(has_inventory)
    }

    fn check_files(&self) -> Result<(), StoreError> {
        for (&number, &length) in &self.segments {
            let file = FileName::Segment(number);
            let &file_bytes = self.directory.get(&file).ok_or(StoreError::Missing { file })?;
            if file_bytes < length {
                return Err(StoreError::damaged(number, file_bytes));
            }
        }
        Ok(())
    }

    fn gather_parts(&mut self, disk: &mut dyn Disk) -> Result<(), StoreError> {
        let last = self.tail().last;
        for (segment, length) in self.segments.clone().into_iter().rev() {
            let mut reader = self.open(disk, segment)?;
            let mut has_released = false;
            reader.visit(length, |head, _| match head {
                Head::Part { seq, unit, shards } if seq >= last.settled_below => {
                    self.report.doubtful.insert(unit);
                    self.doubtful.push(DoubtfulPart { segment, seq, unit, shards });
                }
                Head::Part { seq, unit, .. } if seq >= last.released_below => _ = self.report.noted.insert(unit),
                Head::Part { .. } => has_released = true,
                _ => {}
            })?;
            if has_released || reader.header.next_seq <= last.released_below {
                break;
            }
        }
        Ok(())
    }

    /// A reader of the segment's heads. An index file that is missing or damaged is rebuilt.
    fn open(&mut self, disk: &mut dyn Disk, number: u64) -> Result<Reader, StoreError> {
        let (tail, length, file) = (self.tail(), self.segments[&number], FileName::Index(number));
        let salt = tail.last.salt;
        let read_index = |mapping| Reader::new(mapping, Source::Index, salt, number);
        if number == tail.last.segment && !self.skips_damage {
            return Ok(read_index(Box::new(tail.index.clone())));
        }
        if let Some(mapping) = self.sound_index(disk, number) {
            return Ok(read_index(mapping));
        }
        let mut reader = Reader::new(self.map_segment(disk, number)?, Source::Segment, salt, number);
        if self.skips_damage {
            reader.skips_damage = true;
            return Ok(reader);
        }
        let mut index = Vec::new();
        while reader.offset < length {
            reader.next_batch().ok_or(StoreError::damaged(number, reader.offset))?;
            reader.copy_batch_to(&mut index);
        }
        let index = Bytes::from(index);
        if perform_if_room(disk, Operation::Save { file, content: index.clone() })? {
            self.directory.insert(file, index.len() as u64);
        }
        Ok(read_index(Box::new(index)))
    }

    fn sound_index(&self, disk: &mut dyn Disk, number: u64) -> Option<Mapping> {
        let mapping = map(disk, FileName::Index(number)).ok()?;
        let mut reader = Reader::new(mapping, Source::Index, self.tail().last.salt, number);
        while reader.next_batch().is_some() {}
        (reader.offset == self.segments[&number]).then(|| reader.into_mapping())
    }

    /// Decides the doubtful units and applies every head. [`Store::finish_replay`] must follow.
    pub(super) fn replay(&mut self, disk: &mut dyn Disk, reports: &[UnitReport]) -> Result<Store, StoreError> {
        let mut store = Store::new(self.options);
        store.log.epoch = reports.iter().fold(self.report.epoch, |epoch, report| epoch.max(report.epoch)) + 1;
        store.log.committed = self.decide(reports);
        store.log.salt = self.tail.as_ref().map_or_else(|| fastrand::u64(..), |tail| tail.last.salt);
        store.log.next_seq = self.tail.as_ref().map_or(1, |tail| tail.last.next_seq);

        for (number, length) in self.segments.clone() {
            let mut reader = self.open(disk, number)?;
            let slot = store.log.segments.insert(Segment {
                length,
                synced_length: length,
                index_bytes: self.directory.get(&FileName::Index(number)).copied().unwrap_or(0),
                aborted: self.aborted.range((number, 0)..=(number, Seq::MAX)).map(|&(_, part)| part).collect(),
                ..Segment::new(number, self.directory.get(&FileName::Segment(number)).copied().unwrap_or(0))
            });
            store.replay_segment(slot, &mut reader)?;
            store.log.current_slot = slot;
        }
        Ok(store)
    }

    /// Decides the doubtful units, replays the log, and logs the outcomes durably. `reports` has
    /// every shard's report, this one's too, by shard number.
    pub fn finish(mut self, disk: &mut dyn Disk, reports: &[UnitReport]) -> Result<Store, StoreError> {
        let mut store = self.replay(disk, reports)?;
        store.finish_replay();

        store.log.files = Files::new(self.options.segment_bytes, self.tidy_directory(disk)?);
        if let Some(content) = self.torn {
            let file = FileName::Torn(store.log.epoch.into());
            let is_kept = perform_if_room(disk, Operation::Save { file, content })?;
            tracing::warn!(copy = %file, is_kept, "set aside a write that a crash cut short; none of it was confirmed");
        }
        match self.tail {
            Some(tail) => store.log.resume(store.log.current_slot, tail.index, &tail.last),
            None => store.log.start_segment(1),
        }
        store.log.want_batch(Urgency::Now);
        store.log.restate_outcomes();
        let mark = store.log.last_mark();
        run_until(&mut store.log, disk, |log| log.synced.mark >= mark)?;
        store.log.segments.has_new_candidate = true;
        store.announced_room = store.room();
        Ok(store)
    }

    /// Settles this shard's doubts, and returns the committed units that some shard had doubts of.
    fn decide(&mut self, reports: &[UnitReport]) -> Vec<UnitId> {
        let mut committed = self.report.noted.clone();
        for part in &self.doubtful {
            let has_part = |shard: usize| reports.get(shard).is_some_and(|report| report.doubtful.contains(&part.unit));
            if reports.iter().any(|report| report.noted.contains(&part.unit)) || part.shards.iter().all(has_part) {
                committed.insert(part.unit);
            } else {
                self.aborted.insert((part.segment, part.seq));
            }
        }
        committed.into_iter().filter(|unit| reports.iter().any(|report| report.doubtful.contains(unit))).collect()
    }

    /// Removes files that the log has given up, and makes the spares durable. Returns the number of
    /// the last spare, or else of the tail.
    fn tidy_directory(&self, disk: &mut dyn Disk) -> Result<u64, StoreError> {
        let length = self.options.segment_bytes;
        let mut ready_through = self.segments.last_key_value().map_or(0, |(&number, _)| number);
        for (&file, &file_bytes) in &self.directory {
            match file {
                FileName::Torn(_) => {}
                FileName::Segment(number) | FileName::Index(number) if self.segments.contains_key(&number) => {}
                FileName::Segment(number)
                    if number == ready_through + 1
                        && file_bytes <= length
                        && perform_if_room(disk, Operation::Allocate { file, length })? =>
                {
                    perform(disk, Operation::Sync(file))?;
                    ready_through = number;
                }
                _ => _ = perform(disk, Operation::Remove(file))?,
            }
        }
        if !self.directory.is_empty() {
            perform(disk, Operation::SyncDirectory)?;
        }
        Ok(ready_through)
    }
}

/// Runs an operation that a full disk may refuse, and returns whether it was done.
fn perform_if_room(disk: &mut dyn Disk, operation: Operation) -> Result<bool, StoreError> {
    let action = Action::of(&operation);
    match disk.perform(operation) {
        Ok(_) => Ok(true),
        Err(error) if is_disk_full(&error) => Ok(false),
        Err(error) => Err(action.failed(&error)),
    }
}

fn list(disk: &mut dyn Disk) -> Result<Directory, StoreError> {
    let Outcome::Files(files) = perform(disk, Operation::List)? else { unreachable!("a listing yields files") };
    Ok(files.into_iter().collect())
}
