//! A second broker on the same directory.

use std::fs;

use libc::SIGTERM;
use ringmq::message::Destination;

use crate::{
    client::{Client, draft},
    common::{Home, Process},
};

#[test]
fn a_standby_takes_over_the_data_and_the_port_when_the_first_broker_dies_or_stops() {
    let home = Home::new();
    let first = home.start(2);
    let (address, mut active) = (first.address, first.process);
    fs::write(home.config(), format!("[[listeners]]\naddress = '{address}'\n")).unwrap();
    for signal in [libc::SIGKILL, SIGTERM, libc::SIGKILL] {
        let mut standby = Process::spawn(&mut home.serve());
        standby.wait_for_line("standing by with closed ports");
        Client::connect(address).send(draft(&Destination::queue("q"), "kept", 10)).unwrap();
        active.signal(signal);
        let died_at = std::time::Instant::now();
        standby.wait_for_line(" ready ");
        println!("took over in {:?}", died_at.elapsed());
        assert_eq!(Client::connect(address).drain_labels("q"), ["kept"]);
        active = standby;
    }
}

#[test]
fn a_standby_stops_cleanly_without_ever_listening() {
    let home = Home::new();
    let first = home.start(1);
    let mut standby = Process::spawn(&mut home.serve());
    standby.wait_for_line("standing by");
    standby.signal(SIGTERM);
    let (status, log) = standby.finish();
    assert!(status.success() && log.len() == 2 && log[1].ends_with("stopped"), "{log:#?}");
    assert!(first.shake_hands().is_some());
}
