//! The shape of a run.

use std::time::Duration;

use argh::FromArgValue;

use super::named::NAMED;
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, FromArgValue)]
pub enum AckMode {
    Range,
    Each,
    Individual,
    /// A range, in a transaction of its own.
    Transacted,
    /// Nothing is prefetched: each message is asked for, and acknowledged.
    Pull,
}

/// Producer `n` and consumer `n` have `span` *lanes*, to the destinations from `n * span` on, wrapping around.
/// The fields are those of [`super::Arguments`].
#[derive(Clone, Debug)]
pub struct Workload {
    pub title: &'static str,
    pub name: String,
    pub pattern: Pattern,
    pub destinations: u16,
    pub span: u16,
    pub producers: u16,
    pub consumers: u16,
    pub size: u32,
    pub persistent: bool,
    pub window: u32,
    pub transaction: u32,
    pub is_xa: bool,
    pub is_failover: bool,
    pub strand_every: u64,
    pub ack: AckMode,
    pub ack_batch: u16,
    pub prefetch: u16,
    pub in_flight: u64,
    pub selector: Option<String>,
    pub source: Option<String>,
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
            span: 1,
            producers: 1,
            consumers: 1,
            size: 1024,
            persistent: false,
            window: 0,
            transaction: 0,
            is_xa: false,
            is_failover: false,
            strand_every: 0,
            ack: AckMode::Range,
            ack_batch: 20,
            prefetch: 1000,
            in_flight: 4000,
            selector: None,
            source: None,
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
        let lanes_read = u32::from(self.consumers) * u32::from(self.span);
        let rules = [
            (is_name_plain, "--name may hold only letters, digits, - and _"),
            ((STAMP_BYTES as u32..=BODY_BYTES_MAX).contains(&self.size), "--size must be from 16 bytes to 1 GiB"),
            (self.destinations > 0, "--destinations must be at least 1"),
            ((1..=self.prefetch).contains(&self.ack_batch), "--ack-batch must be from 1 to --prefetch"),
            ((1..=self.destinations).contains(&self.span), "--span must be from 1 to --destinations"),
            (
                self.span == 1 || (self.pattern == Pattern::Queue && self.groups == 0),
                "--span needs queues, and no --groups",
            ),
            (
                !receives || lanes_read >= self.destinations.into(),
                "--consumers must be 0, or enough for --destinations",
            ),
            (!self.is_xa || (self.transaction > 0 && self.window == 1), "--xa needs --transaction and --window 1"),
            (
                self.source.is_none() || !(sends || self.clears_before || self.clears_after),
                "--source needs --producers 0 and --keep",
            ),
            (!sends || receives || self.window > 0, "without consumers, receipts are what is counted: set --window"),
            (self.transaction == 0 || self.window > 0, "--transaction needs a --window of at least 1 commit"),
            (!self.is_drain() || self.messages.is_some(), "without producers, --messages must say how many wait"),
            (!self.is_drain() || self.pattern == Pattern::Queue, "only queues can be drained without producers"),
            (self.messages.is_none() || self.warm_up.is_none(), "--messages measures all of a run: drop --warm-up"),
            (self.duration != Some(Duration::ZERO), "--duration must be above 0"),
            (
                self.delay_spread.is_zero() || (self.delay.is_some() && self.messages.is_some()),
                "--delay-spread needs --delay and --messages",
            ),
            (
                !self.pattern.has_replies() || (self.strand_every == 0 && self.ack != AckMode::Pull),
                "a request cannot have --strand-every or --ack pull",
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

    pub fn target_of(&self, producer: u16, lane: u16) -> Destination {
        self.destination((u32::from(producer) * u32::from(self.span) + u32::from(lane)) % u32::from(self.destinations))
    }

    pub fn destination(&self, number: u32) -> Destination {
        let name = format!("{}.{number}", self.stem());
        match self.pattern {
            Pattern::Topic | Pattern::DurableTopic => Destination::topic(&name),
            Pattern::VirtualTopic => Destination::topic(&format!("VirtualTopic.{name}")),
            _ => Destination::queue(&name),
        }
    }

    pub fn source_of(&self, consumer: u16, lane: u16) -> Destination {
        let target = self.source.as_deref().map_or_else(|| self.target_of(consumer, lane), Destination::queue);
        match self.pattern {
            Pattern::VirtualTopic => Destination::queue(&format!("Consumer.{consumer}.{}", target.name())),
            _ => target,
        }
    }

    /// A durable subscriber's. It is the same in each run, so that a run can remove what an aborted one left.
    pub fn client_id_of(&self, consumer: u16) -> Option<String> {
        (self.pattern == Pattern::DurableTopic).then(|| format!("{}.{consumer}", self.stem()))
    }

    /// Whether the run only reads what an earlier one kept.
    pub fn is_drain(&self) -> bool {
        self.producers == 0 && self.consumers > 0
    }

    /// How many deliveries each message of a producer makes.
    pub fn copies_of(&self, producer: u16) -> u64 {
        let readers = share(self.consumers.into(), producer % self.destinations, self.destinations);
        if self.pattern.is_fan_out() { readers } else { self.consumers.min(1).into() }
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
