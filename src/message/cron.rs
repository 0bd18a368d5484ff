//! Five-field cron entries, in the broker's time zone, read as ActiveMQ reads them.
//!
//! That differs from Unix cron in two ways: `/n` keeps the values that `n` divides, and a day must match both the
//! day of the month and the day of the week.

use std::ops::RangeInclusive;

use chrono::{DateTime, Local, TimeZone};
use croner::parser::{CronParser, Seconds, Year};

const FIELD_VALUES: [RangeInclusive<u32>; 5] = [0..=59, 0..=23, 1..=31, 1..=12, 0..=6];
/// Enough to list every value of every field.
const ENTRY_BYTES_MAX: usize = 1024;

#[derive(Debug, thiserror::Error)]
pub enum CronError {
    #[error("it is longer than {ENTRY_BYTES_MAX} bytes")]
    TooLong,
    #[error("{0:?} does not have five fields")]
    FieldCount(String),
    #[error("{0:?}: {1}")]
    Entry(String, croner::errors::CronError),
    #[error("it never comes due")]
    Never,
}

pub struct Cron(croner::Cron);

/// Spells a field with a step out as a list. One that ActiveMQ would refuse, such as `5/15`, keeps its usual meaning.
fn without_step(field: &str, all: RangeInclusive<u32>) -> Option<String> {
    let (spans, step) = field.split_once('/')?;
    let step: u32 = step.parse().ok().filter(|&step| step > 0)?;
    let span = |text: &str| match text.split_once('-').unwrap_or((text, text)) {
        ("*" | "?", _) => Some(all.clone()),
        (first, last) => Some(first.parse().ok()?..=last.parse().ok().filter(|last| all.contains(last))?),
    };
    let spans: Vec<_> = spans.split(',').map(span).collect::<Option<_>>()?;
    let values: Vec<_> =
        spans.into_iter().flatten().filter(|value| value % step == 0).map(|value| value.to_string()).collect();
    (!values.is_empty()).then(|| values.join(","))
}

impl Cron {
    pub fn parse(entry: &str) -> Result<Self, CronError> {
        if entry.len() > ENTRY_BYTES_MAX {
            return Err(CronError::TooLong);
        }
        if entry.split_whitespace().count() != FIELD_VALUES.len() {
            return Err(CronError::FieldCount(entry.into()));
        }
        let fields = entry.split_whitespace().zip(FIELD_VALUES);
        let fields: Vec<_> =
            fields.map(|(field, all)| without_step(field, all).unwrap_or_else(|| field.into())).collect();
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .dom_and_dow(true)
            .sloppy_ranges(true);
        parser.build().parse(&fields.join(" ")).map(Self).map_err(|error| CronError::Entry(entry.into(), error))
    }

    pub fn next_after(&self, time_ms: u64) -> Result<u64, CronError> {
        let time = Local.timestamp_opt((time_ms / 1000) as i64, 0).single().ok_or(CronError::Never)?;
        Ok(self.next_in_zone(&time)?.timestamp_millis() as u64)
    }

    fn next_in_zone<Zone: TimeZone>(&self, time: &DateTime<Zone>) -> Result<DateTime<Zone>, CronError> {
        self.0.find_next_occurrence(time, false).map_err(|_| CronError::Never)
    }
}

#[cfg(test)]
mod tests {
    use chrono::Utc;

    use super::*;

    /// From Monday 1 March 2027, 10:07:30.
    fn next(entry: &str) -> String {
        let start = Utc.with_ymd_and_hms(2027, 3, 1, 10, 7, 30).unwrap();
        match Cron::parse(entry).and_then(|cron| cron.next_in_zone(&start)) {
            Ok(time) => time.format("%m-%d %H:%M").to_string(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn entries_come_due_when_they_do_in_activemq() {
        for (entry, expected) in [
            ("* * * * *", "03-01 10:08"),
            ("*/15 * * * *", "03-01 10:15"),
            ("1-30/4 * * * *", "03-01 10:08"),
            ("0 0 */2 * *", "03-02 00:00"),
            ("0 0 1 */5 *", "05-01 00:00"),
            ("30 9 ? * 0", "03-07 09:30"),
            ("0 12 13 * 5", "08-13 12:00"),
            ("5/15 * * * *", "03-01 10:20"),
        ] {
            assert_eq!(next(entry), expected, "{entry}");
        }
    }

    #[test]
    fn a_bad_entry_is_named() {
        assert_eq!(next("0 0 30 2 *"), "it never comes due");
        assert_eq!(next("@daily"), "\"@daily\" does not have five fields");
        assert!(next("61 * * * *").starts_with("\"61 * * * *\": "));
    }
}
