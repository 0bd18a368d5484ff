//! Dead letters, grouped by where they came from and why.

use super::Visit;
use super::messages::PATIENCE_MS;
use super::table::Column;
use super::view::LinkKind::{Destroy, Post, View};
use super::view::{Block, Cell, Page, url_about};
use crate::admin::broker;
use crate::admin::failure::Result;
use crate::admin::words::counted;
use crate::message::{Destination, DestinationKind};
use crate::shard::{Action, DeadLetterGroup, Pick, Walk};

struct Row {
    queue: Destination,
    group: DeadLetterGroup,
    count: u64,
}

fn operations(Row { queue, group, .. }: &Row) -> Cell {
    let url = |page| url_about(page, queue, &[("origin", &group.origin), ("cause", &group.cause)]);
    let changes = [Post.to("Retry", url("retryMessage.action")), Destroy.to("Delete", url("deleteMessage.action"))];
    // The letters that were too varied to group have no origin, and a change would cover the whole queue.
    Cell::links(
        [View.to("Browse", url("browse.jsp"))]
            .into_iter()
            .chain(changes.into_iter().filter(|_| !group.origin.is_empty())),
    )
}

pub async fn page(visit: &Visit) -> Result<Page> {
    let started_at = std::time::Instant::now();
    let mut queues = visit.broker.destinations(DestinationKind::Queue).await?;
    queues.retain(|(name, figures)| figures.size > 0 && visit.broker.holds_dead_letters(name));
    queues.sort_by_key(|(_, figures)| figures.size);
    let (mut rows, mut uncounted) = (Vec::new(), 0);
    for (queue, figures) in queues {
        let patience_ms = visit
            .text("patient")
            .is_empty()
            .then(|| PATIENCE_MS.saturating_sub(started_at.elapsed().as_millis() as u64));
        if patience_ms == Some(0) {
            uncounted += figures.size;
            continue;
        }
        let walk = Walk { patience_ms, ..broker::walk(&queue, Pick::default(), Action::Tally) };
        let found = visit.broker.walk(&visit.operator, walk).await?.walk;
        uncounted += found.next.map_or(0, |_| figures.size.saturating_sub(found.examined));
        rows.extend(found.groups.into_iter().map(|(group, count)| Row { queue: queue.clone(), group, count }));
    }
    let text = Column::<Row>::text;
    let columns = [
        text("Origin", |row| if row.group.origin.is_empty() { "(others)" } else { &row.group.origin }.into()),
        text("Cause", |row| (&row.group.cause).into()),
        Column::number("Messages", |row| row.count),
        text("Held In", |row| row.queue.name().into())
            .shown_as(|row| Cell::linked(row.queue.name(), url_about("browse.jsp", &row.queue, &[]))),
        Column::unsorted("Operations", operations),
    ];
    let mut page = Page::new("Dead letters", "Dead letters")
        .with_all([visit.filter_form(), visit.table("groups", &columns, &rows)]);
    if uncounted > 0 {
        page.blocks.push(Block::Note(format!(
            "The counts leave out {}, to keep this page quick.",
            counted(uncounted, "message")
        )));
        page.blocks.push(Block::Links(vec![View.to("Count them all", visit.url_with(&[("patient", "true")]))]));
    }
    Ok(page
        .with(Block::Note("Retry moves a whole group back to its origin. In a cause, # stands for any number.".into())))
}
