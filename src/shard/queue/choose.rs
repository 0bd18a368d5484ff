//! Picks a queue's next message, and the consumer that gets it.

use std::cmp::Reverse;

use super::cursor::{Peek, Place};
use super::groups::Group;
use super::{Queue, Standing, reserved_entry};
use crate::message::{Message, has_expired};
use crate::shard::Outbox;
use crate::shard::consumer::{ConsumerSlot, Consumers};
use crate::store::{Entry, EntryState, ListId, Store};

/// What a queue may use while it has the core.
pub struct Turn<'a> {
    pub store: &'a mut Store,
    pub consumers: &'a mut Consumers,
    pub out: &'a mut Outbox,
    pub wall_ms: u64,
    pub budget: &'a mut usize,
}

impl Turn<'_> {
    #[inline]
    pub(super) fn spend(&mut self) -> bool {
        self.budget.checked_sub(1).map(|left| *self.budget = left).is_some()
    }

    #[inline]
    pub(super) fn charge(&mut self, steps: usize) {
        *self.budget = self.budget.saturating_sub(steps);
    }

    #[inline]
    pub(super) fn has_credit(&self, consumer: ConsumerSlot) -> bool {
        self.consumers[consumer].has_credit()
    }

    pub(super) fn starve(&mut self, consumer: ConsumerSlot, list: ListId) {
        self.consumers[consumer].starve(list, self.out);
    }

    #[inline]
    pub(super) fn has_expired(&self, entry: Entry) -> bool {
        has_expired(entry.due_ms(), self.wall_ms)
    }
}

pub enum Step {
    /// The entry is now taken.
    Deliver(Offer),
    /// The entry is now taken, and too old to deliver.
    Expired(Entry),
    Show(Offer),
    BrowseEnded(ConsumerSlot),
    Idle,
    AwaitsDisk,
    OutOfBudget,
}

pub struct Offer {
    pub consumer: ConsumerSlot,
    pub entry: Entry,
    pub message: Message,
    pub is_first_of_group: bool,
}

impl Queue {
    /// Starts a run of [`Self::step`] calls.
    pub fn begin_run(&mut self) {
        self.readers.iter_mut().for_each(|(_, reader)| reader.is_blocked = false);
    }

    #[inline]
    pub fn step(&mut self, turn: &mut Turn<'_>, is_started: bool) -> Step {
        let mut awaits_disk = false;
        let browsers = self.browsers.len();
        for job in 0..browsers + if is_started { 2 } else { 0 } {
            let step = match job.checked_sub(browsers) {
                None => self.browsers[job].step(self.list, turn),
                Some(0) => self.step_owed(turn),
                Some(_) => self.step_readers(turn),
            };
            match step {
                Step::Idle => {}
                Step::AwaitsDisk => awaits_disk = true,
                step => return step,
            }
        }
        if awaits_disk { Step::AwaitsDisk } else { Step::Idle }
    }

    /// Delivers a message that was set aside for the owner of its group.
    #[inline]
    fn step_owed(&mut self, turn: &mut Turn<'_>) -> Step {
        while let Some(&consumer) = self.owing.front() {
            if !turn.spend() {
                return Step::OutOfBudget;
            }
            let member = self.members.get_mut(&consumer).expect("a member that leaves is taken off the list");
            let Some(&seq) = member.owed.front().filter(|_| !member.is_starved) else {
                self.owing.pop_front();
                continue;
            };
            let Some(entry) = reserved_entry(turn.store, self.list, seq) else {
                member.owed.pop_front();
                continue;
            };
            if turn.has_expired(entry) {
                member.owed.pop_front();
                self.take(entry, turn.store);
                return Step::Expired(entry);
            }
            if !turn.has_credit(consumer) {
                member.is_starved = true;
                turn.starve(consumer, self.list);
                continue;
            }
            if !turn.store.may_deliver(self.list, entry) {
                return Step::AwaitsDisk;
            }
            let Some(message) =
                member.read_ahead.fetch_picked(turn.store, self.list, entry, member.owed.iter().copied())
            else {
                return Step::AwaitsDisk;
            };
            member.owed.pop_front();
            self.take(entry, turn.store);
            return Step::Deliver(Offer { consumer, entry, message, is_first_of_group: false });
        }
        Step::Idle
    }

    #[inline]
    fn step_readers(&mut self, turn: &mut Turn<'_>) -> Step {
        loop {
            let Ok(found) = self.find_heads(turn) else { return Step::OutOfBudget };
            let Some((index, entry)) = found else {
                let is_blocked = self.readers.iter().any(|(_, reader)| reader.is_blocked);
                return if is_blocked { Step::AwaitsDisk } else { Step::Idle };
            };
            if !turn.spend() {
                return Step::OutOfBudget;
            }
            if turn.has_expired(entry) {
                self.take(entry, turn.store);
                return Step::Expired(entry);
            }
            let reader = &mut self.readers[index];
            // Reading the body again is no use yet, and two readers would wake each other with such reads.
            if reader.awaits_sync {
                reader.awaits_sync = !turn.store.may_deliver(self.list, entry);
                reader.is_blocked = reader.awaits_sync;
                continue;
            }
            let rank = reader.cursor.place(entry).0;
            let is_wanted =
                |other: &Entry| other.state() == EntryState::Waiting && reader.cursor.place(*other).0 == rank;
            match reader.read_ahead.fetch_in_order(turn.store, self.list, entry, is_wanted) {
                None => reader.is_blocked = true,
                Some(message) => {
                    if let Some(offer) = self.offer(entry, message, turn) {
                        return Step::Deliver(offer);
                    }
                }
            }
        }
    }

