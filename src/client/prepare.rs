//! Works out what a client's message asks for: a plain send, a job for the scheduler, or a question to the broker.

use std::sync::{Arc, Once};

use super::{Connection, Context, Refusal, RefusalKind, Sends};
use crate::config::{Config, DeliveryMode, Plugins};
use crate::message::schedule::{self, Schedule};
use crate::message::{Destination, Draft, Message, Value};
use crate::security::Grants;
use crate::shard::{JobAction, JobCommand, Resend, Send, SendKind};

pub const STATISTICS_PREFIX: &str = "ActiveMQ.Statistics.";
const SCHEDULER_MANAGEMENT: &str = "ActiveMQ.Scheduler.Management";

pub(super) enum Prepared {
    Sends(Sends),
    Statistics(Message),
    Jobs(JobCommand),
}

impl Connection {
    #[inline]
    pub(super) fn prepare(
        &mut self,
        message: Message,
        resend: Resend,
        context: &mut Context,
    ) -> Result<Prepared, Refusal> {
        let address = context.router.address(&message).map_err(|error| RefusalKind::Destination.because(error))?;
        let (config, first) = (&context.config, &address.parts()[0]);
        if config.plugins.statistics && first.name().starts_with(STATISTICS_PREFIX) && message.reply_to().is_some() {
            self.authorize_asking(&message, context)?;
            return Ok(Prepared::Statistics(message));
        }
        if config.scheduler.enabled && first.name() == SCHEDULER_MANAGEMENT {
            self.authorize_asking(&message, context)?;
            let grants = self.permit.as_ref().map(|permit| permit.grants.clone());
            return job_command(&message, grants).map(Prepared::Jobs);
        }
        self.authorize_writing(address.parts(), context)?;
        let message = self.vet_origin(self.stamp_sender(message, resend, context), context);
        let message = apply_plugins(message, &config.plugins, context.now.wall_ms);
        check_copies(address.parts().len(), &message, config)?;
        if schedule::is_requested(&message) {
            if config.scheduler.enabled {
                return job(&message, first, context).map(|send| Prepared::Sends(Sends::from_buf([send])));
            }
            static WARNING: Once = Once::new();
            let remedy = r#"schedulerSupport="true" turns it on"#;
            WARNING.call_once(
                || tracing::warn!(destination = ?first, "the scheduler is off, so delays are ignored; {remedy}"),
            );
        }
        Ok(Prepared::Sends(context.router.route_to(address, message, &context.views)))
    }
}

/// Each name in a comma list gets a copy of its own, and all of them are in memory at once.
#[inline]
fn check_copies(count: usize, message: &Message, config: &Config) -> Result<(), Refusal> {
    let (bytes, limit) = (message.bytes().len(), config.limits.memory_bytes);
    if count > 1 && (count * bytes) as u64 > limit {
        let text = format!("{count} copies of {bytes} bytes are over the broker's memory limit of {limit}");
        return Err(RefusalKind::NoSpace.because(text));
    }
    Ok(())
}

#[inline]
fn apply_plugins(mut message: Message, plugins: &Plugins, now_ms: u64) -> Message {
    let forced = plugins.force_delivery_mode.map(|mode| mode == DeliveryMode::Persistent);
    if let Some(persistent) = forced.filter(|&persistent| persistent != message.is_persistent()) {
        message = Draft::copy_of(&message).persistent(persistent).build();
    }
    if let Some(plugin) = &plugins.timestamp
        && let Some((timestamp_ms, expiration_ms)) =
            plugin.restamp(message.timestamp_ms() as i64, message.expiration_ms() as i64, now_ms as i64)
    {
        message =
            Draft::copy_of(&message).timestamp_ms(timestamp_ms as u64).expiration_ms(expiration_ms as u64).build();
    }
    message
}

/// A job waits on the shard of its first destination, and is routed when it fires.
fn job(message: &Message, first: &Destination, context: &Context) -> Result<Send, Refusal> {
    let refusal = |error| RefusalKind::MessageFormat.because(error);
    let schedule = Schedule::read(message).map_err(refusal)?;
    let (due_ms, job) =
        schedule.start(message, context.now.wall_ms, context.config.scheduler.max_repeat).map_err(refusal)?;
    Ok(Send::new(first.clone(), job, SendKind::Job { due_ms, repeats: schedule.repeats() }))
}

fn job_command(message: &Message, grants: Option<Arc<Grants>>) -> Result<JobCommand, Refusal> {
    let refusal = |text: &str| RefusalKind::MessageFormat.because(text);
    let text = |name| message.property(name).and_then(Value::as_text).map(|text| text.to_str());
    let action = match text("AMQ_SCHEDULER_ACTION").as_deref() {
        Some("BROWSE") => {
            JobAction::Browse(message.reply_to().ok_or_else(|| refusal("BROWSE needs a JMSReplyTo"))?.first_part())
        }
        Some("REMOVE") => {
            JobAction::Remove(text(schedule::JOB_ID).ok_or_else(|| refusal("REMOVE needs a scheduledJobId"))?.into())
        }
        Some("REMOVEALL") => JobAction::RemoveAll,
        _ => return Err(refusal("AMQ_SCHEDULER_ACTION must be BROWSE, REMOVE or REMOVEALL")),
    };
    let time_ms = |name: &str| {
        let number = message.property(name).map(|value| value.to_integer().map(|time_ms| time_ms.max(0) as u64));
        number.map(|time_ms| time_ms.ok_or_else(|| refusal(&format!("{name} must be a whole number")))).transpose()
    };
    let due_ms = match (time_ms("ACTION_START_TIME")?, time_ms("ACTION_END_TIME")?, &action) {
        (Some(start_ms), Some(end_ms), JobAction::Browse(_) | JobAction::RemoveAll) => start_ms..=end_ms,
        _ => 0..=u64::MAX,
    };
    Ok(JobCommand { due_ms, action, grants })
}
