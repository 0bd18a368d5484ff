//! Values as Java's `toString` prints them, for protocols whose properties are text.

use std::fmt::{Display, Formatter, Result};

use super::selector::Number;
use super::{MapEntries, Value, Values};

/// Bytes, of which Java prints only the address, come as a list of numbers.
impl Display for Value<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match *self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Byte(value) => value.fmt(f),
            Self::Char(unit) => char::from_u32(unit.into()).unwrap_or(char::REPLACEMENT_CHARACTER).fmt(f),
            Self::Short(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Long(value) => value.fmt(f),
            Self::Double(value) => Number::Double(value).fmt(f),
            Self::Float(value) => Number::Float(value).fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::Bytes(bytes) => join(f, ["[", "]"], bytes.iter().map(|&byte| byte as i8)),
            Self::List(encoded) => join(f, ["[", "]"], Values::of_list(encoded)),
            Self::Map(encoded) => {
                join(f, ["{", "}"], MapEntries::new(encoded).map(|(key, value)| format!("{key}={value}")))
            }
        }
    }
}

fn join(f: &mut Formatter<'_>, [open, close]: [&str; 2], items: impl Iterator<Item = impl Display>) -> Result {
    f.write_str(open)?;
    for (index, item) in items.enumerate() {
        write!(f, "{}{item}", if index == 0 { "" } else { ", " })?;
    }
    f.write_str(close)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::MapBuilder;

    #[test]
    fn values_print_as_in_java() {
        let mut map = MapBuilder::default();
        map.put("a", Value::Double(2.0)).put("b", Value::Float(1e10)).put("c", Value::List(&[0, 0, 0, 2, 1, 1, 0]));
        assert_eq!(
            Value::Map(map.put_text("d", "😀").encoded()).to_string(),
            "{a=2.0, b=1.0E10, c=[true, null], d=😀}"
        );
    }
}
