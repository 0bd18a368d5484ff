//! Writes a new log from start to end, with blocking calls and in memory that does not grow with it.

use std::io;

use bytes::Bytes;

use super::disk::{Completion, Disk, FileName, Operation, Outcome, Token};
use super::entry::Entry;
use super::error::Action;
use super::format::{Head, PutHead};
use super::log::{Log, Urgency};
use super::{CONGESTED_BYTES, Put, Recovery, Seq, StoreError, StoreOptions, UnitReport};

/// What it has written counts only once [`Self::finish`] has returned.
pub struct Writer<D> {
    disk: D,
    log: Log,
}

impl<D: Disk> Writer<D> {
    /// `disk` must be empty. The log's epoch follows `last_epoch`.
    pub fn create(mut disk: D, options: StoreOptions, last_epoch: u32) -> Result<Self, StoreError> {
        let store = Recovery::scan(&mut disk, options)?.finish(&mut disk, &[UnitReport::of_epoch(last_epoch)])?;
        Ok(Self { disk, log: store.log })
    }

    /// Names a list. It exists once it is declared, before or after its puts.
    pub fn name_list(&mut self) -> Seq {
        self.log.next_seq += 1;
        self.log.next_seq - 1
    }

    pub fn declare(&mut self, list: Seq, descriptor: &[u8]) -> Result<(), StoreError> {
        self.log.append(&Head::Declare { list, descriptor }, Urgency::Now);
        self.keep_up()
    }

    /// Stores `body` once, at the end of each list, which comes with its own redelivery count.
    pub fn put(&mut self, lists: &[(Seq, u16)], body: &Bytes, put: Put) -> Result<Seq, StoreError> {
        let (seq, size) = (self.log.next_seq, u32::try_from(body.len()).expect("a message is shorter than 4 GiB"));
        let common = lists.first().map_or(0, |&(_, redeliveries)| redeliveries);
        let entry = Entry::new(seq, size, &Put { persistent: true, redeliveries: common, ..put });
        let keys: Vec<Seq> = lists.iter().map(|&(list, _)| list).collect();
        self.log.append_put(PutHead::of(&entry, &keys, put.origin), body, Urgency::Now);
        self.log.next_seq += 1;
        for &(list, redeliveries) in lists.iter().filter(|&&(_, redeliveries)| redeliveries != common) {
            self.log.append(&Head::Count { list, seq, redeliveries }, Urgency::Now);
        }
        self.keep_up().map(|()| seq)
    }

    /// Adds inclusive ranges of a producer's sequence numbers to the resend filter.
    pub fn remember(&mut self, producer: u64, ranges: &[[u64; 2]]) -> Result<(), StoreError> {
        self.log.append(&Head::Seen { producer, ranges }, Urgency::Now);
        self.keep_up()
    }

    pub fn finish(mut self) -> Result<(), StoreError> {
        flush(&mut self.log, &mut self.disk)
    }

    fn keep_up(&mut self) -> Result<(), StoreError> {
        if self.log.backlog_bytes() > CONGESTED_BYTES { flush(&mut self.log, &mut self.disk) } else { Ok(()) }
    }
}

/// A disk that has finished each operation by the time it is submitted.
struct Blocking<'a> {
    disk: &'a mut dyn Disk,
    completions: Vec<Completion>,
}

impl Disk for Blocking<'_> {
    fn perform(&mut self, operation: Operation) -> io::Result<Outcome> {
        self.disk.perform(operation)
    }

    fn submit(&mut self, token: Token, operation: Operation) {
        self.completions.push(Completion { token, result: self.disk.perform(operation) });
    }
}

/// Runs the log until what it holds is synced and proven, and leaves nothing in flight.
fn flush(log: &mut Log, disk: &mut dyn Disk) -> Result<(), StoreError> {
    run_until(log, disk, |log| log.is_proven() && log.files.unsaved.is_empty() && log.files.is_idle())
}

/// Runs the log with blocking calls. Fails if a full disk keeps it from getting there.
pub(super) fn run_until(log: &mut Log, disk: &mut dyn Disk, is_done: impl Fn(&Log) -> bool) -> Result<(), StoreError> {
    let mut disk = Blocking { disk, completions: Vec::new() };
    log.is_lean = true;
    while !is_done(log) {
        log.turn(0, &mut disk);
        if disk.completions.is_empty() {
            let file = FileName::Segment(log.current_segment());
            return Err(Action("reserve space for", Some(file)).failed(&io::ErrorKind::StorageFull.into()));
        }
        for Completion { token, result } in disk.completions.drain(..) {
            log.handle_completion(token, result)?;
        }
    }
    log.is_lean = false;
    Ok(())
}
