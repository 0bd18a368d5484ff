//! Removes destinations and durable subscriptions that nobody uses any more.
//!
//! Timers find them, so idle ones cost nothing in between. A send cannot be lost to a removal: it either comes first
//! and keeps the destination, or comes later and creates it again.

use std::time::Duration;

use super::destination::DestinationKey;
use super::{Lapse, Shard, Timer};
use crate::store::ListId;

/// The first of the checks, one every `period`, at or after `time_ms`.
fn check_at_or_after(time_ms: u64, period: Duration) -> u64 {
    time_ms.next_multiple_of((period.as_millis() as u64).max(1))
}

impl Shard {
    /// When a destination may go if it stays unused from `since_ms` on.
    fn collection_time_ms(&self, key: DestinationKey, since_ms: u64) -> Option<u64> {
        let state = &self.destinations[key];
        let idle_ms = since_ms + (state.policy.inactive_timeout_before_gc.as_millis() as u64).max(1);
        if state.name.kind().is_temporary() {
            return state.owner.is_none().then_some(idle_ms);
        }
        let period = self.config.cleanup.destination_purge_period.filter(|_| state.policy.gc_inactive_destinations)?;
        Some(check_at_or_after(idle_ms, period))
    }

    pub(super) fn watch_for_inactivity(&mut self, key: DestinationKey) {
        if let Some(time_ms) = self.collection_time_ms(key, self.destinations[key].active_ms) {
            self.timers.insert(time_ms, Timer::Collect(key));
        }
    }

    pub(super) fn collect(&mut self, key: DestinationKey) {
        if self.destinations.get_mut(key).is_none() {
            return;
        }
        let state = &self.destinations[key];
        let is_used = self.store.len(state.list) > 0 || self.consumer_count(key) > 0 || !state.producers.is_empty();
        // Nobody can read a temporary destination that a send made and no connection has claimed.
        if is_used && !state.name.kind().is_temporary() {
            self.destinations[key].active_ms = self.now.mono_ms;
        }
        let state = &self.destinations[key];
        if self.collection_time_ms(key, state.active_ms).is_some_and(|time_ms| time_ms <= self.now.mono_ms) {
            tracing::info!(destination = ?state.name, "removing an inactive destination");
            self.delete(key);
        } else {
            self.watch_for_inactivity(key);
        }
    }

    pub(super) fn watch_offline_durable(&mut self, list: ListId) {
        let cleanup = &self.config.cleanup;
        let lapses_ms = cleanup
            .offline_durable_timeout
            .map(|timeout| check_at_or_after(self.now.after(timeout), cleanup.offline_durable_check_period));
        self.lapses.set(Lapse::Durable(list), lapses_ms);
    }

    pub(super) fn expire_durable(&mut self, list: ListId) {
        let (subscription, discarded) = (&self.subscriptions[list].durable, self.store.len(list));
        tracing::info!(?subscription, discarded, "removing a durable subscription that was offline too long");
        self.delete_subscription(list);
    }
}
