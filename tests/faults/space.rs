//! Disk and memory stay bounded, whatever is left waiting.

use std::{
    fs,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use ringmq::{
    message::{Destination, Value, schedule},
    protocol::openwire::peer::{AckKind, Step},
};

use crate::{
    client::{Client, draft},
    common::{Broker, Home, PATIENCE, PROGRAM},
};

const SEGMENT_BYTES: u64 = 256 << 10;
const STUCK_EVERY: usize = 2000;
const STUCK_COUNT: usize = 20;

fn disk_bytes(home: &Home) -> u64 {
    let files = fs::read_dir(home.data().join("shard-0")).unwrap();
    files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum()
}

#[test]
fn a_few_waiting_messages_of_any_kind_do_not_pin_the_disk() {
    let home = Home::with_config("[[listeners]]\naddress = '127.0.0.1:0'\n[store]\nsegment_size = '256 KiB'\n");
    let broker = home.start(1);
    let mut client = Client::named(broker.address, "reader");
    let [busy, stuck] = ["busy", "stuck"].map(Destination::queue);
    let topic = Destination::topic("news");
    let subscriber = client.subscribe(&topic, Some("offline"), 0);
    client.close(subscriber);
    client.subscribe(&busy, None, STUCK_EVERY as i32);
    let mut branches = Vec::new();
    for round in 0..STUCK_COUNT {
        client.post(draft(&stuck, "never consumed", 500), None);
        client.post(draft(&topic, "for an offline subscriber", 500), None);
        client.post(draft(&stuck, "far off", 500).property(schedule::DELAY, Value::Long(1 << 40)), None);
        let branch = client.begin_xa(&round.to_string());
        client.post(draft(&stuck, "prepared", 500), Some(&branch));
        [Step::End, Step::Prepare].into_iter().for_each(|step| client.step(step, &branch).unwrap());
        branches.push(branch);
        (0..STUCK_EVERY).for_each(|_| client.post(draft(&busy, "", 500), None));
        client.settle().unwrap();
        for number in 0..STUCK_EVERY {
            let delivery = client.receive();
            client.ack(&delivery, if number == 0 { AckKind::Poison } else { AckKind::Individual }, None);
        }
    }
    client.flush().unwrap();

    // Without compaction each round would pin two segments or more.
    let (start, live_bytes) = (Instant::now(), 5 * STUCK_COUNT as u64 * 1000);
    while disk_bytes(&home) > 2 * live_bytes + 10 * SEGMENT_BYTES {
        assert!(start.elapsed() < PATIENCE, "{} bytes are still in use", disk_bytes(&home));
        thread::sleep(Duration::from_millis(10));
    }
    println!("{} bytes after {:?}", disk_bytes(&home), start.elapsed());

    broker.stop(libc::SIGTERM);
    let (_, report) = crate::offline::store("check", &home);
    for holder in ["queue://stuck", "queue://ActiveMQ.DLQ", "subscription \"offline\"", "the scheduler"] {
        assert!(report.contains(&format!(" {STUCK_COUNT}  {holder}")), "{report}");
    }
    let broker = home.start(1);
    let mut client = Client::connect(broker.address);
    branches.iter().for_each(|branch| client.step(Step::CommitTwoPhase, branch).unwrap());
    assert_eq!(client.drain_labels("stuck"), [["never consumed"; STUCK_COUNT], ["prepared"; STUCK_COUNT]].concat());
}

const LITTLE_MEMORY_BYTES: usize = 64 << 20;
const FLOOD_COUNT: usize = 4000;
const FLOOD_MESSAGE_BYTES: usize = 100 << 10;

fn with_little_memory() -> Home {
    Home::with_config(&format!("[[listeners]]\naddress = '127.0.0.1:0'\n[limits]\nmemory = {LITTLE_MEMORY_BYTES}\n"))
}

fn peak_bytes(broker: &Broker) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", broker.process.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
}

