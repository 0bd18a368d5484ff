//! Reads one segment's batches, from the segment itself or from its index file.

use std::ops::Range;

use super::StoreError;
use super::disk::Mapping;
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
}

impl Reader {
    pub fn new(mapping: Mapping, source: Source, salt: u64, segment: u64) -> Self {
        let (header, heads, bodies, numbers) = Default::default();
        Self { mapping, source, salt, segment, offset: 0, header, heads, bodies, numbers }
    }

    pub fn source(&self) -> Source {
        self.source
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
            self.next_batch().ok_or(StoreError::damaged(self.segment, self.offset))?;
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

    /// Reads through the batch that was just entered, and says whether all its bodies are intact.
    pub fn check_bodies(&mut self) -> Result<bool, StoreError> {
        let mut sum = 0u32;
        while let Some((head, offset)) = self.next_head()? {
            let Head::Put(put) = head else { continue };
            let (seq, size) = (put.seq, put.size);
            let Some((_, checksum)) = checked_body(&self.mapping, offset as usize, size, self.segment, seq) else {
                return Ok(false);
            };
            sum = sum.wrapping_add(checksum);
        }
        Ok(sum == self.header.bodies_checksum)
    }
}
