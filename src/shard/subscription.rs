//! Topic subscriptions. Each has a queue of its own on every shard that it reads, fed by all its topics there.

use std::collections::BTreeSet;

use super::attach::Watcher;
use super::catalog::{Definition, Descriptor};
use super::consumer::ConsumerSlot;
use super::destination::DestinationKey;
use super::queue::Queue;
use super::{Answer, ConsumerSpec, DurableName, Filter, Lapse, Progress, Shard, Ticket, ViewChange};
use crate::message::Destination;
use crate::store::ListId;

pub(super) struct Subscription {
    pub definition: Definition,
    pub durable: Option<DurableName>,
    /// The topics and topic patterns in the definition's name.
    pub sources: Vec<Destination>,
    pub filter: Filter,
    pub topics: BTreeSet<DestinationKey>,
    /// Of a shared subscription, any one.
    pub consumer: Option<ConsumerSlot>,
    /// The client ids that keep a shared subscription while they are away.
    pub claims: BTreeSet<String>,
    pub pending_limit: Option<u32>,
    pub enqueued: u64,
    pub evicted: u64,
}

fn definition_of(spec: &ConsumerSpec, owner: Option<String>) -> Definition {
    Definition {
        name: spec.name.clone(),
        selector: spec.options.selector.clone(),
        no_local: spec.options.no_local,
        owner,
    }
}

impl Shard {
    pub(super) fn subscribe(&mut self, slot: ConsumerSlot) {
        let spec = self.consumers[slot].spec.clone();
        let durable = spec.durable_name();
        let resumed = durable.as_ref().and_then(|name| self.durables.get(name)).copied();
        let list = resumed.unwrap_or_else(|| {
            let definition = definition_of(&spec, spec.client.user.clone().filter(|_| self.config.logins.is_some()));
            let stored = durable.clone().filter(|_| self.config.persistent);
            let list =
                self.store.create_list(stored.map(|name| Descriptor::Durable(name, definition.clone()).encode()));
            self.install_subscription(list, durable, definition, &spec.sources);
            list
        });

        self.lapses.set(Lapse::Durable(list), None);
        let subscription = &mut self.subscriptions[list];
        (subscription.consumer, subscription.filter) = (Some(slot), spec.filter());
        if subscription.durable.is_none() {
            let options = &spec.options;
            subscription.pending_limit =
                self.queues[list].policy.pending_limit_for(options.prefetch, options.pending_limit);
        }
        self.consumers[slot].subscription = Some(list);
        self.claim_share(list, &spec);
        self.join(list, slot);
        if resumed.is_none() {
            self.replay_history(list, spec.options.is_retroactive);
            self.listen_for_advisories(list);
        }
    }

    pub(super) fn restore_durable(&mut self, list: ListId, name: DurableName, definition: Definition) {
        let sources = definition.name.parts().unwrap_or_default();
        self.install_subscription(list, Some(name), definition, &sources);
        self.go_offline(list);
    }

    fn install_subscription(
        &mut self,
        list: ListId,
        durable: Option<DurableName>,
        definition: Definition,
        sources: &[Destination],
    ) {
        let sources: Vec<_> = sources.iter().filter(|source| source.kind().is_topic()).cloned().collect();
        self.queues.insert(list, Queue::new(list, None, self.config.policy_for(&definition.name).clone(), &self.store));
        self.durables.extend(durable.clone().map(|name| (name, list)));
        let subscription = Subscription {
            filter: Filter { selector: definition.selector.clone(), not_from: None },
            definition,
            durable,
            sources: sources.clone(),
            topics: BTreeSet::new(),
            consumer: None,
            claims: BTreeSet::new(),
            pending_limit: None,
            enqueued: 0,
            evicted: 0,
        };
        self.publish_sources(&subscription, true);
        self.subscriptions.insert(list, subscription);
        sources.iter().for_each(|source| self.watch(source, Watcher::Subscription(list)));
    }

    pub(super) fn durable_name(&self, list: ListId) -> Option<&DurableName> {
        self.subscriptions.get(list)?.durable.as_ref()
    }

    fn publish_sources(&mut self, subscription: &Subscription, exists: bool) {
        for source in subscription.sources.iter().filter(|_| subscription.durable.is_some()) {
            self.publish(ViewChange::DurableSource(source.clone(), exists));
        }
    }

    pub(super) fn add_to_topic(&mut self, list: ListId, topic: DestinationKey) {
        if self.subscriptions[list].topics.insert(topic) {
            self.destinations[topic].subscriptions.push(list);
        }
    }

    pub(super) fn go_offline(&mut self, list: ListId) {
        if self.subscriptions[list].durable.is_some() {
            self.watch_offline_durable(list)
        } else {
            self.delete_subscription(list)
        }
    }

    pub(super) fn delete_subscription(&mut self, list: ListId) {
        self.lapses.set(Lapse::Durable(list), None);
        let subscription = self.subscriptions.remove(list).expect("a subscription is deleted once");
        for source in &subscription.sources {
            self.unwatch(source, Watcher::Subscription(list));
            self.listeners.remove(source, |&other| other == list);
        }
        for &topic in &subscription.topics {
            let state = &mut self.destinations[topic];
            state.subscriptions.retain(|&other| other != list);
            state.active_ms = self.now.mono_ms;
        }
        self.delete_queue(list);
        self.publish_sources(&subscription, false);
        if let Some(name) = &subscription.durable {
            self.durables.remove(name);
            self.advise_unsubscribed(name, &subscription);
        }
    }

    /// JMS has a subscriber that changes its topic or selector start afresh. Returns whether one did.
    pub(super) fn drop_outdated_durable(&mut self, spec: &ConsumerSpec) -> bool {
        let Some((name, &list)) = spec.durable_name().and_then(|name| self.durables.get_key_value(&name)) else {
            return false;
        };
        let definition = &self.subscriptions[list].definition;
        if *definition == definition_of(spec, definition.owner.clone()) {
            return false;
        }
        let (client_id, subscription, discarded) = (&name.client_id, &name.name, self.store.len(list));
        tracing::warn!(
            ?client_id,
            ?subscription,
            discarded,
            "a durable subscriber changed its topic or selector, so its backlog is gone"
        );
        self.delete_subscription(list);
        true
    }

    pub(super) fn find_subscription(&mut self, name: &DurableName, ticket: Ticket) {
        let definition = self.durables.get(name).map(|&list| Box::new(self.subscriptions[list].definition.clone()));
        self.out.answer(ticket, definition.map_or(Answer::Absent, Answer::Subscription));
    }

    /// The connection has checked that the subscription is not in use.
    pub(super) fn unsubscribe(&mut self, name: &DurableName, ticket: Ticket) {
        if let Some(&list) = self.durables.get(name) {
            self.delete_subscription(list);
        } else if !self.release_share(name) {
            return self.out.answer(ticket, Answer::Absent);
        }
        self.waiters.await_chores(Progress::Synced, ticket, Answer::Done);
    }
}
