//! Reads bodies back from the log.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;

use bytes::Bytes;
use foldhash::HashMap;
use slab::Slab;
use smallvec::{SmallVec, smallvec};

use super::disk::{BLOCK_BYTES, Disk, FileName, Operation, Outcome, Token};
use super::entry::{Entry, Place};
use super::error::Action;
use super::format::{TRAILER_BYTES, checked_body, round_up_to_block};
use super::{FIRST_LOAD_TOKEN, ListId, LogMark, Notice, Seq, Store, StoreError};
use crate::message::Message;

/// Bodies share a read if it stays this short and skips no more than this between two of them.
const READ_BYTES_MAX: u64 = 256 << 10;
const GAP_BYTES_MAX: u64 = 32 << 10;
const IN_FLIGHT_BYTES_MAX: u64 = 4 << 20;
const IN_FLIGHT_READS_MAX: usize = 64;

/// A body in a segment.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub seq: Seq,
    pub offset: u64,
    pub size: u32,
}

impl Extent {
    /// The whole blocks that hold it and its checksum.
    pub fn blocks(&self) -> Range<u64> {
        let start = self.offset - self.offset % BLOCK_BYTES as u64;
        start..round_up_to_block(self.offset + u64::from(self.size) + TRAILER_BYTES as u64)
    }
}

/// Blocks that were read from a segment.
pub(super) struct Blocks {
    segment: u64,
    start: u64,
    bytes: Bytes,
}

impl Blocks {
    pub fn request(segment: u64, range: &Range<u64>) -> Operation {
        let length = (range.end - range.start) as usize;
        Operation::Read { file: FileName::Segment(segment), offset: range.start, length }
    }

    pub fn new(segment: u64, start: u64, result: io::Result<Outcome>) -> Result<Self, StoreError> {
        match result {
            Ok(Outcome::Read(bytes)) => Ok(Self { segment, start, bytes }),
            Ok(_) => unreachable!("a read yields bytes"),
            Err(error) => Err(Action("read", Some(FileName::Segment(segment))).failed(&error)),
        }
    }

    /// The body, once its checksum has been verified.
    pub fn body(&self, extent: Extent) -> Result<Bytes, StoreError> {
        let position = (extent.offset - self.start) as usize;
        let (body, _) = checked_body(&self.bytes, position, extent.size, self.segment, extent.seq)
            .ok_or(StoreError::damaged(self.segment, extent.offset))?;
        // A slice keeps the whole buffer alive, which only a body that nearly fills it may do.
        let fills_buffer = body.len() >= self.bytes.len() / 8 * 7;
        Ok(if fills_buffer { self.bytes.slice_ref(body) } else { Bytes::copy_from_slice(body) })
    }
}

struct Read {
    list: ListId,
    place: Place,
    end: u64,
    extents: Vec<Extent>,
    /// The keys of the lists to tell.
    waiters: SmallVec<[Seq; 2]>,
}

impl Read {
    fn bytes(&self) -> u64 {
        self.end - self.place.offset
    }
}

#[derive(Default)]
pub(super) struct Loads {
    reads: Slab<Read>,
    /// The read that will bring each body.
    by_seq: HashMap<Seq, usize>,
    queued: VecDeque<usize>,
    in_flight_bytes: u64,
}

impl Loads {
    pub fn in_flight(&self) -> usize {
        self.reads.len() - self.queued.len()
    }
}

impl Store {
    /// The message, if it is in memory.
    pub fn message(&self, seq: Seq) -> Option<&Message> {
        self.cache.get(seq)
    }

