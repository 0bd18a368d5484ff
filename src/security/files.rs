//! Reads the files that hold users and keys. No error quotes their contents.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

const FILE_BYTES_MAX: u64 = 16 << 20;

/// Why a file of users, rights or keys cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", file.display())]
pub struct LoadError {
    file: PathBuf,
    cause: String,
}

impl LoadError {
    pub(super) fn new(file: &Path, cause: impl Display) -> Self {
        Self { file: file.into(), cause: cause.to_string() }
    }
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, LoadError> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes)) {
        Ok(count) if count as u64 <= FILE_BYTES_MAX => Ok(bytes),
        Ok(_) => Err(LoadError::new(path, format!("is over the limit of {} MiB", FILE_BYTES_MAX >> 20))),
        Err(error) => Err(LoadError::new(path, format!("cannot be read: {error}"))),
    }
}

pub(super) fn read_properties(path: &Path) -> Result<BTreeMap<String, String>, LoadError> {
    let properties = java_properties::read(read(path)?.as_slice()).map_err(|error| {
        LoadError::new(path, format!("line {} is not a valid property", error.line_number().unwrap_or(1)))
    })?;
    Ok(properties.into_iter().collect())
}
