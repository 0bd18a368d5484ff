//! The shape of a run, and the shapes that have names.

use std::time::Duration;

use argh::FromArgValue;

use super::stamp::STAMP_BYTES;
use crate::message::Destination;

const BODY_BYTES_MAX: u32 = 1 << 30;
const DURATION_DEFAULT: Duration = Duration::from_secs(10);
const WARM_UP_DEFAULT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, FromArgValue)]
pub enum Pattern {
    Queue,
    Topic,
    #[argh(name = "durable-topic")]
    DurableTopic,
    /// Each consumer reads a queue of its own.
    #[argh(name = "virtual-topic")]
    VirtualTopic,
    /// Each producer awaits the reply to a request, on a temporary queue, before it sends the next.
    #[argh(name = "request-reply")]
    RequestReply,
    /// The same, with a new temporary queue for each request.
    #[argh(name = "request-reply-temporary")]
    RequestReplyTemporary,
}

impl Pattern {
    pub fn is_fan_out(self) -> bool {
        matches!(self, Self::Topic | Self::DurableTopic | Self::VirtualTopic)
    }

    pub fn has_replies(self) -> bool {
        matches!(self, Self::RequestReply | Self::RequestReplyTemporary)
    }
}

/// Producer `n` and consumer `n` use destination `n % destinations`. The fields are those of [`super::Arguments`].
#[derive(Clone, Debug)]
pub struct Workload {
    pub title: &'static str,
    pub name: String,
    pub pattern: Pattern,
    pub destinations: u16,
    pub producers: u16,
    pub consumers: u16,
    pub size: u32,
    pub persistent: bool,
    pub window: u32,
    pub transaction: u32,
    pub ack_batch: u16,
    pub prefetch: u16,
    pub in_flight: u64,
    pub selector: Option<String>,
    pub properties: Vec<(String, String)>,
    pub groups: u32,
    pub delay: Option<Duration>,
    pub delay_spread: Duration,
    pub expiration_ms: u64,
    pub idle_connections: u32,
    pub idle_queues: u32,
    pub idle_wildcards: u32,
    pub rate: u64,
    pub messages: Option<u64>,
    pub duration: Option<Duration>,
    pub warm_up: Option<Duration>,
    pub patience: Duration,
    pub clears_before: bool,
    pub clears_after: bool,
}

impl Default for Workload {
    fn default() -> Self {
        Self {
            title: "custom",
            name: String::new(),
            pattern: Pattern::Queue,
            destinations: 1,
            producers: 1,
            consumers: 1,
            size: 1024,
            persistent: false,
            window: 0,
            transaction: 0,
            ack_batch: 20,
            prefetch: 1000,
            in_flight: 4000,
            selector: None,
            properties: Vec::new(),
            groups: 0,
            delay: None,
            delay_spread: Duration::ZERO,
            expiration_ms: 0,
            idle_connections: 0,
            idle_queues: 0,
            idle_wildcards: 0,
            rate: 0,
            messages: None,
            duration: None,
            warm_up: None,
            patience: Duration::from_secs(30),
            clears_before: true,
            clears_after: true,
        }
    }
}

impl Workload {
    pub fn named(name: &str) -> Option<Self> {
        NAMED.iter().find(|named| named.name == name).map(|named| Self { title: named.name, ..(named.shape)() })
    }

    pub fn check(&self) -> Result<(), &'static str> {
        let is_name_plain = self.name.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter));
        let (sends, receives) = (self.producers > 0, self.consumers > 0);
        let is_plain_send = self.window == 0 && self.transaction == 0 && self.groups == 0 && self.delay.is_none();
        let rules = [
            (is_name_plain, "--name may hold only letters, digits, - and _"),
            ((STAMP_BYTES as u32..=BODY_BYTES_MAX).contains(&self.size), "--size must be from 16 bytes to 1 GiB"),
            (self.destinations > 0, "--destinations must be at least 1"),
            ((1..=self.prefetch).contains(&self.ack_batch), "--ack-batch must be from 1 to --prefetch"),
            (!receives || self.consumers >= self.destinations, "--consumers must be 0, or at least --destinations"),
            (!sends || receives || self.window > 0, "without consumers, receipts are what is counted: set --window"),
            (self.transaction == 0 || self.window > 0, "--transaction needs a --window of at least 1 commit"),
            (sends || !receives || self.messages.is_some(), "without producers, --messages must say how many wait"),
            (sends || !receives || self.pattern == Pattern::Queue, "only queues can be drained without producers"),
            (self.messages.is_none() || self.warm_up.is_none(), "--messages measures all of a run: drop --warm-up"),
            (self.duration != Some(Duration::ZERO), "--duration must be above 0"),
            (
                self.delay_spread.is_zero() || (self.delay.is_some() && self.messages.is_some()),
                "--delay-spread needs --delay and --messages",
            ),
            (
                !self.pattern.has_replies() || is_plain_send,
                "a request cannot have --window, --transaction, --groups or --delay",
            ),
        ];
        rules.into_iter().try_for_each(|(holds, complaint)| if holds { Ok(()) } else { Err(complaint) })
    }

    pub fn warm_up(&self) -> Duration {
        self.warm_up.unwrap_or(if self.messages.is_some() { Duration::ZERO } else { WARM_UP_DEFAULT })
    }

    pub fn time_limit(&self) -> Option<Duration> {
        self.duration.or(self.messages.is_none().then_some(DURATION_DEFAULT))
    }

    /// How long the broker may rightly hold a message back.
    pub fn delay_max(&self) -> Duration {
        self.delay.unwrap_or_default() + self.delay_spread
    }

    /// The start of every name that a run gives.
    pub fn stem(&self) -> String {
        format!("bench.{}", if self.name.is_empty() { self.title } else { &self.name })
    }

    pub fn target_of(&self, producer: u16) -> Destination {
        let name = format!("{}.{}", self.stem(), producer % self.destinations);
        match self.pattern {
            Pattern::Topic | Pattern::DurableTopic => Destination::topic(&name),
            Pattern::VirtualTopic => Destination::topic(&format!("VirtualTopic.{name}")),
            _ => Destination::queue(&name),
        }
    }

    pub fn source_of(&self, consumer: u16) -> Destination {
        let target = self.target_of(consumer);
        match self.pattern {
            Pattern::VirtualTopic => Destination::queue(&format!("Consumer.{consumer}.{}", target.name())),
            _ => target,
        }
    }

    /// How many deliveries each message of a producer makes.
    pub fn copies_of(&self, producer: u16) -> u64 {
        let readers = share(self.consumers.into(), producer % self.destinations, self.destinations);
        if self.pattern.is_fan_out() { readers } else { readers.min(1) }
    }

    /// How many messages a producer may send.
    pub fn quota_of(&self, producer: u16) -> u64 {
        self.messages.map_or(u64::MAX, |total| share(total, producer, self.producers))
    }
}

/// What falls to `taker` when `total` things are dealt in turn to `takers`.
fn share(total: u64, taker: u16, takers: u16) -> u64 {
    total.saturating_sub(taker.into()).div_ceil(takers.into())
}

pub struct Named {
    pub name: &'static str,
    pub summary: &'static str,
    shape: fn() -> Workload,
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
    "idle-connections", "Holds 10,000 connections open" => Workload { idle_connections: 10_000, ..spread(1, 0, 0) };
    "idle-queues", "Creates 100,000 queues, and sends nothing" => Workload { idle_queues: 100_000, ..spread(1, 0, 0) };
};
