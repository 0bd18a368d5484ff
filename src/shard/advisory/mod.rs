//! Advisories: the messages on `ActiveMQ.Advisory.>` that tell what happens in the broker.
//!
//! A listener is attached to every shard, and each shard gives it the advisories about its own destinations and
//! clients. So none crosses a core on the way to its topic, and none is even built while nobody listens.

mod subject;

use super::consumer::ConsumerSlot;
use super::destination::DestinationKey;
use super::stored::put_for;
use super::subscription::Subscription;
use super::{ADVISORY_PREFIX, ConsumerSpec, DurableName, Identity, ProducerSpec, Shard, is_advisory};
use crate::message::{Destination, DestinationKind, Draft, Field, MapBuilder, Message, Value};
use crate::store::ListId;

/// The `JMSType` of every message that the broker writes itself.
pub const ADVISORY_TYPE: &str = "Advisory";

/// What happened to a message.
#[derive(Clone, Copy)]
pub(super) enum About {
    Arrived,
    Dispatched(ConsumerSlot),
    Consumed,
    Expired,
    DeadLettered,
    /// Evicted from this subscription.
    Discarded(ListId),
}

fn topic_named(name: &str) -> Destination {
    Destination::topic(&format!("{ADVISORY_PREFIX}{name}"))
}

fn topic_about(event: &str, destination: &Destination) -> Destination {
    let kind = if destination.kind().is_topic() { "Topic" } else { "Queue" };
    topic_named(&format!("{event}.{kind}.{}", destination.name().replace(',', "&sbquo;")))
}

fn topic_of_kind(kind: DestinationKind) -> Destination {
    topic_named(match kind {
        DestinationKind::Queue => "Queue",
        DestinationKind::Topic => "Topic",
        DestinationKind::TempQueue => "TempQueue",
        DestinationKind::TempTopic => "TempTopic",
    })
}

fn counted(name: &str, count: usize) -> MapBuilder {
    let mut properties = MapBuilder::default();
    properties.put(name, Value::Int(count as i32));
    properties
}

impl Shard {
    /// Registers a new subscription if it may match an advisory topic, and tells it how things stand.
    pub(super) fn listen_for_advisories(&mut self, list: ListId) {
        let subscription = &self.subscriptions[list];
        let may_match = |source: &&Destination| {
            let mut pairs = source.elements().zip(ADVISORY_PREFIX.split_terminator('.'));
            source.kind() == DestinationKind::Topic
                && pairs.find(|(ours, theirs)| *ours != "*" && ours != theirs).is_none_or(|(ours, _)| ours == ">")
        };
        if subscription.durable.is_some() || !self.config.advisory_support {
            return;
        }
        let sources: Vec<_> = subscription.sources.iter().filter(may_match).cloned().collect();
        // While the present state is replayed, this subscription is the only listener.
        let others = std::mem::take(&mut self.listeners);
        sources.iter().filter(|source| is_advisory(source)).for_each(|source| self.listeners.insert(source, list));
        self.replay_advisories(&sources);
        self.listeners = others;
        sources.iter().for_each(|source| self.listeners.insert(source, list));
    }

    fn replay_advisories(&mut self, sources: &[Destination]) {
        let wants = |family: &str| {
            let mut families =
                sources.iter().filter(|source| is_advisory(source)).filter_map(|source| source.elements().nth(2));
            families.any(|wanted| matches!(wanted, "*" | ">") || wanted.ends_with(family))
        };
        if wants("Connection") {
            let clients: Vec<_> = self.client_ids.values().map(|holder| holder.client.clone()).collect();
            clients.iter().for_each(|client| self.advise_connection(client, true));
        }
        if wants("Queue") || wants("Topic") {
            let names: Vec<_> = self.destinations.iter().map(|(_, state)| state.name.clone()).collect();
            names.iter().for_each(|name| self.advise_destination(name, true));
        }
        if wants("Producer") {
            let producers = self
                .destinations
                .iter()
                .flat_map(|(key, state)| state.producers.iter().map(move |spec| (key, spec.clone())));
            producers.collect::<Vec<_>>().iter().for_each(|(key, spec)| self.advise_producer(*key, spec, true));
        }
        if wants("Consumer") {
            let specs: Vec<_> = self.consumers.iter().map(|consumer| consumer.spec.clone()).collect();
            specs.iter().for_each(|spec| self.advise_consumer(spec, true));
        }
    }

