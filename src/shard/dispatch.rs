//! Runs the queues that have work, spends consumers' credit, and turns each choice into a delivery.

use super::advisory::About;
use super::consumer::{ConsumerSlot, Flight};
use super::destination::DestinationKey;
use super::discard::Reason;
use super::queue::{Offer, Step, Turn};
use super::{ConsumerEvent, ConsumerKey, Delivery, Event, Shard};
use crate::message::Message;
use crate::store::{ListId, Seq};

/// How many messages one queue handles before the next has its turn.
const RUN_BUDGET: usize = 256;
/// From this many subscriptions on, writing a topic's messages to their sockets is most of its work.
const BROADCAST_SUBSCRIPTIONS: usize = 8;

impl Shard {
    #[inline]
    pub(super) fn make_runnable(&mut self, list: ListId) {
        if self.queues.get_mut(list).is_some_and(|queue| !std::mem::replace(&mut queue.is_runnable, true)) {
            self.runnable.push_back(list);
        }
    }

    #[inline]
    pub(super) fn lend(&mut self, key: ConsumerKey, count: u32, bytes: u32) {
        let Some(slot) = self.consumers.find(key) else { return };
        let consumer = &mut self.consumers[slot];
        consumer.credit = consumer.credit.saturating_add(count);
        consumer.credit_bytes += i64::from(bytes);
        if count > 0 {
            consumer.is_hungry = false;
            consumer.pace.note_progress(self.now.mono_ms);
        }
        self.feed(slot);
    }

    /// Wakes one starved queue at a time, so that credit costs the same however many queues a wildcard covers.
    #[inline]
    fn feed(&mut self, slot: ConsumerSlot) {
        let Some(consumer) = self.consumers.get_mut(slot) else { return };
        if !consumer.has_credit() {
            return consumer.ask_for_credit(&mut self.out);
        }
        let Some(list) = consumer.starved.pop_front() else { return };
        if !consumer.starved.is_empty() {
            self.fed.push_back(slot);
        }
        self.queues[list].resume(slot);
        self.make_runnable(list);
    }

    pub(super) fn dispatch(&mut self, budget: &mut usize) {
        while *budget > 0 {
            if let Some(list) = self.runnable.pop_front() {
                let mut share = RUN_BUDGET.min(*budget);
                *budget -= share;
                self.run(list, &mut share);
                *budget += share.saturating_sub(1);
            } else if let Some(slot) = self.fed.pop_front() {
                self.feed(slot);
            } else {
                break;
            }
        }
    }

    fn run(&mut self, list: ListId, budget: &mut usize) {
        let Some(queue) = self.queues.get_mut(list) else { return };
        queue.is_runnable = false;
        queue.begin_run();
        let is_started = queue.starts_ms <= self.now.mono_ms
            && !queue.destination.is_some_and(|key| self.destinations[key].is_paused);
        self.run_discards(list, budget);
        loop {
            let Self { store, consumers, out, .. } = self;
            let queue = &mut self.queues[list];
            match queue.step(&mut Turn { store, consumers, out, wall_ms: self.now.wall_ms, budget }, is_started) {
                Step::Deliver(offer) => self.deliver(list, offer),
                Step::Show(offer) => {
                    self.hand_over(offer.consumer, offer.message, offer.entry.redeliveries(), false, false)
                }
                Step::Expired(entry) => self.discard(list, entry.seq(), Reason::Expired),
                Step::BrowseEnded(slot) => self.end_browse(list, slot),
                Step::OutOfBudget => return self.make_runnable(list),
                step @ (Step::Idle | Step::AwaitsDisk) => {
                    queue.awaits_disk = matches!(step, Step::AwaitsDisk);
                    return self.evict_surplus(list, budget);
                }
            }
        }
    }

    #[inline]
    fn deliver(&mut self, list: ListId, Offer { consumer, entry, message, is_first_of_group }: Offer) {
        let queue = &mut self.queues[list];
        let is_kept = queue.destination.is_some() || self.subscriptions[list].durable.is_some();
        let destination = self.source_of(list, &message);
        if is_kept {
            self.queues[list].in_flight += 1;
        } else {
            self.store.remove(list, &[entry.seq()]);
        }
        let is_broadcast = self.take_off(consumer, is_kept.then_some((list, entry.seq())), destination, &message);
        self.hand_over(consumer, message, entry.redeliveries(), is_first_of_group, is_broadcast);
    }

