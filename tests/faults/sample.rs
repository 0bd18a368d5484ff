//! Two shards with every kind of record and list. `format-1/` is what version 1 made of [`write`], and never changes.

use std::{fs, path::Path};

use bytes::Bytes;
use ringmq::{
    message::{Destination, Message, Selector, Value, schedule},
    offline::{self, CopyError},
    protocol::openwire::peer::{self, Login, Peer, Request, Step, Transaction},
    shard::{Definition, Descriptor, DurableName, Send, SendKind, Xid, stored},
    store::{ListId, Origin, Put, Recovery, Seq, ShardSet, Store, StoreOptions, UnitId, simulated_disk::SimulatedDisk},
};

use crate::{
    client::{Client, Delivery, PRODUCER, draft},
    common::{Broker, Home},
};

const OPTIONS: StoreOptions =
    StoreOptions { segment_bytes: 16 << 10, cache_bytes: 1 << 20, store_bytes_max: u64::MAX, temp_bytes_max: u64::MAX };
const SENDER: &str = "ID:sample";
const YEAR_2200_MS: u64 = 7_258_118_400_000;
/// Format 7, global id `g`, qualifier `b`.
const XID: &[u8] = b"\0\0\0\x07\x01\0\0\0\x01g\x01\0\0\0\x01b";

struct Shards {
    disks: Vec<SimulatedDisk>,
    stores: Vec<Store>,
    sequence: i64,
    now_ms: u64,
}

fn queue(name: &str) -> Destination {
    Destination::queue(name)
}

fn persistent(put: Put) -> Put {
    Put { persistent: true, ..put }
}

/// A queue or a topic on each of two shards.
fn pair(make: fn(&str) -> Destination, prefix: &str) -> [Destination; 2] {
    let names = || (0..).map(|number| make(&format!("{prefix}.{number}")));
    [0, 1].map(|shard| names().find(|name| name.home_shard(2) == shard).unwrap())
}

impl Shards {
    fn start(&mut self) {
        let scans: Vec<_> = self.disks.iter_mut().map(|disk| Recovery::scan(disk, OPTIONS).unwrap()).collect();
        let reports: Vec<_> = scans.iter().map(Recovery::report).collect();
        let finish = |(scan, disk): (Recovery, &mut SimulatedDisk)| scan.finish(disk, &reports).unwrap();
        self.stores = scans.into_iter().zip(&mut self.disks).map(finish).collect();
    }

    fn settle(&mut self) {
        for (store, disk) in self.stores.iter_mut().zip(&mut self.disks) {
            loop {
                match (store.turn(self.now_ms, disk), disk.complete_one()) {
                    (_, Some(completion)) => store.handle_completion(completion),
                    (Some(wake_at_ms), None) => self.now_ms = wake_at_ms,
                    (None, None) => break,
                }
            }
        }
    }

    fn message(&mut self, destination: &Destination, label: &str) -> Message {
        self.sequence += 1;
        draft(destination, label, 64).id(Peer::new(SENDER).message_id(PRODUCER, self.sequence)).build()
    }

    fn declare(&mut self, shard: usize, descriptor: &Descriptor) -> ListId {
        self.stores[shard].create_list(Some(descriptor.encode()))
    }

    fn destination(&mut self, name: &Destination) -> (usize, ListId) {
        let shard = name.home_shard(2);
        (shard, self.declare(shard, &Descriptor::Destination { name: name.clone(), wanted: Vec::new() }))
    }

    fn put(&mut self, lists: &[ListId], destination: &Destination, label: &str) -> Seq {
        let message = self.message(destination, label);
        let id = message.id();
        let origin =
            Origin { producer: id.producer.stable_hash(destination.stable_hash()), sequence: id.sequence as u64 };
        let put = Put { origin: Some(origin), ..persistent(stored::put_for(&message)) };
        self.stores[destination.home_shard(2)].put(lists, &message, put)
    }

    fn branch(&mut self, target: &Destination, label: &str, descriptor: &Descriptor, outcome: Option<u8>) {
        let shard = target.home_shard(2);
        let list = self.declare(shard, descriptor);
        let send = Send::new(target.clone(), self.message(target, label), SendKind::Plain);
        self.stores[shard].put(&[list], &send.message, stored::staged_put(&send));
        if let Some((marker, put)) = outcome.map(stored::marker) {
            self.stores[shard].put(&[list], &marker, persistent(put));
        }
    }
}

