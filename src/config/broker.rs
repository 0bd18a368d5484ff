//! The settings of the broker as a whole.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::declare::{choice, settings};
use super::{
    Composite, Console, Entry, GIB, Listener, Logins, MIB, MirroredQueues, Plugins, Policy, Rights, Tls, VirtualTopic,
    check,
};
use crate::message::Destination;

/// The heap that ActiveMQ's start script gives it, of which its memory limits are shares.
pub(super) const STOCK_HEAP_BYTES: u64 = GIB;

settings! {
    /// Everything that an operator can set. The default is the broker that runs with no file.
    pub struct Config {
        broker_name: String = "localhost".into() => check::named,
        /// The store's own directory.
        data_directory: PathBuf = "data".into(),
        /// `None` keeps the count that the data was written with, or takes one shard per core.
        shards: Option<usize> = None => check::shard_count,
        /// When false, nothing outlives the process.
        persistent: bool = true,
        advisory_support: bool = true,
        /// Whether a send to a temporary destination that doesn't exist creates it.
        allow_temp_auto_creation_on_send: bool = false,
        /// Destinations that exist from the start.
        startup_destinations: Vec<Destination> = Vec::new() => check::targets,
        listeners: Vec<Listener> = vec![Listener::default()] => check::some,
        /// Whether a listener beyond loopback may let everybody in.
        allow_remote_without_login: bool = false,
        /// Whether each message gets its sender's name as `JMSXUserID`.
        populate_user_id: bool = false,
        /// `None` lets everybody in.
        logins: Option<Logins> = None,
        /// `None` lets every user do everything.
        rights: Option<Rights> = None,
        tls: Option<Tls> = None,
        console: Console = Console::default(),
        store: Store = Store::default(),
        limits: Limits = Limits::default(),
        scheduler: Scheduler = Scheduler::default(),
        cleanup: Cleanup = Cleanup::default(),
        virtual_topics: Vec<VirtualTopic> = vec![VirtualTopic::stock()],
        composites: Vec<Composite> = Vec::new(),
        mirrored_queues: Option<MirroredQueues> = None,
        /// For destinations that no entry of `policies` matches.
        default_policy: Arc<Policy> = Arc::default(),
        policies: Vec<Entry<Arc<Policy>>> = Vec::new(),
        plugins: Plugins = Plugins::default(),
    }
}

impl Config {
    /// The first listener's, as advisories and statistics give it.
    pub fn broker_url(&self) -> String {
        self.listeners.first().map(|listener| listener.url()).unwrap_or_default()
    }

    /// Whether whoever reaches this listener is let in.
    pub fn is_unguarded(&self, listener: &Listener) -> bool {
        self.logins.is_none() && !(listener.tls && listener.client_certificates == super::ClientCertificates::Required)
    }

    /// The first listener that lets everybody in from beyond this machine.
    pub(super) fn exposed_listener(&self) -> Option<usize> {
        self.listeners.iter().position(|listener| self.is_unguarded(listener) && !listener.address.is_loopback())
    }

    /// The one policy of a destination, or of a consumer's wildcard. This scans the entries, so keep the answer.
    pub fn policy_for(&self, destination: &Destination) -> &Arc<Policy> {
        Entry::choose(&self.policies, destination).unwrap_or(&self.default_policy)
    }

    pub fn all_policies(&self) -> impl Iterator<Item = &Arc<Policy>> {
        self.policies.iter().map(|entry| &entry.settings).chain([&self.default_policy])
    }

    /// What a send meets when a destination with this policy has no room.
    pub fn when_full(&self, policy: &Policy) -> WhenFull {
        policy.when_full.unwrap_or(self.limits.when_full)
    }
}

settings! {
    pub struct Store {
        /// The size of one file of a shard's log.
        segment_size_bytes: u64 = 32 * MIB => check::segment_size,
    }
}

settings! {
    /// Limits on the whole broker, over all its shards. Reaching one never discards a message.
    pub struct Limits {
        memory_bytes: u64 = STOCK_HEAP_BYTES * 70 / 100 => check::limit,
        /// Disk for persistent messages. `None` leaves only the disk's own size.
        store_bytes: Option<u64> = None => check::limit,
        /// Disk for non-persistent messages that don't fit in memory.
        temp_bytes: Option<u64> = None => check::limit,
        when_full: WhenFull = WhenFull::Wait,
    }
}

choice! {
    /// What happens to a send for which there is no room.
    #[derive(Copy)]
    pub enum WhenFull {
        Wait = "wait",
        /// ActiveMQ's `sendFailIfNoSpace`.
        Fail = "fail",
        /// ActiveMQ's `sendFailIfNoSpaceAfterTimeout`.
        FailAfter(Duration) = "fail_after",
    }
}

settings! {
    pub struct Scheduler {
        /// When false, the `AMQ_SCHEDULED_*` properties are ignored. An `activemq.xml` starts from false.
        enabled: bool = true,
        /// A send with a higher `AMQ_SCHEDULED_REPEAT` is refused.
        max_repeat: u32 = 1000,
    }
}

settings! {
    /// The removal of what nobody uses any more.
    pub struct Cleanup {
        /// How often to look for destinations whose policy has `gc_inactive_destinations`. `None` removes none.
        destination_purge_period: Option<Duration> = None,
        /// A durable subscription that has been offline this long is deleted.
        offline_durable_timeout: Option<Duration> = None,
        offline_durable_check_period: Duration = Duration::from_secs(300),
    }
}
