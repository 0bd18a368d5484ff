//! Reads one segment's batches, from the segment itself or from its index file.

use std::ops::Range;

use super::StoreError;
use super::disk::{BLOCK_BYTES, Mapping};
use super::format::{HEADER_BYTES, Head, Header, TRAILER_BYTES, checked_body};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Segment,
    /// The same headers and heads, without bodies or padding.
    Index,
}

pub(super) struct Reader {
    mapping: Mapping,
    source: Source,
    salt: u64,
    segment: u64,
    /// Where the next batch starts in the segment.
    pub offset: u64,
    /// The current batch, with the heads and bodies that are still to come.
    pub header: Header,
    heads: Range<usize>,
    bodies: Range<u64>,
    numbers: Vec<u64>,
    /// Whether a visit goes on past batches that it cannot read.
    pub skips_damage: bool,
}

impl Reader {
    pub fn new(mapping: Mapping, source: Source, salt: u64, segment: u64) -> Self {
        let (header, heads, bodies, numbers) = Default::default();
        Self { mapping, source, salt, segment, offset: 0, header, heads, bodies, numbers, skips_damage: false }
    }

    pub fn source(&self) -> Source {
        self.source
    }

    pub fn bytes(&self) -> &[u8] {
        &self.mapping
    }

    pub fn into_mapping(self) -> Mapping {
        self.mapping
    }

    /// Moves to the next batch, if its header and heads are intact.
    pub fn next_batch(&mut self) -> Option<Header> {
        let position = if self.source == Source::Index { self.heads.end } else { self.offset as usize };
        let header = Header::decode(&self.mapping, position, self.segment, self.offset)?;
        let skipped_bytes = if self.source == Source::Index { 0 } else { header.bodies_bytes as usize };
        let start = position + HEADER_BYTES + skipped_bytes;
        let heads = start..start + header.heads_bytes as usize;
        if header.salt != self.salt || crc32fast::hash(self.mapping.get(heads.clone())?) != header.heads_checksum {
            return None;
        }
        let bodies_start = self.offset + HEADER_BYTES as u64;
        (self.header, self.heads, self.bodies) = (header, heads, bodies_start..bodies_start + header.bodies_bytes);
        self.offset += header.batch_bytes();
        Some(header)
    }

    /// Moves on in a segment to the next block that starts with a header, or else to `length`. Returns where it is.
    pub fn skip_damage(&mut self, length: u64) -> u64 {
        let mut blocks = (self.offset..length.min(self.mapping.len() as u64)).step_by(BLOCK_BYTES).skip(1);
        let header_at = |offset: u64| Header::decode(&self.mapping, offset as usize, self.segment, offset);
        let found = blocks.find(|&offset| header_at(offset).is_some_and(|header| header.salt == self.salt));
        self.offset = found.unwrap_or(length);
        self.offset
    }

    /// The current batch's next head and, for a put, the offset of its body.
    #[inline]
    pub fn next_head(&mut self) -> Result<Option<(Head<'_>, u64)>, StoreError> {
        if self.heads.is_empty() {
            return Ok(None);
        }
        let damaged = || StoreError::damaged(self.segment, self.header.offset);
        let mut input = &self.mapping[self.heads.clone()];
        let head = Head::decode(&mut input, &mut self.numbers).ok_or_else(damaged)?;
        self.heads.start = self.heads.end - input.len();
        let offset = self.bodies.start;
        if let Head::Put(put) = head {
            self.bodies.start += u64::from(put.size) + TRAILER_BYTES as u64;
            if self.bodies.start > self.bodies.end || put.seq >= self.header.next_seq {
                return Err(damaged());
            }
        }
        Ok(Some((head, offset)))
    }

    /// Visits every head in the segment's first `length` bytes.
    pub fn visit(&mut self, length: u64, mut visit: impl FnMut(Head<'_>, u64)) -> Result<(), StoreError> {
        while self.offset < length {
            match self.next_batch() {
                Some(_) => {}
                None if self.skips_damage => _ = self.skip_damage(length),
                None => return Err(StoreError::damaged(self.segment, self.offset)),
            }
            while let Some((head, offset)) = self.next_head()? {
                visit(head, offset);
            }
        }
        Ok(())
    }

    /// Adds the batch that was just entered to an index file's content.
    pub fn copy_batch_to(&self, index: &mut Vec<u8>) {
        index.extend_from_slice(&self.header.encode());
        index.extend_from_slice(&self.mapping[self.heads.clone()]);
    }

    /// Reads through the batch that was just entered, and says whether all its bodies are intact. `on_damage` hears
    /// the offset of each that is not.
    pub fn check_bodies(&mut self, mut on_damage: impl FnMut(u64)) -> Result<bool, StoreError> {
        let (mut sum, mut is_intact) = (0u32, true);
        while let Some((head, offset)) = self.next_head()? {
            let Head::Put(put) = head else { continue };
            let (seq, size) = (put.seq, put.size);
            match checked_body(&self.mapping, offset as usize, size, self.segment, seq) {
                Some((_, checksum)) => sum = sum.wrapping_add(checksum),
                None => {
                    is_intact = false;
                    on_damage(offset);
                }
            }
        }
        Ok(is_intact && sum == self.header.bodies_checksum)
    }
}
