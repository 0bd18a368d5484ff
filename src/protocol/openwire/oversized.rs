//! Skips a frame that is over the limit, keeping only enough of it to refuse the send.
//!
//! A Java client checks the limit itself, and then fails only that send. But it checks only under tight encoding,
//! which ringmq turns off. So for such a client the broker does the same, and the connection lives on.

use super::command::{self, Header, TransactionId};
use crate::message::schema::code;
use crate::message::wire::{Reader, Result};
use crate::message::{ProducerId, WireError};
use crate::protocol::sized_frames::Oversized;

/// Three strings and an XID, each as long as it can be.
const HEAD_BYTES: usize = 256 << 10;

pub(super) struct Skip {
    pub cause: Oversized,
    head: Vec<u8>,
    left: usize,
}

impl Skip {
    /// The frame's size has been read, and its type comes next.
    pub fn new(cause: Oversized) -> Self {
        Self { cause, head: Vec::new(), left: cause.size }
    }

    /// Takes the frame's bytes off the front of `input`, and returns whether that was the last of them.
    pub fn take(&mut self, input: &mut &[u8]) -> bool {
        let (piece, rest) = input.split_at(self.left.min(input.len()));
        self.head.extend_from_slice(&piece[..piece.len().min(HEAD_BYTES - self.head.len())]);
        (*input, self.left) = (rest, self.left - piece.len());
        self.left == 0
    }

    /// Only a message can be refused alone.
    pub fn send(&self) -> Result<(Header, ProducerId<'_>, Option<TransactionId<'_>>)> {
        let reader = &mut Reader::new(&self.head);
        let (kind, header) = command::read_header(reader)?;
        if !(code::MESSAGE..=code::BLOB_MESSAGE).contains(&kind) {
            return Err(WireError::UnexpectedType(kind));
        }
        let (producer, _destination) = (ProducerId::read(reader)?.unwrap_or_default(), reader.destination()?);
        Ok((header, producer, TransactionId::read(reader)?))
    }
}
