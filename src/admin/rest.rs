//! `/api/message`: POST sends a message, and GET or DELETE consumes one.
//!
//! A consumer outlives its request if the client names it with `clientId`, or reads a topic and keeps our cookie.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Extension, Path, Query, State};
use axum::http::header::{CONTENT_TYPE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use axum::{Json, Router};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::access::{Operator, cookie};
use super::accounts::{Account, random_token};
use super::broker::{Broker, selector};
use super::content::{self, Body, Fields};
use super::failure::{Failure, Result};
use super::link::Link;
use crate::message::{BodyKind, Destination, DestinationKind, Draft};
use crate::shard::Delivery;

pub const BYTES_TYPE: &str = "application/octet-stream";
pub const MESSAGE_BYTES_MAX: usize = 16 << 20;
const READ_TIMEOUT_MS_MAX: u64 = 20_000;
const KEPT_CONSUMERS_MAX: usize = 1000;
const KEPT_IDLE_TIME: Duration = Duration::from_secs(120);
/// More than this in the headers would break the client after the message has been consumed.
const PROPERTY_HEADERS_MAX: usize = 64;
const PROPERTY_HEADER_BYTES_MAX: usize = 4096;

/// A consumer has the rights that its user had when it opened, so it serves only a user who has the same.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    user: String,
    groups: Vec<String>,
    is_unrestricted: bool,
    client: String,
    destination: Destination,
}

struct Kept {
    /// A request takes it out. So if the client hangs up midway it closes, and gives back what it holds.
    link: Option<Link>,
    used_at: Instant,
}

#[derive(Default)]
struct Consumers(Mutex<HashMap<Key, Arc<Mutex<Kept>>>>);

pub fn routes() -> Router<Broker> {
    let paths = ["/api/message", "/api/message/", "/api/message/{*name}"];
    let routes = paths.into_iter().fold(Router::new(), |routes, path| routes.route(path, any(handle)));
    routes.layer(Extension(Arc::<Consumers>::default())).layer(DefaultBodyLimit::max(MESSAGE_BYTES_MAX))
}

async fn handle(
    State(broker): State<Broker>,
    (Extension(operator), Extension(consumers)): (Extension<Operator>, Extension<Arc<Consumers>>),
    (method, headers): (Method, HeaderMap),
    name: Option<Path<String>>,
    Query(mut fields): Query<Fields>,
    body: Bytes,
) -> Result<Response> {
    let content_type = headers.get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
    if content_type.starts_with(b"application/x-www-form-urlencoded") {
        let form: Fields = form_urlencoded::parse(&body).into_owned().collect();
        // `curl -d` calls any text a form.
        fields.extend(
            Some(form).filter(|form| form.contains_key("body") || form.contains_key("action")).into_iter().flatten(),
        );
    }
    let is_queue = fields.remove("type").is_some_and(|kind| kind.eq_ignore_ascii_case("queue"));
    let name = fields.remove("destination").or(name.map(|Path(name)| name.replace('/', "."))).unwrap_or_default();
    let destination =
        Destination::parse(if is_queue { DestinationKind::Queue } else { DestinationKind::Topic }, &name)?;
    let call = Call { broker, operator, consumers, destination, headers: &headers };
    match (method, fields.get("clientId"), fields.get("action").map(String::as_str)) {
        (Method::GET | Method::DELETE, ..) => call.receive(&fields).await,
        (Method::POST, Some(client), Some(action @ ("acknowledge" | "unsubscribe"))) => {
            call.settle(client, action).await
        }
        (Method::POST, ..) => call.send(fields, &body, content_type.starts_with(BYTES_TYPE.as_bytes())).await,
        _ => Err(Failure::new(StatusCode::METHOD_NOT_ALLOWED, "Send with POST, and receive with GET or DELETE.")),
    }
}

struct Call<'a> {
    broker: Broker,
    operator: Operator,
    consumers: Arc<Consumers>,
    destination: Destination,
    headers: &'a HeaderMap,
}

