//! Answers the HTTP request that opens a WebSocket: which protocol it carries, and whether its page may connect.

use std::net::IpAddr;

use httparse::{EMPTY_HEADER, Request, Status};
use tungstenite::handshake::derive_accept_key;

use crate::config::{ClientCertificates, Config, Listener, Protocol};

const REQUEST_BYTES_MAX: usize = 16 << 10;
const HEADER_COUNT_MAX: usize = 100;
/// Best first. A client that offers none of them is taken to speak STOMP.
const SUBPROTOCOLS: [(&str, Protocol); 7] = [
    ("v12.stomp", Protocol::Stomp),
    ("v11.stomp", Protocol::Stomp),
    ("v10.stomp", Protocol::Stomp),
    ("stomp", Protocol::Stomp),
    ("mqttv3.1", Protocol::Mqtt),
    ("mqtt", Protocol::Mqtt),
    ("amqp", Protocol::Amqp),
];
const BAD_REQUEST: &str = "400 Bad Request";

pub struct Upgrade {
    pub protocol: Protocol,
    pub request_length: usize,
    pub response: Vec<u8>,
}

pub struct Rejection {
    status: &'static str,
    pub cause: String,
}

impl Rejection {
    pub fn response(&self) -> String {
        let Self { status, cause } = self;
        let length = cause.len() + 1;
        format!(
            "HTTP/1.1 {status}\r\nSec-WebSocket-Version: 13\r\nConnection: close\r\nContent-Type: text/plain\r\n\
             X-Content-Type-Options: nosniff\r\nContent-Length: {length}\r\n\r\n{cause}\n"
        )
    }
}

fn reject<T>(status: &'static str, cause: impl ToString) -> Result<T, Rejection> {
    Err(Rejection { status, cause: cause.to_string() })
}

/// `None` until all of the request is in `bytes`, which end with the `latest` that came.
pub fn upgrade(
    bytes: &[u8],
    latest: &[u8],
    listener: &Listener,
    config: &Config,
) -> Result<Option<Upgrade>, Rejection> {
    if !latest.contains(&b'\n') && bytes.len() < REQUEST_BYTES_MAX {
        return Ok(None);
    }
    let mut headers = [EMPTY_HEADER; HEADER_COUNT_MAX];
    let mut request = Request::new(&mut headers);
    let request_length = match request.parse(&bytes[..bytes.len().min(REQUEST_BYTES_MAX)]) {
        Ok(Status::Complete(length)) => length,
        Ok(Status::Partial) if bytes.len() < REQUEST_BYTES_MAX => return Ok(None),
        Ok(Status::Partial) => {
            let cause = format!("the request is over the limit of {REQUEST_BYTES_MAX} bytes");
            return reject("431 Request Header Fields Too Large", cause);
        }
        Err(error) => return reject(BAD_REQUEST, format!("the request is not HTTP: {error}")),
    };
    let values = |name: &'static str| {
        let named = request.headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name));
        named.map(|header| str::from_utf8(header.value).unwrap_or_default().trim())
    };
    let items = |name| values(name).flat_map(|value| value.split(',')).map(str::trim);
    let has = |name, item| items(name).any(|other| other.eq_ignore_ascii_case(item));

    let is_upgrade = request.method == Some("GET") && has("Upgrade", "websocket") && has("Sec-WebSocket-Version", "13");
    let Some(key) = values("Sec-WebSocket-Key").next().filter(|_| is_upgrade) else {
        return reject("426 Upgrade Required", "this port speaks only WebSocket, version 13");
    };
    let host = values("Host").next().unwrap_or_default();
    if let Some(origin) = values("Origin").find(|origin| !admits(origin, host, listener, config)) {
        return reject("403 Forbidden", format!("the origin {origin:?} is not among the listener's allowed_origins"));
    }

    let known = SUBPROTOCOLS.into_iter().find(|(name, _)| has("Sec-WebSocket-Protocol", name));
    let mut response = format!(
        "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: {}\r\n",
        derive_accept_key(key.as_bytes())
    );
    response.extend(known.map(|(name, _)| format!("Sec-WebSocket-Protocol: {name}\r\n")));
    let protocol = known.map_or(Protocol::Stomp, |(_, protocol)| protocol);
    Ok(Some(Upgrade { protocol, request_length, response: (response + "\r\n").into() }))
}

/// A browser lets any page open a WebSocket to any host, and only says which page it is.
fn admits(origin: &str, host: &str, listener: &Listener, config: &Config) -> bool {
    let allowed = &listener.allowed_origins;
    let is_listed = |entry: &String| entry == "*" || entry.trim_end_matches('/').eq_ignore_ascii_case(origin);
    allowed.iter().any(is_listed)
        || is_own(origin, host, listener)
        || (allowed.is_empty() && needs_password(listener, config))
}

/// A certificate does not count, because a browser shows it on behalf of any page.
fn needs_password(listener: &Listener, config: &Config) -> bool {
    config.logins.as_ref().is_some_and(|logins| !logins.allow_anonymous)
        && listener.client_certificates == ClientCertificates::Unasked
}

/// Client libraries give the broker's own address. Any other name could be one that a page has pointed at the broker.
fn is_own(origin: &str, host: &str, listener: &Listener) -> bool {
    let name = host.rsplit_once(':').map_or(host, |(name, _)| name);
    let is_fixed =
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() || name == "localhost" || name == listener.address.host;
    is_fixed && origin.split_once("://").is_some_and(|(_, authority)| authority == host)
}
