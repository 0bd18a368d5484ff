//! What systemd hears, on a socket that stands in for its own.

use std::{fs, os::unix::net::UnixDatagram};

use libc::{SIGHUP, SIGKILL, SIGTERM};
use tempfile::TempDir;

use crate::common::{Broker, Home, PATIENCE, Process};

const RECOVERING: &str = "STATUS=Recovering";
const SERVING: &str = "READY=1 STATUS=Serving";
const STANDING_BY: &str = "READY=1 STATUS=Standing by for the broker that has the data";
const STOPPING: &str = "STOPPING=1 STATUS=Stopping";

struct Service {
    process: Process,
    socket: UnixDatagram,
    _folder: TempDir,
}

impl Service {
    fn start(home: &Home, shards: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("notify");
        let socket = UnixDatagram::bind(&path).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let process = Process::spawn(home.serve().args(["--shards", shards]).env("NOTIFY_SOCKET", path));
        Self { process, socket, _folder: folder }
    }

    fn hear(&self) -> String {
        let mut datagram = [0; 256];
        let length = self.socket.recv(&mut datagram).unwrap();
        str::from_utf8(&datagram[..length]).unwrap().trim_end().replace('\n', " ")
    }

    /// Returns the notice that ends the reload.
    fn reload(&self) -> String {
        self.process.signal(SIGHUP);
        assert!(self.hear().starts_with("RELOADING=1 MONOTONIC_USEC="));
        self.hear()
    }
}

#[test]
fn a_start_is_complete_only_after_the_data_is_moved_and_recovered() {
    let home = Home::new();
    home.start(1).stop(SIGTERM);
    let service = Service::start(&home, "2");
    assert_eq!(service.hear(), "STATUS=Moving the data to another number of shards");
    assert_eq!([service.hear(), service.hear()], [RECOVERING, SERVING]);
    service.process.signal(SIGTERM);
    assert_eq!(service.hear(), STOPPING);
    assert!(service.process.finish().0.success());
}

#[test]
fn the_status_shows_a_failed_reload_until_one_succeeds() {
    let home = Home::new();
    let service = Service::start(&home, "1");
    assert_eq!([service.hear(), service.hear()], [RECOVERING, SERVING]);
    fs::write(home.config(), "no setting").unwrap();
    assert_eq!(service.reload(), format!("{SERVING}; the last reload failed, and the log says why"));
    fs::write(home.config(), "").unwrap();
    assert_eq!(service.reload(), SERVING);
}

#[test]
fn a_standby_completes_its_start_and_later_reports_taking_over() {
    let home = Home::new();
    let first = home.start(1);
    let [stopped, standby] = [(); 2].map(|()| Service::start(&home, "1"));
    assert_eq!([stopped.hear(), standby.hear(), standby.reload()], [STANDING_BY; 3]);
    stopped.process.signal(SIGTERM);
    assert_eq!(stopped.hear(), STOPPING);
    first.process.signal(SIGKILL);
    assert_eq!([standby.hear(), standby.hear()], [RECOVERING, SERVING]);
}

#[test]
fn a_broker_that_cannot_reach_systemd_says_so_and_serves() {
    let home = Home::new();
    let mut broker = Broker::start(home.serve().env("NOTIFY_SOCKET", home.folder.path().join("absent")));
    broker.process.wait_for_line("cannot reach the service manager");
    assert!(broker.shake_hands().is_some());
}

#[test]
fn a_reload_during_the_start_does_not_complete_it() {
    let home = Home::new();
    home.start(1).stop(SIGTERM);
    let service = Service::start(&home, "2");
    service.hear();
    service.process.signal(SIGHUP);
    assert_eq!([service.hear(), service.hear()], [RECOVERING, SERVING]);
}
