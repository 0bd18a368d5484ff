//! One shard's log and its index.

pub mod disk;
