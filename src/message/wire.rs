//! Reads and writes the field kinds of OpenWire's loose encoding. Numbers are big-endian.

use bytes::BufMut;

use super::{Destination, DestinationKind, DestinationRef, JavaStr};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WireError {
    #[error("the frame ends in the middle of a field")]
    Truncated,
    #[error("{0} bytes are left over after the last field")]
    LeftOver(usize),
    #[error("a length or count is negative")]
    NegativeLength,
    #[error("a string is not modified UTF-8")]
    BadString,
    #[error("type {0} is unknown, or not allowed in this place")]
    UnexpectedType(u8),
    #[error("the {0} is missing")]
    Missing(&'static str),
    #[error("objects are nested too deeply")]
    TooDeep,
}

pub type Result<T> = std::result::Result<T, WireError>;

#[derive(Clone, Copy, Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// The bytes read since this reader was the copy `earlier`.
    #[inline(always)]
    pub fn since(&self, earlier: Self) -> &'a [u8] {
        &earlier.rest[..earlier.rest.len() - self.rest.len()]
    }

    pub fn finish(self) -> Result<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(WireError::LeftOver(self.rest.len())) }
    }

    #[inline(always)]
    pub fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..count).ok_or(WireError::Truncated)
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.rest.split_first_chunk().ok_or(WireError::Truncated)?;
        self.rest = rest;
        Ok(*array)
    }

    #[inline(always)]
    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline(always)]
    pub fn bool(&mut self) -> Result<bool> {
        Ok(self.u8()? != 0)
    }

    #[inline(always)]
    pub fn i16(&mut self) -> Result<i16> {
        self.array().map(i16::from_be_bytes)
    }

    #[inline(always)]
    pub fn i32(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    #[inline(always)]
    pub fn i64(&mut self) -> Result<i64> {
        self.array().map(i64::from_be_bytes)
    }

    /// Bytes behind an unsigned 16-bit length.
    #[inline(always)]
    pub fn short_run(&mut self) -> Result<&'a [u8]> {
        let length = self.array().map(u16::from_be_bytes)?;
        self.take(length.into())
    }

    /// Bytes behind a signed 32-bit length.
    #[inline(always)]
    pub fn long_run(&mut self) -> Result<&'a [u8]> {
        let length = usize::try_from(self.i32()?).map_err(|_| WireError::NegativeLength)?;
        self.take(length)
    }

    #[inline(always)]
    pub fn string(&mut self) -> Result<Option<JavaStr<'a>>> {
        if self.bool()? { self.short_run().map(|bytes| Some(JavaStr(bytes))) } else { Ok(None) }
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> Result<Option<&'a [u8]>> {
        if self.bool()? { self.long_run().map(Some) } else { Ok(None) }
    }

    /// The type of a nested object, whose fields follow; `None` if it is null.
    #[inline(always)]
    pub fn object(&mut self) -> Result<Option<u8>> {
        if self.bool()? { self.u8().map(Some) } else { Ok(None) }
    }

    /// Whether a nested object, which can only have type `code`, is present.
    #[inline(always)]
    pub fn object_of(&mut self, code: u8) -> Result<bool> {
        match self.object()? {
            Some(other) if other != code => Err(WireError::UnexpectedType(other)),
            found => Ok(found.is_some()),
        }
    }

    #[inline(always)]
    pub fn destination(&mut self) -> Result<Option<DestinationRef<'a>>> {
        let Some(code) = self.object()? else { return Ok(None) };
        let kind = DestinationKind::from_code(code).ok_or(WireError::UnexpectedType(code))?;
        Ok(Some(DestinationRef { kind, name: self.string()?.unwrap_or_default() }))
    }
}

/// Appends fields to a buffer. Each call returns the writer, so that a structure reads as one chain.
pub struct Writer<'a>(pub &'a mut Vec<u8>);

impl Writer<'_> {
    #[inline(always)]
    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    #[inline(always)]
    pub fn u8(&mut self, value: u8) -> &mut Self {
        self.0.push(value);
        self
    }

    #[inline(always)]
    pub fn bool(&mut self, value: bool) -> &mut Self {
        self.u8(value.into())
    }

    /// A null string, byte array, object, array or throwable.
    #[inline(always)]
    pub fn null(&mut self) -> &mut Self {
        self.bool(false)
    }

    #[inline(always)]
    pub fn i32(&mut self, value: i32) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    #[inline(always)]
    pub fn i64(&mut self, value: i64) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    /// Modified UTF-8 behind a 16-bit length, cut at a character if it is too long for that.
    #[inline(always)]
    pub fn short_run(&mut self, text: &[u8]) -> &mut Self {
        let mut length = text.len().min(u16::MAX.into());
        while text.get(length).is_some_and(|byte| byte & 0xC0 == 0x80) && length > 0 {
            length -= 1;
        }
        self.0.put_u16(length as u16);
        self.raw(&text[..length])
    }

    #[inline(always)]
    pub fn long_run(&mut self, bytes: &[u8]) -> &mut Self {
        self.i32(bytes.len() as i32).raw(bytes)
    }

    #[inline(always)]
    pub fn java_string(&mut self, text: JavaStr<'_>) -> &mut Self {
        self.bool(true).short_run(text.0)
    }

    pub fn string(&mut self, text: &str) -> &mut Self {
        self.java_string(JavaStr(&JavaStr::encode(text)))
    }

    pub fn optional_string(&mut self, text: Option<&str>) -> &mut Self {
        match text {
            Some(text) => self.string(text),
            None => self.null(),
        }
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.bool(true).long_run(bytes)
    }

    /// Starts a nested object. Its fields follow.
    #[inline(always)]
    pub fn object(&mut self, code: u8) -> &mut Self {
        self.raw(&[1, code])
    }

    pub fn destination(&mut self, destination: &Destination) -> &mut Self {
        self.object(destination.kind() as u8).string(destination.name())
    }
}