pub fn write() -> Vec<SimulatedDisk> {
    let disks = vec![SimulatedDisk::new(0), SimulatedDisk::new(1)];
    let mut shards = Shards { disks, stores: Vec::new(), sequence: 0, now_ms: 0 };
    shards.start();

    // The first message is consumed and its segment reclaimed, so only the resend filter knows it.
    let orders = queue("orders");
    let (home, list) = shards.destination(&orders);
    let consumed: Vec<_> = (0..200).map(|_| shards.put(&[list], &orders, "consumed")).collect();
    shards.stores[home].remove(list, &consumed);
    shards.settle();
    let seqs = ["first", "dropped", "counted", "last"].map(|label| shards.put(&[list], &orders, label));
    shards.stores[home].remove(list, &seqs[1..2]);
    shards.stores[home].set_redeliveries(list, seqs[2], 3);

    let (shard, list) = shards.destination(&queue("dispatched"));
    let seq = shards.put(&[list], &queue("dispatched"), "seen");
    let entry = shards.stores[shard].entry(list, seq).unwrap();
    shards.stores[shard].may_deliver(list, entry);

    let picky = queue("Consumer.picky.VirtualTopic.v");
    let wanted = vec![Some(Selector::parse("JMSCorrelationID = 'wanted'").unwrap())];
    shards.declare(picky.home_shard(2), &Descriptor::Destination { name: picky, wanted });

    let durable = |name: &str, topic: &Destination| {
        let definition = Definition { name: topic.clone(), selector: None, no_local: false, owner: None };
        Descriptor::Durable(DurableName { client_id: "reader".into(), name: name.into() }, definition)
    };
    for (shard, topic) in pair(Destination::topic, "news").iter().enumerate() {
        shards.destination(topic);
        let all = shards.declare(shard, &durable("all", &Destination::topic("news.>")));
        let own = shards.declare(shard, &durable(topic.name(), topic));
        let seq = shards.put(&[all, own], topic, &format!("shared {shard}"));
        shards.stores[shard].set_redeliveries(own, seq, 2);
        shards.put(&[all], topic, &format!("wild {shard}"));
    }

    let shard = queue("scheduled").home_shard(2);
    let jobs = shards.declare(shard, &Descriptor::Jobs);
    for (label, due_ms) in [("far off", YEAR_2200_MS), ("due", 1)] {
        let message = shards.message(&queue("scheduled"), label);
        let job = ringmq::message::Draft::copy_of(&message).property(schedule::DELAY, Value::Long(1));
        let job = schedule::with_job_id(job, message.id(), due_ms).build();
        shards.stores[shard].put(&[jobs], &job, persistent(stored::job_put(due_ms, false)));
    }

    let mut inboxes = Vec::new();
    for (shard, inbox) in pair(queue, "inbox").iter().enumerate() {
        let (_, list) = shards.destination(inbox);
        let acks = vec![(inbox.stable_hash(), shards.put(&[list], inbox, "acked by the branch"))];
        let prepared = Descriptor::Branch { xid: Some(Xid(Bytes::from_static(XID))), acks };
        let local = Descriptor::Branch { xid: None, acks: Vec::new() };
        shards.branch(inbox, "prepared", &prepared, Some(stored::PREPARED));
        shards.branch(inbox, "never decided", &local, None);
        shards.branch(inbox, "undrained", &local, Some(stored::COMMITTED));
        inboxes.push((shard, inbox.clone(), list));
    }
    shards.settle();

    // Of two units in doubt, one has both its parts.
    for (number, label, parts) in [(1, "whole unit", &inboxes[..]), (2, "half a unit", &inboxes[..1])] {
        for (shard, inbox, list) in parts {
            shards.stores[*shard].begin_part(UnitId { epoch: 1, core: 0, number }, ShardSet::all(2), 512);
            shards.put(&[*list], inbox, label);
            shards.stores[*shard].end_part();
        }
    }
    let (shard, list) = shards.destination(&queue("deleted"));
    shards.put(&[list], &queue("deleted"), "forgotten");
    shards.stores[shard].delete_list(list);
    shards.settle();
    shards.start();
    shards.stores.iter_mut().for_each(Store::close);
    shards.settle();
    shards.disks
}

pub fn home() -> Home {
    Home::with_config(
        "[[listeners]]\naddress = '127.0.0.1:0'\n[store]\nsegment_size = '64 KiB'\n\
         [[virtual_topics]]\nsource = 'topic://VirtualTopic.>'\nselector_aware = true\n",
    )
}

pub fn save(disks: &[SimulatedDisk], path: &Path) {
    for (shard, disk) in disks.iter().enumerate() {
        let folder = path.join(format!("shard-{shard}"));
        fs::create_dir_all(&folder).unwrap();
        disk.files().for_each(|(name, content)| fs::write(folder.join(name.to_string()), content).unwrap());
    }
    fs::write(path.join("manifest.toml"), format!("format = 1\nshards = {}\n", disks.len())).unwrap();
}

