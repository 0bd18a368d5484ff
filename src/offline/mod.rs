//! Work on a stopped broker's data: writing a new set of shards, and moving or salvaging old ones into it.
//!
//! Nothing here changes the old shards, so a crash at any step leaves them as they were. The new ones are complete
//! and durable on return, and the caller then puts them in place with one atomic step.

mod builder;
mod copy;

pub use builder::{Branch, Builder, Holder, Holding};
pub use copy::{CopyError, Loss, RECOVERED_QUEUE, Salvaged, copy, reshard};
