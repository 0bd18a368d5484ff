//! The store's only way to the outside: a handful of operations on the files of one directory.
//!
//! The store orders its own work. It never renames or removes a file while an operation on that
//! file is under way, and never has two writes to the same bytes in flight.

use std::{fmt, io, ops::Deref};

use bytes::Bytes;

/// [`Operation::Read`] and [`Operation::Write`] keep to multiples of this, as direct I/O demands.
pub const BLOCK_BYTES: usize = 4096;

/// One shard's directory.
pub trait Disk {
    /// Runs `operation` and blocks until it is done. For start-up and offline tools.
    fn perform(&mut self, operation: Operation) -> io::Result<Outcome>;

    /// Starts `operation`. Its [`Completion`] goes to the store later, in any order.
    fn submit(&mut self, token: Token, operation: Operation);
}

impl<D: Disk + ?Sized> Disk for &mut D {
    fn perform(&mut self, operation: Operation) -> io::Result<Outcome> {
        (**self).perform(operation)
    }

    fn submit(&mut self, token: Token, operation: Operation) {
        (**self).submit(token, operation);
    }
}

/// The store's own number for a submitted operation.
pub type Token = u64;

/// The end of a submitted operation.
pub struct Completion {
    pub token: Token,
    /// A full disk is [`io::ErrorKind::StorageFull`] or [`io::ErrorKind::QuotaExceeded`].
    pub result: io::Result<Outcome>,
}

/// Something to do to the directory. Each yields [`Outcome::Done`] unless it says otherwise.
///
/// A file's creation, renaming or removal is durable only after [`Operation::SyncDirectory`].
#[derive(Debug)]
pub enum Operation {
    /// Yields [`Outcome::Files`]: every file whose name [`FileName::parse`] accepts.
    List,
    /// Yields [`Outcome::Mapped`]: the whole file, which may be empty.
    Map(FileName),
    /// Yields [`Outcome::Read`]: `length` bytes of a segment, or fewer if the file ends first.
    Read { file: FileName, offset: u64, length: usize },
    /// Writes all of `data` into an existing segment, which grows if need be. With `sync`, the
    /// file's data is then made durable, as by `fdatasync`.
    Write { file: FileName, offset: u64, data: Pieces, sync: bool },
    /// Makes a file's data and length durable.
    Sync(FileName),
    /// Creates the file if it is missing, and reserves its first `length` bytes, as by `fallocate`.
    /// Existing content stays, the file never shrinks, and new bytes read as zeros. Not synced.
    Allocate { file: FileName, length: u64 },
    /// Creates or replaces a whole file, of any length. Not synced.
    Save { file: FileName, content: Bytes },
    /// Renames a file. A descriptor kept under either name is stale afterwards.
    Rename { from: FileName, to: FileName },
    /// Removes a file and closes any descriptor kept for it. A missing file is not an error.
    Remove(FileName),
    /// Makes every completed creation, renaming and removal durable.
    SyncDirectory,
}

/// What an operation yields.
pub enum Outcome {
    Done,
    /// Names with their lengths in bytes, in any order.
    Files(Vec<(FileName, u64)>),
    Mapped(Mapping),
    Read(Bytes),
}

/// A file's content. It is dropped before the file is changed.
pub type Mapping = Box<dyn Deref<Target = [u8]> + Send>;

/// A file in a shard's directory. `Display` gives its name there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FileName {
    /// A piece of the log, or a spare that will become one.
    Segment(u64),
    /// The records of the segment with this number, without the messages.
    Index(u64),
    /// A copy of the torn tail that the start of this epoch set aside.
    Torn(u64),
    /// Space for one batch that is longer than a segment. It is renamed to become that batch's segment.
    Large,
}

impl FileName {
    /// The file that `name` stands for, or `None` if the store would not write such a name.
    pub fn parse(name: &str) -> Option<Self> {
        if name == Self::Large.to_string() {
            return Some(Self::Large);
        }
        let (number, extension) = name.split_once('.')?;
        let number = number.parse().ok()?;
        let file = match extension {
            "log" => Self::Segment(number),
            "index" => Self::Index(number),
            "torn" => Self::Torn(number),
            _ => return None,
        };
        (file.to_string() == name).then_some(file)
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Segment(number) => write!(formatter, "{number:010}.log"),
            Self::Index(number) => write!(formatter, "{number:010}.index"),
            Self::Torn(number) => write!(formatter, "{number:010}.torn"),
            Self::Large => formatter.write_str("large.spare"),
        }
    }
}

/// The bytes of one write, still apart, so that a body is copied once: into the disk's own buffer.
#[derive(Debug)]
pub struct Pieces {
    pieces: Vec<Bytes>,
    length: usize,
}

impl Pieces {
    /// `pieces` end to end, then zeros up to `length`, which is a whole number of blocks.
    pub fn new(pieces: Vec<Bytes>, length: usize) -> Self {
        debug_assert!(length.is_multiple_of(BLOCK_BYTES));
        Self { pieces, length }
    }

    pub fn len(&self) -> usize {
        self.length
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Fills the first [`len`](Self::len) bytes of `buffer`, padding included.
    pub fn copy_to(&self, buffer: &mut [u8]) {
        let mut rest = &mut buffer[..self.length];
        for piece in &self.pieces {
            let (place, after) = rest.split_at_mut(piece.len());
            place.copy_from_slice(piece);
            rest = after;
        }
        rest.fill(0);
    }
}
