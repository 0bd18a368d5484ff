//! The writing end of the log: it gathers heads and bodies into batches and has them synced.
//!
//! One batch is in flight at a time, and whatever arrives meanwhile joins the next. So a crash tears
//! at most one batch, and any batch proves that all before it were synced.

use std::collections::VecDeque;
use std::io;

use bytes::Bytes;

use super::batch::Batch;
use super::disk::{Disk, Operation, Outcome, Pieces, Token};
use super::entry::Place;
use super::error::Action;
use super::files::{Files, Needs};
use super::format::{FORMAT_VERSION, Head, Header, PutHead, TRAILER_BYTES, body_checksum};
use super::segments::{Segment, Segments, Slot};
use super::zero_fill::ZeroFill;
use super::{BATCH_TOKEN, CHORE_TOKEN, Seq, StoreError, UnitId, earliest};

/// Only a group or a single body makes a batch longer.
const BATCH_BYTES_MAX: usize = 4 << 20;
/// How long acks wait for company.
const LINGER_MS: u64 = 5;
/// How long an idle log waits before an empty batch proves its last real one.
const PROOF_DELAY_MS: u64 = 100;

/// A point in the log: the number of a batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LogMark(u64);

/// How soon the open batch is to be written.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    /// There is nothing to write.
    #[default]
    Never,
    /// With whatever comes next. Compaction writes so.
    Eventually,
    Soon,
    Now,
}

/// What the last synced batch made durable.
#[derive(Clone, Copy, Default)]
pub(super) struct Synced {
    pub mark: LogMark,
    next_seq: Seq,
    pub settled_below: Seq,
}

struct Sealed {
    header: Header,
    slot: Slot,
    /// Taken when the write starts.
    data: Option<Pieces>,
}

#[derive(Default)]
pub(super) struct Log {
    pub segments: Segments,
    pub files: Files,
    pub salt: u64,
    pub epoch: u32,
    pub next_seq: Seq,
    pub first_unsettled: Option<Seq>,
    pub first_unreleased: Option<Seq>,
    /// Units that recovery committed and that another shard may still ask about after a crash.
    pub committed: Vec<UnitId>,
    pub current_slot: Slot,
    pub synced: Synced,
    /// Whether the store is starting or closing, and so wants no work beyond its writes.
    pub is_lean: bool,
    pub is_large_claimed: bool,
    /// The current segment's index file so far.
    index: Vec<u8>,
    open: Batch,
    urgency: Urgency,
    group_depth: usize,
    /// The size of a group that has logged nothing yet.
    group_bytes: Option<usize>,
    sealed: VecDeque<Sealed>,
    sealed_bytes: u64,
    last_number: u64,
    is_unproven: bool,
    linger_until_ms: Option<u64>,
    prove_at_ms: Option<u64>,
    zero_fill: ZeroFill,
    scratch: Vec<u8>,
}

impl Log {
    /// Goes on after the batch `last`, in the segment at `slot`, whose index so far is `index`.
    pub fn resume(&mut self, slot: Slot, index: Vec<u8>, last: &Header) {
        (self.current_slot, self.index, self.last_number) = (slot, index, last.number);
        self.synced.mark = LogMark(last.number);
        self.segments[slot].pins += 1;
    }

    /// Makes segment `number` the current one. It opens with all that recovery must know before it
    /// reads the earlier ones.
    pub fn start_segment(&mut self, number: u64) {
        let inventory: Vec<_> = self.segments.listed().map(|(_, segment)| [segment.number, segment.length]).collect();
        Head::Inventory { segments: &inventory }.encode(&mut self.open.heads);
        self.restate_outcomes();
        self.current_slot = self.segments.insert(Segment { pins: 1, ..Segment::new(number, self.files.segment_bytes) });
    }

    /// Adds what recoveries decided about units to the open batch.
    pub fn restate_outcomes(&mut self) {
        for (_, segment) in self.segments.listed() {
            for &part in &segment.aborted {
                Head::Aborted { segment: segment.number, part }.encode(&mut self.open.heads);
            }
        }
        self.committed.iter().for_each(|&unit| Head::Committed { unit }.encode(&mut self.open.heads));
    }

    pub fn current_segment(&self) -> u64 {
        self.segments[self.current_slot].number
    }

    /// The batch that is being filled.
    pub fn open_mark(&self) -> LogMark {
        LogMark(self.last_number + 1)
    }

    /// The last batch that holds anything.
    pub fn last_mark(&self) -> LogMark {
        if self.urgency == Urgency::Never { LogMark(self.last_number) } else { self.open_mark() }
    }

    /// A batch whose sync makes the put numbered `seq` durable.
    pub fn mark_covering(&self, seq: Seq) -> LogMark {
        if seq < self.synced.next_seq {
            return self.synced.mark;
        }
        let sealed = self.sealed.iter().find(|batch| seq < batch.header.next_seq);
        sealed.map_or(self.open_mark(), |batch| LogMark(batch.header.number))
    }