/// A home with a copy of the committed directory.
pub fn format_1() -> Home {
    let (home, source) = (home(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/faults/format-1"));
    assert!(std::process::Command::new("cp").arg("-r").arg(source).arg(home.data()).status().unwrap().success());
    home
}

fn summary(deliveries: &[Delivery]) -> Vec<String> {
    assert!(deliveries.iter().all(|delivery| delivery.message.body() == [b'.'; 64]));
    deliveries.iter().map(|delivery| format!("{} x{}", delivery.label(), delivery.redeliveries)).collect()
}

/// Consumes all that [`write`] stored.
pub fn assert_content(broker: &Broker) {
    let login = Login { is_fault_tolerant: true, is_reconnect: true, ..Login::default() };
    let mut resender = Client::log_in(broker.address, Some(SENDER), login).unwrap();
    resender.send(draft(&queue("orders"), "a resend of the first message", 64)).unwrap();

    let mut client = Client::named(broker.address, "reader");
    assert_eq!(summary(&client.drain(&queue("orders"), None)), ["first x0", "counted x3", "last x0"]);
    assert_eq!(summary(&client.drain(&queue("dispatched"), None)), ["seen x1"]);
    assert!(client.drain_labels("deleted").is_empty());

    for label in ["unwanted", "wanted"] {
        client.send(draft(&Destination::topic("VirtualTopic.v"), label, 64)).unwrap();
    }
    assert_eq!(client.drain_labels("Consumer.picky.VirtualTopic.v"), ["wanted"]);

    client.send(draft(&Destination::topic("news.fresh"), "fresh 2", 64)).unwrap();
    let mut all = summary(&client.drain(&Destination::topic("news.>"), Some("all")));
    all.sort_by_key(|line| line.split(' ').nth(1).unwrap().to_owned());
    assert_eq!(all, ["shared 0 x0", "wild 0 x0", "shared 1 x0", "wild 1 x0", "fresh 2 x0"]);
    for (shard, topic) in pair(Destination::topic, "news").iter().enumerate() {
        assert_eq!(summary(&client.drain(topic, Some(topic.name()))), [format!("shared {shard} x2")]);
    }

    let consumer = client.subscribe(&queue("scheduled"), None, 10);
    assert_eq!(client.receive().label(), "due");
    let browse = draft(&Destination::topic("ActiveMQ.Scheduler.Management"), "", 0).reply_to(&queue("scheduled"));
    client.send(browse.text_property("AMQ_SCHEDULER_ACTION", "BROWSE")).unwrap();
    assert_eq!(client.receive().label(), "far off");
    client.close(consumer);

    let inboxes = pair(queue, "inbox");
    for inbox in &inboxes {
        assert_eq!(client.drain_labels(inbox.name()), ["whole unit", "undrained"]);
    }
    client.call(Request::Recover).unwrap();
    let xid = peer::Xid { format: 7, global: b"g".into(), branch: b"b".into() };
    assert_eq!(client.recovered, std::slice::from_ref(&xid));
    client.step(Step::CommitTwoPhase, &Transaction::Xa(xid)).unwrap();
    for inbox in &inboxes {
        assert_eq!(client.drain_labels(inbox.name()), ["prepared"]);
    }
}

#[test]
fn data_of_format_1_opens_with_every_message_in_place() {
    let home = format_1();
    assert_content(&Broker::start(&mut home.serve()));
}

#[test]
fn another_number_of_shards_keeps_everything() {
    for counts in [&[1][..], &[5], &[3, 1, 4, 2]] {
        let home = format_1();
        let (last, earlier) = counts.split_last().unwrap();
        earlier.iter().for_each(|&shards| drop(home.start(shards)));
        let mut broker = home.start(*last);
        broker.process.wait_for_line(&format!(" shards={last} "));
        assert_content(&broker);
    }
}

#[test]
fn a_power_cut_or_a_full_disk_at_any_step_of_a_move_leaves_the_old_shards_unchanged() {
    let mut old = write();
    let content = |disks: &[SimulatedDisk]| -> Vec<_> {
        disks.iter().flat_map(SimulatedDisk::files).map(|(name, content)| (name, content.to_vec())).collect()
    };
    let before = content(&old);
    let mut cramped = [SimulatedDisk::new(0)];
    cramped[0].set_capacity(OPTIONS.segment_bytes - 1);
    assert!(matches!(offline::reshard(&mut old, &mut cramped, OPTIONS), Err(CopyError::Write(_))));
    for operations in 0.. {
        let mut new: Vec<_> = (0..3).map(SimulatedDisk::new).collect();
        new[1].cut_power_after(operations);
        let outcome = offline::reshard(&mut old, &mut new, OPTIONS);
        assert!(content(&old) == before);
        if outcome.is_ok() {
            new.iter_mut().for_each(SimulatedDisk::cut_power);
            let home = home();
            save(&new, &home.data());
            return assert_content(&Broker::start(&mut home.serve()));
        }
    }
}
