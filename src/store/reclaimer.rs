//! Decides which segment to reclaim, and when.
//!
//! | A sealed segment                   | is reclaimed                                          |
//! |------------------------------------|-------------------------------------------------------|
//! | is at most a sixteenth live        | at once                                               |
//! | is at most half live               | while the log exceeds twice its live data, plus slack |
//! | is at most three quarters live     | while the disk is full or the store is over its limit |

use super::compaction::Compaction;
use super::disk::BLOCK_BYTES;
use super::earliest;
use super::log::Log;
use super::segments::{Segment, Slot};

const SLACK_SEGMENTS: u64 = 2;
/// How long removals gather before the segments are looked over.
const REVIEW_DELAY_MS: u64 = 50;
/// How long after a removal the records that compaction carried are still presumed to matter.
const CARRIED_LIFE_MS: u64 = 10_000;

#[derive(Default)]
pub(super) struct Reclaimer {
    pub compaction: Option<Compaction>,
    has_new_garbage: bool,
    /// Whether anything was removed since carried records were last doubted.
    is_carried_stale: bool,
    review_at_ms: Option<u64>,
    doubt_at_ms: Option<u64>,
}

impl Reclaimer {
    pub fn note_garbage(&mut self) {
        (self.has_new_garbage, self.is_carried_stale) = (true, true);
    }

    pub fn wake_at_ms(&self) -> Option<u64> {
        earliest(self.review_at_ms, self.doubt_at_ms)
    }

    /// The segment to reclaim next, if it is time to look and one is worth it.
    pub fn review(&mut self, now_ms: u64, log: &mut Log, store_bytes_max: u64) -> Option<Slot> {
        if std::mem::take(&mut self.has_new_garbage) {
            self.review_at_ms.get_or_insert(now_ms + REVIEW_DELAY_MS);
        }
        let mut is_due = std::mem::take(&mut log.segments.has_new_candidate);
        is_due |= self.review_at_ms.take_if(|at_ms| *at_ms <= now_ms).is_some();
        if self.doubt_at_ms.take_if(|at_ms| *at_ms <= now_ms).is_some() {
            log.segments.forget_carried();
            (is_due, self.is_carried_stale) = (true, false);
        }
        if !is_due {
            return None;
        }
        if self.is_carried_stale && log.segments.listed().any(|(_, segment)| carries_much(segment)) {
            self.doubt_at_ms.get_or_insert(now_ms + CARRIED_LIFE_MS);
        }
        choose(log, store_bytes_max)
    }
}

fn carries_much(segment: &Segment) -> bool {
    segment.carried_bytes > segment.file_bytes / 16
}

/// About how much of the log it takes to reclaim the segment.
pub(super) fn cost_bytes(segment: &Segment) -> u64 {
    segment.live_bytes + segment.carried_bytes + BLOCK_BYTES as u64
}

fn choose(log: &Log, store_bytes_max: u64) -> Option<Slot> {
    let candidates = || log.segments.listed().filter(|(_, segment)| segment.pins == 0);
    if let Some((slot, _)) = candidates().find(|(_, segment)| segment.live_bytes == 0 && !carries_much(segment)) {
        return Some(slot);
    }
    let (slot, cheapest) = candidates().min_by_key(|(_, segment)| cost_bytes(segment) * 1024 / segment.file_bytes)?;
    let used_bytes: u64 = candidates().map(|(_, segment)| segment.file_bytes + segment.index_bytes).sum();
    let kept_bytes: u64 = candidates().map(|(_, segment)| segment.live_bytes + segment.carried_bytes).sum();
    let segment_bytes = log.files.segment_bytes;
    let cost_bytes_max = if log.files.has_refusals() {
        let affordable_bytes = log.free_bytes().saturating_sub(segment_bytes / 8);
        (cheapest.file_bytes.min(segment_bytes) / 4 * 3).min(affordable_bytes)
    } else if used_bytes > store_bytes_max.saturating_add(log.segments.spilled_bytes) {
        cheapest.file_bytes / 4 * 3
    } else if used_bytes > 2 * kept_bytes + SLACK_SEGMENTS * segment_bytes {
        cheapest.file_bytes / 2
    } else {
        cheapest.file_bytes / 16
    };
    (cost_bytes(cheapest) <= cost_bytes_max).then_some(slot)
}
