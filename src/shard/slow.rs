//! Finds consumers that do not keep up, for the advisory and the policies that abort them.

use std::time::Duration;

use super::consumer::{Consumer, ConsumerSlot};
use super::{ConsumerEvent, Shard, Timer};
use crate::config::SlowWhen;
use crate::store::ListId;

/// How often a consumer is looked at if only the advisory is wanted.
const ADVISORY_PERIOD: Duration = Duration::from_millis(100);

/// All times are on the monotonic clock.
pub struct Pace {
    progress_ms: u64,
    slow_since_ms: Option<u64>,
    slow_count: u32,
    is_advised: bool,
}

impl Pace {
    pub fn new(now_ms: u64) -> Self {
        Self { progress_ms: now_ms, slow_since_ms: None, slow_count: 0, is_advised: false }
    }

    #[inline]
    pub fn note_progress(&mut self, now_ms: u64) {
        self.progress_ms = now_ms;
    }
}

impl Shard {
    pub(super) fn watch_pace(&mut self, slot: ConsumerSlot) {
        let spec = &self.consumers[slot].spec;
        let policy = self.config.policy_for(&spec.name);
        let advisory_period = policy.advisories.slow_consumers.then_some(ADVISORY_PERIOD);
        let period = policy.abort_slow_consumers.as_ref().map(|abort| abort.check_period).or(advisory_period);
        if let Some(period) = period.filter(|_| !spec.options.is_browser) {
            self.timers.insert(self.now.after(period).max(self.now.mono_ms + 1), Timer::CheckSlow(slot));
        }
    }

    /// One whose socket takes no more may have credit left. It is behind once what waits would have used that up.
    pub(super) fn is_behind(&self, consumer: &Consumer) -> bool {
        let mut waiting = 0;
        let overflows = |&list: &ListId| {
            waiting += self.undelivered(list);
            waiting > consumer.credit.into() || consumer.credit == 0
        };
        !consumer.has_credit() && !consumer.flights.is_empty() && consumer.starved.iter().any(overflows)
    }

    pub(super) fn check_slow(&mut self, slot: ConsumerSlot) {
        let Some(spec) = self.consumers.get_mut(slot).map(|consumer| consumer.spec.clone()) else { return };
        let policy = self.config.policy_for(&spec.name).clone();
        let is_behind = self.is_behind(&self.consumers[slot]);
        let was_advised = std::mem::replace(&mut self.consumers[slot].pace.is_advised, is_behind);
        if policy.advisories.slow_consumers && is_behind && !was_advised {
            self.advise_slow(&spec);
        }

        if let Some(abort) = &policy.abort_slow_consumers {
            let consumer = &mut self.consumers[slot];
            let (pace, now_ms) = (&mut consumer.pace, self.now.mono_ms);
            let is_slow = match &abort.slow_when {
                SlowWhen::PrefetchFull => is_behind,
                // One that reads several shards may be busy on another.
                SlowWhen::NoAck(rule)
                    if (rule.ignore_idle_consumers || consumer.is_spread) && consumer.flights.is_empty() =>
                {
                    pace.note_progress(now_ms);
                    false
                }
                SlowWhen::NoAck(rule) => now_ms - pace.progress_ms > rule.max_time_since_last_ack.as_millis() as u64,
            };
            pace.slow_since_ms = is_slow.then(|| pace.slow_since_ms.unwrap_or(now_ms));
            pace.slow_count += u32::from(is_slow);
            let has_lasted = |(since_ms, max): (u64, Duration)| now_ms - since_ms >= max.as_millis() as u64;
            if pace.slow_since_ms.zip(abort.max_slow_duration).is_some_and(has_lasted)
                || (is_slow && abort.max_slow_count.is_some_and(|max| pace.slow_count >= max))
            {
                tracing::warn!(destination = ?spec.name, client_id = ?spec.client.client_id, "aborting a slow consumer");
                return consumer
                    .tell(ConsumerEvent::Aborted { with_connection: abort.abort_connection }, &mut self.out);
            }
        }
        self.watch_pace(slot);
    }
}
