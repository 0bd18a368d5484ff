//! A thread-per-core message broker for ActiveMQ Classic's clients. `docs/architecture.md` is the map.

pub mod admin;
pub mod bench;
pub mod cli;
pub mod client;
pub mod config;
pub mod import;
#[cfg(test)]
mod layers;
pub mod message;
pub mod node;
pub mod offline;
pub mod protocol;
pub mod runtime;
pub mod security;
pub mod shard;
pub mod store;
