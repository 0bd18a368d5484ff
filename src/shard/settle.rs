//! Ends deliveries: consumed, given up on, or given back.

use smallvec::SmallVec;

use super::advisory::About;
use super::consumer::Flight;
use super::discard::Reason;
use super::{Ack, Outcome, Shard};
use crate::store::{ListId, Seq};

/// Most acks cover one message, or a few dozen.
pub(super) type Flights = SmallVec<[Flight; 4]>;

impl Shard {
    #[inline]
    pub(super) fn settle(&mut self, ack: &Ack, outcome: &Outcome) {
        let reason = match outcome {
            Outcome::Seen(times) => return self.count_redeliveries(ack, *times),
            Outcome::GivenBack { was_seen } => {
                if *was_seen {
                    self.count_redeliveries(ack, 1);
                }
                let flights = self.take_flights(ack);
                if let Some(slot) = self.consumers.find(ack.consumer) {
                    self.consumers[slot].dequeued -= flights.len() as u64;
                }
                return flights.iter().for_each(|flight| self.give_back(flight));
            }
            Outcome::Consumed => {
                let flights = self.take_flights(ack);
                self.remove_entries(flights.iter().filter_map(|flight| flight.entry));
                return flights.iter().for_each(|flight| self.finish_consumed(flight));
            }
            Outcome::Poisoned(cause) => Reason::Poisoned(cause.clone()),
            Outcome::Expired => Reason::Expired,
        };
        for flight in self.take_flights(ack) {
            self.land(&flight);
            match flight.entry {
                Some((list, seq)) => self.discard_for_client(list, seq, reason.clone()),
                None => self.count_discard(flight.destination, &reason, false),
            }
        }
    }

    #[inline]
    pub(super) fn take_flights(&mut self, ack: &Ack) -> Flights {
        let Some(slot) = self.consumers.find(ack.consumer) else { return Flights::new() };
        let consumer = &mut self.consumers[slot];
        let positions = consumer.positions(&ack.tags);
        consumer.dequeued += positions.len() as u64;
        consumer.pace.note_progress(self.now.mono_ms);
        // A staged transaction answers for the deliveries that it has claimed.
        consumer.flights.drain(positions).filter(|flight| !flight.is_claimed).collect()
    }

    /// Removes each run of one list's entries in one call, which the store logs as one range.
    #[inline]
    pub(super) fn remove_entries(&mut self, entries: impl Iterator<Item = (ListId, Seq)>) {
        let mut run: SmallVec<[Seq; 64]> = SmallVec::new();
        let mut entries = entries.peekable();
        while let Some((list, seq)) = entries.next() {
            run.push(seq);
            if entries.peek().is_none_or(|&(next, _)| next != list) {
                if self.queues.get(list).is_some() || self.scheduler.list == Some(list) {
                    self.store.remove(list, &run);
                }
                run.clear();
            }
        }
    }

    /// What follows the removal of a consumed message.
    #[inline]
    pub(super) fn finish_consumed(&mut self, flight: &Flight) {
        self.land(flight);
        if let Some((list, seq)) = flight.entry {
            self.waiters.confirm_consumed(seq, &mut self.out);
            self.retract_mark_if_unread(list);
        }
        if let Some(state) = self.destinations.get_mut(flight.destination) {
            state.counters.dequeued += 1;
            flight.message.iter().for_each(|message| self.advise_message(About::Consumed, flight.destination, message));
        }
    }

    pub(super) fn give_back(&mut self, flight: &Flight) {
        self.land(flight);
        let Some((list, seq)) = flight.entry else { return };
        if let Some(queue) = self.queues.get_mut(list) {
            queue.give_back(seq, &mut self.store);
            self.retract_mark_if_unread(list);
            self.make_runnable(list);
        }
    }

    #[inline]
    fn land(&mut self, flight: &Flight) {
        // A deleted queue's list id may have gone to a newer queue.
        let queue =
            flight.entry.and_then(|(list, seq)| self.queues.get_mut(list).filter(|queue| queue.first_seq <= seq));
        if let Some(queue) = queue {
            queue.in_flight -= 1;
        }
        if let Some(state) = self.destinations.get_mut(flight.destination) {
            state.counters.in_flight -= 1;
            state.active_ms = self.now.mono_ms;
        }
    }

    fn count_redeliveries(&mut self, ack: &Ack, times: u16) {
        let Some(slot) = self.consumers.find(ack.consumer) else { return };
        let consumer = &self.consumers[slot];
        for (list, seq) in consumer.flights.range(consumer.positions(&ack.tags)).filter_map(|flight| flight.entry) {
            if let Some(entry) = self.queues.get(list).and_then(|_| self.store.entry(list, seq)) {
                self.store.set_redeliveries(list, seq, entry.redeliveries().saturating_add(times));
            }
        }
    }
}
