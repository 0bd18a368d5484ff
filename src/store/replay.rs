//! Rebuilds the lists and the resend filter from the log's heads.
//!
//! Compaction moves records forward, so a put may come before its list's declaration, or come twice.
//! Lists therefore spring up when first named, and only those that were declared remain at the end.

use bytes::Bytes;

use super::entry::{Entry, Flag, Place};
use super::format::{Head, PutHead};
use super::lists::List;
use super::reader::Reader;
use super::segments::Slot;
use super::{Put, Store, StoreError};

impl Store {
    pub(super) fn replay_segment(&mut self, slot: Slot, reader: &mut Reader) -> Result<(), StoreError> {
        let mut is_aborted = false;
        reader.visit(self.log.segments[slot].length, |head, offset| {
            let segment = &mut self.log.segments[slot];
            segment.note(&head);
            match head {
                Head::Part { seq, .. } => is_aborted = segment.aborted.binary_search(&seq).is_ok(),
                Head::PartEnd => is_aborted = false,
                Head::Put(_) | Head::Drop { .. } | Head::Seen { .. } if is_aborted => {}
                Head::Put(put) if put.persistent => self.replay_put(put, Place { slot, offset }),
                head => self.replay_head(head, slot),
            }
        })?;
        self.log.segments[slot].end_seq = reader.header.next_seq;
        Ok(())
    }

    fn replay_put(&mut self, head: PutHead<'_>, place: Place) {
        let PutHead { due_ms, priority, redeliveries, .. } = head;
        let put = Put { persistent: true, due_ms, priority, redeliveries, ..Put::default() };
        let mut entry = Entry::new(head.seq, head.size, &put);
        entry.set_place(place);
        entry.set(Flag::Shared, head.lists.len() > 1);
        for &key in head.lists {
            let list = self.lists.find_or_create(key);
            self.lists[list].entries.insert(entry);
        }
        if let Some(origin) = head.origin {
            self.seen.record(origin);
        }
    }

    fn replay_head(&mut self, head: Head<'_>, slot: Slot) {
        let segment = self.log.segments[slot].number;
        let lists = &mut self.lists;
        match head {
            Head::Drop { list, first, last, .. } => {
                if let Some(list) = lists.find(list) {
                    lists[list].entries.remove_range(first, last);
                }
            }
            Head::Declare { list, descriptor } => {
                let list = lists.find_or_create(list);
                lists[list].descriptor = Some(Bytes::copy_from_slice(descriptor));
                lists[list].declared_in = segment;
            }
            Head::Forget { list, .. } => {
                if let Some(list) = lists.find(list) {
                    lists.remove(list);
                }
            }
            Head::Count { list, seq, redeliveries } => {
                if let Some(entry) = lists.find(list).and_then(|list| lists[list].entries.get_mut(seq)) {
                    entry.set_redeliveries(redeliveries);
                }
            }
            Head::Mark { list, below } => {
                let list = lists.find_or_create(list);
                let mark = &mut lists[list].mark;
                (mark.recovered, mark.synced, mark.logged, mark.logged_in) = (below, below, below, segment);
            }
            Head::Seen { producer, ranges } => ranges.iter().for_each(|&range| self.seen.record_range(producer, range)),
            // Spilled bodies are dropped, and the rest was read from the tail before the replay.
            _ => {}
        }
    }

    /// Gives an empty descriptor to each list that holds messages and has none.
    pub(super) fn adopt_undeclared_lists(&mut self) {
        let holds_messages = |list: &List| list.entries.iter_from(0).next().is_some();
        let ids: Vec<_> = self.lists.iter().filter(|(_, list)| holds_messages(list)).map(|(id, _)| id).collect();
        ids.into_iter().for_each(|id| _ = self.lists[id].descriptor.get_or_insert_default());
    }

    /// Drops undeclared lists, applies the delivery marks and counts the live bytes.
    pub(super) fn finish_replay(&mut self) {
        let ids: Vec<_> = self.lists.iter().map(|(id, _)| id).collect();
        for id in ids {
            let list = &mut self.lists[id];
            if list.descriptor.is_none() {
                self.lists.remove(id);
                continue;
            }
            let delivered_below = list.mark.recovered;
            // New messages are numbered past every mark, so that none is taken for delivered.
            self.log.next_seq = self.log.next_seq.max(delivered_below);
            list.entries.finish_replay(|entry| {
                if entry.seq() < delivered_below {
                    entry.set_redeliveries(entry.redeliveries().max(1));
                }
                if self.shared.hold(entry) {
                    self.log.segments.charge(entry);
                }
            });
        }
    }
}
