//! Tells every core when this shard, or one of its destinations, has no room. Connections hold the producers back.

use super::destination::DestinationKey;
use super::{Notice, Shard, ViewChange};
use crate::message::Message;
use crate::store::{Claim, Purpose, Room};

/// When nothing more can be spilled to disk, a destination with less than this waiting still flows.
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

    #[inline]
    pub(super) fn check_full(&mut self, key: DestinationKey, message: &Message) {
        if !self.destinations[key].is_full
            && let Some(cause) = self.why_full(key)
        {
            tracing::warn!(destination = ?self.destinations[key].name, "holding producers back: {cause}");
            self.set_full(key, true);
            self.advise_full(key, message);
        }
    }

    #[inline]
    fn why_full(&self, key: DestinationKey) -> Option<&'static str> {
        let state = &self.destinations[key];
        let policy = &state.policy;
        let limit = policy.memory_limit_bytes.filter(|_| policy.keep_in_memory && policy.producer_flow_control);
        if limit.is_none() && self.room.published.spill {
            return None;
        }
        // No consumer can take a topic's retained message away.
        let lists = || state.subscriptions.iter().copied().chain((!state.name.kind().is_topic()).then_some(state.list));
        if limit.is_some_and(|limit| lists().any(|list| self.store.bytes(list) >= limit)) {
            return Some("the destination is at its memory limit");
        }
        let is_hoarding =
            !self.room.published.spill && lists().any(|list| self.store.transient_bytes(list) > FLOWING_BYTES_MAX);
        is_hoarding.then_some("there is no more disk for non-persistent messages")
    }

    pub(super) fn set_full(&mut self, key: DestinationKey, is_full: bool) {
        let state = &mut self.destinations[key];
        if std::mem::replace(&mut state.is_full, is_full) != is_full {
            self.out.notices.push(Notice::View(ViewChange::Full(state.name.clone(), is_full), None));
            if is_full { self.room.full.push(key) } else { self.room.full.retain(|&other| other != key) }
        }
    }

    #[inline]
    pub(super) fn review_room(&mut self) {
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
            if self.why_full(self.room.full[index]).is_none() {
                self.set_full(self.room.full[index], false);
            }
        }
    }
}
