//! The bytes of the log, as `storage-format.md` lays them out.

use bytes::{Buf, BufMut};

use super::disk::BLOCK_BYTES;
use super::entry::Entry;
use super::{Origin, Seq, ShardSet, UnitId};

/// The version of `storage-format.md` that this build reads and writes.
pub const FORMAT_VERSION: u32 = 1;
const MAGIC: [u8; 4] = *b"RMQB";
pub const HEADER_BYTES: usize = 96;
/// The checksum after each body.
pub const TRAILER_BYTES: usize = 4;
/// The `since` of a removal that is logged for the first time.
pub const OWN_SEGMENT: u64 = 0;
/// No sound log counts this far, so counting on from a lower number cannot overflow.
const SEQ_END: Seq = 1 << 63;

pub fn round_up_to_block(bytes: u64) -> u64 {
    bytes.next_multiple_of(BLOCK_BYTES as u64)
}

/// The start of a batch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Header {
    pub version: u32,
    pub epoch: u32,
    /// Random and the same throughout a log, so that no message can pass for a header.
    pub salt: u64,
    pub segment: u64,
    pub offset: u64,
    /// Every batch with a lower number was synced before this one was written.
    pub number: u64,
    pub next_seq: Seq,
    pub settled_below: Seq,
    pub released_below: Seq,
    pub bodies_bytes: u64,
    pub heads_bytes: u64,
    pub heads_checksum: u32,
    /// The sum of the bodies' checksums, which tells them from those of a torn batch in this place.
    pub bodies_checksum: u32,
}

impl Header {
    pub fn encode(&self) -> [u8; HEADER_BYTES] {
        let mut bytes = [0; HEADER_BYTES];
        let mut fields = &mut bytes[8..];
        fields.put_u32_le(self.version);
        fields.put_u32_le(self.epoch);
        let place = [self.salt, self.segment, self.offset, self.number];
        let content = [self.next_seq, self.settled_below, self.released_below, self.bodies_bytes, self.heads_bytes];
        place.into_iter().chain(content).for_each(|field| fields.put_u64_le(field));
        fields.put_u32_le(self.heads_checksum);
        fields.put_u32_le(self.bodies_checksum);
        let checksum = crc32fast::hash(&bytes[8..]);
        bytes[..4].copy_from_slice(&MAGIC);
        bytes[4..8].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }

    /// The header at `position` of `source`, if it is intact and names this place in the log.
    pub fn decode(source: &[u8], position: usize, segment: u64, offset: u64) -> Option<Self> {
        let mut fields = source.get(position..)?.get(..HEADER_BYTES)?.strip_prefix(&MAGIC)?;
        if fields.get_u32_le() != crc32fast::hash(fields) {
            return None;
        }
        let header = Self {
            version: fields.get_u32_le(),
            epoch: fields.get_u32_le(),
            salt: fields.get_u64_le(),
            segment: fields.get_u64_le(),
            offset: fields.get_u64_le(),
            number: fields.get_u64_le(),
            next_seq: fields.get_u64_le(),
            settled_below: fields.get_u64_le(),
            released_below: fields.get_u64_le(),
            bodies_bytes: fields.get_u64_le(),
            heads_bytes: fields.get_u64_le(),
            heads_checksum: fields.get_u32_le(),
            bodies_checksum: fields.get_u32_le(),
        };
        // With these bounds no sum of the fields overflows.
        let is_plausible = (header.bodies_bytes | header.heads_bytes) >> 36 == 0
            && header.number.max(header.next_seq) < SEQ_END
            && header.epoch < u32::MAX;
        (is_plausible && header.segment == segment && header.offset == offset).then_some(header)
    }

    /// The whole batch's length, with its padding.
    pub fn batch_bytes(&self) -> u64 {
        round_up_to_block(HEADER_BYTES as u64 + self.bodies_bytes + self.heads_bytes)
    }
}

/// Depends on the place, so that stale bytes in a reused file fail it.
pub fn body_checksum(segment: u64, seq: Seq, body: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial((segment as u32).rotate_left(16) ^ seq as u32);
    hasher.update(body);
    hasher.finalize()
}

