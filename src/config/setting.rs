//! How typed settings are read from the tree and written as TOML. Reading goes on past a problem, to find them all.

use std::sync::Arc;

use super::findings::{Findings, nearest};
use super::tree::{Node, Value};

/// The word that stands for `None`.
pub(super) const OFF: &str = "off";

pub(super) trait Setting: Sized {
    /// Returns `None` only once a problem has been reported.
    fn read(node: &Node, findings: &mut Findings) -> Option<Self>;

    /// Reading the result gives an equal value.
    fn write(&self) -> toml::Value;

    /// What the reference must say of this setting: each choice inside it, and each key as [`shown`].
    #[cfg(test)]
    fn words() -> Vec<String> {
        Vec::new()
    }
}

impl<T: Setting> Setting for Option<T> {
    fn read(node: &Node, findings: &mut Findings) -> Option<Self> {
        match &node.value {
            Value::Text(text) if text == OFF => Some(None),
            _ => T::read(node, findings).map(Some),
        }
    }

    fn write(&self) -> toml::Value {
        self.as_ref().map_or(OFF.into(), T::write)
    }

    #[cfg(test)]
    fn words() -> Vec<String> {
        T::words()
    }
}

impl<T: Setting> Setting for Vec<T> {
    fn read(node: &Node, findings: &mut Findings) -> Option<Self> {
        let Value::List(items) = &node.value else { return wrong_shape(node, "a list", findings) };
        let items: Vec<_> = items.iter().map(|item| T::read(item, findings)).collect();
        items.into_iter().collect()
    }

    fn write(&self) -> toml::Value {
        toml::Value::Array(self.iter().map(T::write).collect())
    }

    #[cfg(test)]
    fn words() -> Vec<String> {
        T::words()
    }
}

/// A setting that is a table, or shares one with others.
pub(super) trait Fields: Sized {
    fn read_fields(table: &mut TableReader) -> Option<Self>;

    /// Leaves out the fields that are at their default.
    fn write_fields(&self, table: &mut toml::Table);

    #[cfg(test)]
    fn field_words() -> Vec<String>;
}

impl<T: Fields> Setting for T {
    fn read(node: &Node, findings: &mut Findings) -> Option<Self> {
        let Value::Table(entries) = &node.value else { return wrong_shape(node, "a table", findings) };
        let mut table = TableReader { node, findings, keys: Vec::new() };
        let value = T::read_fields(&mut table);
        for (_, unknown) in entries.iter().filter(|(key, _)| !table.keys.contains(&key.as_str())) {
            table.findings.unknown(&unknown.origin, "setting", table.keys.iter().copied());
        }
        value
    }

    fn write(&self) -> toml::Value {
        let mut table = toml::Table::new();
        self.write_fields(&mut table);
        table.into()
    }

    #[cfg(test)]
    fn words() -> Vec<String> {
        T::field_words()
    }
}

impl<T: Fields> Fields for Arc<T> {
    fn read_fields(table: &mut TableReader) -> Option<Self> {
        T::read_fields(table).map(Self::new)
    }

    fn write_fields(&self, table: &mut toml::Table) {
        T::write_fields(self, table);
    }

    #[cfg(test)]
    fn field_words() -> Vec<String> {
        T::field_words()
    }
}

/// Hands out a table's values, and remembers the keys asked for: any other is unknown.
pub(super) struct TableReader<'a, 'f> {
    node: &'a Node,
    findings: &'a mut Findings<'f>,
    keys: Vec<&'static str>,
}

impl TableReader<'_, '_> {
    /// A value with a problem gives way to its default, so that the checks across settings can still run.
    pub fn field<T: Setting>(
        &mut self,
        key: &'static str,
        default: Option<T>,
        check: impl FnOnce(&T) -> Result<(), String>,
    ) -> Option<T> {
        self.keys.push(key);
        let Some(node) = self.node.get(key) else {
            if default.is_none() {
                self.findings.problem(&self.node.origin, format!("{key} is missing"));
            }
            return default;
        };
        T::read(node, self.findings)
            .filter(|value| self.findings.check(&node.origin, check(value)).is_some())
            .or(default)
    }
}

/// The key of a field. A file gives a size with a unit of its own.
pub(super) fn key_of(field: &'static str) -> &'static str {
    field.strip_suffix("_bytes").unwrap_or(field)
}

/// A key with its default. A table's own keys show its default.
#[cfg(test)]
pub(super) fn shown(key: &str, default: Option<impl Setting>) -> String {
    match default.map(|default| default.write()) {
        Some(default) if !default.is_table() && !default.get(0).is_some_and(toml::Value::is_table) => {
            format!("{key} = {default}")
        }
        _ => key.into(),
    }
}

pub(super) fn read_text<T>(node: &Node, findings: &mut Findings, parse: fn(&str) -> Result<T, String>) -> Option<T> {
    let Value::Text(text) = &node.value else { return wrong_shape(node, "a value", findings) };
    findings.check(&node.origin, parse(text))
}

/// Reads which of `words` is chosen, from `"word"` or `{ word = payload }`.
pub(super) fn read_choice<'a>(
    node: &'a Node,
    words: &[&str],
    findings: &mut Findings,
) -> Option<(&'a str, Option<&'a Node>)> {
    let listed = words.join(", ");
    let (word, payload) = match &node.value {
        Value::Text(word) => (word.as_str(), None),
        Value::Table(entries) if entries.len() == 1 => (entries[0].0.as_str(), Some(&entries[0].1)),
        _ => return wrong_shape(node, &format!("exactly one of {listed}"), findings),
    };
    if !words.contains(&word) {
        // A password in the place of a choice must not be quoted.
        if words.contains(&"password") {
            return findings.check(&node.origin, Err(format!("expected a table with one of {listed}")));
        }
        let nearest = nearest(word, words.iter().copied())?;
        findings.problem(&node.origin, format!("{word:?} is none of {listed}; the nearest is {nearest}"));
        return None;
    }
    Some((word, payload))
}

/// A bare word is enough for a choice whose payload is a table of defaults.
pub(super) fn read_payload<T: Setting>(choice: &Node, payload: Option<&Node>, findings: &mut Findings) -> Option<T> {
    T::read(payload.unwrap_or(&Node::new(&choice.origin, Value::EMPTY_TABLE)), findings)
}

fn wrong_shape<T>(node: &Node, expected: &str, findings: &mut Findings) -> Option<T> {
    let found = match &node.value {
        Value::Refused => return None,
        // It may be a password that is out of place.
        Value::Text(_) => "a single value",
        Value::List(_) => "a list",
        Value::Table(entries) if entries.is_empty() => "none",
        Value::Table(_) => "a table",
    };
    findings.problem(&node.origin, format!("expected {expected}, found {found}"));
    None
}
