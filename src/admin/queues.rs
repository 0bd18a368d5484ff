//! `/api/queues`: the plain JSON behind `ringmq queues`, `browse` and `purge`.

use axum::extract::{Extension, Query, State};
use axum::routing::get;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};

use super::access::Operator;
use super::broker::{self, Broker, selector};
use super::content;
use super::failure::Result;
use crate::message::{Destination, DestinationKind};
use crate::shard::{Action, Pick, Walk};

const PAGE_MESSAGES_MAX: u64 = 1000;

#[derive(Serialize, Deserialize)]
pub struct QueueRow {
    pub name: String,
    pub pending: u64,
    pub consumers: u64,
    pub enqueued: u64,
    pub dequeued: u64,
    pub in_flight: u64,
    pub stored_bytes: u64,
    pub paused: bool,
}

#[derive(Serialize, Deserialize)]
pub struct MessagePage {
    pub messages: Vec<serde_json::Value>,
    /// The `from` of the next page.
    pub next: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Purged {
    pub deleted: u64,
    pub left_with_consumers: u64,
}

#[derive(Deserialize)]
struct Selection {
    queue: String,
    #[serde(default)]
    selector: String,
    #[serde(default)]
    from: u64,
    limit: Option<u64>,
}

impl Selection {
    fn walk(&self, action: Action) -> Result<Walk> {
        let pick = Pick { selector: selector(&self.selector)?, ..Pick::default() };
        let walk = broker::walk(&Destination::parse(DestinationKind::Queue, &self.queue)?, pick, action);
        Ok(Walk { from: self.from, limit: self.limit.unwrap_or(u64::MAX), ..walk })
    }
}

pub fn routes() -> Router<Broker> {
    Router::new().route("/api/queues", get(list)).route("/api/queues/messages", get(browse).delete(purge))
}

async fn list(State(broker): State<Broker>) -> Result<Json<Vec<QueueRow>>> {
    let rows = broker.destinations(DestinationKind::Queue).await?.into_iter().map(|(name, figures)| QueueRow {
        name: name.name().into(),
        pending: figures.size,
        consumers: figures.consumer_count,
        enqueued: figures.counters.enqueued,
        dequeued: figures.counters.dequeued,
        in_flight: figures.counters.in_flight,
        stored_bytes: figures.stored_bytes,
        paused: figures.is_paused,
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_unstable_by(|row, other| row.name.cmp(&other.name));
    Ok(Json(rows))
}

async fn browse(
    State(broker): State<Broker>,
    Extension(operator): Extension<Operator>,
    Query(selection): Query<Selection>,
) -> Result<Json<MessagePage>> {
    let walk = selection.walk(Action::Browse)?;
    let found = broker.walk(&operator, Walk { limit: walk.limit.min(PAGE_MESSAGES_MAX), ..walk }).await?.walk;
    let messages = found.messages.iter().map(|(entry, message)| content::describe(message, entry.redeliveries()));
    Ok(Json(MessagePage { messages: messages.collect(), next: found.next }))
}

async fn purge(
    State(broker): State<Broker>,
    Extension(operator): Extension<Operator>,
    Query(selection): Query<Selection>,
) -> Result<Json<Purged>> {
    let done = broker.walk(&operator, selection.walk(Action::Delete)?).await?.walk;
    Ok(Json(Purged { deleted: done.count, left_with_consumers: done.left }))
}
