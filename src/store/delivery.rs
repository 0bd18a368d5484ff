//! What must be on disk before a message goes to a consumer.
//!
//! Each list logs a mark well ahead of what it hands out. Recovery flags everything below the mark
//! as redelivered, so no single delivery needs a write.

use super::entry::{Entry, Flag};
use super::format::Head;
use super::log::Urgency;
use super::{ListId, LogMark, Notice, Seq, Store};

const MARK_STRIDE: Seq = 16_384;

/// Each number is an exclusive bound: entries below it may have been delivered.
#[derive(Default)]
pub(super) struct DeliveryMark {
    /// The mark found at start. What it flagged must stay flagged, so the mark never goes lower.
    pub recovered: Seq,
    pub synced: Seq,
    pub logged: Seq,
    /// The batch and the segment that hold `logged`.
    logged_by: LogMark,
    pub logged_in: u64,
    /// The batch whose sync will announce the list as deliverable.
    awaited: LogMark,
}

impl Store {
    /// Whether `entry` may go to a consumer now. After `false`,
    /// [`StoreEvent::Deliverable`](super::StoreEvent::Deliverable) follows.
    pub fn may_deliver(&mut self, list: ListId, entry: Entry) -> bool {
        if !entry.is_persistent() {
            return true;
        }
        let mut needed = self.cover(list, entry.seq());
        if entry.is(Flag::HiddenUntilSynced) {
            needed = needed.max(self.log.mark_covering(entry.seq()));
        }
        if needed <= self.log.synced.mark {
            return true;
        }
        self.log.hurry(needed);
        let list = &mut self.lists[list];
        if std::mem::replace(&mut list.mark.awaited, needed) != needed {
            self.blocked.push((needed, list.key));
        }
        false
    }

    /// Keeps the list's mark ahead of `seq`, and returns the batch that must be synced to cover it.
    fn cover(&mut self, list: ListId, seq: Seq) -> LogMark {
        if self.lists[list].descriptor.is_none() {
            return LogMark::default();
        }
        let mark = &mut self.lists[list].mark;
        if mark.logged_by <= self.log.synced.mark {
            mark.synced = mark.logged;
        }
        let is_renewing = mark.synced < mark.logged;
        if seq >= mark.logged || (!is_renewing && seq + MARK_STRIDE / 2 >= mark.logged) {
            self.move_mark(list, seq + MARK_STRIDE, Urgency::Now);
        }
        let mark = &self.lists[list].mark;
        if seq < mark.synced { LogMark::default() } else { mark.logged_by }
    }

    /// Says that no entry of the list is with a consumer and that its redelivery counts are exact,
    /// so that a restart need flag nothing more.
    pub fn retract_mark(&mut self, list: ListId) {
        let mark = &mut self.lists[list].mark;
        if mark.logged > mark.recovered {
            mark.synced = mark.recovered;
            self.move_mark(list, self.lists[list].mark.recovered, Urgency::Soon);
        }
    }

    fn move_mark(&mut self, list: ListId, below: Seq, urgency: Urgency) {
        self.lists[list].mark.logged = below;
        self.log_mark(list, urgency);
        self.lists[list].mark.logged_by = self.log.open_mark();
    }

    pub(super) fn log_mark(&mut self, list: ListId, urgency: Urgency) {
        let list = &mut self.lists[list];
        self.log.append(&Head::Mark { list: list.key, below: list.mark.logged }, urgency);
        list.mark.logged_in = self.log.current_segment();
    }

    pub(super) fn announce_deliverable(&mut self) {
        let synced = self.log.synced.mark;
        let ready = self.blocked.extract_if(.., |(needed, _)| *needed <= synced);
        self.notices.extend(ready.map(|(_, key)| Notice::Deliverable(key)));
    }

    /// Either way the entry is no longer reserved.
    pub fn set_taken(&mut self, list: ListId, seq: Seq, taken: bool) {
        if let Some(entry) = self.lists[list].entries.get_mut(seq) {
            entry.set(Flag::Taken, taken);
            entry.set(Flag::Reserved, false);
        }
    }

    pub fn reserve(&mut self, list: ListId, seq: Seq) {
        if let Some(entry) = self.lists[list].entries.get_mut(seq) {
            entry.set(Flag::Reserved, true);
        }
    }

    /// A persistent entry's count is logged with the next batch.
    pub fn set_redeliveries(&mut self, list: ListId, seq: Seq, count: u16) {
        let list = &mut self.lists[list];
        let Some(entry) = list.entries.get_mut(seq).filter(|entry| entry.redeliveries() != count) else { return };
        entry.set_redeliveries(count);
        if entry.is_persistent() {
            self.log.append(&Head::Count { list: list.key, seq, redeliveries: count }, Urgency::Soon);
        }
    }
}
