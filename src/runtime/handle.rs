//! The way for a side thread to reach the cores: by mail, so that neither ever waits for the other.

use std::sync::Arc;
use std::time::Duration;

use nix::time::ClockId;

use super::letter::{Inbox, Letter};
use super::reload::Current;
use crate::config::Config;
use crate::node::Mail;
use crate::shard::{Asker, Question, Report};

#[derive(Clone)]
pub struct Handle {
    pub config: Arc<Config>,
    pub security: Current,
    pub(super) inboxes: Vec<Arc<Inbox>>,
}

impl Handle {
    pub fn core_count(&self) -> usize {
        self.inboxes.len()
    }

    pub fn post(&self, core: usize, mail: Mail) {
        self.inboxes[core].post(Letter::Mail(vec![mail]));
    }

    /// `reply` runs on the core and must not block. It also gets the processor time that the core has used so far.
    /// A core that is stopping drops it instead.
    pub fn ask(&self, core: usize, question: Question, reply: impl FnOnce(Report, Duration) + Send + 'static) {
        let timed =
            move |report| reply(report, ClockId::CLOCK_THREAD_CPUTIME_ID.now().map_or(Duration::ZERO, Duration::from));
        self.post(core, Mail::ask(Asker::Thread(Box::new(timed)), question));
    }
}
