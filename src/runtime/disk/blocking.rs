//! Every disk operation as plain blocking calls, which keep no descriptor open.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    os::unix::fs::FileExt,
    path::Path,
};

use memmap2::Mmap;

use crate::{
    runtime::data_directory::{private_file, sync_folder},
    store::disk::{FileName, Operation, Outcome},
};

pub fn perform(folder: &Path, operation: Operation) -> io::Result<Outcome> {
    let path = |file: FileName| folder.join(file.to_string());
    match operation {
        Operation::List => return list(folder).map(Outcome::Files),
        Operation::Map(file) => {
            // SAFETY: the directory's lock keeps other brokers out, and the store drops a mapping
            // before it changes the file.
            let mapping = unsafe { Mmap::map(&File::open(path(file))?) }?;
            return Ok(Outcome::Mapped(Box::new(mapping)));
        }
        Operation::Read { file, offset, length } => {
            let mut file = File::open(path(file))?;
            file.seek(SeekFrom::Start(offset))?;
            let mut content = Vec::with_capacity(length);
            file.take(length as u64).read_to_end(&mut content)?;
            return Ok(Outcome::Read(content.into()));
        }
        Operation::Write { file, offset, data, sync } => {
            let file = File::options().write(true).open(path(file))?;
            let mut content = vec![0; data.len()];
            data.copy_to(&mut content);
            file.write_all_at(&content, offset)?;
            if sync {
                file.sync_data()?;
            }
        }
        Operation::Sync(file) => File::open(path(file))?.sync_data()?,
        Operation::Allocate { file, length } => {
            // Where the file system cannot reserve space, the C library reads and writes each block.
            let file = private_file().read(true).open(path(file))?;
            if length > 0 {
                nix::fcntl::posix_fallocate(&file, 0, length.try_into().map_err(io::Error::other)?)?;
            }
        }
        Operation::Save { file, content } => private_file().truncate(true).open(path(file))?.write_all(&content)?,
        Operation::Rename { from, to } => fs::rename(path(from), path(to))?,
        Operation::Remove(file) => match fs::remove_file(path(file)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            result => result?,
        },
        Operation::SyncDirectory => sync_folder(folder)?,
    }
    Ok(Outcome::Done)
}

fn list(folder: &Path) -> io::Result<Vec<(FileName, u64)>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if let Some(file) = entry.file_name().to_str().and_then(FileName::parse) {
            files.push((file, entry.metadata()?.len()));
        }
    }
    Ok(files)
}
