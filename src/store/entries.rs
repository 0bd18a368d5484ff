//! A list's entries in order of their numbers.
//!
//! They lie in short chunks, so that removal from the middle is cheap and really frees memory, and
//! growth never copies a whole backlog. Work at the front or the back needs no search.

use std::cell::Cell;
use std::collections::VecDeque;

use super::Seq;
use super::entry::Entry;

const CHUNK_ENTRIES_MAX: usize = 512;
/// A chunk this short joins the one before it.
const CHUNK_ENTRIES_MIN: usize = 32;
/// The room that an emptied list keeps, so that a flowing queue does not allocate.
const KEPT_ENTRIES: usize = 16;

/// The result of [`Store::next_due`](super::Store::next_due).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DueSearch {
    Found(Entry),
    /// The budget ran out. Resume from this number.
    Paused(Seq),
    End,
}

struct Chunk {
    /// Above every number in earlier chunks, and at most the lowest in this one.
    floor: Seq,
    /// No entry here is due sooner. Removals leave it too low until the next search.
    earliest_due_ms: u64,
    entries: VecDeque<Entry>,
}

fn due_or_never(entry: &Entry) -> u64 {
    if entry.due_ms() == 0 { u64::MAX } else { entry.due_ms() }
}

impl Chunk {
    fn new(floor: Seq) -> Self {
        Self { floor, earliest_due_ms: u64::MAX, entries: VecDeque::new() }
    }

    /// The position of the first entry at or above `seq`.
    fn position(&self, seq: Seq) -> usize {
        let (Some(front), Some(back)) = (self.entries.front(), self.entries.back()) else { return 0 };
        if seq <= front.seq() {
            return 0;
        }
        if seq > back.seq() {
            return self.entries.len();
        }
        // A list that has the shard to itself is numbered without gaps.
        let guess = ((seq - front.seq()) as usize).min(self.entries.len() - 1);
        if self.entries[guess].seq() == seq { guess } else { self.entries.partition_point(|entry| entry.seq() < seq) }
    }
}

/// Only a sole chunk is ever empty.
#[derive(Default)]
pub(super) struct Entries {
    chunks: VecDeque<Chunk>,
    /// Where the last search ended. Dispatch walks a list in order, so the next one usually ends there or just after.
    hint: Cell<(usize, usize)>,
    pub totals: Totals,
}

#[derive(Default)]
pub(super) struct Totals {
    pub count: usize,
    pub bytes: u64,
    pub transient_bytes: u64,
}

impl Totals {
    fn add(&mut self, entry: &Entry) {
        self.count += 1;
        self.bytes += u64::from(entry.size());
        self.transient_bytes += if entry.is_persistent() { 0 } else { u64::from(entry.size()) };
    }

    fn subtract(&mut self, entry: &Entry) {
        self.count -= 1;
        self.bytes -= u64::from(entry.size());
        self.transient_bytes -= if entry.is_persistent() { 0 } else { u64::from(entry.size()) };
    }
}

impl Entries {
    /// The chunk where `seq` belongs, and the position there of the first entry at or above it.
    #[inline]
    fn locate(&self, seq: Seq) -> (usize, usize) {
        let (index, position) = self.hint.get();
        if let Some(entries) = self.chunks.get(index).map(|chunk| &chunk.entries)
            && let Some(hinted) = entries.get(position).map(Entry::seq)
        {
            if hinted == seq {
                return (index, position);
            }
            if hinted < seq && entries.get(position + 1).is_some_and(|next| next.seq() >= seq) {
                self.hint.set((index, position + 1));
                return (index, position + 1);
            }
        }
        let found = self.search(seq);
        // Work at either end needs no hint, and must not disturb a walk in between.
        if found.1 > 0 && found.1 < self.chunks[found.0].entries.len() {
            self.hint.set(found);
        }
        found
    }

    fn search(&self, seq: Seq) -> (usize, usize) {
        let count = self.chunks.len();
        let index = match count {
            0 => return (0, 0),
            1 => 0,
            _ if seq < self.chunks[1].floor => 0,
            _ if seq >= self.chunks[count - 1].floor => count - 1,
            _ => self.chunks.partition_point(|chunk| chunk.floor <= seq) - 1,
        };
        (index, self.chunks[index].position(seq))
    }

    #[inline]
    fn find(&self, seq: Seq) -> Option<(usize, usize)> {
        let (index, position) = self.locate(seq);
        (self.chunks.get(index)?.entries.get(position)?.seq() == seq).then_some((index, position))
    }

    pub fn get(&self, seq: Seq) -> Option<Entry> {
        self.find(seq).map(|(index, position)| self.chunks[index].entries[position])
    }

    #[inline]
    pub fn first_from(&self, seq: Seq) -> Option<Entry> {
        let (index, position) = self.locate(seq);
        self.chunks.get(index)?.entries.get(position).or_else(|| self.chunks.get(index + 1)?.entries.front()).copied()
    }

    #[inline]
    pub fn get_mut(&mut self, seq: Seq) -> Option<&mut Entry> {
        self.find(seq).map(|(index, position)| &mut self.chunks[index].entries[position])
    }

    /// The number of the last entry below `seq`, or 0.
    pub fn seq_before(&self, seq: Seq) -> Seq {
        let entry = match self.locate(seq) {
            (0, 0) => None,
            (index, 0) => self.chunks[index - 1].entries.back(),
            (index, position) => self.chunks[index].entries.get(position - 1),
        };
        entry.map_or(0, Entry::seq)
    }

