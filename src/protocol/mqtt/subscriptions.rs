//! A session's topic filters, and the consumers behind them.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64;

use super::names;
use super::packet::{FILTERS_MAX, Options};
use super::session::Awaited;
use super::wire::{Result, read_text, reason, write_binary};
use crate::client::{Connection, ConsumerOptions, Context, EndpointId, Sharing};
use crate::config::Prefetch;
use crate::message::Destination;
use crate::message::wire::{Reader, Writer};

/// Each change stores all of a session's filters, so their size is bounded as well as their number.
const FILTER_BYTES_MAX: usize = 64 << 10;
/// What ActiveMQ puts before a filter to name its durable subscription, at QoS 1 and 2.
const DURABLE_PREFIXES: [&str; 2] = ["AT_LEAST_ONCE:", "EXACTLY_ONCE:"];

/// What a client asked for.
pub(super) struct Filter {
    pub text: String,
    pub options: Options,
    pub subscription_id: Option<u32>,
}

impl Filter {
    /// The name of the durable subscription that keeps its messages.
    pub fn durable_name(&self, is_lasting: bool) -> Option<String> {
        if names::is_shared(&self.text) {
            return Some(self.text.clone());
        }
        let prefix = DURABLE_PREFIXES[usize::from(self.options.qos().checked_sub(1)?)];
        is_lasting.then(|| format!("{prefix}{}", self.text))
    }

    pub fn of_durable(name: &str) -> Option<Self> {
        let (text, qos) = DURABLE_PREFIXES.iter().zip(1..).find_map(|(it, qos)| Some((name.strip_prefix(it)?, qos)))?;
        Some(Self { text: text.into(), options: Options(qos), subscription_id: None })
    }

    /// Reads one of those that [`Subscriptions::encode`] wrote. An empty text ends them.
    pub fn read(reader: &mut Reader<'_>) -> Result<Option<Self>> {
        let text = if reader.rest().is_empty() { "" } else { read_text(reader)? };
        if text.is_empty() {
            return Ok(None);
        }
        let (options, id) = (Options(reader.u8()?), reader.i32()? as u32);
        Ok(Some(Self { text: text.into(), options, subscription_id: (id != 0).then_some(id) }))
    }
}

pub(super) struct Subscription {
    pub filter: Filter,
    pub source: Destination,
    /// Of the filter's text.
    pub hash: u64,
}

#[derive(Default)]
pub(super) struct Subscriptions {
    /// Whether they outlive the socket.
    pub is_lasting: bool,
    /// The most messages that the client takes at once.
    pub window: u16,
    by_consumer: BTreeMap<i64, Subscription>,
    by_text: BTreeMap<String, i64>,
    text_bytes: usize,
    last_consumer: i64,
}

#[inline]
pub(super) fn endpoint(consumer: i64) -> EndpointId {
    EndpointId { session: 0, value: consumer }
}

impl Subscriptions {
    #[inline]
    pub fn get(&self, consumer: i64) -> Option<&Subscription> {
        self.by_consumer.get(&consumer)
    }

    /// Returns the consumer, which the broker may yet refuse, or the reason code of a failure.
    pub fn subscribe(
        &mut self,
        filter: Filter,
        is_resumed: bool,
        connection: &mut Connection,
        context: &mut Context,
    ) -> std::result::Result<i64, u8> {
        let (options, is_shared) = (filter.options, names::is_shared(&filter.text));
        let source = names::read_filter(&filter.text).filter(|_| !(is_shared && options.no_local()));
        let source = source.ok_or(reason::INVALID_FILTER)?;
        let known = self.by_text.get(&filter.text).copied();
        let wants_retained = !is_resumed && !is_shared && options.wants_retained(known.is_none());
        if let Some(consumer) = known {
            let old = &mut self.by_consumer.get_mut(&consumer).expect("both maps list it").filter;
            if (old.options.qos(), old.options.no_local()) == (options.qos(), options.no_local()) {
                *old = filter;
                if wants_retained {
                    connection.replay_history(endpoint(consumer), context);
                }
                return Ok(consumer);
            }
            self.unsubscribe(&filter.text, connection, context);
        }
        if self.by_text.len() >= FILTERS_MAX || self.text_bytes + filter.text.len() > FILTER_BYTES_MAX {
            return Err(reason::QUOTA_EXCEEDED);
        }

        let durable = filter.durable_name(self.is_lasting);
        let usual = Prefetch::default();
        let prefetch = if durable.is_some() { usual.durable } else { usual.topic };
        let consumer_options = ConsumerOptions {
            prefetch: if options.qos() > 0 { prefetch.min(self.window.into()) } else { prefetch },
            durable,
            sharing: is_shared.then_some(if self.is_lasting { Sharing::Lasting } else { Sharing::WhileOpen }),
            no_local: options.no_local(),
            is_retroactive: wants_retained,
            ..ConsumerOptions::default()
        };
        self.last_consumer += 1;
        let consumer = self.last_consumer;
        let receipt = Awaited::Consumer(consumer).receipt();
        connection.add_consumer(endpoint(consumer), source.clone(), consumer_options, receipt, context);
        self.text_bytes += filter.text.len();
        self.by_text.insert(filter.text.clone(), consumer);
        self.by_consumer.insert(consumer, Subscription { hash: xxh3_64(filter.text.as_bytes()), filter, source });
        Ok(consumer)
    }

    /// Returns whether there was such a filter.
    pub fn unsubscribe(&mut self, text: &str, connection: &mut Connection, context: &mut Context) -> bool {
        let Some(&consumer) = self.by_text.get(text) else { return false };
        connection.close_consumer(endpoint(consumer), u64::MAX, None, context);
        if let Some(name) = self.forget(consumer).and_then(|filter| filter.durable_name(self.is_lasting)) {
            connection.unsubscribe(name, Awaited::Nothing.receipt(), context);
        }
        true
    }

    pub fn unsubscribe_all(&mut self, connection: &mut Connection, context: &mut Context) {
        while let Some(text) = self.by_text.keys().next().cloned() {
            self.unsubscribe(&text, connection, context);
        }
    }

    /// For a consumer that is gone, or never was.
    pub fn forget(&mut self, consumer: i64) -> Option<Filter> {
        let filter = self.by_consumer.remove(&consumer)?.filter;
        self.by_text.remove(&filter.text);
        self.text_bytes -= filter.text.len();
        Some(filter)
    }

    /// As `storage-format.md` defines it.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for Subscription { filter, .. } in self.by_consumer.values() {
            write_binary(&mut bytes, filter.text.as_bytes());
            Writer(&mut bytes).u8(filter.options.0).i32(filter.subscription_id.unwrap_or(0) as i32);
        }
        bytes
    }
}
