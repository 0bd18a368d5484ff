//! Encodes what the broker sends, in the newest layout. Each function writes a frame's type and fields.

use crate::client::{EndpointId, Refusal, RefusalKind, Xid};
use crate::message::schema::code;
use crate::message::wire::Writer;
use crate::message::{Field, JavaStr, Message, ProducerId};

use super::command::ConsumerId;

/// The broker's commands ask for no reply, so they need no id.
fn command<'a, 'b>(writer: &'a mut Writer<'b>, code: u8) -> &'a mut Writer<'b> {
    writer.raw(&[code, 0, 0, 0, 0, 0])
}

#[inline]
fn consumer_id(writer: &mut Writer<'_>, connection: JavaStr<'_>, id: EndpointId) {
    ConsumerId { connection, session: id.session, value: id.value }.write(writer);
}

pub fn broker_info(writer: &mut Writer<'_>, id: &str, url: &str, name: &str) {
    command(writer, code::BROKER_INFO).object(code::BROKER_ID).string(id).string(url).null().string(name);
    writer.bool(false).bool(false).bool(false).bool(false).bool(false).i64(0).null().null();
}

/// Names no other brokers, and asks nothing of the client.
pub fn connection_control(writer: &mut Writer<'_>) {
    command(writer, code::CONNECTION_CONTROL).raw(&[0; 5]).string("").string("").bool(false).null();
}

pub fn keep_alive(writer: &mut Writer<'_>) {
    command(writer, code::KEEP_ALIVE_INFO);
}

#[inline]
pub fn response(writer: &mut Writer<'_>, command_id: i32) {
    command(writer, code::RESPONSE).i32(command_id);
}

pub fn integer_response(writer: &mut Writer<'_>, command_id: i32, value: i32) {
    command(writer, code::INTEGER_RESPONSE).i32(command_id).i32(value);
}

/// The count has 16 bits. A transaction manager asks again after it has resolved those that fit.
pub fn xids_response(writer: &mut Writer<'_>, command_id: i32, xids: &[Xid]) {
    let xids = &xids[..xids.len().min(i16::MAX as usize)];
    command(writer, code::DATA_ARRAY_RESPONSE).i32(command_id).bool(true).raw(&(xids.len() as i16).to_be_bytes());
    xids.iter().for_each(|xid| _ = writer.object(code::XA_TRANSACTION_ID).raw(&xid.0));
}

pub fn exception_response(writer: &mut Writer<'_>, command_id: i32, refusal: &Refusal, is_jakarta: bool) {
    throwable(command(writer, code::EXCEPTION_RESPONSE).i32(command_id), refusal, is_jakarta);
}

pub fn connection_error(writer: &mut Writer<'_>, refusal: &Refusal, is_jakarta: bool) {
    throwable(command(writer, code::CONNECTION_ERROR), refusal, is_jakarta);
    writer.null();
}

fn throwable(writer: &mut Writer<'_>, refusal: &Refusal, is_jakarta: bool) {
    let jms =
        |class: &str| (format!("{}.jms.{class}", if is_jakarta { "jakarta" } else { "javax" }), refusal.text.clone());
    // An error code travels only as the end of the text.
    let xa = |code: i32| ("javax.transaction.xa.XAException".into(), format!("{}. xaErrorCode:{code}", refusal.text));
    let (class, text) = match refusal.kind {
        RefusalKind::Illegal => jms("JMSException"),
        RefusalKind::Login | RefusalKind::Rights => ("java.lang.SecurityException".into(), refusal.text.clone()),
        RefusalKind::ClientId => jms("InvalidClientIDException"),
        RefusalKind::Selector => jms("InvalidSelectorException"),
        RefusalKind::Destination => jms("InvalidDestinationException"),
        RefusalKind::DestinationGone => {
            ("org.apache.activemq.DestinationDoesNotExistException".into(), refusal.text.clone())
        }
        RefusalKind::MessageFormat => jms("MessageFormatException"),
        RefusalKind::NoSpace => jms("ResourceAllocationException"),
        RefusalKind::RolledBack => jms("TransactionRolledBackException"),
        RefusalKind::XaUnknown => xa(-4),
        RefusalKind::XaOutOfOrder => xa(-6),
        RefusalKind::XaRolledBack => xa(100),
    };
    writer.bool(true).string(&class).string(&text);
}

pub fn producer_ack(writer: &mut Writer<'_>, connection: JavaStr<'_>, id: EndpointId, bytes: u32) {
    ProducerId { connection, session: id.session, value: id.value }.write(command(writer, code::PRODUCER_ACK));
    writer.i32(bytes as i32);
}

/// With no prefetch, it closes the consumer.
pub fn consumer_control(writer: &mut Writer<'_>, connection: JavaStr<'_>, id: EndpointId, prefetch: Option<u32>) {
    consumer_id(command(writer, code::CONSUMER_CONTROL).null().bool(prefetch.is_none()), connection, id);
    writer.i32(prefetch.unwrap_or(0) as i32).raw(&[0; 3]);
}

/// Ends a pull or a browse.
pub fn empty_dispatch(writer: &mut Writer<'_>, connection: JavaStr<'_>, id: EndpointId) {
    consumer_id(command(writer, code::MESSAGE_DISPATCH), connection, id);
    writer.null().null().i32(0);
}

/// What changes in a message from one dispatch to the next.
pub struct Stamp {
    pub number: u64,
    pub now_ms: u64,
    pub redeliveries: u16,
    pub is_first_of_group: bool,
}

#[inline]
pub fn dispatch(writer: &mut Writer<'_>, connection: JavaStr<'_>, id: EndpointId, message: &Message, stamp: &Stamp) {
    consumer_id(command(writer, code::MESSAGE_DISPATCH), connection, id);
    let start = writer.raw(message.field(Field::Destination)).bool(true).0.len();
    let copy = &mut writer.raw(message.bytes()).0[start..];
    copy[..message.range(Field::Id).end]
        .last_chunk_mut::<8>()
        .into_iter()
        .for_each(|slot| *slot = stamp.number.to_be_bytes());
    copy[message.range(Field::BrokerOutTime)].copy_from_slice(&stamp.now_ms.to_be_bytes());
    copy[message.range(Field::FirstOfGroup).start] = stamp.is_first_of_group.into();
    writer.i32(stamp.redeliveries.into());
}
