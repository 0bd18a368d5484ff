//! A map message's body as JSON, in the layout that ActiveMQ has from XStream and Jettison.
//!
//! `{"map":{"entry":[{"string":["city","Oslo"]},{"string":"size","int":3}]}}`: each entry lists its key and its
//! value under their types, and a list of one is written as its only item.

use serde_json::{Value as Json, json};

use super::commands::Result;
use crate::message::{JavaStr, MapBuilder, MapEntries, Value};

pub(super) const NAME: &str = "jms-map-json";
pub(super) const OTHERS: &str = "Only maps are transformed, and only to and from JSON";
/// Parsed JSON takes many times the memory of its text.
const JSON_BYTES_MAX: usize = 1 << 20;

pub(super) fn write(map: &[u8]) -> String {
    let mut entries: Vec<_> = MapEntries::new(map).map(|(key, value)| write_entry(&key.to_str(), value)).collect();
    let inside = match entries.len() {
        0 => json!(""),
        1 => json!({ "entry": entries.pop() }),
        _ => json!({ "entry": entries }),
    };
    json!({ "map": inside }).to_string()
}

fn write_entry(key: &str, value: Value<'_>) -> Json {
    let text = value.to_string();
    let literal = || text.parse().unwrap_or_else(|_| json!(text));
    let (kind, json) = match value {
        Value::Null => ("null", json!("")),
        Value::Bool(_) => ("boolean", literal()),
        Value::Byte(_) => ("byte", literal()),
        Value::Char(_) => ("char", json!(text)),
        Value::Short(_) => ("short", literal()),
        Value::Int(_) => ("int", literal()),
        Value::Long(_) => ("long", literal()),
        Value::Float(_) => ("float", literal()),
        Value::Double(_) => ("double", literal()),
        Value::Bytes(bytes) => ("byte-array", json!(data_encoding::BASE64.encode(bytes))),
        Value::Text(_) | Value::Map(_) | Value::List(_) => return json!({ "string": [key, text] }),
    };
    json!({ "string": key, kind: json })
}

pub(super) fn read(body: &[u8]) -> Result<MapBuilder> {
    if body.len() > JSON_BYTES_MAX {
        return Err(format!("The JSON is over the limit of {JSON_BYTES_MAX} bytes"));
    }
    let json: Json = serde_json::from_slice(body).map_err(|error| format!("The body is not JSON: {error}"))?;
    let insides = items(json.get("map").ok_or("The JSON has no \"map\"")?);
    let (mut map, mut keys) = (MapBuilder::default(), foldhash::HashSet::default());
    for entry in insides.iter().filter_map(|inside| inside.get("entry")).flat_map(items).rev() {
        read_entry(entry, |key, value| _ = keys.insert(key.to_owned()).then(|| map.put(key, value)))
            .ok_or("An entry is not a string key with a value of a JMS type")?;
    }
    Ok(map)
}

fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice)
}

/// Jettison writes text that looks like a number as one, and the reverse.
fn text_of(json: &Json) -> String {
    json.as_str().map_or_else(|| json.to_string(), String::from)
}

fn read_entry(entry: &Json, put: impl FnOnce(&str, Value<'_>)) -> Option<()> {
    let (key, kind, text) = match items(entry.get("string")?) {
        [key, value] => (key, "string", text_of(value)),
        [key] => {
            let (kind, value) = entry.as_object()?.iter().find(|(kind, _)| *kind != "string")?;
            (key, kind.as_str(), text_of(items(value).first()?))
        }
        _ => return None,
    };
    let bytes = match kind {
        "byte-array" => data_encoding::BASE64_MIME.decode(text.as_bytes()).ok()?.into(),
        _ => JavaStr::encode(&text),
    };
    let value = match kind {
        "string" => Value::Text(JavaStr(&bytes)),
        "byte-array" => Value::Bytes(&bytes),
        "null" => Value::Null,
        "boolean" => Value::Bool(text.parse().ok()?),
        "byte" => Value::Byte(text.parse().ok()?),
        "char" => Value::Char(text.encode_utf16().next()?),
        "short" => Value::Short(text.parse().ok()?),
        "int" => Value::Int(text.parse().ok()?),
        "long" => Value::Long(text.parse().ok()?),
        "float" => Value::Float(text.parse().ok()?),
        "double" => Value::Double(text.parse().ok()?),
        _ => return None,
    };
    put(&text_of(key), value);
    Some(())
}
