//! One core, wired together: its shard, its connections, its copy of the views, and the units that it coordinates.
//!
//! A [`Node`] has no socket, clock or thread. Its driver, the runtime or the simulator, works in rounds:
//!
//! 1. give it inputs, through the `handle_*` methods;
//! 2. call [`Node::turn`];
//! 3. post everything from [`Node::poll_mail`];
//! 4. only then act on [`Node::poll_socket`], so that no client hears of work before it is on its way;
//! 5. start the next round at once if [`Node::wants_turn`], and otherwise on the next input or at the deadline.

mod access;
mod broadcast;
mod buffers;
mod guests;
mod inquiry;
mod mail;
mod peer;
mod relocation;
mod sockets;
mod space;
mod statistics;
mod traffic;
mod units;

use std::collections::{BTreeSet, VecDeque};
use std::mem;
use std::sync::Arc;

use foldhash::HashMap;
pub use guests::Visit;
pub use mail::Mail;
pub use peer::SocketEffect;
pub use relocation::Traveller;
use slab::Slab;

use self::mail::Letter;
use self::peer::Peer;
use crate::client::{Context, Errand};
use crate::config::Config;
use crate::security::PasswordCheck;
pub use crate::shard::Now;
use crate::shard::{ConnectionKey, Event, Notice, Request, Shard, Ticket, TimerWheel};
use crate::store::{Completion, Disk, ShardSet, Store, StoreError, StoreOptions};

/// Work between a core's connections and its own shard may go back and forth this often before I/O is polled again.
const ROUNDS_MAX: usize = 8;
/// Bodies are cached so that a consumer a little behind need not read the disk. More than this helps nobody.
const CACHE_BYTES_MAX: u64 = 20 << 20;

/// Reused only after [`Node::handle_closed`] or [`Node::depart`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SocketId(pub usize);

pub fn store_options(config: &Config, shard_count: usize) -> StoreOptions {
    StoreOptions {
        segment_bytes: config.store.segment_size_bytes,
        // The rest of the memory is for the index and for buffers.
        cache_bytes: (config.limits.memory_bytes / shard_count as u64 / 4).min(CACHE_BYTES_MAX),
        store_bytes_max: config.limits.store_bytes.unwrap_or(u64::MAX),
        temp_bytes_max: config.limits.temp_bytes.unwrap_or(u64::MAX),
    }
}

pub struct Node {
    core: usize,
    shard: Shard,
    /// Whether the shard has had input since its last turn.
    is_shard_due: bool,
    context: Context,
    /// What goes to each other core at the end of the turn.
    outgoing: Vec<Vec<Mail>>,
    addressed: Vec<usize>,

    peers: Slab<Box<Peer>>,
    slots: HashMap<ConnectionKey, usize>,
    guests: guests::Guests,
    accepted_count: u64,
    /// Peers that have had input since they were last flushed.
    unflushed: Vec<usize>,
    /// Peers whose socket may need attention at the end of the turn.
    touched: Vec<usize>,
    /// Peers with sends that wait for room.
    held_back: BTreeSet<usize>,
    timers: TimerWheel<ConnectionKey>,
    effects: VecDeque<(SocketId, SocketEffect)>,
    spare_buffer: Vec<u8>,
    buffers: buffers::Buffers,

    whereabouts: HashMap<ConnectionKey, relocation::Whereabouts>,
    units: units::Units,
    space: space::Space,
    broadcasts: broadcast::Broadcasts,
    inquiries: statistics::Inquiries,
    /// The shards whose recovered facts are not yet in this core's view.
    unheard: ShardSet,
    password_checks: VecDeque<(PasswordCheck, Ticket)>,
    traffic: traffic::Traffic,
    is_ready: bool,
    is_stopping: bool,

    // Swapped with the buffers that they stand in for, which keeps the capacity of both.
    spare_errands: Vec<Errand>,
    spare_events: Vec<(ConnectionKey, Event)>,
}

impl Node {
    pub fn new(config: Arc<Config>, core: usize, core_count: usize, store: Store, now: Now) -> Self {
        Self {
            core,
            // A quarter of the memory is for the cache. The rest is left for the index and for writes under way.
            buffers: buffers::Buffers::new(config.limits.memory_bytes / 3 / core_count as u64),
            units: units::Units::new(store.epoch(), core),
            space: space::Space::default(),
            context: Context::new(config.clone(), core_count, store.lendable_bytes(), now),
            shard: Shard::new(config, core, core_count, store, now),
            is_shard_due: true,
            outgoing: std::iter::repeat_with(Vec::new).take(core_count).collect(),
            addressed: Vec::new(),
            peers: Slab::new(),
            slots: HashMap::default(),
            guests: Default::default(),
            accepted_count: 0,
            unflushed: Vec::new(),
            touched: Vec::new(),
            held_back: BTreeSet::new(),
            timers: TimerWheel::default(),
            effects: VecDeque::new(),
            spare_buffer: Vec::new(),
            whereabouts: HashMap::default(),
            broadcasts: Default::default(),
            inquiries: Default::default(),
            unheard: ShardSet::all(core_count),
            password_checks: VecDeque::new(),
            traffic: Default::default(),
            is_ready: false,
            is_stopping: false,
            spare_errands: Vec::new(),
            spare_events: Vec::new(),
        }
    }

    /// Whether every core's view has what this shard recovered. Clients may connect once all nodes are ready.
    pub fn is_ready(&self) -> bool {
        self.is_ready
    }

