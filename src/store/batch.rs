//! The batch that is being filled.

use bytes::Bytes;

use super::disk::Pieces;
use super::format::{HEADER_BYTES, Header};

/// A body up to this long is copied, which is cheaper than sharing it.
const COPIED_BYTES_MAX: usize = 512;
/// The room for heads that outlives a batch.
const KEPT_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Batch {
    /// Short bodies, and the checksums of all.
    copied: Vec<u8>,
    /// Each long body, with the position in `copied` where it belongs.
    shared: Vec<(usize, Bytes)>,
    bodies_bytes: usize,
    bodies_checksum: u32,
    pub heads: Vec<u8>,
}

impl Batch {
    /// Its length so far, without padding.
    pub fn bytes(&self) -> usize {
        HEADER_BYTES + self.bodies_bytes + self.heads.len()
    }

    /// Adds a body and returns its offset in the batch.
    pub fn push_body(&mut self, body: &Bytes, checksum: u32) -> usize {
        let offset = HEADER_BYTES + self.bodies_bytes;
        if body.len() <= COPIED_BYTES_MAX {
            self.copied.extend_from_slice(body);
        } else {
            self.shared.push((self.copied.len(), body.clone()));
        }
        let trailer = checksum.to_le_bytes();
        self.copied.extend_from_slice(&trailer);
        self.bodies_bytes += body.len() + trailer.len();
        self.bodies_checksum = self.bodies_checksum.wrapping_add(checksum);
        offset
    }

    /// Completes `header`, adds the batch to its segment's `index`, and starts afresh.
    pub fn seal(&mut self, header: &mut Header, index: &mut Vec<u8>) -> Pieces {
        header.bodies_bytes = std::mem::take(&mut self.bodies_bytes) as u64;
        header.bodies_checksum = std::mem::take(&mut self.bodies_checksum);
        header.heads_bytes = self.heads.len() as u64;
        header.heads_checksum = crc32fast::hash(&self.heads);
        let encoded = header.encode();
        index.extend_from_slice(&encoded);
        index.extend_from_slice(&self.heads);

        // The heads and the header ride at the end of the same allocation.
        let mut copied = std::mem::take(&mut self.copied);
        copied.append(&mut self.heads);
        copied.extend_from_slice(&encoded);
        self.copied.reserve(copied.len().min(KEPT_BYTES));
        self.heads.shrink_to(KEPT_BYTES);
        let mut copied = Bytes::from(copied);
        let mut pieces = Vec::with_capacity(2 * self.shared.len() + 2);
        pieces.push(copied.split_off(copied.len() - HEADER_BYTES));
        let mut start = 0;
        for (position, body) in self.shared.drain(..) {
            pieces.extend([copied.slice(start..position), body]);
            start = position;
        }
        pieces.push(copied.slice(start..));
        Pieces::new(pieces, header.batch_bytes() as usize)
    }
}
