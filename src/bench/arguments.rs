//! The command line of `ringmq bench`.

use std::path::PathBuf;
use std::time::Duration;

use argh::FromArgs;

use super::Error;
use super::dialect::Protocol;
use super::network::{LoadPort, Target};
use super::plot::Plot;
use super::workload::{AckMode, Pattern, Workload};
use crate::config::Secret;
use crate::security::tls;

const PASSWORD_VARIABLE: &str = "RINGMQ_BENCH_PASSWORD";

/// Put load on any OpenWire broker, check what arrives, and print throughput and latency.
#[derive(Debug, FromArgs)]
#[argh(
    subcommand,
    name = "bench",
    example = "{command_name} durable-pipelined --url tcp://127.0.0.1:61616",
    example = "{command_name} --producers 8 --size 300 --persistent true --window 1",
    example = "{command_name} latency --rate 5000 --duration 60 --hgrm ringmq.hgrm",
    example = "{command_name} plot latency.svg ringmq.hgrm activemq.hgrm",
    note = "Options change the named workload. Without a name they change one producer and one consumer of non-persistent 1 KiB messages on a queue.",
    note = "But for --source, a run uses only destinations whose names hold `bench.`, and removes them before and after.",
    error_code(1, "The run failed, or a message was lost, duplicated or reordered.")
)]
pub struct Arguments {
    /// a named workload; see --list
    #[argh(positional)]
    workload: Option<String>,
    /// print the named workloads
    #[argh(switch)]
    pub(super) list: bool,
    /// the broker, as tcp:// or ssl:// (default: tcp://127.0.0.1:61616)
    #[argh(option, default = "\"tcp://127.0.0.1:61616\".into()")]
    url: String,
    /// the broker's STOMP port as HOST:PORT, for producers and consumers; --url still sets the run up
    #[argh(option)]
    stomp: Option<String>,
    /// the same for MQTT 3.1.1: queues become topics, and persistent loads get QoS 1 and lasting sessions
    #[argh(option)]
    mqtt: Option<String>,
    /// the same for AMQP 1.0: with --window 0, sends are pre-settled
    #[argh(option)]
    amqp: Option<String>,
    /// the port that --mqtt or --amqp names speaks WebSocket
    #[argh(switch)]
    websocket: bool,
    /// for ssl://, a PEM file with the broker's certificate or its issuer's
    #[argh(option)]
    trust: Option<PathBuf>,
    /// the user to log in as; RINGMQ_BENCH_PASSWORD holds the password
    #[argh(option)]
    user: Option<String>,
    /// the process id of a broker on this machine, to report its CPU time and memory
    #[argh(option)]
    broker_pid: Option<u32>,

