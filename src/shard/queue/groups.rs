//! Which consumer owns each message group of a queue.

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::message::JavaStr;
use crate::shard::consumer::ConsumerSlot;
use crate::store::{ListId, Seq, Store};

/// Up to this many groups keep their owner for ever. Past it, those with no message left in the queue are forgotten.
const GROUPS_KEPT: usize = 65_536;

/// A group is known by a hash of its name. Two that collide share a consumer, which harms neither.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Group(u64);

impl Group {
    pub fn named(name: JavaStr<'_>) -> Self {
        Self(xxh3_64(name.0))
    }
}

#[derive(Default)]
pub(super) struct Groups {
    /// Each group's owner and newest message.
    owners: HashMap<Group, (ConsumerSlot, Seq)>,
    kept_at_last_pruning: usize,
}

impl Groups {
    pub fn owner(&self, group: Group) -> Option<ConsumerSlot> {
        self.owners.get(&group).map(|&(owner, _)| owner)
    }

    pub fn assign(&mut self, group: Group, owner: ConsumerSlot, newest: Seq, store: &Store, list: ListId) {
        self.owners.insert(group, (owner, newest));
        if self.owners.len() > GROUPS_KEPT.max(2 * self.kept_at_last_pruning) {
            self.owners.retain(|_, (_, newest)| store.entry(list, *newest).is_some());
            self.kept_at_last_pruning = self.owners.len();
        }
    }

    pub fn release(&mut self, group: Group) {
        self.owners.remove(&group);
    }

    pub fn release_all_of(&mut self, consumer: ConsumerSlot) {
        self.owners.retain(|_, (owner, _)| *owner != consumer);
    }
}