    /// Says that someone waits for the sync of `mark`.
    pub fn hurry(&mut self, mark: LogMark) {
        if mark == self.open_mark() {
            self.want_batch(Urgency::Now);
        }
    }

    /// The bytes that await the disk.
    pub fn backlog_bytes(&self) -> u64 {
        self.sealed_bytes + self.open.bytes() as u64
    }

    /// What can be appended without asking the file system for more.
    pub fn free_bytes(&self) -> u64 {
        let current = &self.segments[self.current_slot];
        let rest_bytes = current.file_bytes.saturating_sub(current.length + self.open.bytes() as u64);
        let spare_bytes = self.files.spares(current.number) * self.files.segment_bytes;
        if current.number <= self.files.ready_through { rest_bytes + spare_bytes } else { 0 }
    }

    /// Whether the large file is promised, or a batch that awaits the disk is longer than its segment's file.
    pub fn is_large_held(&self) -> bool {
        let is_over = |slot: Slot, bytes: u64| self.segments[slot].length + bytes > self.segments[slot].file_bytes;
        let open_bytes = if self.urgency == Urgency::Never { 0 } else { self.open.bytes() as u64 };
        self.is_large_claimed
            || is_over(self.current_slot, open_bytes)
            || self.sealed.iter().any(|batch| is_over(batch.slot, 0))
    }

    pub fn begin_group(&mut self, bytes_hint: usize) {
        if self.group_depth == 0 {
            self.group_bytes = Some(bytes_hint);
        }
        self.group_depth += 1;
    }

    pub fn end_group(&mut self) {
        self.group_depth = self.group_depth.checked_sub(1).expect("a group is open");
    }

    /// Has a batch written even if it stays empty, for the sake of its header.
    pub fn want_batch(&mut self, urgency: Urgency) {
        self.make_room(0, urgency);
    }

    pub fn append(&mut self, head: &Head<'_>, urgency: Urgency) {
        self.append_head(head, 0, urgency);
    }

    pub fn append_put(&mut self, head: PutHead<'_>, body: &Bytes, urgency: Urgency) -> Place {
        self.append_head(&Head::Put(head), body.len() + TRAILER_BYTES, urgency);
        let segment = &self.segments[self.current_slot];
        let offset = self.open.push_body(body, body_checksum(segment.number, head.seq, body));
        Place { slot: self.current_slot, offset: segment.length + offset as u64 }
    }

    fn append_head(&mut self, head: &Head<'_>, body_bytes: usize, urgency: Urgency) {
        self.scratch.clear();
        head.encode(&mut self.scratch);
        self.make_room(self.scratch.len() + body_bytes, urgency);
        self.open.heads.extend_from_slice(&self.scratch);
        let segment = &mut self.segments[self.current_slot];
        segment.note(head);
        if urgency == Urgency::Eventually {
            segment.carried_bytes += self.scratch.len() as u64;
        }
    }

    /// Starts a new batch or segment if `bytes` more would not fit. A group is never split.
    fn make_room(&mut self, bytes: usize, urgency: Urgency) {
        let group_bytes = if self.group_depth == 0 { Some(0) } else { self.group_bytes.take() };
        if let Some(bytes) = group_bytes.map(|group_bytes| group_bytes.max(bytes)) {
            if self.open.bytes().saturating_add(bytes) > BATCH_BYTES_MAX {
                self.seal();
            }
            let segment = &self.segments[self.current_slot];
            let is_blank = segment.length == 0 && self.urgency == Urgency::Never;
            if !is_blank
                && (segment.length + self.open.bytes() as u64).saturating_add(bytes as u64) > segment.file_bytes
            {
                self.roll(urgency);
            }
        }
        self.urgency = self.urgency.max(urgency);
    }

    /// Goes on in the next segment, whose first batch lets this one be reclaimed.
    pub fn end_segment(&mut self) {
        self.roll(Urgency::Soon);
        self.urgency = Urgency::Soon;
    }

    fn roll(&mut self, urgency: Urgency) {
        self.seal();
        let index = Bytes::from(std::mem::take(&mut self.index));
        let segment = &mut self.segments[self.current_slot];
        segment.index_bytes = index.len() as u64;
        if urgency == Urgency::Eventually {
            // Or compaction would move bodies that pack badly round and round.
            segment.carried_bytes += segment.file_bytes.saturating_sub(segment.length);
        }
        let number = segment.number + 1;
        // Waiting for the next segment's first batch lets an index file prove that there was one.
        self.files.unsaved.push_back((self.open_mark(), self.current_slot, index));
        self.start_segment(number);
    }

