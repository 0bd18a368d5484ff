//! What a stopped broker's logs hold, as a start would find it, read without changing a byte.

use std::io;

use bytes::Bytes;

use super::disk::{Disk, FileName, Mapping, Operation, Outcome, Token};
use super::error::map;
use super::format::checked_body;
use super::{Entry, Findings, Recovery, Store, StoreError, StoreOptions};
use crate::message::Message;

/// A fault in one shard's directory.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("in shard-{shard}: {cause}")]
pub struct ShardError {
    pub shard: usize,
    pub cause: StoreError,
}

impl ShardError {
    pub fn on(shard: usize) -> impl Fn(StoreError) -> Self {
        move |cause| Self { shard, cause }
    }
}

/// One shard's lists, with their bodies left on disk.
pub struct Snapshot {
    /// Only for reading. After a salvage, a list whose declaration is lost has an empty descriptor.
    pub store: Store,
    /// Empty unless it was salvaged.
    pub findings: Findings,
}

impl Snapshot {
    /// Reads every shard of a broker. It fails where the broker's start would.
    pub fn open(disks: &mut [impl Disk]) -> Result<Vec<Self>, ShardError> {
        Self::read(disks, |disk| Ok((Recovery::scan(disk, StoreOptions::default())?, Findings::default())))
    }

    /// Verifies every byte, and reads on past damage. `progress` hears the bytes of each file that is done.
    pub fn salvage(disks: &mut [impl Disk], mut progress: impl FnMut(u64)) -> Result<Vec<Self>, ShardError> {
        Self::read(disks, |disk| Recovery::salvage(disk, &mut progress))
    }

    fn read(
        disks: &mut [impl Disk],
        mut scan: impl FnMut(&mut dyn Disk) -> Result<(Recovery, Findings), StoreError>,
    ) -> Result<Vec<Self>, ShardError> {
        let scans = disks.iter_mut().enumerate();
        let scans = scans.map(|(shard, disk)| scan(&mut ReadOnly(disk)).map_err(ShardError::on(shard)));
        let scans: Vec<_> = scans.collect::<Result<_, _>>()?;
        let reports: Vec<_> = scans.iter().map(|(recovery, _)| recovery.report()).collect();
        let mut snapshots = Vec::new();
        for (shard, ((mut recovery, findings), disk)) in scans.into_iter().zip(disks).enumerate() {
            let mut store = recovery.replay(&mut ReadOnly(disk), &reports).map_err(ShardError::on(shard))?;
            if findings.has_lost_records() {
                store.adopt_undeclared_lists();
            }
            store.finish_replay();
            snapshots.push(Self { store, findings });
        }
        Ok(snapshots)
    }

    /// What the resend filter has: producers, each with inclusive ranges of its sequence numbers.
    pub fn resend_filter(&self) -> impl Iterator<Item = (u64, &[[u64; 2]])> {
        self.store.seen.oldest_first()
    }

    /// The file and the offset of an entry's body.
    pub fn place_of(&self, entry: Entry) -> (FileName, u64) {
        let place = entry.place().expect("a recovered body is in the log");
        (self.store.log.segments[place.slot].file(), place.offset)
    }

    pub fn bodies<'a>(&'a self, disk: &'a mut dyn Disk) -> Bodies<'a> {
        Bodies { store: &self.store, disk, mapped: None }
    }
}

/// Reads a snapshot's messages, with one segment mapped at a time.
pub struct Bodies<'a> {
    store: &'a Store,
    disk: &'a mut dyn Disk,
    mapped: Option<(u64, Mapping)>,
}

impl Bodies<'_> {
    pub fn read(&mut self, entry: Entry) -> Result<Message, StoreError> {
        let place = entry.place().expect("a recovered body is in the log");
        let segment = &self.store.log.segments[place.slot];
        if segment.file_bytes == 0 {
            return Err(StoreError::Missing { file: segment.file() });
        }
        let (number, mapping) = match self.mapped.take() {
            Some(mapped) if mapped.0 == segment.number => self.mapped.insert(mapped),
            _ => self.mapped.insert((segment.number, map(self.disk, FileName::Segment(segment.number))?)),
        };
        checked_body(mapping, place.offset as usize, entry.size(), *number, entry.seq())
            .and_then(|(body, _)| Message::decode(Bytes::copy_from_slice(body)).ok())
            .ok_or(StoreError::damaged(*number, place.offset))
    }
}

/// Looks full to whoever would change it. Recovery does without the files that a full disk refuses.
struct ReadOnly<'a>(&'a mut dyn Disk);

impl Disk for ReadOnly<'_> {
    fn perform(&mut self, operation: Operation) -> io::Result<Outcome> {
        match operation {
            Operation::List | Operation::Map(_) | Operation::Read { .. } => self.0.perform(operation),
            Operation::Sync(_) | Operation::SyncDirectory => Ok(Outcome::Done),
            _ => Err(io::ErrorKind::StorageFull.into()),
        }
    }

    fn submit(&mut self, _: Token, _: Operation) {
        unreachable!("a replay only blocks")
    }
}
