//! The destinations of a shard: finding, creating and deleting them, and counting their producers.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use foldhash::HashMap;
use slotmap::SlotMap;

use super::catalog::Descriptor;
use super::history::History;
use super::queue::Queue;
use super::{
    Answer, ConnectionKey, Counters, Held, Notice, ProducerSpec, Progress, RefusalKind, Request, Shard, Ticket,
    ViewChange, is_advisory,
};
use crate::config::Policy;
use crate::message::{Destination, Selector};
use crate::store::ListId;

slotmap::new_key_type! {
    pub struct DestinationKey;
}

pub(super) struct DestinationState {
    pub name: Destination,
    pub policy: Arc<Policy>,
    /// A queue's messages, or a topic's retained one.
    pub list: ListId,
    /// A topic's subscriptions.
    pub subscriptions: Vec<ListId>,
    pub history: Option<Box<History>>,
    /// For a queue that a selector-aware virtual topic feeds: what its consumers ask for, even while they are away.
    /// An empty list wants everything.
    pub wanted: Option<Vec<Option<Selector>>>,
    pub producers: Vec<Arc<ProducerSpec>>,
    pub counters: Counters,
    /// The connection that owns a temporary destination.
    pub owner: Option<ConnectionKey>,
    /// When it was last used, on the monotonic clock.
    pub active_ms: u64,
    pub held: Option<Held>,
    /// Whether an operator has stopped a queue's dispatch.
    pub is_paused: bool,
}

#[derive(Default)]
pub(super) struct Destinations {
    slots: SlotMap<DestinationKey, DestinationState>,
    by_name: HashMap<Destination, DestinationKey>,
    /// Lets a wildcard look only at the names that start as it does.
    in_order: BTreeMap<Destination, DestinationKey>,
}

impl Destinations {
    #[inline]
    pub fn find(&self, name: &Destination) -> Option<DestinationKey> {
        self.by_name.get(name).copied()
    }

