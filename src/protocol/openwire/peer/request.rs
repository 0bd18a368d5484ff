//! What a client can ask of a broker, and its encoding in the newest layout.

use crate::message::schema::code;
use crate::message::wire::Writer;
use crate::message::{Destination, Field, JavaStr, Message, MessageId, ProducerId};
use crate::protocol::openwire::command::{ConsumerId, Header, ack_type, step};

const PREFETCH_DEFAULT: i32 = 1000;

/// A producer or a consumer within its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Endpoint {
    pub session: i64,
    pub value: i64,
}

impl Endpoint {
    pub fn as_producer(self, connection: JavaStr<'_>) -> ProducerId<'_> {
        ProducerId { connection, session: self.session, value: self.value }
    }

    pub fn as_consumer(self, connection: JavaStr<'_>) -> ConsumerId<'_> {
        ConsumerId { connection, session: self.session, value: self.value }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Login<'a> {
    /// Without one, the connection's id serves.
    pub client_id: Option<&'a str>,
    pub user: Option<&'a str>,
    pub password: Option<&'a str>,
    pub is_manageable: bool,
    pub is_fault_tolerant: bool,
    pub is_reconnect: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Subscription<'a> {
    pub consumer: Endpoint,
    pub destination: &'a Destination,
    pub prefetch: i32,
    pub pending_limit: i32,
    pub selector: Option<&'a str>,
    pub durable_name: Option<&'a str>,
    /// Artemis names a durable subscription after this, and not after the connection's client id.
    pub client_id: Option<&'a str>,
    pub is_browser: bool,
    pub dispatch_async: bool,
    pub no_local: bool,
    pub is_exclusive: bool,
    pub is_retroactive: bool,
    pub priority: i8,
}

impl<'a> Subscription<'a> {
    /// With the options that the Java client gives a queue's consumer.
    pub fn new(consumer: Endpoint, destination: &'a Destination) -> Self {
        Self {
            consumer,
            destination,
            prefetch: PREFETCH_DEFAULT,
            pending_limit: 0,
            selector: None,
            durable_name: None,
            client_id: None,
            is_browser: false,
            dispatch_async: true,
            no_local: false,
            is_exclusive: false,
            is_retroactive: false,
            priority: 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum AckKind {
    Delivered = ack_type::DELIVERED,
    Poison = ack_type::POISON,
    Standard = ack_type::STANDARD,
    Redelivered = ack_type::REDELIVERED,
    Individual = ack_type::INDIVIDUAL,
    Expired = ack_type::EXPIRED,
}

/// Its ids must be those of the dispatched messages, which the broker has stamped.
#[derive(Clone, Copy, Debug)]
pub struct Ack<'a> {
    pub consumer: Endpoint,
    pub destination: &'a Destination,
    pub kind: AckKind,
    /// `None` stands for the oldest unacknowledged message.
    pub first: Option<MessageId<'a>>,
    pub last: MessageId<'a>,
    pub count: i32,
    pub transaction: Option<&'a Transaction>,
    /// Why the messages are poison.
    pub cause: Option<&'a str>,
}

impl<'a> Ack<'a> {
    /// For one message, outside a transaction.
    pub fn of(consumer: Endpoint, destination: &'a Destination, kind: AckKind, id: MessageId<'a>) -> Self {
        Self { consumer, destination, kind, first: Some(id), last: id, count: 1, transaction: None, cause: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Xid {
    pub format: i32,
    pub global: Vec<u8>,
    pub branch: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Transaction {
    Local(i64),
    Xa(Xid),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Step {
    Begin = step::BEGIN,
    Prepare = step::PREPARE,
    CommitOnePhase = step::COMMIT_ONE_PHASE,
    CommitTwoPhase = step::COMMIT_TWO_PHASE,
    Rollback = step::ROLLBACK,
    Forget = step::FORGET,
    End = step::END,
}

/// `last_delivered` is the dispatch number of the last message that the application saw: -1 if none, -2 if unknown.
#[derive(Clone, Copy, Debug)]
pub enum Request<'a> {
    Connect(Login<'a>),
    OpenSession(i64),
    OpenProducer {
        producer: Endpoint,
        destination: Option<&'a Destination>,
        window_bytes: i32,
    },
    OpenConsumer(Subscription<'a>),
    /// The message's id comes from [`super::Peer::message_id`].
    Send {
        message: &'a Message,
        transaction: Option<&'a Transaction>,
    },
    Ack(Ack<'a>),
    /// A timeout of 0 waits for ever, and -1 not at all.
    Pull {
        consumer: Endpoint,
        destination: &'a Destination,
        timeout_ms: i64,
    },
    SetPrefetch {
        consumer: Endpoint,
        destination: &'a Destination,
        prefetch: i32,
    },
    Transaction(Step, &'a Transaction),
    /// Lists the prepared XA branches.
    Recover,
    AddDestination(&'a Destination),
    RemoveDestination {
        destination: &'a Destination,
        timeout_ms: i64,
    },
    Unsubscribe {
        client_id: &'a str,
        name: &'a str,
    },
    CloseConsumer {
        consumer: Endpoint,
        last_delivered: i64,
    },
    CloseSession {
        session: i64,
        last_delivered: i64,
    },
    CloseConnection {
        last_delivered: i64,
    },
    KeepAlive,
    Shutdown,
}

impl Request<'_> {
    fn code(&self) -> u8 {
        match self {
            Self::Connect(_) => code::CONNECTION_INFO,
            Self::OpenSession(_) => code::SESSION_INFO,
            Self::OpenProducer { .. } => code::PRODUCER_INFO,
            Self::OpenConsumer(_) => code::CONSUMER_INFO,
            Self::Send { message, .. } => message.body_kind() as u8,
            Self::Ack(_) => code::MESSAGE_ACK,
            Self::Pull { .. } => code::MESSAGE_PULL,
            Self::SetPrefetch { .. } => code::CONSUMER_CONTROL,
            Self::Transaction(..) | Self::Recover => code::TRANSACTION_INFO,
            Self::AddDestination(_) | Self::RemoveDestination { .. } => code::DESTINATION_INFO,
            Self::Unsubscribe { .. } => code::REMOVE_SUBSCRIPTION_INFO,
            Self::CloseConsumer { .. } | Self::CloseSession { .. } | Self::CloseConnection { .. } => code::REMOVE_INFO,
            Self::KeepAlive => code::KEEP_ALIVE_INFO,
            Self::Shutdown => code::SHUTDOWN_INFO,
        }
    }

    /// Appends the type and the fields.
    pub(super) fn write(self, header: Header, connection: JavaStr<'_>, writer: &mut Writer<'_>) {
        writer.u8(self.code()).i32(header.id).bool(header.wants_reply);
        let mut fields = Fields { writer, connection };
        match self {
            Self::Connect(login) => fields.login(login),
            Self::OpenSession(session) => fields.session(session),
            Self::OpenProducer { producer, destination, window_bytes } => {
                fields.producer(producer);
                match destination {
                    Some(destination) => fields.writer.destination(destination),
                    None => fields.writer.null(),
                };
                fields.writer.null().bool(false).i32(window_bytes)
            }
            Self::OpenConsumer(subscription) => fields.subscription(subscription),
            Self::Send { message, transaction } => {
                let (bytes, replaced) = (message.bytes(), message.range(Field::Transaction));
                fields.writer.raw(&bytes[message.range(Field::Producer).start..replaced.start]);
                fields.transaction(transaction).raw(&bytes[replaced.end..])
            }
            Self::Ack(ack) => fields.ack(ack),
            Self::Pull { consumer, destination, timeout_ms } => {
                fields.consumer(consumer).destination(destination).i64(timeout_ms).null().null()
            }
            Self::SetPrefetch { consumer, destination, prefetch } => {
                fields.writer.destination(destination).bool(false);
                fields.consumer(consumer).i32(prefetch).bool(false).bool(false).bool(false)
            }
            Self::Transaction(step, transaction) => {
                fields.connection();
                fields.transaction(Some(transaction)).u8(step as u8)
            }
            Self::Recover => fields.connection().null().u8(step::RECOVER),
            Self::AddDestination(destination) => fields.connection().destination(destination).u8(0).i64(0).null(),
            Self::RemoveDestination { destination, timeout_ms } => {
                fields.connection().destination(destination).u8(1).i64(timeout_ms).null()
            }
            Self::Unsubscribe { client_id, name } => fields.connection().string(name).string(client_id),
            Self::CloseConsumer { consumer, last_delivered } => fields.consumer(consumer).i64(last_delivered),
            Self::CloseSession { session, last_delivered } => fields.session(session).i64(last_delivered),
            Self::CloseConnection { last_delivered } => fields.connection().i64(last_delivered),
            Self::KeepAlive | Self::Shutdown => fields.writer,
        };
    }
}

/// Writes the structures that name their connection.
struct Fields<'a, 'out> {
    writer: &'a mut Writer<'out>,
    connection: JavaStr<'a>,
}

impl<'out> Fields<'_, 'out> {
    fn connection(&mut self) -> &mut Writer<'out> {
        self.writer.object(code::CONNECTION_ID).java_string(self.connection)
    }

    fn session(&mut self, session: i64) -> &mut Writer<'out> {
        self.writer.object(code::SESSION_ID).java_string(self.connection).i64(session)
    }

    fn producer(&mut self, producer: Endpoint) -> &mut Writer<'out> {
        producer.as_producer(self.connection).write(self.writer);
        self.writer
    }

    fn consumer(&mut self, consumer: Endpoint) -> &mut Writer<'out> {
        consumer.as_consumer(self.connection).write(self.writer);
        self.writer
    }

    fn transaction(&mut self, transaction: Option<&Transaction>) -> &mut Writer<'out> {
        match transaction {
            None => self.writer.null(),
            Some(Transaction::Local(value)) => {
                self.writer.object(code::LOCAL_TRANSACTION_ID).i64(*value);
                self.connection()
            }
            Some(Transaction::Xa(xid)) => {
                self.writer.object(code::XA_TRANSACTION_ID).i32(xid.format).bytes(&xid.global).bytes(&xid.branch)
            }
        }
    }

    fn login(&mut self, login: Login<'_>) -> &mut Writer<'out> {
        self.connection();
        match login.client_id {
            Some(client_id) => self.writer.string(client_id),
            None => self.writer.java_string(self.connection),
        };
        self.writer.optional_string(login.password).optional_string(login.user).null();
        self.writer.bool(false).bool(login.is_manageable).bool(true);
        self.writer.bool(login.is_fault_tolerant).bool(login.is_reconnect).null()
    }

    fn subscription(&mut self, options: Subscription<'_>) -> &mut Writer<'out> {
        let writer = self.consumer(options.consumer).bool(options.is_browser).destination(options.destination);
        writer.i32(options.prefetch).i32(options.pending_limit).bool(options.dispatch_async);
        writer.optional_string(options.selector).optional_string(options.client_id);
        writer.optional_string(options.durable_name);
        writer.bool(options.no_local).bool(options.is_exclusive).bool(options.is_retroactive);
        writer.u8(options.priority as u8).null().null().bool(false).bool(false).bool(false).null()
    }

    fn ack(&mut self, ack: Ack<'_>) -> &mut Writer<'out> {
        self.writer.destination(ack.destination);
        self.transaction(ack.transaction);
        let writer = self.consumer(ack.consumer).u8(ack.kind as u8);
        match ack.first {
            Some(first) => first.write(writer),
            None => _ = writer.null(),
        }
        ack.last.write(writer);
        writer.i32(ack.count);
        match ack.cause {
            Some(cause) => writer.bool(true).string("java.lang.Throwable").string(cause),
            None => writer.null(),
        }
    }
}
