//! Starts and ends consumers, and connects them to the destinations that they read, present and future.

use std::sync::Arc;
use std::time::Duration;

use super::catalog::Descriptor;
use super::consumer::{Consumer, ConsumerSlot};
use super::destination::DestinationKey;
use super::queue::Queue;
use super::{Answer, ConsumerEvent, ConsumerKey, ConsumerSpec, Progress, RefusalKind, Shard, Ticket, Timer};
use crate::message::Destination;
use crate::store::ListId;

/// How long a queue waits for `consumers_before_dispatch_starts` if its policy does not say.
const START_WAIT_DEFAULT: Duration = Duration::from_secs(1);

/// Who a wildcard belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Watcher {
    QueueConsumer(ConsumerSlot),
    Subscription(ListId),
}

impl Shard {
    /// A durable subscriber is announced to every shard, since its last definition may have lived on any.
    pub(super) fn attach(&mut self, key: ConsumerKey, spec: Arc<ConsumerSpec>, ticket: Ticket) {
        // Two connections may have claimed one name before either's view knew of the other.
        if let Some(source) = spec.sources.iter().find(|source| self.is_foreign(source, key.connection)) {
            let refusal = RefusalKind::Destination.because(format!("{source} belongs to another connection"));
            return self.out.answer(ticket, refusal.into());
        }
        let first_seq = self.store.next_seq();
        let dropped_durable = self.drop_outdated_durable(&spec);
        let shards = spec.shards(self.shard_count);
        if shards.contains(self.index) {
            let consumer = Consumer::new(key, spec.clone(), self.index, shards.len() > 1, self.now.mono_ms);
            let slot = self.consumers.insert(consumer);
            if spec.sources.iter().any(|source| source.kind().is_topic()) && !spec.options.is_browser {
                self.subscribe(slot);
            }
            for source in spec.sources.iter().filter(|source| !source.kind().is_topic()) {
                self.watch(source, Watcher::QueueConsumer(slot));
            }
            if spec.options.is_browser && self.consumers[slot].queues.is_empty() {
                self.consumers[slot].tell(ConsumerEvent::BrowseEnded, &mut self.out);
            }
            self.watch_pace(slot);
            self.advise_consumer(&spec, true);
        }
        // Each stored list takes a number, so this tells whether anything was declared.
        let has_logged = dropped_durable || self.store.next_seq() != first_seq;
        self.waiters.await_chores(if has_logged { Progress::Synced } else { Progress::Applied }, ticket, Answer::Done);
    }

    pub(super) fn detach(&mut self, key: ConsumerKey) {
        let Some(slot) = self.consumers.find(key) else { return };
        let spec = self.consumers[slot].spec.clone();
        for source in spec.sources.iter().filter(|source| !source.kind().is_topic()) {
            self.unwatch(source, Watcher::QueueConsumer(slot));
        }
        let consumer = self.consumers.remove(slot);
        for &list in &consumer.queues {
            self.leave(list, slot);
        }
        // A staged transaction answers for the deliveries that it has claimed.
        consumer.flights.iter().filter(|flight| !flight.is_claimed).for_each(|flight| self.give_back(flight));
        consumer.subscription.into_iter().for_each(|list| self.handle_left(list, &spec));
        self.advise_consumer(&spec, false);
    }

    /// Connects a watcher to each destination on this shard that `source` names, and to those that it will.
    pub(super) fn watch(&mut self, source: &Destination, watcher: Watcher) {
        let is_home = source.home_shard(self.shard_count) == self.index;
        if !source.is_pattern() {
            is_home.then(|| self.open(source)).flatten().into_iter().for_each(|key| self.connect(watcher, key));
            return;
        }
        // A wildcard over virtual topics has no queue to read unless it gets one of its own.
        let is_virtual = self
            .config
            .virtual_topics
            .iter()
            .any(|rule| rule.topic_feeding(source).is_some_and(|topic| topic.is_pattern()));
        if is_home && is_virtual {
            self.open(source);
        }
        self.destinations.matching(source).into_iter().for_each(|key| self.connect(watcher, key));
        self.watchers.insert(source, watcher);
    }

    pub(super) fn unwatch(&mut self, source: &Destination, watcher: Watcher) {
        if source.is_pattern() {
            self.watchers.remove(source, |other| *other == watcher);
        }
    }

    pub(super) fn attach_watchers(&mut self, key: DestinationKey) {
        let watchers: Vec<_> = self.watchers.matching(&self.destinations[key].name).into_iter().copied().collect();
        for watcher in watchers {
            // A browser sees what there was when it started.
            if !matches!(watcher, Watcher::QueueConsumer(slot) if self.consumers[slot].spec.options.is_browser) {
                self.connect(watcher, key);
            }
        }
    }

    fn connect(&mut self, watcher: Watcher, key: DestinationKey) {
        match watcher {
            Watcher::Subscription(list) => self.add_to_topic(list, key),
            Watcher::QueueConsumer(slot) => {
                self.join(self.destinations[key].list, slot);
                self.remember_selector(key, slot);
            }
        }
    }

    pub(super) fn join(&mut self, list: ListId, slot: ConsumerSlot) {
        let consumer = &mut self.consumers[slot];
        if !consumer.queues.insert(list) {
            return;
        }
        let queue = &mut self.queues[list];
        let was_unread = queue.member_count() == 0;
        queue.join(slot, &consumer.spec, &mut self.store);

        let (awaited, wait) =
            (queue.policy.consumers_before_dispatch_starts as usize, queue.policy.time_before_dispatch_starts);
        if awaited > 0 && queue.member_count() >= awaited {
            queue.starts_ms = 0;
        } else if was_unread && queue.destination.is_some() && (awaited > 0 || wait.is_some()) {
            queue.starts_ms = self.now.after(wait.unwrap_or(START_WAIT_DEFAULT));
            self.timers.insert(queue.starts_ms, Timer::Run(list));
        }
        self.make_runnable(list);
    }

    pub(super) fn leave(&mut self, list: ListId, slot: ConsumerSlot) {
        let queue = &mut self.queues[list];
        queue.leave(slot, &mut self.store);
        if let Some(key) = queue.destination {
            self.destinations[key].active_ms = self.now.mono_ms;
        }
        self.retract_mark_if_unread(list);
        self.make_runnable(list);
    }

    /// With nothing out, every redelivery count is exact, so a crash need flag no message. A poisoned message is out
    /// until its move is committed.
    pub(super) fn retract_mark_if_unread(&mut self, list: ListId) {
        let is_unread = |queue: &Queue| queue.member_count() == 0 && queue.in_flight + queue.discards.leaving() == 0;
        if self.queues.get(list).is_some_and(is_unread) {
            self.store.retract_mark(list);
        }
    }

    /// A selector that is new to the queue shows that the application has changed, so absent ones are forgotten.
    fn remember_selector(&mut self, key: DestinationKey, slot: ConsumerSlot) {
        let options = &self.consumers[slot].spec.options;
        let state = &mut self.destinations[key];
        let Some(wanted) =
            state.wanted.as_mut().filter(|wanted| !options.is_browser && !wanted.contains(&options.selector))
        else {
            return;
        };
        *wanted = self.queues[state.list].filters().map(|filter| filter.selector.clone()).collect();
        if self.config.persistent {
            let descriptor = Descriptor::Destination { name: state.name.clone(), wanted: wanted.clone() };
            self.store.describe_list(state.list, descriptor.encode());
        }
    }
}
