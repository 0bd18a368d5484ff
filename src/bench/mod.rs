//! `ringmq bench`: a load generator for any OpenWire broker, in that protocol or in STOMP, MQTT or AMQP.
//!
//! One thread drives every connection, so that the broker has the rest of the machine. Each message carries its
//! producer, its number and the time it was due, and a run fails unless each arrives once and in order.

mod arguments;
mod consumer;
mod dialect;
mod exchange;
mod generator;
mod latency;
mod ledger;
mod link;
mod named;
mod network;
mod plot;
mod producer;
mod report;
mod stamp;
mod strand;
mod stream;
mod template;
mod usage;
mod websocket;
mod workload;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub use arguments::Arguments;

use crate::message::WireError;
use crate::protocol::openwire::peer::IncomingError;
use crate::protocol::sized_frames::Oversized;
use crate::protocol::{amqp, mqtt, stomp};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no workload is named {0:?}; `ringmq bench --list` names them")]
    UnknownWorkload(String),
    #[error("{0}")]
    Shape(&'static str),
    #[error("cannot connect to {address}: {source}")]
    Connect { address: String, source: io::Error },
    #[error("the broker closed a connection")]
    Closed,
    #[error("the broker speaks OpenWire version {0}, and 10 or later is needed")]
    Version(u8),
    #[error("the broker refused a command: {0:?}")]
    Refused(String),
    #[error("the broker's reply is not OpenWire: {0}")]
    Oversized(#[from] Oversized),
    #[error("the broker's reply is not OpenWire: {0}")]
    Incoming(#[from] IncomingError),
    #[error("the broker's reply is not STOMP: {0}")]
    Stomp(#[from] stomp::frame::FrameError),
    #[error("the broker's reply is not MQTT: {0}")]
    Mqtt(#[from] mqtt::wire::Fault),
    #[error("the broker's reply is not AMQP: {0}")]
    Amqp(#[from] amqp::codec::Malformed),
    #[error("a dispatched message is malformed, or not from this tool: {0}")]
    Message(#[from] WireError),
    #[error("the broker left a command unanswered for longer than --patience")]
    Stalled,
    #[error("{0}")]
    Unsound(ledger::Faults),
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error(transparent)]
    TrustStore(#[from] crate::security::LoadError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File { path: path.into(), source }
    }
}

/// Prints the report also when messages went astray, and then fails.
pub fn run(arguments: Arguments) -> Result<(), Error> {
    let out = &mut io::stdout();
    if let Some(plot) = &arguments.plot {
        return plot::draw(plot);
    }
    if arguments.list {
        return Ok(named::NAMED.iter().try_for_each(|named| writeln!(out, "{:22}{}", named.name, named.summary))?);
    }

    let (report, latencies) = generator::run(&arguments.workload()?, arguments.target()?)?;
    if arguments.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&report).map_err(io::Error::from)?)?;
    } else {
        write!(out, "{report}")?;
    }
    if let Some(path) = &arguments.hgrm {
        latencies.percentile_file().and_then(|text| std::fs::write(path, text)).map_err(Error::at(path))?;
    }
    if let Some(path) = &arguments.hlog {
        latencies.interval_log().and_then(|text| std::fs::write(path, text)).map_err(Error::at(path))?;
    }
    if report.faults.is_empty() { Ok(()) } else { Err(Error::Unsound(report.faults)) }
}