    /// Whether an advisory about this destination could have a listener. Advisory topics raise none themselves.
    #[inline]
    fn may_advise(&self, about: &Destination) -> bool {
        !self.listeners.is_empty() && !is_advisory(about)
    }

    fn advise(&mut self, topic: Destination, build: impl FnOnce(&mut Self, &Destination) -> Message) {
        let mut lists: Vec<_> = self.listeners.matching(&topic).into_iter().copied().collect();
        if lists.is_empty() {
            return;
        }
        let advisory = build(self, &topic);
        lists.sort();
        lists.dedup();
        lists.retain(|&list| self.subscriptions[list].filter.accepts(&advisory, 0));
        if !lists.is_empty() {
            self.put(&lists, &advisory, put_for(&advisory));
        }
    }

    fn advisory(&mut self, topic: &Destination, subject: Option<Vec<u8>>, mut properties: MapBuilder) -> Message {
        properties
            .put_text("originBrokerName", &self.config.broker_name)
            .put_text("originBrokerURL", &self.config.broker_url());
        properties.put_text("originBrokerId", super::broker_id());
        let draft = Draft::new(topic).id(self.ids.next_id()).jms_type(ADVISORY_TYPE).properties(&properties);
        subject.iter().fold(draft, |draft, subject| draft.subject(subject)).build()
    }

    pub(super) fn destination_advisory(&mut self, name: &Destination, is_added: bool) -> Message {
        self.advisory(&topic_of_kind(name.kind()), Some(subject::destination(name, is_added)), MapBuilder::default())
    }

    pub(super) fn advise_destination(&mut self, name: &Destination, is_added: bool) {
        if self.may_advise(name) {
            self.advise(topic_of_kind(name.kind()), |shard, _| shard.destination_advisory(name, is_added));
        }
    }

    pub(super) fn advise_connection(&mut self, client: &Identity, is_added: bool) {
        if !self.listeners.is_empty() {
            self.advise(topic_named("Connection"), |shard, topic| {
                shard.advisory(topic, Some(subject::connection(client, is_added)), MapBuilder::default())
            });
        }
    }

    pub(super) fn advise_producer(&mut self, key: DestinationKey, spec: &ProducerSpec, is_added: bool) {
        let state = &self.destinations[key];
        // A producer to a comma list is announced once, for the first name in it.
        if self.may_advise(&state.name) && spec.name.first_part() == state.name {
            let count = counted("producerCount", state.producers.len());
            self.advise(topic_about("Producer", &spec.name), |shard, topic| {
                shard.advisory(topic, Some(subject::producer(spec, is_added)), count)
            });
        }
    }

    /// Of the shards that know a consumer, the home of its first source announces it.
    fn advise_about_consumer(&mut self, name: &Destination, subject: impl FnOnce() -> Vec<u8>) {
        let first = name.first_part();
        if !is_advisory(&first) && first.home_shard(self.shard_count) == self.index {
            self.advise(topic_about("Consumer", name), |shard, topic| {
                let count = shard.destinations.matching(&first).into_iter().map(|key| shard.consumer_count(key)).sum();
                shard.advisory(topic, Some(subject()), counted("consumerCount", count))
            });
        }
    }

    pub(super) fn advise_consumer(&mut self, spec: &ConsumerSpec, is_added: bool) {
        if self.may_advise(&spec.name) {
            self.advise_about_consumer(&spec.name, || subject::consumer(spec, is_added));
        }
    }

    pub(super) fn advise_unsubscribed(&mut self, name: &DurableName, subscription: &Subscription) {
        if self.may_advise(&subscription.definition.name) {
            self.advise_about_consumer(&subscription.definition.name, || subject::unsubscription(name));
        }
    }

