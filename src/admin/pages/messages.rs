//! Browsing a queue, and one message in full.

use std::fmt::Write;

use indicatif::{HumanBytes, HumanCount};

use super::Visit;
use super::destinations::about;
use super::table::{self, Column, PAGE_ROWS};
use super::view::LinkKind::{Change, Destroy, Post, View};
use super::view::{Block, Cell, Control, Input, Link, Page, spell, url_about};
use crate::admin::broker::{self, selector};
use crate::admin::content::{self, Body, plain};
use crate::admin::failure::{Failure, Result};
use crate::admin::words::counted;
use crate::message::{BodyKind, Destination, Message};
use crate::shard::{Action, DeadLetterGroup, Pick, Walk};
use crate::store::Entry;

/// How long a search may take before its page is shown with what it has found.
pub const PATIENCE_MS: u64 = 100;
const LONG_PATIENCE_MS: u64 = 20_000;
const SHOWN_CHARS_MAX: usize = 256 << 10;
const SHOWN_BYTES_MAX: usize = 4096;

struct Row {
    queue: Destination,
    entry: Entry,
    message: Message,
}

impl Row {
    fn url(&self, page: &str, id_field: &str) -> String {
        url_about(
            page,
            &self.queue,
            &[(id_field, &self.message.id().to_string()), ("at", &self.entry.seq().to_string())],
        )
    }

    fn operations(&self) -> Vec<Link> {
        let url = |action| self.url(action, "messageId");
        let retry = DeadLetterGroup::of(&self.message).map(|_| Post.to("Retry", url("retryMessage.action")));
        retry.into_iter().chain(transfers("", url)).collect()
    }
}