    /// Brings the bodies of these entries into memory. [`StoreEvent::Loaded`](super::StoreEvent::Loaded)
    /// follows each read that this needs, or at once if it needs none. What a read brought stays at
    /// least until the next turn has passed.
    pub fn load(&mut self, list: ListId, seqs: &[Seq]) {
        let key = self.lists[list].key;
        let mut is_waiting = false;
        let mut missing: Vec<(Place, Entry)> = Vec::new();
        for entry in seqs.iter().filter_map(|&seq| self.lists[list].entries.get(seq)) {
            if let Some(&read) = self.loads.by_seq.get(&entry.seq()) {
                let waiters = &mut self.loads.reads[read].waiters;
                if !waiters.contains(&key) {
                    waiters.push(key);
                }
                is_waiting = true;
            } else if !self.cache.keep(entry.seq()) {
                missing.push((entry.place().expect("a body is in memory or in the log"), entry));
            }
        }
        if missing.is_empty() && !is_waiting {
            self.notices.push_back(Notice::Loaded(key));
        }
        missing.sort_unstable_by_key(|(place, _)| *place);
        missing.dedup_by_key(|(place, _)| *place);
        self.queue_reads(list, &missing);
    }

    fn queue_reads(&mut self, list: ListId, missing: &[(Place, Entry)]) {
        let loads = &mut self.loads;
        let mut last: Option<usize> = None;
        for &(Place { slot, offset }, entry) in missing {
            let extent = Extent { seq: entry.seq(), offset, size: entry.size() };
            let blocks = extent.blocks();
            let neighbour = last.filter(|&last| {
                let read = &loads.reads[last];
                read.place.slot == slot
                    && blocks.start <= read.end + GAP_BYTES_MAX
                    && blocks.end - read.place.offset <= READ_BYTES_MAX
            });
            let read = neighbour.unwrap_or_else(|| {
                self.log.segments[slot].operations += 1;
                let (place, waiters) = (Place { slot, offset: blocks.start }, smallvec![self.lists[list].key]);
                loads.queued.push_back(loads.reads.vacant_key());
                loads.reads.insert(Read { list, place, end: blocks.end, extents: Vec::new(), waiters })
            });
            loads.reads[read].end = blocks.end;
            loads.reads[read].extents.push(extent);
            loads.by_seq.insert(extent.seq, read);
            last = Some(read);
        }
    }

    pub(super) fn submit_loads(&mut self, disk: &mut dyn Disk) {
        let loads = &mut self.loads;
        for _ in 0..loads.queued.len() {
            if loads.in_flight_bytes >= IN_FLIGHT_BYTES_MAX || loads.in_flight() >= IN_FLIGHT_READS_MAX {
                return;
            }
            let Some(key) = loads.queued.pop_front() else { return };
            let read = &loads.reads[key];
            let segment = &self.log.segments[read.place.slot];
            if read.end <= segment.synced_length {
                loads.in_flight_bytes += read.bytes();
                let request = Blocks::request(segment.number, &(read.place.offset..read.end));
                disk.submit(FIRST_LOAD_TOKEN + key as Token, request);
            } else {
                // The body was spilled or moved a moment ago.
                loads.queued.push_back(key);
                if read.end > segment.length {
                    self.log.hurry(self.log.open_mark());
                }
            }
        }
    }

    pub(super) fn handle_load(&mut self, token: Token, result: io::Result<Outcome>) -> Result<(), StoreError> {
        let read = self.loads.reads.remove((token - FIRST_LOAD_TOKEN) as usize);
        self.loads.in_flight_bytes -= read.bytes();
        let segment = &mut self.log.segments[read.place.slot];
        segment.operations -= 1;
        let blocks = Blocks::new(segment.number, read.place.offset, result)?;
        for extent in read.extents {
            self.loads.by_seq.remove(&extent.seq);
            let mut askers = read.waiters.iter().filter_map(|&key| self.lists.find(key));
            let holds = |list: ListId| self.lists.entry(list, extent.seq).is_some();
            if holds(read.list) || askers.any(holds) {
                let message = Message::decode(blocks.body(extent)?)
                    .map_err(|_| StoreError::damaged(blocks.segment, extent.offset))?;
                self.cache.insert_logged(extent.seq, message, LogMark::default());
                self.cache.keep(extent.seq);
            }
        }
        self.notices.extend(read.waiters.into_iter().map(Notice::Loaded));
        Ok(())
    }
}
