//! The settings of what ActiveMQ calls broker plugins. Here they are built in, and off until set.

use std::time::Duration;

use regex::Regex;

use super::declare::{choice, settings};
use super::{DURATION_MAX, Entry, check};
use crate::message::{Destination, DestinationKind};

settings! {
    pub struct Plugins {
        /// Answers requests to the `ActiveMQ.Statistics.*` destinations.
        statistics: bool = false,
        /// Overrides the delivery mode of every message sent.
        force_delivery_mode: Option<DeliveryMode> = None,
        timestamp: Option<Timestamp> = None,
        discard_dead_letters: Option<DiscardDeadLetters> = None,
        redelivery: Option<Redelivery> = None,
    }
}

choice! {
    #[derive(Copy)]
    pub enum DeliveryMode {
        Persistent = "persistent",
        NonPersistent = "non_persistent",
    }
}

settings! {
    /// Puts messages on the broker's clock, and bounds their time to live.
    pub struct Timestamp {
        ttl_ceiling: Option<Duration> = None,
        /// The time to live of a message that has none.
        zero_expiration_override: Option<Duration> = None,
        /// Leaves a message alone unless its expiry would move later.
        future_only: bool = false,
    }
}

impl Timestamp {
    /// The new timestamp and expiration of a message that arrives now, or `None` if it stays as it is.
    pub fn restamp(&self, timestamp_ms: i64, expiration_ms: i64, now_ms: i64) -> Option<(i64, i64)> {
        if timestamp_ms <= 0 {
            return None;
        }
        let millis = |duration: Duration| i64::try_from(duration.as_millis()).unwrap_or(i64::MAX);
        let ttl_ms = if expiration_ms > 0 {
            expiration_ms - timestamp_ms
        } else {
            self.zero_expiration_override.map_or(0, millis)
        };
        let ttl_ms = ttl_ms.min(self.ttl_ceiling.map_or(i64::MAX, millis));
        let moved_ms = now_ms.saturating_add(ttl_ms);
        let applies = !self.future_only || moved_ms > expiration_ms;
        applies.then_some((now_ms, if ttl_ms > 0 { moved_ms } else { expiration_ms }))
    }
}

settings! {
    /// Drops dead letters, whatever their destination's policy says.
    pub struct DiscardDeadLetters {
        drop_all: bool = true,
        drop_temporary_queues: bool = true,
        drop_temporary_topics: bool = true,
        drop_only: Vec<NameRegex> = Vec::new(),
        /// Logs the total each time that this many more have been dropped.
        report_interval: Option<u32> = Some(1000) => check::positive,
    }
}

impl DiscardDeadLetters {
    /// Whether the dead letters that come from `source` are dropped.
    pub fn drops(&self, source: &Destination) -> bool {
        self.drop_all
            || (self.drop_temporary_queues && source.kind() == DestinationKind::TempQueue)
            || (self.drop_temporary_topics && source.kind() == DestinationKind::TempTopic)
            || self.drop_only.iter().any(|regex| regex.whole.is_match(source.name()))
    }
}

/// A regular expression that must match the whole of a destination's name.
#[derive(Clone, Debug)]
pub struct NameRegex {
    text: String,
    whole: Regex,
}

impl NameRegex {
    pub fn new(text: &str) -> Result<Self, regex::Error> {
        // Checked alone first, or `a)|(b` would escape the anchors.
        Regex::new(text)?;
        Ok(Self { text: text.into(), whole: Regex::new(&format!("^(?:{text})$"))? })
    }

    pub fn matches(&self, name: &str) -> bool {
        self.whole.is_match(name)
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}

impl PartialEq for NameRegex {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

settings! {
    /// Schedules a message that a client has given up on for another try, before it becomes a dead letter.
    pub struct Redelivery {
        /// When false, a message that is out of tries is dropped.
        dead_letter_when_exhausted: bool = true,
        /// When false, a message whose destination has no policy is dropped.
        dead_letter_without_policy: bool = true,
        default_policy: Option<RedeliveryPolicy> = None,
        policies: Vec<Entry<RedeliveryPolicy>> = Vec::new(),
    }
}

impl Redelivery {
    pub fn policy_for(&self, destination: &Destination) -> Option<&RedeliveryPolicy> {
        Entry::choose(&self.policies, destination).or(self.default_policy.as_ref())
    }
}

settings! {
    pub struct RedeliveryPolicy {
        /// `None` never gives up.
        max_redeliveries: Option<u32> = Some(6),
        initial_delay: Duration = Duration::from_secs(1),
        /// The delay after the first, without exponential back-off.
        delay: Duration = Duration::from_secs(1),
        use_exponential_backoff: bool = false,
        backoff_multiplier: f64 = 5.0,
        /// Where exponential back-off stops growing.
        max_delay: Option<Duration> = None,
        /// Varies each delay after the first at random.
        use_collision_avoidance: bool = false,
        collision_avoidance_percent: u32 = 15 => check::percentage,
    }
}

impl RedeliveryPolicy {
    /// How long to hold a message that the broker has already redelivered `redeliveries` times, or `None` if it is
    /// out of tries. `random` lies between 0 and 1.
    pub fn delay_after(&self, redeliveries: u32, random: f64) -> Option<Duration> {
        if self.max_redeliveries.is_some_and(|max| redeliveries >= max) {
            return None;
        }
        if redeliveries == 0 {
            return Some(self.initial_delay);
        }
        let mut delay_ms = self.delay.as_millis() as f64;
        if self.use_exponential_backoff && self.backoff_multiplier > 1.0 {
            let ceiling = self.max_delay.map_or(DURATION_MAX, |max| max.max(self.delay));
            let grown_ms = self.initial_delay.as_millis() as f64 * self.backoff_multiplier.powf(redeliveries.into());
            delay_ms = grown_ms.min(ceiling.as_millis() as f64);
        }
        if self.use_collision_avoidance {
            delay_ms *= 1.0 + (2.0 * random - 1.0) * f64::from(self.collision_avoidance_percent) / 100.0;
        }
        Some(Duration::from_millis(delay_ms as u64))
    }
}
