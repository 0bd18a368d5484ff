//! Gets message bodies for anything that walks a list, and reads the next ones from disk with them.

use crate::message::Message;
use crate::store::{Entry, ListId, Seq, Store};

const WINDOW_BYTES_MIN: u32 = 64 << 10;
const WINDOW_BYTES_MAX: u32 = 1 << 20;
/// Bounds the work of one miss, however small or sparse the messages are.
pub(super) const LOOKAHEAD_ENTRIES_MAX: usize = 2048;

/// The window doubles while all that it reads gets used, so thousands of queues do not evict each other's reads.
#[derive(Default)]
pub(super) struct ReadAhead {
    window_bytes: u32,
    last: Seq,
    is_waiting: bool,
}

impl ReadAhead {
    /// The body of `entry` if it is in memory. If not, it is read, with the entries that `upcoming` lists from it on.
    #[inline]
    pub fn fetch(
        &mut self,
        store: &mut Store,
        list: ListId,
        entry: Entry,
        upcoming: impl FnOnce(&Store, &mut dyn FnMut(Entry) -> bool),
    ) -> Option<Message> {
        if let Some(message) = store.message(entry.seq()) {
            return Some(message.clone());
        }
        if !self.is_waiting {
            let was_used_up = entry.seq() > self.last;
            self.window_bytes =
                (if was_used_up { self.window_bytes * 2 } else { 0 }).clamp(WINDOW_BYTES_MIN, WINDOW_BYTES_MAX);
            let mut seqs = vec![entry.seq()];
            let mut bytes = u64::from(entry.size());
            upcoming(store, &mut |next| {
                bytes += u64::from(next.size());
                let fits = bytes <= self.window_bytes.into();
                if fits && next.seq() != entry.seq() && store.message(next.seq()).is_none() {
                    seqs.push(next.seq());
                }
                fits
            });
            self.last = seqs[seqs.len() - 1];
            self.is_waiting = true;
            store.load(list, &seqs);
        }
        None
    }

    /// For a walk in the list's own order over the entries that `is_wanted` picks.
    #[inline]
    pub fn fetch_in_order(
        &mut self,
        store: &mut Store,
        list: ListId,
        entry: Entry,
        is_wanted: impl Fn(&Entry) -> bool,
    ) -> Option<Message> {
        self.fetch(store, list, entry, |store, add| {
            _ = store.entries_from(list, entry.seq()).take(LOOKAHEAD_ENTRIES_MAX).filter(is_wanted).all(add);
        })
    }

    /// For a walk over entries that were picked beforehand.
    pub fn fetch_picked(
        &mut self,
        store: &mut Store,
        list: ListId,
        entry: Entry,
        picked: impl Iterator<Item = Seq>,
    ) -> Option<Message> {
        self.fetch(store, list, entry, |store, add| {
            _ = picked.take(LOOKAHEAD_ENTRIES_MAX).filter_map(|seq| store.entry(list, seq)).all(add);
        })
    }

    /// Some read of the list has ended, so the next miss may ask again.
    pub fn wake(&mut self) {
        self.is_waiting = false;
    }
}
