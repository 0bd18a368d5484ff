//! Decides when a quiet socket gets a keep-alive, and when its peer counts as dead.

/// Each side writes something three times in each period that the other allows it.
const CHECKS_PER_PERIOD: u64 = 3;

pub(super) enum Verdict {
    Fine,
    SendKeepAlive,
    Dead,
}

pub(super) struct KeepAlive {
    interval_ms: u64,
    pub next_check_ms: u64,
    silent_checks: u64,
    pub has_read: bool,
    pub has_written: bool,
}

impl KeepAlive {
    /// `None` if either side has turned the checks off.
    pub fn new(period_ms: u64, delay_ms: u64, now_ms: u64) -> Option<Self> {
        let interval_ms = period_ms.div_ceil(CHECKS_PER_PERIOD);
        (period_ms > 0).then_some(Self {
            interval_ms,
            next_check_ms: now_ms + delay_ms,
            silent_checks: 0,
            has_read: true,
            has_written: false,
        })
    }

    /// Silence counts only while the broker is listening.
    pub fn check(&mut self, now_ms: u64, is_reading: bool) -> Verdict {
        if now_ms < self.next_check_ms {
            return Verdict::Fine;
        }
        self.next_check_ms = now_ms + self.interval_ms;
        let was_heard = std::mem::take(&mut self.has_read) || !is_reading;
        self.silent_checks = if was_heard { 0 } else { self.silent_checks + 1 };
        match (self.silent_checks >= CHECKS_PER_PERIOD, std::mem::take(&mut self.has_written)) {
            (true, _) => Verdict::Dead,
            (false, false) => Verdict::SendKeepAlive,
            (false, true) => Verdict::Fine,
        }
    }
}
