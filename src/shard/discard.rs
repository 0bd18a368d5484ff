//! Takes messages that no consumer will have out of their queues: poisoned, expired or evicted ones.
//!
//! Each is marked taken at once, and waits here until its body is at hand and the move to a dead-letter queue can start.

use std::collections::VecDeque;
use std::sync::Arc;

use super::destination::DestinationKey;
use super::read_ahead::ReadAhead;
use super::{Chore, Shard, Timer};
use crate::store::{DueSearch, ListId, Seq};

/// A sweep pauses while this many wait, so a million expiring at once cost little memory.
const DOOMED_MAX: usize = 1024;
/// Making a dead letter costs about as much as this many deliveries.
const BURIAL_COST: usize = 8;

#[derive(Clone, Debug)]
pub(super) enum Reason {
    Poisoned(Arc<str>),
    Expired,
    Evicted,
}

#[derive(Default)]
pub(super) struct Discards {
    /// With the chore that makes a client's next sync wait for this one.
    doomed: VecDeque<(Seq, Reason, Option<Chore>)>,
    /// Entries whose move has started.
    pub moving: usize,
    pub read_ahead: ReadAhead,
    /// Where the expiry sweep under way goes on.
    sweep_from: Option<Seq>,
    is_sweep_armed: bool,
}

impl Discards {
    pub fn leaving(&self) -> usize {
        self.doomed.len() + self.moving
    }

    pub fn chores(&self) -> impl Iterator<Item = Chore> {
        self.doomed.iter().filter_map(|&(.., chore)| chore)
    }
}

impl Shard {
    pub(super) fn discard(&mut self, list: ListId, seq: Seq, reason: Reason) {
        if let Some(queue) = self.queues.get_mut(list) {
            self.store.set_taken(list, seq, true);
            queue.discards.doomed.push_back((seq, reason, None));
            self.make_runnable(list);
        }
    }

    /// Goes ahead of any sweep, because replies wait for it.
    pub(super) fn discard_for_client(&mut self, list: ListId, seq: Seq, reason: Reason) {
        if let Some(queue) = self.queues.get_mut(list) {
            let doomed = &mut queue.discards.doomed;
            doomed.insert(
                doomed.partition_point(|(.., chore)| chore.is_some()),
                (seq, reason, Some(self.waiters.begin_chore())),
            );
            self.make_runnable(list);
        }
    }

    #[inline]
    pub(super) fn run_discards(&mut self, list: ListId, budget: &mut usize) {
        let discards = &self.queues[list].discards;
        if discards.doomed.is_empty() && discards.sweep_from.is_none() {
            return;
        }
        // Half is left for the queue's consumers.
        let mut share = budget.div_ceil(2);
        *budget -= share;
        self.sweep(list, &mut share);
        self.bury_doomed(list, &mut share);
        self.queues[list].trim_owed(&self.store);
        let discards = &self.queues[list].discards;
        if share == 0 || (discards.doomed.is_empty() && discards.sweep_from.is_some()) {
            self.make_runnable(list);
        }
        *budget += share;
    }

    fn bury_doomed(&mut self, list: ListId, budget: &mut usize) {
        while let Some(&(seq, ..)) = self.queues[list].discards.doomed.front().filter(|_| *budget > 0) {
            if self.moves.must_wait(list) {
                return;
            }
            let Discards { doomed, read_ahead, .. } = &mut self.queues[list].discards;
            let entry = self.store.entry(list, seq);
            let upcoming = doomed.iter().map(|&(seq, ..)| seq);
            let message = entry.map(|entry| read_ahead.fetch_picked(&mut self.store, list, entry, upcoming));
            if matches!(message, Some(None)) {
                return;
            }
            let (_, reason, chore) = doomed.pop_front().expect("it was just seen");
            *budget = budget.saturating_sub(BURIAL_COST);
            let is_moving =
                entry.zip(message.flatten()).is_some_and(|(entry, message)| self.bury(list, entry, &message, &reason));
            match chore {
                Some(chore) if is_moving => self.moves.hold(chore),
                Some(chore) => self.waiters.end_chore(chore),
                None => {}
            }
            self.retract_mark_if_unread(list);
        }
    }

    #[inline]
    pub(super) fn arm_sweep(&mut self, list: ListId) {
        if let Some(queue) = self.queues.get_mut(list)
            && let Some(period) = queue.policy.expire_messages_period
            && !std::mem::replace(&mut queue.discards.is_sweep_armed, true)
        {
            self.timers.insert(self.now.after(period), Timer::Sweep(list));
        }
    }

    /// A queue without a message that can expire has no timer.
    pub(super) fn arm_sweep_if_due_entries(&mut self, list: ListId) {
        if !matches!(self.store.next_due(list, 0, u64::MAX, &mut { DOOMED_MAX }), DueSearch::End) {
            self.arm_sweep(list);
        }
    }

    pub(super) fn begin_sweep(&mut self, list: ListId) {
        if let Some(queue) = self.queues.get_mut(list) {
            queue.discards.is_sweep_armed = false;
            queue.discards.sweep_from.get_or_insert(0);
            self.make_runnable(list);
        }
    }

    fn sweep(&mut self, list: ListId, budget: &mut usize) {
        // Half is left for burying what this finds.
        let reserve = *budget / 2;
        *budget -= reserve;
        while let Discards { sweep_from: Some(from), doomed, .. } = &self.queues[list].discards
            && doomed.len() < DOOMED_MAX
            && *budget > 0
        {
            self.queues[list].discards.sweep_from = match self.store.next_due(list, *from, self.now.wall_ms - 1, budget)
            {
                DueSearch::Found(entry) => {
                    *budget = budget.saturating_sub(1);
                    if entry.is_undelivered() {
                        self.discard(list, entry.seq(), Reason::Expired);
                    }
                    Some(entry.seq() + 1)
                }
                DueSearch::Paused(from) => Some(from),
                DueSearch::End => {
                    self.arm_sweep_if_due_entries(list);
                    None
                }
            };
        }
        *budget += reserve;
    }

    /// Counts a message that left its destination unconsumed.
    pub(super) fn count_discard(&mut self, destination: DestinationKey, reason: &Reason, is_kept: bool) {
        let Some(state) = self.destinations.get_mut(destination) else { return };
        let counters = &mut state.counters;
        counters.dequeued += 1;
        counters.expired += u64::from(matches!(reason, Reason::Expired));
        *match reason {
            _ if is_kept => &mut counters.discarded.moved,
            Reason::Poisoned(_) => &mut counters.discarded.poisoned,
            Reason::Expired => &mut counters.discarded.expired,
            Reason::Evicted => &mut counters.discarded.evicted,
        } += 1;
    }
}
