//! Decodes what clients send, other than messages, from the newest layout.

use crate::client::Secret;
use crate::message::schema::{self, Class, Kind, code};
use crate::message::wire::{Reader, Result, WireError, Writer};
use crate::message::{DestinationRef, JavaStr, MessageId, ProducerId};

/// What a `TransactionInfo` asks for.
pub(super) mod step {
    pub const BEGIN: u8 = 0;
    pub const PREPARE: u8 = 1;
    pub const COMMIT_ONE_PHASE: u8 = 2;
    pub const COMMIT_TWO_PHASE: u8 = 3;
    pub const ROLLBACK: u8 = 4;
    pub const RECOVER: u8 = 5;
    pub const FORGET: u8 = 6;
    pub const END: u8 = 7;
}

/// What a `MessageAck` says.
pub(super) mod ack_type {
    pub const DELIVERED: u8 = 0;
    pub const POISON: u8 = 1;
    pub const STANDARD: u8 = 2;
    pub const REDELIVERED: u8 = 3;
    pub const INDIVIDUAL: u8 = 4;
    pub const UNMATCHED: u8 = 5;
    pub const EXPIRED: u8 = 6;
}

/// The two fields that every command starts with.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub id: i32,
    pub wants_reply: bool,
}

#[derive(Debug)]
pub enum Command<'a> {
    Connection(ConnectionInfo<'a>),
    Consumer(ConsumerInfo<'a>),
    Producer {
        id: ProducerId<'a>,
        destination: Option<DestinationRef<'a>>,
        window_bytes: i32,
    },
    Transaction {
        id: Option<TransactionId<'a>>,
        step: u8,
    },
    Destination {
        destination: DestinationRef<'a>,
        is_removal: bool,
    },
    RemoveSubscription {
        name: JavaStr<'a>,
    },
    Remove {
        object: Removed<'a>,
        last_delivered: i64,
    },
    ConsumerControl {
        consumer: ConsumerId<'a>,
        prefetch: i32,
    },
    Pull {
        consumer: ConsumerId<'a>,
        timeout_ms: i64,
    },
    Ack(MessageAck<'a>),
    KeepAlive,
    Shutdown,
    /// A command that asks nothing of the broker but, at most, a reply.
    Inert,
}

#[derive(Debug)]
pub struct ConnectionInfo<'a> {
    pub id: JavaStr<'a>,
    pub client_id: Option<JavaStr<'a>>,
    pub user: Option<JavaStr<'a>>,
    pub password: Option<Secret>,
    pub is_manageable: bool,
    pub is_fault_tolerant: bool,
    pub is_reconnect: bool,
}

#[derive(Debug)]
pub struct ConsumerInfo<'a> {
    pub id: ConsumerId<'a>,
    pub is_browser: bool,
    pub destination: DestinationRef<'a>,
    pub prefetch: i32,
    pub pending_limit: i32,
    pub selector: Option<JavaStr<'a>>,
    pub subscription: Option<JavaStr<'a>>,
    pub no_local: bool,
    pub is_exclusive: bool,
    pub is_retroactive: bool,
    pub priority: i8,
}

#[derive(Debug)]
pub struct MessageAck<'a> {
    pub transaction: Option<TransactionId<'a>>,
    pub consumer: ConsumerId<'a>,
    pub kind: u8,
    pub first: Option<MessageId<'a>>,
    pub last: Option<MessageId<'a>>,
    pub count: i32,
    /// The class and the text of the exception that poisoned the messages.
    pub cause: Option<(JavaStr<'a>, JavaStr<'a>)>,
}

