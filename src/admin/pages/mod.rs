//! The console's pages, at ActiveMQ's URLs. Each builds a [`view::Page`], and one template turns that into HTML.

mod actions;
mod clients;
mod dead_letters;
mod destinations;
mod messages;
mod overview;
mod scheduled;
mod send;
mod table;
mod view;

use std::future::ready;

use askama::Template;
use axum::extract::{Extension, Path, RawQuery, State};
use axum::http::header::{CONTENT_TYPE, LOCATION, SET_COOKIE};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Json, Router};
use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use self::view::{Block, Page, url};
use super::access::{Operator, cookie};
use super::broker::Broker;
use super::content::{self, Fields};
use super::failure::{Failure, Result};
use crate::message::{Destination, DestinationKind};

/// Carries the outcome of an action to the page that follows it.
const OUTCOME_COOKIE: &str = "ringmq-outcome";

const SECTIONS: [(&str, &str); 8] = [
    ("Overview", "index.jsp"),
    ("Queues", "queues.jsp"),
    ("Topics", "topics.jsp"),
    ("Subscribers", "subscribers.jsp"),
    ("Connections", "connections.jsp"),
    ("Scheduled", "scheduled.jsp"),
    ("Dead letters", "deadLetters.jsp"),
    ("Send", "send.jsp"),
];

const ASSETS: [(&str, &str, &str); 3] = [
    ("console.css", "text/css; charset=utf-8", include_str!("../assets/console.css")),
    ("console.js", "text/javascript; charset=utf-8", include_str!("../assets/console.js")),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

#[derive(Template)]
#[template(config = "src/admin/askama.toml", path = "page.html")]
struct Frame<'a> {
    page: Page,
    visit: &'a Visit,
    outcome: String,
}

/// One request for a page.
pub struct Visit {
    broker: Broker,
    operator: Operator,
    /// The page's name, such as `queues.jsp`.
    name: String,
    /// From the query and the form. None is empty.
    fields: Fields,
}

impl Visit {
    fn text(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", String::as_str)
    }

    fn number(&self, name: &str) -> Result<Option<u64>> {
        self.fields.get(name).map(|text| content::number(name, text)).transpose()
    }

    fn destination(&self) -> Result<Destination> {
        let is_topic = self.text("JMSDestinationType").eq_ignore_ascii_case("topic") || self.name.starts_with("topic");
        let kind = if is_topic { DestinationKind::Topic } else { DestinationKind::Queue };
        Ok(Destination::parse(kind, self.text("JMSDestination"))?)
    }

    /// This page's URL with some fields changed. An empty value removes its field.
    fn url_with(&self, changes: &[(&str, &str)]) -> String {
        let fields = self.fields.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let kept: Vec<_> = fields.filter(|(name, _)| changes.iter().all(|(other, _)| name != other)).collect();
        url(&self.name, &[&kept, changes].concat())
    }

    async fn page(&self) -> Result<Page> {
        match self.name.as_str() {
            "index.jsp" => overview::page(self).await,
            "queues.jsp" => destinations::list(self, DestinationKind::Queue).await,
            "topics.jsp" => destinations::list(self, DestinationKind::Topic).await,
            "queueGraph.jsp" | "topicGraph.jsp" => destinations::activity(self).await,
            "queueConsumers.jsp" | "topicSubscribers.jsp" => destinations::consumers(self).await,
            "queueProducers.jsp" | "topicProducers.jsp" => destinations::producers(self).await,
            "browse.jsp" => messages::browse(self).await,
            "message.jsp" => messages::one(self).await,
            "subscribers.jsp" => clients::subscribers(self).await,
            "connections.jsp" => clients::connections(self).await,
            "connection.jsp" => clients::connection(self).await,
            "scheduled.jsp" => scheduled::page(self).await,
            "deadLetters.jsp" => dead_letters::page(self).await,
            "send.jsp" => Ok(send::page(self)),
            name if name.ends_with(".action") => actions::ask(self).await,
            _ => Err(Failure::absent("such page")),
        }
    }
}

pub fn routes() -> Router<Broker> {
    // With an async closure here, rustc 1.95 finds a query cycle (E0391) in optimised builds.
    let home = get(|| ready(Redirect::to("/admin/index.jsp")));
    let browse =
        |Path(name): Path<String>| ready(Redirect::to(&url("/admin/browse.jsp", &[("JMSDestination", &name)])));
    Router::new()
        .route("/", home.clone())
        .route("/admin", home)
        .route("/admin/", get(serve))
        .route("/admin/queueBrowse/{name}", get(browse))
        .route("/admin/{name}", get(serve).post(serve))
}

async fn serve(
    State(broker): State<Broker>,
    Extension(operator): Extension<Operator>,
    (method, headers): (Method, HeaderMap),
    name: Option<Path<String>>,
    RawQuery(query): RawQuery,
    form: Bytes,
) -> Response {
    let name = name.map_or("index.jsp".into(), |Path(name)| name);
    if let Some(&(_, kind, text)) = ASSETS.iter().find(|(other, ..)| *other == name) {
        return ([(CONTENT_TYPE, kind)], text).into_response();
    }
    let query = query.unwrap_or_default();
    let pairs = form_urlencoded::parse(query.as_bytes()).chain(form_urlencoded::parse(&form));
    let fields =
        pairs.filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.into(), value.into())).collect();
    let visit = Visit { broker, operator, name, fields };
    if visit.name == "sample.json" {
        return overview::sample(&visit).await.map(Json).into_response();
    }
    let page = match method {
        Method::POST => match actions::perform(&visit).await {
            Ok((outcome, next)) => {
                return (StatusCode::SEE_OTHER, [(LOCATION, next)], keep(&outcome), ()).into_response();
            }
            Err(failure) => Err(failure),
        },
        _ => visit.page().await,
    };
    let status = page.as_ref().map_or_else(|failure| failure.status, |_| StatusCode::OK);
    let page =
        page.unwrap_or_else(|failure| Page::new("", "That did not work").with(Block::Warnings(vec![failure.text])));
    let outcome = percent_decode_str(cookie(&headers, OUTCOME_COOKIE).unwrap_or_default()).decode_utf8_lossy().into();
    let html = Frame { page, visit: &visit, outcome }.render().expect("writing to a string cannot fail");
    (status, keep(""), Html(html)).into_response()
}

fn keep(outcome: &str) -> [(axum::http::HeaderName, String); 1] {
    let (text, life_seconds) =
        (utf8_percent_encode(outcome, NON_ALPHANUMERIC), if outcome.is_empty() { 0 } else { 10 });
    [(SET_COOKIE, format!("{OUTCOME_COOKIE}={text}; Max-Age={life_seconds}; HttpOnly; SameSite=Strict"))]
}
