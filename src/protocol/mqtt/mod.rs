//! MQTT 3.1, 3.1.1 and 5.
//!
//! Each topic filter is a consumer. A session that outlives its socket is the client id's durable subscriptions, under
//! the names that ActiveMQ gives them, and a memo that holds the rest.

mod connect;
mod deliver;
mod flights;
pub mod inbound;
pub mod names;
pub mod outbound;
pub mod packet;
pub mod properties;
mod session;
mod subscriptions;
pub mod wire;

pub(super) use session::Mqtt;
