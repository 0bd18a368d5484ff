//! A topic's retained message. It is in memory, and is also the one entry of the topic's own list.

use super::Shard;
use super::destination::DestinationKey;
use crate::message::{Draft, Message, Value};
use crate::store::{ListId, Put};

/// The property by which a sender asks for it, and the one that marks the kept copy.
pub const RETAIN: &str = "ActiveMQ.Retain";
pub const RETAINED: &str = "ActiveMQ.Retained";

#[inline]
pub(super) fn asks_to_be_retained(message: &Message) -> bool {
    message.property(RETAIN).is_some_and(Value::is_true)
}

/// A retained message that is being read after a start.
pub(super) struct Loading {
    topic: DestinationKey,
    /// The subscriptions that have asked for it meanwhile.
    pub waiting: Vec<ListId>,
}

impl Shard {
    /// A message without a body takes the last one away. One that is not persistent is stored too, but only while there
    /// is room: no space was set aside for it, and nothing holds its producer back.
    pub(super) fn retain(&mut self, topic: DestinationKey, message: &Message) {
        let copy =
            || Draft::copy_of(message).without_properties(&[RETAIN]).property(RETAINED, Value::Bool(true)).build();
        let (retained, list) = ((!message.body().is_empty()).then(copy), self.destinations[topic].list);
        if self.is_stored(&self.destinations[topic].name) {
            self.loading.remove(&list);
            let older: Vec<_> = self.store.entries_from(list, 0).map(|entry| entry.seq()).collect();
            // The new one comes first, so that a crash between the two leaves both, and the last counts.
            if let Some(retained) = retained.as_ref().filter(|it| it.is_persistent() || self.store.room().persistent) {
                self.store.put(&[list], retained, Put { persistent: true, ..Put::default() });
            }
            self.store.remove(list, &older);
        }
        self.destinations[topic].history.get_or_insert_default().retained = retained;
    }

    pub(super) fn restore_retained(&mut self, topic: DestinationKey) {
        let state = &self.destinations[topic];
        if state.name.kind().is_topic() && self.store.len(state.list) > 0 {
            let list = state.list;
            self.loading.insert(list, Loading { topic, waiting: Vec::new() });
            self.load_retained(list);
        }
    }

    /// Takes the message if it has been read, and otherwise asks for it.
    pub(super) fn load_retained(&mut self, list: ListId) {
        let Some(seq) = self.store.entries_from(list, 0).last().map(|entry| entry.seq()) else { return };
        let Some(message) = self.store.message(seq).cloned() else { return self.store.load(list, &[seq]) };
        let Some(Loading { topic, waiting }) = self.loading.remove(&list) else { return };
        for list in waiting {
            if self.subscriptions.get(list).is_some_and(|subscription| subscription.topics.contains(&topic)) {
                self.put_remembered(list, &message);
            }
        }
        self.destinations[topic].history.get_or_insert_default().retained = Some(message);
    }
}
