//! The scheduler's jobs. Its journal keeps every record that a job still depends on, so it needs no index.

use bytes::Bytes;
use foldhash::HashMap;

use super::journal::Place;
use super::records::Record;
use super::{Fault, structures};
use crate::message::schedule::{self, CRON, DELAY, PERIOD, REPEAT};
use crate::message::{Draft, Message, Value};

#[derive(Default)]
pub struct Jobs {
    by_id: HashMap<String, Job>,
    /// Before ActiveMQ 5.11 the journal held bare messages, and only the index knew when they were due.
    pub is_outdated: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Job {
    pub due_ms: i64,
    pub place: Place,
    fired_count: i32,
}

impl Jobs {
    pub fn apply(&mut self, place: Place, record: Bytes) -> Result<(), Fault> {
        if structures::message(&record).is_ok() {
            self.is_outdated = true;
            return Ok(());
        }
        match Record::decode(record)? {
            Record::AddJob(job) => _ = self.by_id.insert(job.id, Job { due_ms: job.due_ms, place, fired_count: 0 }),
            Record::MoveJob(moved) => {
                if let Some(job) = self.by_id.get_mut(&moved.id) {
                    (job.due_ms, job.fired_count) = (moved.due_ms, moved.fired_count);
                }
            }
            Record::RemoveJob(job) => _ = self.by_id.remove(&job.id),
            Record::RemoveJobs(due) => self.by_id.retain(|_, job| !(due.from_ms..=due.to_ms).contains(&job.due_ms)),
            Record::RemoveScheduler => self.by_id.clear(),
            _ => {}
        }
        Ok(())
    }

    pub fn in_order(&self) -> Vec<Job> {
        let mut jobs: Vec<_> = self.by_id.values().copied().collect();
        jobs.sort_unstable();
        jobs
    }
}

impl Job {
    /// The job as ringmq stores it, with what is left of its schedule in its properties, and whether it repeats.
    pub fn decode(&self, record: Bytes) -> Result<(Message, bool), Fault> {
        let Record::AddJob(job) = Record::decode(record)? else { return Err(Fault::Layout("no job starts here")) };
        let original = structures::message(&job.message)?;
        let repeat = match job.repeat {
            1.. if job.cron.is_empty() => job.repeat.saturating_sub(self.fired_count).max(0),
            unchanging => unchanging,
        };
        // The record decides, since the series that a cron entry starts still has that entry among its properties.
        let mut draft = Draft::copy_of(&original).text_property(schedule::JOB_ID, &job.id);
        for (name, value) in [(DELAY, job.delay_ms), (PERIOD, job.period_ms), (REPEAT, repeat.into())] {
            if original.property(name).is_some_and(|stated| stated.to_integer() != Some(value)) {
                draft = draft.property(name, Value::Long(value));
            }
        }
        if job.cron.is_empty() {
            draft = draft.without_properties(&[CRON]);
        }
        Ok((draft.build(), job.repeat != 0 || !job.cron.is_empty()))
    }
}
