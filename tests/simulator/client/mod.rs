//! A client that speaks OpenWire as the Java library does, and tells the model all that it says and hears.

mod consumers;
mod sends;
mod transactions;

use std::collections::{BTreeMap, BTreeSet};

pub use consumers::{Settlement, Wish};
use ringmq::message::{Destination, Field, Message};
use ringmq::protocol::openwire::command::{self, Command};
use ringmq::protocol::openwire::peer::{Endpoint, Exception, Incoming, Login, Peer, Request, Step, Subscription};
use ringmq::protocol::sized_frames::Splitter;

use self::consumers::Consumer;
use self::transactions::Work;
use crate::machine::{LinkId, Machine};
use crate::model::{CopyId, Model, UnitId};

const WATCHER: Endpoint = Endpoint { session: -1, value: 1 };

/// What a reply will mean.
#[derive(Debug)]
enum Awaited {
    Login,
    Nothing,
    Send { unit: UnitId, message: Message, is_resent: bool },
    Consumer(i64),
    Temporary(Destination),
    Unsubscription,
    Step(Step),
    Recovery,
    Close,
}

/// What lasts as long as one link.
struct Connection {
    link: LinkId,
    splitter: Splitter,
    is_open: bool,
    /// By command, each with how many of `acknowledged` its reply shows to be synced.
    awaited: BTreeMap<i32, (Awaited, usize)>,
    acknowledged: Vec<CopyId>,
    consumers: BTreeMap<i64, Consumer>,
    temporary: Option<Destination>,
    /// The temporary destinations that advisories have told of.
    advised: BTreeSet<Destination>,
}

pub struct Client {
    pub id: String,
    pub fails_over: bool,
    peer: Peer,
    connection: Option<Connection>,
    /// Names the connection. A failover client keeps it from link to link.
    generation: usize,
    is_reconnect: bool,
    /// For lone sends, and for those in local transactions.
    streams: [usize; 2],
    /// Numbers messages, consumers and temporary queues.
    serial: i64,
    transaction: Option<Work>,
    /// Since when, on the model's clock, its durable subscription may have been without a consumer.
    offline_since_ms: Option<u64>,
    /// What a failover client restores on its next link.
    unconfirmed: Vec<(UnitId, Message)>,
    interrupted: Vec<Wish>,
}

impl Client {
    pub fn new(index: usize, fails_over: bool) -> Self {
        let (connection, generation, is_reconnect, streams, serial, transaction) = Default::default();
        let (offline_since_ms, unconfirmed, interrupted) = Default::default();
        let (id, peer) = (format!("client-{index}"), Peer::new(""));
        Self {
            id,
            fails_over,
            peer,
            connection,
            generation,
            is_reconnect,
            streams,
            serial,
            transaction,
            offline_since_ms,
            unconfirmed,
            interrupted,
        }
    }

    pub fn link(&self) -> Option<LinkId> {
        self.connection.as_ref().map(|connection| connection.link)
    }

    pub fn is_open(&self) -> bool {
        self.connection.as_ref().is_some_and(|connection| connection.is_open)
    }

    pub fn unanswered_count(&self) -> usize {
        self.connection.as_ref().map_or(0, |connection| connection.awaited.len())
    }

    pub fn check_all_is_answered(&self) {
        let awaited = self.connection.as_ref().and_then(|connection| connection.awaited.first_key_value());
        assert!(awaited.is_none(), "{} gets no reply to {awaited:?}", self.id);
    }

    fn connection(&mut self) -> &mut Connection {
        self.connection.as_mut().expect("the client is connected")
    }

    fn next_serial(&mut self) -> i64 {
        self.serial += 1;
        self.serial
    }

    fn tell(&mut self, request: Request<'_>) {
        trace!("{} tells {}", self.id, crate::trace::summary(&request));
        self.peer.tell(request);
    }

