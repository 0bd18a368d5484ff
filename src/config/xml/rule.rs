//! The vocabulary of the schema table.

use super::convert::Convert;

/// What some elements or attributes mean inside their parent. Keys are dotted paths in the TOML, from the table that
/// the parent's settings go to.
pub struct Rule {
    /// Separated by spaces. A `*` at either end of one stands for any text.
    names: &'static str,
    pub is_required: bool,
    /// The value of an attribute that is left out.
    pub default: Option<&'static str>,
    pub meaning: Meaning,
}

pub enum Meaning {
    /// An attribute that gives a key its value.
    Attribute(&'static str, Convert),
    /// The attribute that holds a listener's URI, with the rules for its scheme and for its options.
    Uri { schemes: &'static [Rule], options: &'static [Rule] },
    /// An element, with the rules for what is in it.
    Element(Scope, &'static [Rule]),
    /// An element whose rule is picked by the value of one attribute.
    PickedBy(&'static str, &'static [Rule]),
    /// An element that has a reader of its own, with the words that the reference gives it.
    Apart(#[cfg_attr(not(test), expect(dead_code))] &'static str),
    /// An attribute that is supported with just the value that describes ringmq.
    Only(&'static str),
    /// Accepted with a note, which gives this reason. What is inside is not read.
    NoEffect(&'static str),
    /// Refused, with this reason.
    Unsupported(&'static str),
    /// Stands for rules that several elements share. See [`flatten`].
    Include(&'static [Rule]),
}

/// Where an element's settings go.
pub enum Scope {
    /// To the parent's table.
    Same,
    /// To the parent's table, after the element itself has given this key this value.
    Setting(&'static str, &'static str),
    Table(&'static str),
    /// To a new table at the end of this list.
    Item(&'static str),
}

impl Rule {
    pub const fn new(names: &'static str, meaning: Meaning) -> Self {
        Self { names, is_required: false, default: None, meaning }
    }

    pub const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub const fn or(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    pub fn patterns(&self) -> impl Iterator<Item = &'static str> {
        self.names.split_whitespace()
    }

    /// The names without a `*`.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.patterns().filter(|name| !name.contains('*'))
    }

    pub fn covers(&self, name: &str) -> bool {
        self.patterns().any(|own| {
            own == name
                || own.strip_suffix('*').is_some_and(|start| name.starts_with(start))
                || own.strip_prefix('*').is_some_and(|end| name.ends_with(end))
        })
    }
}

/// Replaces each [`Meaning::Include`] by the rules that it stands for.
pub fn flatten(rules: &[Rule]) -> Vec<&Rule> {
    let flattened = rules.iter().flat_map(|rule| match rule.meaning {
        Meaning::Include(rules) => flatten(rules),
        _ => vec![rule],
    });
    flattened.collect()
}

pub const fn include(rules: &'static [Rule]) -> Rule {
    Rule::new("", Meaning::Include(rules))
}

pub const fn set(names: &'static str, key: &'static str, convert: Convert) -> Rule {
    Rule::new(names, Meaning::Attribute(key, convert))
}

pub const fn group(names: &'static str, inside: &'static [Rule]) -> Rule {
    Rule::new(names, Meaning::Element(Scope::Same, inside))
}

pub const fn means(names: &'static str, key: &'static str, value: &'static str, inside: &'static [Rule]) -> Rule {
    Rule::new(names, Meaning::Element(Scope::Setting(key, value), inside))
}

pub const fn table(names: &'static str, key: &'static str, inside: &'static [Rule]) -> Rule {
    Rule::new(names, Meaning::Element(Scope::Table(key), inside))
}

pub const fn item(names: &'static str, key: &'static str, inside: &'static [Rule]) -> Rule {
    Rule::new(names, Meaning::Element(Scope::Item(key), inside))
}

pub const fn picked_by(names: &'static str, attribute: &'static str, rules: &'static [Rule]) -> Rule {
    Rule::new(names, Meaning::PickedBy(attribute, rules))
}

pub const fn apart(names: &'static str, explanation: &'static str) -> Rule {
    Rule::new(names, Meaning::Apart(explanation))
}

pub const fn only(names: &'static str, value: &'static str) -> Rule {
    Rule::new(names, Meaning::Only(value))
}

pub const fn no_effect(names: &'static str, reason: &'static str) -> Rule {
    Rule::new(names, Meaning::NoEffect(reason))
}

pub const fn unsupported(names: &'static str, reason: &'static str) -> Rule {
    Rule::new(names, Meaning::Unsupported(reason))
}