    fn core_count(&self) -> usize {
        self.outgoing.len()
    }

    #[inline]
    fn set_time(&mut self, now: Now) {
        self.context.now = now;
        self.shard.set_time(now);
    }

    pub fn handle_mail(&mut self, batch: Vec<Mail>, now: Now) {
        self.set_time(now);
        batch.into_iter().for_each(|Mail(letter)| self.open(letter));
    }

    pub fn handle_disk(&mut self, completion: Completion) {
        self.shard.handle_disk(completion);
    }

    /// Returns when, on the monotonic clock, it wants its next turn if no input comes first.
    pub fn turn(&mut self, now: Now, disk: &mut dyn Disk) -> Result<Option<u64>, StoreError> {
        self.set_time(now);
        if !self.unheard.is_empty() && !self.exchange_first_views() {
            return Ok(None);
        }
        self.fire_timers();
        self.answer_claims();
        let mut budget = Shard::fresh_budget();
        for _ in 0..ROUNDS_MAX {
            self.flush_peers();
            self.flush_guests();
            self.run_errands();
            self.shard.turn(&mut budget)?;
            self.is_shard_due = false;
            self.take_outbox();
            if !self.wants_turn() {
                break;
            }
        }
        let shard_deadline_ms = self.shard.end_turn(disk)?;
        self.take_outbox();
        self.run_errands();
        self.attend_to_sockets();
        self.post_notes();
        self.is_ready |= !self.shard.has_chores();
        let deadlines = [self.wants_turn().then_some(now.mono_ms), shard_deadline_ms, self.timers.next_deadline_ms()];
        Ok(deadlines.into_iter().flatten().chain(self.context.allowances.review_at_ms()).min())
    }

    /// Writing to a socket can free credit, so this may become true after a turn.
    #[inline]
    pub fn wants_turn(&self) -> bool {
        self.is_shard_due
            || !self.unflushed.is_empty()
            || !self.guests.unflushed.is_empty()
            || !self.context.errands.is_empty()
    }

    /// A batch for another core. Those for one core must arrive in order.
    pub fn poll_mail(&mut self) -> Option<(usize, Vec<Mail>)> {
        let core = self.addressed.pop()?;
        let batch = &mut self.outgoing[core];
        Some((core, mem::replace(batch, Vec::with_capacity(batch.len().min(256)))))
    }

    #[inline]
    fn run_errands(&mut self) {
        while !self.context.errands.is_empty() {
            let mut errands = mem::replace(&mut self.context.errands, mem::take(&mut self.spare_errands));
            for errand in errands.drain(..) {
                match errand {
                    Errand::Shard(shard, request) => self.request(shard, request),
                    Errand::Unit(unit, ticket) => self.start_unit(*unit, units::Client::Connection(ticket)),
                    Errand::CheckPassword(check, ticket) => self.password_checks.push_back((*check, ticket)),
                    Errand::Statistics(request) => self.inquire(request),
                }
            }
            self.spare_errands = errands;
        }
    }

    /// Notices go first, so that a core has a change of the views before any reply that follows from it.
    #[inline]
    fn take_outbox(&mut self) {
        while !self.shard.out.notices.is_empty() {
            for notice in mem::take(&mut self.shard.out.notices) {
                match notice {
                    Notice::View(change, chore) => self.broadcast(&change, chore),
                    Notice::Part(unit, progress) => self.post(unit.core.into(), Letter::Part(unit, progress)),
                    Notice::Forward(messages, part, chore) => {
                        self.forward(messages, Some(part), units::Client::Shard(chore))
                    }
                    Notice::Unit(unit, chore) => self.start_unit(unit, units::Client::Shard(chore)),
                    Notice::Request(shard, request) => self.request(shard, request),
                    Notice::Report(asker, report) => self.hand_back(asker, report),
                }
            }
        }
        let mut events = mem::replace(&mut self.shard.out.events, mem::take(&mut self.spare_events));
        events.drain(..).for_each(|(connection, event)| self.tell(connection, event));
        self.spare_events = events;
    }

    #[inline]
    fn request(&mut self, shard: usize, request: Request) {
        self.traffic.count_request(&request, shard == self.core);
        if shard == self.core { self.handle_request(request) } else { self.post(shard, Letter::Request(request)) }
    }

    #[inline]
    fn handle_request(&mut self, request: Request) {
        self.is_shard_due = true;
        self.shard.handle(request);
    }

    /// Closes every connection, and starts no more work by the clock.
    pub fn begin_stop(&mut self, now: Now) {
        self.set_time(now);
        self.is_stopping = true;
        self.shard.stop_timers();
        self.guests.wake_all();
        for slot in self.peers.iter().map(|(slot, _)| slot).collect::<Vec<_>>() {
            self.mark_unflushed(slot);
        }
    }

    /// Whether its connections are gone, and all the work that they and its shard started is done.
    pub fn is_quiet(&self) -> bool {
        self.peers.is_empty()
            && self.guests.present.is_empty()
            && !self.shard.has_chores()
            && self.units.is_empty()
            && !self.has_travellers()
    }

    /// Comes once every node is quiet.
    pub fn close_store(&mut self) {
        self.traffic.log(self.core);
        self.shard.close_store();
    }

    pub fn is_closed(&self) -> bool {
        self.shard.store().is_closed()
    }
}