    fn ask(&mut self, request: Request<'_>, awaited: Awaited) {
        let syncs = matches!(
            request,
            Request::Ack(_)
                | Request::CloseConsumer { .. }
                | Request::CloseConnection { .. }
                | Request::Transaction(Step::Prepare | Step::CommitOnePhase | Step::CommitTwoPhase, _)
        );
        let command = self.peer.ask(request);
        trace!("{} asks #{command} {}", self.id, crate::trace::summary(&request));
        let connection = self.connection();
        connection.awaited.insert(command, (awaited, if syncs { connection.acknowledged.len() } else { 0 }));
    }

    pub fn connect(&mut self, machine: &mut Machine, model: &mut Model) {
        if !self.is_reconnect {
            self.generation += 1;
            self.streams = [model.new_stream(), model.new_stream()];
        }
        self.peer = Peer::new(&format!("ID:{}-{}", self.id, self.generation));
        let link = machine.connect();
        trace!("{} connects on link {link}", self.id);
        model.live_links.insert(link);
        let (splitter, is_open, awaited, acknowledged, consumers, temporary, advised) = Default::default();
        self.connection =
            Some(Connection { link, splitter, is_open, awaited, acknowledged, consumers, temporary, advised });

        let (id, is_fault_tolerant, is_reconnect) = (self.id.clone(), self.fails_over, self.is_reconnect);
        let login = Login { client_id: Some(&id), is_fault_tolerant, is_reconnect, ..Login::default() };
        self.ask(Request::Connect(login), Awaited::Login);
        if self.is_reconnect {
            self.restore(model);
        }
    }

    /// A failover client sends this behind its login, without waiting.
    fn restore(&mut self, model: &mut Model) {
        self.watch_temporaries();
        for wish in std::mem::take(&mut self.interrupted) {
            self.restore_consumer(wish, model);
        }
        self.replay_transaction();
        for (unit, message) in std::mem::take(&mut self.unconfirmed) {
            model.resend(&message);
            let awaited = Awaited::Send { unit, message: message.clone(), is_resent: true };
            self.ask(Request::Send { message: &message, transaction: None }, awaited);
        }
    }

    fn watch_temporaries(&mut self) {
        let topics = Destination::topic("ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic");
        self.ask(Request::OpenConsumer(Subscription::new(WATCHER, &topics)), Awaited::Nothing);
    }

    /// Closes the connection in good order.
    pub fn close(&mut self, model: &mut Model) {
        let last_delivered = self.forget_endpoints(model);
        self.interrupt_transaction(false, model);
        self.connection().is_open = false;
        self.ask(Request::CloseConnection { last_delivered }, Awaited::Close);
    }

    /// Gives the link up, as it is.
    pub fn disconnect(&mut self, machine: &mut Machine, model: &mut Model) {
        let Some(link) = self.link() else { return };
        trace!("{} leaves link {link}", self.id);
        (machine.links[link].is_abandoned, machine.links[link].is_stalled) = (true, false);
        model.live_links.remove(&link);
        if self.is_reconnect {
            self.interrupted = self.connection().consumers.values().filter_map(Consumer::lasting_wish).collect();
        }
        self.forget_endpoints(model);
        self.interrupt_transaction(self.is_reconnect, model);
        for (awaited, _) in self.connection.take().unwrap().awaited.into_values().filter(|_| self.is_reconnect) {
            if let Awaited::Send { unit, message, .. } = awaited {
                self.unconfirmed.push((unit, message));
            }
        }
    }

    /// Returns the number of the last delivery that the application saw.
    fn forget_endpoints(&mut self, model: &mut Model) -> i64 {
        self.connection().temporary.take().iter().for_each(|queue| model.give_up(queue));
        let consumers = std::mem::take(&mut self.connection().consumers);
        consumers.into_values().map(|consumer| self.forget_consumer(consumer, model)).max().unwrap_or(-1)
    }

