//! Which MBeans exist, and their attributes. The cores are asked only for what a request can need.

use serde_json::{Map, Value, json};

use super::Call;
use super::name::{ObjectName, encode};
use crate::admin::broker::{Subscriber, percent, sum};
use crate::admin::failure::Result;
use crate::admin::words;
use crate::message::{Destination, DestinationKind};
use crate::shard::{ConsumerReport, DestinationReport, broker_id};

pub enum Bean {
    Broker,
    Health,
    Scheduler,
    Destination(Destination, Box<DestinationReport>),
    Subscription(Box<Subscriber>),
}

const DESTINATION_LISTS: [(&str, DestinationKind); 4] = [
    ("Queues", DestinationKind::Queue),
    ("Topics", DestinationKind::Topic),
    ("TemporaryQueues", DestinationKind::TempQueue),
    ("TemporaryTopics", DestinationKind::TempTopic),
];

type IsListed = fn(&Subscriber) -> bool;

const SUBSCRIBER_LISTS: [(&str, IsListed); 4] = [
    ("QueueSubscribers", |it| !it.destination.kind().is_topic()),
    ("TopicSubscribers", |it| it.destination.kind().is_topic() && it.durable_name.is_none()),
    ("DurableTopicSubscribers", |it| it.durable_name.is_some() && it.consumer.is_some()),
    ("InactiveDurableTopicSubscribers", |it| it.consumer.is_none()),
];

fn references(names: impl Iterator<Item = ObjectName>) -> Value {
    names.map(|name| json!({ "objectName": name.to_string() })).collect()
}

impl Call {
    fn broker_name(&self) -> ObjectName {
        ObjectName::of_broker(&self.broker.config().broker_name)
    }

    pub(super) fn destination_name(&self, name: &Destination) -> ObjectName {
        self.broker_name().with("destinationType", &format!("{:?}", name.kind())).with("destinationName", name.name())
    }

    pub(super) fn durable_name(&self, topic: &Destination, client_id: &str, name: &str) -> ObjectName {
        self.consumer_name(topic, client_id, &format!("Durable({client_id}:{name})"))
    }

    fn consumer_name(&self, destination: &Destination, client_id: &str, id: &str) -> ObjectName {
        self.destination_name(destination)
            .with("endpoint", "Consumer")
            .with("clientId", client_id)
            .with("consumerId", id)
    }

    fn subscription_name(&self, it: &Subscriber) -> ObjectName {
        let id = it.consumer.as_ref().map(|consumer| consumer.spec.id.qualified(&consumer.spec.client));
        match &it.durable_name {
            Some(name) => self.durable_name(&it.destination, &it.client_id, name),
            None => self.consumer_name(&it.destination, &it.client_id, &id.unwrap_or_default()),
        }
    }

    pub(super) async fn find(&self, pattern: &ObjectName) -> Result<Vec<(ObjectName, Bean)>> {
        let mut beans =
            vec![(self.broker_name(), Bean::Broker), (self.broker_name().with("service", "Health"), Bean::Health)];
        if self.broker.config().scheduler.enabled {
            beans.push((self.broker_name().with("service", "JobScheduler").with("name", "JMS"), Bean::Scheduler));
        }
        if pattern.allows("destinationName") && (pattern.is_pattern() || !pattern.allows("endpoint")) {
            let bean = |(name, figures)| (self.destination_name(&name), Bean::Destination(name, Box::new(figures)));
            beans.extend(self.candidates(pattern).await?.into_iter().map(bean));
        }
        if pattern.allows("endpoint") {
            let bean = |it| (self.subscription_name(&it), Bean::Subscription(Box::new(it)));
            beans.extend(self.broker.subscribers().await?.into_iter().map(bean));
        }
        beans.retain(|(name, _)| pattern.matches(name));
        Ok(beans)
    }

