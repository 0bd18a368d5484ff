//! Latencies in nanoseconds, a histogram a second, and HdrHistogram's two file formats.

use std::io::{self, Write};
use std::time::{Duration, UNIX_EPOCH};

use hdrhistogram::Histogram;
use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::IntervalLogWriterBuilder;

use super::stamp::{NANOS_PER_MILLI, NANOS_PER_SECOND};

const RESOLUTION_NS: u64 = 128;
const SIGNIFICANT_DIGITS: u8 = 3;
/// As in HdrHistogram's own percentile output.
const ROWS_PER_HALVING: u32 = 5;
const MILLISECOND: f64 = NANOS_PER_MILLI as f64;

/// It grows with the largest value, so that a long run's histograms stay small.
fn histogram() -> Histogram<u64> {
    let mut histogram =
        Histogram::new_with_bounds(RESOLUTION_NS, NANOS_PER_MILLI, SIGNIFICANT_DIGITS).expect("the bounds are sound");
    histogram.auto(true);
    histogram
}

struct Interval {
    start_ns: u64,
    end_ns: u64,
    histogram: Histogram<u64>,
}

#[derive(Default)]
pub struct Latencies {
    open: Option<Interval>,
    closed: Vec<Interval>,
    /// Messages that arrived before they were due. They are recorded as on time.
    pub early: u64,
}

impl Latencies {
    pub fn start(&mut self, now_ns: u64) {
        self.open = Some(Interval { start_ns: now_ns, end_ns: now_ns + NANOS_PER_SECOND, histogram: histogram() });
    }

    pub fn stop(&mut self, now_ns: u64) {
        self.closed.extend(self.open.take().map(|interval| Interval { end_ns: now_ns, ..interval }));
    }

    /// Does nothing outside the measured time.
    #[inline]
    pub fn record(&mut self, due_ns: u64, now_ns: u64) {
        if self.open.as_ref().is_some_and(|interval| now_ns >= interval.end_ns) {
            self.stop(now_ns);
            self.start(now_ns);
        }
        if let Some(interval) = &mut self.open {
            self.early += u64::from(now_ns < due_ns);
            interval.histogram.record(now_ns.saturating_sub(due_ns)).expect("the histogram grows");
        }
    }

    pub fn total(&self) -> Histogram<u64> {
        self.closed.iter().fold(histogram(), |total, interval| total + &interval.histogram)
    }

    pub fn percentile_file(&self) -> io::Result<Vec<u8>> {
        let (total, mut out) = (self.total(), Vec::new());
        writeln!(out, "{:>12} {:>14} {:>10} {:>14}\n", "Value", "Percentile", "TotalCount", "1/(1-Percentile)")?;
        let mut count = 0;
        for row in total.iter_quantiles(ROWS_PER_HALVING) {
            let (value, quantile) = (row.value_iterated_to() as f64 / MILLISECOND, row.quantile_iterated_to());
            count += row.count_since_last_iteration();
            write!(out, "{value:12.3} {quantile:2.12} {count:10}")?;
            if quantile < 1.0 {
                write!(out, " {:14.2}", 1.0 / (1.0 - quantile))?;
            }
            writeln!(out)?;
        }
        let [mean, deviation, max] = [total.mean(), total.stdev(), total.max() as f64].map(|ns| ns / MILLISECOND);
        let sub_buckets = (2 * 10_u32.pow(SIGNIFICANT_DIGITS.into())).next_power_of_two();
        writeln!(out, "#[Mean    = {mean:12.3}, StdDeviation   = {deviation:12.3}]")?;
        writeln!(out, "#[Max     = {max:12.3}, Total count    = {:12}]", total.len())?;
        writeln!(out, "#[Buckets = {:12}, SubBuckets     = {sub_buckets:12}]", total.buckets())?;
        Ok(out)
    }

    pub fn interval_log(&self) -> io::Result<Vec<u8>> {
        let base_ns = self.closed.first().map_or(0, |interval| interval.start_ns);
        let base = UNIX_EPOCH + Duration::from_nanos(base_ns);
        let (mut out, mut serializer) = (Vec::new(), V2DeflateSerializer::new());
        let mut log = IntervalLogWriterBuilder::new()
            .with_start_time(base)
            .with_base_time(base)
            .with_max_value_divisor(MILLISECOND)
            .begin_log_with(&mut out, &mut serializer)?;
        for Interval { start_ns, end_ns, histogram } in &self.closed {
            let [start, length] = [start_ns - base_ns, end_ns - start_ns].map(Duration::from_nanos);
            log.write_histogram(histogram, start, length, None).map_err(io::Error::other)?;
        }
        Ok(out)
    }
}

/// The rows of a percentile file below 100%, each as 1 / (1 - percentile) and a value.
pub fn read_percentile_file(text: &str) -> Vec<(f64, f64)> {
    let row = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [value, _, _, rarity] => Some((rarity.parse().ok()?, value.parse().ok()?)),
        _ => None,
    };
    text.lines().filter_map(row).filter(|(rarity, value): &(f64, f64)| (rarity + value).is_finite()).collect()
}

#[cfg(test)]
mod tests {
    use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};

    use super::*;

    /// A message each millisecond for 2.5 s. One in fifty takes 80 ms, and the rest take 1 ms.
    fn latencies() -> Latencies {
        let mut latencies = Latencies::default();
        latencies.record(0, 999 * NANOS_PER_MILLI);
        latencies.start(NANOS_PER_SECOND);
        for now_ms in 1000..3500 {
            let due_ms = now_ms - if now_ms % 50 == 0 { 80 } else { 1 };
            latencies.record(due_ms * NANOS_PER_MILLI, now_ms * NANOS_PER_MILLI);
        }
        latencies.stop(3500 * NANOS_PER_MILLI);
        latencies
    }

    #[test]
    fn the_percentile_file_has_the_tail_and_leaves_out_the_warm_up() {
        let rows = read_percentile_file(&String::from_utf8(latencies().percentile_file().unwrap()).unwrap());
        assert!(rows.iter().all(|(rarity, ms)| ms.round() == if *rarity <= 50.0 { 1.0 } else { 80.0 }), "{rows:?}");
        assert_eq!(rows.last().unwrap().1.round(), 80.0);
    }

    #[test]
    fn the_interval_log_has_a_line_a_second() {
        let log = latencies().interval_log().unwrap();
        let length =
            |entry| if let Ok(LogEntry::Interval(line)) = entry { Some(line.duration().as_millis()) } else { None };
        assert_eq!(IntervalLogIterator::new(&log).filter_map(length).collect::<Vec<_>>(), [1000, 1000, 500]);
    }
}
