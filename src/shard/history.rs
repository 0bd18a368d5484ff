//! What a topic keeps, in memory, for retroactive consumers.

use std::collections::VecDeque;

use super::Shard;
use super::destination::DestinationKey;
use crate::config::Recovery;
use crate::message::{Draft, Message, Value};
use crate::store::{ListId, Put};

const RETAIN: &str = "ActiveMQ.Retain";
const RETAINED: &str = "ActiveMQ.Retained";

#[derive(Default)]
pub(super) struct History {
    retained: Option<Message>,
    /// With the monotonic time at which each came.
    recent: VecDeque<(u64, Message)>,
    recent_bytes: u64,
}

impl History {
    fn trim(&mut self, recovery: Recovery, now_ms: u64) {
        while let Some((came_ms, oldest)) = self.recent.front() {
            let is_surplus = match recovery {
                Recovery::Retained => true,
                Recovery::LastImage => self.recent.len() > 1,
                Recovery::FixedCount(count) => self.recent.len() > count as usize,
                Recovery::FixedSize(bytes) => self.recent_bytes > bytes,
                Recovery::Timed(age) => now_ms - came_ms > age.as_millis() as u64,
            };
            if !is_surplus {
                break;
            }
            self.recent_bytes -= oldest.accounted_bytes();
            self.recent.pop_front();
        }
    }
}

impl Shard {
    #[inline]
    pub(super) fn record_history(&mut self, topic: DestinationKey, message: &Message) {
        let state = &mut self.destinations[topic];
        if message.property(RETAIN).is_some_and(Value::is_true) {
            let copy =
                || Draft::copy_of(message).without_properties(&[RETAIN]).property(RETAINED, Value::Bool(true)).build();
            // A retained message without a body takes the last one away.
            state.history.get_or_insert_default().retained = (!message.body().is_empty()).then(copy);
        } else if state.policy.recovery != Recovery::Retained {
            let history = state.history.get_or_insert_default();
            history.recent_bytes += message.accounted_bytes();
            history.recent.push_back((self.now.mono_ms, message.clone()));
            history.trim(state.policy.recovery, self.now.mono_ms);
        }
    }

    /// Fills a new subscription with what its topics remember.
    pub(super) fn replay_history(&mut self, list: ListId, is_retroactive: bool) {
        let subscription = &self.subscriptions[list];
        let mut messages = Vec::new();
        for &topic in &subscription.topics {
            let state = &mut self.destinations[topic];
            if let Some(history) = state.history.as_mut().filter(|_| is_retroactive || state.policy.always_retroactive)
            {
                history.trim(state.policy.recovery, self.now.mono_ms);
                let kept = history.retained.iter().chain(history.recent.iter().map(|(_, message)| message));
                messages.extend(kept.filter(|message| subscription.filter.accepts(message, 0)).cloned());
            }
        }
        let is_stored = subscription.durable.is_some() && self.config.persistent;
        for message in messages.iter().filter(|message| !message.is_expired(self.now.wall_ms)).collect::<Vec<_>>() {
            self.put(
                &[list],
                message,
                Put { persistent: is_stored && message.is_persistent(), ..super::stored::put_for(message) },
            );
        }
    }
}
