//! Why a store cannot start or go on.

use std::io;

use super::disk::{Disk, FileName, Mapping, Operation, Outcome};
use super::format::FORMAT_VERSION;

/// A fault that stops the store. File names are relative to the shard's directory.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    #[error("cannot {action}: {cause}")]
    Disk { action: String, cause: String },
    #[error("{file} is damaged at offset {offset}; restore it from a backup, or run `ringmq store repair`")]
    Damaged { file: FileName, offset: u64 },
    #[error("{file} is missing; restore it from a backup, or run `ringmq store repair`")]
    Missing { file: FileName },
    #[error("{file} has storage format {version}, but this ringmq reads format {FORMAT_VERSION}; use a newer ringmq")]
    UnknownFormat { file: FileName, version: u32 },
}

impl StoreError {
    pub(super) fn damaged(segment: u64, offset: u64) -> Self {
        Self::Damaged { file: FileName::Segment(segment), offset }
    }
}

/// What an operation was for, kept to word its failure.
#[derive(Clone, Copy)]
pub(super) struct Action(pub &'static str, pub Option<FileName>);

impl Action {
    pub fn of(operation: &Operation) -> Self {
        match *operation {
            Operation::List => Self("list", None),
            Operation::SyncDirectory => Self("sync", None),
            Operation::Map(file) | Operation::Read { file, .. } => Self("read", Some(file)),
            Operation::Write { file, .. } | Operation::Save { file, .. } => Self("write", Some(file)),
            Operation::Sync(file) => Self("sync", Some(file)),
            Operation::Allocate { file, .. } => Self("reserve space for", Some(file)),
            Operation::Rename { from, .. } => Self("rename", Some(from)),
            Operation::Remove(file) => Self("remove", Some(file)),
        }
    }

    pub fn failed(self, cause: &io::Error) -> StoreError {
        let action = match self {
            Self(verb, Some(file)) => format!("{verb} {file}"),
            Self(verb, None) => format!("{verb} the store's directory"),
        };
        StoreError::Disk { action, cause: cause.to_string() }
    }
}

pub(super) fn is_disk_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

/// Runs `operation` to its end.
pub(super) fn perform(disk: &mut dyn Disk, operation: Operation) -> Result<Outcome, StoreError> {
    let action = Action::of(&operation);
    disk.perform(operation).map_err(|error| action.failed(&error))
}

pub(super) fn map(disk: &mut dyn Disk, file: FileName) -> Result<Mapping, StoreError> {
    let Outcome::Mapped(mapping) = perform(disk, Operation::Map(file))? else { unreachable!("a map yields a mapping") };
    Ok(mapping)
}
