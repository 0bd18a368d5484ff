//! The scheduler's jobs, as an operator sees them.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::broker::Broker;
use super::failure::Result;
use crate::message::{Message, Value, schedule};
use crate::shard::{Action, JobAction, JobCommand, Order, Pick, Question, Report, Walk};
use crate::store::Entry;

const PAGE_JOBS_MAX: usize = 1000;

pub struct Job {
    pub id: String,
    pub destination: String,
    pub cron: String,
    pub due_ms: u64,
    pub start_ms: u64,
    pub delay_ms: i64,
    pub period_ms: i64,
    pub repeat: i64,
}

impl Job {
    fn of((entry, message): &(Entry, Message)) -> Self {
        let text =
            |name| message.property(name).and_then(Value::as_text).map(|text| text.to_string()).unwrap_or_default();
        let number = |name| message.property(name).and_then(Value::to_integer).unwrap_or(0);
        Self {
            id: text(schedule::JOB_ID),
            destination: message.destination().to_string(),
            cron: text(schedule::CRON),
            due_ms: entry.due_ms(),
            start_ms: message.broker_in_time_ms(),
            delay_ms: number(schedule::DELAY),
            period_ms: number(schedule::PERIOD),
            repeat: number(schedule::REPEAT),
        }
    }
}

/// Of one job, or of all that are due in the span.
pub fn removal(id: Option<String>, due_ms: RangeInclusive<u64>) -> Order {
    Order::RemoveJobs(Arc::new(JobCommand {
        due_ms,
        action: id.map_or(JobAction::RemoveAll, JobAction::Remove),
        grants: None,
    }))
}

impl Broker {
    async fn browse_jobs(&self, core: usize, from: u64, skip: u64, limit: usize) -> Result<Report> {
        let (pick, action, limit) = (Pick::default(), Action::Browse, limit as u64);
        let walk = Walk { source: None, from, skip, pick, action, limit, patience_ms: None };
        Ok(self.ask_core(core, Question::Messages(Box::new(walk))).await?.report)
    }

    /// For each core.
    pub async fn job_counts(&self) -> Result<Vec<u64>> {
        let mut counts = Vec::new();
        for core in 0..self.cores.core_count() {
            counts.push(self.browse_jobs(core, 0, 0, 0).await?.totals.size);
        }
        Ok(counts)
    }

    /// Core by core, and within a core in the order of their arrival.
    pub async fn jobs(&self, mut skip: u64, limit: usize, due_ms: RangeInclusive<u64>) -> Result<Vec<Job>> {
        let mut jobs = Vec::new();
        for (core, count) in self.job_counts().await?.into_iter().enumerate() {
            let mut next = (skip < count).then_some((0, skip));
            skip = skip.saturating_sub(count);
            while let Some((from, skip)) = next.filter(|_| jobs.len() < limit) {
                let found = self.browse_jobs(core, from, skip, limit.min(PAGE_JOBS_MAX)).await?.walk;
                jobs.extend(found.messages.iter().map(Job::of).filter(|job| due_ms.contains(&job.due_ms)));
                next = found.next.map(|from| (from, 0));
            }
        }
        jobs.truncate(limit);
        Ok(jobs)
    }
}
