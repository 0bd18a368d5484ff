//! The destinations of a simulation, and where `broker.toml` makes a message go.

use ringmq::message::{Destination, DestinationKind};

/// Any client may read these.
pub const SHARED: &[&str] =
    &["work.a", "work.b", "work.c", "work.>", "work.a,work.c", "retry", "tight", "Consumer.*.VirtualTopic.v"];
/// Each has one reader at a time, so the order of its deliveries is the order of the queue.
pub const OWN: [&str; 4] = ["own.0", "own.1", "own.2", "own.3"];
pub const GROUPED: &str = "grouped";
pub const EXCLUSIVE: &str = "exclusive";
pub const RETRIED: &str = "retry";
pub const DEAD_LETTERS: &str = "DLQ.>";
pub const VIRTUAL_QUEUES: &str = "Consumer.A.VirtualTopic.v,Consumer.B.VirtualTopic.v";
pub const TOPICS: &[&str] = &["topic://news.a", "topic://news.b", "topic://news.>", "topic://news.a,news.b"];

#[rustfmt::skip]
pub const TARGETS: &[&str] = &[
    "work.a", "work.b", "work.c", "own.0", "own.1", "own.2", "own.3", GROUPED, EXCLUSIVE, RETRIED, "tight",
    "topic://news.a", "topic://news.b", "topic://VirtualTopic.v", "split",
    "work.a,work.b,own.2", "own.1,own.3,tight,topic://news.b",
];

/// A queue, unless the name starts with `topic://`.
pub fn named(name: &str) -> Destination {
    name.strip_prefix("topic://").map_or_else(|| Destination::queue(name), Destination::topic)
}

/// The queues and topics that get a copy.
pub fn targets_of(address: &Destination, is_red: bool) -> Vec<Destination> {
    let list = match address.name() {
        "split" if is_red => "work.a,work.b,own.0,topic://news.a",
        "split" => "work.a,own.0,topic://news.a",
        "VirtualTopic.v" => VIRTUAL_QUEUES,
        _ => return address.parts().unwrap(),
    };
    Destination::parse_list(DestinationKind::Queue, list).unwrap()
}

pub fn is_prioritized(queue: &Destination) -> bool {
    matches!(queue.name(), "work.c" | "own.1")
}

/// Stands for a client's durable subscription. A dead-letter queue's name ends in the same.
pub fn durable_sink(client_id: &str) -> Destination {
    Destination::topic(&format!("{client_id}:durable"))
}

/// The queue or durable subscription whose dead letters go to `queue`.
pub fn source_of_dead_letters(queue: &Destination) -> Option<Destination> {
    let name = queue.name().strip_prefix("DLQ.")?;
    Some(if name.ends_with(":durable") { Destination::topic(queue.elements().last()?) } else { named(name) })
}
