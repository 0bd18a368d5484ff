//! A blocking OpenWire client. Its messages carry a label, and padding up to a given size.

use std::{
    collections::{BTreeSet, VecDeque},
    io::{self, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
    sync::atomic::{AtomicU64, Ordering},
};

use ringmq::{
    message::{BodyKind, Destination, Draft, Message},
    protocol::openwire::peer::*,
};

use crate::common::PATIENCE;

pub const PRODUCER: Endpoint = Endpoint { session: 1, value: 1 };

pub struct Client {
    pub peer: Peer,
    stream: BufReader<TcpStream>,
    last_number: i64,
    unanswered: BTreeSet<i32>,
    /// `None` ends a pull.
    deliveries: VecDeque<Option<Delivery>>,
    pub recovered: Vec<Xid>,
}

pub struct Delivery {
    consumer: Endpoint,
    pub message: Message,
    pub redeliveries: i32,
}

pub fn draft(destination: &Destination, label: &str, size: usize) -> Draft<'static> {
    Draft::new(destination).persistent(true).correlation_id(label).body(BodyKind::Bytes, &vec![b'.'; size])
}

impl Delivery {
    pub fn label(&self) -> String {
        self.message.correlation_id().unwrap().to_string()
    }
}

pub fn is_no_room(error: &io::Error) -> bool {
    error.to_string().contains("There is no room")
}

impl Client {
    pub fn connect(address: SocketAddr) -> Self {
        Self::log_in(address, None, Login::default()).unwrap()
    }

    pub fn named(address: SocketAddr, client_id: &str) -> Self {
        Self::log_in(address, None, Login { client_id: Some(client_id), ..Login::default() }).unwrap()
    }

    pub fn log_in(address: SocketAddr, connection_id: Option<&str>, login: Login<'_>) -> io::Result<Self> {
        static CONNECTIONS: AtomicU64 = AtomicU64::new(0);
        let fresh_id = format!("ID:test-{}", CONNECTIONS.fetch_add(1, Ordering::Relaxed));
        let stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_nodelay(true)?;
        let (peer, stream) = (Peer::new(connection_id.unwrap_or(&fresh_id)), BufReader::new(stream));
        let (unanswered, deliveries, recovered) = Default::default();
        let mut client = Self { peer, stream, last_number: 0, unanswered, deliveries, recovered };
        client.call(Request::Connect(login))?;
        client.call(Request::OpenSession(1))?;
        client.call(Request::OpenProducer { producer: PRODUCER, destination: None, window_bytes: 0 })?;
        Ok(client)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.stream.get_mut().write_all(&std::mem::take(&mut self.peer.output))
    }

    fn read(&mut self) -> io::Result<()> {
        let mut length = [0; 4];
        self.stream.read_exact(&mut length)?;
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        self.stream.read_exact(&mut frame)?;
        match Incoming::decode(&frame).unwrap() {
            Incoming::Done { command } | Incoming::Vote { command, .. } => _ = self.unanswered.remove(&command),
            Incoming::Recovered { command, branches } => {
                self.unanswered.remove(&command);
                self.recovered = branches;
            }
            Incoming::Refused { command, exception } => {
                self.unanswered.remove(&command);
                return Err(io::Error::other(exception));
            }
            Incoming::Error(exception) => return Err(io::Error::other(exception)),
            Incoming::Dispatch(dispatch @ Dispatch { consumer, redeliveries, .. }) => {
                let message = dispatch.message().unwrap();
                self.deliveries.push_back(message.map(|message| Delivery { consumer, message, redeliveries }));
            }
            _ => {}
        }
        Ok(())
    }

    /// Waits for every reply that is due.
    pub fn settle(&mut self) -> io::Result<()> {
        self.flush()?;
        while !self.unanswered.is_empty() {
            self.read()?;
        }
        Ok(())
    }

    pub fn call(&mut self, request: Request<'_>) -> io::Result<()> {
        self.unanswered.insert(self.peer.ask(request));
        self.settle()
    }

    fn next_number(&mut self) -> i64 {
        self.last_number += 1;
        self.last_number
    }

    /// Queues a send whose reply [`Self::settle`] waits for.
    pub fn post(&mut self, draft: Draft<'_>, transaction: Option<&Transaction>) {
        let sequence = self.next_number();
        let message = draft.id(self.peer.message_id(PRODUCER, sequence)).build();
        self.unanswered.insert(self.peer.ask(Request::Send { message: &message, transaction }));
    }

    pub fn send(&mut self, draft: Draft<'_>) -> io::Result<()> {
        self.post(draft, None);
        self.settle()
    }

    /// Returns how many messages the queue took before it had no room.
    pub fn send_until_refused(&mut self, queue: &Destination, size: usize) -> usize {
        let mut sends = (0..).map(|number| self.send(draft(queue, &format!("{number}"), size)));
        sends.position(|outcome| outcome.is_err_and(|error| is_no_room(&error) || panic!("{error}"))).unwrap()
    }

    pub fn begin(&mut self) -> Transaction {
        let transaction = Transaction::Local(self.next_number());
        self.peer.tell(Request::Transaction(Step::Begin, &transaction));
        transaction
    }

    pub fn begin_xa(&mut self, name: &str) -> Transaction {
        let transaction = Transaction::Xa(Xid { format: 1, global: name.into(), branch: Vec::new() });
        self.peer.tell(Request::Transaction(Step::Begin, &transaction));
        transaction
    }

    pub fn step(&mut self, step: Step, transaction: &Transaction) -> io::Result<()> {
        self.call(Request::Transaction(step, transaction))
    }

    pub fn subscribe(&mut self, destination: &Destination, durable_name: Option<&str>, prefetch: i32) -> Endpoint {
        let consumer = Endpoint { session: 1, value: self.next_number() };
        let subscription = Subscription { durable_name, prefetch, ..Subscription::new(consumer, destination) };
        self.call(Request::OpenConsumer(subscription)).unwrap();
        consumer
    }

    /// Once this returns, the consumer's acks are synced.
    pub fn close(&mut self, consumer: Endpoint) {
        self.call(Request::CloseConsumer { consumer, last_delivered: -1 }).unwrap();
        self.deliveries.clear();
    }

    /// `None` is the answer to a pull that found nothing.
    pub fn try_receive(&mut self) -> io::Result<Option<Delivery>> {
        while self.deliveries.is_empty() {
            self.flush()?;
            self.read()?;
        }
        Ok(self.deliveries.pop_front().unwrap())
    }

    pub fn receive(&mut self) -> Delivery {
        self.try_receive().unwrap().unwrap()
    }

    pub fn ack(&mut self, delivery: &Delivery, kind: AckKind, transaction: Option<&Transaction>) {
        let destination = delivery.message.destination().first_part();
        let ack = Ack::of(delivery.consumer, &destination, kind, delivery.message.id());
        self.peer.tell(Request::Ack(Ack { transaction, ..ack }));
    }

    /// Consumes all that a queue or a durable subscription holds.
    pub fn drain(&mut self, destination: &Destination, durable_name: Option<&str>) -> Vec<Delivery> {
        let consumer = self.subscribe(destination, durable_name, 0);
        let pull = || {
            self.peer.tell(Request::Pull { consumer, destination, timeout_ms: -1 });
            self.try_receive().unwrap().inspect(|delivery| self.ack(delivery, AckKind::Individual, None))
        };
        let deliveries = std::iter::from_fn(pull).collect();
        self.close(consumer);
        deliveries
    }

    pub fn drain_labels(&mut self, queue: &str) -> Vec<String> {
        self.drain(&Destination::queue(queue), None).iter().map(Delivery::label).collect()
    }
}
