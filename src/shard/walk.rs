//! An operator's walk over a queue's messages, or the scheduler's: to see, count, delete, move, copy or retry them.
//!
//! A walk covers the messages that were there when it began, oldest first. Each move is part of a unit, so a crash
//! leaves every message in exactly one place. A message that a consumer holds is never deleted or moved.

use std::collections::BTreeMap;

use super::dead_letter::{DeadLetterGroup, revived};
use super::destination::DestinationKey;
use super::read_ahead::ReadAhead;
use super::survey::Stage;
use super::{Filter, Report, Shard};
use crate::message::{Destination, Draft, Field, Message, Selector};
use crate::store::{Entry, EntryState, ListId, Seq};

/// Further kinds of dead letter are counted as one, which has no cause and no origin.
const GROUPS_MAX: usize = 200;
/// A browse ends early once it holds this much.
const BROWSED_BYTES_MAX: u64 = 16 << 20;
/// Skipping this many index entries costs about as much as one delivery.
const SKIPS_PER_STEP: u64 = 128;
/// Making a changed copy of a message costs about as much as this many deliveries.
const COPY_COST: usize = 4;

#[derive(Clone, Debug)]
pub struct Walk {
    /// A queue, a topic's oldest backlog, or with `None` the scheduler's jobs. The last two can only be browsed.
    pub source: Option<Destination>,
    /// Where to start: 0, or a position that an earlier walk gave.
    pub from: Seq,
    /// How many messages to pass over first, whatever they hold.
    pub skip: u64,
    pub pick: Pick,
    pub action: Action,
    /// It ends after acting on this many.
    pub limit: u64,
    /// It ends after this long, and says where to go on.
    pub patience_ms: Option<u64>,
}

/// The messages that meet all of these.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pick {
    pub selector: Option<Selector>,
    pub id: Option<String>,
    pub group: Option<DeadLetterGroup>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Browse,
    /// Counts dead letters by group.
    Tally,
    Delete,
    Move(Destination),
    Copy(Destination),
    /// Moves dead letters back to where they came from.
    Retry,
}

#[derive(Debug, Default)]
pub struct WalkReport {
    pub messages: Vec<(Entry, Message)>,
    pub groups: BTreeMap<DeadLetterGroup, u64>,
    pub examined: u64,
    /// How many it acted on.
    pub count: u64,
    /// Picked, but left as they were: a consumer holds them, or there is nowhere to put them.
    pub left: u64,
    /// Where to go on, if it ended early.
    pub next: Option<Seq>,
}

pub(super) struct WalkState {
    walk: Walk,
    destination: Option<DestinationKey>,
    list: ListId,
    end: Seq,
    /// On the monotonic clock.
    deadline_ms: u64,
    browsed_bytes: u64,
    pub read_ahead: ReadAhead,
}

impl Pick {
    /// Whether the id and the group fit.
    fn names(&self, message: &Message) -> bool {
        self.id.as_ref().is_none_or(|id| *id == message.id().to_string())
            && (self.group.is_none() || self.group == DeadLetterGroup::of(message))
    }
}

fn fresh(draft: Draft<'_>) -> Message {
    draft.clear(Field::Transaction).redeliveries(0).build()
}

impl Shard {
    pub(super) fn begin_walk(&mut self, walk: Walk, report: &mut Report) -> Stage {
        let destination = walk.source.as_ref().and_then(|name| self.destinations.find(name));
        let list = match destination {
            Some(key) if self.queues.get(self.destinations[key].list).is_some() => Some(self.destinations[key].list),
            _ if walk.action != Action::Browse => None,
            Some(topic) => self.oldest_backlog(topic),
            None => self.scheduler.list.filter(|_| walk.source.is_none()),
        };
        let Some(list) = list else { return Stage::Done };
        (report.has_found, report.totals.size) = (true, self.store.len(list) as u64);
        let deadline_ms = walk.patience_ms.map_or(u64::MAX, |patience_ms| self.now.mono_ms + patience_ms);
        let (end, read_ahead) = (self.store.next_seq(), ReadAhead::default());
        Stage::Walk(Box::new(WalkState { walk, destination, list, end, deadline_ms, browsed_bytes: 0, read_ahead }))
    }

    fn oldest_backlog(&self, topic: DestinationKey) -> Option<ListId> {
        let first = |&list: &ListId| Some((self.store.entries_from(list, 0).next()?.seq(), list));
        self.destinations[topic].subscriptions.iter().filter_map(first).min().map(|(_, list)| list)
    }

