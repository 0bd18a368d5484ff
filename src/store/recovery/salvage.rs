//! Verifies every byte of a log, and finds what can still be read of a damaged one.
//!
//! Each header names its own place, so reading can go on at the next block that holds one. A segment's
//! heads are also in its index file, so they are lost only in the tail, or if both copies are hurt.

use std::collections::BTreeSet;
use std::fmt;

use super::{Recovery, StoreError, list};
use crate::store::disk::{BLOCK_BYTES, Disk, FileName, Mapping};
use crate::store::error::map;
use crate::store::format::{HEADER_BYTES, Head, Header};
use crate::store::reader::{Reader, Source};
use crate::store::tail::{self, Tail};

/// What the verification of one shard found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    pub damage: Vec<Damage>,
    /// Whether the log ends in a write that a crash cut short, which is no damage.
    pub is_torn: bool,
    /// Index files that are missing or unsound, which is no damage either.
    pub stale_indexes: Vec<FileName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damage {
    pub file: FileName,
    pub offset: u64,
    pub harm: Harm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harm {
    /// One message's body, which may have been consumed long ago.
    Body,
    Padding,
    /// Batches that cannot be read, though the index file has their heads.
    Batches {
        bytes: u64,
    },
    /// Batches of which nothing is known.
    Records {
        bytes: u64,
    },
    /// The log went on in this file.
    End,
}

impl Findings {
    /// Whether sends, acknowledgements or declarations may be gone without a trace.
    pub fn has_lost_records(&self) -> bool {
        self.damage.iter().any(|damage| matches!(damage.harm, Harm::Records { .. } | Harm::End))
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} is damaged at offset {}: ", self.file, self.offset)?;
        match self.harm {
            Harm::Body => write!(formatter, "a message fails its checksum"),
            Harm::Padding => write!(formatter, "the padding of a batch is not zero"),
            Harm::Batches { bytes } => write!(formatter, "{bytes} bytes are unreadable, but the index lists them"),
            Harm::Records { bytes } => write!(formatter, "{bytes} bytes of records are unreadable"),
            Harm::End => write!(formatter, "the end of the log is missing"),
        }
    }
}

impl Recovery {
    /// Like [`Self::scan`], but it reads every byte and goes on past damage.
    pub(in crate::store) fn salvage(
        disk: &mut dyn Disk,
        progress: &mut dyn FnMut(u64),
    ) -> Result<(Self, Findings), StoreError> {
        let mut recovery = Self { directory: list(disk)?, skips_damage: true, ..Self::default() };
        let mut findings = Findings::default();
        let mut refusal = None;
        match tail::find(disk, &recovery.directory) {
            Ok((tail, torn)) => (recovery.tail, findings.is_torn) = (tail, torn.is_some()),
            Err(StoreError::Damaged { file, offset }) => refusal = Some(Damage { file, offset, harm: Harm::End }),
            Err(StoreError::Missing { file }) => refusal = Some(Damage { file, offset: 0, harm: Harm::End }),
            Err(error) => return Err(error),
        }
        if refusal.is_some() {
            recovery.tail = recovery.last_header(disk)?.map(|last| Tail { last, index: Vec::new() });
        }
        if recovery.tail.is_some() {
            if !recovery.read_inventory(disk)? {
                recovery.guess_inventory(disk)?;
            }
            recovery.gather_parts(disk)?;
            recovery.verify(disk, &mut findings, progress)?;
        }
        let is_new = |refusal: &Damage| findings.damage.iter().all(|damage| damage.file != refusal.file);
        findings.damage.extend(refusal.filter(is_new));
        Ok((recovery, findings))
    }

    /// A missing file reads as an empty one.
    pub(super) fn map_segment(&self, disk: &mut dyn Disk, number: u64) -> Result<Mapping, StoreError> {
        let file = FileName::Segment(number);
        if self.directory.contains_key(&file) { map(disk, file) } else { Ok(Box::new(Vec::new())) }
    }

    fn segment_files(&self) -> Vec<u64> {
        let number = |file: &FileName| if let FileName::Segment(number) = *file { Some(number) } else { None };
        self.directory.keys().filter_map(number).collect()
    }

