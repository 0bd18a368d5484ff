//! The broker's life from start to stop, as steps that all the cores take together.

use std::{
    io,
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::Instant,
};

use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    iterator::Signals,
};

use super::{
    Handle, ServeError,
    core::Cores,
    executor,
    letter::{Event, Letter, Stage},
    port::{OpenPort, Port},
    reload::{Reloader, Reread},
    service_manager::{Activity, ServiceManager},
    standby,
};
use crate::config::Config;

/// Runs the broker until a signal stops it or it fails. `on_ready` is called after recovery.
///
/// The caller must then end the process. The cores outlive this call, so that none ever posts to a
/// core that has gone, and a failure waits for nobody.
pub fn serve(
    config: Config,
    reread: Reread,
    on_ready: impl FnOnce(Handle) -> Result<(), ServeError>,
) -> Result<(), ServeError> {
    let (sender, events) = mpsc::channel();
    forward_signals(sender.clone())?;
    rlimit::increase_nofile_limit(u64::MAX)?;
    executor::raise_locked_memory_limit()?;

    let reloader = Reloader::new(&config, reread)?;
    let manager = ServiceManager::default();
    let bind = || config.listeners.iter().map(Port::bind).collect::<Result<Vec<_>, _>>();
    let Some((ports, data_directory)) = standby::take_over(&config, &events, &reloader, &manager, bind)? else {
        manager.report(Activity::Stopping);
        tracing::info!("stopped");
        return Ok(());
    };
    manager.report(Activity::Recovering);
    let started_at = Instant::now();
    let config = Arc::new(config);
    let supervisor = Supervisor {
        cores: Cores::spawn(Arc::clone(&config), &reloader.current.get(), data_directory, sender)?,
        events,
        reloader,
        manager,
    };

    match supervisor.lead_to(Stage::Ready) {
        // Recovery can be cut at any point, and no client has been promised anything yet.
        Err(ServeError::StopCutShort) => supervisor.manager.report(Activity::Stopping),
        result => {
            result?;
            let inboxes = &supervisor.cores.inboxes;
            on_ready(Handle {
                config: Arc::clone(&config),
                security: supervisor.reloader.current.clone(),
                inboxes: inboxes.clone(),
            })?;
            let ports = ports
                .into_iter()
                .enumerate()
                .map(|(index, port)| port.open(index, config.is_unguarded(&config.listeners[index]), inboxes));
            let ports = ports.collect::<Result<_, _>>()?;
            tracing::info!(
                version = %env!("CARGO_PKG_VERSION"),
                data = ?config.data_directory,
                shards = inboxes.len(),
                start_ms = started_at.elapsed().as_millis(),
                "ready"
            );
            supervisor.manager.report(Activity::Serving);
            supervisor.stop_on_signal(ports)?;
        }
    }
    tracing::info!("stopped");
    Ok(())
}

fn forward_signals(supervisor: Sender<Event>) -> io::Result<()> {
    let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP])?;
    let event = |signal| if signal == SIGHUP { Event::Reload } else { Event::Signal };
    let forward = move || signals.forever().try_for_each(|signal| supervisor.send(event(signal)));
    thread::Builder::new().name("signals".into()).spawn(forward).map(drop)
}

struct Supervisor {
    cores: Arc<Cores>,
    events: Receiver<Event>,
    reloader: Reloader,
    manager: ServiceManager,
}

impl Supervisor {
    fn stop_on_signal(&self, ports: Vec<OpenPort>) -> Result<(), ServeError> {
        while !matches!(self.next_event()?, Event::Signal) {}
        tracing::info!("stopping");
        self.manager.report(Activity::Stopping);
        ports.into_iter().try_for_each(OpenPort::close)?;
        // A core that fell quiet early may since have been sent mail or a connection. Asked again,
        // it finds the question behind those in its inbox.
        [Stage::Quiet, Stage::Quiet, Stage::Closed].into_iter().try_for_each(|stage| self.lead_to(stage))
    }

    /// Waits until every core has reached `stage`. A signal cuts the wait short.
    fn lead_to(&self, stage: Stage) -> Result<(), ServeError> {
        for inbox in &self.cores.inboxes {
            inbox.post(Letter::Reach(stage));
        }
        for _ in &self.cores.inboxes {
            if let Event::Signal = self.next_event()? {
                return Err(ServeError::StopCutShort);
            }
        }
        Ok(())
    }

    fn next_event(&self) -> Result<Event, ServeError> {
        loop {
            match self.events.recv().expect("the cores hold a sender") {
                Event::Failed(error) => return Err(error),
                Event::Reload => {
                    self.manager.report_reload(|| self.reloader.reload());
                    let security = self.reloader.current.get();
                    self.cores.inboxes.iter().for_each(|inbox| inbox.post(Letter::Security(Arc::clone(&security))));
                }
                event => return Ok(event),
            }
        }
    }
}
