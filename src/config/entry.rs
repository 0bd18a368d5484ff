//! Settings that apply to some destinations only, and ActiveMQ's rule for choosing among them.

use super::check;
use super::setting::{Fields, Setting, TableReader};
use crate::message::Destination;

/// Settings for the destinations that match any of some names or patterns.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry<T> {
    pub destinations: Vec<Destination>,
    pub settings: T,
}

impl<T> Entry<T> {
    /// Entries are never merged. An exact name wins, then a pattern that is narrower than the others, then the
    /// pattern that sorts first, then the earlier entry.
    pub(super) fn choose<'a>(entries: &'a [Self], destination: &Destination) -> Option<&'a T> {
        let matching = || {
            let names = entries.iter().flat_map(|entry| entry.destinations.iter().map(move |name| (name, entry)));
            names.filter(|(name, _)| name.matches(destination))
        };
        let has_narrower =
            |name: &Destination| matching().any(|(other, _)| name.matches(other) && !other.matches(name));
        let (_, entry) = matching().min_by_key(|&(name, _)| (name != destination, has_narrower(name), name.name()))?;
        Some(&entry.settings)
    }
}

/// In a file, the destinations and their settings share one table.
impl<T: Fields> Fields for Entry<T> {
    fn read_fields(table: &mut TableReader) -> Option<Self> {
        let destinations = table.field::<Vec<_>>("destinations", None, |destinations| check::some(destinations));
        let settings = T::read_fields(table);
        Some(Self { destinations: destinations?, settings: settings? })
    }

    fn write_fields(&self, table: &mut toml::Table) {
        table.insert("destinations".into(), self.destinations.write());
        self.settings.write_fields(table);
    }

    #[cfg(test)]
    fn field_words() -> Vec<String> {
        T::field_words()
    }
}