    /// A name is mostly spelled as its MBean spells it, and then one shard can answer at once.
    async fn candidates(&self, pattern: &ObjectName) -> Result<Vec<(Destination, DestinationReport)>> {
        let is_named = |kind: &DestinationKind| pattern.exact("destinationType") == Some(&format!("{kind:?}"));
        let (kind, spelled) = (DestinationKind::ALL.into_iter().find(is_named), pattern.exact("destinationName"));
        if let Some(name) = kind.zip(spelled).map(|(kind, spelled)| Destination::new(kind, spelled))
            && let Ok(figures) = self.broker.destination(&name).await
        {
            return Ok(vec![(name, figures)]);
        }
        let mut all = sum(self.broker.destinations_by_core().await?).destinations;
        all.retain(|(name, _)| {
            kind.is_none_or(|kind| kind == name.kind()) && spelled.is_none_or(|spelled| spelled == encode(name.name()))
        });
        Ok(all)
    }

    /// Those that are wanted, or all if none is named.
    pub(super) async fn attributes(&self, bean: &Bean, wanted: &[String]) -> Result<Map<String, Value>> {
        let is_wanted = |name: &str| wanted.is_empty() || wanted.iter().any(|other| other == name);
        let attributes = match bean {
            Bean::Broker => self.broker_attributes(is_wanted).await?,
            Bean::Health => {
                let full = "Getting Worried {The store is full, and persistent sends are held back}";
                json!({ "CurrentStatus": if self.broker.has_room().await? { "Good" } else { full } })
            }
            Bean::Scheduler => json!({ "ScheduledMessageCount": self.broker.job_counts().await?.iter().sum::<u64>() }),
            Bean::Destination(name, figures) => {
                let mut attributes = self.destination_attributes(name, figures);
                if is_wanted("Subscriptions") {
                    attributes["Subscriptions"] = self.subscriptions_of(name, figures).await?;
                }
                attributes
            }
            Bean::Subscription(subscriber) => subscription_attributes(subscriber),
        };
        let Value::Object(mut attributes) = attributes else { unreachable!("each of them is an object") };
        attributes.retain(|name, _| is_wanted(name));
        Ok(attributes)
    }

    async fn subscriptions_of(&self, name: &Destination, figures: &DestinationReport) -> Result<Value> {
        let mut subscribers = Vec::new();
        if figures.consumer_count > 0 {
            let (_, parties) = self.broker.parties(name).await?;
            subscribers.extend(ConsumerReport::join(parties.consumers).map(Subscriber::of));
        }
        if (subscribers.len() as u64) < figures.consumer_count {
            let is_offline_here = |it: &Subscriber| it.consumer.is_none() && it.destination.matches(name);
            subscribers.extend(self.broker.subscribers().await?.into_iter().filter(is_offline_here));
        }
        Ok(references(subscribers.iter().map(|it| self.subscription_name(it))))
    }