    /// The latest header anywhere. Only a segment's first header is trusted for the salt, while there is one.
    fn last_header(&self, disk: &mut dyn Disk) -> Result<Option<Header>, StoreError> {
        let (mut salt, mut latest) = (None, None::<Header>);
        for number in self.segment_files() {
            let mapping = self.map_segment(disk, number)?;
            salt = salt.or(Header::decode(&mapping, 0, number, 0).map(|first| first.salt));
        }
        for number in self.segment_files() {
            for header in headers(&self.map_segment(disk, number)?, number) {
                let is_later =
                    latest.is_none_or(|latest| (header.number, header.epoch) > (latest.number, latest.epoch));
                if *salt.get_or_insert(header.salt) == header.salt && is_later {
                    latest = Some(header);
                }
            }
        }
        Ok(latest)
    }

    /// Stands in for the tail's first batch: each lower file counts, unless some segment says it was reclaimed.
    fn guess_inventory(&mut self, disk: &mut dyn Disk) -> Result<(), StoreError> {
        let last = self.tail().last;
        for number in self.segment_files().into_iter().filter(|&number| number < last.segment) {
            let mapping = self.map_segment(disk, number)?;
            let end = headers(&mapping, number).filter(|header| header.salt == last.salt).last();
            self.segments.extend(end.map(|end| (number, end.offset + end.batch_bytes())));
        }
        let mut reclaimed = BTreeSet::new();
        for (number, length) in self.segments.clone() {
            self.open(disk, number)?.visit(length, |head, _| match head {
                Head::Reclaimed { segment } if segment < number => _ = reclaimed.insert(segment),
                Head::Aborted { segment, part } => _ = self.aborted.insert((segment, part)),
                _ => {}
            })?;
        }
        self.segments.retain(|number, _| !reclaimed.contains(number));
        Ok(())
    }

    fn verify(
        &self,
        disk: &mut dyn Disk,
        findings: &mut Findings,
        progress: &mut dyn FnMut(u64),
    ) -> Result<(), StoreError> {
        let last = self.tail().last;
        // A crash can tear a batch in its padding alone, so only a later batch of the same run vouches for that.
        let mut doubted_padding: Option<(u32, Damage)> = None;
        for (&number, &length) in &self.segments {
            let file = FileName::Segment(number);
            let has_index = self.sound_index(disk, number).is_some();
            if !has_index && number != last.segment {
                findings.stale_indexes.push(FileName::Index(number));
            }
            let mut reader = Reader::new(self.map_segment(disk, number)?, Source::Segment, last.salt, number);
            while reader.offset < length {
                let offset = reader.offset;
                let Some(header) = reader.next_batch() else {
                    let bytes = reader.skip_damage(length) - offset;
                    let harm = if has_index { Harm::Batches { bytes } } else { Harm::Records { bytes } };
                    findings.damage.push(Damage { file, offset, harm });
                    continue;
                };
                let vouched = doubted_padding.take().filter(|&(epoch, _)| epoch == header.epoch);
                findings.damage.extend(vouched.map(|(_, damage)| damage));
                let mut note = |offset| findings.damage.push(Damage { file, offset, harm: Harm::Body });
                reader.check_bodies(&mut note)?;
                let padding = offset + HEADER_BYTES as u64 + header.bodies_bytes + header.heads_bytes;
                let changed = (padding..reader.offset).zip(&reader.bytes()[padding as usize..]).find(|it| *it.1 != 0);
                let changed = changed.map(|(offset, _)| offset);
                doubted_padding = changed.map(|offset| (header.epoch, Damage { file, offset, harm: Harm::Padding }));
                if number != last.segment && (reader.bytes().len() as u64) < reader.offset {
                    findings.damage.push(Damage { file, offset: reader.bytes().len() as u64, harm: Harm::Padding });
                }
            }
            progress(reader.bytes().len() as u64);
        }
        Ok(())
    }
}

/// Every header that names its own place in a segment.
fn headers(segment: &[u8], number: u64) -> impl Iterator<Item = Header> {
    (0..segment.len()).step_by(BLOCK_BYTES).filter_map(move |at| Header::decode(segment, at, number, at as u64))
}
