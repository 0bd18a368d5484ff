//! An index file: a header, then pages that hold the nodes of trees and lists.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use super::{Fault, ImportError, Result, open_optional, unreadable};
use crate::message::wire::Reader;

/// Of the index, which has two copies of its properties there, and of the redo file.
const FILE_HEADER_BYTES: usize = 4096;
const PAGE_HEADER_BYTES: usize = 21;
const PAGE_BYTES_MAX: usize = 1 << 20;
const CONTINUED: u8 = 1;
const LAST: u8 = 2;
const NO_PAGE: i64 = -1;

pub struct Pages {
    pub path: PathBuf,
    /// Whether ActiveMQ closed the file.
    pub is_clean: bool,
    file: File,
    page_bytes: usize,
    /// The last write before a crash, which may have reached the file only in part.
    redone: HashMap<i64, Vec<u8>>,
}

/// How a tree's or a list's keys or values are read.
pub type Decode<'a, T> = &'a dyn Fn(&mut Reader<'_>) -> Result<T, Fault>;

impl Pages {
    /// Opens `NAME.data`, if there is one that has any page.
    pub fn open(directory: &Path, name: &str) -> Result<Option<Self>> {
        let path = directory.join(name).with_extension("data");
        let Some(file) = open_optional(&path)? else { return Ok(None) };
        if file.metadata().map_err(unreadable(&path))?.len() <= FILE_HEADER_BYTES as u64 {
            return Ok(None);
        }
        let mut header = [0; FILE_HEADER_BYTES];
        file.read_exact_at(&mut header, 0).map_err(unreadable(&path))?;
        let read = |copy: &[u8]| {
            let properties = java_properties::read(copy).ok()?;
            let page_bytes = properties.get("pageSize")?.parse().ok()?;
            let is_clean = properties.get("cleanShutdown")? == "true";
            (PAGE_HEADER_BYTES..=PAGE_BYTES_MAX).contains(&page_bytes).then_some((page_bytes, is_clean))
        };
        let Some((page_bytes, is_clean)) = header.chunks(FILE_HEADER_BYTES / 2).find_map(read) else {
            return Err(ImportError::Damaged {
                file: path,
                offset: 0,
                fault: Fault::Layout("the header is unreadable"),
            });
        };
        let redo_path = path.with_extension("redo");
        let mut redo = Vec::new();
        if let Some(mut file) = open_optional(&redo_path)?.filter(|_| !is_clean) {
            file.read_to_end(&mut redo).map_err(unreadable(&redo_path))?;
        }
        let redone = read_redo(&redo, page_bytes).unwrap_or_default();
        Ok(Some(Self { path, is_clean, file, page_bytes, redone }))
    }

    fn offset(&self, page: i64) -> u64 {
        (page as u64).saturating_mul(self.page_bytes as u64).saturating_add(FILE_HEADER_BYTES as u64)
    }

    fn damaged(&self, page: i64) -> impl Fn(Fault) -> ImportError {
        move |fault| ImportError::Damaged { file: self.path.clone(), offset: self.offset(page), fault }
    }

    fn page(&self, page: i64) -> Result<Vec<u8>> {
        if let Some(bytes) = self.redone.get(&page) {
            return Ok(bytes.clone());
        }
        let mut bytes = vec![0; self.page_bytes];
        match self.file.read_exact_at(&mut bytes, self.offset(page)) {
            Err(cause) if matches!(cause.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidInput) => {
                Err(self.damaged(page)(Fault::Layout("the file ends before this page")))
            }
            read => read.map(|()| bytes).map_err(unreadable(&self.path)),
        }
    }

    pub fn walk(&self) -> Walk<'_> {
        Walk { pages: self, visited: HashSet::default() }
    }
}

/// `None` if it is incomplete, in which case the write to the index had not begun.
fn read_redo(bytes: &[u8], page_bytes: usize) -> Option<HashMap<i64, Vec<u8>>> {
    let (mut header, mut body) = (Reader::new(bytes), Reader::new(bytes.get(FILE_HEADER_BYTES..)?));
    let (_transaction, expected, count) = (header.i64().ok()?, header.i64().ok()?, header.i32().ok()?);
    let (mut pages, mut checksum) = (HashMap::default(), simd_adler32::Adler32::new());
    for _ in 0..count {
        let (page, content) = (body.i64().ok()?, body.take(page_bytes).ok()?);
        checksum.write(content);
        pages.insert(page, content.to_vec());
    }
    (i64::from(checksum.finish()) == expected).then_some(pages)
}

/// One pass over an index. No page belongs to two nodes, so refusing a second visit bounds the work on any input.
pub struct Walk<'a> {
    pages: &'a Pages,
    visited: HashSet<i64>,
}

impl Walk<'_> {
    /// Decodes the node that starts on `first`, and may go on over further pages.
    pub fn node<T>(&mut self, first: i64, decode: impl FnOnce(&mut Reader<'_>) -> Result<T, Fault>) -> Result<T> {
        let (mut content, mut page) = (Vec::new(), first);
        loop {
            let damaged = |text| self.pages.damaged(page)(Fault::Layout(text));
            if !self.visited.insert(page) {
                return Err(damaged("a page is used twice"));
            }
            let bytes = self.pages.page(page)?;
            let link = i64::from_be_bytes(*bytes[9..].first_chunk().expect("a page is longer than its header"));
            match (bytes[0], bytes.get(PAGE_HEADER_BYTES..link as usize)) {
                (CONTINUED, _) => content.extend_from_slice(&bytes[PAGE_HEADER_BYTES..]),
                (LAST, Some(used)) => break content.extend_from_slice(used),
                _ => return Err(damaged("a page that is referred to is not in use")),
            }
            page = link;
        }
        decode(&mut Reader::new(&content)).map_err(self.pages.damaged(first))
    }

    /// The entries of some B+ trees, in no particular order.
    pub fn trees<K, V>(&mut self, roots: &[i64], key: Decode<K>, value: Decode<V>) -> Result<Vec<(K, V)>> {
        let (mut entries, mut waiting) = (Vec::new(), roots.to_vec());
        while let Some(page) = waiting.pop() {
            self.node(page, |node| {
                let keys = (0..node.i16()?).map(|_| key(node)).collect::<Result<Vec<_>, _>>()?;
                if node.bool()? {
                    (0..=keys.len()).try_for_each(|_| node.i64().map(|child| waiting.push(child)))?;
                } else {
                    keys.into_iter().try_for_each(|key| value(node).map(|value| entries.push((key, value))))?;
                }
                Ok(())
            })?;
        }
        Ok(entries)
    }

    pub fn list<K, V>(&mut self, mut page: i64, key: Decode<K>, value: Decode<V>) -> Result<Vec<(K, V)>> {
        let mut entries = Vec::new();
        while page != NO_PAGE {
            page = self.node(page, |node| {
                let next = node.i64()?;
                for _ in 0..node.i16()? {
                    entries.push((key(node)?, value(node)?));
                }
                Ok(next)
            })?;
        }
        Ok(entries)
    }
}
