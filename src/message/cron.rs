//! Five-field cron entries, in the broker's time zone.

use chrono::{Local, TimeZone};
use croner::parser::{CronParser, Seconds, Year};

#[derive(Debug, thiserror::Error)]
pub enum CronError {
    #[error(transparent)]
    Entry(#[from] croner::errors::CronError),
    #[error("it never comes due")]
    Never,
}

pub struct Cron(croner::Cron);

impl Cron {
    pub fn parse(entry: &str) -> Result<Self, CronError> {
        Ok(Self(
            CronParser::builder()
                .seconds(Seconds::Disallowed)
                .year(Year::Disallowed)
                .sloppy_ranges(true)
                .build()
                .parse(entry)?,
        ))
    }

    pub fn next_after(&self, time_ms: u64) -> Result<u64, CronError> {
        let time = Local.timestamp_opt((time_ms / 1000) as i64, 0).single().ok_or(CronError::Never)?;
        let next = self.0.find_next_occurrence(&time, false).map_err(|_| CronError::Never)?;
        Ok(next.timestamp_millis() as u64)
    }
}
