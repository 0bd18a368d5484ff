//! Encodes what an advisory is about, as the OpenWire structures that applications read from it.

use crate::message::schema::code;
use crate::message::wire::Writer;
use crate::message::{Destination, Draft, Field, JavaStr, Message, ProducerId};
use crate::shard::{ConsumerSpec, DurableName, Identity, ProducerSpec};

fn command(code: u8, fields: impl FnOnce(&mut Writer<'_>)) -> Vec<u8> {
    let mut bytes = Vec::new();
    fields(Writer(&mut bytes).u8(code).i32(0).bool(false));
    bytes
}

/// A `RemoveInfo` for the object whose id `write_id` writes.
fn removal(write_id: impl FnOnce(&mut Writer<'_>)) -> Vec<u8> {
    command(code::REMOVE_INFO, |writer| {
        write_id(writer);
        writer.i64(0);
    })
}

pub fn connection(client: &Identity, is_added: bool) -> Vec<u8> {
    let write_id = |writer: &mut Writer<'_>| _ = writer.object(code::CONNECTION_ID).string(&client.connection_id);
    if !is_added {
        return removal(write_id);
    }
    command(code::CONNECTION_INFO, |writer| {
        write_id(writer);
        writer.string(&client.client_id).string("").optional_string(client.user.as_deref()).null();
        writer.bool(false).bool(true).bool(true).bool(false).bool(false).string(&client.address);
    })
}

pub fn destination(name: &Destination, is_added: bool) -> Vec<u8> {
    command(code::DESTINATION_INFO, |writer| _ = writer.null().destination(name).bool(!is_added).i64(0).null())
}

pub fn producer(spec: &ProducerSpec, is_added: bool) -> Vec<u8> {
    let connection = JavaStr::encode(&spec.client.connection_id);
    let id = ProducerId { connection: JavaStr(&connection), session: spec.id.session, value: spec.id.value };
    if !is_added {
        return removal(|writer| id.write(writer));
    }
    command(code::PRODUCER_INFO, |writer| {
        id.write(writer);
        writer.destination(&spec.name).null().bool(false).i32(0);
    })
}

pub fn consumer(spec: &ConsumerSpec, is_added: bool) -> Vec<u8> {
    let ConsumerSpec { client, id, name, options, .. } = spec;
    let write_id = |writer: &mut Writer<'_>| {
        writer.object(code::CONSUMER_ID).string(&client.connection_id).i64(id.session).i64(id.value);
    };
    if !is_added {
        return removal(write_id);
    }
    command(code::CONSUMER_INFO, |writer| {
        write_id(writer);
        writer
            .bool(options.is_browser)
            .destination(name)
            .i32(options.prefetch as i32)
            .i32(options.pending_limit as i32);
        writer.bool(true).optional_string(options.selector.as_ref().map(|selector| selector.text()));
        writer.string(&client.client_id).optional_string(options.durable.as_deref());
        writer
            .bool(options.no_local)
            .bool(options.is_exclusive)
            .bool(options.is_retroactive)
            .u8(options.priority as u8);
        writer.null().null().bool(false).bool(false).bool(false).null();
    })
}

pub fn unsubscription(name: &DurableName) -> Vec<u8> {
    command(code::REMOVE_SUBSCRIPTION_INFO, |writer| _ = writer.null().string(&name.name).string(&name.client_id))
}

/// The message loses its own subject, so that nesting stays shallow.
pub fn message(message: &Message, includes_body: bool) -> Vec<u8> {
    let copy = Draft::copy_of(message).clear(Field::Subject);
    if includes_body { copy.encode() } else { copy.clear(Field::Body).encode() }
}