/// Receives the whole flood in order, and checks that it never was in memory at once.
fn assert_flood_arrives(client: &mut Client, broker: &Broker, idle_bytes: usize) {
    for number in 0..FLOOD_COUNT {
        let delivery = client.receive();
        assert_eq!(delivery.label(), number.to_string());
        client.ack(&delivery, AckKind::Individual, None);
    }
    let growth_bytes = peak_bytes(broker) - idle_bytes;
    println!("the peak grew by {} MiB", growth_bytes >> 20);
    assert!(growth_bytes < LITTLE_MEMORY_BYTES, "{growth_bytes} bytes");
}

#[test]
fn a_transaction_larger_than_memory_commits() {
    let home = with_little_memory();
    let broker = home.start(2);
    let (mut client, queue, idle_bytes) =
        (Client::connect(broker.address), Destination::queue("q"), peak_bytes(&broker));
    let transaction = client.begin();
    for number in 0..FLOOD_COUNT {
        client.post(draft(&queue, &number.to_string(), FLOOD_MESSAGE_BYTES), Some(&transaction));
        client.flush().unwrap();
    }
    client.step(Step::CommitOnePhase, &transaction).unwrap();
    client.subscribe(&queue, None, 1000);
    assert_flood_arrives(&mut client, &broker, idle_bytes);
}

#[test]
fn a_subscriber_that_does_not_read_holds_neither_its_publisher_nor_memory() {
    let home = with_little_memory();
    let broker = home.start(2);
    let (mut subscriber, mut publisher) = (Client::connect(broker.address), Client::connect(broker.address));
    let (topic, idle_bytes) = (Destination::topic("t"), peak_bytes(&broker));
    subscriber.subscribe(&topic, None, 32_767);
    for number in 0..FLOOD_COUNT {
        publisher.post(draft(&topic, &number.to_string(), FLOOD_MESSAGE_BYTES).persistent(false), None);
        publisher.flush().unwrap();
    }
    publisher.settle().unwrap();
    assert_flood_arrives(&mut subscriber, &broker, idle_bytes);
}

#[test]
fn a_connection_keeps_storing_and_reading_while_descriptors_run_out() {
    let config =
        "[[listeners]]\naddress = '127.0.0.1:0'\n[store]\nsegment_size = '64 KiB'\n[limits]\nmemory = '1 MiB'\n";
    let home = Home::with_config(config);
    let (serve, mut limited) = (home.serve(), Command::new("prlimit"));
    let mut broker =
        Broker::start(limited.args(["--nofile=128", PROGRAM]).args(serve.get_args()).args(["--shards", "2"]));
    let mut client = Client::connect(broker.address);
    let _crowd: Vec<_> = std::iter::from_fn(|| broker.shake_hands()).take(128).collect();
    broker.process.wait_for_line("file descriptors are running out");

    let labels: Vec<_> = (0..500).map(|number| number.to_string()).collect();
    labels.iter().for_each(|label| client.send(draft(&Destination::queue("q"), label, 10_000)).unwrap());
    assert_eq!(client.drain_labels("q"), labels);
}

#[test]
fn a_crowd_of_large_senders_takes_turns_and_is_never_in_memory_at_once() {
    const SENDER_COUNT: usize = 60;
    const MESSAGE_BYTES: usize = 8 << 20;
    let home = with_little_memory();
    let broker = home.start(1);
    let (queue, idle_bytes, start) =
        (Destination::queue("q"), peak_bytes(&broker), std::sync::Barrier::new(SENDER_COUNT));
    thread::scope(|scope| {
        for _ in 0..SENDER_COUNT {
            scope.spawn(|| {
                let mut client = Client::connect(broker.address);
                client.post(draft(&queue, "large", MESSAGE_BYTES), None);
                start.wait();
                client.settle().unwrap();
            });
        }
    });
    let growth_bytes = peak_bytes(&broker) - idle_bytes;
    println!("the peak grew by {} MiB", growth_bytes >> 20);
    // One frame may always be finished, and one written.
    assert!(growth_bytes < LITTLE_MEMORY_BYTES + 2 * MESSAGE_BYTES, "{growth_bytes} bytes");
    assert_eq!(Client::connect(broker.address).drain_labels("q").len(), SENDER_COUNT);
}
