//! The lists of queues and topics, and each one's activity, consumers and producers.

use std::sync::Arc;

use indicatif::{HumanBytes, HumanCount};

use super::Visit;
use super::clients::{connection_cell, consumer_columns};
use super::table::Column;
use super::view::LinkKind::{Change, Current, Destroy, Post, View};
use super::view::{Block, Cell, Control, Input, Link, Page, url_about};
use crate::admin::diagnosis::diagnose;
use crate::admin::failure::Result;
use crate::admin::words;
use crate::message::{Destination, DestinationKind};
use crate::shard::{DestinationReport, ProducerSpec, Report};

type Row = (Destination, DestinationReport);

const OLDEST: &str = "Oldest Message";

fn views(name: &Destination) -> Vec<Link> {
    let pages: &[_] = match name.kind().is_topic() {
        true => &[
            ("Subscribers", "topicSubscribers.jsp"),
            ("Producers", "topicProducers.jsp"),
            ("Activity", "topicGraph.jsp"),
        ],
        false => &[
            ("Browse", "browse.jsp"),
            ("Consumers", "queueConsumers.jsp"),
            ("Producers", "queueProducers.jsp"),
            ("Activity", "queueGraph.jsp"),
        ],
    };
    pages.iter().map(|(text, page)| View.to(text, url_about(page, name, &[]))).collect()
}

/// `back` says where a pause leads.
fn operations(name: &Destination, figures: &DestinationReport, back: &str) -> Vec<Link> {
    let mut links = vec![Change.to("Send To", url_about("send.jsp", name, &[]))];
    if !name.kind().is_topic() {
        let (text, action) = if figures.is_paused {
            ("Resume", "resumeDestination.action")
        } else {
            ("Pause", "pauseDestination.action")
        };
        links.push(Post.to(text, url_about(action, name, &[("back", back)])));
        links.push(Destroy.to("Purge", url_about("purgeDestination.action", name, &[])));
    }
    links.push(Destroy.to("Delete", url_about("deleteDestination.action", name, &[])));
    links
}

fn badges(figures: &DestinationReport) -> Vec<&'static str> {
    let is_unread = figures.size > 0 && figures.consumer_count == 0;
    let states = [(figures.is_paused, "paused"), (figures.is_full, "full"), (is_unread, "no consumer")];
    states.into_iter().filter_map(|(holds, badge)| holds.then_some(badge)).collect()
}

fn name_cell((name, figures): &Row) -> Cell {
    Cell { badges: badges(figures), ..Cell::linked(name.name(), views(name).swap_remove(0).href) }
}

pub async fn list(visit: &Visit, kind: DestinationKind) -> Result<Page> {
    let rows = visit.broker.destinations(kind).await?;
    let (title, id, word) = if kind.is_topic() { ("Topics", "topics", "topic") } else { ("Queues", "queues", "queue") };
    let mut columns = vec![
        Column::<Row>::text("Name", |(name, _)| name.name().into()).shown_as(name_cell),
        Column::number("Number Of Pending Messages", |(_, it)| it.size),
        Column::number("Number Of Consumers", |(_, it)| it.consumer_count),
        Column::number("Messages Enqueued", |(_, it)| it.counters.enqueued),
        Column::number("Messages Dequeued", |(_, it)| it.counters.dequeued),
        Column::<Row>::number("Disk Use", |(_, it)| it.stored_bytes)
            .shown_as(|(_, it)| Cell::of(HumanBytes(it.stored_bytes))),
        Column::unsorted(OLDEST, |_| Cell::default()),
        Column::unsorted("Views", |(name, _)| Cell::links(views(name).into_iter().take(3))),
        Column::unsorted("Operations", |(name, figures)| Cell::links(operations(name, figures, "list"))),
    ];
    if kind.is_topic() {
        columns.remove(1);
    }
    let (mut table, shown) = visit.table_of(id, &columns, &rows);
    let oldest = table.headings.iter().position(|heading| heading.title == OLDEST).expect("it is listed above");
    table.headings[oldest].is_number = true;
    let ages: Vec<_> = shown.iter().map(|(name, figures)| visit.broker.oldest_age_ms(name, figures)).collect();
    for (row, age) in table.rows.iter_mut().zip(ages) {
        row[oldest].text = age.await?.map(words::duration).unwrap_or_default();
    }
    let label = if kind.is_topic() { "Topic Name" } else { "Queue Name" };
    let inputs = vec![Input::hidden("JMSDestinationType", word), Control::Line.named(label, "JMSDestination", "")];
    let create = Block::inline_form(Post.to("Create", "createDestination.action"), inputs);
    Ok(Page::new(title, title).with_all([visit.filter_form(), create, Block::Table(table)]))
}

/// The top of every page about one destination.
pub async fn about(visit: &Visit) -> Result<(Page, Destination, Report)> {
    let name = visit.destination()?;
    let (figures, parties) = visit.broker.parties(&name).await?;
    let is_topic = name.kind().is_topic();
    let mut page = Page::new(if is_topic { "Topics" } else { "Queues" }, name.name());
    (page.badges, page.actions, page.tabs) = (badges(&figures), operations(&name, &figures, ""), views(&name));
    page.tabs.iter_mut().filter(|tab| tab.href.starts_with(&visit.name)).for_each(|tab| tab.kind = Current);

    let (counters, age_ms) = (&figures.counters, visit.broker.oldest_age_ms(&name, &figures).await?);
    let counts = [
        ("Pending", figures.size),
        ("In flight", counters.in_flight),
        ("Consumers", figures.consumer_count),
        ("Enqueued", counters.enqueued),
        ("Dequeued", counters.dequeued),
    ];
    let mut tiles: Vec<_> =
        counts.into_iter().skip(is_topic.into()).map(|(name, count)| (name, HumanCount(count).to_string())).collect();
    tiles.push(("Disk use", HumanBytes(figures.stored_bytes).to_string()));
    tiles.push(("Oldest message", age_ms.map_or("none".into(), words::duration)));
    page.blocks.push(Block::Tiles(tiles));
    let reasons = if is_topic { Vec::new() } else { diagnose(&figures, &parties) };
    if !reasons.is_empty() {
        page.blocks.extend([Block::Heading("Why isn't this queue moving?".into()), Block::Warnings(reasons)]);
    }
    Ok((page, name, Report { totals: figures, ..parties }))
}

pub async fn activity(visit: &Visit) -> Result<Page> {
    let (page, name, _) = about(visit).await?;
    Ok(page.with(Block::Charts(url_about("sample.json", &name, &[]))))
}

pub async fn consumers(visit: &Visit) -> Result<Page> {
    let (page, _, parties) = about(visit).await?;
    Ok(page.with(visit.table("consumers", &consumer_columns(), &parties.consumers)))
}

pub async fn producers(visit: &Visit) -> Result<Page> {
    let (page, _, parties) = about(visit).await?;
    let columns = [
        Column::<Arc<ProducerSpec>>::text("Client ID", |it| (&it.client.client_id).into()),
        Column::<Arc<ProducerSpec>>::text("Connection ID", |it| (&it.client.connection_id).into())
            .shown_as(|it| connection_cell(&it.client.connection_id)),
        Column::text("SessionId", |it| it.id.session.to_string().into()),
        Column::text("Producer ID", |it| it.id.qualified(&it.client).into()),
        Column::text("Remote Address", |it| (&it.client.address).into()),
    ];
    let note = "A producer that names the destination with each send is not listed.";
    Ok(page.with(visit.table("producers", &columns, &parties.producers)).with(Block::Note(note.into())))
}