    /// Takes in what the broker has written, and sends what the client has to say. Returns whether there was either.
    pub fn exchange(&mut self, machine: &mut Machine, model: &mut Model) -> bool {
        let Some(link) = self.link() else { return false };
        let input = std::mem::take(&mut machine.links[link].to_client);
        let mut rest = &input[..];
        while let Some(connection) = &mut self.connection
            && let Some(frame) = connection.splitter.next(&mut rest, usize::MAX).unwrap()
        {
            self.hear(Incoming::decode(&frame).unwrap(), machine, model);
        }
        let is_active = !input.is_empty() || !self.peer.output.is_empty();
        machine.links[link].to_broker.append(&mut self.peer.output);
        if machine.links[link].is_closed_by_broker {
            self.disconnect(machine, model);
        }
        is_active
    }

    fn hear(&mut self, incoming: Incoming<'_>, machine: &mut Machine, model: &mut Model) {
        let (command, refusal, prepared) = match incoming {
            Incoming::Done { command } | Incoming::Vote { command, vote: 0 } => (command, None, None),
            Incoming::Vote { command, .. } => (command, None, Some(Vec::new())),
            Incoming::Recovered { command, branches } => (command, None, Some(branches)),
            Incoming::Refused { command, exception } => (command, Some(exception), None),
            Incoming::Dispatch(dispatch) if dispatch.consumer == WATCHER => {
                return self.note_advisory(&dispatch.message().unwrap().unwrap());
            }
            Incoming::Dispatch(dispatch) => return self.receive(dispatch, model),
            Incoming::Error(exception) => return check_is_for_lack_of_room(&exception, model),
            _ => return,
        };
        trace!("{} hears #{command} {refusal:?} {prepared:?}", self.id);
        let connection = self.connection();
        let (awaited, synced_count) = connection.awaited.remove(&command).expect("a command gets one reply");
        if refusal.is_none() {
            model.note_synced(&connection.acknowledged[..synced_count]);
        }
        match (awaited, refusal) {
            (Awaited::Login, None) => self.finish_login(),
            (Awaited::Login, Some(_)) | (Awaited::Close, None) => {
                let link = self.connection().link;
                self.is_reconnect &= self.connection().awaited.values().next().is_some();
                self.disconnect(machine, model);
                machine.links[link].is_ended = true;
            }
            (Awaited::Send { unit, message, is_resent }, refusal) => {
                sends::finish(unit, &message, is_resent, refusal, model)
            }
            (Awaited::Step(step), refusal) => self.finish_step(step, refusal, prepared.is_some(), model),
            (Awaited::Recovery, None) => self.finish_recovery(&prepared.unwrap_or_default(), model),
            (Awaited::Consumer(id), None) => self.finish_opening(id, machine, model),
            (Awaited::Temporary(queue), None) => self.finish_temporary(queue, model),
            (Awaited::Nothing, None) | (Awaited::Unsubscription, _) => {}
            (awaited, Some(refusal)) => panic!("{awaited:?} is refused: {refusal}"),
        }
    }

    fn finish_login(&mut self) {
        if !std::mem::replace(&mut self.is_reconnect, self.fails_over) {
            self.watch_temporaries();
        }
        self.connection().is_open = true;
        self.begin_recovery();
    }

    fn note_advisory(&mut self, advisory: &Message) {
        match command::decode(&advisory.field(Field::Subject)[1..]).unwrap().1 {
            Command::Destination { destination, is_removal: false } => {
                self.connection().advised.insert(destination.to_destination())
            }
            Command::Destination { destination, .. } => self.connection().advised.remove(&destination.to_destination()),
            _ => panic!("an advisory is not about a destination"),
        };
    }
}

/// The clients keep to the protocol, so this is the only reason to refuse their work.
fn check_is_for_lack_of_room(refusal: &Exception, model: &Model) {
    let is_for_room = refusal.text.contains("no room") || refusal.text.contains("XA transaction failed");
    assert!(model.may_refuse && is_for_room, "work is refused: {refusal}");
}
