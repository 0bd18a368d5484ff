//! Replies that wait for the disk, or for work on other cores.

use std::collections::{BTreeSet, VecDeque};

use super::{Answer, Chore, Outbox, Progress, Ticket};
use crate::store::{LogMark, Seq, Store};

#[derive(Default)]
pub(super) struct Waiters {
    /// In order of both mark and seq. The ticket is gone if a consumer settled the message first.
    sends: VecDeque<(LogMark, Seq, Option<Ticket>)>,
    syncs: Vec<(LogMark, Ticket, Answer)>,
    /// Each waits for the chores before the one named, and then for the progress.
    after_chores: VecDeque<(Chore, Progress, Ticket, Answer)>,
    open_chores: BTreeSet<Chore>,
    chore_count: u64,
}

impl Waiters {
    pub fn begin_chore(&mut self) -> Chore {
        let chore = Chore(self.chore_count);
        self.chore_count += 1;
        self.open_chores.insert(chore);
        chore
    }

    pub fn end_chore(&mut self, chore: Chore) {
        self.open_chores.remove(&chore);
    }

    pub fn next_chore(&self) -> Chore {
        Chore(self.chore_count)
    }

    pub fn has_ended_all_before(&self, chore: Chore) -> bool {
        self.open_chores.first().is_none_or(|&first| first >= chore)
    }

    pub fn has_chores(&self) -> bool {
        !self.open_chores.is_empty()
    }

    pub fn await_send(&mut self, mark: LogMark, seq: Seq, ticket: Ticket) {
        self.sends.push_back((mark, seq, Some(ticket)));
    }

    /// A message that has been consumed cannot be lost any more, so its producer need not wait for the disk.
    #[inline]
    pub fn confirm_consumed(&mut self, seq: Seq, out: &mut Outbox) {
        if self.sends.front().is_some_and(|&(_, first, _)| first <= seq)
            && let Ok(index) = self.sends.binary_search_by_key(&seq, |&(_, seq, _)| seq)
            && let Some(ticket) = self.sends[index].2.take()
        {
            out.answer(ticket, Answer::Done);
        }
    }

    pub fn await_sync(&mut self, mark: LogMark, ticket: Ticket) {
        self.syncs.push((mark, ticket, Answer::Done));
    }

    /// Waits for every chore begun so far.
    pub fn await_chores(&mut self, progress: Progress, ticket: Ticket, answer: Answer) {
        self.after_chores.push_back((Chore(self.chore_count), progress, ticket, answer));
    }

    pub fn release(&mut self, store: &mut Store, out: &mut Outbox) {
        let first_open = self.open_chores.first().copied().unwrap_or(Chore(u64::MAX));
        while let Some((_, progress, ticket, answer)) =
            self.after_chores.pop_front_if(|(chore, ..)| *chore <= first_open)
        {
            let mark = if progress == Progress::Synced { store.request_sync() } else { LogMark::default() };
            self.syncs.push((mark, ticket, answer));
        }
        let synced = store.synced();
        while let Some((.., ticket)) = self.sends.pop_front_if(|(mark, ..)| *mark <= synced) {
            ticket.into_iter().for_each(|ticket| out.answer(ticket, Answer::Done));
        }
        for (_, ticket, answer) in self.syncs.extract_if(.., |(mark, ..)| *mark <= synced) {
            out.answer(ticket, answer);
        }
    }
}
