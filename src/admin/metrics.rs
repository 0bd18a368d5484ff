//! `/metrics`, in Prometheus's text format.

use std::fmt::{self, Write};

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use super::broker::{Broker, CoreReport};
use super::failure::Result;
use crate::shard::DestinationReport;

/// A name, its help, and how to read it. A name that ends in `_total` is a counter.
type Metric<T> = (&'static str, &'static str, fn(&T) -> f64);

const CORE_METRICS: &[Metric<CoreReport>] = &[
    ("core_cpu_seconds_total", "Processor time used.", |core| core.processor_time.as_secs_f64()),
    ("core_connections", "Open connections.", |core| core.report.connection_count as f64),
    ("core_accepted_connections_total", "Connections accepted.", |core| core.report.accepted_count as f64),
    ("core_disk_bytes", "Size of the store's files.", |core| core.report.usage.disk_bytes as f64),
    ("core_persistent_bytes", "Persistent messages held.", |core| core.report.usage.live_bytes as f64),
    ("core_spilled_bytes", "Other messages moved to disk.", |core| core.report.usage.spilled_bytes as f64),
    ("core_resident_bytes", "Messages in memory.", |core| core.report.usage.resident_bytes as f64),
    ("core_full", "1 while persistent sends are held back.", |core| (!core.report.room.persistent).into()),
];

const DESTINATION_METRICS: &[Metric<DestinationReport>] = &[
    ("destination_messages", "Messages in the queue, those in flight included.", |it| it.size as f64),
    ("destination_in_flight_messages", "Delivered and not yet acknowledged.", |it| it.counters.in_flight as f64),
    ("destination_stored_bytes", "Persistent messages that wait.", |it| it.stored_bytes as f64),
    ("destination_consumers", "Consumers and subscriptions.", |it| it.consumer_count as f64),
    ("destination_producers", "Producers that name it.", |it| it.producer_count as f64),
    ("destination_enqueued_total", "Messages received.", |it| it.counters.enqueued as f64),
    ("destination_dispatched_total", "Deliveries.", |it| it.counters.dispatched as f64),
    ("destination_dequeued_total", "Messages consumed, moved or discarded.", |it| it.counters.dequeued as f64),
    ("destination_expired_total", "Messages that expired.", |it| it.counters.expired as f64),
    ("destination_wait_seconds_total", "Time that deliveries had waited.", |it| {
        it.counters.waited_ms_total as f64 / 1e3
    }),
];

pub async fn scrape(State(broker): State<Broker>) -> Result<impl IntoResponse> {
    let mut text = String::new();
    write_all(&mut text, &broker, &broker.destinations_by_core().await?).expect("writing to a string cannot fail");
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}

fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

fn write_all(out: &mut String, broker: &Broker, cores: &[CoreReport]) -> fmt::Result {
    let uptime: Metric<Broker> =
        ("uptime_seconds", "Time since the start.", |it| it.started_at.elapsed().as_secs_f64());
    let labels = [label("broker", &broker.config().broker_name), label("version", env!("CARGO_PKG_VERSION"))];
    write_families(out, &[uptime], &[(labels.join(","), broker)])?;

    let labelled: Vec<_> = (0..).map(|index: usize| label("core", &index.to_string())).zip(cores).collect();
    write_families(out, CORE_METRICS, &labelled)?;

    // Temporary destinations come and go, and each would leave a series behind.
    let lasting =
        cores.iter().flat_map(|core| &core.report.destinations).filter(|(name, _)| !name.kind().is_temporary());
    let labelled = lasting.map(|(name, figures)| {
        let kind = label("type", if name.kind().is_topic() { "topic" } else { "queue" });
        (format!("{kind},{}", label("name", name.name())), figures)
    });
    write_families(out, DESTINATION_METRICS, &labelled.collect::<Vec<_>>())
}

fn write_families<T>(out: &mut String, metrics: &[Metric<T>], subjects: &[(String, &T)]) -> fmt::Result {
    for (name, help, read) in metrics {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        writeln!(out, "# HELP ringmq_{name} {help}\n# TYPE ringmq_{name} {kind}")?;
        subjects
            .iter()
            .try_for_each(|(labels, subject)| writeln!(out, "ringmq_{name}{{{labels}}} {}", read(subject)))?;
    }
    Ok(())
}
