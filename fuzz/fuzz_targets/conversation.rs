//! Whole OpenWire conversations against a live broker: well-formed commands in any order, and some damaged ones.

#![no_main]

#[allow(dead_code, reason = "only the simulator needs all of it")]
#[path = "../../tests/simulator/machine/mod.rs"]
mod machine;

use std::collections::BTreeSet;

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use libfuzzer_sys::fuzz_target;
use machine::{LinkId, Machine};
use ringmq::config::Config;
use ringmq::message::{BodyKind, Destination, DestinationKind, Draft, Message, Value, schedule};
use ringmq::protocol::openwire::peer::{
    Ack, AckKind, Endpoint, Incoming, Login, Peer, Request, Step, Subscription, Transaction, Xid,
};
use ringmq::protocol::sized_frames::Splitter;
use ringmq::store::StoreOptions;

const COMMANDS_MAX: usize = 200;
#[rustfmt::skip]
const NAMES: &[&str] = &[
    "a", "b", "c", "a,b,topic://a", ">", "", "ActiveMQ.DLQ", "VirtualTopic.v", "Consumer.A.VirtualTopic.v",
    "Consumer.A.VirtualTopic.>", "ActiveMQ.Advisory.>", "ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic",
    "ActiveMQ.Statistics.Broker", "ActiveMQ.Statistics.Destination.>", "ActiveMQ.Scheduler.Management",
];

fuzz_target!(|input: &[u8]| {
    let Some((&seed, script)) = input.split_first() else { return };
    let mut config = Config::default();
    config.plugins.statistics = true;
    let options = StoreOptions { segment_bytes: 16 << 10, cache_bytes: 1 << 10, ..StoreOptions::default() };
    let mut machine = Machine::new(config, options, 1 + usize::from(seed % 3), fastrand::Rng::with_seed(seed.into()));
    machine.start().unwrap();

    let mut clients = [0, 1].map(|index| Client::connect(index, false, &mut machine));
    let mut script = Unstructured::new(script);
    for _ in 0..COMMANDS_MAX {
        if script.is_empty() || act(&mut script, &mut clients, &mut machine).is_err() {
            break;
        }
    }
    machine.settle().unwrap();
    for client in &mut clients {
        client.listen(&mut machine);
        let is_excused = client.has_garbled || machine.links[client.link].is_closed_by_broker;
        assert!(is_excused || client.unanswered.is_empty(), "no reply to {:?}", client.unanswered);
    }
    machine.stop().unwrap();
    machine.halt(true);
    machine.start().unwrap();
});

fn act(script: &mut Unstructured<'_>, clients: &mut [Client; 2], machine: &mut Machine) -> Result<()> {
    let choice: u8 = script.arbitrary()?;
    let index = usize::from(choice & 1);
    let client = &mut clients[index];
    match choice >> 1 {
        0..4 => {
            machine.links[client.link].is_ended = script.arbitrary()?;
            *client = Client::connect(index, script.arbitrary()?, machine);
        }
        4..10 => machine.pass(*script.choose(&[1, 100, 3000, 40_000])?),
        10..12 => {
            machine.halt(true);
            machine.start().unwrap();
            *clients = [0, 1].map(|index| Client::connect(index, true, machine));
        }
        12..40 => {
            machine.settle().unwrap();
            clients.iter_mut().for_each(|client| client.listen(machine));
        }
        kind => {
            client.say(script)?;
            if kind < 44 {
                let offset = script.choose_index(client.peer.output.len())?;
                client.peer.output[offset] ^= script.arbitrary::<u8>()?;
                client.has_garbled = true;
            }
            machine.links[client.link].to_broker.append(&mut client.peer.output);
            (0..kind % 4).for_each(|_| _ = machine.step().unwrap());
        }
    }
    Ok(())
}

struct Client {
    peer: Peer,
    link: LinkId,
    splitter: Splitter,
    unanswered: BTreeSet<i32>,
    received: Vec<(Endpoint, Message)>,
    has_garbled: bool,
}

fn destination(script: &mut Unstructured<'_>) -> Result<Destination> {
    use DestinationKind::{Queue, TempQueue, TempTopic, Topic};
    Ok(Destination::new(*script.choose(&[Queue, Queue, Topic, Topic, TempQueue, TempTopic])?, script.choose(NAMES)?))
}

fn transaction(script: &mut Unstructured<'_>) -> Result<Transaction> {
    let number: u8 = script.int_in_range(0..=3)?;
    let xid = Xid { format: 1, global: vec![number], branch: Vec::new() };
    Ok(if number < 2 { Transaction::Local(number.into()) } else { Transaction::Xa(xid) })
}

fn subscription<'a>(script: &mut Unstructured<'_>, plain: Subscription<'a>) -> Result<Subscription<'a>> {
    let flags: u8 = script.arbitrary()?;
    let has = |bit: u8| flags >> bit & 1 == 1;
    Ok(Subscription {
        prefetch: *script.choose(&[1000, 0, 1, 2, i32::MAX])?,
        selector: has(0).then_some("JMSPriority > 4"),
        durable_name: has(1).then_some("durable"),
        is_browser: has(2) && has(3),
        is_exclusive: has(4),
        is_retroactive: has(5),
        no_local: has(6),
        priority: has(7).into(),
        ..plain
    })
}

