//! Wire protocols. Each is a codec and a translation to `client`; no broker rule lives here.
//!
//! A [`Session`] does for a socket what every protocol needs, and drives one [`Dialect`] for the rest.

pub mod amqp;
mod dialect;
mod keep_alive;
pub mod mqtt;
mod opening;
pub mod openwire;
mod session;
pub mod sized_frames;
pub mod stomp;
pub(crate) mod websocket;
mod wire;

pub use dialect::Dialect;
pub use session::Session;
pub use wire::{Ending, Wire};
