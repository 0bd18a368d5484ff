//! One destination's messages and subscriptions, in about 35 bytes a message.
//!
//! A message is known by its position in the order of arrival, so a subscription's backlog is a compressed set.

use std::collections::BTreeMap;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use roaring::RoaringBitmap;
use xxhash_rust::xxh3::xxh3_128;

use super::journal::Place;
use super::structures::SubscriptionInfo;

/// Stands for a message's id, in a fraction of the memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Id(u64, u64);

impl Id {
    pub fn of(text: &str) -> Self {
        let hash = xxh3_128(text.as_bytes());
        Self(hash as u64, (hash >> 64) as u64)
    }
}

#[derive(Clone, Copy)]
pub struct Held {
    pub id: Id,
    pub place: Place,
}

pub struct Subscription {
    pub info: SubscriptionInfo,
    /// The position of each message that it has not acknowledged.
    pub pending: RoaringBitmap,
}

#[derive(Default)]
pub struct Stock {
    /// By KahaDB's key for each.
    pub subscriptions: BTreeMap<String, Subscription>,
    /// Also those that have gone since.
    arrived: Vec<Held>,
    waiting: RoaringBitmap,
    /// The same positions as `waiting`.
    by_id: HashTable<u32>,
}

impl Stock {
    pub fn new(arrived: Vec<Held>) -> Self {
        let count = arrived.len();
        let mut stock = Self { arrived, by_id: HashTable::with_capacity(count), ..Self::default() };
        (0..count as u32).for_each(|position| _ = stock.admit(position));
        stock
    }

    pub fn count(&self) -> u64 {
        self.waiting.len()
    }

    /// In order, each with its position.
    pub fn messages(&self) -> impl Iterator<Item = (u32, Held)> {
        self.waiting.iter().map(|position| (position, self.arrived[position as usize]))
    }

    /// Adds a message for all subscriptions, unless one with this id is waiting already.
    pub fn push(&mut self, held: Held) {
        let position = self.arrived.len() as u32;
        self.arrived.push(held);
        if self.admit(position) {
            self.subscriptions.values_mut().for_each(|subscription| _ = subscription.pending.insert(position));
        }
    }

    /// Takes a new copy of a message in place of the old one.
    pub fn update(&mut self, held: Held) {
        match self.position_of(held.id) {
            Some(position) => self.arrived[position as usize] = held,
            None => self.push(held),
        }
    }

    /// KahaDB writes a subscription again to free its old file, so one that exists keeps its backlog.
    pub fn subscribe(&mut self, key: String, info: SubscriptionInfo, is_retroactive: bool) {
        let mut pending = self.subscriptions.remove(&key).map(|earlier| earlier.pending).unwrap_or_default();
        if is_retroactive {
            self.subscriptions.values().for_each(|other| pending |= &other.pending);
        }
        self.subscriptions.insert(key, Subscription { info, pending });
    }

    /// `key` is the subscription's, if this is a topic.
    pub fn acknowledge(&mut self, id: Id, key: Option<&str>) {
        let Some(position) = self.position_of(id) else { return };
        if let Some(subscription) = key.and_then(|key| self.subscriptions.get_mut(key)) {
            subscription.pending.remove(position);
        }
        if !self.subscriptions.values().any(|subscription| subscription.pending.contains(position)) {
            self.remove(position);
        }
    }

    /// Returns how many it removed.
    pub fn remove_where(&mut self, is_chosen: impl Fn(Place) -> bool) -> usize {
        let chosen: Vec<_> = self.messages().filter(|(_, held)| is_chosen(held.place)).collect();
        chosen.iter().for_each(|&(position, _)| self.remove(position));
        chosen.len()
    }

    /// Whether the message's id is new.
    fn admit(&mut self, position: u32) -> bool {
        let id_at = |&position: &u32| self.arrived[position as usize].id;
        let id = id_at(&position);
        let Entry::Vacant(entry) = self.by_id.entry(id.0, |other| id_at(other) == id, |other| id_at(other).0) else {
            return false;
        };
        entry.insert(position);
        self.waiting.insert(position)
    }

    fn position_of(&self, id: Id) -> Option<u32> {
        self.by_id.find(id.0, |&position| self.arrived[position as usize].id == id).copied()
    }

    fn remove(&mut self, position: u32) {
        if let Ok(entry) = self.by_id.find_entry(self.arrived[position as usize].id.0, |&other| other == position) {
            entry.remove();
        }
        self.waiting.remove(position);
    }
}
