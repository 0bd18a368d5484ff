//! The untyped form that both kinds of file are read into. It has the TOML's shape, and remembers each value's origin.

use std::path::Path;

use toml::de::{DeTable, DeValue};

use super::findings::{Findings, Origin, Problems};

#[derive(Debug)]
pub(super) struct Node {
    pub origin: Origin,
    pub value: Value,
}

#[derive(Debug)]
pub(super) enum Value {
    /// A string, number or boolean. The setting's type gives it a meaning.
    Text(String),
    List(Vec<Node>),
    Table(Vec<(String, Node)>),
    /// Stands for a value whose problem is already reported, so that it causes no second one.
    Refused,
}

impl Value {
    pub const EMPTY_TABLE: Self = Self::Table(Vec::new());
}

impl Node {
    pub fn new(origin: &Origin, value: Value) -> Self {
        Self { origin: origin.clone(), value }
    }

    /// A table's value under a key, or a list's under an index.
    pub fn get(&self, key: &str) -> Option<&Self> {
        match &self.value {
            Value::Table(entries) => entries.iter().find(|(name, _)| name == key).map(|(_, node)| node),
            Value::List(items) => items.get(key.parse::<usize>().ok()?),
            Value::Text(_) | Value::Refused => None,
        }
    }

    /// The origin of the value at a dotted path, or of the nearest thing around it that the file has.
    pub fn origin_of(&self, path: &str) -> &Origin {
        &path.split('.').fold(self, |node, key| node.get(key).unwrap_or(node)).origin
    }

    /// The node at a dotted path. Whatever is missing on the way is made, as an empty table.
    pub fn enter(&mut self, path: &str, origin: &Origin) -> &mut Self {
        path.split('.').fold(self, |node, key| {
            if !matches!(node.value, Value::Table(_)) {
                node.value = Value::EMPTY_TABLE;
            }
            let Value::Table(entries) = &mut node.value else { unreachable!("made a table above") };
            let index = entries.iter().position(|(name, _)| name == key).unwrap_or_else(|| {
                entries.push((key.into(), Self::new(origin, Value::EMPTY_TABLE)));
                entries.len() - 1
            });
            &mut entries[index].1
        })
    }

    /// Sets the value at a dotted path. A list is appended to one that is already there.
    pub fn put(&mut self, path: &str, origin: &Origin, value: Value) {
        let node = self.enter(path, origin);
        match (&mut node.value, value) {
            (Value::List(items), Value::List(more)) => items.extend(more),
            (_, value) => *node = Self::new(origin, value),
        }
    }

    pub fn take(&mut self, key: &str) -> Option<Self> {
        let Value::Table(entries) = &mut self.value else { return None };
        let index = entries.iter().position(|(name, _)| name == key)?;
        Some(entries.remove(index).1)
    }

    /// Text that isn't TOML gets only its first error, as the later ones mostly follow from it.
    pub fn from_toml(file: &Path, text: &str, findings: &Findings) -> Result<Self, Problems> {
        let table = DeTable::parse(text).map_err(|error| {
            let line = error.span().map(|span| findings.line(span.start));
            Problems::one(Some(file), line, format!("not valid TOML: {}", error.message()))
        })?;
        Ok(Self::from_toml_value(Origin::default(), DeValue::Table(table.into_inner())))
    }

    fn from_toml_value(origin: Origin, value: DeValue) -> Self {
        let value = match value {
            DeValue::String(text) => Value::Text(text.into()),
            DeValue::Integer(integer) => Value::Text(
                i128::from_str_radix(integer.as_str(), integer.radix()).map_or(integer.to_string(), |n| n.to_string()),
            ),
            DeValue::Float(float) => Value::Text(float.to_string()),
            DeValue::Boolean(flag) => Value::Text(flag.to_string()),
            DeValue::Datetime(time) => Value::Text(time.to_string()),
            DeValue::Array(items) => {
                let item = |item: toml::Spanned<_>| {
                    Self::from_toml_value(Origin { offset: item.span().start, ..origin.clone() }, item.into_inner())
                };
                Value::List(items.into_iter().map(item).collect())
            }
            DeValue::Table(table) => {
                let entries = table.into_iter().map(|(key, value)| {
                    let origin = Origin::new(key.span().start, key.get_ref());
                    (key.into_inner().into(), Self::from_toml_value(origin, value.into_inner()))
                });
                Value::Table(entries.collect())
            }
        };
        Self { origin, value }
    }
}