#[derive(Debug)]
pub enum Removed<'a> {
    Connection,
    Session(i64),
    Consumer(ConsumerId<'a>),
    Producer(ProducerId<'a>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConsumerId<'a> {
    pub connection: JavaStr<'a>,
    pub session: i64,
    pub value: i64,
}

impl<'a> ConsumerId<'a> {
    #[inline]
    pub fn read(reader: &mut Reader<'a>) -> Result<Self> {
        if reader.object_of(code::CONSUMER_ID)? {
            Self::read_fields(reader)
        } else {
            Err(WireError::Missing("consumer id"))
        }
    }

    #[inline]
    fn read_fields(reader: &mut Reader<'a>) -> Result<Self> {
        Ok(Self { connection: reader.string()?.unwrap_or_default(), session: reader.i64()?, value: reader.i64()? })
    }

    pub fn write(&self, writer: &mut Writer<'_>) {
        writer.object(code::CONSUMER_ID).java_string(self.connection).i64(self.session).i64(self.value);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransactionId<'a> {
    Local(i64),
    /// The encoded format id, global id and branch qualifier.
    Xa(&'a [u8]),
}

impl<'a> TransactionId<'a> {
    #[inline]
    pub fn read(reader: &mut Reader<'a>) -> Result<Option<Self>> {
        Ok(match reader.object()? {
            None => None,
            Some(code::LOCAL_TRANSACTION_ID) => {
                let value = reader.i64()?;
                skip_object(reader)?;
                Some(Self::Local(value))
            }
            Some(code::XA_TRANSACTION_ID) => {
                let start = *reader;
                let (_format, _global, _branch) = (reader.i32()?, reader.bytes()?, reader.bytes()?);
                Some(Self::Xa(reader.since(start)))
            }
            Some(other) => return Err(WireError::UnexpectedType(other)),
        })
    }
}

/// Reads a frame's type and its header.
#[inline]
pub fn read_header(reader: &mut Reader<'_>) -> Result<(u8, Header)> {
    Ok((reader.u8()?, Header { id: reader.i32()?, wants_reply: reader.bool()? }))
}

pub fn decode(frame: &[u8]) -> Result<(Header, Command<'_>)> {
    let reader = &mut Reader::new(frame);
    let (code, header) = read_header(reader)?;
    // An ack is read to its end. The other commands have fields that the broker has no use for.
    if code == code::MESSAGE_ACK {
        let ack = read_ack(reader)?;
        return reader.finish().map(|()| (header, Command::Ack(ack)));
    }
    schema::check(frame)?;
    let command = match code {
        code::CONNECTION_INFO => Command::Connection(read_connection(reader)?),
        code::CONSUMER_INFO => Command::Consumer(read_consumer(reader)?),
        code::PRODUCER_INFO => {
            let id = ProducerId::read(reader)?.ok_or(WireError::Missing("producer id"))?;
            let destination = reader.destination()?;
            skip_brokers(reader)?;
            let _dispatch_async = reader.bool()?;
            Command::Producer { id, destination, window_bytes: reader.i32()? }
        }
        code::TRANSACTION_INFO => {
            skip_object(reader)?;
            Command::Transaction { id: TransactionId::read(reader)?, step: reader.u8()? }
        }
        code::DESTINATION_INFO => {
            skip_object(reader)?;
            let destination = read_destination(reader)?;
            Command::Destination { destination, is_removal: reader.bool()? }
        }
        code::REMOVE_SUBSCRIPTION_INFO => {
            skip_object(reader)?;
            Command::RemoveSubscription { name: reader.string()?.unwrap_or_default() }
        }
        code::REMOVE_INFO => Command::Remove { object: read_removed(reader)?, last_delivered: reader.i64()? },
        code::CONSUMER_CONTROL => {
            let (_destination, _close) = (reader.destination()?, reader.bool()?);
            Command::ConsumerControl { consumer: ConsumerId::read(reader)?, prefetch: reader.i32()? }
        }
        code::MESSAGE_PULL => {
            let (consumer, _destination) = (ConsumerId::read(reader)?, reader.destination()?);
            Command::Pull { consumer, timeout_ms: reader.i64()? }
        }
        code::KEEP_ALIVE_INFO => Command::KeepAlive,
        code::SHUTDOWN_INFO => Command::Shutdown,
        code::SESSION_INFO
        | code::CONTROL_COMMAND
        | code::FLUSH_COMMAND
        | code::CONNECTION_ERROR
        | code::CONNECTION_CONTROL => Command::Inert,
        other => return Err(WireError::UnexpectedType(other)),
    };
    Ok((header, command))
}

fn read_connection<'a>(reader: &mut Reader<'a>) -> Result<ConnectionInfo<'a>> {
    let id = if reader.object_of(code::CONNECTION_ID)? { reader.string()? } else { None };
    let id = id.ok_or(WireError::Missing("connection id"))?;
    let (client_id, password, user) = (reader.string()?, reader.string()?, reader.string()?);
    skip_brokers(reader)?;
    let (_broker_master, is_manageable, _client_master) = (reader.bool()?, reader.bool()?, reader.bool()?);
    Ok(ConnectionInfo {
        id,
        client_id,
        user,
        password: password.map(|password| Secret::new(password.to_str())),
        is_manageable,
        is_fault_tolerant: reader.bool()?,
        is_reconnect: reader.bool()?,
    })
}

fn read_consumer<'a>(reader: &mut Reader<'a>) -> Result<ConsumerInfo<'a>> {
    let (id, is_browser, destination) = (ConsumerId::read(reader)?, reader.bool()?, read_destination(reader)?);
    let (prefetch, pending_limit) = (reader.i32()?, reader.i32()?);
    // A dispatch never blocks its core, so there is no thread for `dispatchAsync` to choose.
    let (_dispatch_async, selector, _client_id) = (reader.bool()?, reader.string()?, reader.string()?);
    Ok(ConsumerInfo {
        id,
        is_browser,
        destination,
        prefetch,
        pending_limit,
        selector,
        subscription: reader.string()?,
        no_local: reader.bool()?,
        is_exclusive: reader.bool()?,
        is_retroactive: reader.bool()?,
        priority: reader.u8()? as i8,
    })
}