    pub fn iter_from(&self, seq: Seq) -> impl Iterator<Item = Entry> + '_ {
        let (index, mut position) = self.locate(seq);
        self.chunks.range(index..).flat_map(move |chunk| chunk.entries.range(std::mem::take(&mut position)..)).copied()
    }

    /// Adds `entry`, in place of any with the same number. Returns whether the number is new.
    pub fn insert(&mut self, entry: Entry) -> bool {
        let seq = entry.seq();
        if self.chunks.is_empty() {
            self.chunks.reserve_exact(1);
            self.chunks.push_back(Chunk::new(seq));
        }
        self.totals.add(&entry);
        let (mut index, mut position) = self.locate(seq);
        let chunk = &mut self.chunks[index];
        if let Some(old) = chunk.entries.get_mut(position).filter(|old| old.seq() == seq) {
            self.totals.subtract(&std::mem::replace(old, entry));
            chunk.earliest_due_ms = chunk.earliest_due_ms.min(due_or_never(&entry));
            return false;
        }
        if chunk.entries.len() == CHUNK_ENTRIES_MAX {
            (index, position) = self.split(index, position, seq);
        }
        let chunk = &mut self.chunks[index];
        chunk.floor = chunk.floor.min(seq);
        chunk.earliest_due_ms = chunk.earliest_due_ms.min(due_or_never(&entry));
        if position == chunk.entries.len() {
            chunk.entries.push_back(entry);
        } else {
            chunk.entries.insert(position, entry);
        }
        true
    }

    /// Makes room for `seq` at `position` of a full chunk, and returns where it now belongs.
    fn split(&mut self, index: usize, position: usize, seq: Seq) -> (usize, usize) {
        const HALF: usize = CHUNK_ENTRIES_MAX / 2;
        if position == CHUNK_ENTRIES_MAX {
            self.chunks.insert(index + 1, Chunk { entries: VecDeque::with_capacity(position), ..Chunk::new(seq) });
            return (index + 1, 0);
        }
        let chunk = &mut self.chunks[index];
        let entries = chunk.entries.split_off(HALF);
        let upper = Chunk { floor: entries[0].seq(), earliest_due_ms: chunk.earliest_due_ms, entries };
        self.chunks.insert(index + 1, upper);
        if position <= HALF { (index, position) } else { (index + 1, position - HALF) }
    }

    pub fn remove(&mut self, seq: Seq) -> Option<Entry> {
        let (index, position) = self.find(seq)?;
        let entries = &mut self.chunks[index].entries;
        let entry = if position == 0 { entries.pop_front() } else { entries.remove(position) }?;
        self.totals.subtract(&entry);
        self.tidy(index);
        Some(entry)
    }

    pub fn remove_range(&mut self, first: Seq, last: Seq) {
        loop {
            let Some(next) = self.first_from(first).filter(|next| next.seq() <= last) else { return };
            let (index, start) = self.locate(next.seq());
            let chunk = &mut self.chunks[index];
            let end = chunk.position(last.saturating_add(1)).max(start + 1);
            chunk.entries.drain(start..end).for_each(|entry| self.totals.subtract(&entry));
            self.tidy(index);
        }
    }

    /// Takes the last chunk of a deleted list, leaving the totals behind.
    pub fn pop_chunk(&mut self) -> Option<VecDeque<Entry>> {
        self.chunks.pop_back().map(|chunk| chunk.entries)
    }

    /// Gives back the memory that a removal from this chunk left unused.
    fn tidy(&mut self, index: usize) {
        let count = self.chunks.len();
        let length = self.chunks[index].entries.len();
        let is_inner = index > 0 && index + 1 < count;
        if length == 0 && count > 1 {
            self.chunks.remove(index);
            if count * 4 < self.chunks.capacity() {
                self.chunks.shrink_to(count * 2);
            }
        } else if is_inner
            && length <= CHUNK_ENTRIES_MIN
            && self.chunks[index - 1].entries.len() + length <= CHUNK_ENTRIES_MAX
        {
            let mut chunk = self.chunks.remove(index).expect("the chunk was just read");
            let before = &mut self.chunks[index - 1];
            before.earliest_due_ms = before.earliest_due_ms.min(chunk.earliest_due_ms);
            before.entries.reserve_exact(length);
            before.entries.append(&mut chunk.entries);
        } else {
            let entries = &mut self.chunks[index].entries;
            if entries.capacity() > KEPT_ENTRIES.max(length * 4) {
                entries.shrink_to(KEPT_ENTRIES.max((length * 2).next_power_of_two()));
            }
        }
    }

    /// Visits every entry, and trims the slack that replay left.
    pub fn finish_replay(&mut self, mut visit: impl FnMut(&mut Entry)) {
        for chunk in &mut self.chunks {
            chunk.entries.shrink_to_fit();
            chunk.entries.iter_mut().for_each(&mut visit);
        }
    }

    pub fn next_due(&mut self, from: Seq, now_ms: u64, budget: &mut usize) -> DueSearch {
        let now_ms = now_ms.min(u64::MAX - 1);
        let (index, mut position) = self.locate(from);
        for chunk in self.chunks.range_mut(index..) {
            let start = std::mem::take(&mut position);
            let Some(first) = chunk.entries.get(start) else { continue };
            if *budget == 0 {
                return DueSearch::Paused(first.seq());
            }
            *budget -= 1;
            if chunk.earliest_due_ms > now_ms {
                continue;
            }
            if let Some(skipped) = chunk.entries.range(start..).position(|entry| due_or_never(entry) <= now_ms) {
                *budget = budget.saturating_sub(skipped);
                return DueSearch::Found(chunk.entries[start + skipped]);
            }
            *budget = budget.saturating_sub(chunk.entries.len());
            chunk.earliest_due_ms = chunk.entries.iter().map(due_or_never).min().unwrap_or(u64::MAX);
        }
        DueSearch::End
    }
}
