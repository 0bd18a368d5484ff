//! What a topic keeps for retroactive consumers.

use std::collections::VecDeque;

use super::destination::DestinationKey;
use super::retained::asks_to_be_retained;
use super::{ConsumerKey, Shard};
use crate::config::Recovery;
use crate::message::Message;
use crate::store::{ListId, Put};

#[derive(Default)]
pub(super) struct History {
    pub retained: Option<Message>,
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
    /// Returns whether the message is a retained one.
    #[inline]
    pub(super) fn record_history(&mut self, topic: DestinationKey, message: &Message) -> bool {
        let state = &mut self.destinations[topic];
        let retains = asks_to_be_retained(message);
        if retains {
            self.retain(topic, message);
        } else if state.policy.recovery != Recovery::Retained {
            let history = state.history.get_or_insert_default();
            history.recent_bytes += message.accounted_bytes();
            history.recent.push_back((self.now.mono_ms, message.clone()));
            history.trim(state.policy.recovery, self.now.mono_ms);
        }
        retains
    }

    pub(super) fn replay_history_for(&mut self, key: ConsumerKey) {
        if let Some(list) = self.consumers.find(key).and_then(|slot| self.consumers[slot].subscription) {
            self.replay_history(list, true);
        }
    }

    /// Fills a new subscription with what its topics remember.
    pub(super) fn replay_history(&mut self, list: ListId, is_retroactive: bool) {
        let subscription = &self.subscriptions[list];
        let mut messages = Vec::new();
        for &topic in &subscription.topics {
            let state = &mut self.destinations[topic];
            if !is_retroactive && !state.policy.always_retroactive {
                continue;
            }
            if let Some(loading) = self.loading.get_mut(&state.list) {
                loading.waiting.push(list);
            }
            if let Some(history) = &mut state.history {
                history.trim(state.policy.recovery, self.now.mono_ms);
                messages.extend(history.retained.iter().chain(history.recent.iter().map(|(_, it)| it)).cloned());
            }
        }
        messages.iter().for_each(|message| self.put_remembered(list, message));
    }

    pub(super) fn put_remembered(&mut self, list: ListId, message: &Message) {
        let subscription = &self.subscriptions[list];
        let is_stored = subscription.durable.is_some() && self.config.persistent;
        if subscription.filter.accepts(message, 0) && !message.is_expired(self.now.wall_ms) {
            self.put(
                &[list],
                message,
                Put { persistent: is_stored && message.is_persistent(), ..super::stored::put_for(message) },
            );
        }
    }
}
