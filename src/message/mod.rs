//! Messages, their stored encoding, and the names and selectors that address them.
//!
//! A message has one form in memory and on disk: OpenWire's loose version 12 encoding. That is why the
//! encoding's building blocks, [`wire`] and [`schema`], live here and not with the protocol.

mod body;
mod cron;
mod destination;
mod draft;
mod encoded;
mod id;
mod java_str;
mod pattern_map;
mod print;
pub mod schedule;
pub mod schema;
mod selector;
mod value;
pub mod wire;

pub use body::{Body, UnreadableBody};
pub use destination::{Destination, DestinationKind, DestinationRef, NameError};
pub use draft::Draft;
pub use encoded::{ACCOUNTED_OVERHEAD_BYTES, BodyKind, Field, Message, has_expired};
pub use id::{IdSource, MessageId, ProducerId};
pub use java_str::JavaStr;
pub use pattern_map::PatternMap;
pub use selector::{Selector, SelectorError};
pub use value::{MapBuilder, MapEntries, Value, Values};
pub use wire::WireError;