/// The body of `size` bytes at `position` of `source` and its checksum, if that holds.
pub fn checked_body(source: &[u8], position: usize, size: u32, segment: u64, seq: Seq) -> Option<(&[u8], u32)> {
    let (body, rest) = source.get(position..)?.split_at_checked(size as usize)?;
    let checksum = u32::from_le_bytes(*rest.first_chunk()?);
    (checksum == body_checksum(segment, seq, body)).then_some((body, checksum))
}

/// The head that goes with a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PutHead<'a> {
    pub seq: Seq,
    pub size: u32,
    /// A body that is not persistent was spilled to save memory, and recovery drops it.
    pub persistent: bool,
    pub priority: u8,
    pub due_ms: u64,
    pub redeliveries: u16,
    pub origin: Option<Origin>,
    pub lists: &'a [Seq],
}

impl<'a> PutHead<'a> {
    pub fn of(entry: &Entry, lists: &'a [Seq], origin: Option<Origin>) -> Self {
        let (seq, size, persistent) = (entry.seq(), entry.size(), entry.is_persistent());
        let (priority, due_ms, redeliveries) = (entry.priority(), entry.due_ms(), entry.redeliveries());
        Self { seq, size, persistent, priority, due_ms, redeliveries, origin, lists }
    }
}

/// One record. In a removal, `since` is the newest segment that can hold what it removes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Head<'a> {
    Put(PutHead<'a>),
    Drop {
        list: Seq,
        first: Seq,
        last: Seq,
        since: u64,
    },
    Declare {
        list: Seq,
        descriptor: &'a [u8],
    },
    Forget {
        list: Seq,
        since: u64,
    },
    Count {
        list: Seq,
        seq: Seq,
        redeliveries: u16,
    },
    Mark {
        list: Seq,
        below: Seq,
    },
    Seen {
        producer: u64,
        ranges: &'a [[u64; 2]],
    },
    Part {
        seq: Seq,
        unit: UnitId,
        shards: ShardSet,
    },
    PartEnd,
    Aborted {
        segment: u64,
        part: Seq,
    },
    Committed {
        unit: UnitId,
    },
    /// The number and length of each earlier segment.
    Inventory {
        segments: &'a [[u64; 2]],
    },
    Reclaimed {
        segment: u64,
    },
}

const PUT: u8 = 1;
const DROP: u8 = 2;
const DECLARE: u8 = 3;
const FORGET: u8 = 4;
const COUNT: u8 = 5;
const MARK: u8 = 6;
const SEEN: u8 = 7;
const PART: u8 = 8;
const PART_END: u8 = 9;
const ABORTED: u8 = 10;
const COMMITTED: u8 = 11;
const INVENTORY: u8 = 12;
const RECLAIMED: u8 = 13;

const PRIORITY_MASK: u8 = 0x0f;
const PERSISTENT: u8 = 0x10;
const HAS_ORIGIN: u8 = 0x20;

