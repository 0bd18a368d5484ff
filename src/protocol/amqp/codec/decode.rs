//! Reads encoded values.

use super::code;
use crate::message::WireError;
use crate::message::wire::Reader;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error(transparent)]
    Wire(#[from] WireError),
    #[error("a frame's header is not valid")]
    FrameHeader,
    #[error("{0:#04x} is not the code of a type")]
    TypeCode(u8),
    #[error("a string is not UTF-8")]
    NotUtf8,
    #[error("{0} was expected")]
    Expected(&'static str),
    #[error("descriptor {0:#x} is unknown, or not allowed in this place")]
    Descriptor(u64),
}

pub type Result<T> = std::result::Result<T, Malformed>;

const DESCRIBED: u8 = 0;

#[derive(Clone, Copy, Debug)]
pub enum Item<'a> {
    Null,
    Bool(bool),
    Ubyte(u8),
    Ushort(u16),
    Uint(u32),
    Ulong(u64),
    Byte(i8),
    Short(i16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Decimal,
    Char(u32),
    Timestamp(i64),
    Uuid(&'a [u8]),
    Binary(&'a [u8]),
    /// A string or a symbol, not yet checked to be UTF-8.
    Text(&'a [u8]),
    List(Items<'a>),
    /// Keys and values in turn.
    Map(Items<'a>),
    /// Still encoded: a constructor, then the elements.
    Array(&'a [u8]),
    /// With its one value, still encoded.
    Described(u64, &'a [u8]),
}

/// The bytes that follow a type's code, without any length. The code's upper half says how to find their end.
#[inline(always)]
fn take_content<'a>(reader: &mut Reader<'a>, code: u8) -> Result<&'a [u8]> {
    let length = match code >> 4 {
        0x4 => 0,
        width @ 0x5..=0x9 => 1 << (width - 5),
        0xA | 0xC | 0xE => reader.u8()?.into(),
        0xB | 0xD | 0xF => u32::from_be_bytes(reader.array()?) as usize,
        _ => return Err(Malformed::TypeCode(code)),
    };
    Ok(reader.take(length)?)
}

#[inline]
fn read_descriptor(reader: &mut Reader<'_>) -> Result<u64> {
    let code = reader.u8()?;
    match Item::read_as(reader, code)? {
        Item::Ulong(number) => Ok(number),
        Item::Text(name) => Ok(code::named(name)),
        _ => Err(Malformed::Expected("a descriptor")),
    }
}

impl<'a> Item<'a> {
    pub fn of(encoded: &'a [u8]) -> Result<Self> {
        Self::read(&mut Reader::new(encoded))
    }

    #[inline]
    pub fn read(reader: &mut Reader<'a>) -> Result<Self> {
        let code = reader.u8()?;
        if code != DESCRIBED {
            return Self::read_as(reader, code);
        }
        let (descriptor, start) = (read_descriptor(reader)?, *reader);
        loop {
            match reader.u8()? {
                DESCRIBED => _ = read_descriptor(reader)?,
                code => return take_content(reader, code).map(|_| Self::Described(descriptor, reader.since(start))),
            }
        }
    }

    #[inline]
    fn read_as(reader: &mut Reader<'a>, code: u8) -> Result<Self> {
        let bytes = take_content(reader, code)?;
        let mut content = Reader::new(bytes);
        let count = |content: &mut Reader<'_>| match code {
            ..0xD0 | 0xE0 => content.u8().map(u32::from),
            _ => content.array().map(u32::from_be_bytes),
        };
        Ok(match code {
            0x40 => Self::Null,
            0x41 | 0x42 => Self::Bool(code == 0x41),
            0x43 => Self::Uint(0),
            0x44 => Self::Ulong(0),
            0x45 => Self::List(Items::default()),
            0x50 => Self::Ubyte(content.u8()?),
            0x51 => Self::Byte(content.u8()? as i8),
            0x52 => Self::Uint(content.u8()?.into()),
            0x53 => Self::Ulong(content.u8()?.into()),
            0x54 => Self::Int((content.u8()? as i8).into()),
            0x55 => Self::Long((content.u8()? as i8).into()),
            0x56 => Self::Bool(content.bool()?),
            0x60 => Self::Ushort(content.i16()? as u16),
            0x61 => Self::Short(content.i16()?),
            0x70 => Self::Uint(content.i32()? as u32),
            0x71 => Self::Int(content.i32()?),
            0x72 => Self::Float(f32::from_be_bytes(content.array()?)),
            0x73 => Self::Char(content.i32()? as u32),
            0x74 | 0x84 | 0x94 => Self::Decimal,
            0x80 => Self::Ulong(content.i64()? as u64),
            0x81 => Self::Long(content.i64()?),
            0x82 => Self::Double(f64::from_be_bytes(content.array()?)),
            0x83 => Self::Timestamp(content.i64()?),
            0x98 => Self::Uuid(bytes),
            0xA0 | 0xB0 => Self::Binary(bytes),
            0xA1 | 0xB1 | 0xA3 | 0xB3 => Self::Text(bytes),
            0xC0 | 0xD0 => Self::List(Items { left: count(&mut content)?, encoded: content.rest() }),
            0xC1 | 0xD1 => Self::Map(Items { left: count(&mut content)?, encoded: content.rest() }),
            0xE0 | 0xF0 => Self::Array(count(&mut content).map(|_| content.rest())?),
            _ => return Err(Malformed::TypeCode(code)),
        })
    }

    #[inline]
    pub fn text(self) -> Result<Option<&'a str>> {
        match self {
            Self::Null => Ok(None),
            Self::Text(bytes) => str::from_utf8(bytes).map(Some).or(Err(Malformed::NotUtf8)),
            _ => Err(Malformed::Expected("a string or a symbol")),
        }
    }

    /// The items of a list or a map. Null has none.
    #[inline]
    pub fn items(self) -> Result<Items<'a>> {
        match self {
            Self::Null => Ok(Items::default()),
            Self::List(items) | Self::Map(items) => Ok(items),
            _ => Err(Malformed::Expected("a list or a map")),
        }
    }

    /// The descriptor and the fields of a described list.
    #[inline]
    pub fn composite(self) -> Result<Option<(u64, Items<'a>)>> {
        match self {
            Self::Null => Ok(None),
            Self::Described(descriptor, value) => Ok(Some((descriptor, Self::of(value)?.items()?))),
            _ => Err(Malformed::Expected("a described list")),
        }
    }

    /// Whether a field that holds one symbol or an array of them has this one.
    pub fn has_symbol(self, symbol: &str) -> bool {
        match self {
            Self::Text(text) => text == symbol.as_bytes(),
            Self::Array(&[code @ (0xA3 | 0xB3), ref elements @ ..]) => {
                let mut reader = Reader::new(elements);
                std::iter::from_fn(|| take_content(&mut reader, code).ok()).any(|text| text == symbol.as_bytes())
            }
            _ => false,
        }
    }
}

/// What is left of a list. Past its end every item is null, as a composite's omitted fields are.
#[derive(Clone, Copy, Debug, Default)]
pub struct Items<'a> {
    encoded: &'a [u8],
    left: u32,
}

impl<'a> Items<'a> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.left == 0
    }

    #[inline]
    pub fn item(&mut self) -> Result<Item<'a>> {
        if self.left == 0 {
            return Ok(Item::Null);
        }
        let mut reader = Reader::new(self.encoded);
        let item = Item::read(&mut reader)?;
        (self.encoded, self.left) = (reader.rest(), self.left - 1);
        Ok(item)
    }

    /// The next item as it is encoded.
    pub fn encoded_item(&mut self) -> Result<&'a [u8]> {
        let before = *self;
        self.item()?;
        Ok(if before.is_empty() { &[0x40] } else { &before.encoded[..before.encoded.len() - self.encoded.len()] })
    }

    #[inline]
    pub fn skip(&mut self, count: usize) -> Result<&mut Self> {
        (0..count).try_for_each(|_| self.item().map(drop))?;
        Ok(self)
    }

    /// Any unsigned number of up to 32 bits.
    #[inline]
    pub fn uint(&mut self) -> Result<Option<u32>> {
        match self.item()? {
            Item::Null => Ok(None),
            Item::Ubyte(number) => Ok(Some(number.into())),
            Item::Ushort(number) => Ok(Some(number.into())),
            Item::Uint(number) => Ok(Some(number)),
            _ => Err(Malformed::Expected("an unsigned number")),
        }
    }

    #[inline]
    pub fn required_uint(&mut self, what: &'static str) -> Result<u32> {
        self.uint()?.ok_or(Malformed::Expected(what))
    }

    /// Null is false.
    #[inline]
    pub fn flag(&mut self) -> Result<bool> {
        match self.item()? {
            Item::Null => Ok(false),
            Item::Bool(flag) => Ok(flag),
            _ => Err(Malformed::Expected("a boolean")),
        }
    }

    #[inline]
    pub fn text(&mut self) -> Result<Option<&'a str>> {
        self.item()?.text()
    }

    pub fn binary(&mut self) -> Result<Option<&'a [u8]>> {
        match self.item()? {
            Item::Null => Ok(None),
            Item::Binary(bytes) => Ok(Some(bytes)),
            _ => Err(Malformed::Expected("a binary value")),
        }
    }

    /// A time before 1970 counts as none.
    pub fn time_ms(&mut self) -> Result<Option<u64>> {
        match self.item()? {
            Item::Null => Ok(None),
            Item::Timestamp(time_ms) => Ok((time_ms > 0).then_some(time_ms as u64)),
            _ => Err(Malformed::Expected("a timestamp")),
        }
    }

    /// A map's next key and value.
    #[inline]
    pub fn entry(&mut self) -> Result<Option<(Item<'a>, Item<'a>)>> {
        if self.is_empty() { Ok(None) } else { Ok(Some((self.item()?, self.item()?))) }
    }
}
