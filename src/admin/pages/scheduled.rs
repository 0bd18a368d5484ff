//! The scheduler's jobs.

use super::Visit;
use super::table::{self, Column, PAGE_ROWS};
use super::view::LinkKind::Destroy;
use super::view::{Block, Cell, Page, url};
use crate::admin::failure::Result;
use crate::admin::jobs::Job;

pub async fn page(visit: &Visit) -> Result<Page> {
    let count = visit.broker.job_counts().await?.iter().sum::<u64>() as usize;
    let jobs = visit.broker.jobs(visit.page_start("page", count) as u64, PAGE_ROWS, 0..=u64::MAX).await?;
    let columns = [
        Column::<Job>::text("Job ID", |job| (&job.id).into()),
        Column::text("Destination", |job| (&job.destination).into()),
        Column::text("Cron Entry", |job| (&job.cron).into()),
        Column::unsorted("next scheduled time", |job| Cell::time(job.due_ms)),
        Column::unsorted("start", |job| Cell::time(job.start_ms)),
        Column::number("delay", |job| job.delay_ms as u64),
        Column::number("period", |job| job.period_ms as u64),
        Column::unsorted("repeat", |job| Cell::of(job.repeat)),
        Column::unsorted("Operations", |job| {
            Cell::links([Destroy.to("Delete", url("deleteJob.action", &[("jobId", &job.id)]))])
        }),
    ];
    let mut table = table::plain("jobs", &columns, &jobs);
    visit.paginate(&mut table, "page", count);
    let off = "The scheduler is off, so delays are ignored. In an activemq.xml, schedulerSupport=\"true\" turns it on.";
    let note = (!visit.broker.config().scheduler.enabled).then(|| Block::Note(off.into()));
    Ok(Page::new("Scheduled", "Scheduled").with_all(note).with(Block::Table(table)))
}