    pub(super) fn advise_slow(&mut self, spec: &ConsumerSpec) {
        if self.may_advise(&spec.name) {
            self.advise(topic_about("SlowConsumer", &spec.name), |shard, topic| {
                let mut properties = MapBuilder::default();
                properties.put_text("consumerId", &spec.id.qualified(&spec.client));
                shard.advisory(topic, Some(subject::consumer(spec, true)), properties)
            });
        }
    }

    /// `message` is the one that filled the destination.
    pub(super) fn advise_full(&mut self, key: DestinationKey, message: &Message) {
        let state = &self.destinations[key];
        let (name, wanted, bytes) = (state.name.clone(), state.policy.advisories.clone(), self.store.bytes(state.list));
        let sender = message.id().producer.to_string();
        let producer = state.producers.iter().find(|spec| spec.id.qualified(&spec.client) == sender).cloned();
        if wanted.full && self.may_advise(&name) {
            let mut properties = MapBuilder::default();
            properties
                .put_text("usageName", &format!("Main:memory:{name}:memory"))
                .put("usageCount", Value::Long(bytes as i64));
            self.advise(topic_about("FULL", &name), |shard, topic| shard.advisory(topic, None, properties));
        }
        if wanted.fast_producers && self.may_advise(&name) {
            let mut properties = MapBuilder::default();
            properties.put_text("producerId", &sender);
            let subject = producer.map(|spec| subject::producer(&spec, true));
            self.advise(topic_about("FastProducer", &name), |shard, topic| shard.advisory(topic, subject, properties));
        }
    }

    #[inline]
    pub(super) fn advise_arrival(&mut self, key: DestinationKey, message: &Message) {
        if self.listeners.is_empty() {
            return;
        }
        let state = &self.destinations[key];
        let (name, wanted) = (state.name.clone(), &state.policy.advisories);
        let is_unheard = wanted.no_consumers && !message.is_persistent() && self.consumer_count(key) == 0;
        if wanted.delivered {
            self.advise_message(About::Arrived, key, message);
        }
        // This advisory is the message itself, and its topic would not tell rights that the message is private.
        let is_private = name.kind().is_temporary() && self.config.rights.is_some();
        if is_unheard && !is_private && self.may_advise(&name) {
            self.advise(topic_about("NoConsumer", &name), |_, topic| {
                let copy =
                    Draft::copy_of(message).encoded(Field::OriginalDestination, message.field(Field::Destination));
                copy.destination(topic).clear(Field::Transaction).build()
            });
        }
    }

    pub(super) fn advise_message(&mut self, about: About, key: DestinationKey, message: &Message) {
        let Some((name, policy)) =
            self.destinations.get_mut(key).map(|state| (state.name.clone(), state.policy.clone()))
        else {
            return;
        };
        if !self.may_advise(&name) || (matches!(about, About::Discarded(_)) && !policy.advisories.discarded) {
            return;
        }
        let (event, consumer) = match about {
            About::Arrived => ("MessageDelivered", None),
            About::Dispatched(slot) => ("MessageDispatched", Some(slot)),
            About::Consumed => ("MessageConsumed", None),
            About::Expired => ("Expired", None),
            About::DeadLettered => ("MessageDLQd", None),
            About::Discarded(list) => ("MessageDiscarded", self.subscriptions[list].consumer),
        };
        self.advise(topic_about(event, &name), |shard, topic| {
            let mut properties = MapBuilder::default();
            // The misspelling is the name on the wire.
            properties
                .put_text("orignalMessageId", &message.id().to_string())
                .put_text("orignalDestination", &name.to_string());
            if let Some(spec) = consumer.map(|slot| &shard.consumers[slot].spec) {
                properties.put_text("consumerId", &spec.id.qualified(&spec.client));
            }
            if let About::Discarded(list) = about {
                properties.put("discardedCount", Value::Int(shard.subscriptions[list].evicted as i32));
            }
            shard.advisory(topic, Some(subject::message(message, policy.advisories.include_body)), properties)
        });
    }
}
