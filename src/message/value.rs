//! Typed values, and the map of them that holds a message's properties or a map message's body.

use super::JavaStr;
use super::wire::{Reader, Result, WireError, Writer};

const NESTING_MAX: u8 = 32;
/// Java writes a longer string under the tag that has a 32-bit length.
const SHORT_TEXT_BYTES_MAX: usize = 8190;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Byte(i8),
    Char(u16),
    Short(i16),
    Int(i32),
    Long(i64),
    Double(f64),
    Float(f32),
    Text(JavaStr<'a>),
    Bytes(&'a [u8]),
    /// Still encoded; [`MapEntries`] reads it.
    Map(&'a [u8]),
    /// Still encoded: a count, then that many values.
    List(&'a [u8]),
}

impl<'a> Value<'a> {
    #[inline]
    fn read(reader: &mut Reader<'a>, depth: u8) -> Result<Self> {
        Ok(match reader.u8()? {
            0 => Self::Null,
            1 => Self::Bool(reader.bool()?),
            2 => Self::Byte(reader.u8()? as i8),
            3 => Self::Char(reader.i16()? as u16),
            4 => Self::Short(reader.i16()?),
            5 => Self::Int(reader.i32()?),
            6 => Self::Long(reader.i64()?),
            7 => Self::Double(f64::from_be_bytes(reader.array()?)),
            8 => Self::Float(f32::from_be_bytes(reader.array()?)),
            9 => Self::Text(JavaStr(reader.short_run()?)),
            10 => Self::Bytes(reader.long_run()?),
            11 => Self::Map(Self::skip_collection(reader, true, depth)?),
            12 => Self::List(Self::skip_collection(reader, false, depth)?),
            13 => Self::Text(JavaStr(reader.long_run()?)),
            tag => return Err(WireError::UnexpectedType(tag)),
        })
    }

    fn skip_collection(reader: &mut Reader<'a>, has_keys: bool, depth: u8) -> Result<&'a [u8]> {
        if depth == NESTING_MAX {
            return Err(WireError::TooDeep);
        }
        let start = *reader;
        for _ in 0..reader.i32()? {
            if has_keys {
                reader.short_run()?;
            }
            Self::read(reader, depth + 1)?;
        }
        Ok(reader.since(start))
    }

    pub fn write(self, writer: &mut Writer<'_>) {
        match self {
            Self::Null => writer.u8(0),
            Self::Bool(value) => writer.u8(1).bool(value),
            Self::Byte(value) => writer.u8(2).u8(value as u8),
            Self::Char(value) => writer.u8(3).raw(&value.to_be_bytes()),
            Self::Short(value) => writer.u8(4).raw(&value.to_be_bytes()),
            Self::Int(value) => writer.u8(5).i32(value),
            Self::Long(value) => writer.u8(6).i64(value),
            Self::Double(value) => writer.u8(7).raw(&value.to_be_bytes()),
            Self::Float(value) => writer.u8(8).raw(&value.to_be_bytes()),
            Self::Text(text) if text.0.len() <= SHORT_TEXT_BYTES_MAX => writer.u8(9).short_run(text.0),
            Self::Bytes(bytes) => writer.u8(10).long_run(bytes),
            Self::Map(encoded) => writer.u8(11).raw(encoded),
            Self::List(encoded) => writer.u8(12).raw(encoded),
            Self::Text(text) => writer.u8(13).long_run(text.0),
        };
    }

    /// A whole number, also one that is written as text.
    pub fn to_integer(self) -> Option<i64> {
        match self {
            Self::Byte(value) => Some(value.into()),
            Self::Short(value) => Some(value.into()),
            Self::Int(value) => Some(value.into()),
            Self::Long(value) => Some(value),
            Self::Text(text) => text.to_str().parse().ok(),
            _ => None,
        }
    }

    pub fn as_text(self) -> Option<JavaStr<'a>> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// As JMS reads a boolean property, which may be written as text.
    pub fn is_true(self) -> bool {
        self == Self::Bool(true) || self.as_text().is_some_and(|text| text.0.eq_ignore_ascii_case(b"true"))
    }
}

/// The entries of an encoded map. They end early where it is malformed: the broker forwards what it cannot read.
#[derive(Clone)]
pub struct MapEntries<'a> {
    reader: Reader<'a>,
    left: i32,
}

impl<'a> MapEntries<'a> {
    pub fn new(encoded: &'a [u8]) -> Self {
        let mut reader = Reader::new(encoded);
        let left = reader.i32().unwrap_or(0);
        Self { reader, left }
    }

    pub fn get(mut self, name: &str) -> Option<Value<'a>> {
        let name = JavaStr::encode(name);
        self.find_map(|(key, value)| (key.0 == &*name).then_some(value))
    }
}

impl<'a> Iterator for MapEntries<'a> {
    type Item = (JavaStr<'a>, Value<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.left <= 0 {
            return None;
        }
        let entry = self.reader.short_run().and_then(|key| Ok((JavaStr(key), Value::read(&mut self.reader, 0)?)));
        self.left = if entry.is_ok() { self.left - 1 } else { 0 };
        entry.ok()
    }
}

/// The values of a list or of a stream message. They end early where it is malformed.
#[derive(Clone)]
pub struct Values<'a>(Reader<'a>);

impl<'a> Values<'a> {
    pub fn of_list(encoded: &'a [u8]) -> Self {
        Self::of_stream(encoded.get(size_of::<i32>()..).unwrap_or_default())
    }

    pub fn of_stream(body: &'a [u8]) -> Self {
        Self(Reader::new(body))
    }
}

impl<'a> Iterator for Values<'a> {
    type Item = Value<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        Value::read(&mut self.0, 0).inspect_err(|_| self.0 = Reader::new(&[])).ok()
    }
}

/// Encodes a map. The caller keeps the names distinct.
#[derive(Clone, Debug)]
pub struct MapBuilder {
    encoded: Vec<u8>,
    count: i32,
}

impl Default for MapBuilder {
    fn default() -> Self {
        Self { encoded: vec![0; 4], count: 0 }
    }
}

impl MapBuilder {
    pub fn entry(&mut self, name: JavaStr<'_>, value: Value<'_>) -> &mut Self {
        value.write(Writer(&mut self.encoded).short_run(name.0));
        self.count += 1;
        self.encoded[..4].copy_from_slice(&self.count.to_be_bytes());
        self
    }

    pub fn put(&mut self, name: &str, value: Value<'_>) -> &mut Self {
        self.entry(JavaStr(&JavaStr::encode(name)), value)
    }

    pub fn put_text(&mut self, name: &str, text: &str) -> &mut Self {
        self.put(name, Value::Text(JavaStr(&JavaStr::encode(text))))
    }

    pub fn encoded(&self) -> &[u8] {
        &self.encoded
    }
}