impl Call<'_> {
    async fn send(self, mut fields: Fields, body: &[u8], is_bytes: bool) -> Result<Response> {
        let target = &self.destination;
        let draft = match fields.remove("body") {
            Some(text) => Draft::text(target, &text),
            None if is_bytes => Draft::new(target).body(BodyKind::Bytes, body),
            None => Draft::text(target, str::from_utf8(body).map_err(Failure::invalid)?),
        };
        fields.remove("clientId");
        let draft = content::compose(draft.priority(5), &fields)?;
        let id = Link::producer(&self.broker, &self.operator, target).await?.send(draft).await?;
        Ok(([("messageID", id)], "Message sent").into_response())
    }

    fn key(&self, client: &str) -> Key {
        let Account { principal, is_unrestricted, .. } = self.operator.account.clone();
        let (client, destination) = (client.into(), self.destination.clone());
        Key { user: principal.name, groups: principal.groups, is_unrestricted, client, destination }
    }

    async fn settle(self, client: &str, action: &str) -> Result<Response> {
        self.operator.permit(&(action, &self.destination))?;
        if action == "unsubscribe" {
            self.consumers.0.lock().await.remove(&self.key(client));
        } else {
            let kept = self.consumers.0.lock().await.get(&self.key(client)).cloned();
            let gone = || Failure::absent("such consumer any more");
            let mut kept = kept.ok_or_else(gone)?.lock_owned().await;
            let mut link = kept.link.take().ok_or_else(gone)?;
            link.acknowledge().await?;
            kept.link = Some(link);
        }
        Ok(StatusCode::OK.into_response())
    }

    async fn receive(self, fields: &Fields) -> Result<Response> {
        self.operator.permit(&format_args!("Receive({:?})", self.destination))?;
        let is_set = |name| fields.get(name).is_some_and(|value| value == "true");
        let timeout_ms: i64 = fields.get("readTimeout").map_or(Ok(-1), |text| content::number("readTimeout", text))?;
        let timeout = Duration::from_millis((timeout_ms as u64).min(READ_TIMEOUT_MS_MAX));
        let needs_cookie = self.destination.kind().is_topic() && !fields.contains_key("clientId");
        let cookie = needs_cookie.then(|| cookie(self.headers, "JSESSIONID").map_or_else(random_token, String::from));
        let key = fields.get("clientId").or(cookie.as_ref()).map(|client| self.key(client));

        let kept = self.consumer(key.clone(), is_set("oneShot")).await?;
        let mut kept = kept.lock().await;
        let mut link = match kept.link.take() {
            Some(link) => link,
            None => self.subscribe(fields).await?,
        };
        let response = take_one(&mut link, timeout, is_set).await?;
        *kept = Kept { link: Some(link), used_at: Instant::now() };
        let cookie = cookie.map(|id| [(SET_COOKIE, format!("JSESSIONID={id}; Path=/api; HttpOnly; SameSite=Strict"))]);
        Ok((cookie, response).into_response())
    }

    async fn subscribe(&self, fields: &Fields) -> Result<Link> {
        let header = self.headers.get("selector").map(|text| String::from_utf8_lossy(text.as_bytes()));
        let text = header.as_deref().or(fields.get("selector").map(String::as_str)).unwrap_or_default();
        Link::subscribe(&self.broker, &self.operator, self.destination.clone(), selector(text)?).await
    }

    async fn consumer(&self, key: Option<Key>, is_last_use: bool) -> Result<Arc<Mutex<Kept>>> {
        let mut consumers = self.consumers.0.lock().await;
        if let Some(kept) = key.as_ref().and_then(|key| consumers.get(key)).cloned() {
            key.filter(|_| is_last_use).and_then(|key| consumers.remove(&key));
            return Ok(kept);
        }
        let kept = Arc::new(Mutex::new(Kept { link: None, used_at: Instant::now() }));
        if let Some(key) = key.filter(|_| !is_last_use) {
            if consumers.len() >= KEPT_CONSUMERS_MAX {
                return Err(Failure::new(
                    StatusCode::TOO_MANY_REQUESTS,
                    "Too many consumers are open; add oneShot=true.",
                ));
            }
            consumers.insert(key.clone(), kept.clone());
            tokio::spawn(close_when_idle(self.consumers.clone(), key, Arc::downgrade(&kept)));
        }
        Ok(kept)
    }
}

async fn close_when_idle(consumers: Arc<Consumers>, key: Key, kept: std::sync::Weak<Mutex<Kept>>) {
    while let Some(consumer) = kept.upgrade() {
        let deadline = consumer.lock().await.used_at + KEPT_IDLE_TIME;
        if deadline <= Instant::now() {
            consumers.0.lock().await.remove(&key);
            return;
        }
        drop(consumer);
        tokio::time::sleep_until(deadline).await;
    }
}

async fn take_one(link: &mut Link, timeout: Duration, is_set: impl Fn(&'static str) -> bool) -> Result<Response> {
    let Some(delivery) = link.receive(timeout).await? else { return Ok(StatusCode::NO_CONTENT.into_response()) };
    let body = Body::of(&delivery.message)?;
    let response = if is_set("describe") {
        Json(content::describe(&delivery.message, delivery.redeliveries)).into_response()
    } else {
        present(&delivery, body, &is_set)
    };
    if !is_set("hold") {
        link.acknowledge().await?;
    }
    Ok(response)
}

fn present(Delivery { message, .. }: &Delivery, body: Body, is_set: impl Fn(&'static str) -> bool) -> Response {
    let mut response = match body {
        Body::Text(text) => {
            let content_type = match (is_set("json"), is_set("xml") || text.starts_with('<')) {
                (true, _) => "application/json",
                (false, true) => "application/xml",
                (false, false) => "text/plain; charset=utf-8",
            };
            let declared = text.strip_prefix("<?").and_then(|rest| rest.split_once("?>"));
            ([(CONTENT_TYPE, content_type)], declared.map_or(&*text, |(_, rest)| rest).to_owned()).into_response()
        }
        Body::Bytes(bytes) => bytes.into_response(),
        Body::Map(map) => Json(map).into_response(),
    };
    let own = [("id".into(), message.id().to_string()), ("destination".into(), message.destination().to_string())];
    let properties =
        message.properties().map(|(name, value)| (name.to_string(), content::plain(&content::to_json(value))));
    for (name, text) in own.into_iter().chain(properties.take(PROPERTY_HEADERS_MAX)) {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(text))
            && name.as_str().len() + value.len() <= PROPERTY_HEADER_BYTES_MAX
            && !steers_http(name.as_str())
        {
            response.headers_mut().entry(name).or_insert(value);
        }
    }
    response
}

/// A producer must not get to set these on someone else's reply.
fn steers_http(name: &str) -> bool {
    const STARTS: &str = "access-control alt-svc clear-site-data connection content keep-alive refresh set-cookie \
        strict-transport trailer transfer-encoding upgrade";
    STARTS.split(' ').any(|start| name.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with('-')))
}
