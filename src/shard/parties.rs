//! How a shard knows connections, producers and consumers.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{SHARED_CLIENT_ID, Sharing};
use crate::message::{Destination, DestinationKind, JavaStr, Message, Selector};
use crate::store::ShardSet;

pub const ADVISORY_PREFIX: &str = "ActiveMQ.Advisory.";

/// Differs between any two running brokers: a transaction manager takes connections with the same one for one resource.
pub fn broker_id() -> &'static str {
    static ID: LazyLock<String> =
        LazyLock::new(|| format!("ID:ringmq-{:016x}", RandomState::new().hash_one(std::process::id())));
    &ID
}

/// Never used twice in a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionKey(u64);

impl ConnectionKey {
    pub fn new(core: usize, number: u64) -> Self {
        Self(number << 8 | core as u64)
    }

    /// The core that accepted it. It lives there unless it has moved.
    pub fn first_core(self) -> usize {
        usize::from(self.0 as u8)
    }
}

impl std::fmt::Display for ConnectionKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.first_core(), self.0 >> 8)
    }
}

slotmap::new_key_type! {
    /// Names a consumer within its connection.
    pub struct ConsumerHandle;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConsumerKey {
    pub connection: ConnectionKey,
    pub handle: ConsumerHandle,
}

/// Who a connection says it is.
#[derive(Debug)]
pub struct Identity {
    pub key: ConnectionKey,
    /// The client's own name for the connection, which starts the ids of its messages.
    pub connection_id: String,
    pub client_id: String,
    pub user: Option<String>,
    pub address: String,
    pub protocol: &'static str,
}

/// The numbers that a client gives one of its producers or consumers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EndpointId {
    pub session: i64,
    pub value: i64,
}

impl EndpointId {
    /// As clients print a producer's or a consumer's id.
    pub fn qualified(self, client: &Identity) -> String {
        format!("{}:{}:{}", client.connection_id, self.session, self.value)
    }
}

#[derive(Debug)]
pub struct ProducerSpec {
    pub client: Arc<Identity>,
    pub id: EndpointId,
    /// As the client spelled it, so perhaps a comma list.
    pub name: Destination,
}

#[derive(Debug)]
pub struct ConsumerSpec {
    pub client: Arc<Identity>,
    pub id: EndpointId,
    /// As the client spelled it, so perhaps a comma list.
    pub name: Destination,
    /// The destinations and patterns in `name`.
    pub sources: Vec<Destination>,
    pub options: ConsumerOptions,
}

#[derive(Clone, Debug, Default)]
pub struct ConsumerOptions {
    pub prefetch: u32,
    pub selector: Option<Selector>,
    /// The name of a durable subscription, within its client id.
    pub durable: Option<String>,
    /// Makes that name one that any connection may use, also at once. It must imply all else that is asked for.
    pub sharing: Option<Sharing>,
    pub is_browser: bool,
    pub no_local: bool,
    pub is_exclusive: bool,
    pub is_retroactive: bool,
    pub priority: i8,
    /// 0 leaves it to the policy.
    pub pending_limit: u32,
}

impl ConsumerSpec {
    /// The shards that may have messages for this consumer.
    pub fn shards(&self, shard_count: usize) -> ShardSet {
        shards_of(&self.sources, shard_count)
    }

    pub fn durable_name(&self) -> Option<DurableName> {
        let name = self.options.durable.clone()?;
        let client_id = if self.options.sharing.is_some() { SHARED_CLIENT_ID } else { &self.client.client_id };
        Some(DurableName { client_id: client_id.into(), name })
    }

    pub fn filter(&self) -> Filter {
        let not_from = self.options.no_local.then(|| JavaStr::encode(&self.client.connection_id).into());
        Filter { selector: self.options.selector.clone(), not_from }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DurableName {
    pub client_id: String,
    pub name: String,
}

impl DurableName {
    /// The same in every run and release, because a stored job may name its subscription by it.
    pub fn stable_hash(&self) -> u64 {
        xxh3_64_with_seed(self.name.as_bytes(), xxh3_64(self.client_id.as_bytes()))
    }
}

/// Which messages a consumer wants.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    pub selector: Option<Selector>,
    /// The connection whose own messages are left out.
    pub not_from: Option<Box<[u8]>>,
}

impl Filter {
    /// What one look at a message costs, in steps of a turn's budget beyond the first.
    #[inline]
    pub fn cost(&self, message: &Message) -> usize {
        const BYTES_PER_STEP: usize = 128;
        self.selector
            .as_ref()
            .map_or(0, |it| 1 + (it.text().len() + message.encoded_properties().len()) / BYTES_PER_STEP)
    }

    #[inline]
    pub fn accepts(&self, message: &Message, redeliveries: u16) -> bool {
        self.not_from.as_deref().is_none_or(|connection| message.id().producer.connection.0 != connection)
            && self.selector.as_ref().is_none_or(|selector| selector.matches_delivery(message, redeliveries))
    }
}

pub fn is_advisory(destination: &Destination) -> bool {
    destination.kind() == DestinationKind::Topic && destination.name().starts_with(ADVISORY_PREFIX)
}

/// The shards that may have messages for a reader of `sources`.
pub fn shards_of(sources: &[Destination], shard_count: usize) -> ShardSet {
    if sources.iter().any(|source| source.is_pattern() || is_advisory(source)) {
        return ShardSet::all(shard_count);
    }
    sources.iter().map(|source| source.home_shard(shard_count)).collect()
}
