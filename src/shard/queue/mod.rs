//! Hands the messages of one list to its consumers. A queue destination has one, and so has each subscription.
//!
//! Consumers with the same filter share a [`Reader`], which has its own cursor. So a selector finds its matches at
//! any depth, and a send costs each reader one look. A message whose group belongs to a full consumer is set aside
//! for that consumer, and the cursor moves on.

mod browser;
mod choose;
mod cursor;
mod groups;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::sync::Arc;

pub(super) use choose::{Offer, Step, Turn};
use slab::Slab;

use self::browser::Browser;
use self::cursor::Cursor;
use self::groups::Groups;
use super::consumer::ConsumerSlot;
use super::destination::DestinationKey;
use super::discard::Discards;
use super::read_ahead::ReadAhead;
use super::{ConsumerSpec, Filter};
use crate::config::Policy;
use crate::store::{Entry, EntryState, ListId, Seq, Store};

/// Applications often make a consumer for each receive. Its selector's cursor outlives it, so the next one goes on
/// from there.
const IDLE_READERS_MAX: usize = 8;

pub(super) struct Queue {
    pub list: ListId,
    /// No entry of the list is older.
    pub first_seq: Seq,
    /// The queue destination that this is; `None` for a subscription.
    pub destination: Option<DestinationKey>,
    pub policy: Arc<Policy>,
    pub discards: Discards,
    /// Deliveries that are neither settled nor given back.
    pub in_flight: usize,
    /// Whether it is in the shard's list of queues with work to do.
    pub is_runnable: bool,
    /// Whether a consumer with credit waits for the disk.
    pub awaits_disk: bool,
    /// Until when, on the monotonic clock, dispatch waits for more consumers.
    pub starts_ms: u64,
    readers: Slab<Reader>,
    members: BTreeMap<ConsumerSlot, Member>,
    /// Members that may be able to take a message set aside for them.
    owing: VecDeque<ConsumerSlot>,
    groups: Groups,
    exclusive: Option<ConsumerSlot>,
    browsers: Vec<Browser>,
    /// Counts joins and deliveries, to say whose turn is next.
    clock: u64,
}

struct Reader {
    filter: Filter,
    cursor: Cursor,
    read_ahead: ReadAhead,
    /// Members not known to lack credit. The top is next in line.
    ready: BinaryHeap<Standing>,
    member_count: usize,
    /// The first message passed over because a member of another reader owned its group.
    first_foreign: Option<Seq>,
    /// The entry to look at next, in the step under way.
    head: Option<Entry>,
    is_blocked: bool,
    /// Whether the store refused its last offer, until a sync.
    awaits_sync: bool,
}

/// Highest priority first, then whoever has waited longest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Standing {
    priority: i8,
    last_turn: Reverse<u64>,
    consumer: ConsumerSlot,
}

struct Member {
    reader: usize,
    joined: u64,
    is_exclusive: bool,
    /// Current only while `is_ready` is false. Otherwise the reader's heap has it.
    standing: Standing,
    is_ready: bool,
    /// Whether the consumer has noted that this queue waits for its credit.
    is_starved: bool,
    /// Messages of its groups that it had no room for. One that expires or is moved away stays listed for a while.
    owed: VecDeque<Seq>,
    read_ahead: ReadAhead,
}

/// A message that was set aside for the owner of its group, if it still is.
#[inline]
fn reserved_entry(store: &Store, list: ListId, seq: Seq) -> Option<Entry> {
    store.entry(list, seq).filter(|entry| entry.state() == EntryState::Reserved)
}

impl Queue {
    pub fn new(list: ListId, destination: Option<DestinationKey>, policy: Arc<Policy>, store: &Store) -> Self {
        Self {
            list,
            first_seq: store.entries_from(list, 0).next().map_or(store.next_seq(), |entry| entry.seq()),
            destination,
            policy,
            discards: Discards::default(),
            in_flight: 0,
            is_runnable: false,
            awaits_disk: false,
            starts_ms: 0,
            readers: Slab::new(),
            members: BTreeMap::new(),
            owing: VecDeque::new(),
            groups: Groups::default(),
            exclusive: None,
            browsers: Vec::new(),
            clock: 0,
        }
    }

    pub fn consumers(&self) -> impl Iterator<Item = ConsumerSlot> {
        self.members.keys().copied().chain(self.browsers.iter().map(|browser| browser.consumer))
    }

    pub fn consumer_count(&self) -> usize {
        self.members.len() + self.browsers.len()
    }

    pub fn member_count(&self) -> usize {
        self.members.len()
    }

    /// The filters of the consumers that are attached.
    pub fn filters(&self) -> impl Iterator<Item = &Filter> {
        self.readers.iter().filter(|(_, reader)| reader.member_count > 0).map(|(_, reader)| &reader.filter)
    }

    pub fn join(&mut self, consumer: ConsumerSlot, spec: &ConsumerSpec, store: &mut Store) {
        // A subscription's messages were filtered on their way in.
        let filter = if self.destination.is_some() { spec.filter() } else { Filter::default() };
        if spec.options.is_browser {
            self.browsers.push(Browser::new(consumer, filter, self.policy.prioritized_messages, store.next_seq()));
            return;
        }
        let reader = self.reader_for(filter);
        self.readers[reader].member_count += 1;
        self.clock += 1;
        let priority = if self.policy.use_consumer_priority { spec.options.priority } else { 0 };
        let is_exclusive = spec.options.is_exclusive || self.policy.all_consumers_exclusive;
        let member = Member {
            reader,
            joined: self.clock,
            is_exclusive,
            standing: Standing { priority, last_turn: Reverse(self.clock), consumer },
            is_ready: false,
            is_starved: false,
            owed: VecDeque::new(),
            read_ahead: ReadAhead::default(),
        };
        self.members.insert(consumer, member);

        let outranks = |owner| priority == i8::MAX || priority > self.members[&owner].standing.priority;
        if is_exclusive && self.exclusive.is_none_or(outranks) {
            self.set_exclusive(Some(consumer), store);
        }
        self.resume(consumer);
    }