    async fn broker_attributes(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Value> {
        let (config, uptime) = (self.broker.config(), self.broker.started_at.elapsed());
        let report = sum(self.broker.totals_by_core().await?);
        let (totals, usage, limits) = (&report.totals, &report.usage, &config.limits);
        let connectors = config.listeners.iter().map(|it| (it.name.clone(), format!("tcp://{}", it.address).into()));
        let mut attributes = json!({
            "BrokerName": config.broker_name,
            "BrokerId": broker_id(),
            "BrokerVersion": env!("CARGO_PKG_VERSION"),
            "Uptime": words::duration(uptime.as_millis() as u64),
            "UptimeMillis": uptime.as_millis() as u64,
            "Persistent": config.persistent,
            "Slave": false,
            "DataDirectory": config.data_directory.to_string_lossy(),
            "TransportConnectors": connectors.collect::<Map<_, _>>(),
            "MemoryLimit": limits.memory_bytes,
            "StoreLimit": limits.store_bytes.unwrap_or(0),
            "TempLimit": limits.temp_bytes.unwrap_or(0),
            "MemoryPercentUsage": percent(usage.resident_bytes, Some(limits.memory_bytes)),
            "StorePercentUsage": percent(usage.live_bytes, limits.store_bytes),
            "TempPercentUsage": percent(usage.spilled_bytes, limits.temp_bytes),
            "CurrentConnectionsCount": report.connection_count,
            "TotalConnectionsCount": report.accepted_count,
            "TotalConsumerCount": totals.consumer_count,
            "TotalProducerCount": totals.producer_count,
            "TotalEnqueueCount": totals.counters.enqueued,
            "TotalDequeueCount": totals.counters.dequeued,
            "TotalMessageCount": totals.size,
        });
        if DESTINATION_LISTS.iter().any(|(name, _)| is_wanted(name)) {
            let all = sum(self.broker.destinations_by_core().await?).destinations;
            for (list, kind) in DESTINATION_LISTS {
                let names = all.iter().map(|(name, _)| name).filter(|name| name.kind() == kind);
                attributes[list] = references(names.map(|name| self.destination_name(name)));
            }
        }
        if SUBSCRIBER_LISTS.iter().any(|(name, _)| is_wanted(name)) {
            let all = self.broker.subscribers().await?;
            for (list, is_listed) in SUBSCRIBER_LISTS {
                attributes[list] =
                    references(all.iter().filter(|it| is_listed(it)).map(|it| self.subscription_name(it)));
            }
        }
        Ok(attributes)
    }

    fn destination_attributes(&self, name: &Destination, figures: &DestinationReport) -> Value {
        let (config, counters) = (self.broker.config(), &figures.counters);
        let limit_bytes = config.policy_for(name).memory_limit_bytes.unwrap_or(config.limits.memory_bytes);
        json!({
            "Name": name.name(),
            "QueueSize": figures.size,
            "ConsumerCount": figures.consumer_count,
            "ProducerCount": figures.producer_count,
            "EnqueueCount": counters.enqueued,
            "DequeueCount": counters.dequeued,
            "DispatchCount": counters.dispatched,
            "ExpiredCount": counters.expired,
            "InFlightCount": counters.in_flight,
            "MemoryLimit": limit_bytes,
            "MemoryUsageByteCount": figures.memory_bytes,
            "MemoryPercentUsage": percent(figures.memory_bytes, Some(limit_bytes)),
            "StoreMessageSize": figures.stored_bytes,
            "AverageMessageSize": counters.enqueued_bytes / counters.enqueued.max(1),
            "AverageEnqueueTime": counters.waited_ms_total as f64 / counters.dispatched.max(1) as f64,
            "MinEnqueueTime": counters.waited_ms_min.unwrap_or(0),
            "MaxEnqueueTime": counters.waited_ms_max,
            "Paused": figures.is_paused,
            "DLQ": self.broker.holds_dead_letters(name),
        })
    }
}

fn subscription_attributes(it: &Subscriber) -> Value {
    let [pending, in_flight, dispatched, enqueued, dequeued] = it.counts();
    let options = it.consumer.as_ref().map(|consumer| consumer.spec.options.clone()).unwrap_or_default();
    json!({
        "ClientId": it.client_id,
        "ConnectionId": it.connection_id(),
        "SubscriptionName": it.durable_name,
        "DestinationName": it.destination.name(),
        "DestinationQueue": !it.destination.kind().is_topic(),
        "DestinationTopic": it.destination.kind().is_topic(),
        "Selector": Some(&it.selector).filter(|text| !text.is_empty()),
        "Active": it.consumer.is_some(),
        "Durable": it.durable_name.is_some(),
        "SlowConsumer": it.consumer.as_ref().is_some_and(|consumer| consumer.is_slow),
        "Exclusive": options.is_exclusive,
        "Retroactive": options.is_retroactive,
        "PrefetchSize": options.prefetch,
        "PendingQueueSize": pending,
        "DispatchedQueueSize": in_flight,
        "MessageCountAwaitingAcknowledge": in_flight,
        "DispatchedCounter": dispatched,
        "EnqueueCounter": enqueued,
        "DequeueCounter": dequeued,
    })
}
