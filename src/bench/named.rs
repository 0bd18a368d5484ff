//! The workloads that have names.

use std::time::Duration;

use super::workload::{AckMode, Pattern, Workload};

pub struct Named {
    pub name: &'static str,
    pub summary: &'static str,
    pub shape: fn() -> Workload,
}

fn spread(destinations: u16, producers: u16, consumers: u16) -> Workload {
    Workload { destinations, producers, consumers, ..Workload::default() }
}

/// Each producer awaits its receipt, and each consumer acks every message.
fn awaited(destinations: u16, producers: u16, consumers: u16) -> Workload {
    Workload { persistent: true, window: 1, ack_batch: 1, ..spread(destinations, producers, consumers) }
}

fn pipelined(destinations: u16, producers: u16, consumers: u16) -> Workload {
    Workload { persistent: true, window: 200, ..spread(destinations, producers, consumers) }
}

fn million(name: &str, shape: Workload) -> Workload {
    Workload { name: name.into(), messages: Some(1_000_000), ..shape }
}

/// Persistent, in transactions of 10, with each commit awaited.
fn transacted(destinations: u16, producers: u16, consumers: u16) -> Workload {
    Workload { transaction: 10, window: 1, ..pipelined(destinations, producers, consumers) }
}

/// Bodies so large that only a few may be under way.
fn bulky(size: u32, in_flight: u16) -> Workload {
    Workload { size, in_flight: in_flight.into(), prefetch: in_flight, ..awaited(1, 1, 1) }
}

fn acked(ack: AckMode) -> Workload {
    Workload { ack, ..transacted(4, 4, 4) }
}

macro_rules! named {
    ($($name:literal, $summary:literal => $shape:expr;)*) => {
        &[$(Named { name: $name, summary: $summary, shape: || $shape }),*]
    };
}