#[inline]
fn read_ack<'a>(reader: &mut Reader<'a>) -> Result<MessageAck<'a>> {
    let _destination = reader.destination()?;
    Ok(MessageAck {
        transaction: TransactionId::read(reader)?,
        consumer: ConsumerId::read(reader)?,
        kind: reader.u8()?,
        first: MessageId::read(reader)?,
        last: MessageId::read(reader)?,
        count: reader.i32()?,
        cause: read_throwable(reader)?,
    })
}

/// The class name is only ever text here.
#[inline]
pub fn read_throwable<'a>(reader: &mut Reader<'a>) -> Result<Option<(JavaStr<'a>, JavaStr<'a>)>> {
    if !reader.bool()? {
        return Ok(None);
    }
    Ok(Some((reader.string()?.unwrap_or_default(), reader.string()?.unwrap_or_default())))
}

fn read_removed<'a>(reader: &mut Reader<'a>) -> Result<Removed<'a>> {
    match reader.object()?.ok_or(WireError::Missing("id of the object to remove"))? {
        code::CONNECTION_ID => reader.string().map(|_| Removed::Connection),
        code::SESSION_ID => reader.string().and_then(|_| reader.i64()).map(Removed::Session),
        code::CONSUMER_ID => ConsumerId::read_fields(reader).map(Removed::Consumer),
        code::PRODUCER_ID => ProducerId::read_fields(reader).map(Removed::Producer),
        other => Err(WireError::UnexpectedType(other)),
    }
}

fn read_destination<'a>(reader: &mut Reader<'a>) -> Result<DestinationRef<'a>> {
    reader.destination()?.ok_or(WireError::Missing("destination"))
}

fn skip_object(reader: &mut Reader<'_>) -> Result<()> {
    schema::skip(reader, Kind::Object(Class::Harmless)).map(drop)
}

fn skip_brokers(reader: &mut Reader<'_>) -> Result<()> {
    schema::skip(reader, Kind::Array(Class::Only(code::BROKER_ID))).map(drop)
}
