//! Destination names: kinds, comma lists, wildcards, and the hash that picks a shard.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::JavaStr;

/// The longest name. Three times as many bytes still fit an OpenWire string, whatever the script.
const NAME_BYTES_MAX: usize = 16 * 1024;

/// The discriminants are OpenWire's type numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DestinationKind {
    Queue = 100,
    Topic = 101,
    TempQueue = 102,
    TempTopic = 103,
}

impl DestinationKind {
    pub const ALL: [Self; 4] = [Self::Queue, Self::Topic, Self::TempQueue, Self::TempTopic];

    pub fn from_code(code: u8) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| *kind as u8 == code)
    }

    pub fn is_topic(self) -> bool {
        matches!(self, Self::Topic | Self::TempTopic)
    }

    pub fn is_temporary(self) -> bool {
        matches!(self, Self::TempQueue | Self::TempTopic)
    }

    pub fn prefix(self) -> &'static str {
        match self {
            Self::Queue => "queue://",
            Self::Topic => "topic://",
            Self::TempQueue => "temp-queue://",
            Self::TempTopic => "temp-topic://",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    #[error("a destination needs a name")]
    Empty,
    #[error("a destination name of {0} bytes is over the limit of {NAME_BYTES_MAX}")]
    TooLong(usize),
}

/// One destination, or a wildcard pattern over several. Cloning is cheap.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Destination(Arc<Named>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Named {
    kind: DestinationKind,
    name: Box<str>,
    hash: u64,
    is_pattern: bool,
}

impl Destination {
    /// Takes the name as it is: a comma or a prefix in it has no meaning.
    pub fn new(kind: DestinationKind, name: &str) -> Self {
        let hash = xxh3_64_with_seed(name.as_bytes(), kind as u64);
        let is_pattern = name.split('.').any(|element| element == "*" || element == ">");
        Self(Arc::new(Named { kind, name: name.into(), hash, is_pattern }))
    }

    pub fn queue(name: &str) -> Self {
        Self::new(DestinationKind::Queue, name)
    }

    pub fn topic(name: &str) -> Self {
        Self::new(DestinationKind::Topic, name)
    }

    /// Makes one valid name from text that clients had a part in: commas are escaped, and the excess is cut off.
    pub fn fitted(kind: DestinationKind, text: &str) -> Self {
        let name = text.replace(',', "&sbquo;");
        Self::new(kind, name[..name.floor_char_boundary(NAME_BYTES_MAX)].trim())
    }

    /// Reads one name as users write it. A prefix such as `topic://` overrides `kind`.
    pub fn parse(kind: DestinationKind, text: &str) -> Result<Self, NameError> {
        let text = text.trim();
        let prefixed =
            DestinationKind::ALL.into_iter().find_map(|kind| Some((kind, text.strip_prefix(kind.prefix())?)));
        let (kind, name) = prefixed.unwrap_or((kind, text));
        Self::checked(kind, name)
    }

    fn checked(kind: DestinationKind, name: &str) -> Result<Self, NameError> {
        match name.len() {
            0 => Err(NameError::Empty),
            1..=NAME_BYTES_MAX => Ok(Self::new(kind, name)),
            length => Err(NameError::TooLong(length)),
        }
    }

    /// Reads a name that may be a comma list, such as `a,b,topic://c`. Repeats collapse.
    pub fn parse_list(kind: DestinationKind, text: &str) -> Result<Vec<Self>, NameError> {
        let mut seen = foldhash::HashSet::default();
        let mut parts = Vec::new();
        for part in text.split(',').filter(|part| !part.trim().is_empty()) {
            let part = Self::parse(kind, part)?;
            if seen.insert(part.clone()) {
                parts.push(part);
            }
        }
        if parts.is_empty() { Err(NameError::Empty) } else { Ok(parts) }
    }

    /// The destinations in a name that a client spelled. As in ActiveMQ, a prefix counts only in a comma list.
    pub fn parts(&self) -> Result<Vec<Self>, NameError> {
        if self.name().contains(',') {
            return Self::parse_list(self.kind(), self.name());
        }
        Ok(vec![Self::checked(self.kind(), self.name().trim())?])
    }

    /// The first of [`Self::parts`], or the name as it stands if it has none.
    pub fn first_part(&self) -> Self {
        self.parts().map_or_else(|_| self.clone(), |mut parts| parts.swap_remove(0))
    }

    pub fn kind(&self) -> DestinationKind {
        self.0.kind
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn elements(&self) -> impl Iterator<Item = &str> + Clone {
        self.name().split('.')
    }

    pub fn is_pattern(&self) -> bool {
        self.0.is_pattern
    }

    /// Whether this name or pattern covers `other`. `*` stands for one element and `>` for all the rest, or none.
    /// So `a.*` does not cover a queue named `a.>`, which holds more than its reader may have the right to.
    pub fn matches(&self, other: &Self) -> bool {
        if !self.is_pattern() || self.kind() != other.kind() {
            return self == other;
        }
        let mut others = other.elements();
        for element in self.elements() {
            if element == ">" {
                return true;
            }
            if !others.next().is_some_and(|other| (element == "*" && other != ">") || element == other) {
                return false;
            }
        }
        others.next().is_none()
    }

    /// A hash that is the same in every run and release, as `storage-format.md` defines it.
    pub fn stable_hash(&self) -> u64 {
        self.0.hash
    }

    pub fn home_shard(&self, shard_count: usize) -> usize {
        (self.0.hash % shard_count as u64) as usize
    }
}

impl Hash for Destination {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.kind().prefix(), self.name())
    }
}

/// Quotes and escapes the name, so that a client cannot forge a log line with it.
impl fmt::Debug for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_string(), f)
    }
}

/// A destination as a message or a command spells it, which may be a comma list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DestinationRef<'a> {
    pub kind: DestinationKind,
    pub name: JavaStr<'a>,
}

impl DestinationRef<'_> {
    pub fn parts(&self) -> Result<Vec<Destination>, NameError> {
        self.to_destination().parts()
    }

    pub fn first_part(&self) -> Destination {
        self.to_destination().first_part()
    }

    /// The name as it stands, commas included.
    pub fn to_destination(&self) -> Destination {
        Destination::new(self.kind, &self.name.to_str())
    }
}

impl fmt::Display for DestinationRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.kind.prefix(), self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_list_takes_prefixes_and_drops_repeats() {
        let parts = Destination::parse_list(DestinationKind::Queue, " a, b ,topic://a,,a").unwrap();
        assert_eq!(parts, [Destination::queue("a"), Destination::queue("b"), Destination::topic("a")]);
        assert_eq!(Destination::parse_list(DestinationKind::Queue, " , "), Err(NameError::Empty));
    }

    #[test]
    fn wildcards_match_whole_elements() {
        let matches = |pattern, name| Destination::queue(pattern).matches(&Destination::queue(name));
        assert!(matches("a.>", "a") && matches("a.>", "a.b.c") && matches("*.b", "a.b") && matches(">", "a"));
        assert!(!matches("a.*", "a") && !matches("a.*", "a.b.c") && !matches("a*", "ab") && !matches("a.>", "ab"));
        assert!(matches("a.>", "a.*") && !matches("a.*", "a.>"));
        assert!(!Destination::topic(">").matches(&Destination::queue("a")));
    }
}
