//! Spring's `${name}` and `${name:default}`.

use std::collections::BTreeMap;
use std::path::{self, Path, PathBuf};

use crate::config::jasypt::Decryptor;

const NESTING_MAX: usize = 8;
/// Properties that refer to each other could otherwise multiply without end.
const EXPANDED_BYTES_MAX: usize = 1 << 16;

/// Looks up an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub struct Placeholders<'a> {
    /// The properties that ActiveMQ's start script sets.
    folders: [(&'static str, String); 4],
    is_data_from_flag: bool,
    environment: Environment<'a>,
    /// The first that has a name gives its value.
    pub(super) sources: Vec<Source>,
}

/// The properties of one placeholder configurer.
#[derive(Default)]
pub(super) struct Source {
    pub values: BTreeMap<String, String>,
    pub yields_to_environment: bool,
    pub decryptor: Option<Decryptor>,
}

impl<'a> Placeholders<'a> {
    pub fn new(file: &Path, data_directory: Option<&Path>, environment: Environment<'a>) -> Self {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let file = path::absolute(file).unwrap_or_else(|_| file.into());
        let conf = file.parent().unwrap_or(&file);
        let installation = conf.parent().filter(|_| conf.ends_with("conf")).unwrap_or(conf);

        let home = environment("ACTIVEMQ_HOME").unwrap_or_else(|| text(installation));
        let base = environment("ACTIVEMQ_BASE").unwrap_or_else(|| home.clone());
        let data = data_directory.map(text).or_else(|| environment("ACTIVEMQ_DATA"));
        let data = data.unwrap_or_else(|| text(&Path::new(&base).join("data")));
        let folders =
            [("activemq.conf", text(conf)), ("activemq.home", home), ("activemq.base", base), ("activemq.data", data)];
        Self { folders, is_data_from_flag: data_directory.is_some(), environment, sources: Vec::new() }
    }

    /// The folder of the file.
    pub fn conf(&self) -> &Path {
        Path::new(&self.folders[0].1)
    }

    /// The file that a Spring resource names. A relative one lies beside this file, which is on ActiveMQ's class path.
    pub fn locate(&self, resource: &str) -> PathBuf {
        self.conf().join(super::convert::resource_path(resource))
    }

    /// A property's value may hold placeholders itself. An environment variable or a secret is taken as it is.
    pub fn expand(&self, text: &str) -> Result<String, String> {
        if text.contains("#{") {
            return Err(format!("{text:?} holds a Spring expression, which needs Java; use ${{NAME}} or the value"));
        }
        self.expand_nested(text, 0, &mut { EXPANDED_BYTES_MAX })
    }

    fn expand_nested(&self, mut text: &str, depth: usize, bytes_left: &mut usize) -> Result<String, String> {
        if depth > NESTING_MAX {
            return Err(format!("placeholders are nested more than {NESTING_MAX} deep"));
        }
        let mut expanded = String::new();
        while let Some((before, opened)) = text.split_once("${") {
            let (inside, after) = split_at_closing_brace(opened).ok_or("a ${ has no closing }")?;
            let (name, default) =
                inside.split_once(':').map_or((inside, None), |(name, default)| (name, Some(default)));
            expanded += before;
            let value = match (self.property(name), self.variable(name), default) {
                (Some(value), ..) => self.expand_nested(value, depth + 1, bytes_left)?,
                (None, Ok(value), _) => value,
                (None, Err(_), Some(default)) => self.expand_nested(default, depth + 1, bytes_left)?,
                (None, Err(cause), None) => return Err(cause),
            };
            *bytes_left = bytes_left
                .checked_sub(value.len() + 1)
                .ok_or_else(|| format!("placeholders expand to more than {EXPANDED_BYTES_MAX} bytes"))?;
            expanded += &match self.sources.iter().find_map(|source| source.decryptor.as_ref()) {
                Some(decryptor) => decryptor.reveal(&value).map_err(|cause| format!("{name:?} {cause}"))?,
                None => value,
            };
            text = after;
        }
        Ok(expanded + text)
    }

    /// The value that a configurer gives, unless something takes precedence.
    fn property(&self, name: &str) -> Option<&String> {
        let (source, value) = self.sources.iter().find_map(|source| Some((source, source.values.get(name)?)))?;
        let yields = source.yields_to_environment || (self.is_data_from_flag && name == "activemq.data");
        (!yields || self.variable(name).is_err()).then_some(value)
    }

    /// What stands in for Java's system properties.
    pub fn variable(&self, name: &str) -> Result<String, String> {
        let folder = self.folders.iter().find(|(folder, _)| *folder == name).map(|(_, path)| path.clone());
        let value = folder.or_else(|| (self.environment)(name)).or_else(|| (self.environment)(&variable_for(name)));
        value.ok_or_else(|| format!("{name:?} has no value; set the environment variable {:?}", variable_for(name)))
    }
}

/// The spelling of a property that a shell can set.
fn variable_for(name: &str) -> String {
    name.replace(['.', '-'], "_").to_uppercase()
}

fn split_at_closing_brace(text: &str) -> Option<(&str, &str)> {
    let mut open = 1;
    let (end, _) = text.match_indices(['{', '}']).find(|&(_, brace)| {
        open += if brace == "{" { 1 } else { -1 };
        open == 0
    })?;
    Some((&text[..end], &text[end + 1..]))
}
