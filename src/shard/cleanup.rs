//! Removes destinations and durable subscriptions that nobody uses any more.
//!
//! Timers find them, so idle ones cost nothing in between. A send cannot be lost to a removal: it either comes first
//! and keeps the destination, or comes later and creates it again.

use std::collections::BTreeSet;
use std::time::Duration;

use super::destination::DestinationKey;
use super::{Shard, Timer};
use crate::store::ListId;

/// The durable subscriptions that have no subscriber. They share one timer, because a timer cannot be cancelled and an
/// application may subscribe anew for each message.
#[derive(Default)]
pub(super) struct Offline {
    /// With the monotonic time since when.
    by_age: BTreeSet<(u64, ListId)>,
    is_armed: bool,
}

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
        if self.config.cleanup.offline_durable_timeout.is_some() {
            self.subscriptions[list].offline_since_ms = self.now.mono_ms;
            self.offline.by_age.insert((self.now.mono_ms, list));
            self.arm_durable_expiry();
        }
    }

    /// Its subscriber is back, or it is being deleted.
    pub(super) fn unwatch_offline_durable(&mut self, list: ListId) {
        self.offline.by_age.remove(&(self.subscriptions[list].offline_since_ms, list));
    }

    /// The subscription that has been offline longest, and when it may go.
    fn next_durable_expiry(&self) -> Option<(ListId, u64)> {
        let (&(since_ms, list), cleanup) = (self.offline.by_age.first()?, &self.config.cleanup);
        let over_ms = since_ms + cleanup.offline_durable_timeout?.as_millis() as u64;
        Some((list, check_at_or_after(over_ms, cleanup.offline_durable_check_period)))
    }

    fn arm_durable_expiry(&mut self) {
        if let Some((_, time_ms)) = self.next_durable_expiry()
            && !std::mem::replace(&mut self.offline.is_armed, true)
        {
            self.timers.insert(time_ms, Timer::ExpireDurable);
        }
    }

    pub(super) fn expire_durable(&mut self) {
        if let Some((list, _)) = self.next_durable_expiry().filter(|&(_, time_ms)| time_ms <= self.now.mono_ms) {
            let (subscription, discarded) = (&self.subscriptions[list].durable, self.store.len(list));
            tracing::info!(?subscription, discarded, "removing a durable subscription that was offline too long");
            self.delete_subscription(list);
        }
        self.offline.is_armed = false;
        self.arm_durable_expiry();
    }
}
