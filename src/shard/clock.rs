//! Time, as the runtime or the simulator tells it.

use std::time::Duration;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Now {
    /// Since 1970. Expiry and schedules follow this clock, which may step either way.
    pub wall_ms: u64,
    /// Since the process started. Timers run on this one.
    pub mono_ms: u64,
}

impl Now {
    /// The monotonic time when `delay` will be over.
    pub fn after(self, delay: Duration) -> u64 {
        self.mono_ms + delay.as_millis() as u64
    }

    /// The monotonic time when the wall clock will read `wall_ms`, unless it steps first.
    pub fn at_wall(self, wall_ms: u64) -> u64 {
        self.mono_ms.saturating_add(wall_ms.saturating_sub(self.wall_ms))
    }
}
