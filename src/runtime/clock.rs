//! The time that nodes are told, and each core's one timer.

use std::{
    sync::Arc,
    task::{Context, Waker},
    time::{Duration, Instant, SystemTime},
};

use futures_lite::FutureExt;
use glommio::timer::Timer;

use super::letter::{Inbox, Letter};
use crate::node::Now;

/// Copies share an origin, so monotonic times compare across cores.
#[derive(Clone, Copy)]
pub struct Clock {
    origin: Instant,
}

impl Clock {
    pub fn start() -> Self {
        Self { origin: Instant::now() }
    }

    pub fn now(self) -> Now {
        let wall = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Now { wall_ms: wall.as_millis() as u64, mono_ms: self.origin.elapsed().as_millis() as u64 }
    }
}

/// Posts [`Letter::Alarm`] no later than asked, and sometimes earlier.
pub struct Alarm {
    clock: Clock,
    waker: Waker,
    pending: Option<(u64, Timer)>,
}

impl Alarm {
    /// A far-off time is approached in steps, which keeps the arithmetic on it in range.
    const STEP_MAX: Duration = Duration::from_hours(1);

    pub fn new(clock: Clock, inbox: &Arc<Inbox>) -> Self {
        Self { clock, waker: inbox.waker(|| Letter::Alarm), pending: None }
    }

    pub fn ring_by(&mut self, mono_ms: u64) {
        // Deadlines mostly move later, and one needless turn is cheaper than a new timer each time.
        if self.pending.as_ref().is_some_and(|&(pending_ms, _)| pending_ms <= mono_ms) {
            return;
        }
        let delay = Duration::from_millis(mono_ms).saturating_sub(self.clock.origin.elapsed());
        let mut timer = Timer::new(delay.min(Self::STEP_MAX));
        if timer.poll(&mut Context::from_waker(&self.waker)).is_ready() {
            self.waker.wake_by_ref();
        }
        self.pending = Some((mono_ms, timer));
    }

    pub fn handle_rung(&mut self) {
        self.pending = None;
    }
}
