//! Between AMQP's types and the fewer that JMS has.

use super::ids::uuid_text;
use crate::message::wire::Writer;
use crate::message::{JavaStr, MapBuilder, MapEntries, Value, Values};
use crate::protocol::amqp::codec::{Encoder, Item, Items, Result};

/// How deep lists and maps may lie in a value that is converted.
pub const NESTING_MAX: u8 = 16;

/// Hands `take` the JMS form of an item, with up to `levels` of lists and maps. Returns whether it has one.
pub fn convert(item: Item<'_>, levels: u8, take: &mut dyn FnMut(Value<'_>)) -> Result<bool> {
    let mut take_text = |text: &str| take(Value::Text(JavaStr(&JavaStr::encode(text))));
    match item {
        Item::Text(_) => take_text(item.text()?.unwrap_or_default()),
        Item::Uuid(bytes) => take_text(&uuid_text(bytes)),
        Item::Null => take(Value::Null),
        Item::Bool(value) => take(Value::Bool(value)),
        Item::Byte(value) => take(Value::Byte(value)),
        Item::Short(value) => take(Value::Short(value)),
        Item::Int(value) => take(Value::Int(value)),
        Item::Long(value) | Item::Timestamp(value) => take(Value::Long(value)),
        Item::Ubyte(value) => take(value.try_into().map_or(Value::Short(value.into()), Value::Byte)),
        Item::Ushort(value) => take(value.try_into().map_or(Value::Int(value.into()), Value::Short)),
        Item::Uint(value) => take(value.try_into().map_or(Value::Long(value.into()), Value::Int)),
        Item::Ulong(value) => take(Value::Long(value as i64)),
        Item::Float(value) => take(Value::Float(value)),
        Item::Double(value) => take(Value::Double(value)),
        Item::Char(unit @ ..=0xFFFF) => take(Value::Char(unit as u16)),
        Item::Binary(bytes) => take(Value::Bytes(bytes)),
        Item::Map(entries) if levels > 0 => {
            let mut map = MapBuilder::default();
            if !convert_entries(entries, levels - 1, |name, value| _ = map.put(name, value))? {
                return Ok(false);
            }
            take(Value::Map(map.encoded()));
        }
        Item::List(items) if levels > 0 => {
            let mut list = vec![0; 4];
            let Some(count) = convert_items(items, levels - 1, &mut list)? else { return Ok(false) };
            list[..4].copy_from_slice(&count.to_be_bytes());
            take(Value::List(&list));
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// Hands `take` each entry that has a name and a JMS form. Returns whether all have.
#[inline]
pub fn convert_entries(mut entries: Items<'_>, levels: u8, mut take: impl FnMut(&str, Value<'_>)) -> Result<bool> {
    let mut is_whole = true;
    while let Some((key, item)) = entries.entry()? {
        is_whole &= match key.text() {
            Ok(Some(name)) => convert(item, levels, &mut |value| take(name, value))?,
            _ => false,
        };
    }
    Ok(is_whole)
}

/// Appends the items and counts them, unless one has no JMS form.
pub fn convert_items(mut items: Items<'_>, levels: u8, out: &mut Vec<u8>) -> Result<Option<u32>> {
    let mut count = 0;
    while !items.is_empty() {
        if !convert(items.item()?, levels, &mut |value| value.write(&mut Writer(out)))? {
            return Ok(None);
        }
        count += 1;
    }
    Ok(Some(count))
}

/// A value that was read has been checked to nest no deeper than a few dozen levels.
pub fn write(encoder: &mut Encoder<'_>, value: Value<'_>) {
    match value {
        Value::Null => encoder.null(),
        Value::Bool(value) => encoder.bool(value),
        Value::Byte(value) => encoder.byte(value),
        Value::Char(unit) => encoder.char(char::from_u32(unit.into()).unwrap_or(char::REPLACEMENT_CHARACTER)),
        Value::Short(value) => encoder.short(value),
        Value::Int(value) => encoder.int(value),
        Value::Long(value) => encoder.long(value),
        Value::Double(value) => encoder.double(value),
        Value::Float(value) => encoder.float(value),
        Value::Text(text) => encoder.string(&text.to_str()),
        Value::Bytes(bytes) => encoder.binary(bytes),
        Value::List(encoded) => encoder.list(|items| Values::of_list(encoded).for_each(|value| write(items, value))),
        Value::Map(encoded) => encoder.map(|entries| {
            MapEntries::new(encoded).for_each(|(key, value)| write(entries.string(&key.to_str()), value))
        }),
    };
}
