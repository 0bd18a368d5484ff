//! The figures of a run, as a table or as JSON.

use std::fmt;

use indicatif::{HumanBytes, HumanCount};
use serde::Serialize;

use super::ledger::Faults;
use super::link::Tally;
use super::stamp::{NANOS_PER_MILLI, NANOS_PER_SECOND};
use super::usage::Usage;
use super::workload::Workload;

/// The state of things at one end of the measured time.
pub struct Mark {
    pub time_ns: u64,
    pub completed: u64,
    pub broker: Option<Usage>,
    pub generator: Usage,
}

#[derive(Debug, Serialize)]
pub struct Report {
    workload: &'static str,
    /// What `messages` counts, and what `latency_us` runs to.
    counted: &'static str,
    messages: u64,
    seconds: f64,
    messages_per_second: f64,
    body_bytes: u32,
    started_unix_ms: f64,
    first_delivery_unix_ms: Option<f64>,
    /// In the whole run, with the warm-up.
    sent: u64,
    delivered: u64,
    #[serde(flatten)]
    pub faults: Faults,
    early: u64,
    latency_us: Option<Percentiles>,
    /// Near 1, the generator is the limit and the broker may be faster than it seems.
    generator_cores: f64,
    broker: Option<BrokerUsage>,
}

#[derive(Debug, Serialize)]
struct Percentiles {
    p50: f64,
    p90: f64,
    p99: f64,
    #[serde(rename = "p99.9")]
    p99_9: f64,
    #[serde(rename = "p99.99")]
    p99_99: f64,
    max: f64,
}

#[derive(Debug, Serialize)]
struct BrokerUsage {
    cores: f64,
    cpu_us_per_message: Option<f64>,
    resident_bytes: u64,
}

impl Report {
    pub fn new(workload: &Workload, start: &Mark, end: &Mark, tally: &Tally) -> Self {
        let seconds = (end.time_ns - start.time_ns) as f64 / NANOS_PER_SECOND as f64;
        let messages = end.completed - start.completed;
        let milliseconds = |ns| ns as f64 / NANOS_PER_MILLI as f64;
        let latencies = tally.latencies.total();
        let [p50, p90, p99, p99_9, p99_99, max] =
            [0.5, 0.9, 0.99, 0.999, 0.9999, 1.0].map(|quantile| latencies.value_at_quantile(quantile) as f64 / 1e3);
        // In a drain they would only say how long ago the queue was filled.
        let has_latencies = workload.producers > 0 && !latencies.is_empty();
        let broker = start.broker.zip(end.broker).map(|(start, end)| {
            let cpu_seconds = end.cpu_seconds - start.cpu_seconds;
            let cpu_us_per_message = (messages > 0).then(|| cpu_seconds * 1e6 / messages as f64);
            BrokerUsage { cores: cpu_seconds / seconds, cpu_us_per_message, resident_bytes: end.resident_bytes }
        });
        Self {
            workload: workload.title,
            counted: match workload.consumers {
                0 => "confirmed",
                _ if workload.pattern.has_replies() => "answered",
                _ => "delivered",
            },
            messages,
            seconds,
            messages_per_second: messages as f64 / seconds,
            body_bytes: workload.size,
            started_unix_ms: milliseconds(start.time_ns),
            first_delivery_unix_ms: tally.first_delivery_ns.map(milliseconds),
            sent: tally.ledger.sent,
            delivered: tally.ledger.delivered,
            faults: tally.ledger.faults(),
            early: tally.latencies.early,
            latency_us: has_latencies.then_some(Percentiles { p50, p90, p99, p99_9, p99_99, max }),
            generator_cores: (end.generator.cpu_seconds - start.generator.cpu_seconds) / seconds,
            broker,
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rate, counted) = (self.messages_per_second, self.counted);
        writeln!(f, "{}: {} messages {counted} in {:.2} s", self.workload, HumanCount(self.messages), self.seconds)?;
        let body_rate = HumanBytes((rate * f64::from(self.body_bytes)) as u64);
        writeln!(f, "  throughput  {} msg/s, {body_rate}/s", HumanCount(rate.round() as u64))?;
        writeln!(
            f,
            "  check       {} sent, {} delivered: {}",
            HumanCount(self.sent),
            HumanCount(self.delivered),
            self.faults
        )?;
        if self.early > 0 {
            writeln!(f, "  early       {} arrived before they were due", HumanCount(self.early))?;
        }
        writeln!(f, "  generator   {:.0}% of a core", self.generator_cores * 100.0)?;
        if let Some(broker) = &self.broker {
            write!(f, "  broker      {:.1}% of a core, ", broker.cores * 100.0)?;
            if let Some(cpu_us) = broker.cpu_us_per_message {
                write!(f, "{cpu_us:.2} µs a message, ")?;
            }
            writeln!(f, "{} resident", HumanBytes(broker.resident_bytes))?;
        }
        if let Some(Percentiles { p50, p90, p99, p99_9, p99_99, max }) = self.latency_us {
            writeln!(f, "\n  Latency until {counted}")?;
            let names = ["p50", "p90", "p99", "p99.9", "p99.99", "max"];
            for (name, microseconds) in names.into_iter().zip([p50, p90, p99, p99_9, p99_99, max]) {
                writeln!(f, "  {name:8}{:>12} µs", HumanCount(microseconds.round() as u64).to_string())?;
            }
        }
        Ok(())
    }
}
