//! What the names in a selector stand for: a message's headers and properties.

use std::fmt::Write;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::number::Number;
use super::operand::Operand;
use crate::message::schema::code;
use crate::message::wire::{Reader, Result};
use crate::message::{Field, JavaStr, Message, Value};

/// Reads a header, given the message and how often it has been redelivered.
#[derive(Clone, Copy)]
pub struct Header(fn(&Message, u16) -> Operand<'_>);

impl Header {
    pub fn named(name: &str) -> Option<Self> {
        Some(Self(match name {
            "JMSActiveMQBrokerInTime" => |message, _| time(message.broker_in_time_ms()),
            "JMSActiveMQBrokerOutTime" => {
                |message, _| time(Reader::new(message.field(Field::BrokerOutTime)).i64().unwrap_or(0) as u64)
            }
            "JMSActiveMQBrokerPath" => |message, _| printed(broker_path(message).ok()),
            "JMSCorrelationID" => |message, _| text(message.correlation_id()),
            "JMSDeliveryMode" => {
                |message, _| Operand::Text(if message.is_persistent() { "PERSISTENT" } else { "NON_PERSISTENT" }.into())
            }
            "JMSDestination" => {
                |message, _| printed(message.original_destination().or_else(|| Some(message.destination())))
            }
            "JMSExpiration" => |message, _| time(message.expiration_ms()),
            "JMSMessageID" => |message, _| printed(Some(message.id())),
            "JMSPriority" => |message, _| int(message.priority().into()),
            "JMSRedelivered" => |_, redeliveries| Operand::Boolean(redeliveries > 0),
            "JMSReplyTo" => |message, _| printed(message.reply_to()),
            "JMSTimestamp" => |message, _| time(message.timestamp_ms()),
            "JMSType" => |message, _| text(message.jms_type()),
            "JMSXDeliveryCount" => |_, redeliveries| int(i32::from(redeliveries) + 1),
            "JMSXGroupFirstForConsumer" => |message, _| Operand::Boolean(message.has(Field::FirstOfGroup)),
            "JMSXGroupID" => |message, _| text(message.group()),
            "JMSXGroupSeq" => |message, _| int(message.group_sequence()),
            "JMSXProducerTXID" => |message, _| printed(transaction(message).ok().flatten()),
            "JMSXUserID" => |message, _| text(message.user_id().or_else(|| message.property("JMSXUserID")?.as_text())),
            _ => return None,
        }))
    }

    pub fn read(self, message: &Message, redeliveries: u16) -> Operand<'_> {
        self.0(message, redeliveries)
    }
}

fn int(value: i32) -> Operand<'static> {
    Operand::Number(Number::Int(value))
}

fn time(time_ms: u64) -> Operand<'static> {
    Operand::Number(Number::Long(time_ms as i64))
}

fn text(value: Option<JavaStr<'_>>) -> Operand<'_> {
    value.map_or(Value::Null, Value::Text).into()
}

fn printed(value: Option<impl ToString>) -> Operand<'static> {
    value.map_or(Operand::Null, |value| Operand::Text(value.to_string().into()))
}

/// Java's `Arrays.toString`, which gives the word `null` for a message that has crossed no bridge.
fn broker_path(message: &Message) -> Result<String> {
    let mut reader = Reader::new(message.field(Field::BrokerPath));
    if !reader.bool()? {
        return Ok("null".into());
    }
    let brokers: Result<Vec<String>> = (0..reader.i16()?).map(|_| id(&mut reader)).collect();
    Ok(format!("[{}]", brokers?.join(", ")))
}

/// A broker's or a connection's id.
fn id(reader: &mut Reader<'_>) -> Result<String> {
    let id = if reader.object()?.is_some() { reader.string()? } else { None };
    Ok(id.unwrap_or(JavaStr(b"null")).to_string())
}

/// The producer's transaction, as ActiveMQ prints it.
fn transaction(message: &Message) -> Result<Option<String>> {
    let field = if message.has(Field::OriginalTransaction) { Field::OriginalTransaction } else { Field::Transaction };
    let mut reader = Reader::new(message.field(field));
    let Some(kind) = reader.object()? else { return Ok(None) };
    if kind == code::LOCAL_TRANSACTION_ID {
        let number = reader.i64()?;
        return Ok(Some(format!("TX:{}:{number}", id(&mut reader)?)));
    }
    let mut xid = format!("XID:[{}", reader.i32()?);
    for label in [",globalId=", ",branchId="] {
        xid += label;
        // Java widens each byte with its sign, and pads none.
        reader.bytes()?.unwrap_or_default().iter().for_each(|&byte| _ = write!(xid, "{:x}", i32::from(byte as i8)));
    }
    Ok(Some(xid + "]"))
}

/// The properties that a selector names, each with a slot, so that one pass over a message finds them all.
#[derive(Default)]
pub struct PropertyNames(HashMap<Box<[u8]>, usize>);

impl PropertyNames {
    pub fn slot(&mut self, name: &str) -> usize {
        let unused = self.0.len();
        *self.0.entry(JavaStr::encode(name).into()).or_insert(unused)
    }

    pub fn read<'a>(&self, message: &'a Message) -> SmallVec<[Option<Operand<'a>>; 8]> {
        let mut slots: SmallVec<_> = (0..self.0.len()).map(|_| None).collect();
        let mut missing_count = slots.len();
        let mut entries = message.properties();
        while missing_count > 0
            && let Some((name, value)) = entries.next()
        {
            if let Some(slot @ None) = self.0.get(name.0).map(|&slot| &mut slots[slot]) {
                *slot = Some(value.into());
                missing_count -= 1;
            }
        }
        slots
    }
}
