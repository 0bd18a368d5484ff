//! Collects the messages that the shard itself sends on, such as dead letters and due jobs.
//!
//! A turn's moves make one unit with the removal of their originals, so none is lost or doubled by a crash.

use std::mem;

use super::{Chore, Notice, Part, Send, Sequel, Shard};
use crate::message::Message;
use crate::store::{ListId, Seq};

/// New moves wait while this much is on its way, or less if the segments are small.
const MOVING_BYTES_MAX: usize = 4 << 20;

#[derive(Default)]
pub(super) struct Moves {
    messages: Vec<Message>,
    part: Part,
    next: Move,
    moving_bytes: usize,
    moving_bytes_max: usize,
    /// Whether moves wait for a full disk.
    is_deferred: bool,
    waiting: Vec<ListId>,
}

#[derive(Default)]
pub(super) struct Move {
    bytes: usize,
    /// These end with the move.
    chores: Vec<Chore>,
    is_deferred: bool,
}

impl Moves {
    pub fn new(lendable_bytes: u64) -> Self {
        Self { moving_bytes_max: MOVING_BYTES_MAX.min(lendable_bytes as usize / 2), ..Self::default() }
    }

    /// If so, the list is woken when there is room again.
    pub fn must_wait(&mut self, list: ListId) -> bool {
        let must_wait = self.moving_bytes > self.moving_bytes_max;
        if must_wait && self.waiting.last() != Some(&list) {
            self.waiting.push(list);
        }
        must_wait
    }

    /// Sends a message to its destination, by way of any virtual destinations.
    pub fn route(&mut self, message: Message) {
        self.count(&message);
        self.messages.push(message);
    }

    /// Sends a message straight to a destination, or the scheduler, of this shard.
    pub fn keep(&mut self, send: Send) {
        self.count(&send.message);
        self.part.sends.push(send);
    }

    pub fn remove(&mut self, list: ListId, seq: Seq) {
        self.part.removals.push((list, seq));
    }

    pub fn is_removing(&self, list: ListId, seq: Seq) -> bool {
        self.part.removals.contains(&(list, seq))
    }

    pub fn hold(&mut self, chore: Chore) {
        self.next.chores.push(chore);
    }

    fn count(&mut self, message: &Message) {
        self.next.bytes += message.bytes().len();
        self.moving_bytes += message.bytes().len();
    }
}

impl Shard {
    #[inline]
    pub(super) fn flush_moves(&mut self) {
        if self.moves.is_deferred {
            self.moves.waiting.sort_unstable();
            self.moves.waiting.dedup();
            let queues = self.moves.waiting.iter().filter_map(|&list| self.queues.get(list));
            queues.flat_map(|queue| queue.discards.chores()).for_each(|chore| self.waiters.end_chore(chore));
        }
        let Moves { messages, part, next, .. } = &mut self.moves;
        if next.bytes > 0 || !part.removals.is_empty() {
            let chore = self.waiters.begin_chore();
            self.sequels.insert(chore, Sequel::Move(mem::take(next)));
            self.out.notices.push(Notice::Forward(mem::take(messages), mem::take(part), chore));
        }
    }

    /// A move must wait for disk space, which only consumers can free, so their replies stop waiting for it. Its
    /// originals stay in place. Returns whether this is news.
    pub fn defer_move(&mut self, chore: Chore) -> bool {
        let Some(Sequel::Move(deferred)) = self.sequels.get_mut(&chore) else { return false };
        deferred.chores.drain(..).chain([chore]).for_each(|chore| self.waiters.end_chore(chore));
        self.moves.is_deferred = true;
        !mem::replace(&mut deferred.is_deferred, true)
    }

    pub(super) fn finish_move(&mut self, finished: Move) {
        self.moves.is_deferred = false;
        finished.chores.into_iter().for_each(|chore| self.waiters.end_chore(chore));
        self.moves.moving_bytes -= finished.bytes;
        mem::take(&mut self.moves.waiting).into_iter().for_each(|list| self.wake(list));
    }
}
