//! Takes the ports and the data directory at start, after waiting as a standby if another broker has that.

use std::{
    io,
    sync::mpsc::Receiver,
    time::{Duration, Instant},
};

use super::{
    ServeError,
    data_directory::{DataDirectory, DataDirectoryError},
    letter::Event,
    reload::Reloader,
    service_manager::{Activity, ServiceManager},
};
use crate::{config::Config, node, offline, store::StoreOptions};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// A broker that dies on this host may let go of its ports a moment after its lock.
const PORT_PATIENCE: Duration = Duration::from_secs(2);

/// Returns what `bind` does with the locked directory, or `None` if a signal ends the wait. A standby binds nothing.
pub fn take_over<Ports>(
    config: &Config,
    signals: &Receiver<Event>,
    reloader: &Reloader,
    manager: &ServiceManager,
    bind: impl Fn() -> Result<Ports, ServeError>,
) -> Result<Option<(Ports, DataDirectory)>, ServeError> {
    let path = &config.data_directory;
    let mut locked_at: Option<Instant> = None;
    loop {
        let attempt = match DataDirectory::is_locked(path) {
            true => Err(DataDirectoryError::Locked(path.clone()).into()),
            false => bind().and_then(|ports| Ok((ports, DataDirectory::open(path, config.shards)?))),
        };
        match attempt {
            Err(ServeError::DataDirectory(DataDirectoryError::Locked(_))) => {
                if locked_at.replace(Instant::now()).is_none() {
                    tracing::info!(data = ?path, "standing by with closed ports until the broker that has this data stops");
                    manager.report(Activity::StandingBy);
                }
            }
            Err(ServeError::Listen { cause, .. })
                if cause.kind() == io::ErrorKind::AddrInUse
                    && (locked_at.is_some_and(|at| at.elapsed() < PORT_PATIENCE) || DataDirectory::is_locked(path)) => {
            }
            attempt => {
                let (ports, mut directory) = attempt?;
                locked_at.inspect(|_| tracing::info!("taking over"));
                move_data(config, &mut directory, manager)?;
                return Ok(Some((ports, directory)));
            }
        }
        match signals.recv_timeout(POLL_INTERVAL) {
            Ok(Event::Reload) => manager.report_reload(|| reloader.reload()),
            Ok(_) => return Ok(None),
            Err(_) => {}
        }
    }
}

fn move_data(config: &Config, directory: &mut DataDirectory, manager: &ServiceManager) -> Result<(), ServeError> {
    let from = directory.shard_count();
    if let Some(to) = config.shards.filter(|&to| to != from) {
        tracing::info!(from, to, "moving the data to another number of shards");
        manager.report(Activity::MovingData);
        let options = directory.fit(node::store_options(config, to), to);
        let failed = |cause| ServeError::Reshard { path: config.data_directory.clone(), cause };
        directory.rewrite(to, |old, new| offline::reshard(old, new, options).map_err(failed))?;
    }
    let options = node::store_options(config, directory.shard_count());
    let StoreOptions { segment_bytes, .. } = directory.fit(options, directory.shard_count());
    if segment_bytes < options.segment_bytes {
        tracing::info!(segment_bytes, "using smaller segments than configured, because the volume is small");
    }
    Ok(())
}
