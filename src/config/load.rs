//! From a file and the command line's flags to a [`Config`].

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use regex::bytes::Regex;

use super::findings::{Finding, Findings, Origin, Problems};
use super::scalars::print_size;
use super::setting::Setting;
use super::tree::Node;
use super::xml::{self, Environment, Placeholders};
use super::{Config, MIB, check};

const FILE_BYTES_MAX: u64 = 16 * MIB;

/// The flags that take precedence over the file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Overrides {
    /// The store's directory, and `${activemq.data}`.
    pub data_directory: Option<PathBuf>,
    pub shards: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loaded {
    pub config: Config,
    /// The settings that were accepted but have no effect. The caller shows them to the operator.
    pub notes: Vec<Finding>,
    /// Only an `activemq.xml` has them.
    pub activemq_stores: Option<ActiveMqStores>,
}

/// Where ActiveMQ would keep its data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ActiveMqStores {
    pub kahadb: PathBuf,
    /// `None` if it is with the journal.
    pub index: Option<PathBuf>,
    pub scheduler: PathBuf,
}

/// Loads TOML or an `activemq.xml`, told apart by their first character.
pub fn load(path: Option<&Path>, overrides: &Overrides) -> Result<Loaded, Problems> {
    check::shard_count(&overrides.shards).map_err(|cause| Problems::one(None, None, format!("--shards {cause}")))?;
    let mut loaded = match path {
        Some(path) => {
            let text = read_text(path).map_err(|cause| Problems::one(Some(path), None, cause))?;
            parse(path, &text, overrides, &|name| std::env::var(name).ok())?
        }
        None => Loaded::default(),
    };
    if let Some(directory) = &overrides.data_directory {
        loaded.config.data_directory = directory.clone();
    }
    loaded.config.shards = overrides.shards.or(loaded.config.shards);
    Ok(loaded)
}

pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes));
    if read.map_err(|error| format!("cannot be read: {error}"))? as u64 > FILE_BYTES_MAX {
        return Err(format!("is over the limit of {}", print_size(FILE_BYTES_MAX)));
    }
    Ok(bytes)
}

/// Decodes a file as its byte-order mark or its XML declaration says, and otherwise as UTF-8.
pub(super) fn read_text(path: &Path) -> Result<String, String> {
    let bytes = read_bytes(path)?;
    let declaration = Regex::new(r#"(?-u)^<\?xml[^>]*encoding\s*=\s*["']([\w.:-]+)"#).expect("it is a pattern");
    let label = declaration.captures(&bytes).map_or(&b"UTF-8"[..], |found| found.extract::<1>().1[0]);
    let encoding =
        Encoding::for_label(label).ok_or(format!("declares the unknown encoding {}", label.escape_ascii()))?;
    match encoding.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, encoding, true) => Err(format!("must be saved as {}, and has bytes that are not", encoding.name())),
    }
}

pub(super) fn parse(
    path: &Path,
    text: &str,
    overrides: &Overrides,
    environment: Environment,
) -> Result<Loaded, Problems> {
    let mut findings = Findings::new(path, text);
    let content = text.trim_start_matches('\u{feff}').trim_start();
    if content.is_empty() && path.extension().is_some_and(|extension| extension == "xml") {
        return Err(Problems::one(Some(path), None, "is empty".into()));
    } else if content.is_empty() {
        findings.note(&Origin::new(0, "empty file"), "every setting has its default");
    }
    let (tree, activemq_stores) = if content.starts_with('<') {
        let placeholders = Placeholders::new(path, overrides.data_directory.as_deref(), environment);
        xml::read(path, text, placeholders, &mut findings).map(|(tree, stores)| (tree, Some(stores)))?
    } else {
        (Node::from_toml(path, text, &findings)?, None)
    };
    let mut config =
        Config::read(&tree, &mut findings).expect("the root is a table, and each of its fields has a default");
    // ActiveMQ has no such guard. The log still says what is exposed.
    config.allow_remote_without_login |= activemq_stores.is_some() && config.exposed_listener().is_some();
    check::across(&config, &tree, &mut findings);
    Ok(Loaded { config, notes: findings.finish()?, activemq_stores })
}

impl Config {
    /// The settings that differ from their defaults, as TOML that loads to an equal `Config`.
    pub fn to_toml(&self) -> String {
        toml::to_string(&self.write()).expect("a table of plain values is always valid TOML")
    }
}
