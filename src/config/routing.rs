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

    /// The pattern over the queues that get a copy of what is sent to `topic`, if this rule covers it.
    pub fn consumer_queues(&self, topic: &Destination) -> Option<Destination> {
        let name = || format!("{}{}{}", self.prefix, topic.name(), self.postfix);
        self.source.matches(topic).then(|| Destination::queue(&name()))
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