    /// queue, topic, durable-topic, virtual-topic, request-reply or request-reply-temporary
    #[argh(option)]
    pattern: Option<Pattern>,
    /// how many queues or topics the producers and consumers are spread over
    #[argh(option)]
    destinations: Option<u16>,
    /// how many of those queues each producer sends to in turn, and each consumer reads, over its one connection
    #[argh(option)]
    span: Option<u16>,
    /// how many producers, with a connection each; 0 drains what an earlier run kept
    #[argh(option)]
    producers: Option<u16>,
    /// how many consumers, with a connection each
    #[argh(option)]
    consumers: Option<u16>,
    /// bytes in a body, at least 16
    #[argh(option)]
    size: Option<u32>,
    /// whether messages are persistent: true or false
    #[argh(option)]
    persistent: Option<bool>,
    /// sends, or commits, that a producer may leave unconfirmed; 0 asks for no receipts
    #[argh(option)]
    window: Option<u32>,
    /// sends in a transaction; 0 for no transactions
    #[argh(option)]
    transaction: Option<u32>,
    /// make each of those an XA branch, which is prepared and then committed
    #[argh(switch)]
    xa: bool,
    /// have producers log in as failover clients do, so that the broker must watch for resends
    #[argh(switch)]
    failover: bool,
    /// after this many messages, a producer sends one more to a queue that nobody reads
    #[argh(option)]
    strand_every: Option<u64>,
    /// range, each, individual, transacted, or pull with a prefetch of 0
    #[argh(option)]
    ack: Option<AckMode>,
    /// messages that a range ack, or a consumer's transaction, covers
    #[argh(option)]
    ack_batch: Option<u16>,
    /// each consumer's prefetch
    #[argh(option)]
    prefetch: Option<u16>,
    /// the most messages between producers and consumers at a time
    #[argh(option)]
    in_flight: Option<u64>,
    /// the consumers' selector, which must match every message that they are to get
    #[argh(option)]
    selector: Option<String>,
    /// drain this queue, such as the dead letters of an earlier run; needs --keep
    #[argh(option)]
    source: Option<String>,
    /// a string property for every message, as NAME=VALUE; may be repeated
    #[argh(option, from_str_fn(parse_property))]
    property: Vec<(String, String)>,
    /// how many message groups to cycle through
    #[argh(option)]
    groups: Option<u32>,
    /// seconds by which the broker's scheduler is to delay each message
    #[argh(option, from_str_fn(parse_seconds))]
    delay: Option<Duration>,
    /// seconds by which that delay grows from the first message to the last
    #[argh(option, from_str_fn(parse_seconds))]
    delay_spread: Option<Duration>,
    /// when every message expires, in milliseconds since 1970
    #[argh(option)]
    expire_at: Option<u64>,
    /// connections to hold open beside the load
    #[argh(option)]
    idle_connections: Option<u32>,
    /// empty queues to create beside the load
    #[argh(option)]
    idle_queues: Option<u32>,
    /// wildcard subscriptions that match none of the load
    #[argh(option)]
    idle_wildcards: Option<u32>,

    /// messages a second from all producers, with latency counted from when each was due; 0 for no limit
    #[argh(option)]
    rate: Option<u64>,
    /// end after this many messages, and measure all of the run
    #[argh(option)]
    messages: Option<u64>,
    /// seconds to measure for (default: 10, or until --messages are done)
    #[argh(option, from_str_fn(parse_seconds))]
    duration: Option<Duration>,
    /// seconds of load before measuring (default: 2, or none with --messages)
    #[argh(option, from_str_fn(parse_seconds))]
    warm_up: Option<Duration>,
    /// seconds of silence after which to give up on a reply or a message (default: 30)
    #[argh(option, from_str_fn(parse_seconds))]
    patience: Option<Duration>,
    /// name the destinations bench.NAME.0 and so on (default: after the workload)
    #[argh(option)]
    name: Option<String>,
    /// remove no destination, before or after
    #[argh(switch)]
    keep: bool,

    /// print the report as JSON
    #[argh(switch)]
    pub(super) json: bool,
    /// write HdrHistogram's percentile distribution to this file, in milliseconds
    #[argh(option)]
    pub(super) hgrm: Option<PathBuf>,
    /// write HdrHistogram's interval log to this file, a line a second
    #[argh(option)]
    pub(super) hlog: Option<PathBuf>,

    #[argh(subcommand)]
    pub(super) plot: Option<Plot>,
}

impl Arguments {
    pub(super) fn target(&self) -> Result<Target, Error> {
        let (address, tls) = match (self.url.strip_prefix("ssl://"), &self.trust) {
            (Some(address), Some(trust)) => (address, Some(tls::client_config(trust, &Secret::default())?)),
            (None, None) => (self.url.trim_start_matches("tcp://"), None),
            _ => return Err(Error::Shape("an ssl:// URL and --trust go together")),
        };
        Ok(Target {
            address: address.into(),
            load_port: self.load_port().map_err(Error::Shape)?,
            tls,
            user: self.user.clone(),
            password: std::env::var(PASSWORD_VARIABLE).ok(),
            pid: self.broker_pid,
        })
    }