impl<'a> Head<'a> {
    pub fn encode(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Put(put) => {
                put_tagged(out, PUT, [put.seq, put.size.into(), put.due_ms, put.redeliveries.into()]);
                let persistent = if put.persistent { PERSISTENT } else { 0 };
                out.push(put.priority | persistent | put.origin.map_or(0, |_| HAS_ORIGIN));
                if let Some(origin) = put.origin {
                    out.put_u64_le(origin.producer);
                    put_number(out, origin.sequence);
                }
                put_numbers(out, put.lists);
            }
            Self::Drop { list, first, last, since } => put_tagged(out, DROP, [list, first, last - first, since]),
            Self::Declare { list, descriptor } => {
                put_tagged(out, DECLARE, [list, descriptor.len() as u64]);
                out.extend_from_slice(descriptor);
            }
            Self::Forget { list, since } => put_tagged(out, FORGET, [list, since]),
            Self::Count { list, seq, redeliveries } => put_tagged(out, COUNT, [list, seq, redeliveries.into()]),
            Self::Mark { list, below } => put_tagged(out, MARK, [list, below]),
            Self::Seen { producer, ranges } => {
                out.push(SEEN);
                out.put_u64_le(producer);
                put_numbers(out, ranges.as_flattened());
            }
            Self::Part { seq, unit, shards } => {
                let (low, high) = (shards.0 as u64, (shards.0 >> 64) as u64);
                put_tagged(out, PART, [seq, unit.epoch.into(), unit.core.into(), unit.number, low, high]);
            }
            Self::PartEnd => out.push(PART_END),
            Self::Aborted { segment, part } => put_tagged(out, ABORTED, [segment, part]),
            Self::Committed { unit } => put_tagged(out, COMMITTED, [unit.epoch.into(), unit.core.into(), unit.number]),
            Self::Inventory { segments } => {
                out.push(INVENTORY);
                put_numbers(out, segments.as_flattened());
            }
            Self::Reclaimed { segment } => put_tagged(out, RECLAIMED, [segment]),
        }
    }

    /// Takes one head off the front of `input`. Its list of numbers, if any, goes into `numbers`.
    #[inline]
    pub fn decode(input: &mut &'a [u8], numbers: &'a mut Vec<u64>) -> Option<Self> {
        Some(match input.try_get_u8().ok()? {
            PUT => {
                let (seq, size, due_ms, redeliveries) = (take(input)?, take(input)?, take(input)?, take(input)?);
                let flags = input.try_get_u8().ok()?;
                let origin = match flags & HAS_ORIGIN {
                    0 => None,
                    _ => Some(Origin { producer: input.try_get_u64_le().ok()?, sequence: take(input)? }),
                };
                let (persistent, priority) = (flags & PERSISTENT != 0, flags & PRIORITY_MASK);
                let lists = take_numbers(input, numbers)?;
                Self::Put(PutHead { seq, size, persistent, priority, due_ms, redeliveries, origin, lists })
            }
            DROP => {
                let (list, first): (Seq, Seq) = (take(input)?, take(input)?);
                let last = first.checked_add(take(input)?).filter(|&last| last < SEQ_END)?;
                Self::Drop { list, first, last, since: take(input)? }
            }
            DECLARE => {
                let (list, length): (Seq, usize) = (take(input)?, take(input)?);
                Self::Declare { list, descriptor: input.split_off(..length)? }
            }
            FORGET => Self::Forget { list: take(input)?, since: take(input)? },
            COUNT => Self::Count { list: take(input)?, seq: take(input)?, redeliveries: take(input)? },
            MARK => Self::Mark { list: take(input)?, below: take(input).filter(|&below| below < SEQ_END)? },
            SEEN => Self::Seen { producer: input.try_get_u64_le().ok()?, ranges: take_pairs(input, numbers)? },
            PART => {
                let (seq, unit) = (take(input)?, take_unit(input)?);
                let (low, high): (u128, u128) = (take(input)?, take(input)?);
                Self::Part { seq, unit, shards: ShardSet(high << 64 | low) }
            }
            PART_END => Self::PartEnd,
            ABORTED => Self::Aborted { segment: take(input)?, part: take(input)? },
            COMMITTED => Self::Committed { unit: take_unit(input)? },
            INVENTORY => Self::Inventory { segments: take_pairs(input, numbers)? },
            RECLAIMED => Self::Reclaimed { segment: take(input)? },
            _ => return None,
        })
    }
}

/// Unsigned LEB128.
fn put_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn put_tagged<const N: usize>(out: &mut Vec<u8>, tag: u8, fields: [u64; N]) {
    out.push(tag);
    fields.into_iter().for_each(|field| put_number(out, field));
}

fn put_numbers(out: &mut Vec<u8>, numbers: &[u64]) {
    put_number(out, numbers.len() as u64);
    numbers.iter().for_each(|&number| put_number(out, number));
}

#[inline]
fn take<T: TryFrom<u64>>(input: &mut &[u8]) -> Option<T> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return number.try_into().ok();
        }
    }
    None
}

fn take_unit(input: &mut &[u8]) -> Option<UnitId> {
    Some(UnitId { epoch: take(input)?, core: take(input)?, number: take(input)? })
}

#[inline]
fn take_numbers<'a>(input: &mut &[u8], numbers: &'a mut Vec<u64>) -> Option<&'a [u64]> {
    numbers.clear();
    for _ in 0..take::<u64>(input)? {
        numbers.push(take(input)?);
    }
    Some(numbers)
}

fn take_pairs<'a>(input: &mut &[u8], numbers: &'a mut Vec<u64>) -> Option<&'a [[u64; 2]]> {
    let (pairs, rest) = take_numbers(input, numbers)?.as_chunks();
    rest.is_empty().then_some(pairs)
}

#[cfg(test)]
mod tests;