fn transfers(suffix: &str, url: impl Fn(&'static str) -> String) -> [Link; 3] {
    [
        (Change, "Move", "moveMessage.action"),
        (Change, "Copy", "copyMessage.action"),
        (Destroy, "Delete", "deleteMessage.action"),
    ]
    .map(|(kind, verb, action)| kind.to(format!("{verb}{suffix}"), url(action)))
}

impl Visit {
    /// Over the messages that the fields name: one by its id, or those of a selector or a group of dead letters.
    pub(super) fn walk(&self, action: Action) -> Result<Walk> {
        let id = self.fields.get("messageId").or(self.fields.get("id")).cloned();
        let group = self
            .fields
            .get("origin")
            .map(|origin| DeadLetterGroup { origin: origin.clone(), cause: self.text("cause").into() });
        let (at, limit) = (self.number("at")?, if id.is_some() { 1 } else { u64::MAX });
        let walk =
            broker::walk(&self.destination()?, Pick { selector: selector(self.text("selector"))?, id, group }, action);
        // A message that is no longer at its position has left the queue, so there is no need to look further.
        Ok(Walk { from: at.unwrap_or(0), patience_ms: at.map(|_| 0), limit, ..walk })
    }
}

pub async fn browse(visit: &Visit) -> Result<Page> {
    let (page, queue, parties) = about(visit).await?;
    let picking = ["selector", "origin", "cause"].map(|name| (name, visit.text(name)));
    let mut inputs = vec![Input::hidden("JMSDestination", &spell(&queue))];
    inputs.push(
        Control::Search
            .named("Selector", "selector", visit.text("selector"))
            .hinting("region = 'EU' AND JMSPriority > 4"),
    );
    let page = page.with(Block::inline_form(View.to("Search", "browse.jsp"), inputs));
    let mut walk = match visit.walk(Action::Browse) {
        Ok(walk) => Walk { limit: PAGE_ROWS as u64, from: visit.number("from")?.unwrap_or(0), ..walk },
        Err(failure) => return Ok(page.with(Block::Warnings(vec![failure.text]))),
    };
    let (is_search, size) = (walk.pick != Pick::default(), parties.totals.size as usize);
    if is_search {
        walk.patience_ms = Some(if visit.text("patient").is_empty() { PATIENCE_MS } else { LONG_PATIENCE_MS });
    } else if walk.from == 0 {
        walk.skip = visit.page_start("page", size) as u64;
    }
    let is_numbered = !is_search && walk.from == 0;
    let found = visit.broker.walk(&visit.operator, walk).await?.walk;
    let rows: Vec<_> =
        found.messages.into_iter().map(|(entry, message)| Row { queue: queue.clone(), entry, message }).collect();
    let mut table = table::plain("messages", &columns(), &rows);

    let is_cut_short = found.next.is_some() && rows.len() < PAGE_ROWS;
    if is_numbered && !is_cut_short {
        visit.paginate(&mut table, "page", size);
    } else {
        table.summary = format!("{} among {} looked at", counted(found.count, "message"), HumanCount(found.examined));
        table
            .pages
            .extend(visit.fields.get("from").map(|_| View.to("First", visit.url_with(&[("from", ""), ("page", "")]))));
        let (text, patient) = if is_cut_short && is_search { ("Keep searching", "true") } else { ("Next", "") };
        let onward = |from: u64| View.to(text, visit.url_with(&[("from", &from.to_string()), ("patient", patient)]));
        table.pages.extend(found.next.map(onward));
    }
    let url = |action| url_about(action, &queue, &[&picking[..], &[("all", "true")]].concat());
    let suffix = if is_search { " all matches" } else { " all" };
    let retry = visit
        .broker
        .holds_dead_letters(&queue)
        .then(|| Change.to(format!("Retry{suffix}"), url("retryMessage.action")));
    let group = visit
        .fields
        .get("origin")
        .map(|origin| Block::Note(format!("Dead letters from {origin}: {}", visit.text("cause"))));
    let jump = Control::Line.named("Page", "page", visit.text("page"));
    let jump =
        Block::inline_form(View.to("Go", "browse.jsp"), vec![Input::hidden("JMSDestination", &spell(&queue)), jump]);
    Ok(page
        .with_all((size > 0).then(|| Block::Links(retry.into_iter().chain(transfers(suffix, url)).collect())))
        .with_all(group)
        .with(Block::Table(table))
        .with_all((is_numbered && size > PAGE_ROWS).then_some(jump)))
}

fn columns() -> [Column<Row>; 9] {
    fn text(value: Option<impl ToString>) -> Cell {
        value.map(Cell::of).unwrap_or_default()
    }
    [
        Column::unsorted("Message ID", |row| Cell::linked(row.message.id(), row.url("message.jsp", "id"))),
        Column::unsorted("Correlation ID", |row| text(row.message.correlation_id())),
        Column::unsorted("Persistence", |row| {
            Cell::of(if row.message.is_persistent() { "Persistent" } else { "Non Persistent" })
        }),
        Column::number("Priority", |row| row.message.priority().into()),
        Column::unsorted("Redelivered", |row| Cell::of(row.entry.redeliveries() > 0)),
        Column::unsorted("Reply To", |row| text(row.message.reply_to())),
        Column::unsorted("Timestamp", |row| Cell::time(row.message.timestamp_ms())),
        Column::unsorted("Type", |row| text(row.message.jms_type())),
        Column::unsorted("Operations", |row| Cell::links(row.operations())),
    ]
}

pub async fn one(visit: &Visit) -> Result<Page> {
    let (queue, mut found) = (
        visit.destination()?,
        visit.broker.walk(&visit.operator, Walk { limit: 1, ..visit.walk(Action::Browse)? }).await?,
    );
    let (entry, message) =
        found.walk.messages.pop().ok_or_else(|| Failure::absent("such message in the queue any more"))?;
    let headers = content::headers(&message, entry.redeliveries()).into_iter().map(|(name, value)| match &*name {
        "JMSExpiration" => (name, content::time(message.expiration_ms()).unwrap_or("never".into())),
        _ => (name, plain(&value)),
    });
    let properties = content::to_map(message.properties()).into_iter().map(|(name, value)| (name, plain(&value)));
    let mut page = Page::new("Queues", message.id()).with_all([
        Block::Heading("Headers".into()),
        Block::facts(headers.filter(|(_, text)| !text.is_empty())),
        Block::Heading("Properties".into()),
        Block::facts(properties),
        Block::Heading(format!("Body: {:?}, {}", message.body_kind(), HumanBytes(message.body().len() as u64))),
    ]);
    page.blocks.extend(body(&message));
    page.tabs.push(View.to(format!("← {}", queue.name()), url_about("browse.jsp", &queue, &[])));
    page.actions = Row { queue, entry, message }.operations();
    Ok(page)
}

fn body(message: &Message) -> Vec<Block> {
    let cut = |is_cut: bool| is_cut.then(|| Block::Note("Only the start is shown.".into()));
    match Body::of(message) {
        Err(failure) => vec![Block::Warnings(vec![failure.text])],
        Ok(Body::Map(map)) => vec![Block::facts(map.into_iter().map(|(name, value)| (name, plain(&value))))],
        Ok(Body::Text(text)) => {
            let shown: String = text.chars().take(SHOWN_CHARS_MAX).collect();
            cut(shown.len() < text.len()).into_iter().chain([Block::Code(shown)]).collect()
        }
        Ok(Body::Bytes(bytes)) => {
            let is_object = message.body_kind() == BodyKind::Object;
            let note = is_object
                .then(|| Block::Note("The broker never deserialises a Java object. These are its bytes.".into()));
            let dump = Block::Code(hex_dump(&bytes[..bytes.len().min(SHOWN_BYTES_MAX)]));
            note.into_iter().chain(cut(bytes.len() > SHOWN_BYTES_MAX)).chain([dump]).collect()
        }
    }
}

fn hex_dump(bytes: &[u8]) -> String {
    bytes.chunks(16).fold(String::new(), |mut dump, line| {
        let codes: Vec<_> = line.iter().map(|byte| format!("{byte:02x}")).collect();
        let text: String =
            line.iter().map(|&byte| if (b' '..=b'~').contains(&byte) { byte.into() } else { '.' }).collect();
        _ = writeln!(dump, "{:47}  {text}", codes.join(" "));
        dump
    })
}
