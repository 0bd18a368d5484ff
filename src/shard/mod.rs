//! One core's destinations: queues, topics, subscriptions, dead letters and the scheduler.
//!
//! A [`Shard`] is a state machine. [`Shard::handle`] applies a request in memory at once and never refuses a send:
//! connections hold their producers back beforehand, from what the shard tells every core about its room.
//! [`Shard::turn`] then does a bounded slice of dispatch and upkeep. What the shard has to say collects in its outbox.

mod advisory;
mod attach;
mod branch;
mod by_list;
mod catalog;
mod cleanup;
mod client_ids;
mod clock;
mod consumer;
mod dead_letter;
mod deadlines;
mod destination;
mod discard;
mod dispatch;
mod enqueue;
mod event;
mod eviction;
mod history;
mod job_commands;
mod memos;
mod moves;
mod order;
mod part;
mod parties;
mod queue;
mod read_ahead;
mod report;
mod request;
mod restore;
mod retained;
mod room;
mod scheduler;
mod settle;
mod sharing;
mod slow;
pub mod stored;
mod subscription;
mod survey;
mod timer_wheel;
mod waiters;
mod walk;
mod xa;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

pub use advisory::ADVISORY_TYPE;
pub use catalog::{Definition, Descriptor};
pub use clock::Now;
pub use dead_letter::{DeadLetterGroup, mark_unverified, origin_of};
pub use event::*;
use foldhash::HashMap;
pub use memos::{Memo, MemoRequest, Remembered};
pub use order::Order;
pub use parties::*;
pub use report::*;
pub use request::*;
pub use retained::{RETAIN, RETAINED};
pub use sharing::{SHARED_CLIENT_ID, Sharing};
pub use timer_wheel::TimerWheel;
pub use walk::{Action, Pick, Walk, WalkReport};

use self::by_list::ByList;
use self::consumer::{ConsumerSlot, Consumers};
use self::destination::{DestinationKey, Destinations};
use self::queue::Queue;
use crate::config::Config;
use crate::message::{IdSource, PatternMap};
use crate::store::{Completion, Disk, ListId, Seq, Store, StoreError, StoreEvent};

/// How many messages a turn may handle. Each takes well under a microsecond.
const TURN_BUDGET: usize = 2048;

pub struct Shard {
    config: Arc<Config>,
    index: usize,
    shard_count: usize,
    now: Now,
    is_stopping: bool,
    store: Store,
    pub out: Outbox,
    /// Names the messages that the broker itself makes.
    ids: IdSource,
    random: fastrand::Rng,
    timers: TimerWheel<Timer>,
    lapses: deadlines::Deadlines<Lapse>,
    waiters: waiters::Waiters,
    /// What to do when each chore that another core works on is over.
    sequels: HashMap<Chore, Sequel>,

    destinations: Destinations,
    queues: ByList<Queue>,
    subscriptions: ByList<subscription::Subscription>,
    durables: BTreeMap<DurableName, ListId>,
    memos: BTreeMap<String, memos::KeptMemo>,
    /// By the list of their topic.
    loading: HashMap<ListId, retained::Loading>,
    consumers: Consumers,
    /// Who reads each destination that will match a wildcard.
    watchers: PatternMap<attach::Watcher>,
    /// The subscriptions that may want advisories.
    listeners: PatternMap<ListId>,
    /// Queues with work to do.
    runnable: VecDeque<ListId>,
    /// Consumers that have credit and more queues that wait for it.
    fed: VecDeque<ConsumerSlot>,
    recalls: Vec<(ConsumerSlot, bool)>,

    parts: part::Parts,
    branches: branch::Branches,
    xids: BTreeMap<Xid, xa::XaState>,
    client_ids: BTreeMap<String, client_ids::Holder>,
    moves: moves::Moves,
    scheduler: scheduler::Scheduler,
    surveys: survey::Surveys,
    room: room::RoomState,
    /// Dead letters that the discarding plugin has dropped.
    dropped_count: u64,
}

enum Timer {
    Run(ListId),
    Sweep(ListId),
    Collect(DestinationKey),
    CheckSlow(ConsumerSlot),
    FindJobs,
    Job(Seq),
}

/// What ends if its client stays away.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Lapse {
    Durable(ListId),
    Memo(Arc<str>),
}

enum Sequel {
    Move(moves::Move),
    Xa(xa::Decision),
}

