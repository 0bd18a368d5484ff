//! Holds scheduled messages until they are due.
//!
//! Jobs wait in one stored list, at the cost of an index entry each. The shard keeps looking for those that are
//! nearly due, reads their bodies and puts them on the timer wheel. So the wheel stays small, and a step of the wall
//! clock needs no repair: a job is checked against that clock again when its timer fires.

use std::collections::{BTreeSet, VecDeque};

use super::catalog::Descriptor;
use super::dead_letter::retry;
use super::job_commands::JobWalk;
use super::read_ahead::ReadAhead;
use super::stored::{job_put, repeats};
use super::{Send, SendKind, Shard, Timer};
use crate::message::Message;
use crate::message::schedule::{self, Firing};
use crate::store::{DueSearch, Entry, EntryState, ListId, Origin, Put, Seq};

/// Short enough that the bodies read ahead fit in the cache, at tens of thousands of jobs a second.
const SEARCH_PERIOD_MS: u64 = 200;
const HORIZON_MS: u64 = 2 * SEARCH_PERIOD_MS;
/// How many bodies one search reads ahead, in bytes.
const PRELOAD_BYTES_MAX: u64 = 8 << 20;
/// Firing a job costs about as much as this many deliveries.
const FIRING_COST: usize = 4;
/// Looking at an index entry costs this many times less than a delivery.
pub(super) const ENTRIES_PER_STEP: usize = 64;

#[derive(Default)]
pub(super) struct Scheduler {
    pub list: Option<ListId>,
    pub walks: VecDeque<JobWalk>,
    /// Whether the last run stopped for lack of budget.
    pub is_busy: bool,
    search: Option<Search>,
    is_search_armed: bool,
    /// Jobs that are due, by time.
    ripe: BTreeSet<(u64, Seq)>,
    read_ahead: ReadAhead,
}

#[derive(Default)]
struct Search {
    from: Seq,
    preloaded_bytes: u64,
    /// Overdue jobs are found in order of arrival, so none fires until all are known.
    has_overdue: bool,
}

impl Scheduler {
    pub fn restore(&mut self, list: ListId) {
        self.list = Some(list);
        self.begin_search();
    }

    pub fn begin_search(&mut self) {
        self.search = Some(Search::default());
        self.is_search_armed = true;
    }

    pub fn wake(&mut self) {
        self.read_ahead.wake();
        self.walks.iter_mut().for_each(|walk| walk.read_ahead.wake());
    }
}

impl Shard {
    pub(super) fn add_job(&mut self, message: &Message, due_ms: u64, repeats: bool, origin: Option<Origin>) {
        let persistent = self.config.persistent;
        let create = || self.store.create_list(persistent.then(|| Descriptor::Jobs.encode()));
        let list = *self.scheduler.list.get_or_insert_with(create);
        self.put(&[list], message, Put { persistent, origin, ..job_put(due_ms, repeats) });
    }

    pub(super) fn note_job(&mut self, seq: Seq, due_ms: u64) {
        if due_ms <= self.now.wall_ms + HORIZON_MS {
            self.arm_job(seq, due_ms);
        }
        self.arm_search();
    }

    fn arm_search(&mut self) {
        if !std::mem::replace(&mut self.scheduler.is_search_armed, true) {
            self.timers.insert(self.now.mono_ms + SEARCH_PERIOD_MS, Timer::FindJobs);
        }
    }

    fn arm_job(&mut self, seq: Seq, due_ms: u64) {
        self.store.set_taken(self.scheduler.list.expect("a job has a list"), seq, true);
        // Both clocks are rounded down, so a job waits for the millisecond after its own and is never early.
        if due_ms < self.now.wall_ms {
            self.scheduler.ripe.insert((due_ms, seq));
        } else {
            self.timers.insert(self.now.at_wall(due_ms + 1), Timer::Job(seq));
        }
    }

    pub(super) fn ripen_job(&mut self, seq: Seq) {
        let Some((list, entry)) = self.scheduler.list.and_then(|list| Some((list, self.store.entry(list, seq)?)))
        else {
            return;
        };
        self.store.set_taken(list, seq, false);
        self.note_job(seq, entry.due_ms());
    }

    #[inline]
    pub(super) fn run_scheduler(&mut self, budget: &mut usize) {
        let Some(list) = self.scheduler.list else { return };
        self.fire_ripe_jobs(list, budget);
        self.search_jobs(list, budget);
        self.fire_ripe_jobs(list, budget);
        self.walk_jobs(list, budget);
        self.scheduler.is_busy = *budget == 0 || self.scheduler.search.is_some();
    }

    fn search_jobs(&mut self, list: ListId, budget: &mut usize) {
        let Some(mut search) = self.scheduler.search.take() else { return };
        // A few entries are looked at even without budget, so a flood of due jobs cannot hide the next ones.
        let mut entries_left = (*budget + 1) * ENTRIES_PER_STEP;
        let mut preload = Vec::new();
        let is_over = loop {
            match self.store.next_due(list, search.from, self.now.wall_ms + HORIZON_MS, &mut entries_left) {
                DueSearch::Found(entry) => {
                    search.from = entry.seq() + 1;
                    entries_left = entries_left.saturating_sub(ENTRIES_PER_STEP / 4);
                    if entry.state() == EntryState::Waiting {
                        search.has_overdue |= entry.due_ms() < self.now.wall_ms;
                        search.preloaded_bytes += u64::from(entry.size());
                        preload.extend((search.preloaded_bytes <= PRELOAD_BYTES_MAX).then_some(entry.seq()));
                        self.arm_job(entry.seq(), entry.due_ms());
                    }
                    if entries_left == 0 {
                        break false;
                    }
                }
                DueSearch::Paused(from) => {
                    search.from = from;
                    break false;
                }
                DueSearch::End => break true,
            }
        };
        *budget = (*budget).min(entries_left / ENTRIES_PER_STEP);
        if !preload.is_empty() {
            self.store.load(list, &preload);
        }
        self.scheduler.is_search_armed = !is_over;
        if !is_over {
            self.scheduler.search = Some(search);
        } else if self.store.len(list) > 0 {
            self.arm_search();
        }
    }

    fn fire_ripe_jobs(&mut self, list: ListId, budget: &mut usize) {
        while let Some(&(_, seq)) = self.scheduler.ripe.first()
            && *budget > 0
            && self.scheduler.search.as_ref().is_none_or(|search| !search.has_overdue)
            && !self.moves.must_wait(list)
        {
            if let Some(entry) = self.store.entry(list, seq) {
                let Scheduler { ripe, read_ahead, .. } = &mut self.scheduler;
                let Some(job) = read_ahead.fetch_picked(&mut self.store, list, entry, ripe.iter().map(|&(_, seq)| seq))
                else {
                    return;
                };
                self.fire_job(list, entry, &job);
            }
            self.scheduler.ripe.pop_first();
            *budget = budget.saturating_sub(FIRING_COST);
        }
    }

    fn fire_job(&mut self, list: ListId, entry: Entry, job: &Message) {
        let target = job.destination().first_part();
        let Firing { message, next } = schedule::fire(job, repeats(entry), self.now.wall_ms, &mut self.ids);
        match message {
            Some(message) if schedule::is_redelivery(job) => self.moves.keep(retry(target.clone(), message)),
            Some(message) => self.moves.route(message),
            None => {}
        }
        for (due_ms, job) in next {
            self.moves.keep(Send::new(target.clone(), job, SendKind::Job { due_ms, repeats: true }));
        }
        self.moves.remove(list, entry.seq());
    }
}
