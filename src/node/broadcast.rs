//! Carries a change of the views to every core, and tells its author when all have it.

use foldhash::HashMap;

use super::Node;
use super::mail::Letter;
use crate::shard::{Chore, Held, ViewChange};

/// For each change under way, how many cores have yet to take it.
pub(super) type Broadcasts = HashMap<Chore, usize>;

impl Node {
    pub(super) fn broadcast(&mut self, change: &ViewChange, chore: Option<Chore>) {
        let (core, core_count) = (self.core, self.core_count());
        self.broadcasts.extend(chore.map(|chore| (chore, core_count)));
        self.post_to_all(|| Letter::View(Box::new(change.clone()), chore.map(|chore| (core, chore))));
    }

    /// Publishes what the shard recovered, and returns whether all the others have too. Until then the shard must not
    /// run: an overdue job for a virtual topic would miss the queues that this core does not know of yet.
    pub(super) fn exchange_first_views(&mut self) -> bool {
        self.take_outbox();
        self.is_shard_due = false;
        self.unheard.is_empty()
    }

    pub(super) fn change_view(&mut self, change: ViewChange, author: Option<(usize, Chore)>) {
        // A shard's room is the last thing that it publishes at its start.
        if let ViewChange::Room(shard, _) = change {
            self.unheard.remove(shard);
        }
        let woken: Vec<usize> = match &change {
            ViewChange::TemporaryCreated(.., advisory) | ViewChange::TemporaryDeleted(_, advisory) => self
                .peers
                .iter_mut()
                .filter_map(|(slot, peer)| peer.connection.advise_temporary(advisory).then_some(slot))
                .collect(),
            ViewChange::Full(_, None | Some(Held::Persistent))
            | ViewChange::DurableSource(_, false)
            | ViewChange::Room(..) => {
                self.guests.wake_all();
                std::mem::take(&mut self.held_back).into_iter().collect()
            }
            ViewChange::Full(_, Some(Held::All))
            | ViewChange::Stored(..)
            | ViewChange::DurableSource(_, true)
            | ViewChange::VirtualQueue(..)
            | ViewChange::Exists(..) => Vec::new(),
        };
        woken.into_iter().for_each(|slot| self.mark_unflushed(slot));
        match change {
            ViewChange::Room(shard, _) => self.context.allowances.forget_refusals(shard),
            ViewChange::Stored(shard, stored) => {
                self.is_shard_due = true;
                self.shard.note_stored(shard, stored);
            }
            _ => {}
        }
        self.context.views.apply(change);
        author.into_iter().for_each(|(core, chore)| self.post(core, Letter::ViewTaken(chore)));
    }

    pub(super) fn count_view_taken(&mut self, chore: Chore) {
        let awaited = self.broadcasts.get_mut(&chore).expect("only a change under way is taken");
        *awaited -= 1;
        if *awaited == 0 {
            self.broadcasts.remove(&chore);
            self.finish_chore(chore);
        }
    }

    pub(super) fn finish_chore(&mut self, chore: Chore) {
        self.is_shard_due = true;
        self.shard.handle_finished(chore);
    }
}
