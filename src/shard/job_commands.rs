//! Lists and removes scheduled jobs, as messages to `ActiveMQ.Scheduler.Management` ask.

use std::sync::Arc;

use super::advisory::ADVISORY_TYPE;
use super::read_ahead::ReadAhead;
use super::scheduler::ENTRIES_PER_STEP;
use super::stored::repeats;
use super::{Answer, JobAction, JobCommand, Progress, Shard, Ticket, mark_unverified, origin_of};
use crate::message::{Draft, Field, Message, schedule};
use crate::security::Right;
use crate::store::{Entry, EntryState, ListId, Seq};

/// A command on its way through the shard's jobs.
pub(super) struct JobWalk {
    command: Arc<JobCommand>,
    ticket: Option<Ticket>,
    from: Seq,
    pub read_ahead: ReadAhead,
}

fn is_allowed(command: &JobCommand, job: &Message) -> bool {
    let right = if matches!(command.action, JobAction::Browse(_)) { Right::Read } else { Right::Write };
    command.grants.as_ref().is_none_or(|grants| {
        job.destination().parts().is_ok_and(|parts| parts.iter().all(|part| grants.allow(right, part)))
    })
}

impl Shard {
    pub(super) fn manage_jobs(&mut self, command: Arc<JobCommand>, ticket: Option<Ticket>) {
        if self.scheduler.list.is_none() {
            return ticket.into_iter().for_each(|ticket| self.out.answer(ticket, Answer::Done));
        }
        self.scheduler.walks.push_back(JobWalk { command, ticket, from: 0, read_ahead: ReadAhead::default() });
    }

    pub(super) fn walk_jobs(&mut self, list: ListId, budget: &mut usize) {
        while let Some(mut walk) = self.scheduler.walks.pop_front() {
            if !self.walk(list, &mut walk, budget) {
                return self.scheduler.walks.push_front(walk);
            }
            // The listed jobs are sent by a chore, which the answer waits for.
            self.flush_moves();
            walk.ticket
                .into_iter()
                .for_each(|ticket| self.waiters.await_chores(Progress::Synced, ticket, Answer::Done));
        }
    }

    /// Returns whether it reached the end.
    fn walk(&mut self, list: ListId, walk: &mut JobWalk, budget: &mut usize) -> bool {
        let command = walk.command.clone();
        // An id ends in its job's first due time, which spares reading any other job that fires only once.
        let first_due_ms =
            if let JobAction::Remove(id) = &command.action { Some(schedule::first_due_ms(id)) } else { None };
        let is_candidate = |entry: &Entry| {
            command.due_ms.contains(&entry.due_ms())
                && first_due_ms.is_none_or(|due_ms| due_ms == Some(entry.due_ms()) || repeats(*entry))
        };
        while *budget > 0 && !self.moves.must_wait(list) {
            *budget -= 1;
            let mut entries = self.store.entries_from(list, walk.from).take(ENTRIES_PER_STEP).peekable();
            if entries.peek().is_none() {
                return true;
            }
            let Some(entry) = entries.inspect(|entry| walk.from = entry.seq() + 1).find(is_candidate) else { continue };
            let needs_body = !matches!(command.action, JobAction::RemoveAll) || command.grants.is_some();
            let job = needs_body
                .then(|| walk.read_ahead.fetch_in_order(&mut self.store, list, entry, is_candidate))
                .flatten();
            // A held entry is a job in the middle of firing, or the next round of one.
            if (needs_body && job.is_none()) || entry.state() == EntryState::Held {
                walk.from = entry.seq();
                return false;
            }
            match (&command.action, job) {
                (_, Some(job)) if !is_allowed(&command, &job) => {}
                (JobAction::Browse(reply_to), Some(job)) => self.list_job(&job, reply_to),
                (JobAction::Remove(id), Some(job)) if !schedule::has_job_id(&job, id) => {}
                _ if self.moves.is_removing(list, entry.seq()) => {
                    walk.from = entry.seq();
                    return false;
                }
                _ => _ = self.store.remove(list, &[entry.seq()]),
            }
        }
        false
    }

    fn list_job(&mut self, job: &Message, reply_to: &crate::message::Destination) {
        let copy = Draft::forward(job, reply_to).id(self.ids.next_id()).persistent(false).jms_type(ADVISORY_TYPE);
        let copy = copy.clear(Field::Transaction).clear(Field::Expiration).build();
        // Listing a job takes no right to write to its destination.
        let is_retriable = self.config.rights.is_some() && origin_of(&copy).is_some();
        self.moves.route(if is_retriable { mark_unverified(&copy) } else { copy });
    }
}