    fn reader_for(&mut self, filter: Filter) -> usize {
        if let Some((index, _)) = self.readers.iter().find(|(_, reader)| reader.filter == filter) {
            return index;
        }
        self.readers.insert(Reader {
            filter,
            cursor: Cursor::new(self.policy.prioritized_messages),
            read_ahead: ReadAhead::default(),
            ready: BinaryHeap::new(),
            member_count: 0,
            first_foreign: None,
            head: None,
            is_blocked: false,
            awaits_sync: false,
        })
    }

    pub fn leave(&mut self, consumer: ConsumerSlot, store: &mut Store) {
        self.browsers.retain(|browser| browser.consumer != consumer);
        if !self.members.contains_key(&consumer) {
            return;
        }
        self.release_groups(consumer, store);
        let index = self.members.remove(&consumer).expect("it was just there").reader;
        let reader = &mut self.readers[index];
        reader.ready.retain(|standing| standing.consumer != consumer);
        reader.member_count -= 1;
        let is_idle = |reader: &Reader| reader.member_count == 0;
        if is_idle(reader) && self.readers.iter().filter(|(_, reader)| is_idle(reader)).count() > IDLE_READERS_MAX {
            self.readers.retain(|other, reader| other == index || !is_idle(reader));
        }
        if self.exclusive == Some(consumer) {
            let candidates = self.members.values().filter(|member| member.is_exclusive);
            let heir = candidates.max_by_key(|member| (member.standing.priority, Reverse(member.joined)));
            self.set_exclusive(heir.map(|member| member.standing.consumer), store);
        }
    }

    /// An exclusive consumer gets every message, so the others stand down and give up their groups.
    fn set_exclusive(&mut self, owner: Option<ConsumerSlot>, store: &mut Store) {
        // At once, so that no member has to search them.
        (self.exclusive, self.groups) = (owner, Groups::default());
        self.readers.iter_mut().for_each(|(_, reader)| reader.ready.clear());
        self.members.values_mut().for_each(|member| member.is_ready = false);
        for consumer in self.members.keys().copied().collect::<Vec<_>>() {
            self.release_groups(consumer, store);
            self.line_up(consumer);
        }
    }

    fn release_groups(&mut self, consumer: ConsumerSlot, store: &mut Store) {
        self.groups.release_all_of(consumer);
        self.reconsider_foreign_groups();
        self.owing.retain(|&other| other != consumer);
        for seq in self.members.get_mut(&consumer).map(|member| std::mem::take(&mut member.owed)).unwrap_or_default() {
            if reserved_entry(store, self.list, seq).is_some() {
                self.give_back(seq, store);
            }
        }
    }

    /// Follows a sweep or a walk, so that a consumer that stays full does not list what those took from it for ever.
    pub fn trim_owed(&mut self, store: &Store) {
        for member in self.members.values_mut() {
            while member.owed.pop_front_if(|seq| reserved_entry(store, self.list, *seq).is_none()).is_some() {}
        }
    }

    fn reconsider_foreign_groups(&mut self) {
        for (_, reader) in &mut self.readers {
            reader.first_foreign.take().into_iter().for_each(|seq| reader.cursor.rewind(seq));
        }
    }

    /// The consumer has credit again.
    pub fn resume(&mut self, consumer: ConsumerSlot) {
        self.browsers.iter_mut().filter(|browser| browser.consumer == consumer).for_each(Browser::resume);
        let Some(member) = self.members.get_mut(&consumer) else { return };
        member.is_starved = false;
        // A read may have ended while it was not among those that `wake` tells.
        member.read_ahead.wake();
        if !member.owed.is_empty() {
            self.owing.push_back(consumer);
        }
        self.line_up(consumer);
    }

    fn line_up(&mut self, consumer: ConsumerSlot) {
        let member = self.members.get_mut(&consumer).expect("only members line up");
        if !member.is_ready && self.exclusive.is_none_or(|owner| owner == consumer) {
            member.is_ready = true;
            self.readers[member.reader].ready.push(member.standing);
        }
    }

    /// Makes a message that was taken available again, in its old place.
    pub fn give_back(&mut self, seq: Seq, store: &mut Store) {
        store.set_taken(self.list, seq, false);
        self.revisit(seq, store);
    }

    /// An entry that cursors may have passed is now waiting.
    pub fn revisit(&mut self, seq: Seq, store: &Store) {
        if let Some(entry) = store.entry(self.list, seq) {
            self.readers.iter_mut().for_each(|(_, reader)| reader.cursor.revisit(entry));
        }
    }

    /// A read or a sync that this queue may have been waiting for has ended.
    pub fn wake(&mut self) {
        self.readers.iter_mut().for_each(|(_, reader)| reader.read_ahead.wake());
        self.browsers.iter_mut().for_each(|browser| browser.read_ahead.wake());
        self.discards.read_ahead.wake();
        for consumer in &self.owing {
            self.members.get_mut(consumer).into_iter().for_each(|member| member.read_ahead.wake());
        }
    }
}
