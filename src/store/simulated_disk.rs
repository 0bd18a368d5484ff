//! A seeded disk in memory that fails as real ones do, for tests and simulations.
//!
//! A submitted operation takes effect only when [`SimulatedDisk::complete_one`] picks it, at random.
//! A power cut keeps, loses or tears each sector that was not synced, and undoes some of the changes
//! to the directory that were not.

use std::collections::BTreeMap;
use std::io;

use bytes::Bytes;
use fastrand::Rng;

use super::disk::{BLOCK_BYTES, Completion, Disk, FileName, Operation, Outcome, Token};

const SECTOR_BYTES: usize = 512;

#[derive(Clone, Default)]
struct File {
    content: Vec<u8>,
    synced_length: usize,
    /// What each sector that was written since the last sync held before.
    overwritten: BTreeMap<usize, Vec<u8>>,
}

impl File {
    fn write(&mut self, offset: usize, data: &[u8]) {
        let end = offset + data.len();
        self.grow(end);
        for start in (offset..end).step_by(SECTOR_BYTES) {
            let sector = &self.content[start..end.min(start + SECTOR_BYTES)];
            self.overwritten.entry(start).or_insert_with(|| sector.to_vec());
        }
        self.content[offset..end].copy_from_slice(data);
    }

    fn grow(&mut self, length: usize) {
        let missing = length.saturating_sub(self.content.len());
        self.content.extend_from_slice(&vec![0; missing]);
    }

    fn sync(&mut self) {
        self.overwritten.clear();
        self.synced_length = self.content.len();
    }

    fn lose_power(&mut self, rng: &mut Rng) {
        let loss = [0.0, 0.1, 0.5, 1.0][rng.usize(..4)];
        for (&start, before) in &self.overwritten {
            if rng.f64() < loss {
                let kept = if rng.u8(..8) == 0 { rng.usize(..before.len()) } else { 0 };
                self.content[start + kept..start + before.len()].copy_from_slice(&before[kept..]);
            }
        }
        if rng.f64() < loss {
            self.content.truncate(self.synced_length);
        }
        self.sync();
    }
}

/// A change to the directory: a file, by its number, loses one name and gains another.
#[derive(Clone, Copy)]
struct Naming {
    file: u64,
    from: Option<FileName>,
    to: Option<FileName>,
}

impl Naming {
    fn apply(self, names: &mut BTreeMap<FileName, u64>) {
        if let Some(from) = self.from.filter(|from| names.get(from) == Some(&self.file)) {
            names.remove(&from);
        }
        if let Some(to) = self.to {
            names.retain(|_, file| *file != self.file);
            names.insert(to, self.file);
        }
    }
}

/// One shard's directory.
pub struct SimulatedDisk {
    rng: Rng,
    files: BTreeMap<u64, File>,
    files_created: u64,
    names: BTreeMap<FileName, u64>,
    synced_names: BTreeMap<FileName, u64>,
    unsynced_namings: Vec<Naming>,
    submitted: Vec<(Token, Operation)>,
    capacity_bytes: u64,
    operations_until_cut: Option<u64>,
    syncs_until_failure: Option<u64>,
    is_off: bool,
}

