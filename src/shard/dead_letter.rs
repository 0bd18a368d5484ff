//! Decides what becomes of a discarded message: another try later, a dead letter, or nothing. Only this file knows
//! what a dead letter looks like.

use super::advisory::About;
use super::discard::Reason;
use super::{Send, SendKind, Shard};
use crate::config::{DeadLetters, Redelivery};
use crate::message::schedule::{self, REDELIVERY_DELAY};
use crate::message::{Destination, Draft, Field, Message, Value};
use crate::store::{Entry, ListId};

const CAUSE: &str = "dlqDeliveryFailureCause";
const ORIGINAL_EXPIRATION: &str = "originalExpiration";
/// Applications pass dead letters on and expect them unchanged, so a client may send a message that looks like one.
/// This marks it if the client could not have written to the origin that it names.
const UNVERIFIED: &str = "originalDestinationUnverified";
/// Only a waiting job has it. The topic's other subscribers must not get the message again.
const RETRY_SUBSCRIPTION: &str = "ringmq.RetrySubscription";
/// How much of a cause tells one group from another.
const CAUSE_CHARS_MAX: usize = 200;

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
                let mut copy = Draft::copy_of(message)
                    .clear(Field::Transaction)
                    .redeliveries(entry.redeliveries().saturating_add(1))
                    .property(REDELIVERY_DELAY, Value::Long(delay_ms as i64));
                if let Some(name) = self.durable_name(list) {
                    copy = copy.property(RETRY_SUBSCRIPTION, Value::Long(name.stable_hash() as i64));
                }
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
        let durable = self.durable_name(list);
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
            .without_properties(&[UNVERIFIED])
            .text_property(CAUSE, &cause);
        if rules.expiration.is_none() && message.property(ORIGINAL_EXPIRATION).is_none() {
            letter = letter.property(ORIGINAL_EXPIRATION, Value::Long(message.expiration_ms() as i64));
        }
        if !message.is_persistent() {
            letter = letter.text_property("originalDeliveryMode", "NON_PERSISTENT");
        }
        letter.build()
    }
}

/// A second try goes back to its own queue or subscription, not through the routes that first brought it there.
pub(super) fn retry(target: Destination, message: Message) -> Send {
    let Some(Value::Long(subscription)) = message.property(RETRY_SUBSCRIPTION) else {
        return Send::new(target, message, SendKind::Plain);
    };
    let message = Draft::copy_of(&message).without_properties(&[RETRY_SUBSCRIPTION]).build();
    Send::new(target, message, SendKind::Retry(subscription as u64))
}

/// Where an operator's retry goes. `None` for a message that is no dead letter, or is marked as unverified.
#[inline]
pub fn origin_of(letter: &Message) -> Option<Destination> {
    let origin = letter.original_destination()?;
    (letter.property(CAUSE).is_some() && letter.property(UNVERIFIED).is_none()).then(|| origin.first_part())
}

pub fn mark_unverified(letter: &Message) -> Message {
    Draft::copy_of(letter).property(UNVERIFIED, Value::Bool(true)).build()
}

/// The message as it was before it became a dead letter, but for its expiry.
pub(super) fn revived(letter: &Message) -> Option<Draft<'_>> {
    let origin = origin_of(letter)?;
    let draft = Draft::copy_of(letter).destination(&origin).clear(Field::OriginalDestination).expiration_ms(0);
    // A temporary destination may be gone, and the message would go with it.
    (!origin.kind().is_temporary()).then(|| draft.without_properties(&[CAUSE, ORIGINAL_EXPIRATION]))
}

/// Dead letters that came from one destination for one reason.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeadLetterGroup {
    pub origin: String,
    pub cause: String,
}

impl DeadLetterGroup {
    /// Numbers, and the client's dump of its redelivery policy, differ between letters that have the same cause.
    pub fn of(message: &Message) -> Option<Self> {
        let (text, origin) = (message.property(CAUSE).and_then(Value::as_text)?.to_str(), origin_of(message)?);
        let (before, after) = text.split_once(":RedeliveryPolicy {").unwrap_or((&text, ""));
        let after = after.split_once('}').map_or("", |(_, after)| after.trim_end_matches(", cause:null"));
        let mut cause = String::new();
        for char in
            before.trim_start_matches("java.lang.Throwable: ").chars().chain(after.chars()).take(CAUSE_CHARS_MAX)
        {
            if !(char.is_ascii_digit() && cause.ends_with('#')) {
                cause.push(if char.is_ascii_digit() { '#' } else { char });
            }
        }
        Some(Self { origin: origin.to_string(), cause: cause.split_whitespace().collect::<Vec<_>>().join(" ") })
    }
}
