//! Virtual destinations: the rules that copy a message to other destinations than the one it was sent to.

use super::check;
use super::declare::settings;
use crate::message::{Destination, DestinationKind, Selector};

settings! {
    /// Copies what is sent to some topics into a queue per group of consumers.
    pub struct VirtualTopic {
        /// A topic, or a pattern over topics.
        source: Destination = Destination::topic(">") => check::topics,
        prefix: String = "Consumer.*.".into(),
        postfix: String = String::new(),
        /// Skips a queue where no consumer's selector matches the message.
        selector_aware: bool = false,
    }
}

impl VirtualTopic {
    /// The rule that applies unless the file has its own.
    pub fn stock() -> Self {
        Self { source: Destination::topic("VirtualTopic.>"), ..Self::default() }
    }

    /// The topic, or the pattern over topics, whose messages this rule copies to `queue`.
    pub fn topic_feeding(&self, queue: &Destination) -> Option<Destination> {
        let fits = |pattern: &str, element: &str| pattern == "*" || pattern == element;
        let mut name = Some(queue.name()).filter(|_| queue.kind() == DestinationKind::Queue)?;
        // The piece of each affix that touches the topic's name is literal, and is usually empty.
        let (mut before, mut after) = (self.prefix.split('.'), self.postfix.split('.'));
        let (lead, trail) = (before.next_back()?, after.next()?);
        for pattern in before {
            name = name.split_once('.').filter(|(element, _)| fits(pattern, element))?.1;
        }
        for pattern in after.rev() {
            name = name.rsplit_once('.').filter(|(_, element)| fits(pattern, element))?.0;
        }
        let topic = Destination::topic(name.strip_prefix(lead)?.strip_suffix(trail)?);
        (self.source.matches(&topic) || topic.matches(&self.source)).then_some(topic)
    }
}

settings! {
    /// Forwards what is sent to a queue or topic to a fixed list of others.
    pub struct Composite {
        /// A destination, or a pattern over several.
        source: Destination,
        forward_to: Vec<Forward> => check::some,
        /// When false, the source gets every message as well.
        forward_only: bool = true,
        /// The source keeps a message that matched no target, even with `forward_only`.
        send_when_not_matched: bool = false,
    }
}

impl Composite {
    /// Whether the source itself gets a message.
    pub fn keeps(&self, any_target_matched: bool) -> bool {
        !self.forward_only || (self.send_when_not_matched && !any_target_matched)
    }
}

settings! {
    /// One target of a composite destination.
    pub struct Forward {
        destination: Destination => check::target,
        /// Only messages that match are forwarded.
        selector: Option<Selector> = None,
    }
}

settings! {
    /// Copies what is sent to each queue to a topic of its own.
    pub struct MirroredQueues {
        prefix: String = "VirtualTopic.Mirror.".into(),
        postfix: String = String::new(),
        include_temporary: bool = true,
    }
}

impl MirroredQueues {
    /// The topic that mirrors `destination`, if it has one.
    pub fn mirror_of(&self, destination: &Destination) -> Option<Destination> {
        let is_mirrored = match destination.kind() {
            DestinationKind::Queue => true,
            DestinationKind::TempQueue => self.include_temporary,
            DestinationKind::Topic | DestinationKind::TempTopic => false,
        };
        is_mirrored.then(|| Destination::topic(&format!("{}{}{}", self.prefix, destination.name(), self.postfix)))
    }
}
