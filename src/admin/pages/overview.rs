//! The first page, and the samples that charts ask for while somebody looks at them.

use indicatif::{HumanBytes, HumanCount};
use serde_json::{Value, json};

use super::Visit;
use super::table::{self, Column};
use super::view::{Block, Cell, Page};
use crate::admin::broker::{CoreReport, percent, sum};
use crate::admin::failure::Result;
use crate::admin::words;
use crate::shard::broker_id;

pub async fn page(visit: &Visit) -> Result<Page> {
    let (broker, config) = (&visit.broker, visit.broker.config());
    let cores: Vec<(u64, CoreReport)> = (0..).zip(broker.totals_by_core().await?).collect();
    let columns = [
        Column::<(u64, CoreReport)>::text("Core", |(index, _)| index.to_string().into()),
        Column::number("Processor Time", |_| 0)
            .shown_as(|(_, core)| Cell::of(format!("{:.1} s", core.processor_time.as_secs_f64()))),
        Column::number("Connections", |(_, core)| core.report.connection_count),
        Column::number("Destinations", |(_, core)| core.report.destination_count),
        Column::number("Pending Messages", |(_, core)| core.report.totals.size),
        Column::number("Messages Enqueued", |(_, core)| core.report.totals.counters.enqueued),
        Column::number("Disk", |_| 0).shown_as(|(_, core)| Cell::of(HumanBytes(core.report.usage.disk_bytes))),
    ];
    let table = table::plain("cores", &columns, &cores);
    let is_full = cores.iter().any(|(_, core)| !core.report.room.persistent);
    let warning = "Producers of persistent messages are held back: the store is at its limit, or the disk is full.";

    let report = sum(cores.into_iter().map(|(_, core)| core).collect());
    let (totals, usage, limits) = (&report.totals, &report.usage, &config.limits);
    let tiles = vec![
        ("Pending messages", HumanCount(totals.size).to_string()),
        ("Destinations", HumanCount(report.destination_count).to_string()),
        ("Consumers", HumanCount(totals.consumer_count).to_string()),
        ("Connections", HumanCount(report.connection_count).to_string()),
        ("On disk", HumanBytes(usage.disk_bytes).to_string()),
    ];
    let share = |used, limit: Option<u64>| match limit {
        Some(bytes) => format!("{} ({} of {})", percent(used, limit), HumanBytes(used), HumanBytes(bytes)),
        None => format!("0 ({}, no limit)", HumanBytes(used)),
    };
    let facts = Block::facts([
        ("Name", config.broker_name.clone()),
        ("Version", env!("CARGO_PKG_VERSION").into()),
        ("ID", broker_id().into()),
        ("Uptime", words::duration(broker.started_at.elapsed().as_millis() as u64)),
        ("Store percent used", share(usage.live_bytes, limits.store_bytes)),
        ("Memory percent used", share(usage.resident_bytes, Some(limits.memory_bytes))),
        ("Temp percent used", share(usage.spilled_bytes, limits.temp_bytes)),
    ]);
    let page = Page::new("Overview", "Overview").with_all(is_full.then(|| Block::Warnings(vec![warning.into()])));
    Ok(page.with_all([
        Block::Tiles(tiles),
        Block::Charts("sample.json".into()),
        Block::Heading("Broker".into()),
        facts,
        Block::Heading("Cores".into()),
        Block::Table(table),
    ]))
}

/// Running totals, of one destination or of all. The browser keeps the history and takes the differences.
pub async fn sample(visit: &Visit) -> Result<Value> {
    let (figures, core_seconds) = if visit.text("JMSDestination").is_empty() {
        let cores = visit.broker.totals_by_core().await?;
        let core_seconds: Vec<_> = cores.iter().map(|core| core.processor_time.as_secs_f64()).collect();
        (sum(cores).totals, core_seconds)
    } else {
        (visit.broker.destination(&visit.destination()?).await?, Vec::new())
    };
    let counters = figures.counters;
    Ok(json!({
        "seconds": visit.broker.started_at.elapsed().as_secs_f64(),
        "pending": figures.size,
        "inFlight": counters.in_flight,
        "enqueued": counters.enqueued,
        "dequeued": counters.dequeued,
        "dispatched": counters.dispatched,
        "waitedMs": counters.waited_ms_total,
        "coreSeconds": core_seconds,
    }))
}
