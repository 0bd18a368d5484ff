//! The broker's settings: one typed [`Config`], loaded from TOML or from an `activemq.xml`.
//!
//! Either file first becomes the same untyped `tree`. The declarations of the settings then read that tree and check
//! it, so both forms share their defaults and their errors. A new setting is a line in its struct, a line in
//! `xml::schema`, and its explanation in `conf/ringmq.toml`.

mod broker;
mod check;
mod console;
mod dead_letters;
mod declare;
mod entry;
mod findings;
pub mod jasypt;
mod listener;
mod load;
mod plugins;
mod policy;
mod routing;
mod scalars;
mod security;
mod setting;
mod stomp;
#[cfg(test)]
mod tests;
mod tree;
mod xml;

use std::time::Duration;

pub use broker::{Cleanup, Config, Limits, Scheduler, Store, WhenFull};
pub use console::Console;
pub use dead_letters::{DeadLetterStrategy, DeadLetters, IndividualDeadLetters};
pub use entry::Entry;
pub use findings::{Finding, Problems};
pub use listener::{Address, AmqpTransformer, ExceptionNames, Listener, Protocol};
pub use load::{ActiveMqStores, Loaded, Overrides, load};
pub use plugins::{DeliveryMode, DiscardDeadLetters, NameRegex, Plugins, Redelivery, RedeliveryPolicy, Timestamp};
pub use policy::{AbortSlowConsumers, Advisories, Eviction, NoAck, PendingLimit, Policy, Prefetch, Recovery, SlowWhen};
pub use routing::{Composite, Forward, MirroredQueues, VirtualTopic};
pub use security::{ClientCertificates, Grant, Jaas, Logins, Proof, Rights, Secret, Tls, TlsVersion, User};
pub use stomp::{StompOptions, parse_heart_beat};

pub const SHARD_COUNT_MAX: usize = 128;

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// No duration in a loaded [`Config`] is longer, so adding one to the present time cannot overflow.
const DURATION_MAX: Duration = Duration::from_hours(100 * 365 * 24);
