//! STOMP 1.0 to 1.2, with ActiveMQ's headers.
//!
//! A command that fails gets an ERROR in its place among the receipts, and the connection stays open, because
//! ActiveMQ's clients count on that. Only bad framing, an unknown command and a refused CONNECT close it.

mod commands;
mod connect;
mod destinations;
pub mod frame;
mod incoming;
mod map_json;
mod outgoing;
mod session;
mod subscriptions;

pub(super) use session::Stomp;
