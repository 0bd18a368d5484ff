//! Messages, their stored encoding, and the names and selectors that address them.

mod destination;

pub use destination::{Destination, DestinationKind, NameError};