    /// The destination that a message in this list came through. The key is null if that is gone.
    #[inline]
    pub(super) fn source_of(&self, list: ListId, message: &Message) -> DestinationKey {
        self.queues[list].destination.unwrap_or_else(|| {
            let topics = &self.subscriptions[list].topics;
            let only = topics.first().filter(|_| topics.len() == 1).copied();
            only.or_else(|| self.destinations.find(&message.destination().first_part())).unwrap_or_default()
        })
    }

    /// Whether a non-durable subscriber can have a message at once, with no entry made for it.
    #[inline]
    pub(super) fn may_skip_queue(&self, list: ListId, consumer: ConsumerSlot) -> bool {
        self.consumers[consumer].has_credit() && self.parts.held.is_none() && self.store.len(list) == 0
    }

    #[inline]
    pub(super) fn deliver_directly(&mut self, consumer: ConsumerSlot, topic: DestinationKey, message: &Message) {
        let is_broadcast = self.take_off(consumer, None, topic, message);
        self.hand_over(consumer, message.clone(), message.redeliveries(), false, is_broadcast);
    }

    /// Records the delivery that comes next. Returns whether many other subscribers get the message too.
    #[inline]
    fn take_off(
        &mut self,
        slot: ConsumerSlot,
        entry: Option<(ListId, Seq)>,
        destination: DestinationKey,
        message: &Message,
    ) -> bool {
        let mut flight =
            Flight { tag: self.consumers[slot].next_tag, entry, destination, is_claimed: false, message: None };
        let mut is_broadcast = false;
        if let Some(state) = self.destinations.get_mut(destination) {
            state.counters.count_dispatch(message, self.now.wall_ms);
            is_broadcast = state.subscriptions.len() >= BROADCAST_SUBSCRIPTIONS;
            flight.message = state.policy.advisories.consumed.then(|| message.clone());
            if state.policy.advisories.dispatched {
                self.advise_message(About::Dispatched(slot), destination, message);
            }
        }
        self.consumers[slot].flights.push_back(flight);
        is_broadcast
    }

    /// Spends credit and posts the delivery.
    #[inline]
    fn hand_over(
        &mut self,
        slot: ConsumerSlot,
        message: Message,
        redeliveries: u16,
        is_first_of_group: bool,
        is_broadcast: bool,
    ) {
        let consumer = &mut self.consumers[slot];
        consumer.credit -= 1;
        consumer.credit_bytes -= message.bytes().len() as i64;
        let (shard, tag) = (consumer.shard, consumer.next_tag);
        consumer.next_tag += 1;
        let delivery = Delivery { message, shard, tag, redeliveries, is_first_of_group, is_broadcast };
        self.out.events.push((consumer.key.connection, Event::Deliver(consumer.key.handle, delivery)));
    }

    fn end_browse(&mut self, list: ListId, slot: ConsumerSlot) {
        self.leave(list, slot);
        let consumer = &mut self.consumers[slot];
        consumer.queues.remove(&list);
        consumer.starved.retain(|&other| other != list);
        if consumer.queues.is_empty() {
            consumer.tell(ConsumerEvent::BrowseEnded, &mut self.out);
        }
    }

    /// Runs after dispatch, so that credit always has one chance to be spent.
    pub(super) fn answer_recalls(&mut self) {
        self.recalls.retain(|&(slot, is_patient)| {
            let Some(consumer) = self.consumers.get_mut(slot) else { return false };
            let is_looking = |&list: &ListId| self.queues[list].is_runnable || self.queues[list].awaits_disk;
            if is_patient
                && consumer.credit > 0
                && (!consumer.starved.is_empty() || consumer.queues.iter().any(is_looking))
            {
                return true;
            }
            let returned = std::mem::take(&mut consumer.credit);
            consumer.tell(ConsumerEvent::Returned(returned), &mut self.out);
            consumer.ask_for_credit(&mut self.out);
            false
        });
    }
}
