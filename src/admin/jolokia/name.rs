//! The names of MBeans, and patterns over them.

use std::collections::BTreeMap;
use std::fmt;

use crate::admin::failure::{Failure, Result};

pub const DOMAIN: &str = "org.apache.activemq";
const NAME_BYTES_MAX: usize = 64 << 10;
/// Matching takes the pattern's length times the name's at worst.
const PATTERN_BYTES_MAX: usize = 1024;

#[derive(Clone)]
pub struct ObjectName {
    domain: String,
    keys: BTreeMap<String, String>,
    /// Whether it ends in `,*`, which allows further keys.
    is_open: bool,
}

/// As ActiveMQ spells a value inside a name.
pub fn encode(text: &str) -> String {
    text.replace([':', ',', '\'', '"'], "_").replace('?', "&qe;").replace('=', "&amp;").replace('*', "&ast;")
}

fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?'])
}

/// `*` stands for any text, and `?` for one character.
fn glob(pattern: &str, text: &str) -> bool {
    pattern == "*"
        || if has_wildcard(pattern) { wildmatch::WildMatch::new(pattern).matches(text) } else { pattern == text }
}

impl ObjectName {
    pub fn of_broker(broker_name: &str) -> Self {
        Self { domain: DOMAIN.into(), keys: BTreeMap::new(), is_open: false }
            .with("type", "Broker")
            .with("brokerName", broker_name)
    }

    pub fn with(mut self, key: &str, value: &str) -> Self {
        self.keys.insert(key.into(), encode(value));
        self
    }

    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > if has_wildcard(text) { PATTERN_BYTES_MAX } else { NAME_BYTES_MAX } {
            return Err(Failure::invalid("The MBean's name is too long."));
        }
        let malformed = || Failure::invalid(format!("{text:?} is not of the form domain:key=value,key=value."));
        let (domain, keys) = text.split_once(':').ok_or_else(malformed)?;
        let pairs = keys.split(',').filter(|&pair| pair != "*").map(|pair| pair.split_once('=').ok_or_else(malformed));
        Ok(Self {
            domain: domain.into(),
            keys: pairs.map(|pair| pair.map(|(key, value)| (key.into(), value.into()))).collect::<Result<_>>()?,
            is_open: keys.split(',').any(|pair| pair == "*"),
        })
    }

    pub fn is_pattern(&self) -> bool {
        self.is_open || has_wildcard(&self.domain) || self.keys.values().any(|value| has_wildcard(value))
    }

    pub fn matches(&self, name: &Self) -> bool {
        glob(&self.domain, &name.domain)
            && (self.is_open || self.keys.len() == name.keys.len())
            && self.keys.iter().all(|(key, pattern)| name.keys.get(key).is_some_and(|value| glob(pattern, value)))
    }

    /// Whether a name that has this key could match.
    pub fn allows(&self, key: &str) -> bool {
        self.is_open || self.keys.contains_key(key)
    }

    /// A key's value, unless it has a wildcard.
    pub fn exact(&self, key: &str) -> Option<&str> {
        self.keys.get(key).map(String::as_str).filter(|value| !has_wildcard(value))
    }

    /// In alphabetical order, which is JMX's canonical form.
    pub fn keys_text(&self) -> String {
        let pairs = self.keys.iter().map(|(key, value)| format!("{key}={value}"));
        pairs.chain(self.is_open.then(|| "*".into())).collect::<Vec<_>>().join(",")
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.domain, self.keys_text())
    }
}