    /// Returns the next stage, if the walk is over.
    pub(super) fn advance_walk(
        &mut self,
        state: &mut WalkState,
        report: &mut WalkReport,
        budget: &mut usize,
    ) -> Option<Stage> {
        let WalkState { walk, list, .. } = state;
        let is_reading = matches!(walk.action, Action::Browse | Action::Tally);
        let ending = Some(if is_reading { Stage::Done } else { Stage::Changed });
        // A list that has taken the place of a deleted one holds only messages past the walk's end.
        if state.destination.is_some() && self.queues.get(*list).is_none() {
            return ending;
        }
        let needs_bodies = walk.action != Action::Delete || walk.pick != Pick::default();
        let filter = Filter { selector: walk.pick.selector.clone(), not_from: None };
        let mut deleted = Vec::new();
        let is_over = loop {
            if *budget == 0 || (!is_reading && self.moves.must_wait(*list)) {
                break false;
            }
            *budget -= 1;
            let skipped = walk.skip.min(SKIPS_PER_STEP);
            let next = self.store.entries_from(*list, walk.from).nth(skipped as usize);
            let Some(entry) = next.filter(|entry| entry.seq() < state.end) else { break true };
            (walk.from, walk.skip) = (entry.seq(), walk.skip - skipped);
            if walk.skip > 0 {
                continue;
            }
            let is_late = report.examined > 0 && self.now.mono_ms > state.deadline_ms;
            if report.count >= walk.limit || state.browsed_bytes > BROWSED_BYTES_MAX || is_late {
                report.next = Some(entry.seq());
                break true;
            }
            let is_free = entry.is_undelivered();
            // A held entry is on its way in or out, in a unit that is not yet committed.
            if entry.state() == EntryState::Held {
            } else if needs_bodies {
                let Some(message) = state.read_ahead.fetch_in_order(&mut self.store, *list, entry, |_| true) else {
                    break false;
                };
                *budget = budget.saturating_sub(filter.cost(&message));
                if filter.accepts(&message, entry.redeliveries()) && walk.pick.names(&message) {
                    state.browsed_bytes += if walk.action == Action::Browse { entry.size().into() } else { 0 };
                    *budget = budget.saturating_sub(COPY_COST);
                    let has_acted = self.act(&walk.action, *list, entry, message, report, &mut deleted);
                    *(if has_acted { &mut report.count } else { &mut report.left }) += 1;
                }
            } else {
                deleted.extend(is_free.then_some(entry.seq()));
                *(if is_free { &mut report.count } else { &mut report.left }) += 1;
            }
            report.examined += 1;
            walk.from += 1;
        };
        if let Some(key) = state.destination.filter(|_| !deleted.is_empty()) {
            self.destinations[key].counters.dequeued += self.store.remove(*list, &deleted) as u64;
        }
        self.queues.get_mut(*list).into_iter().for_each(|queue| queue.trim_owed(&self.store));
        ending.filter(|_| is_over)
    }

    /// Returns whether it could.
    fn act(
        &mut self,
        action: &Action,
        list: ListId,
        entry: Entry,
        message: Message,
        report: &mut WalkReport,
        deleted: &mut Vec<Seq>,
    ) -> bool {
        match action {
            Action::Browse => report.messages.push((entry, message)),
            Action::Tally => {
                let Some(group) = DeadLetterGroup::of(&message) else { return false };
                let has_place = report.groups.len() < GROUPS_MAX || report.groups.contains_key(&group);
                *report.groups.entry(if has_place { group } else { DeadLetterGroup::default() }).or_default() += 1;
            }
            Action::Copy(_) if !self.store.room().persistent => return false,
            Action::Copy(target) => self.moves.route(fresh(Draft::forward(&message, target))),
            _ if !entry.is_undelivered() => return false,
            Action::Delete => deleted.push(entry.seq()),
            Action::Move(target) => self.move_out(list, entry.seq(), fresh(Draft::forward(&message, target))),
            Action::Retry => {
                return revived(&message).map(|copy| self.move_out(list, entry.seq(), fresh(copy))).is_some();
            }
        }
        true
    }

    fn move_out(&mut self, list: ListId, seq: Seq, copy: Message) {
        let queue = &mut self.queues[list];
        queue.discards.moving += 1;
        queue.destination.into_iter().for_each(|key| self.destinations[key].counters.dequeued += 1);
        self.store.set_taken(list, seq, true);
        self.moves.route(copy);
        self.moves.remove(list, seq);
    }
}
