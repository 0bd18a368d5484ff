//! Decides who is asking, and whether their request may change anything.
//!
//! A browser adds the operator's password to a request from any site. So a browser's request changes something only
//! if the browser itself says that it came from one of our pages.

use std::collections::HashMap;
use std::fmt::Debug;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::{Extension, Request, State};
use axum::http::header::{AUTHORIZATION, COOKIE, HOST, ORIGIN, REFERER, RETRY_AFTER, USER_AGENT, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use data_encoding::BASE64;

use super::accounts::{Account, Accounts};
use super::failure::{Failure, Result};
use crate::config::Secret;
use crate::security::Role;

/// An address that has failed this often within the period is refused until the period ends.
const FAILURES_MAX: u32 = 10;
const FAILURE_PERIOD: Duration = Duration::from_secs(60);
const ADDRESSES_MAX: usize = 10_000;

/// The user behind a request.
#[derive(Clone)]
pub struct Operator {
    pub name: String,
    pub account: Account,
    pub address: SocketAddr,
    is_cross_site: bool,
}

impl Operator {
    pub fn may_change(&self) -> bool {
        self.account.role == Role::Admin
    }

    /// Every change passes through here first, and so into the log.
    pub fn permit(&self, change: &dyn Debug) -> Result<()> {
        let refusal = if self.is_cross_site {
            "A request from another site cannot change anything."
        } else if !self.may_change() {
            "This user cannot change anything."
        } else {
            tracing::info!(user = ?self.name, peer = %self.address, ?change, "an operator's change");
            return Ok(());
        };
        tracing::warn!(user = ?self.name, peer = %self.address, ?change, "refused: {refusal}");
        Err(Failure::new(StatusCode::FORBIDDEN, refusal))
    }
}

pub struct Gate {
    accounts: Accounts,
    /// When each address first failed, and how often since.
    failures: Mutex<HashMap<IpAddr, (Instant, u32)>>,
}

impl Gate {
    pub fn new(accounts: Accounts) -> Self {
        Self { accounts, failures: Mutex::default() }
    }

    /// Adds to an address's count of failures, and returns it.
    fn count_failures(&self, address: IpAddr, added: u32) -> u32 {
        let mut failures = self.failures.lock().expect("a panic aborts the process");
        let is_recent = |&(since, _): &(Instant, u32)| since.elapsed() < FAILURE_PERIOD;
        let (since, count) = failures.get(&address).copied().filter(is_recent).unwrap_or((Instant::now(), 0));
        if added > 0 {
            if failures.len() >= ADDRESSES_MAX {
                failures.retain(|_, record| is_recent(record) && record.1 >= FAILURES_MAX);
            }
            if failures.len() < ADDRESSES_MAX {
                failures.insert(address, (since, count + added));
            }
        }
        count + added
    }
}

pub async fn require_login(
    State(gate): State<Arc<Gate>>,
    Extension(address): Extension<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Response {
    if let Some((name, password)) = credentials(request.headers()) {
        if gate.count_failures(address.ip(), 0) >= FAILURES_MAX {
            let wait = [(RETRY_AFTER, FAILURE_PERIOD.as_secs())];
            return (StatusCode::TOO_MANY_REQUESTS, wait, "Too many logins failed. Wait a minute.\n").into_response();
        }
        if let Some(account) = gate.accounts.check(&name, &Secret::new(password), address.ip()).await {
            let is_cross_site = is_cross_site(request.headers());
            request.extensions_mut().insert(Operator { name, account, address, is_cross_site });
            return next.run(request).await;
        }
        // The name stays out of the log: it is often a password typed into the wrong field.
        tracing::warn!(peer = %address, failures = gate.count_failures(address.ip(), 1), "a console login failed");
    }
    let challenge = [(WWW_AUTHENTICATE, r#"Basic realm="ActiveMQRealm", charset="UTF-8""#)];
    (StatusCode::UNAUTHORIZED, challenge, "Log in. The broker's log says where the password is.\n").into_response()
}

pub fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut cookies = headers.get(COOKIE)?.to_str().ok()?.split(';');
    cookies.find_map(|cookie| cookie.trim().strip_prefix(name)?.strip_prefix('='))
}

fn credentials(headers: &HeaderMap) -> Option<(String, String)> {
    let (scheme, encoded) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let pair = String::from_utf8(BASE64.decode(encoded.trim().as_bytes()).ok()?).ok()?;
    let (name, password) = pair.split_once(':').filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    Some((name.into(), password.into()))
}

fn is_cross_site(headers: &HeaderMap) -> bool {
    if let Some(site) = headers.get("sec-fetch-site") {
        return site != "same-origin";
    }
    // Browsers send that header only over HTTPS or to loopback.
    let is_browser = headers.get(USER_AGENT).is_some_and(|agent| agent.as_bytes().starts_with(b"Mozilla/"));
    let Some(source) = headers.get(ORIGIN).or(headers.get(REFERER)) else { return is_browser };
    let source = Uri::try_from(source.as_bytes()).ok().and_then(|uri| uri.into_parts().authority);
    let ours = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let Some((source, ours)) = source.zip(ours) else { return true };
    // Scripts for ActiveMQ make up an origin, because its Jolokia demands one.
    let is_made_up = !is_browser && [ours.host(), "localhost", "127.0.0.1"].contains(&source.host());
    source != ours && !is_made_up
}
