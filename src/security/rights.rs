//! Works out what one user may do with a destination, or with everything that a wildcard could ever match.

use crate::config::{Grant, Rights, VirtualTopic};
use crate::message::Destination;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    Read,
    Write,
    /// To create and delete.
    Admin,
}

#[derive(Clone, Copy, Debug, Default)]
struct RightSet([bool; 3]);

impl RightSet {
    fn of(grant: &Grant, groups: &[String]) -> Self {
        let admits = |allowed: &Vec<String>| allowed.iter().any(|group| group == "*" || groups.contains(group));
        Self([&grant.read, &grant.write, &grant.admin].map(admits))
    }

    fn has(self, right: Right) -> bool {
        self.0[right as usize]
    }
}

/// The part of the rights that concerns one user.
#[derive(Debug)]
pub struct Grants {
    entries: Vec<(Destination, RightSet)>,
    everywhere: RightSet,
    temporary: RightSet,
    virtual_topics: Vec<VirtualTopic>,
}

impl Grants {
    pub(super) fn new(rights: &Rights, virtual_topics: &[VirtualTopic], groups: &[String]) -> Self {
        let entries = rights.grants().map(|(name, grant)| (name, RightSet::of(grant, groups)));
        Self {
            entries: entries.filter(|(_, set)| set.0.contains(&true)).map(|(name, set)| (name.clone(), set)).collect(),
            everywhere: RightSet::of(&rights.everywhere, groups),
            temporary: rights.temporary.as_ref().map_or(RightSet([true; 3]), |grant| RightSet::of(grant, groups)),
            virtual_topics: virtual_topics.to_vec(),
        }
    }

    /// `name` is one destination or one pattern, and not a comma list.
    pub fn allow(&self, right: Right, name: &Destination) -> bool {
        if name.kind().is_temporary() {
            return self.temporary.has(right);
        }
        let granting = self.entries.iter().filter(|(entry, set)| set.has(right) && covers(entry, name));
        let mut granting = granting.map(|(entry, _)| entry);
        // Whoever makes a virtual topic's queue gets the topic's messages. A right to every queue does not mean that.
        let mut topics = self.virtual_topics.iter().filter_map(|rule| rule.topic_feeding(name));
        if right == Right::Admin && topics.any(|topic| !self.allow(Right::Read, &topic)) {
            return granting.any(|entry| entry.elements().any(|element| element != "*" && element != ">"));
        }
        self.everywhere.has(right) || granting.next().is_some()
    }
}

/// Whether `entry` matches every name that `name` does.
fn covers(entry: &Destination, name: &Destination) -> bool {
    let rest_starts_at = |pattern: &Destination| pattern.elements().position(|element| element == ">");
    entry.matches(name)
        && rest_starts_at(name).is_none_or(|wanted| rest_starts_at(entry).is_some_and(|granted| granted <= wanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all_names(elements: &[&str], length_max: u32) -> Vec<Destination> {
        let name = |length: u32, number: usize| {
            let digits = (0..length).map(|place| elements[number / elements.len().pow(place) % elements.len()]);
            Destination::queue(&digits.collect::<Vec<_>>().join("."))
        };
        (1..=length_max).flat_map(|length| (0..elements.len().pow(length)).map(move |n| name(length, n))).collect()
    }

    #[test]
    fn a_wildcard_is_allowed_only_if_everything_it_could_match_is() {
        let (patterns, names) = (all_names(&["a", "b", "*", ">"], 3), all_names(&["a", "b", "c"], 4));
        for entry in &patterns {
            assert!(covers(entry, entry), "{entry}");
            for pattern in patterns.iter().filter(|pattern| covers(entry, pattern)) {
                let leak = names.iter().find(|name| pattern.matches(name) && !entry.matches(name));
                assert_eq!(leak, None, "{entry} covers {pattern}");
            }
        }
    }
}
