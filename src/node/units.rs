//! Coordinates units: the one mechanism behind transactions, fan-out and moves to a dead-letter queue.
//!
//! | When every shard has said | The coordinator                                              |
//! |---------------------------|--------------------------------------------------------------|
//! | `Logged`                  | has each show its part, and confirms: the unit is committed  |
//! | `Drained`                 | confirms only now, if the unit decides a staged transaction  |
//! | `Noted`                   | lets each reclaim its part                                   |
//!
//! The coordinator logs nothing. A unit is committed exactly when all its parts are durable, which recovery can see.

use foldhash::HashMap;

use super::Node;
use crate::message::Message;
use crate::shard::{Answer, Chore, Event, Part, PartProgress, Request, Ticket, Unit};
use crate::store::{ShardSet, UnitId};

/// Who hears that a unit is committed.
pub(super) enum Client {
    Connection(Ticket),
    Shard(Chore),
    Nobody,
}

pub(super) struct Units {
    last: UnitId,
    open: HashMap<UnitId, Progress>,
}

struct Progress {
    shards: ShardSet,
    is_stored: bool,
    client: Client,
    /// How many shards have yet to report each step.
    unlogged: usize,
    undrained: usize,
    unnoted: usize,
}

impl Units {
    pub fn new(epoch: u32, core: usize) -> Self {
        Self { last: UnitId { epoch, core: core as u16, number: 0 }, open: HashMap::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }
}

impl Node {
    /// Sends messages that the broker has made, in one unit with a part on this core's shard.
    pub(super) fn forward(&mut self, messages: Vec<Message>, own_part: Option<Part>, client: Client) {
        let mut unit = Unit::default();
        if let Some(part) = own_part {
            unit.is_stored = !part.removals.is_empty();
            *unit.part(self.core) = part;
        }
        for message in messages {
            match self.context.router.route(message, &self.context.views) {
                Ok(sends) => sends.into_iter().for_each(|send| unit.send(send, self.outgoing.len())),
                Err(error) => tracing::warn!("a message from the broker has nowhere to go: {error}"),
            }
        }
        self.start_move(unit, client);
    }

    pub(super) fn start_unit(&mut self, Unit { parts, is_stored }: Unit, client: Client) {
        if parts.is_empty() {
            return self.confirm_unit(client);
        }
        self.units.last.number += 1;
        let unit = self.units.last;
        let shards = parts.iter().map(|(shard, _)| ShardSet::single(*shard)).fold(ShardSet::EMPTY, ShardSet::union);
        let undrained = parts.iter().filter(|(_, part)| part.branch.is_some()).count();
        let unnoted = if is_stored { parts.len() } else { 0 };
        self.units.open.insert(unit, Progress { shards, is_stored, client, unlogged: parts.len(), undrained, unnoted });
        for (shard, part) in parts {
            self.request(
                shard,
                Request::LogPart { unit, shards: is_stored.then(|| Box::new(shards)), part: Box::new(part) },
            );
        }
    }

    pub(super) fn advance_unit(&mut self, unit: UnitId, step: PartProgress) {
        let progress = self.units.open.get_mut(&unit).expect("a shard reports only on an open unit");
        let awaited = match step {
            PartProgress::Logged => &mut progress.unlogged,
            PartProgress::Drained => &mut progress.undrained,
            PartProgress::Noted => &mut progress.unnoted,
        };
        *awaited -= 1;
        if *awaited > 0 {
            return;
        }
        let stored_on = if progress.is_stored { progress.shards } else { ShardSet::EMPTY };
        let is_visible = progress.unlogged == 0 && progress.undrained == 0;
        let client = if is_visible { std::mem::replace(&mut progress.client, Client::Nobody) } else { Client::Nobody };
        if is_visible && progress.unnoted == 0 {
            self.units.open.remove(&unit);
        }
        for shard in stored_on.iter() {
            match step {
                PartProgress::Logged => self.request(shard, Request::CommitPart(unit)),
                PartProgress::Noted => self.request(shard, Request::ReleasePart(unit)),
                PartProgress::Drained => {}
            }
        }
        self.confirm_unit(client);
    }

    fn confirm_unit(&mut self, client: Client) {
        match client {
            Client::Connection(ticket) => self.tell(ticket.connection, Event::Done(ticket.number, Answer::Done)),
            Client::Shard(chore) => self.finish_chore(chore),
            Client::Nobody => {}
        }
    }
}
