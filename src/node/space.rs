//! Carries claims on disk space between the cores' allowances and the shards' stores, and holds the broker's own
//! messages back until they have space.

use std::collections::VecDeque;

use super::Node;
use super::mail::Letter;
use super::units::Client;
use crate::client::{Admission, Ask, Note};
use crate::shard::Unit;
use crate::store::{Claim, Purpose};

#[derive(Default)]
pub(super) struct Space {
    /// What this shard has yet to answer, with the core that asks.
    claims: Vec<(usize, Ask)>,
    moves: VecDeque<(Unit, Client)>,
}

impl Node {
    pub(super) fn handle_note(&mut self, core: usize, note: Note) {
        self.is_shard_due = true;
        match note {
            Note::Claim(ask) => self.space.claims.push((core, ask)),
            Note::Unclaim(bytes) => self.shard.unclaim(bytes),
        }
    }

    pub(super) fn handle_space_answer(&mut self, shard: usize, ask: Ask, is_granted: bool) {
        self.context.allowances.handle_answer(shard, ask, is_granted, self.context.now.mono_ms);
        self.wake_held_back();
    }

    pub(super) fn wake_held_back(&mut self) {
        self.guests.wake_all();
        std::mem::take(&mut self.held_back).into_iter().for_each(|slot| self.mark_unflushed(slot));
    }

    /// Comes first in a turn, so that the store starts to get what is lacking in the same one.
    #[inline]
    pub(super) fn answer_claims(&mut self) {
        for (core, ask) in std::mem::take(&mut self.space.claims) {
            let (bytes, purpose) = ask.terms();
            match self.shard.claim(bytes, purpose) {
                Claim::Pending => self.space.claims.push((core, ask)),
                claim => self.post(core, Letter::SpaceAnswer(self.core, ask, claim == Claim::Granted)),
            }
        }
        if self.context.allowances.review(self.context.now.mono_ms) {
            self.wake_held_back();
        }
        self.start_moves();
    }

    /// Comes last in a turn, behind the sends that spent the space.
    #[inline]
    pub(super) fn post_notes(&mut self) {
        for (shard, note) in self.context.allowances.take_notes() {
            // Other work may have waited for its turn to ask for a grant.
            if matches!(note, Note::Unclaim(_)) {
                self.is_shard_due = true;
                self.wake_held_back();
            }
            self.post(shard, Letter::Space(self.core, note));
        }
    }

    /// Starts a unit of the broker's own messages, behind those that still wait for space.
    pub(super) fn start_move(&mut self, unit: Unit, client: Client) {
        if !unit.is_stored || !self.context.config.persistent {
            return self.start_unit(unit, client);
        }
        self.space.moves.push_back((unit, client));
        self.start_moves();
    }

    #[inline]
    fn start_moves(&mut self) {
        while let Some((unit, _)) = self.space.moves.front() {
            let sends = unit.parts.iter().flat_map(|(_, part)| &part.sends);
            match self.context.allowances.admit(sends, Purpose::Move) {
                Admission::Admitted => {
                    let (unit, client) = self.space.moves.pop_front().expect("it was just seen");
                    self.start_unit(unit, client);
                }
                Admission::Soon => return,
                Admission::Refused(_) => return self.defer_moves(),
            }
        }
    }

    /// The originals stay where they are in the meantime, so a stop may abandon the moves.
    fn defer_moves(&mut self) {
        for (_, client) in &self.space.moves {
            if let Client::Shard(chore) = *client {
                self.is_shard_due |= self.shard.defer_move(chore);
            }
        }
        if self.is_stopping {
            self.space.moves.clear();
        }
    }
}
