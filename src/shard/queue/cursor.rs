//! A position in a list, in the order of delivery.

use std::collections::BTreeSet;

use smallvec::{SmallVec, smallvec};

use crate::store::{Entry, EntryState, ListId, Seq, Store};

const PRIORITY_COUNT: usize = 10;
/// Past this many, going back and scanning again costs less than remembering each.
const REVISITS_MAX: usize = 4096;

/// Skipping an entry takes a few nanoseconds, so this many count as one step of a turn's budget.
const SKIPS_PER_STEP: usize = 32;

/// An entry's place in the order of delivery: its rank, where 0 is the highest priority, then its age.
pub(super) type Place = (u8, Seq);

pub(super) enum Peek {
    Found(Entry),
    End,
    OutOfBudget,
}

/// Passes each entry once. One that comes back afterwards is revisited alone, so nothing is scanned twice.
pub(super) struct Cursor {
    /// For each rank, the first seq not passed. There is one rank unless the queue is prioritized.
    next: SmallVec<[Seq; 1]>,
    revisits: BTreeSet<Place>,
}

impl Cursor {
    pub fn new(is_prioritized: bool) -> Self {
        Self { next: smallvec![0; if is_prioritized { PRIORITY_COUNT } else { 1 }], revisits: BTreeSet::new() }
    }

    #[inline]
    pub fn place(&self, entry: Entry) -> Place {
        let lowest = self.next.len() as u8 - 1;
        (lowest - entry.priority().min(lowest), entry.seq())
    }

    /// The first entry not yet passed whose state `is_open` accepts.
    #[inline]
    pub fn peek(
        &mut self,
        store: &Store,
        list: ListId,
        is_open: impl Fn(EntryState) -> bool,
        budget: &mut usize,
    ) -> Peek {
        for rank in 0..self.next.len() {
            while let Some(&(_, seq)) = self.revisits.first().filter(|place| usize::from(place.0) == rank) {
                match store.entry(list, seq) {
                    Some(entry) if is_open(entry.state()) => return Peek::Found(entry),
                    _ => self.revisits.pop_first(),
                };
            }
            let mut skipped = 0;
            while let Some(entry) = store.entry_from(list, self.next[rank]) {
                if is_open(entry.state()) && usize::from(self.place(entry).0) == rank {
                    self.next[rank] = entry.seq();
                    return Peek::Found(entry);
                }
                self.next[rank] = entry.seq() + 1;
                skipped += 1;
                if skipped % SKIPS_PER_STEP == 0 {
                    *budget = budget.saturating_sub(1);
                    if *budget == 0 {
                        return Peek::OutOfBudget;
                    }
                }
            }
        }
        Peek::End
    }

    #[inline]
    pub fn pass(&mut self, entry: Entry) {
        let place = self.place(entry);
        let next = &mut self.next[usize::from(place.0)];
        if entry.seq() < *next {
            self.revisits.remove(&place);
        } else {
            *next = entry.seq() + 1;
        }
    }

    pub fn revisit(&mut self, entry: Entry) {
        let place = self.place(entry);
        if entry.seq() < self.next[usize::from(place.0)] {
            self.revisits.insert(place);
        }
        if self.revisits.len() > REVISITS_MAX {
            self.rewind(Seq::MAX);
        }
    }

    /// Goes back to `seq`, and to every entry that awaits a revisit.
    pub fn rewind(&mut self, seq: Seq) {
        self.next.iter_mut().for_each(|next| *next = seq.min(*next));
        for (rank, seq) in std::mem::take(&mut self.revisits) {
            self.next[usize::from(rank)] = seq.min(self.next[usize::from(rank)]);
        }
    }
}