impl Shard {
    pub fn new(config: Arc<Config>, index: usize, shard_count: usize, store: Store, now: Now) -> Self {
        let mut shard = Self {
            ids: IdSource::new(&format!("ID:ringmq-{}-{}-{index}", now.wall_ms, store.epoch())),
            random: fastrand::Rng::with_seed(now.wall_ms ^ index as u64),
            config,
            index,
            shard_count,
            now,
            is_stopping: false,
            moves: moves::Moves::new(store.lendable_bytes()),
            store,
            out: Outbox::default(),
            timers: TimerWheel::default(),
            lapses: deadlines::Deadlines::new(),
            waiters: Default::default(),
            sequels: HashMap::default(),
            destinations: Destinations::default(),
            queues: ByList::default(),
            subscriptions: ByList::default(),
            durables: BTreeMap::new(),
            memos: BTreeMap::new(),
            loading: HashMap::default(),
            consumers: Consumers::default(),
            watchers: PatternMap::default(),
            listeners: PatternMap::default(),
            runnable: VecDeque::new(),
            fed: VecDeque::new(),
            recalls: Vec::new(),
            parts: Default::default(),
            branches: Default::default(),
            xids: BTreeMap::new(),
            client_ids: BTreeMap::new(),
            scheduler: Default::default(),
            surveys: Default::default(),
            room: Default::default(),
            dropped_count: 0,
        };
        shard.restore();
        shard
    }

