//! ActiveMQ's XML feeds, which Telegraf, Datadog and Nagios read.

use askama::Template;
use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::broker::{Broker, Figures, Subscriber};
use super::failure::Result;
use crate::message::DestinationKind;

#[derive(Template)]
#[template(config = "src/admin/askama.toml", path = "destinations.xml")]
struct Destinations {
    element: &'static str,
    /// ActiveMQ ends each topic's name with a space, and so do the series that its users' dashboards know.
    name_suffix: &'static str,
    destinations: Figures,
}

#[derive(Template)]
#[template(config = "src/admin/askama.toml", path = "subscribers.xml")]
struct Subscribers {
    subscribers: Vec<Subscriber>,
}

pub fn routes() -> Router<Broker> {
    Router::new()
        .route("/admin/xml/queues.jsp", get(|State(broker)| destinations(broker, DestinationKind::Queue)))
        .route("/admin/xml/topics.jsp", get(|State(broker)| destinations(broker, DestinationKind::Topic)))
        .route("/admin/xml/subscribers.jsp", get(subscribers))
}

async fn destinations(broker: Broker, kind: DestinationKind) -> Result<Response> {
    let mut destinations = broker.destinations(kind).await?;
    destinations.sort_by_cached_key(|(name, _)| name.clone());
    let (element, name_suffix) = if kind.is_topic() { ("topic", " ") } else { ("queue", "") };
    Ok(respond(&Destinations { element, name_suffix, destinations }))
}

async fn subscribers(State(broker): State<Broker>) -> Result<Response> {
    let mut subscribers = broker.subscribers().await?;
    subscribers.retain(|subscriber| subscriber.durable_name.is_some());
    Ok(respond(&Subscribers { subscribers }))
}

/// XML cannot hold these characters even escaped, and one in a client's name would blind every monitor.
fn respond(feed: &impl Template) -> Response {
    let is_illegal = |char: char| (char < ' ' && char != '\n') || matches!(char, '\u{fffe}' | '\u{ffff}');
    let text = feed.render().expect("writing to a string cannot fail").replace(is_illegal, "\u{fffd}");
    ([(CONTENT_TYPE, "text/xml;charset=UTF-8")], text).into_response()
}
