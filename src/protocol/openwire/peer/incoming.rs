//! Decodes what brokers send, from the newest layout.

use super::{Endpoint, Xid};
use crate::message::schema::code;
use crate::message::wire::{Reader, Result, WireError};
use crate::message::{DestinationRef, Message};
use crate::protocol::openwire::command::{ConsumerId, read_header, read_throwable};
use crate::protocol::openwire::handshake::{HandshakeError, Offer};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IncomingError {
    #[error(transparent)]
    Handshake(#[from] HandshakeError),
    #[error(transparent)]
    Malformed(#[from] WireError),
}

/// A reply's `command` is the id of the command that it answers.
#[derive(Debug)]
pub enum Incoming<'a> {
    Handshake(Offer),
    Done {
        command: i32,
    },
    Refused {
        command: i32,
        exception: Exception,
    },
    /// The reply to a prepare: 0, or 3 for a branch that did nothing.
    Vote {
        command: i32,
        vote: i32,
    },
    Recovered {
        command: i32,
        branches: Vec<Xid>,
    },
    Dispatch(Dispatch<'a>),
    ConsumerControl {
        consumer: Endpoint,
        close: bool,
        prefetch: i32,
    },
    /// A one-way command failed, or the connection did.
    Error(Exception),
    Shutdown,
    /// A command that no caller acts on.
    Inert,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{class}: {text}")]
pub struct Exception {
    pub class: String,
    pub text: String,
}

#[derive(Clone, Copy, Debug)]
pub struct Dispatch<'a> {
    pub consumer: Endpoint,
    pub destination: Option<DestinationRef<'a>>,
    /// The message's type and fields, not yet looked at. `None` ends a browse or a pull.
    pub encoded: Option<&'a [u8]>,
    pub redeliveries: i32,
}

impl<'a> Incoming<'a> {
    #[inline]
    pub fn decode(frame: &'a [u8]) -> std::result::Result<Self, IncomingError> {
        let reader = &mut Reader::new(frame);
        Ok(match read_header(reader)? {
            (code::MESSAGE_DISPATCH, _) => Self::Dispatch(Dispatch::read(reader)?),
            (code::RESPONSE, _) => Self::Done { command: reader.i32()? },
            (code::WIRE_FORMAT_INFO, _) => Self::Handshake(Offer::decode(frame)?),
            (code::EXCEPTION_RESPONSE, _) => {
                Self::Refused { command: reader.i32()?, exception: read_exception(reader)? }
            }
            (code::INTEGER_RESPONSE, _) => Self::Vote { command: reader.i32()?, vote: reader.i32()? },
            (code::DATA_ARRAY_RESPONSE, _) => Self::Recovered { command: reader.i32()?, branches: read_xids(reader)? },
            (code::CONSUMER_CONTROL, _) => {
                let (_destination, close) = (reader.destination()?, reader.bool()?);
                Self::ConsumerControl { consumer: read_consumer(reader)?, close, prefetch: reader.i32()? }
            }
            (code::CONNECTION_ERROR, _) => Self::Error(read_exception(reader)?),
            (code::SHUTDOWN_INFO, _) => Self::Shutdown,
            (code::BROKER_INFO | code::CONNECTION_CONTROL | code::KEEP_ALIVE_INFO | code::PRODUCER_ACK, _) => {
                Self::Inert
            }
            (other, _) => return Err(WireError::UnexpectedType(other).into()),
        })
    }
}

impl<'a> Dispatch<'a> {
    #[inline]
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        let (consumer, destination, has_message) = (read_consumer(reader)?, reader.destination()?, reader.bool()?);
        let (encoded, count) = reader.rest().split_last_chunk().ok_or(WireError::Truncated)?;
        let (encoded, redeliveries) = (has_message.then_some(encoded), i32::from_be_bytes(*count));
        Ok(Self { consumer, destination, encoded, redeliveries })
    }

    /// Copies the message, and checks all of it.
    pub fn message(&self) -> Result<Option<Message>> {
        self.encoded.map(|encoded| Message::decode(encoded.to_vec().into())).transpose()
    }
}

#[inline]
fn read_consumer(reader: &mut Reader<'_>) -> Result<Endpoint> {
    ConsumerId::read(reader).map(|id| Endpoint { session: id.session, value: id.value })
}

fn read_exception(reader: &mut Reader<'_>) -> Result<Exception> {
    let (class, text) = read_throwable(reader)?.ok_or(WireError::Missing("exception"))?;
    Ok(Exception { class: class.to_string(), text: text.to_string() })
}

fn read_xids(reader: &mut Reader<'_>) -> Result<Vec<Xid>> {
    if !reader.bool()? {
        return Err(WireError::Missing("list of prepared branches"));
    }
    let count = reader.i16()?;
    let mut read_xid = || {
        if !reader.object_of(code::XA_TRANSACTION_ID)? {
            return Err(WireError::Missing("id of a prepared branch"));
        }
        let (format, global, branch) = (reader.i32()?, reader.bytes()?, reader.bytes()?);
        Ok(Xid { format, global: global.unwrap_or_default().into(), branch: branch.unwrap_or_default().into() })
    };
    (0..count).map(|_| read_xid()).collect()
}
