//! One core's copy of the few facts that every core needs.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::config::Config;
use crate::message::{Destination, Message, PatternMap};
use crate::shard::{ConnectionKey, Held, Send, SendKind, ViewChange};
use crate::store::Room;

pub struct Views {
    config: Arc<Config>,
    /// Each with its owner, and the advisory that announced it.
    temporaries: BTreeMap<Destination, (Option<ConnectionKey>, Message)>,
    /// The queues of virtual topics, under the topic that feeds each, with the index of the rule.
    virtual_queues: PatternMap<(usize, Destination)>,
    /// The queues and topics, if the broker has rights.
    existing: HashSet<Destination>,
    /// What durable subscriptions read, once for each.
    durable_sources: PatternMap<()>,
    full: HashMap<Destination, Held>,
    room: Vec<Room>,
}

impl Views {
    pub(super) fn new(config: Arc<Config>, shard_count: usize) -> Self {
        let room = vec![Room { persistent: true, spill: true }; shard_count];
        Self {
            config,
            temporaries: BTreeMap::new(),
            virtual_queues: PatternMap::default(),
            existing: HashSet::default(),
            durable_sources: PatternMap::default(),
            full: HashMap::default(),
            room,
        }
    }

    pub fn apply(&mut self, change: ViewChange) {
        match change {
            ViewChange::TemporaryCreated(name, owner, advisory) => _ = self.temporaries.insert(name, (owner, advisory)),
            ViewChange::TemporaryDeleted(name, _) => _ = self.temporaries.remove(&name),
            ViewChange::VirtualQueue(queue, exists) => {
                for (index, rule) in self.config.virtual_topics.iter().enumerate() {
                    match rule.topic_feeding(&queue) {
                        Some(topic) if exists => self.virtual_queues.insert(&topic, (index, queue.clone())),
                        Some(topic) => {
                            _ = self.virtual_queues.remove(&topic, |(rule, other)| *rule == index && *other == queue)
                        }
                        None => {}
                    }
                }
            }
            ViewChange::Exists(name, true) => _ = self.existing.insert(name),
            ViewChange::Exists(name, false) => _ = self.existing.remove(&name),
            ViewChange::DurableSource(name, true) => self.durable_sources.insert(&name, ()),
            ViewChange::DurableSource(name, false) => _ = self.durable_sources.remove(&name, |()| true),
            ViewChange::Full(name, Some(held)) => _ = self.full.insert(name, held),
            ViewChange::Full(name, None) => _ = self.full.remove(&name),
            // Only the shards need to know.
            ViewChange::Stored(..) => {}
            ViewChange::Room(shard, room) => self.room[shard] = room,
        }
    }

    #[inline]
    pub(super) fn exists(&self, name: &Destination) -> bool {
        self.existing.contains(name)
    }

    /// `None` if it does not exist; otherwise its owner, if it has one.
    pub(super) fn temporary(&self, name: &Destination) -> Option<Option<ConnectionKey>> {
        self.temporaries.get(name).map(|&(owner, _)| owner)
    }

    pub(super) fn temporary_advisories(&self) -> impl Iterator<Item = &Message> {
        self.temporaries.values().map(|(_, advisory)| advisory)
    }

    /// The queues that get a copy of what is sent to `topic`.
    pub(super) fn virtual_queues(&self, topic: &Destination) -> Vec<(Destination, SendKind)> {
        let rules = &self.config.virtual_topics;
        let mut queues = self.virtual_queues.matching(topic);
        queues.retain(|(rule, _)| rules[*rule].source.matches(topic));
        // A wildcard consumer also reads the plain queues that it matches, and would get the message twice.
        let is_covered =
            |pattern: &Destination| queues.iter().any(|(_, other)| !other.is_pattern() && pattern.matches(other));
        let needed = queues.iter().filter(|(_, queue)| !queue.is_pattern() || !is_covered(queue));
        let kind = |rule: usize| if rules[rule].selector_aware { SendKind::IfWanted } else { SendKind::Plain };
        needed.map(|(rule, queue)| (queue.clone(), kind(*rule))).collect()
    }

    /// Whether no shard would store this send, whatever its delivery mode.
    pub(super) fn lets_pass(&self, send: &Send) -> bool {
        send.target.kind().is_topic()
            && send.kind == SendKind::Plain
            && !send.is_retained()
            && self.durable_sources.matching(&send.target).is_empty()
    }

    #[inline]
    pub(super) fn has_room_for(&self, send: &Send) -> bool {
        let shard = send.target.home_shard(self.room.len());
        (self.room[shard].persistent || !send.takes_disk())
            && (self.full.is_empty()
                || self.full.get(&send.target).is_none_or(|&held| held == Held::Persistent && !send.takes_disk()))
    }
}
