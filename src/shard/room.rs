//! Tells every core when this shard, or one of its destinations, has no room. Connections hold the producers back.

use super::destination::DestinationKey;
use super::{Held, Notice, Shard, ViewChange};
use crate::message::Message;
use crate::store::{Claim, Purpose, Room, Stored};

/// When the store is nearly full, or nothing more can be spilled to disk, a destination with less than this waiting still flows.
const FLOWING_BYTES_MAX: u64 = 256 << 10;

pub(super) struct RoomState {
    pub published: Room,
    full: Vec<DestinationKey>,
}

impl Default for RoomState {
    fn default() -> Self {
        Self { published: Room { persistent: true, spill: true }, full: Vec::new() }
    }
}

impl Shard {
    pub fn claim(&mut self, bytes: u64, purpose: Purpose) -> Claim {
        self.store.claim(bytes, purpose)
    }

    pub fn unclaim(&mut self, bytes: u64) {
        self.store.unclaim(bytes);
    }

    pub fn note_stored(&mut self, shard: usize, stored: Stored) {
        if shard != self.index {
            self.store.note_stored_elsewhere(shard, stored);
        }
    }

    #[inline]
    pub(super) fn check_full(&mut self, key: DestinationKey, message: &Message) {
        if self.destinations[key].held.is_none()
            && let Some((held, cause)) = self.why_full(key)
        {
            tracing::warn!(destination = ?self.destinations[key].name, "holding producers back: {cause}");
            self.set_held(key, Some(held));
            self.advise_full(key, message);
        }
    }

    #[inline]
    fn why_full(&self, key: DestinationKey) -> Option<(Held, &'static str)> {
        let (state, store) = (&self.destinations[key], &self.store);
        let policy = &state.policy;
        let limit = policy.memory_limit_bytes.filter(|_| policy.keep_in_memory && policy.producer_flow_control);
        // No consumer can take a topic's retained message away.
        let lists = || state.subscriptions.iter().copied().chain((!state.name.kind().is_topic()).then_some(state.list));
        if limit.is_some_and(|limit| lists().any(|list| store.bytes(list) >= limit)) {
            return Some((Held::All, "the destination is at its memory limit"));
        }
        if !self.room.published.spill && lists().any(|list| store.transient_bytes(list) > FLOWING_BYTES_MAX) {
            return Some((Held::All, "there is no more disk for non-persistent messages"));
        }
        let is_hoarding = |list| store.bytes(list) - store.transient_bytes(list) > FLOWING_BYTES_MAX;
        (store.is_nearly_full() && lists().any(is_hoarding))
            .then_some((Held::Persistent, "it has a backlog, and the store is nearly at its limit"))
    }

    pub(super) fn set_held(&mut self, key: DestinationKey, held: Option<Held>) {
        let state = &mut self.destinations[key];
        let before = std::mem::replace(&mut state.held, held);
        if before != held {
            self.out.notices.push(Notice::View(ViewChange::Full(state.name.clone(), held), None));
            match (before, held) {
                (None, _) => self.room.full.push(key),
                (_, None) => self.room.full.retain(|&other| other != key),
                _ => {}
            }
        }
    }

    #[inline]
    pub(super) fn publish_stored(&mut self) {
        if let Some(stored) = self.store.take_stored_news(self.shard_count) {
            self.out.notices.push(Notice::View(ViewChange::Stored(self.index, stored), None));
        }
    }

    #[inline]
    pub(super) fn review_room(&mut self) {
        self.publish_stored();
        let mut room = self.store.room();
        room.persistent &= !self.branches.has_deferred();
        let before = std::mem::replace(&mut self.room.published, room);
        if before != room {
            self.out.notices.push(Notice::View(ViewChange::Room(self.index, room), None));
        }
        match (before.persistent, room.persistent) {
            (true, false) => tracing::warn!(
                shard = self.index,
                "holding persistent sends back: the store is at its limit or the disk is full"
            ),
            (false, true) => tracing::info!(shard = self.index, "the store has room again"),
            _ => {}
        }
        for index in (0..self.room.full.len()).rev() {
            let key = self.room.full[index];
            self.set_held(key, self.why_full(key).map(|(held, _)| held));
        }
    }
}