    fn load_port(&self) -> Result<Option<LoadPort>, &'static str> {
        let (protocol, address) = match (&self.stomp, &self.mqtt, &self.amqp) {
            (None, None, None) if self.websocket => return Err("--websocket needs --mqtt or --amqp"),
            (None, None, None) => return Ok(None),
            (Some(address), None, None) => (Protocol::Stomp, address),
            (None, Some(address), None) => (Protocol::Mqtt, address),
            (None, None, Some(address)) => (Protocol::Amqp, address),
            _ => return Err("give only one of --stomp, --mqtt and --amqp"),
        };
        let subprotocol = self.websocket.then(|| protocol.subprotocol()).transpose()?;
        Ok(Some(LoadPort { protocol, address: address.clone(), subprotocol }))
    }

    pub(super) fn workload(&self) -> Result<Workload, Error> {
        let mut workload = match &self.workload {
            Some(name) => Workload::named(name).ok_or_else(|| Error::UnknownWorkload(name.clone()))?,
            None => Workload::default(),
        };
        macro_rules! set_if_given {
            ($($field:ident)*) => { $(if let Some(value) = self.$field.clone() { workload.$field = value.into(); })* };
        }
        set_if_given! {
            pattern destinations producers consumers size persistent window transaction ack_batch prefetch in_flight
            span ack strand_every source selector groups delay delay_spread idle_connections idle_queues idle_wildcards
            rate messages duration warm_up patience name
        }
        workload.expiration_ms = self.expire_at.unwrap_or(0);
        workload.properties.extend_from_slice(&self.property);
        workload.is_xa |= self.xa;
        workload.is_failover |= self.failover;
        workload.clears_before &= !self.keep;
        workload.clears_after &= !self.keep;
        if self.mqtt.is_some() && self.pattern.is_none() && workload.pattern == Pattern::Queue {
            workload.pattern = if workload.persistent { Pattern::DurableTopic } else { Pattern::Topic };
        }
        self.check(&workload).map(|()| workload).map_err(Error::Shape)
    }

    fn check(&self, workload: &Workload) -> Result<(), &'static str> {
        if self.mqtt.is_some() && (self.ack.is_some() || self.ack_batch.is_some() || self.prefetch.is_some()) {
            return Err("--mqtt has no --ack, --ack-batch or --prefetch");
        }
        workload.check()?;
        self.load_port()?.map_or(Ok(()), |port| port.protocol.check(workload))
    }
}

fn parse_seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| "expected seconds, such as 10 or 0.5".into())
}

fn parse_property(text: &str) -> Result<(String, String), String> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or_else(|| "expected NAME=VALUE".into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::named::NAMED;

    fn workload(line: &str) -> Result<Workload, Error> {
        Arguments::from_args(&["bench"], &line.split(' ').collect::<Vec<_>>()).unwrap().workload()
    }

    #[test]
    fn every_named_workload_can_run_as_it_is() {
        for named in NAMED {
            assert_eq!(workload(named.name).unwrap().title, named.name);
        }
    }

    #[test]
    fn options_change_only_their_part_of_a_named_workload() {
        let changed = workload("fanout --size 64").unwrap();
        assert_eq!((changed.size, changed.consumers, changed.pattern), (64, 24, Pattern::Topic));
    }

    #[test]
    fn mqtt_has_topics_in_place_of_queues() {
        assert_eq!(workload("transient --mqtt a:1").unwrap().pattern, Pattern::Topic);
        assert_eq!(workload("durable-pipelined --mqtt a:1").unwrap().pattern, Pattern::DurableTopic);
    }

    #[test]
    fn what_a_protocol_cannot_do_is_refused() {
        let mqtt = ["--mqtt a:1 --pattern queue", "--mqtt a:1 --persistent true", "--mqtt a:1 --prefetch 50"];
        let ports = ["--stomp a:1 --amqp a:2", "--websocket", "--stomp a:1 --websocket"];
        for line in mqtt.into_iter().chain(ports).chain(["xa --stomp a:1", "body-2m --amqp a:1"]) {
            assert!(matches!(workload(line), Err(Error::Shape(_))), "{line}");
        }
    }

    #[test]
    fn a_shape_that_would_hang_or_touch_other_destinations_is_refused() {
        let hanging = ["--ack-batch 50 --prefetch 10", "--destinations 0", "--consumers 0", "--span 0", "--xa"];
        for line in hanging.into_iter().chain(["--name a,b", "--name >", "backlog-drain --source orders"]) {
            assert!(matches!(workload(line), Err(Error::Shape(_))), "{line}");
        }
    }
}