    pub fn set_time(&mut self, now: Now) {
        self.now = now;
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn ids(&mut self) -> &mut IdSource {
        &mut self.ids
    }

    /// Whether work that this shard started is still under way, here or on other cores.
    pub fn has_chores(&self) -> bool {
        self.waiters.has_chores()
    }

    /// Starts no more work by the clock.
    pub fn stop_timers(&mut self) {
        self.is_stopping = true;
    }

    pub fn close_store(&mut self) {
        self.store.close();
    }

    #[inline]
    pub fn handle(&mut self, request: Request) {
        match request {
            Request::Send(send, ticket) => self.handle_send(send, ticket),
            Request::Fence(Progress::Applied, ticket) => self.answer_applied(ticket),
            Request::Fence(progress, ticket) => self.waiters.await_chores(progress, ticket, Answer::Done),
            Request::Attach(consumer, spec, ticket) => self.attach(consumer, spec, ticket),
            Request::Lend { consumer, count, bytes } => self.lend(consumer, count, bytes),
            Request::Recall { consumer, is_patient } => {
                self.recalls.extend(self.consumers.find(consumer).map(|slot| (slot, is_patient)));
            }
            Request::Settle(ack, outcome) => self.settle(&ack, &outcome),
            Request::Detach(consumer) => self.detach(consumer),
            Request::Unsubscribe(name, ticket) => self.unsubscribe(&name, ticket),
            Request::FindSubscription(name, ticket) => self.find_subscription(&name, ticket),
            Request::ReplayHistory(consumer) => self.replay_history_for(consumer),
            Request::Memo(request) => self.handle_memo(*request),
            Request::AddProducer(destination, spec, ticket) => self.add_producer(&destination, spec, ticket),
            Request::RemoveProducer(destination, spec) => self.remove_producer(&destination, &spec),
            Request::CreateDestination(destination, ticket) => self.handle_create(&destination, ticket),
            Request::DeleteDestination(destination, ticket) => self.handle_delete(&destination, ticket),
            Request::DeleteMirror(topic) => self.delete_mirror(&topic),
            Request::ClaimClientId { client, may_steal, ticket } => self.claim_client_id(client, may_steal, ticket),
            Request::CheckOwner(client, ticket) => self.check_owner(&client, ticket),
            Request::ReleaseClientId(client, ticket) => self.release_client_id(&client, ticket),
            Request::LogPart { unit, shards, part } => self.log_part(unit, shards.map(|shards| *shards), *part),
            Request::CommitPart(unit) => self.commit_part(unit),
            Request::ReleasePart(unit) => self.release_part(unit),
            Request::Stage(branch, part) => self.stage(branch, *part),
            Request::Xa(request) => self.handle_xa(*request),
            Request::AbandonXa(connection) => self.abandon_xa(connection),
            Request::RecoverXa(ticket) => self.recover_xa(ticket),
            Request::ManageJobs(command, ticket) => self.manage_jobs(command, Some(ticket)),
        }
    }

    pub fn handle_disk(&mut self, completion: Completion) {
        self.store.handle_completion(completion);
    }

    /// The work behind a [`Notice`] is over.
    pub fn handle_finished(&mut self, chore: Chore) {
        self.waiters.end_chore(chore);
        match self.sequels.remove(&chore) {
            Some(Sequel::Move(finished)) => self.finish_move(finished),
            Some(Sequel::Xa(decision)) => self.finish_xa(decision),
            None => {}
        }
    }

    /// The allowance of work for one turn of the core, to be spent over any number of [`Self::turn`] calls.
    pub fn fresh_budget() -> usize {
        TURN_BUDGET
    }

    pub fn turn(&mut self, budget: &mut usize) -> Result<(), StoreError> {
        self.take_store_events()?;
        while let Some(timer) = self.timers.pop(self.now.mono_ms, budget) {
            if !self.is_stopping {
                self.fire(timer);
            }
        }
        while let Some(lapse) = self.lapses.pop(self.now.mono_ms, budget) {
            match lapse {
                _ if self.is_stopping => {}
                Lapse::Durable(list) => self.expire_durable(list),
                Lapse::Memo(client_id) => self.expire_memo(&client_id),
            }
        }
        self.advance_parts();
        // Background work gets a share first, so that neither it nor dispatch can starve the other.
        let mut share = *budget / 4;
        *budget -= share;
        self.drain_branches(&mut share);
        self.run_scheduler(&mut share);
        *budget += share;
        let mut share = *budget / 4;
        *budget -= share;
        self.run_surveys(&mut share);
        *budget += share;
        self.dispatch(budget);
        self.answer_recalls();
        self.flush_moves();
        self.review_room();
        self.waiters.release(&mut self.store, &mut self.out);
        Ok(())
    }

    /// Hands the disk what this turn has logged. Returns when the shard next wants a turn.
    pub fn end_turn(&mut self, disk: &mut dyn Disk) -> Result<Option<u64>, StoreError> {
        let store_deadline_ms = self.store.turn(self.now.mono_ms, disk);
        let had_events = self.take_store_events()?;
        let is_busy = had_events
            || !self.runnable.is_empty()
            || !self.fed.is_empty()
            || self.branches.is_busy()
            || self.surveys.is_busy
            || self.scheduler.is_busy;
        let deadlines = [
            is_busy.then_some(self.now.mono_ms),
            store_deadline_ms,
            self.timers.next_deadline_ms(),
            self.lapses.first_ms(),
        ];
        Ok(deadlines.into_iter().flatten().min())
    }

    fn take_store_events(&mut self) -> Result<bool, StoreError> {
        let mut had_events = false;
        while let Some(event) = self.store.poll_event() {
            had_events = true;
            match event {
                StoreEvent::Synced | StoreEvent::RoomChanged => self.branches.wake(),
                StoreEvent::Loaded(list) if self.loading.contains_key(&list) => self.load_retained(list),
                StoreEvent::Loaded(list) | StoreEvent::Deliverable(list) => self.wake(list),
                StoreEvent::Noted(unit) => self.out.notices.push(Notice::Part(unit, PartProgress::Noted)),
                StoreEvent::Failed(error) => return Err(error),
            }
        }
        Ok(had_events)
    }

    fn wake(&mut self, list: ListId) {
        self.surveys.wake();
        if let Some(queue) = self.queues.get_mut(list) {
            queue.wake();
            self.make_runnable(list);
        } else {
            self.scheduler.wake();
            self.branches.wake();
        }
    }

    fn fire(&mut self, timer: Timer) {
        match timer {
            Timer::Run(list) => self.make_runnable(list),
            Timer::Sweep(list) => self.begin_sweep(list),
            Timer::Collect(destination) => self.collect(destination),
            Timer::CheckSlow(consumer) => self.check_slow(consumer),
            Timer::FindJobs => self.scheduler.begin_search(),
            Timer::Job(seq) => self.ripen_job(seq),
        }
    }

    /// Makes a change in every core's view. Replies that wait for chores wait for it.
    fn publish(&mut self, change: ViewChange) {
        let chore = self.waiters.begin_chore();
        self.out.notices.push(Notice::View(change, Some(chore)));
    }
}
