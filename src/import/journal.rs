//! A journal: numbered files of batches, each a checksummed run of records.
//!
//! | A batch that is not intact                      | Meaning               | Action                       |
//! |-------------------------------------------------|-----------------------|------------------------------|
//! | has a batch after it, or ActiveMQ stopped well  | damage                | stop; name file and offset   |
//! | is the last, after a crash                      | a write was cut short | say so; it was not confirmed |

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use memchr::memmem;

use super::{Fault, ImportError, Result, unreadable};
use crate::message::wire::Reader;

/// A batch opens with a record of 28 bytes and type 2, which goes on with the batch's length and checksum.
const BATCH_START: &[u8] = b"\0\0\0\x1c\x02WRITE BATCH";
const END_MARK: &[u8] = b"-qMa4";
/// A record's length, which includes this header, and its type.
const RECORD_HEADER_BYTES: usize = 5;

/// Where a record starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: u32,
    pub offset: u32,
}

pub struct Journal {
    directory: PathBuf,
    files: BTreeSet<u32>,
}

impl Journal {
    pub fn open(directory: &Path) -> Result<Self> {
        let mut files = BTreeSet::new();
        for entry in fs::read_dir(directory).map_err(unreadable(directory))? {
            let name = entry.map_err(unreadable(directory))?.file_name();
            let number = || name.to_str()?.strip_prefix("db-")?.strip_suffix(".log")?.parse::<u32>().ok();
            files.extend(number());
        }
        if files.is_empty() {
            return Err(ImportError::NoJournal(directory.to_owned()));
        }
        Ok(Self { directory: directory.to_owned(), files })
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn file_count(&self) -> u64 {
        self.files.len() as u64
    }

    fn path(&self, file: u32) -> PathBuf {
        self.directory.join(format!("db-{file}.log"))
    }

    pub fn expect_file(&self, place: Place) -> Result<()> {
        if self.files.contains(&place.file) { Ok(()) } else { Err(ImportError::Missing(self.path(place.file))) }
    }

    pub fn damaged(&self, place: Place) -> impl Fn(Fault) -> ImportError {
        move |fault| ImportError::Damaged { file: self.path(place.file), offset: place.offset.into(), fault }
    }

    /// Hands over every record in order, and returns where the last batch ends.
    pub fn scan(
        &self,
        is_clean: bool,
        notes: &mut Vec<String>,
        file_done: &dyn Fn(),
        mut apply: impl FnMut(Place, Bytes) -> Result<(), Fault>,
    ) -> Result<Place> {
        let (mut end, mut torn) = (Place::default(), None);
        for &file in &self.files {
            let content = Bytes::from(fs::read(self.path(file)).map_err(unreadable(&self.path(file)))?);
            let place = |rest: &[u8]| Place { file, offset: (rest.as_ptr().addr() - content.as_ptr().addr()) as u32 };
            let mut rest = &content[..];
            let fault = loop {
                let Batch { mut records, after } = match split_batch(rest) {
                    Ok(Some(batch)) => batch,
                    Ok(None) => break None,
                    Err(fault) => break Some(fault),
                };
                if let Some((place, fault)) = torn {
                    return Err(self.damaged(place)(fault));
                }
                while !records.is_empty() {
                    let start = place(records);
                    let record = take_record(&mut records).map_err(self.damaged(start))?;
                    apply(start, content.slice_ref(record)).map_err(self.damaged(start))?;
                }
                (rest, end) = (after, place(after));
            };
            if memmem::find(rest.get(1..).unwrap_or_default(), BATCH_START).is_some() {
                return Err(self.damaged(place(rest))(fault.unwrap_or(Fault::Layout("a batch is blank"))));
            }
            torn = torn.or(fault.map(|fault| (place(rest), fault)));
            file_done();
        }
        match torn {
            Some((place, fault)) if is_clean => return Err(self.damaged(place)(fault)),
            Some((Place { file, offset }, _)) => notes.push(format!(
                "{:?} ends at offset {offset} in a write that a crash cut short, which is left out.",
                self.path(file)
            )),
            None => {}
        }
        Ok(end)
    }

    pub fn records(&self) -> Records<'_> {
        Records { journal: self, open: None }
    }
}

struct Batch<'a> {
    records: &'a [u8],
    after: &'a [u8],
}

/// The first batch, or `None` where nothing more was written.
fn split_batch(bytes: &[u8]) -> Result<Option<Batch<'_>>, Fault> {
    let Some(header) = bytes.strip_prefix(BATCH_START) else {
        let is_end = bytes.starts_with(END_MARK) || bytes.iter().take(BATCH_START.len()).all(|&byte| byte == 0);
        return if is_end { Ok(None) } else { Err(Fault::Layout("no batch starts here")) };
    };
    let mut reader = Reader::new(header);
    let mut read = || {
        let (length, checksum) = (reader.i32()?, reader.i64()?);
        reader.take(length as u32 as usize).map(|records| (records, checksum))
    };
    let (records, checksum) = read().map_err(|_| Fault::Layout("the file ends inside a batch"))?;
    // Zero stands for no checksum, which was the default before ActiveMQ 5.9.
    if checksum != 0 && checksum != i64::from(simd_adler32::adler32(&records)) {
        return Err(Fault::Layout("a batch fails its checksum"));
    }
    Ok(Some(Batch { records, after: reader.rest() }))
}

fn take_record<'a>(records: &mut &'a [u8]) -> Result<&'a [u8], Fault> {
    let length = Reader::new(records).i32()? as u32 as usize;
    let record = records.split_off(..length).and_then(|record| record.get(RECORD_HEADER_BYTES..));
    record.ok_or(Fault::Layout("a record does not fit its batch"))
}

/// Reads single records, fastest in the order in which they were written.
pub struct Records<'a> {
    journal: &'a Journal,
    /// With the place that it is at.
    open: Option<(Place, BufReader<File>)>,
}

impl Records<'_> {
    pub fn read<T>(&mut self, place: Place, decode: impl FnOnce(Bytes) -> Result<T, Fault>) -> Result<T> {
        self.journal.expect_file(place)?;
        let record = match self.read_bytes(place) {
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Err(Fault::Layout("the file ends too early")),
            read => Ok(read.map_err(|cause| unreadable(&self.journal.path(place.file))(cause))?),
        };
        record.and_then(decode).map_err(self.journal.damaged(place))
    }

    fn read_bytes(&mut self, place: Place) -> io::Result<Bytes> {
        let (at, mut file) = match self.open.take().filter(|(at, _)| at.file == place.file) {
            Some((at, file)) => (at.offset, file),
            None => (0, BufReader::new(File::open(self.journal.path(place.file))?)),
        };
        file.seek_relative(i64::from(place.offset) - i64::from(at))?;
        let mut header = [0; RECORD_HEADER_BYTES];
        file.read_exact(&mut header)?;
        let [length @ .., _type] = header;
        let rest_bytes = (u32::from_be_bytes(length) as usize).saturating_sub(RECORD_HEADER_BYTES);
        // The length is not checked yet, so beyond this the buffer grows only with what the file holds.
        let mut record = Vec::with_capacity(rest_bytes.min(1 << 20));
        if file.by_ref().take(rest_bytes as u64).read_to_end(&mut record)? < rest_bytes {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let offset = u32::try_from(place.offset as usize + RECORD_HEADER_BYTES + rest_bytes);
        self.open = offset.ok().map(|offset| (Place { offset, ..place }, file));
        Ok(record.into())
    }
}
