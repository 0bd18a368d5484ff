//! MQTT 3.1, 3.1.1 and 5.
//!
//! Each topic filter is a consumer. A session that outlives its socket is the client id's durable subscriptions, under
//! the names that ActiveMQ gives them, and a memo that holds the rest.
//!
//! The codec is the broker's own for two reasons. ActiveMQ's clients include those of MQTT 3.1, which
//! `mqtt-protocol-core` lacks. And packets here borrow from the socket's buffer, so that a payload is copied once,
//! straight into its message, where that crate first copies each packet into an `Arc`.

mod arrivals;
mod connect;
mod deliver;
mod flights;
pub mod inbound;
pub mod names;
pub mod outbound;
pub mod packet;
pub mod properties;
mod publish;
mod saves;
mod session;
mod subscriptions;
pub mod wire;

pub(super) use session::Mqtt;
