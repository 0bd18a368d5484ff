//! A consumer as one shard sees it: the credit that it was lent, and the deliveries that are not yet settled.

use std::collections::{BTreeSet, VecDeque};
use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

use foldhash::HashMap;
use slotmap::SlotMap;

use super::destination::DestinationKey;
use super::slow::Pace;
use super::{ConsumerEvent, ConsumerKey, ConsumerSpec, Event, FIRST_CREDIT_BYTES, Outbox};
use crate::message::Message;
use crate::store::{ListId, Seq};

slotmap::new_key_type! {
    pub struct ConsumerSlot;
}

pub struct Consumer {
    pub key: ConsumerKey,
    pub spec: Arc<ConsumerSpec>,
    pub shard: u16,
    /// Whether other shards share its credit.
    pub is_spread: bool,
    pub is_hungry: bool,
    pub credit: u32,
    pub credit_bytes: i64,
    /// The queues that it reads, its subscription's included.
    pub queues: BTreeSet<ListId>,
    pub subscription: Option<ListId>,
    /// The queues that wait for its credit, longest first.
    pub starved: VecDeque<ListId>,
    /// In order of tag.
    pub flights: VecDeque<Flight>,
    pub next_tag: u64,
    pub dequeued: u64,
    pub pace: Pace,
}

/// A delivery that is not yet settled.
#[derive(Clone)]
pub struct Flight {
    pub tag: u64,
    /// A non-durable subscriber's message is in no list once it has been delivered.
    pub entry: Option<(ListId, Seq)>,
    pub destination: DestinationKey,
    /// Whether a staged transaction has acknowledged it.
    pub is_claimed: bool,
    /// Kept only for the advisory that it was consumed.
    pub message: Option<Message>,
}

impl Consumer {
    pub fn new(key: ConsumerKey, spec: Arc<ConsumerSpec>, shard: usize, is_spread: bool, now_ms: u64) -> Self {
        Self {
            key,
            spec,
            shard: shard as u16,
            is_spread,
            is_hungry: false,
            credit: 0,
            credit_bytes: FIRST_CREDIT_BYTES.into(),
            queues: BTreeSet::new(),
            subscription: None,
            starved: VecDeque::new(),
            flights: VecDeque::new(),
            next_tag: 0,
            dequeued: 0,
            pace: Pace::new(now_ms),
        }
    }

    #[inline]
    pub fn has_credit(&self) -> bool {
        self.credit > 0 && self.credit_bytes > 0
    }

    pub fn starve(&mut self, list: ListId, out: &mut Outbox) {
        self.starved.push_back(list);
        self.ask_for_credit(out);
    }

    /// A consumer of one shard gets all its credit back unasked.
    #[inline]
    pub fn ask_for_credit(&mut self, out: &mut Outbox) {
        if self.is_spread
            && self.credit == 0
            && !self.starved.is_empty()
            && !std::mem::replace(&mut self.is_hungry, true)
        {
            self.tell(ConsumerEvent::Hungry, out);
        }
    }

    pub fn tell(&self, event: ConsumerEvent, out: &mut Outbox) {
        out.events.push((self.key.connection, Event::Consumer(self.key.handle, self.shard, event)));
    }

    /// Where the flights with these tags lie.
    #[inline]
    pub fn positions(&self, tags: &Range<u64>) -> Range<usize> {
        let (Some(first), Some(last)) = (self.flights.front(), self.flights.back()) else { return 0..0 };
        let position = |tag: u64| {
            if last.tag - first.tag + 1 == self.flights.len() as u64 {
                (tag.saturating_sub(first.tag) as usize).min(self.flights.len())
            } else {
                self.flights.partition_point(|flight| flight.tag < tag)
            }
        };
        position(tags.start)..position(tags.end)
    }
}

#[derive(Default)]
pub struct Consumers {
    slots: SlotMap<ConsumerSlot, Consumer>,
    by_key: HashMap<ConsumerKey, ConsumerSlot>,
}

impl Consumers {
    #[inline]
    pub fn find(&self, key: ConsumerKey) -> Option<ConsumerSlot> {
        self.by_key.get(&key).copied()
    }

    pub fn get_mut(&mut self, slot: ConsumerSlot) -> Option<&mut Consumer> {
        self.slots.get_mut(slot)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Consumer> {
        self.slots.values()
    }

    pub fn insert(&mut self, consumer: Consumer) -> ConsumerSlot {
        let key = consumer.key;
        let slot = self.slots.insert(consumer);
        self.by_key.insert(key, slot);
        slot
    }

    pub fn remove(&mut self, slot: ConsumerSlot) -> Consumer {
        let consumer = self.slots.remove(slot).expect("a consumer is removed once");
        self.by_key.remove(&consumer.key);
        consumer
    }
}

impl Index<ConsumerSlot> for Consumers {
    type Output = Consumer;

    #[inline]
    fn index(&self, slot: ConsumerSlot) -> &Consumer {
        &self.slots[slot]
    }
}

impl IndexMut<ConsumerSlot> for Consumers {
    #[inline]
    fn index_mut(&mut self, slot: ConsumerSlot) -> &mut Consumer {
        &mut self.slots[slot]
    }
}
