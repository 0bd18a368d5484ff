//! Tells systemd what the broker is doing. Without `NOTIFY_SOCKET` in the environment, nothing is sent.
//!
//! The start is complete once the ports are open, or once the broker stands by. That wait may last for months, and
//! must hold up neither the boot nor an upgrade. Recovery is part of the start, however long it takes.

use std::cell::Cell;

use sd_notify::NotifyState;

#[derive(Clone, Copy, Default)]
pub enum Activity {
    #[default]
    Starting,
    StandingBy,
    MovingData,
    Recovering,
    Serving,
    Stopping,
}

impl Activity {
    fn status(self) -> &'static str {
        match self {
            Self::Starting => "Starting",
            Self::StandingBy => "Standing by for the broker that has the data",
            Self::MovingData => "Moving the data to another number of shards",
            Self::Recovering => "Recovering",
            Self::Serving => "Serving",
            Self::Stopping => "Stopping",
        }
    }
}

#[derive(Default)]
pub struct ServiceManager {
    activity: Cell<Activity>,
    /// Whether systemd has heard that the start is complete, and not yet of a stop.
    is_active: Cell<bool>,
}

impl ServiceManager {
    pub fn report(&self, activity: Activity) {
        self.activity.set(activity);
        let status = NotifyState::Status(activity.status());
        match activity {
            Activity::StandingBy | Activity::Serving => {
                self.is_active.set(true);
                send(&[NotifyState::Ready, status]);
            }
            Activity::Stopping => {
                self.is_active.set(false);
                send(&[NotifyState::Stopping, status]);
            }
            Activity::Starting | Activity::MovingData | Activity::Recovering => send(&[status]),
        }
    }

    /// Runs `reload`, which returns whether it took effect, and puts a failure in the status.
    pub fn report_reload(&self, reload: impl FnOnce() -> bool) {
        // A reload ends with the same word as a start, which must not be said in the midst of recovery.
        if !self.is_active.get() {
            reload();
            return;
        }
        let now = NotifyState::monotonic_usec_now().expect("Linux has a monotonic clock");
        send(&[NotifyState::Reloading, now]);
        let outcome = if reload() { "" } else { "; the last reload failed, and the log says why" };
        send(&[NotifyState::Ready, NotifyState::Status(&format!("{}{outcome}", self.activity.get().status()))]);
    }
}

fn send(states: &[NotifyState]) {
    if let Err(cause) = sd_notify::notify(states) {
        tracing::warn!("cannot reach the service manager at NOTIFY_SOCKET: {cause}");
    }
}
