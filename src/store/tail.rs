//! Finds where the log ends, and tells a write cut by a crash from damage.
//!
//! A batch is written only after the one before it is synced. So, after the last intact batch:
//!
//! | Further on there is                  | Meaning                 | Action                       |
//! |--------------------------------------|-------------------------|------------------------------|
//! | a header of a batch beyond the next  | synced data is hurt     | stop; report file and offset |
//! | an index file of the last segment    | a later segment is lost | stop; report that segment    |
//! | only the header of the next batch    | a write cut by a crash  | set it aside; continue       |
//! | nothing                              | the end of the log      | continue                     |
//!
//! Damage to the very last batch looks like a torn write. That is why an idle or closing log ends
//! with an empty batch, and why a torn batch is kept.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::StoreError;
use super::disk::{BLOCK_BYTES, Disk, FileName, Mapping};
use super::error::map;
use super::format::{FORMAT_VERSION, Header};
use super::reader::{Reader, Source};

/// The directory's files with their lengths.
pub(super) type Directory = BTreeMap<FileName, u64>;

/// The intact batches of the last segment that has any.
pub(super) struct Tail {
    pub last: Header,
    pub index: Vec<u8>,
}

impl Tail {
    pub fn length(&self) -> u64 {
        self.last.offset + self.last.batch_bytes()
    }

    fn read(mapping: Mapping, number: u64) -> Result<(Option<Self>, Mapping), StoreError> {
        let Some(first) = Header::decode(&mapping, 0, number, 0) else { return Ok((None, mapping)) };
        let mut reader = Reader::new(mapping, Source::Segment, first.salt, number);
        let (mut last, mut index) = (None, Vec::new());
        check_version(&first)?;
        while let Some(header) = reader.next_batch() {
            check_version(&header)?;
            let intact_bytes = index.len();
            reader.copy_batch_to(&mut index);
            if !reader.check_bodies(drop)? {
                index.truncate(intact_bytes);
                break;
            }
            last = Some(header);
        }
        Ok((last.map(|last| Self { last, index }), reader.into_mapping()))
    }
}

fn check_version(header: &Header) -> Result<(), StoreError> {
    match header.version {
        FORMAT_VERSION => Ok(()),
        version => Err(StoreError::UnknownFormat { file: FileName::Segment(header.segment), version }),
    }
}

/// The log's tail, unless the log is new, and the torn batch after it, if there is one.
pub(super) fn find(disk: &mut dyn Disk, directory: &Directory) -> Result<(Option<Tail>, Option<Bytes>), StoreError> {
    let mut tail = None;
    let mut ends = Vec::new();
    for &file in directory.keys().rev() {
        let FileName::Segment(number) = file else { continue };
        let mapping;
        (tail, mapping) = Tail::read(map(disk, file)?, number)?;
        ends.push((number, tail.as_ref().map_or(0, Tail::length), mapping));
        if tail.is_some() {
            break;
        }
    }

    let last = tail.as_ref().map(|tail| tail.last);
    let next_number = last.map_or(0, |last| last.number) + 1;
    let mut torn = None;
    for (number, end, mapping) in ends.iter().rev() {
        let headers = (*end as usize..mapping.len())
            .step_by(BLOCK_BYTES)
            .filter_map(|offset| Header::decode(mapping, offset, *number, offset as u64))
            .filter(|header| last.is_none_or(|last| last.salt == header.salt));
        for header in headers {
            if header.number > next_number {
                return Err(match &tail {
                    // After a gap in the numbers, the missing batches went with a segment that was reclaimed.
                    Some(tail) if header.offset == 0 && *number == tail.last.segment + 1 => {
                        StoreError::damaged(tail.last.segment, tail.length())
                    }
                    _ => StoreError::damaged(*number, *end),
                });
            }
            if header.number == next_number {
                let rest = &mapping[header.offset as usize..];
                torn = Some(Bytes::copy_from_slice(&rest[..rest.len().min(header.batch_bytes() as usize)]));
            }
        }
    }
    check_nothing_followed(directory, last.map(|last| last.segment))?;
    Ok((tail, torn))
}

/// Looks for files that are only made once a segment after `tail` has been synced.
fn check_nothing_followed(directory: &Directory, tail: Option<u64>) -> Result<(), StoreError> {
    let lost = directory.keys().rev().find_map(|&file| match file {
        FileName::Index(number) if Some(number) >= tail => Some(number.saturating_add(1)),
        FileName::Segment(2..) if tail.is_none() => Some(1),
        _ => None,
    });
    match lost.map(FileName::Segment) {
        Some(file) if directory.contains_key(&file) => Err(StoreError::Damaged { file, offset: 0 }),
        Some(file) => Err(StoreError::Missing { file }),
        None => Ok(()),
    }
}