pub const NAMED: &[Named] = named! {
    "transient", "3 queues, a producer and a consumer each, non-persistent, acks of 20" => spread(3, 3, 3);
    "transient-small", "The same with bodies of 96 B, not 1 KiB" => Workload { size: 96, ..spread(3, 3, 3) };
    "fanout", "A topic with 24 subscribers, 300 B, acks of 200; deliveries are counted" =>
        Workload { pattern: Pattern::Topic, size: 300, ack_batch: 200, ..spread(1, 1, 24) };
    "durable-pipelined", "3 queues, persistent, 200 unconfirmed sends per producer, acks of 20" => pipelined(3, 3, 3);
    "durable-stored", "48 producers that each await their receipt, 6 queues, no consumer" => awaited(6, 48, 0);
    "durable-48", "The same with 6 consumers that ack each message" => awaited(6, 48, 6);
    "many-queues", "400 queues, each with such a producer and such a consumer" => awaited(400, 400, 400);
    "durable-1", "One such producer and consumer" => awaited(1, 1, 1);
    "large", "2 queues, persistent, 200 kB, 4 unconfirmed sends per producer" =>
        Workload { size: 200_000, window: 4, ..awaited(2, 2, 2) };
    "latency", "2,000 persistent sends a second from 16 producers, over 4 queues" =>
        Workload { rate: 2000, ..awaited(4, 16, 4) };
    "backlog-fill", "Stores 1,000,000 persistent messages in one queue, and leaves them" =>
        million("backlog", Workload { clears_after: false, transaction: 500, window: 2, ..pipelined(1, 1, 0) });
    "backlog-drain", "Consumes them, with acks of 200" =>
        million("backlog", Workload { clears_before: false, ack_batch: 200, ..spread(1, 0, 1) });
    "request-reply", "16 requesters with a temporary queue each, and 2 responders" =>
        Workload { pattern: Pattern::RequestReply, ack_batch: 1, ..spread(1, 16, 2) };
    "request-reply-temp", "The same with a new temporary queue for each request" =>
        Workload { pattern: Pattern::RequestReplyTemporary, ack_batch: 1, ..spread(1, 16, 2) };
    "virtual-topic", "A virtual topic with 10 queues, persistent, 200 unconfirmed sends" =>
        Workload { pattern: Pattern::VirtualTopic, ..pipelined(1, 1, 10) };
    "durable-subscribers", "A topic with 100 durable subscribers, persistent, 200 unconfirmed sends" =>
        Workload { pattern: Pattern::DurableTopic, prefetch: 100, ..pipelined(1, 1, 100) };
    "groups", "10,000 message groups over 8 consumers of one queue, non-persistent" =>
        Workload { groups: 10_000, ..spread(1, 1, 8) };
    "wildcards", "A topic with one subscriber, beside 10,000 wildcard subscriptions that do not match" =>
        Workload { pattern: Pattern::Topic, idle_wildcards: 10_000, ..spread(1, 1, 1) };
    "scheduling", "Schedules 1,000,000 persistent messages for a day later, and leaves them" =>
        million("", Workload { delay: Some(Duration::from_secs(86_400)), ..pipelined(1, 1, 0) });
    "scheduled", "1,000,000 persistent messages that fall due over a minute; latency is their lateness" =>
        million("", Workload {
            delay: Some(Duration::from_secs(10)),
            delay_spread: Duration::from_secs(60),
            in_flight: u64::MAX,
            ..pipelined(1, 1, 1)
        });
    "compaction", "2 queues, persistent, in transactions of 100; one message in 2,000 is never consumed" =>
        Workload { transaction: 100, window: 2, strand_every: 2000, ..pipelined(2, 2, 2) };
    "body-16", "2 queues, persistent, 16 B, 200 unconfirmed sends per producer" =>
        Workload { size: 16, ..pipelined(2, 2, 2) };
    "body-32k", "The same with 32 kB, and 20 unconfirmed sends" =>
        Workload { size: 32_000, window: 20, ..pipelined(2, 2, 2) };
    "body-2m", "One queue, persistent, 2 MB, each receipt awaited" => bulky(2_000_000, 8);
    "body-50m", "The same with 50 MB" => bulky(50_000_000, 2);
    "transactions", "4 queues, a producer and a consumer each, persistent, sent in transactions of 10" =>
        transacted(4, 4, 4);
    "transactions-across", "The same, with each transaction spread over 10 queues" =>
        Workload { span: 10, ..transacted(10, 4, 4) };
    "xa", "As transactions, each an XA branch that is prepared and then committed" =>
        Workload { is_xa: true, ..transacted(4, 4, 4) };
    "xa-across", "The same, with each branch spread over 10 queues" =>
        Workload { is_xa: true, span: 10, ..transacted(10, 4, 4) };
    "ack-each", "As transactions, with a standard ack for each message and not for 20" => acked(AckMode::Each);
    "ack-individual", "The same with an individual ack for each" => acked(AckMode::Individual);
    "ack-transacted", "The same with acks in transactions of 20" => acked(AckMode::Transacted);
    "ack-pull", "The same with a prefetch of 0, so that each message is pulled" => acked(AckMode::Pull);
    "failover", "16 failover producers that each await their receipt, 4 queues" =>
        Workload { is_failover: true, ..awaited(4, 16, 4) };
    "selectors", "One queue with 8 consumers that have a selector of three conditions, non-persistent" =>
        Workload {
            selector: Some("region IN ('north', 'east') AND item LIKE 'bo%' AND JMSPriority < 9".into()),
            properties: [("region", "east"), ("item", "bolt")].map(|(name, value)| (name.into(), value.into())).into(),
            ..spread(1, 2, 8)
        };
    "durable-topics", "4 topics with 3 durable subscribers each, persistent, 200 unconfirmed sends" =>
        Workload { pattern: Pattern::DurableTopic, prefetch: 100, ..pipelined(4, 4, 12) };
    "one-connection", "One producer and one consumer, each on all of 64 queues, persistent, 200 unconfirmed sends" =>
        Workload { span: 64, ..pipelined(64, 1, 1) };
    "connections-5000", "2,500 producers that each await their receipt, and 2,500 consumers, on 50 queues" =>
        awaited(50, 2500, 2500);
    "queues-10000", "10 producers and 10 consumers with 1,000 queues each, persistent, 200 unconfirmed sends" =>
        Workload { span: 1000, ack: AckMode::Each, ..pipelined(10_000, 10, 10) };
    "idle-connections", "Holds 10,000 connections open" => Workload { idle_connections: 10_000, ..spread(1, 0, 0) };
    "idle-queues", "Creates 100,000 queues, and sends nothing" => Workload { idle_queues: 100_000, ..spread(1, 0, 0) };
};
