//! Subscribers, connections and consumers.

use std::collections::HashSet;

use super::Visit;
use super::table::Column;
use super::view::LinkKind::{Change, Destroy};
use super::view::{Block, Cell, Link, Page, url};
use crate::admin::broker::Subscriber;
use crate::admin::failure::Result;
use crate::shard::{ConnectionReport, ConsumerReport};

pub fn connection_cell(id: &str) -> Cell {
    Cell::linked(id, url("connection.jsp", &[("connectionID", id)]))
}

fn close_link(id: &str) -> Link {
    Destroy.to("Close", url("closeConnection.action", &[("connectionID", id)]))
}

pub fn consumer_columns() -> Vec<Column<ConsumerReport>> {
    let connection = |it: &ConsumerReport| Cell {
        badges: it
            .is_slow
            .then_some("prefetch full")
            .into_iter()
            .chain(it.spec.options.is_browser.then_some("browser"))
            .collect(),
        ..connection_cell(&it.spec.client.connection_id)
    };
    let text = Column::<ConsumerReport>::text;
    vec![
        text("Client ID", |it| (&it.spec.client.client_id).into()),
        text("Connection ID", |it| (&it.spec.client.connection_id).into()).shown_as(connection),
        text("SessionId", |it| it.spec.id.session.to_string().into()),
        text("Selector", |it| it.spec.options.selector.as_ref().map_or("", |selector| selector.text()).into()),
        Column::number("Enqueues", |it| it.enqueued),
        Column::number("Dequeues", |it| it.dequeued),
        Column::number("Dispatched", |it| it.dispatched),
        Column::number("Dispatched Queue", |it| it.in_flight),
        Column::number("Prefetch", |it| it.spec.options.prefetch.into()),
        Column::number("Max pending", |it| it.spec.options.pending_limit.into()),
        text("Exclusive", |it| it.spec.options.is_exclusive.to_string().into()),
        text("Retroactive", |it| it.spec.options.is_retroactive.to_string().into()),
    ]
}

pub async fn subscribers(visit: &Visit) -> Result<Page> {
    let operation = |it: &Subscriber| match &it.durable_name {
        Some(name) if it.consumer.is_none() => Cell::links([Destroy.to(
            "Delete",
            url("deleteSubscriber.action", &[("JMSClientID", &it.client_id), ("subscriberName", name)]),
        )]),
        _ => Cell::links([close_link(it.connection_id())]),
    };
    let text = Column::<Subscriber>::text;
    let columns = [
        text("Client ID", |it| (&it.client_id).into()),
        text("Subscription Name", |it| it.durable_name.as_deref().unwrap_or_default().into()),
        text("Connection ID", |it| it.connection_id().into())
            .shown_as(|it| it.consumer.as_ref().map(|_| connection_cell(it.connection_id())).unwrap_or_default()),
        text("Destination", |it| it.destination.name().into()),
        text("Selector", |it| (&it.selector).into()),
        Column::number("Pending Queue Size", |it| it.counts()[0]),
        Column::number("Dispatched Queue Size", |it| it.counts()[1]),
        Column::number("Dispatched Counter", |it| it.counts()[2]),
        Column::number("Enqueue Counter", |it| it.counts()[3]),
        Column::number("Dequeue Counter", |it| it.counts()[4]),
        Column::unsorted("Operations", operation),
    ];
    let of_topics = visit.broker.subscribers().await?.into_iter().filter(|it| it.destination.kind().is_topic());
    let (durable, others): (Vec<_>, Vec<_>) = of_topics.partition(|it| it.durable_name.is_some());
    let (active, offline): (Vec<_>, Vec<_>) = durable.into_iter().partition(|it| it.consumer.is_some());
    let mut page = Page::new("Subscribers", "Subscribers").with(visit.filter_form());
    page.actions.push(Change.to("Create Durable Subscriber", "createSubscriber.action"));
    for (id, title, rows) in [
        ("active", "Active Durable", active),
        ("offline", "Offline Durable", offline),
        ("nonDurable", "Active Non-Durable", others),
    ] {
        page.blocks.extend([Block::Heading(format!("{title} Topic Subscribers")), visit.table(id, &columns, &rows)]);
    }
    Ok(page)
}

struct Row {
    report: ConnectionReport,
    connector: String,
    is_slow: bool,
}

fn connector(visit: &Visit, report: &ConnectionReport) -> String {
    report.listener.map_or("console", |index| &visit.broker.config().listeners[index].name).into()
}

pub async fn connections(visit: &Visit) -> Result<Page> {
    let consumers = visit.broker.consumers().await?;
    let slow: HashSet<_> = consumers.iter().filter(|it| it.is_slow).map(|it| it.spec.client.key).collect();
    let row = |report| Row { connector: connector(visit, &report), is_slow: slow.contains(&report.client.key), report };
    let rows: Vec<_> = visit.broker.connections().await?.into_iter().map(row).collect();
    let name = |Row { report, .. }: &Row| Cell {
        text: report.client.client_id.clone(),
        badges: report.is_held_back.then_some("held back").into_iter().collect(),
        ..connection_cell(&report.client.connection_id)
    };
    let text = Column::<Row>::text;
    let columns = [
        text("Name", |row| (&row.report.client.client_id).into()).shown_as(name),
        text("Remote Address", |row| (&row.report.client.address).into()),
        // ActiveMQ's column: a connection that has logged in is active.
        Column::unsorted("Active", |_| Cell::of(true)),
        text("Slow", |row| row.is_slow.to_string().into()),
        text("Connector", |row| (&row.connector).into()),
        text("Protocol", |row| row.report.client.protocol.into()),
        text("User", |row| row.report.client.user.as_deref().unwrap_or_default().into()),
        Column::unsorted("Operations", |row| Cell::links([close_link(&row.report.client.connection_id)])),
    ];
    Ok(Page::new("Connections", "Connections")
        .with_all([visit.filter_form(), visit.table("connections", &columns, &rows)]))
}

pub async fn connection(visit: &Visit) -> Result<Page> {
    let report = visit.broker.connection(visit.text("connectionID")).await?;
    let (client, mut consumers) = (&report.client, visit.broker.consumers().await?);
    consumers.retain(|consumer| consumer.spec.client.key == client.key);
    let mut columns = consumer_columns();
    columns.splice(..2, [Column::<ConsumerReport>::text("Destination", |it| it.spec.name.to_string().into())]);
    let mut page = Page::new("Connections", &client.client_id);
    page.actions.push(close_link(&client.connection_id));
    Ok(page.with_all([
        Block::facts([
            ("Connection ID", client.connection_id.clone()),
            ("Remote Address", client.address.clone()),
            ("Connector", connector(visit, &report)),
            ("Protocol", client.protocol.into()),
            ("User", client.user.clone().unwrap_or_default()),
            ("Slow", consumers.iter().any(|consumer| consumer.is_slow).to_string()),
            ("Sends held back", report.is_held_back.to_string()),
        ]),
        Block::Heading("Consumers".into()),
        visit.table("consumers", &columns, &consumers),
    ]))
}
