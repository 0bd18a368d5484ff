//! Decides when a quiet socket gets a keep-alive, and when its peer counts as dead.
//!
//! Traffic only sets a flag, and a timer looks at the flags, so a busy socket pays next to nothing.

/// How many checks in a row must find a peer silent.
const SILENT_CHECKS_MAX: u64 = 3;

pub(super) enum Verdict {
    Fine,
    SendKeepAlive,
    Dead,
}

#[derive(Default)]
pub(super) struct KeepAlive {
    reading: Option<Ticker>,
    writing: Option<Ticker>,
    silent_checks: u64,
    pub has_read: bool,
    pub has_written: bool,
}

struct Ticker {
    interval_ms: u64,
    next_ms: u64,
}

impl Ticker {
    fn is_due(&mut self, now_ms: u64) -> bool {
        let is_due = now_ms >= self.next_ms;
        if is_due {
            self.next_ms = now_ms + self.interval_ms;
        }
        is_due
    }
}

impl KeepAlive {
    /// The first checks come at `start_ms`. A period of 0 turns its check off.
    pub fn new(silence_ms: u64, pause_ms: u64, start_ms: u64) -> Self {
        let ticker = |interval_ms| (interval_ms > 0).then_some(Ticker { interval_ms, next_ms: start_ms });
        Self {
            reading: ticker(silence_ms.div_ceil(SILENT_CHECKS_MAX)),
            // A write just after one check excuses the next.
            writing: ticker(pause_ms.div_ceil(2)),
            silent_checks: 0,
            has_read: true,
            has_written: true,
        }
    }

    pub fn deadline_ms(&self) -> Option<u64> {
        self.reading.iter().chain(&self.writing).map(|ticker| ticker.next_ms).min()
    }

    /// Silence counts only while the broker is listening.
    #[inline]
    pub fn check(&mut self, now_ms: u64, is_reading: bool) -> Verdict {
        if self.reading.as_mut().is_some_and(|ticker| ticker.is_due(now_ms)) {
            let was_heard = std::mem::take(&mut self.has_read) || !is_reading;
            self.silent_checks = if was_heard { 0 } else { self.silent_checks + 1 };
            if self.silent_checks >= SILENT_CHECKS_MAX {
                return Verdict::Dead;
            }
        }
        let is_due = self.writing.as_mut().is_some_and(|ticker| ticker.is_due(now_ms));
        if is_due && !std::mem::take(&mut self.has_written) { Verdict::SendKeepAlive } else { Verdict::Fine }
    }
}
