//! MQTT's framing and its primitive types. Nothing is copied unless the network has cut a packet in two.

use std::borrow::Cow;

use crate::message::WireError;
use crate::message::wire::{Reader, Writer};

/// The largest number that four bytes of seven bits hold, and so the largest packet.
pub const NUMBER_MAX: usize = (1 << 28) - 1;

/// MQTT 5's reason codes. Older clients hear of a failure by a closed socket.
pub mod reason {
    use crate::client::RefusalKind;

    pub const SUCCESS: u8 = 0;
    pub const DISCONNECT_WITH_WILL: u8 = 0x04;
    pub const NO_SUBSCRIPTION: u8 = 0x11;
    pub const UNSPECIFIED: u8 = 0x80;
    pub const MALFORMED: u8 = 0x81;
    pub const PROTOCOL_ERROR: u8 = 0x82;
    pub const UNSUPPORTED_VERSION: u8 = 0x84;
    pub const INVALID_CLIENT_ID: u8 = 0x85;
    pub const NOT_AUTHORIZED: u8 = 0x87;
    pub const BAD_AUTHENTICATION_METHOD: u8 = 0x8C;
    pub const INVALID_FILTER: u8 = 0x8F;
    pub const INVALID_TOPIC: u8 = 0x90;
    pub const INVALID_TOPIC_ALIAS: u8 = 0x94;
    pub const TOO_LARGE: u8 = 0x95;
    pub const QUOTA_EXCEEDED: u8 = 0x97;

    pub fn of(kind: RefusalKind) -> u8 {
        match kind {
            RefusalKind::Login | RefusalKind::Rights => NOT_AUTHORIZED,
            RefusalKind::ClientId => INVALID_CLIENT_ID,
            RefusalKind::NoSpace => QUOTA_EXCEEDED,
            _ => UNSPECIFIED,
        }
    }
}

/// Why a connection cannot go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct Fault {
    pub reason: u8,
    pub text: String,
}

pub type Result<T> = std::result::Result<T, Fault>;

impl Fault {
    #[cold]
    pub fn new(reason: u8, text: impl ToString) -> Self {
        Self { reason, text: text.to_string() }
    }

    pub fn malformed(cause: impl std::fmt::Display) -> Self {
        Self::new(reason::MALFORMED, format!("a malformed packet: {cause}"))
    }
}

impl From<WireError> for Fault {
    fn from(error: WireError) -> Self {
        Self::malformed(error)
    }
}

#[inline]
pub fn read_u16(reader: &mut Reader<'_>) -> Result<u16> {
    Ok(u16::from_be_bytes(reader.array()?))
}

#[inline]
pub fn read_binary<'a>(reader: &mut Reader<'a>) -> Result<&'a [u8]> {
    let length = read_u16(reader)?;
    Ok(reader.take(length.into())?)
}

#[inline]
pub fn read_text<'a>(reader: &mut Reader<'a>) -> Result<&'a str> {
    let text = str::from_utf8(read_binary(reader)?).map_err(Fault::malformed)?;
    if text.contains('\0') { Err(Fault::malformed("a string holds a NUL")) } else { Ok(text) }
}

#[inline]
pub fn read_number(reader: &mut Reader<'_>) -> Result<usize> {
    let (number, length) = number_in(reader.rest())?.ok_or_else(|| Fault::malformed("a number is cut short"))?;
    reader.take(length)?;
    Ok(number)
}

/// The number at the front of `bytes` and its length, if it is all there.
#[inline]
fn number_in(bytes: &[u8]) -> Result<Option<(usize, usize)>> {
    let mut number = 0;
    for (index, &byte) in bytes.iter().take(4).enumerate() {
        number |= usize::from(byte & 0x7F) << (7 * index);
        if byte < 0x80 {
            return Ok(Some((number, index + 1)));
        }
    }
    if bytes.len() < 4 { Ok(None) } else { Err(Fault::malformed("a number is longer than four bytes")) }
}

#[inline]
pub fn write_number(out: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// How many bytes [`write_number`] writes.
#[inline]
pub fn number_bytes(number: usize) -> usize {
    (number | 1).ilog2() as usize / 7 + 1
}

/// The caller has checked that the length fits 16 bits.
#[inline]
pub fn write_binary(out: &mut Vec<u8>, bytes: &[u8]) {
    Writer(out).raw(&(bytes.len() as u16).to_be_bytes()).raw(bytes);
}

#[inline]
pub fn write_packet(out: &mut Vec<u8>, first_byte: u8, parts: &[&[u8]]) {
    out.push(first_byte);
    write_number(out, parts.iter().map(|part| part.len()).sum());
    parts.iter().for_each(|part| out.extend_from_slice(part));
}

/// Holds the start of a packet whose end has not arrived. It grows only with the bytes that have really come.
#[derive(Default)]
pub struct Splitter {
    partial: Vec<u8>,
}

impl Splitter {
    pub fn partial_bytes(&self) -> usize {
        self.partial.len()
    }

    /// Takes the next whole packet off the front of `input`. `None` means that `input` is used up.
    #[inline]
    pub fn next<'a>(&mut self, input: &mut &'a [u8], limit: usize) -> Result<Option<Cow<'a, [u8]>>> {
        if self.partial.is_empty()
            && let Some(packet) = packet_bytes(input, limit)?.and_then(|size| input.split_off(..size))
        {
            return Ok(Some(packet.into()));
        }
        loop {
            let missing = packet_bytes(&self.partial, limit)?.map_or(1, |size| size - self.partial.len());
            if missing == 0 {
                return Ok(Some(std::mem::take(&mut self.partial).into()));
            }
            if input.is_empty() {
                return Ok(None);
            }
            let (piece, rest) = input.split_at(missing.min(input.len()));
            self.partial.extend_from_slice(piece);
            *input = rest;
        }
    }
}

/// The size of the packet that starts with `bytes`, once its header is there.
#[inline]
fn packet_bytes(bytes: &[u8], limit: usize) -> Result<Option<usize>> {
    match number_in(bytes.get(1..).unwrap_or_default())?.map(|(rest, length)| 1 + length + rest) {
        Some(size) if size > limit => {
            Err(Fault::new(reason::TOO_LARGE, format!("a packet of {size} bytes is over the limit of {limit}")))
        }
        size => Ok(size),
    }
}
