//! OpenWire, the protocol of ActiveMQ's JMS, NMS and CMS clients.
//!
//! The handshake asks for loose encoding without the cache, which a client cannot refuse. A message's bytes then
//! do not depend on its connection, and a dispatch is a copy of them behind a short prefix.

pub mod command;
mod encode;
pub mod handshake;
mod oversized;
pub mod peer;
mod session;
mod translate;

pub(super) use session::OpenWire;
