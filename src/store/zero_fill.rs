//! Writes zeros ahead of the log while its batches are small.
//!
//! A sync on blocks that were written before is twice as fast as one on blocks that were only
//! reserved, since the file system has no record to update. Large batches hardly notice that cost,
//! and would notice the extra writes.

use std::ops::Range;

use super::ZEROS_TOKEN;
use super::disk::{Disk, Operation, Pieces};
use super::format::round_up_to_block;
use super::segments::{Segments, Slot};

const SMALL_BATCH_BYTES: u64 = 32 << 10;
/// So many small batches in a row are worth it. An idle broker's few are not.
const SMALL_BATCHES_MIN: u32 = 8;

#[derive(Default)]
pub(super) struct ZeroFill {
    /// The segment that was filled last, and up to where.
    filled: (u64, u64),
    in_flight: Option<(Slot, Range<u64>)>,
    small_batches: u32,
}

impl ZeroFill {
    pub fn note_batch(&mut self, bytes: u64) {
        self.small_batches = if bytes <= SMALL_BATCH_BYTES { self.small_batches.saturating_add(1) } else { 0 };
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_none()
    }

    /// Whether a write that ends at `end` would race with the zeros.
    pub fn blocks(&self, slot: Slot, end: u64) -> bool {
        self.in_flight.as_ref().is_some_and(|(filling, range)| *filling == slot && end > range.start)
    }

    /// Fills a stretch of the current segment, far enough ahead that no small batch will meet it.
    pub fn turn(&mut self, disk: &mut dyn Disk, segments: &mut Segments, slot: Slot) {
        let segment = &mut segments[slot];
        // Until its first batch is synced a segment may hold an old torn one, which zeros could mend.
        if self.small_batches < SMALL_BATCHES_MIN || !self.is_idle() || segment.synced_length == 0 {
            return;
        }
        let stride = round_up_to_block(segment.file_bytes / 32).min(1 << 20);
        let filled = if self.filled.0 == segment.number { self.filled.1 } else { 0 };
        let start = filled.max(segment.length + round_up_to_block(stride / 4));
        if start > segment.length + 2 * stride || start + stride > segment.file_bytes {
            return;
        }
        self.filled = (segment.number, start + stride);
        self.in_flight = Some((slot, start..start + stride));
        segment.operations += 1;
        let data = Pieces::new(Vec::new(), stride as usize);
        disk.submit(ZEROS_TOKEN, Operation::Write { file: segment.file(), offset: start, data, sync: false });
    }

    /// Returns the segment that was written.
    pub fn handle_completion(&mut self, segments: &mut Segments) -> Slot {
        let (slot, _) = self.in_flight.take().expect("zeros are being written");
        segments[slot].operations -= 1;
        slot
    }
}
