//! Decides what becomes of a discarded message: another try later, a dead letter, or nothing.

use super::advisory::About;
use super::discard::Reason;
use super::{Send, SendKind, Shard};
use crate::config::{DeadLetters, Redelivery};
use crate::message::schedule::{self, REDELIVERY_DELAY};
use crate::message::{Destination, Draft, Field, Message, Value};
use crate::store::{Entry, ListId};

enum Fate {
    Retry { delay_ms: u64 },
    DeadLetter(Destination),
    Dropped,
}

impl Shard {
    /// Returns whether the message moves elsewhere. If not, it is gone.
    pub(super) fn bury(&mut self, list: ListId, entry: Entry, message: &Message, reason: &Reason) -> bool {
        let key = self.source_of(list, message);
        let (source, policy) = match self.destinations.get_mut(key) {
            Some(state) => (state.name.clone(), state.policy.clone()),
            None => (message.destination().first_part(), self.queues[list].policy.clone()),
        };
        let fate = self.fate(list, entry, message, reason, &source, &policy.dead_letters);
        let is_moving = !matches!(fate, Fate::Dropped);
        self.count_discard(key, reason, is_moving);
        match reason {
            Reason::Expired => self.advise_message(About::Expired, key, message),
            Reason::Evicted => self.advise_message(About::Discarded(list), key, message),
            Reason::Poisoned(_) => {}
        }
        match fate {
            Fate::Dropped => _ = self.store.remove(list, &[entry.seq()]),
            Fate::Retry { delay_ms } => {
                let due_ms = self.now.wall_ms + delay_ms;
                let copy = Draft::copy_of(message)
                    .clear(Field::Transaction)
                    .redeliveries(entry.redeliveries().saturating_add(1))
                    .property(REDELIVERY_DELAY, Value::Long(delay_ms as i64));
                let job = schedule::with_job_id(copy, message.id(), due_ms).build();
                self.moves.keep(Send::new(source, job, SendKind::Job { due_ms, repeats: false }));
            }
            Fate::DeadLetter(target) => {
                self.moves.route(self.dead_letter(message, reason, &target, &policy.dead_letters));
                self.advise_message(About::DeadLettered, key, message);
            }
        }
        if is_moving {
            self.queues[list].discards.moving += 1;
            self.moves.remove(list, entry.seq());
        }
        is_moving
    }

    fn fate(
        &mut self,
        list: ListId,
        entry: Entry,
        message: &Message,
        reason: &Reason,
        source: &Destination,
        rules: &DeadLetters,
    ) -> Fate {
        let config = self.config.clone();
        let is_expired = matches!(reason, Reason::Expired);
        if let Some(redelivery) = config.plugins.redelivery.as_ref().filter(|_| matches!(reason, Reason::Poisoned(_)))
            && let Some(fate) = self.redelivery_fate(redelivery, entry, source)
        {
            return fate;
        }
        let durable = self.subscriptions.get(list).and_then(|subscription| subscription.durable.as_ref());
        let target = rules.target(source, durable.map(|name| (name.client_id.as_str(), name.name.as_str())));
        let Some(target) = target.filter(|_| rules.keeps(message.is_persistent(), is_expired)) else {
            return Fate::Dropped;
        };

        let came_from = message.original_destination().map(|original| original.first_part());
        let own_target =
            came_from.and_then(|original| config.policy_for(&original).dead_letters.target(&original, None));
        if target == *source || own_target.as_ref() == Some(source) {
            // It is a dead letter already. It stays one if it is poisoned again, but it may expire.
            return if is_expired || source.kind().is_topic() {
                Fate::Dropped
            } else {
                Fate::DeadLetter(source.clone())
            };
        }
        match &config.plugins.discard_dead_letters {
            Some(plugin) if plugin.drops(source) => {
                self.dropped_count += 1;
                if plugin.report_interval.is_some_and(|interval| self.dropped_count.is_multiple_of(interval.into())) {
                    tracing::info!(
                        shard = self.index,
                        total = self.dropped_count,
                        "dead letters are being discarded, as configured"
                    );
                }
                Fate::Dropped
            }
            _ => Fate::DeadLetter(target),
        }
    }

    /// `None` leaves the message to its dead-letter strategy.
    fn redelivery_fate(&mut self, plugin: &Redelivery, entry: Entry, source: &Destination) -> Option<Fate> {
        let Some(policy) = plugin.policy_for(source) else {
            return (!plugin.dead_letter_without_policy).then_some(Fate::Dropped);
        };
        match policy.delay_after(entry.redeliveries().into(), self.random.f64()) {
            Some(delay) => Some(Fate::Retry { delay_ms: delay.as_millis() as u64 }),
            None => (!plugin.dead_letter_when_exhausted).then_some(Fate::Dropped),
        }
    }

    fn dead_letter(&self, message: &Message, reason: &Reason, target: &Destination, rules: &DeadLetters) -> Message {
        let mut letter = Draft::copy_of(message).redeliveries(0);
        if message.destination().first_part() == *target {
            return letter.build();
        }
        let cause = match reason {
            Reason::Poisoned(cause) => cause.to_string(),
            Reason::Expired => format!("java.lang.Throwable: Message Expired. Expiration:{}", message.expiration_ms()),
            Reason::Evicted => "java.lang.Throwable: TopicSubDiscard. The subscriber was over its pending limit".into(),
        };
        letter = letter
            .destination(target)
            .encoded(Field::OriginalDestination, message.field(Field::Destination))
            .encoded(Field::OriginalTransaction, message.field(Field::Transaction))
            .clear(Field::Transaction)
            .persistent(true)
            .expiration_ms(rules.expiration.map_or(0, |ttl| self.now.wall_ms + ttl.as_millis() as u64))
            .text_property("dlqDeliveryFailureCause", &cause);
        if rules.expiration.is_none() && message.property("originalExpiration").is_none() {
            letter = letter.property("originalExpiration", Value::Long(message.expiration_ms() as i64));
        }
        if !message.is_persistent() {
            letter = letter.text_property("originalDeliveryMode", "NON_PERSISTENT");
        }
        letter.build()
    }
}
