//! Shows a queue's messages, also those in flight, without taking any.

use super::cursor::{Cursor, Peek};
use super::{Offer, Step, Turn};
use crate::shard::Filter;
use crate::shard::consumer::ConsumerSlot;
use crate::shard::read_ahead::ReadAhead;
use crate::store::{Entry, EntryState, ListId, Seq};

pub(super) struct Browser {
    pub consumer: ConsumerSlot,
    pub read_ahead: ReadAhead,
    filter: Filter,
    cursor: Cursor,
    /// Later messages are left out, or a busy queue would never be browsed to its end.
    end: Seq,
    is_starved: bool,
    has_ended: bool,
}

impl Browser {
    pub fn new(consumer: ConsumerSlot, filter: Filter, is_prioritized: bool, end: Seq) -> Self {
        let (cursor, read_ahead) = (Cursor::new(is_prioritized), ReadAhead::default());
        Self { consumer, read_ahead, filter, cursor, end, is_starved: false, has_ended: false }
    }

    pub fn resume(&mut self) {
        self.is_starved = false;
    }

    pub fn step(&mut self, list: ListId, turn: &mut Turn<'_>) -> Step {
        while !self.has_ended && !self.is_starved {
            let entry = match self.cursor.peek(turn.store, list, |_| true, turn.budget) {
                Peek::Found(entry) => entry,
                Peek::OutOfBudget => return Step::OutOfBudget,
                Peek::End => {
                    self.has_ended = true;
                    return Step::BrowseEnded(self.consumer);
                }
            };
            if !turn.spend() {
                return Step::OutOfBudget;
            }
            // Its sender may have heard of the commit before this shard has.
            if entry.seq() < self.end && entry.is_arriving() {
                return Step::AwaitsDisk;
            }
            if entry.seq() < self.end && entry.state() != EntryState::Held && !turn.has_expired(entry) {
                let rank = self.cursor.place(entry).0;
                let is_wanted = |other: &Entry| self.cursor.place(*other).0 == rank;
                let Some(message) = self.read_ahead.fetch_in_order(turn.store, list, entry, is_wanted) else {
                    return Step::AwaitsDisk;
                };
                turn.charge(self.filter.cost(&message));
                if self.filter.accepts(&message, entry.redeliveries()) {
                    if !turn.has_credit(self.consumer) {
                        self.is_starved = true;
                        turn.starve(self.consumer, list);
                        break;
                    }
                    self.cursor.pass(entry);
                    return Step::Show(Offer { consumer: self.consumer, entry, message, is_first_of_group: false });
                }
            }
            self.cursor.pass(entry);
        }
        Step::Idle
    }
}
