//! The console's thread: its port, its connections, and the table of its URLs.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use axum::extract::{DefaultBodyLimit, Extension, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;

use super::access::{Gate, require_login};
use super::accounts::Accounts;
use super::broker::Broker;
use super::failure::Result;
use super::{feeds, jolokia, metrics, pages, queues, rest};
use crate::config::Address;
use crate::runtime::{Current, Handle, ServeError, resolve};
use crate::security::tls;

const CONNECTIONS_MAX: usize = 512;
const HEAD_BYTES_MAX: usize = 128 << 10;
/// An idle connection is closed after this long, too.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const BODY_BYTES_MAX: usize = 1 << 20;
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

/// Opens the console's port, if it has one, and serves it for as long as the process lives.
pub fn start(cores: Handle) -> std::result::Result<(), ServeError> {
    let Some(address) = cores.config.console.address.clone() else { return Ok(()) };
    let listener = bind(&address).map_err(|cause| ServeError::Listen { address, cause })?;
    let accounts = Accounts::open(&cores.config, cores.security.clone())?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
    let (scheme, security) = (if cores.config.console.tls { "https" } else { "http" }, cores.security.clone());
    tracing::info!(url = %format_args!("{scheme}://{}/admin/", listener.local_addr()?), "serving the console");
    let serve = move || runtime.block_on(accept(listener, security, routes(Broker::new(cores), accounts)));
    thread::Builder::new().name("console".into()).spawn(serve)?;
    Ok(())
}

fn bind(address: &Address) -> io::Result<std::net::TcpListener> {
    let listener = std::net::TcpListener::bind(resolve(address)?)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

fn routes(broker: Broker, accounts: Accounts) -> Router {
    Router::new()
        .merge(pages::routes())
        .merge(feeds::routes())
        .merge(jolokia::routes())
        .merge(rest::routes())
        .merge(queues::routes())
        .route("/metrics", get(metrics::scrape))
        .layer(DefaultBodyLimit::max(BODY_BYTES_MAX))
        .layer(from_fn_with_state(Arc::new(Gate::new(accounts)), require_login))
        .route("/health", get(health))
        .layer(map_response(confine))
        .with_state(broker)
}

async fn accept(listener: TcpListener, security: Current, routes: Router) {
    let seats = Arc::new(Semaphore::new(CONNECTIONS_MAX));
    while let Ok(seat) = Arc::clone(&seats).acquire_owned().await {
        let Ok((stream, peer)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };
        _ = stream.set_nodelay(true);
        let (routes, tls) = (routes.clone(), security.get().console.clone());
        tokio::spawn(async move {
            match tls {
                None => converse(stream, peer, routes).await,
                Some(tls) => match tokio::time::timeout(HEAD_TIMEOUT, TlsAcceptor::from(tls).accept(stream)).await {
                    Ok(Ok(stream)) => converse(stream, peer, routes).await,
                    Ok(Err(error)) => log_refused_handshake(&error, peer),
                    Err(_) => {}
                },
            }
            drop(seat);
        });
    }
}

fn log_refused_handshake(error: &io::Error, peer: SocketAddr) {
    if let Some(cause) = error.get_ref().and_then(|cause| cause.downcast_ref()).map(tls::explain) {
        tracing::warn!(%peer, "closing a TLS connection to the console: {cause}");
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, peer: SocketAddr, routes: Router) {
    let service = TowerToHyperService::new(tower_layer::Layer::layer(&Extension(peer), routes));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(HEAD_BYTES_MAX);
    // A client that breaks off, or speaks no HTTP, harms nobody else.
    _ = http.serve_connection(TokioIo::new(stream), service).await;
}

/// Keeps a browser from running, framing or storing anything that a message holds.
async fn confine(response: Response) -> impl IntoResponse {
    let headers = [
        (CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-store"),
    ];
    (headers, response)
}

/// Answers 200 for as long as every core answers.
async fn health(State(broker): State<Broker>) -> Result<Json<Value>> {
    Ok(Json(json!({ "status": if broker.has_room().await? { "good" } else { "full" } })))
}
