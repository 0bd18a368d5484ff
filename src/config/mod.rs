//! The broker's settings: one typed [`Config`].

mod broker;
mod dead_letters;
mod declare;
mod entry;
mod listener;
mod plugins;
mod policy;
mod routing;

use std::time::Duration;

pub use broker::{Cleanup, Config, Limits, Scheduler, Store, WhenFull};
pub use dead_letters::{DeadLetterStrategy, DeadLetters, IndividualDeadLetters};
pub use entry::Entry;
pub use listener::{Address, ExceptionNames, Listener};
pub use plugins::{DeliveryMode, DiscardDeadLetters, NameRegex, Plugins, Redelivery, RedeliveryPolicy, Timestamp};
pub use policy::{AbortSlowConsumers, Advisories, Eviction, NoAck, PendingLimit, Policy, Prefetch, Recovery, SlowWhen};
pub use routing::{Composite, Forward, MirroredQueues, VirtualTopic};

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// No duration in a loaded [`Config`] is longer, so adding one to the present time cannot overflow.
const DURATION_MAX: Duration = Duration::from_hours(100 * 365 * 24);