    fn seal(&mut self) {
        if std::mem::take(&mut self.urgency) == Urgency::Never {
            return;
        }
        self.last_number += 1;
        self.linger_until_ms = None;
        let segment = &mut self.segments[self.current_slot];
        let mut header = Header {
            version: FORMAT_VERSION,
            epoch: self.epoch,
            salt: self.salt,
            segment: segment.number,
            offset: segment.length,
            number: self.last_number,
            next_seq: self.next_seq,
            settled_below: self.first_unsettled.unwrap_or(self.next_seq),
            released_below: self.first_unreleased.unwrap_or(self.next_seq),
            ..Header::default()
        };
        let data = self.open.seal(&mut header, &mut self.index);
        segment.length += header.batch_bytes();
        segment.end_seq = self.next_seq;
        self.sealed_bytes += header.batch_bytes();
        self.sealed.push_back(Sealed { header, slot: self.current_slot, data: Some(data) });
        (self.is_unproven, self.prove_at_ms) = (true, None);
    }

    /// Starts what is due, and returns when more will be.
    pub fn turn(&mut self, now_ms: u64, disk: &mut dyn Disk) -> Option<u64> {
        assert_eq!(self.group_depth, 0, "a group does not outlast a turn");
        let seal_at_ms = self.seal_if_due(now_ms);
        let next_write =
            self.sealed.front().map(|batch| (batch.slot, batch.header.offset + batch.header.batch_bytes()));
        if let Some((slot, end)) = next_write
            && self.has_file_for(slot, end)
            && !self.zero_fill.blocks(slot, end)
            && let Some(data) = self.sealed[0].data.take()
        {
            let (file, offset) = (self.segments[slot].file(), self.sealed[0].header.offset);
            self.zero_fill.note_batch(data.len() as u64);
            disk.submit(BATCH_TOKEN, Operation::Write { file, offset, data, sync: true });
            let number = self.current_segment();
            if !self.is_lean && slot == self.current_slot && !self.files.recycled.contains(&number) {
                self.zero_fill.turn(disk, &mut self.segments, slot);
            }
        }
        let needs = Needs {
            current_segment: self.current_segment(),
            synced: self.synced.mark,
            next_write,
            is_lean: self.is_lean,
            is_large_held: self.is_large_held(),
        };
        earliest(seal_at_ms, self.files.turn(now_ms, disk, &self.segments, &needs))
    }

    fn has_file_for(&self, slot: Slot, end: u64) -> bool {
        self.segments[slot].number <= self.files.ready_through && end <= self.segments[slot].file_bytes
    }

    /// Seals the open batch if the disk is free and the batch is due, or returns when it will be.
    fn seal_if_due(&mut self, now_ms: u64) -> Option<u64> {
        let due_ms = match self.urgency {
            Urgency::Never if !self.is_unproven || !self.sealed.is_empty() => return None,
            _ if self.is_lean => now_ms,
            Urgency::Never => *self.prove_at_ms.get_or_insert(now_ms + PROOF_DELAY_MS),
            Urgency::Eventually => return None,
            Urgency::Soon => *self.linger_until_ms.get_or_insert(now_ms + LINGER_MS),
            Urgency::Now => now_ms,
        };
        if !self.sealed.is_empty() {
            return None;
        }
        if now_ms < due_ms {
            return Some(due_ms);
        }
        let is_proof = self.urgency == Urgency::Never;
        if is_proof {
            self.want_batch(Urgency::Now);
        }
        self.seal();
        self.is_unproven = !is_proof;
        None
    }

    /// Whether all is written, and an empty batch has followed.
    pub fn is_proven(&self) -> bool {
        self.sealed.is_empty() && self.urgency == Urgency::Never && !self.is_unproven
    }

    /// Whether nothing is in flight and all is written and proven, or must wait for disk space.
    pub fn is_at_rest(&self) -> bool {
        let is_stuck = self.files.is_full
            && self
                .sealed
                .front()
                .is_some_and(|batch| !self.has_file_for(batch.slot, batch.header.offset + batch.header.batch_bytes()));
        (self.is_proven() || is_stuck) && self.files.is_idle() && self.zero_fill.is_idle()
    }

    pub fn handle_completion(&mut self, token: Token, result: io::Result<Outcome>) -> Result<(), StoreError> {
        if token == CHORE_TOKEN {
            let current_segment = self.current_segment();
            return self.files.handle_completion(result, &mut self.segments, current_segment);
        }
        let batch = (token == BATCH_TOKEN).then(|| self.sealed.pop_front().expect("a batch is being written"));
        let slot =
            batch.as_ref().map_or_else(|| self.zero_fill.handle_completion(&mut self.segments), |batch| batch.slot);
        result.map_err(|error| Action("write", Some(self.segments[slot].file())).failed(&error))?;
        if let Some(Sealed { header, .. }) = batch {
            self.sealed_bytes -= header.batch_bytes();
            self.segments[slot].synced_length = header.offset + header.batch_bytes();
            self.synced =
                Synced { mark: LogMark(header.number), next_seq: header.next_seq, settled_below: header.settled_below };
        }
        Ok(())
    }
}