    /// Finds the next entry of each reader that has a consumer with credit. Returns the first of them, and its reader.
    #[inline]
    fn find_heads(&mut self, turn: &mut Turn<'_>) -> Result<Option<(usize, Entry)>, ()> {
        let mut first: Option<(Place, usize, Entry)> = None;
        for (index, reader) in &mut self.readers {
            reader.head = None;
            if reader.is_blocked || reader.ready.is_empty() {
                continue;
            }
            let entry =
                match reader.cursor.peek(turn.store, self.list, |state| state == EntryState::Waiting, turn.budget) {
                    Peek::Found(entry) => entry,
                    Peek::End => continue,
                    Peek::OutOfBudget => return Err(()),
                };
            while let Some(&standing) = reader.ready.peek().filter(|next| !turn.has_credit(next.consumer)) {
                reader.ready.pop();
                let member = self.members.get_mut(&standing.consumer).expect("only members are ready");
                (member.standing, member.is_ready) = (standing, false);
                if !std::mem::replace(&mut member.is_starved, true) {
                    turn.starve(standing.consumer, self.list);
                }
            }
            if !reader.ready.is_empty() {
                reader.head = Some(entry);
                let place = reader.cursor.place(entry);
                if first.is_none_or(|(other, ..)| place < other) {
                    first = Some((place, index, entry));
                }
            }
        }
        Ok(first.map(|(_, index, entry)| (index, entry)))
    }

    /// Shows a message to each reader that has reached it. Those that don't want it move past.
    #[inline]
    fn offer(&mut self, entry: Entry, message: Message, turn: &mut Turn<'_>) -> Option<Offer> {
        let group = message.group().map(Group::named);
        // A message with sequence 1 starts its group afresh.
        let owner = group.filter(|_| message.group_sequence() != 1).and_then(|group| self.groups.owner(group));
        let owners_reader = owner.map(|owner| self.members[&owner].reader);

        let mut best: Option<(Standing, usize)> = None;
        for (index, reader) in &mut self.readers {
            if reader.head.is_none_or(|head| head.seq() != entry.seq()) {
                continue;
            }
            turn.charge(reader.filter.cost(&message));
            if !reader.filter.accepts(&message, entry.redeliveries()) {
                reader.cursor.pass(entry);
            } else if owners_reader.is_some_and(|owners| owners != index) {
                reader.first_foreign = Some(reader.first_foreign.map_or(entry.seq(), |seq| seq.min(entry.seq())));
                reader.cursor.pass(entry);
            } else {
                best = best.max(reader.ready.peek().map(|&standing| (standing, index)));
            }
        }
        let (next_in_line, index) = best?;
        let consumer = owner.unwrap_or(next_in_line.consumer);
        let is_set_aside = owner.is_some_and(|owner| !turn.has_credit(owner) || !self.members[&owner].owed.is_empty());
        if !is_set_aside && !turn.store.may_deliver(self.list, entry) {
            (self.readers[index].is_blocked, self.readers[index].awaits_sync) = (true, true);
            return None;
        }

        self.readers[index].cursor.pass(entry);
        match group {
            Some(group) if message.group_sequence() < 0 => {
                self.groups.release(group);
                self.reconsider_foreign_groups();
            }
            Some(group) => self.groups.assign(group, consumer, entry.seq(), turn.store, self.list),
            None => {}
        }
        if is_set_aside {
            self.set_aside(entry, consumer, turn);
            return None;
        }
        self.take(entry, turn.store);
        if owner.is_none() && !self.policy.strict_order_dispatch {
            self.clock += 1;
            self.readers[index].ready.peek_mut().expect("it was just seen").last_turn = Reverse(self.clock);
        }
        Some(Offer { consumer, entry, message, is_first_of_group: group.is_some() && owner.is_none() })
    }

    #[inline]
    fn take(&self, entry: Entry, store: &mut Store) {
        store.set_taken(self.list, entry.seq(), true);
    }

    /// The first is set aside for lack of credit, and the next credit must bring the owner back to this queue.
    fn set_aside(&mut self, entry: Entry, owner: ConsumerSlot, turn: &mut Turn<'_>) {
        let member = self.members.get_mut(&owner).expect("a member that leaves gives up its groups");
        turn.store.reserve(self.list, entry.seq());
        member.owed.push_back(entry.seq());
        if member.owed.len() == 1 && !std::mem::replace(&mut member.is_starved, true) {
            turn.starve(owner, self.list);
        }
    }
}
