//! The settings of one destination. The defaults are ActiveMQ's.

use std::time::Duration;

use super::declare::{choice, settings};
use super::{DeadLetters, WhenFull, check};

settings! {
    /// How a destination and its consumers behave.
    pub struct Policy {
        prefetch: Prefetch = Prefetch::default(),
        /// Whether messages that a consumer has received but not yet settled make room in its window.
        use_prefetch_extension: bool = true,
        prioritized_messages: bool = false,
        /// Whether a queue prefers its consumers of higher priority.
        use_consumer_priority: bool = true,
        /// Fills a queue's first consumer before the next, instead of taking turns.
        strict_order_dispatch: bool = false,
        /// A queue holds its messages until it has this many consumers, or `time_before_dispatch_starts` is over.
        consumers_before_dispatch_starts: u32 = 0,
        /// Counted from the first consumer's arrival.
        time_before_dispatch_starts: Option<Duration> = None,
        all_consumers_exclusive: bool = false,
        always_retroactive: bool = false,
        recovery: Recovery = Recovery::Retained,
        /// How often waiting messages are checked for expiry. With `None`, only on their way to a consumer.
        expire_messages_period: Option<Duration> = Some(Duration::from_secs(30)),
        dead_letters: DeadLetters = DeadLetters::default(),
        /// Takes effect only with `Cleanup::destination_purge_period`.
        gc_inactive_destinations: bool = false,
        inactive_timeout_before_gc: Duration = Duration::from_secs(60),
        /// Caps what waits for a non-durable subscriber. See [`Policy::pending_limit_for`].
        pending_limit: Option<PendingLimit> = None,
        eviction: Eviction = Eviction::Oldest,
        abort_slow_consumers: Option<AbortSlowConsumers> = None,
        advisories: Advisories = Advisories::default(),
        producer_flow_control: bool = true,
        /// Holds producers back, but only with `keep_in_memory` and `producer_flow_control`.
        memory_limit_bytes: Option<u64> = None => check::limit,
        /// Makes the memory limit hold producers back, as ActiveMQ's VM cursors do.
        keep_in_memory: bool = false,
        /// Overrides the broker's choice. See [`Config::when_full`](super::Config::when_full).
        when_full: Option<WhenFull> = None,
    }
}

impl Policy {
    /// How many messages may wait beyond a non-durable subscriber's prefetch, or `None` for any number.
    /// `consumer_limit` is the consumer's own `maximumPendingMessageLimit`, where 0 means that it has none.
    /// A subscriber that asks for its messages, as all of AMQP's do, has no prefetch, and counts as having the usual one.
    pub fn pending_limit_for(&self, prefetch: u32, consumer_limit: u32) -> Option<u32> {
        let prefetch = if prefetch == 0 { self.prefetch.topic } else { prefetch };
        let limit = match self.pending_limit? {
            PendingLimit::Constant(limit) => limit,
            PendingLimit::PrefetchRate(multiplier) => Some((f64::from(prefetch) * multiplier) as u32),
        };
        limit.into_iter().chain((consumer_limit > 0).then_some(consumer_limit)).min()
    }
}

settings! {
    /// Windows for consumers that ask for none of their own. The defaults are the Java client's.
    pub struct Prefetch {
        queue: u32 = 1000,
        browser: u32 = 500,
        topic: u32 = 32767,
        durable: u32 = 100,
    }
}

/// A client cannot say that it has no wish, so a request for the client's default counts as none.
impl Prefetch {
    pub fn for_queue(&self, requested: u32) -> u32 {
        if requested == Self::default().queue { self.queue } else { requested }
    }

    pub fn for_browser(&self, requested: u32) -> u32 {
        if requested == Self::default().browser { self.browser } else { requested }
    }

    pub fn for_topic(&self, requested: u32) -> u32 {
        if requested == Self::default().topic { self.topic } else { requested }
    }

    pub fn for_durable(&self, requested: u32) -> u32 {
        const DEFAULT_WITH_OPTIMIZED_ACKS: u32 = 1000;
        let default = Self::default().durable;
        let is_default = requested == default || requested == DEFAULT_WITH_OPTIMIZED_ACKS;
        if is_default && self.durable != default { self.durable } else { requested }
    }
}

choice! {
    /// What a topic keeps for retroactive consumers, besides the last message sent with `ActiveMQ.Retain`.
    #[derive(Copy)]
    pub enum Recovery {
        /// Nothing besides.
        Retained = "retained",
        LastImage = "last_image",
        FixedCount(u32) = "count",
        /// In bytes.
        FixedSize(u64) = "size",
        Timed(Duration) = "age",
    }
}

choice! {
    #[derive(Copy)]
    pub enum PendingLimit {
        /// With `None`, only a consumer's own limit applies.
        Constant(Option<u32>) = "count",
        /// A multiple of the subscriber's prefetch.
        PrefetchRate(f64) = "prefetch_rate",
    }
}

choice! {
    /// Which message goes when a subscriber is over its pending limit and none has expired.
    pub enum Eviction {
        Oldest = "oldest",
        OldestWithLowestPriority = "lowest_priority",
        /// All but the newest message for each value of this property; failing that, the oldest.
        UniqueProperty(String) = "unique_property",
    }
}

settings! {
    /// Closes consumers that stay slow.
    pub struct AbortSlowConsumers {
        slow_when: SlowWhen = SlowWhen::PrefetchFull,
        check_period: Duration = Duration::from_secs(30),
        /// Aborts a consumer that has been slow this long without a break.
        max_slow_duration: Option<Duration> = Some(Duration::from_secs(30)),
        /// Aborts a consumer that has been found slow this many times.
        max_slow_count: Option<u32> = None => check::positive,
        /// Closes the consumer's whole connection.
        abort_connection: bool = false,
    }
}

choice! {
    pub enum SlowWhen {
        /// Messages wait for a consumer whose window is full: ActiveMQ's `abortSlowConsumerStrategy`.
        PrefetchFull = "prefetch_full",
        /// ActiveMQ's `abortSlowAckConsumerStrategy`.
        NoAck(NoAck) = "no_ack",
    }
}

settings! {
    pub struct NoAck {
        max_time_since_last_ack: Duration = Duration::from_secs(30),
        /// Spares a consumer that has nothing to acknowledge.
        ignore_idle_consumers: bool = true,
    }
}

settings! {
    /// The advisories that are sent only on request.
    pub struct Advisories {
        delivered: bool = false,
        dispatched: bool = false,
        consumed: bool = false,
        discarded: bool = false,
        slow_consumers: bool = false,
        fast_producers: bool = false,
        full: bool = false,
        no_consumers: bool = false,
        /// Whether a message inside an advisory keeps its body.
        include_body: bool = false,
    }
}