fn message(script: &mut Unstructured<'_>, draft: Draft<'_>, now_ms: u64) -> Result<Message> {
    let draft = draft.persistent(script.arbitrary()?).reply_to(&Destination::queue("a"));
    let draft = match script.int_in_range(0..=11)? {
        0 => draft.expiration_ms(now_ms + 50),
        1 => draft.group("group", script.int_in_range(-1..=2)?),
        2 => draft.priority(script.arbitrary()?),
        3 => draft.property(schedule::DELAY, Value::Long(50)),
        4 => draft.property(schedule::PERIOD, Value::Long(50)).property(schedule::REPEAT, Value::Long(2)),
        5 => draft.text_property("AMQ_SCHEDULER_ACTION", script.choose(&["BROWSE", "REMOVE", "REMOVEALL"])?),
        6 => draft.property("ActiveMQ.Retain", Value::Bool(true)).body(BodyKind::Bytes, &[0; 2000]),
        _ => draft,
    };
    Ok(draft.build())
}

impl Client {
    fn connect(index: usize, is_reconnect: bool, machine: &mut Machine) -> Self {
        let (mut peer, link) = (Peer::new(&format!("ID:{index}")), machine.connect());
        let login = peer.ask(Request::Connect(Login { is_reconnect, ..Login::default() }));
        machine.links[link].to_broker.append(&mut peer.output);
        let (splitter, received, has_garbled) = Default::default();
        Self { peer, link, splitter, unanswered: [login].into(), received, has_garbled }
    }

    fn say(&mut self, script: &mut Unstructured<'_>) -> Result<()> {
        use AckKind::{Delivered, Expired, Individual, Poison, Redelivered, Standard};
        use Step::{Begin, CommitOnePhase, CommitTwoPhase, End, Forget, Prepare, Rollback};
        let (session, value) = *script.choose(&[(1, 1), (1, 2), (2, 1), (-1, 1)])?;
        let (endpoint, destination, id) = (Endpoint { session, value }, &destination(script)?, &transaction(script)?);
        let (transaction, last_delivered) = (script.arbitrary::<bool>()?.then_some(id), script.int_in_range(-2..=0)?);
        let sent;
        let request = match script.int_in_range(0..=27)? {
            0..6 => {
                let draft = Draft::new(destination).id(self.peer.message_id(endpoint, script.int_in_range(0..=20)?));
                sent = message(script, draft, machine::START_WALL_MS)?;
                Request::Send { message: &sent, transaction }
            }
            6..10 if !self.received.is_empty() => {
                let ((consumer, last), (_, first)) = (script.choose(&self.received)?, script.choose(&self.received)?);
                let kind = *script.choose(&[Standard, Individual, Delivered, Poison, Redelivered, Expired])?;
                let (first, count) = (script.arbitrary::<bool>()?.then(|| first.id()), script.int_in_range(0..=3)?);
                Request::Ack(Ack { first, count, transaction, ..Ack::of(*consumer, destination, kind, last.id()) })
            }
            6..13 => Request::OpenConsumer(subscription(script, Subscription::new(endpoint, destination))?),
            13..17 => {
                let steps = [Begin, End, Prepare, CommitOnePhase, CommitTwoPhase, Rollback, Forget];
                Request::Transaction(*script.choose(&steps)?, id)
            }
            17 => Request::Pull { consumer: endpoint, destination, timeout_ms: script.int_in_range(-1..=1)? },
            18 => Request::SetPrefetch { consumer: endpoint, destination, prefetch: script.int_in_range(0..=2)? },
            19 => Request::OpenProducer { producer: endpoint, destination: Some(destination), window_bytes: 1000 },
            20 => Request::AddDestination(destination),
            21 => Request::RemoveDestination { destination, timeout_ms: 0 },
            22 => Request::Unsubscribe { client_id: "", name: "durable" },
            23 => Request::CloseConsumer { consumer: endpoint, last_delivered },
            24 => Request::CloseSession { session, last_delivered },
            25 => Request::CloseConnection { last_delivered },
            26 => Request::Connect(Login { client_id: transaction.map(|_| "shared"), ..Login::default() }),
            _ => Request::Recover,
        };
        if script.arbitrary()? {
            self.peer.tell(request);
        } else {
            self.unanswered.insert(self.peer.ask(request));
        }
        Ok(())
    }

    /// Whatever a client has sent, the broker's own frames are well formed.
    fn listen(&mut self, machine: &mut Machine) {
        let input = std::mem::take(&mut machine.links[self.link].to_client);
        let mut rest = &input[..];
        while let Some(frame) = self.splitter.next(&mut rest, usize::MAX).unwrap() {
            match Incoming::decode(&frame).unwrap() {
                Incoming::Done { command }
                | Incoming::Refused { command, .. }
                | Incoming::Vote { command, .. }
                | Incoming::Recovered { command, .. } => {
                    assert!(self.unanswered.remove(&command) || self.has_garbled, "a reply to nothing");
                }
                Incoming::Dispatch(dispatch) => {
                    self.received.extend(dispatch.message().unwrap().map(|message| (dispatch.consumer, message)));
                }
                _ => {}
            }
        }
    }
}
