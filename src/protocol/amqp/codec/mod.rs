//! AMQP's type system, frames and performatives.
//!
//! Reading borrows from the input, allocates nothing for a length that it is told, and does not recurse: a list or a
//! map is only looked into by whoever asks for its items. That is why the codec is the broker's own. `serde_amqp`
//! decodes into a tree of owned values, and a broker reads a few fields of each message and passes the rest on.

pub mod code;
mod decode;
mod encode;
mod performative;
mod terminus;

pub use decode::{Item, Items, Malformed, Result};
pub use encode::Encoder;
pub use performative::{Attach, Disposition, Flow, Outcome, Performative, SettleMode, State, Transfer};
pub use terminus::{Target, Terminus};

pub const AMQP_HEADER: [u8; 8] = *b"AMQP\0\x01\0\0";
pub const SASL_HEADER: [u8; 8] = *b"AMQP\x03\x01\0\0";
/// Of a frame's header, this much is its size, which counts itself.
pub const SIZE_BYTES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    Amqp = 0,
    Sasl = 1,
}

pub struct Frame<'a> {
    pub layer: Layer,
    pub channel: u16,
    /// Empty in a keep-alive.
    pub body: &'a [u8],
}

impl<'a> Frame<'a> {
    /// Takes what follows the size.
    #[inline]
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let &[offset_words @ 2..=u8::MAX, layer @ 0..=1, high, low, ..] = bytes else {
            return Err(Malformed::FrameHeader);
        };
        let body = bytes.get(usize::from(offset_words) * 4 - SIZE_BYTES..).ok_or(Malformed::FrameHeader)?;
        let layer = if layer == 0 { Layer::Amqp } else { Layer::Sasl };
        Ok(Self { layer, channel: u16::from_be_bytes([high, low]), body })
    }

    /// Appends a frame around whatever `write` appends.
    #[inline]
    pub fn write(out: &mut Vec<u8>, layer: Layer, channel: u16, write: impl FnOnce(&mut Vec<u8>)) {
        let (start, [high, low]) = (out.len(), channel.to_be_bytes());
        out.extend_from_slice(&[0, 0, 0, 0, 2, layer as u8, high, low]);
        write(out);
        let size = (out.len() - start) as u32;
        out[start..start + SIZE_BYTES].copy_from_slice(&size.to_be_bytes());
    }
}

/// Appends a frame that holds one performative.
#[inline]
pub fn say(out: &mut Vec<u8>, channel: u16, descriptor: u64, fields: impl FnOnce(&mut Encoder<'_>)) {
    let layer = if descriptor >= code::SASL_MECHANISMS { Layer::Sasl } else { Layer::Amqp };
    Frame::write(out, layer, channel, |out| _ = Encoder::new(out).composite(descriptor, fields));
}
