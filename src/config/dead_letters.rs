//! Which undeliverable messages are kept, and where.

use std::time::Duration;

use super::check;
use super::declare::{choice, settings};
use crate::message::{Destination, DestinationKind};

settings! {
    pub struct DeadLetters {
        strategy: DeadLetterStrategy = DeadLetterStrategy::Shared(Destination::queue("ActiveMQ.DLQ"))
            => check::dead_letter_target,
        process_expired: bool = true,
        process_non_persistent: bool = false,
        /// The time to live of a dead letter. With `None` it never expires.
        expiration: Option<Duration> = None,
    }
}

choice! {
    pub enum DeadLetterStrategy {
        Shared(Destination) = "shared",
        Individual(IndividualDeadLetters) = "individual",
        Discard = "discard",
    }
}

settings! {
    /// Names a dead-letter destination after the one that the message was in.
    pub struct IndividualDeadLetters {
        queue_prefix: String = "ActiveMQ.DLQ.Queue.".into(),
        queue_suffix: String = String::new(),
        topic_prefix: String = "ActiveMQ.DLQ.Topic.".into(),
        topic_suffix: String = String::new(),
        /// When false, the dead letters go to a topic.
        use_queue_for_queue_messages: bool = true,
        use_queue_for_topic_messages: bool = true,
        destination_per_durable_subscriber: bool = false,
    }
}

impl DeadLetters {
    /// Whether such a message becomes a dead letter at all.
    pub fn keeps(&self, is_persistent: bool, is_expired: bool) -> bool {
        self.strategy != DeadLetterStrategy::Discard
            && (is_persistent || self.process_non_persistent)
            && (!is_expired || self.process_expired)
    }

    /// Where the dead letters of `source` go. `durable` is a durable subscription's client id and name.
    pub fn target(&self, source: &Destination, durable: Option<(&str, &str)>) -> Option<Destination> {
        match &self.strategy {
            DeadLetterStrategy::Shared(target) => Some(target.clone()),
            DeadLetterStrategy::Individual(individual) => Some(individual.target(source, durable)),
            DeadLetterStrategy::Discard => None,
        }
    }
}

impl IndividualDeadLetters {
    fn target(&self, source: &Destination, durable: Option<(&str, &str)>) -> Destination {
        let (prefix, suffix, use_queue) = if source.kind().is_topic() {
            (&self.topic_prefix, &self.topic_suffix, self.use_queue_for_topic_messages)
        } else {
            (&self.queue_prefix, &self.queue_suffix, self.use_queue_for_queue_messages)
        };
        let subscriber = durable.filter(|_| self.destination_per_durable_subscriber);
        let subscriber = subscriber.map(|(client_id, name)| format!(".{client_id}:{name}")).unwrap_or_default();
        let name = format!("{prefix}{}{subscriber}{suffix}", source.name());
        Destination::fitted(if use_queue { DestinationKind::Queue } else { DestinationKind::Topic }, &name)
    }
}
