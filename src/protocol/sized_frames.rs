//! Frames that start with a 32-bit size, as OpenWire's and AMQP's do: cutting a stream into them, and writing them.

use std::borrow::Cow;

use crate::message::wire::Writer;

const PREFIX_BYTES: usize = 4;
/// How far the buffer of a split frame may run ahead of the bytes that have really come.
const GROWTH_BYTES_MIN: usize = 256 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a frame of {size} bytes is over the limit of {limit}")]
pub struct Oversized {
    pub size: usize,
    pub limit: usize,
}

/// Holds the start of a frame whose end has not arrived.
#[derive(Debug, Default)]
pub struct Splitter {
    prefix: [u8; PREFIX_BYTES],
    prefix_length: usize,
    partial: Vec<u8>,
}

impl Splitter {
    pub fn partial_bytes(&self) -> usize {
        self.partial.len()
    }

    /// Takes the next frame's type and fields off the front of `input`. `None` means that `input` is used up.
    /// Of a frame over the limit it takes only the size.
    #[inline]
    pub fn next<'a>(&mut self, input: &mut &'a [u8], limit: usize) -> Result<Option<Cow<'a, [u8]>>, Oversized> {
        self.next_counting::<0>(input, limit)
    }

    /// As [`Self::next`], for a protocol whose sizes count this many bytes more than follow them.
    #[inline]
    pub fn next_counting<'a, const EXTRA: usize>(
        &mut self,
        input: &mut &'a [u8],
        limit: usize,
    ) -> Result<Option<Cow<'a, [u8]>>, Oversized> {
        if self.prefix_length == 0
            && let Some((prefix, rest)) = input.split_first_chunk()
            && let Ok(size) = size_within(*prefix, EXTRA, limit)
            && let Some((frame, rest)) = rest.split_at_checked(size)
        {
            *input = rest;
            return Ok(Some(Cow::Borrowed(frame)));
        }
        Ok(self.join(input, EXTRA, limit)?.map(Cow::Owned))
    }

    fn join(&mut self, input: &mut &[u8], extra: usize, limit: usize) -> Result<Option<Vec<u8>>, Oversized> {
        while self.prefix_length < PREFIX_BYTES {
            let Some(byte) = input.split_off_first() else { return Ok(None) };
            self.prefix[self.prefix_length] = *byte;
            self.prefix_length += 1;
        }
        let size = size_within(self.prefix, extra, limit).inspect_err(|_| *self = Self::default())?;
        let missing = size - self.partial.len();
        let (piece, rest) = input.split_at(missing.min(input.len()));
        *input = rest;
        if self.partial.capacity() - self.partial.len() < piece.len() {
            self.partial.reserve_exact(missing.min(GROWTH_BYTES_MIN.max(piece.len()).max(self.partial.len())));
        }
        self.partial.extend_from_slice(piece);
        if piece.len() < missing {
            return Ok(None);
        }
        self.prefix_length = 0;
        Ok(Some(std::mem::take(&mut self.partial)))
    }
}

#[inline]
fn size_within(prefix: [u8; PREFIX_BYTES], extra: usize, limit: usize) -> Result<usize, Oversized> {
    let size = u32::from_be_bytes(prefix) as usize;
    if size <= limit { Ok(size.saturating_sub(extra)) } else { Err(Oversized { size, limit }) }
}

/// Appends a frame around whatever `write` appends: a type and fields.
#[inline]
pub fn write_frame(out: &mut Vec<u8>, write: impl FnOnce(&mut Writer<'_>)) {
    let start = out.len();
    write(Writer(out).i32(0));
    let size = (out.len() - start - PREFIX_BYTES) as u32;
    out[start..start + PREFIX_BYTES].copy_from_slice(&size.to_be_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_come_out_whole_however_the_stream_is_cut() {
        let frames: Vec<Vec<u8>> = [0, 1, 3, 300, 7].map(|length| vec![length as u8; length]).into();
        let mut stream = Vec::new();
        frames.iter().for_each(|frame| write_frame(&mut stream, |writer| _ = writer.raw(frame)));

        for piece_length in 1..stream.len() {
            let (mut splitter, mut found) = (Splitter::default(), Vec::new());
            for mut piece in stream.chunks(piece_length) {
                while let Some(frame) = splitter.next(&mut piece, 300).unwrap() {
                    found.push(frame.into_owned());
                }
            }
            assert_eq!(found, frames, "pieces of {piece_length}");
        }
    }

    #[test]
    fn a_size_over_the_limit_is_refused_before_its_bytes_come() {
        let refusal = Splitter::default().next(&mut &[0xFF; 4][..], 100);
        assert_eq!(refusal, Err(Oversized { size: u32::MAX as usize, limit: 100 }));
    }
}
