//! The `AMQ_SCHEDULED_*` properties: when a message is first due, and what each firing sends and leaves behind.

use super::cron::{Cron, CronError};
use super::{Draft, Field, IdSource, JavaStr, Message, MessageId, Value};

pub const DELAY: &str = "AMQ_SCHEDULED_DELAY";
pub const PERIOD: &str = "AMQ_SCHEDULED_PERIOD";
pub const REPEAT: &str = "AMQ_SCHEDULED_REPEAT";
pub const CRON: &str = "AMQ_SCHEDULED_CRON";
pub const JOB_ID: &str = "scheduledJobId";
/// Marks a message that the broker holds back for another try.
pub const REDELIVERY_DELAY: &str = "redeliveryDelay";
/// A century. It keeps every sum of times far from overflow.
const WAIT_MS_MAX: i64 = 100 * 365 * 24 * 3600 * 1000;

#[derive(Debug, thiserror::Error)]
pub enum ScheduleError {
    #[error("{0} must be a whole number")]
    NotANumber(&'static str),
    #[error("{0} is {1}, but must be from 0 to {WAIT_MS_MAX} milliseconds")]
    OutOfRange(&'static str, i64),
    #[error("{REPEAT} is {0}, which is over the limit of {1}")]
    TooManyRepeats(i64, u32),
    #[error("{CRON} is not valid: {0}")]
    Cron(#[from] CronError),
}

pub struct Schedule {
    delay_ms: u64,
    period_ms: u64,
    /// How many more times it fires. Negative is for ever.
    repeat: i64,
    cron: Option<Cron>,
}

/// What one firing of a job does.
pub struct Firing {
    pub message: Option<Message>,
    /// The jobs that follow, with their due times.
    pub next: Vec<(u64, Message)>,
}

/// Whether a message asks for a later delivery. One that has been through the scheduler does not, as in ActiveMQ.
#[inline]
pub fn is_requested(message: &Message) -> bool {
    let asks = |(name, value): (JavaStr<'_>, Value<'_>)| {
        value != Value::Null && [DELAY, PERIOD, CRON].iter().any(|known| known.as_bytes() == name.0)
    };
    message.properties().any(asks) && message.property(JOB_ID).is_none()
}

impl Schedule {
    pub fn read(message: &Message) -> Result<Self, ScheduleError> {
        let number = |name| match message.property(name) {
            None | Some(Value::Null) => Ok(0),
            Some(value) => value.to_integer().ok_or(ScheduleError::NotANumber(name)),
        };
        let wait_ms = |name| match number(name)? {
            wait_ms @ 0..=WAIT_MS_MAX => Ok(wait_ms as u64),
            other => Err(ScheduleError::OutOfRange(name, other)),
        };
        let cron = message.property(CRON).and_then(Value::as_text).filter(|text| !text.0.is_empty());
        let cron = cron.map(|text| Cron::parse(&text.to_str())).transpose()?;
        Ok(Self { delay_ms: wait_ms(DELAY)?, period_ms: wait_ms(PERIOD)?, repeat: number(REPEAT)?, cron })
    }

    /// The job for a message that has just arrived, and when it is first due.
    pub fn start(&self, message: &Message, now_ms: u64, repeat_max: u32) -> Result<(u64, Message), ScheduleError> {
        if self.repeat > repeat_max.into() {
            return Err(ScheduleError::TooManyRepeats(self.repeat, repeat_max));
        }
        let due_ms = match &self.cron {
            None => now_ms + self.first_wait_ms(),
            Some(cron) => cron.next_after(now_ms)? + if self.repeat == 0 { self.first_wait_ms() } else { 0 },
        };
        // With a count, the job could pass for one of the broker's own second tries, which skip the routing rules.
        let job = Draft::copy_of(message).clear(Field::Transaction).redeliveries(0);
        Ok((due_ms, with_job_id(job, message.id(), due_ms).build()))
    }

    pub fn repeats(&self) -> bool {
        self.cron.is_some() || self.repeat != 0
    }

    fn first_wait_ms(&self) -> u64 {
        if self.delay_ms > 0 { self.delay_ms } else { self.period_ms }
    }
}

pub fn with_job_id<'a>(job: Draft<'a>, id: MessageId<'_>, first_due_ms: u64) -> Draft<'a> {
    job.text_property(JOB_ID, &format!("{id}:{first_due_ms}"))
}

pub fn first_due_ms(job_id: &str) -> Option<u64> {
    job_id.rsplit(':').next()?.parse().ok()
}

pub fn has_job_id(job: &Message, id: &str) -> bool {
    job.property(JOB_ID).and_then(Value::as_text).is_some_and(|text| text.to_str() == id)
}

pub fn is_redelivery(job: &Message) -> bool {
    job.redeliveries() > 0 && job.property(REDELIVERY_DELAY).is_some()
}

/// Each delivery of a job that `repeats` gets an id of its own.
pub fn fire(job: &Message, repeats: bool, now_ms: u64, ids: &mut IdSource) -> Firing {
    let mut next = Vec::new();
    match Schedule::read(job).ok().filter(|_| repeats) {
        Some(ref schedule @ Schedule { cron: Some(ref cron), .. }) => {
            next.extend(cron.next_after(now_ms).ok().map(|due_ms| (due_ms, job.clone())));
            if schedule.repeat != 0 {
                next.push((now_ms + schedule.first_wait_ms(), Draft::copy_of(job).without_properties(&[CRON]).build()));
                return Firing { message: None, next };
            }
        }
        Some(Schedule { repeat, period_ms, .. }) if repeat != 0 => {
            let left = Value::Long(if repeat > 0 { repeat - 1 } else { repeat });
            next.push((now_ms + period_ms, Draft::copy_of(job).property(REPEAT, left).build()));
        }
        _ => {}
    }

    let mut message = Draft::copy_of(job).without_properties(&[DELAY, PERIOD, REPEAT, CRON]);
    if repeats {
        message = message.id(ids.next_id());
    }
    let ttl_ms = job.expiration_ms().saturating_sub(job.timestamp_ms());
    if ttl_ms > 0 && !is_redelivery(job) {
        message = message.timestamp_ms(now_ms).expiration_ms(now_ms.saturating_add(ttl_ms));
    }
    Firing { message: Some(message.build()), next }
}