impl SimulatedDisk {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            files: BTreeMap::new(),
            files_created: 0,
            names: BTreeMap::new(),
            synced_names: BTreeMap::new(),
            unsynced_namings: Vec::new(),
            submitted: Vec::new(),
            capacity_bytes: u64::MAX,
            operations_until_cut: None,
            syncs_until_failure: None,
            is_off: false,
        }
    }

    /// How many submitted operations have not completed.
    pub fn in_flight(&self) -> usize {
        self.submitted.len()
    }

    /// Carries out one submitted operation. `None` if there is none, or the power is off.
    pub fn complete_one(&mut self) -> Option<Completion> {
        if self.submitted.is_empty() || self.is_off {
            return None;
        }
        let (token, operation) = self.submitted.swap_remove(self.rng.usize(..self.submitted.len()));
        let result = self.perform(operation);
        (!self.is_off).then_some(Completion { token, result })
    }

    /// The process dies. Operations in flight may have happened, short of their sync. What was
    /// written stays readable, and stays exposed to a later power cut.
    pub fn kill(&mut self) {
        for (_, operation) in std::mem::take(&mut self.submitted) {
            self.interrupt(operation);
        }
        (self.is_off, self.operations_until_cut, self.syncs_until_failure) = (false, None, None);
    }

    /// The machine loses power and comes back.
    pub fn cut_power(&mut self) {
        self.kill();
        self.files.values_mut().for_each(|file| file.lose_power(&mut self.rng));
        self.names = self.synced_names.clone();
        for naming in self.unsynced_namings.iter().filter(|_| self.rng.bool()) {
            naming.apply(&mut self.names);
        }
        self.sync_directory();
    }

    /// Switches the disk off in the middle of the operation after the next `operations`. From then
    /// on `perform` fails and nothing completes, until [`Self::cut_power`] or [`Self::kill`].
    pub fn cut_power_after(&mut self, operations: u64) {
        self.operations_until_cut = Some(operations);
    }

    pub fn is_off(&self) -> bool {
        self.is_off
    }

    /// Makes the sync after the next `syncs` fail, and leave its data unsynced.
    pub fn fail_sync_after(&mut self, syncs: u64) {
        self.syncs_until_failure = Some(syncs);
    }

    /// Refuses to let the files grow past this size in all.
    pub fn set_capacity(&mut self, capacity_bytes: u64) {
        self.capacity_bytes = capacity_bytes;
    }

    /// Calls off a power cut or failed sync that is yet to come, and lifts the limit on size.
    pub fn mend(&mut self) {
        (self.operations_until_cut, self.syncs_until_failure, self.capacity_bytes) = (None, None, u64::MAX);
    }

    pub fn used_bytes(&self) -> u64 {
        self.files().map(|(_, content)| content.len() as u64).sum()
    }

    /// Each file's name and content, in order of name.
    pub fn files(&self) -> impl Iterator<Item = (FileName, &[u8])> {
        self.names.iter().map(|(&name, file)| (name, self.files[file].content.as_slice()))
    }

    /// Flips one bit of an existing file's byte, or flips it back.
    pub fn flip_bit(&mut self, name: FileName, offset: u64) {
        self.file(name).expect("the file exists").content[offset as usize] ^= 1 << (offset % 8);
    }

    fn interrupt(&mut self, operation: Operation) {
        let operation = match operation {
            Operation::Write { file, offset, data, .. } => Operation::Write { file, offset, data, sync: false },
            operation => operation,
        };
        if self.rng.u8(..4) > 0 {
            // Nobody is left to hear of a failure.
            let _ = self.apply(operation);
        }
    }

    fn file(&mut self, name: FileName) -> io::Result<&mut File> {
        self.names.get(&name).and_then(|file| self.files.get_mut(file)).ok_or(io::ErrorKind::NotFound.into())
    }

    fn rename(&mut self, naming: Naming) {
        naming.apply(&mut self.names);
        self.unsynced_namings.push(naming);
    }

    /// The file, created if need be, once it is clear that it may grow to `length`.
    fn file_with_room(&mut self, name: FileName, length: usize) -> io::Result<&mut File> {
        if !self.names.contains_key(&name) {
            self.files_created += 1;
            self.files.insert(self.files_created, File::default());
            self.rename(Naming { file: self.files_created, from: None, to: Some(name) });
        }
        let growth = length.saturating_sub(self.file(name)?.content.len()) as u64;
        if growth > 0 && self.used_bytes() + growth > self.capacity_bytes {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.file(name)
    }

    fn sync_directory(&mut self) {
        self.synced_names = self.names.clone();
        self.unsynced_namings.clear();
        let named: Vec<u64> = self.names.values().copied().collect();
        self.files.retain(|file, _| named.contains(file));
    }

    fn sync(&mut self, name: FileName) -> io::Result<()> {
        if count_down(&mut self.syncs_until_failure) {
            return Err(io::Error::other("simulated sync failure"));
        }
        self.file(name).map(File::sync)
    }

    fn apply(&mut self, operation: Operation) -> io::Result<Outcome> {
        match operation {
            Operation::List => {
                return Ok(Outcome::Files(self.files().map(|(name, content)| (name, content.len() as u64)).collect()));
            }
            Operation::Map(name) => return Ok(Outcome::Mapped(Box::new(self.file(name)?.content.clone()))),
            Operation::Read { file, offset, length } => {
                assert!((offset as usize | length).is_multiple_of(BLOCK_BYTES), "a read is not aligned");
                let rest = self.file(file)?.content.get(offset as usize..).unwrap_or_default();
                return Ok(Outcome::Read(Bytes::copy_from_slice(&rest[..length.min(rest.len())])));
            }
            Operation::Write { file, offset, data, sync } => {
                assert!((offset as usize | data.len()).is_multiple_of(BLOCK_BYTES), "a write is not aligned");
                let mut buffer = vec![0; data.len()];
                data.copy_to(&mut buffer);
                self.file(file)?;
                self.file_with_room(file, offset as usize + buffer.len())?.write(offset as usize, &buffer);
                if sync {
                    self.sync(file)?;
                }
            }
            Operation::Sync(name) => self.sync(name)?,
            Operation::Allocate { file, length } => self.file_with_room(file, length as usize)?.grow(length as usize),
            Operation::Save { file, content } => {
                let file = self.file_with_room(file, content.len())?;
                *file = File::default();
                file.write(0, &content);
            }
            Operation::Rename { from, to } => {
                let file = *self.names.get(&from).ok_or(io::ErrorKind::NotFound)?;
                self.rename(Naming { file, from: Some(from), to: Some(to) });
            }
            Operation::Remove(name) => {
                if let Some(&file) = self.names.get(&name) {
                    self.rename(Naming { file, from: Some(name), to: None });
                }
            }
            Operation::SyncDirectory => self.sync_directory(),
        }
        Ok(Outcome::Done)
    }
}

/// Counts one event, and returns whether it is the awaited one.
fn count_down(remaining: &mut Option<u64>) -> bool {
    let is_due = *remaining == Some(0);
    *remaining = remaining.and_then(|remaining| remaining.checked_sub(1));
    is_due
}

impl Disk for SimulatedDisk {
    fn perform(&mut self, operation: Operation) -> io::Result<Outcome> {
        if count_down(&mut self.operations_until_cut) {
            self.interrupt(operation);
            self.is_off = true;
        } else if !self.is_off {
            return self.apply(operation);
        }
        Err(io::Error::other("simulated power cut"))
    }

    fn submit(&mut self, token: Token, operation: Operation) {
        assert!(self.submitted.iter().all(|(other, _)| *other != token), "token {token} is in use");
        self.submitted.push((token, operation));
    }
}
