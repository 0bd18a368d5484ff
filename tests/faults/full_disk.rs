//! A small volume that fills up, with default settings. Mounting it needs root, or a user namespace around the tests.

use std::{
    fs::{self, File},
    io::Write,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use ringmq::{
    message::{Destination, Value},
    protocol::openwire::peer::{AckKind, Login, Step},
};

use crate::{
    client::{Client, draft, is_no_room},
    common::{Home, PATIENCE},
    offline::store,
};

const VOLUME_BYTES: usize = 200 << 20;
const MESSAGE_BYTES: usize = 100 << 10;

/// A home whose data directory is a tmpfs. It must outlive its brokers.
struct Volume(Home);

impl Volume {
    fn mount(home: Home) -> Self {
        fs::create_dir(home.data()).unwrap();
        let options = format!("size={VOLUME_BYTES}");
        let mount =
            Command::new("mount").args(["-t", "tmpfs", "-o", &options, "ringmq-test"]).arg(home.data()).output();
        let mount = mount.unwrap();
        assert!(mount.status.success(), "run the tests as root or under `unshare -Urm`: {mount:?}");
        Self(home)
    }

    /// Sends fail instead of waiting, so a test can tell when the disk is full.
    fn failing() -> Self {
        Self::mount(Home::with_config("[[listeners]]\naddress = '127.0.0.1:0'\n[limits]\nwhen_full = 'fail'\n"))
    }

    /// Another program takes every byte that is left.
    fn fill_up(&self) {
        let mut file = File::create(self.0.data().join("other")).unwrap();
        while file.write_all(&[0; 4096]).is_ok() {}
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(self.0.data()).status();
    }
}

fn send_once_there_is_room(client: &mut Client, queue: &Destination, size: usize) {
    let start = Instant::now();
    while let Err(error) = client.send(draft(queue, "resumed", size)) {
        assert!(is_no_room(&error) && start.elapsed() < PATIENCE, "{error}");
        thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn many_producers_are_held_back_and_resume_once_consumers_drain_the_disk() {
    const PRODUCERS: usize = 24;
    const EACH: usize = 3 * VOLUME_BYTES / 2 / PRODUCERS / MESSAGE_BYTES;
    for shards in [1, 2, 4] {
        let volume = Volume::mount(Home::new());
        let mut broker = volume.0.start(shards);
        let (address, queue) = (broker.address, |producer: usize| Destination::queue(&format!("q{producer}")));
        let produce = move |producer: usize| {
            let mut client = Client::connect(address);
            for number in 0..EACH {
                client.post(draft(&queue(producer), &number.to_string(), MESSAGE_BYTES), None);
                client.flush().unwrap();
            }
            client.settle().unwrap();
        };
        let producers: Vec<_> = (0..PRODUCERS).map(|producer| thread::spawn(move || produce(producer))).collect();
        broker.process.wait_for_line("holding persistent sends back");

        let consume = move |producer: usize| {
            let mut client = Client::connect(address);
            client.subscribe(&queue(producer), None, 10);
            for number in 0..EACH {
                let (delivery, transaction) = (client.receive(), client.begin());
                assert_eq!(delivery.label(), number.to_string());
                client.ack(&delivery, AckKind::Individual, Some(&transaction));
                client.step(Step::CommitOnePhase, &transaction).unwrap();
            }
        };
        let consumers: Vec<_> = (0..PRODUCERS).map(|producer| thread::spawn(move || consume(producer))).collect();
        producers.into_iter().chain(consumers).for_each(|thread| thread.join().unwrap());
        broker.stop(libc::SIGTERM);
        assert!(store("check", &volume.0).0);
    }
}

#[test]
fn a_message_larger_than_the_free_space_stalls_nothing_else() {
    let volume = Volume::failing();
    let broker = volume.0.start(2);
    let (mut client, queue) = (Client::connect(broker.address), Destination::queue("large"));
    client.send(draft(&queue, "fits", 90 << 20)).unwrap();
    assert!(is_no_room(&client.send(draft(&queue, "does not fit", 90 << 20)).unwrap_err()));
    client.send(draft(&queue, "small", 10)).unwrap();
    assert_eq!(client.drain_labels("large"), ["fits", "small"]);
    send_once_there_is_room(&mut client, &queue, 90 << 20);
}

#[test]
fn a_broker_starts_on_a_full_disk_and_commits_and_dead_letters_still_work() {
    for shards in [1, 4] {
        let volume = Volume::failing();
        let [staged, backlog] = ["staged", "backlog"].map(Destination::queue);
        let broker = volume.0.start(shards);
        let mut client = Client::connect(broker.address);
        let branch = client.begin_xa("larger than the reserve");
        for number in 0..400 {
            client.post(draft(&staged, &number.to_string(), MESSAGE_BYTES), Some(&branch));
        }
        [Step::End, Step::Prepare].into_iter().for_each(|step| client.step(step, &branch).unwrap());
        let count = client.send_until_refused(&backlog, MESSAGE_BYTES);
        assert!((count + 400) * MESSAGE_BYTES > VOLUME_BYTES / 3 * 2, "only {count} messages fit");
        volume.fill_up();
        drop(broker);

        let broker = volume.0.start(shards);
        let mut client = Client::connect(broker.address);
        assert!(client.send_until_refused(&Destination::queue("backlog.late"), MESSAGE_BYTES) < count / 4);
        client.step(Step::CommitTwoPhase, &branch).unwrap();
        let consumer = client.subscribe(&backlog, None, 10);
        for _ in 0..count {
            let delivery = client.receive();
            client.ack(&delivery, AckKind::Poison, None);
        }
        client.close(consumer);
        for (queue, count) in [(Destination::queue("ActiveMQ.DLQ"), count), (staged, 400)] {
            let consumer = client.subscribe(&queue, None, 10);
            for number in 0..count {
                let delivery = client.receive();
                assert_eq!(delivery.label(), number.to_string());
                client.ack(&delivery, AckKind::Individual, None);
            }
            client.close(consumer);
        }
        send_once_there_is_room(&mut client, &backlog, MESSAGE_BYTES);
    }
}

#[test]
fn a_full_disk_holds_back_only_the_topic_messages_that_it_would_store() {
    for shards in [1, 2] {
        let volume = Volume::failing();
        let broker = volume.0.start(shards);
        let mut client = Client::named(broker.address, "reader");
        let [live, kept] = ["live.prices", "kept.prices"].map(Destination::topic);
        let durable = client.subscribe(&Destination::topic("kept.>"), Some("offline"), 0);
        client.close(durable);
        for number in 0..8 {
            client.send_until_refused(&Destination::queue(&format!("q{number}")), MESSAGE_BYTES);
        }
        assert!(is_no_room(&client.send(draft(&kept, "stored", MESSAGE_BYTES)).unwrap_err()));
        let retained = draft(&live, "stored", MESSAGE_BYTES);
        assert!(is_no_room(&client.send(retained.property("ActiveMQ.Retain", Value::Bool(true))).unwrap_err()));

        client.subscribe(&live, None, 10);
        client.send(draft(&live, "plain", MESSAGE_BYTES)).unwrap();
        let transaction = client.begin();
        client.post(draft(&live, "committed", MESSAGE_BYTES), Some(&transaction));
        client.step(Step::CommitOnePhase, &transaction).unwrap();
        assert_eq!([client.receive().label(), client.receive().label()], ["plain", "committed"]);

        // However many pass, the reserve for acks is still there.
        let unheard = Destination::topic("unheard");
        let mut publisher =
            Client::log_in(broker.address, None, Login { is_fault_tolerant: true, ..Login::default() }).unwrap();
        for _ in 0..200 {
            let transaction = publisher.begin();
            (0..9).for_each(|_| publisher.post(draft(&unheard, "", MESSAGE_BYTES), Some(&transaction)));
            publisher.step(Step::CommitOnePhase, &transaction).unwrap();
            publisher.send(draft(&unheard, "", MESSAGE_BYTES)).unwrap();
        }
        assert!(!client.drain_labels("q0").is_empty());
    }
}
