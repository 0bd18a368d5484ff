//! Keeps an advisory from showing a message to a user who may not read that message's destination.

use std::collections::BTreeSet;

use super::rights::Permit;
use crate::config::Config;
use crate::message::{Destination, DestinationKind, Draft, Message, Value};
use crate::security::Right;
use crate::shard::{ADVISORY_PREFIX, ADVISORY_TYPE};

/// This advisory is the client's message itself. The others in [`MESSAGE_EVENTS`] carry it.
const NO_CONSUMER: &str = "NoConsumer";
const MESSAGE_EVENTS: [&str; 7] = [
    "MessageDelivered",
    "MessageDispatched",
    "MessageConsumed",
    "MessageDiscarded",
    "MessageDLQd",
    "Expired",
    NO_CONSUMER,
];

impl Permit {
    /// Empties an advisory that would show too much.
    #[inline]
    pub fn screen(&self, message: &mut Message, own_temporaries: &BTreeSet<Destination>) {
        let topic = message.destination();
        if topic.kind != DestinationKind::Topic || !topic.name.0.starts_with(ADVISORY_PREFIX.as_bytes()) {
            return;
        }
        let topic = topic.to_destination();
        let may_read = |source: Destination| {
            self.grants.allow(Right::Read, &source)
                && (!source.kind().is_temporary() || own_temporaries.contains(&source))
        };
        if !source_shown_by(message, &topic).is_none_or(may_read) {
            *message = Draft::new(&topic).id(message.id()).jms_type(ADVISORY_TYPE).build();
        }
    }
}

fn source_shown_by(advisory: &Message, topic: &Destination) -> Option<Destination> {
    let (event, rest) = topic.name().strip_prefix(ADVISORY_PREFIX)?.split_once('.')?;
    let (kind, name) = rest.split_once('.').filter(|_| MESSAGE_EVENTS.contains(&event))?;
    // The topic's name does not tell a temporary destination from a lasting one.
    let stated = advisory.property("orignalDestination").filter(|_| event != NO_CONSUMER).and_then(Value::as_text);
    let stated = stated.and_then(|source| {
        DestinationKind::ALL.into_iter().find(|kind| source.0.starts_with(kind.prefix().as_bytes()))
    });
    let lasting = if kind == "Topic" { DestinationKind::Topic } else { DestinationKind::Queue };
    Some(Destination::new(stated.filter(|kind| kind.is_temporary()).unwrap_or(lasting), name))
}

/// The destinations whose messages a selector on `source` would test. Emptying an advisory comes too late for those:
/// its arrival tells that the selector matched.
pub(super) fn tested_through(source: &Destination, config: &Config) -> Vec<Destination> {
    if source.kind() != DestinationKind::Topic || !config.all_policies().any(|policy| policy.advisories.no_consumers) {
        return Vec::new();
    }
    let tested = |(kind, word)| {
        let mut elements = source.elements();
        for expected in ADVISORY_PREFIX.split_terminator('.').chain([NO_CONSUMER, word]) {
            match elements.next()? {
                ">" => return Some(Destination::new(kind, ">")),
                element if element == "*" || element == expected => {}
                _ => return None,
            }
        }
        Some(Destination::new(kind, &elements.collect::<Vec<_>>().join(".")))
    };
    [(DestinationKind::Queue, "Queue"), (DestinationKind::Topic, "Topic")].into_iter().filter_map(tested).collect()
}
