//! `kill -9`, again and again under mixed load, checked against a ledger of what was confirmed.

use std::{
    collections::BTreeSet,
    io,
    net::SocketAddr,
    sync::{Mutex, mpsc},
    thread,
    time::Duration,
};

use ringmq::{
    message::Destination,
    protocol::openwire::peer::{AckKind, Login, Step},
};

use crate::{
    client::{Client, Delivery, draft},
    common::Home,
    offline::store,
};

const ROUNDS: usize = 12;
const TRANSACTED: [&str; 4] = ["t.a", "t.b", "t.c", "t.d"];
const FANNED: [&str; 3] = ["f.a", "f.b", "f.c"];
const SUBSCRIPTIONS: [(&str, &str); 2] = [("news.x", "exact"), ("news.>", "wild")];

#[derive(Clone, Copy)]
enum Load {
    Plain,
    Transacted,
    FanOut,
    Topic,
    /// Sends to `inbox`, from which a transaction moves each message to `outbox`.
    Inbox,
}

#[derive(Default)]
struct Ledger {
    next: u64,
    confirmed: Vec<u64>,
}

fn produce(address: SocketAddr, load: Load, ledger: &Mutex<Ledger>, progress: &mpsc::Sender<()>) -> io::Result<()> {
    let (mut client, mut ledger) = (Client::log_in(address, None, Login::default())?, ledger.lock().unwrap());
    for count in 1.. {
        let number = ledger.next;
        ledger.next += 1;
        let to = |destination| draft(&destination, &number.to_string(), (number * 397 % 5000) as usize);
        match load {
            Load::Plain => client.send(to(Destination::queue("plain")))?,
            Load::Inbox => client.send(to(Destination::queue("inbox")))?,
            Load::Topic => client.send(to(Destination::topic("news.x")))?,
            Load::FanOut => client.send(to(Destination::queue(&FANNED.join(","))))?,
            Load::Transacted => {
                let transaction = client.begin();
                TRANSACTED.iter().for_each(|name| client.post(to(Destination::queue(name)), Some(&transaction)));
                client.step(Step::CommitOnePhase, &transaction)?;
            }
        }
        ledger.confirmed.push(number);
        if count == 10 {
            progress.send(()).unwrap();
        }
    }
    unreachable!()
}

fn relay(mut client: Client) -> io::Result<()> {
    loop {
        let (delivery, transaction) = (client.try_receive()?.unwrap(), client.begin());
        client.ack(&delivery, AckKind::Individual, Some(&transaction));
        client.post(draft(&Destination::queue("outbox"), &delivery.label(), 100), Some(&transaction));
        client.step(Step::CommitOnePhase, &transaction)?;
    }
}

fn numbers(deliveries: Vec<Delivery>) -> Vec<u64> {
    deliveries.iter().map(|delivery| delivery.label().parse().unwrap()).collect()
}

/// Every copy has the same messages: each once, in order, and all that were confirmed.
#[track_caller]
fn assert_kept(copies: &[Vec<u64>], ledger: &Mutex<Ledger>) {
    assert!(copies.iter().all(|copy| *copy == copies[0]), "a unit is not whole: {copies:?}");
    assert!(copies[0].is_sorted_by(|one, next| one < next), "a duplicate or a change of order: {:?}", copies[0]);
    let kept = BTreeSet::from_iter(&copies[0]);
    let lost: Vec<_> = ledger.lock().unwrap().confirmed.iter().copied().filter(|it| !kept.contains(it)).collect();
    assert!(lost.is_empty(), "confirmed and lost: {lost:?}");
}

#[test]
fn nothing_confirmed_is_lost_doubled_or_reordered_and_units_stay_whole() {
    let home = Home::with_config("[[listeners]]\naddress = '127.0.0.1:0'\n[store]\nsegment_size = '256 KiB'\n");
    let loads = [Load::Plain, Load::Transacted, Load::FanOut, Load::Topic, Load::Inbox];
    let ledgers = loads.map(|_| Mutex::<Ledger>::default());
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..ROUNDS {
        let broker = home.start([4, 4, 4, 3][round % 4]);
        let address = broker.address;
        let mut client = Client::named(address, "reader");
        for (topic, name) in SUBSCRIPTIONS {
            let consumer = client.subscribe(&Destination::topic(topic), Some(name), 0);
            client.close(consumer);
        }
        client.subscribe(&Destination::queue("inbox"), None, 5);
        let (progress, under_way) = mpsc::channel();
        thread::scope(|scope| {
            scope.spawn(|| relay(client));
            for (&load, ledger) in loads.iter().zip(&ledgers) {
                let progress = progress.clone();
                scope.spawn(move || produce(address, load, ledger, &progress));
            }
            drop(progress);
            loads.iter().for_each(|_| under_way.recv().unwrap());
            thread::sleep(Duration::from_millis(random.u64(..60)));
            drop(broker);
        });
        let (is_sound, report) = store("check", &home);
        assert!(is_sound, "{report}");
    }

    let broker = home.start(4);
    let mut client = Client::named(broker.address, "reader");
    let mut queue = |name: &str| numbers(client.drain(&Destination::queue(name), None));
    assert_kept(&[queue("plain")], &ledgers[0]);
    assert_kept(&TRANSACTED.map(&mut queue), &ledgers[1]);
    assert_kept(&FANNED.map(&mut queue), &ledgers[2]);
    assert_kept(&[[queue("outbox"), queue("inbox")].concat()], &ledgers[4]);
    let subscription = |(topic, name)| numbers(client.drain(&Destination::topic(topic), Some(name)));
    assert_kept(&SUBSCRIPTIONS.map(subscription), &ledgers[3]);
}