    #[inline]
    pub fn get_mut(&mut self, key: DestinationKey) -> Option<&mut DestinationState> {
        self.slots.get_mut(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (DestinationKey, &DestinationState)> {
        self.slots.iter()
    }

    pub fn matching(&self, pattern: &Destination) -> Vec<DestinationKey> {
        let literal: Vec<_> = pattern.elements().take_while(|element| !matches!(*element, "*" | ">")).collect();
        let start = Destination::new(pattern.kind(), &literal.join("."));
        let is_near = |name: &Destination| name.kind() == start.kind() && name.name().starts_with(start.name());
        let near = self.in_order.range(&start..).take_while(|(name, _)| is_near(name));
        near.filter(|(name, _)| pattern.matches(name)).map(|(_, &key)| key).collect()
    }

    fn insert(&mut self, state: DestinationState) -> DestinationKey {
        let name = state.name.clone();
        let key = self.slots.insert(state);
        self.by_name.insert(name.clone(), key);
        self.in_order.insert(name, key);
        key
    }

    fn remove(&mut self, key: DestinationKey) -> DestinationState {
        let state = self.slots.remove(key).expect("a destination is removed once");
        self.by_name.remove(&state.name);
        self.in_order.remove(&state.name);
        state
    }
}

impl Index<DestinationKey> for Destinations {
    type Output = DestinationState;

    #[inline]
    fn index(&self, key: DestinationKey) -> &DestinationState {
        &self.slots[key]
    }
}

impl IndexMut<DestinationKey> for Destinations {
    #[inline]
    fn index_mut(&mut self, key: DestinationKey) -> &mut DestinationState {
        &mut self.slots[key]
    }
}

impl Shard {
    /// Finds a destination, or creates it. A temporary one is made only on request, unless the settings say otherwise.
    #[inline]
    pub(super) fn open(&mut self, name: &Destination) -> Option<DestinationKey> {
        self.destinations.find(name).or_else(|| {
            let may_create = !name.kind().is_temporary() || self.config.allow_temp_auto_creation_on_send;
            may_create.then(|| self.create(name, None))
        })
    }

    fn create(&mut self, name: &Destination, owner: Option<ConnectionKey>) -> DestinationKey {
        let descriptor = Descriptor::Destination { name: name.clone(), wanted: Vec::new() };
        let list = self.store.create_list(self.is_stored(name).then(|| descriptor.encode()));
        self.install(name, list, owner, Vec::new())
    }

    #[inline]
    pub(super) fn is_stored(&self, name: &Destination) -> bool {
        self.config.persistent && !name.kind().is_temporary() && !is_advisory(name)
    }

    /// Sets up a destination that is new, or was found in the log.
    pub(super) fn install(
        &mut self,
        name: &Destination,
        list: ListId,
        owner: Option<ConnectionKey>,
        wanted: Vec<Option<Selector>>,
    ) -> DestinationKey {
        let policy = self.config.policy_for(name).clone();
        let feeding_rules = || self.config.virtual_topics.iter().filter(|rule| rule.topic_feeding(name).is_some());
        let is_virtual = feeding_rules().next().is_some();
        let key = self.destinations.insert(DestinationState {
            name: name.clone(),
            policy: policy.clone(),
            list,
            subscriptions: Vec::new(),
            history: None,
            wanted: feeding_rules().any(|rule| rule.selector_aware).then_some(wanted),
            producers: Vec::new(),
            counters: Counters::default(),
            owner,
            active_ms: self.now.mono_ms,
            held: None,
            is_paused: false,
        });
        if !name.kind().is_topic() {
            self.queues.insert(list, Queue::new(list, Some(key), policy, &self.store));
        }
        if is_virtual {
            self.publish(ViewChange::VirtualQueue(name.clone(), true));
        }
        self.publish_existence(name, true);
        self.publish_temporary(key);
        self.attach_watchers(key);
        self.watch_for_inactivity(key);
        self.advise_destination(name, true);
        key
    }

    fn publish_existence(&mut self, name: &Destination, exists: bool) {
        if self.config.rights.is_some() && !name.kind().is_temporary() {
            self.publish(ViewChange::Exists(name.clone(), exists));
        }
    }

    /// Whether `name` is a temporary destination on this shard that another connection owns.
    pub(super) fn is_foreign(&self, name: &Destination, connection: ConnectionKey) -> bool {
        self.destinations
            .find(name)
            .and_then(|key| self.destinations[key].owner)
            .is_some_and(|owner| owner != connection)
    }

    fn publish_temporary(&mut self, key: DestinationKey) {
        let DestinationState { name, owner, .. } = &self.destinations[key];
        if name.kind().is_temporary() {
            let (name, owner) = (name.clone(), *owner);
            let advisory = self.destination_advisory(&name, true);
            self.publish(ViewChange::TemporaryCreated(name, owner, advisory));
        }
    }

    /// Its messages go with it.
    pub(super) fn delete(&mut self, key: DestinationKey) {
        self.set_held(key, None);
        let DestinationState { name, list, subscriptions, .. } = self.destinations.remove(key);
        for subscription in subscriptions {
            self.subscriptions[subscription].topics.remove(&key);
        }
        self.loading.remove(&list);
        self.delete_queue(list);
        if name.kind().is_temporary() {
            let advisory = self.destination_advisory(&name, false);
            self.publish(ViewChange::TemporaryDeleted(name.clone(), advisory));
        }
        if self.config.virtual_topics.iter().any(|rule| rule.topic_feeding(&name).is_some()) {
            self.publish(ViewChange::VirtualQueue(name.clone(), false));
        }
        self.publish_existence(&name, false);
        self.advise_destination(&name, false);
        if let Some(mirror) = self.config.mirrored_queues.as_ref().and_then(|rule| rule.mirror_of(&name)) {
            self.out.notices.push(Notice::Request(mirror.home_shard(self.shard_count), Request::DeleteMirror(mirror)));
        }
    }

    /// Or each temporary queue would leave a topic behind. A wildcard finds the topic again if it comes back, but a
    /// subscription that names it would not, so that keeps it.
    pub(super) fn delete_mirror(&mut self, topic: &Destination) {
        let Some(key) = self.destinations.find(topic) else { return };
        if !self.destinations[key].subscriptions.iter().any(|&list| self.subscriptions[list].sources.contains(topic)) {
            self.delete(key);
        }
    }

    /// Deletes a list, with the queue over it if there is one.
    pub(super) fn delete_queue(&mut self, list: ListId) {
        if let Some(queue) = self.queues.remove(list) {
            for slot in queue.consumers() {
                let consumer = &mut self.consumers[slot];
                consumer.queues.remove(&list);
                consumer.starved.retain(|&other| other != list);
                if consumer.spec.options.is_browser && consumer.queues.is_empty() {
                    consumer.tell(super::ConsumerEvent::BrowseEnded, &mut self.out);
                }
            }
            queue.discards.chores().for_each(|chore| self.waiters.end_chore(chore));
        }
        self.store.delete_list(list);
    }

    /// Offline durable subscriptions and wildcard consumers count too.
    pub(super) fn consumer_count(&self, key: DestinationKey) -> usize {
        let state = &self.destinations[key];
        self.queues.get(state.list).map_or(state.subscriptions.len(), Queue::consumer_count)
    }

    pub(super) fn handle_create(&mut self, name: &Destination, ticket: Ticket) {
        let owner = name.kind().is_temporary().then_some(ticket.connection);
        match self.destinations.find(name) {
            None => _ = self.create(name, owner),
            Some(key) if self.destinations[key].owner.is_none() => {
                self.destinations[key].owner = owner;
                self.publish_temporary(key);
            }
            Some(_) => {}
        }
        self.answer_for(name, ticket);
    }

    pub(super) fn handle_delete(&mut self, name: &Destination, ticket: Ticket) {
        match self.destinations.find(name) {
            Some(key) if !name.kind().is_temporary() && self.consumer_count(key) > 0 => {
                let refusal =
                    RefusalKind::Illegal.because(format!("Destination still has an active subscription: {name}"));
                return self.out.answer(ticket, refusal.into());
            }
            Some(key) if self.destinations[key].owner.is_none_or(|owner| owner == ticket.connection) => {
                self.delete(key)
            }
            _ => {}
        }
        self.answer_for(name, ticket);
    }

    /// Answers once every view, and the disk, knows whether the destination exists.
    fn answer_for(&mut self, name: &Destination, ticket: Ticket) {
        let progress = if self.is_stored(name) { Progress::Synced } else { Progress::Applied };
        self.waiters.await_chores(progress, ticket, Answer::Done);
    }

    pub(super) fn add_producer(&mut self, name: &Destination, spec: Arc<ProducerSpec>, ticket: Ticket) {
        let is_new = self.destinations.find(name).is_none();
        if let Some(key) = self.open(name) {
            self.destinations[key].producers.push(spec.clone());
            self.advise_producer(key, &spec, true);
        }
        if is_new { self.answer_for(name, ticket) } else { self.out.answer(ticket, Answer::Done) }
    }

    pub(super) fn remove_producer(&mut self, name: &Destination, spec: &Arc<ProducerSpec>) {
        let Some(key) = self.destinations.find(name) else { return };
        let state = &mut self.destinations[key];
        if let Some(index) = state.producers.iter().rposition(|other| Arc::ptr_eq(other, spec)) {
            state.producers.swap_remove(index);
            state.active_ms = self.now.mono_ms;
            self.advise_producer(key, spec, false);
        }
    }
}
