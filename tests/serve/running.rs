//! Accepting, limits on connections, and stopping.

use std::{
    fs,
    io::{Read, Write},
    iter,
    net::TcpStream,
    time::Instant,
};

use libc::{SIGINT, SIGTERM};
use rlimit::Resource;

use crate::{
    common::{Broker, Home, PATIENCE, exchange_offers},
    restrictions::{limit, serve_unprivileged},
};

fn assert_accepts_again(broker: &Broker) {
    let start = Instant::now();
    while broker.shake_hands().is_none() {
        assert!(start.elapsed() < PATIENCE, "the broker still refuses connections");
    }
}

#[test]
fn a_signal_closes_every_connection_and_stops_the_broker_cleanly() {
    for (signal, shards) in [(SIGTERM, 1), (SIGINT, 4), (SIGTERM, 32)] {
        let home = Home::new();
        let broker = home.start(shards);
        let clients: Vec<_> = (0..2 * shards).map(|_| broker.shake_hands().unwrap()).collect();
        let log = broker.stop(signal);
        assert!(log.last().unwrap().ends_with("stopped"), "{log:#?}");
        for mut client in clients {
            client.read_to_end(&mut Vec::new()).unwrap();
        }
    }
}

#[test]
fn a_killed_broker_restarts_at_once_with_its_port_and_its_shards() {
    let home = Home::new();
    let mut broker = home.start(3);
    fs::write(home.config(), format!("[[listeners]]\naddress = '{}'\n", broker.address)).unwrap();
    for _ in 0..5 {
        let _client = broker.shake_hands().unwrap();
        drop(broker);
        broker = Broker::start(&mut home.serve());
        assert!(broker.process.wait_for_line(" ready ").contains(" shards=3 "));
    }
}

#[test]
fn the_broker_needs_no_privileges() {
    let home = Home::new();
    let broker = Broker::start(serve_unprivileged(&home).args(["--shards", "4"]));
    assert!(broker.shake_hands().is_some());
    broker.stop(SIGTERM);
}

#[test]
fn a_listener_refuses_connections_past_its_limit_until_one_closes() {
    let home = Home::with_config("[[listeners]]\naddress = '127.0.0.1:0'\nmax_connections = 3\n");
    let mut broker = home.start(2);
    let mut clients: Vec<_> = iter::from_fn(|| broker.shake_hands()).take(10).collect();
    assert_eq!(clients.len(), 3);
    broker.process.wait_for_line("connection limit is reached");
    clients.pop();
    assert_accepts_again(&broker);
}

#[test]
fn running_out_of_descriptors_harms_neither_open_connections_nor_the_store() {
    let home = Home::new();
    let mut broker = Broker::start(limit(home.serve().args(["--shards", "2"]), Resource::NOFILE, 128));
    let mut early = broker.connect();
    let crowd: Vec<TcpStream> = iter::from_fn(|| broker.shake_hands()).take(128).collect();
    assert!((32..128).contains(&crowd.len()), "{} connections", crowd.len());
    broker.process.wait_for_line("file descriptors are running out");

    exchange_offers(&mut early).unwrap();
    drop(early);
    assert_accepts_again(&broker);
    broker.stop(SIGTERM);
}

#[test]
fn the_log_says_what_a_client_of_another_protocol_needs() {
    let home = Home::new();
    for start in [b"CONNECT\n", b"AMQP\0\x01\0\0", b"\x10\x0c\0\x04MQTT", b"GET / HT", b"\x16\x03\x01\x02\0\x01\0\x01"]
    {
        let mut broker = home.start(1);
        let mut stream = broker.connect();
        stream.write_all(start).unwrap();
        let line = broker.process.wait_for_line("closing a connection");
        assert!(line.contains("it does not speak OpenWire"), "{line}");
    }
}
