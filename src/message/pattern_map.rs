//! Finds the patterns that match a name, at a cost that does not grow with those that don't.

use foldhash::HashMap;
use slab::Slab;

use super::Destination;

/// Values filed under destination patterns, as a tree with one level for each element of a name.
pub struct PatternMap<T> {
    /// The first nodes are the roots, one for each kind of destination. A flat slab needs no recursion to drop.
    nodes: Slab<Node<T>>,
}

struct Node<T> {
    children: HashMap<Box<str>, usize>,
    values: Vec<T>,
}

impl<T> Default for Node<T> {
    fn default() -> Self {
        Self { children: HashMap::default(), values: Vec::new() }
    }
}

impl<T> Default for PatternMap<T> {
    fn default() -> Self {
        Self { nodes: super::DestinationKind::ALL.iter().map(|_| Node::default()).enumerate().collect() }
    }
}

fn root(name: &Destination) -> usize {
    name.kind() as usize - super::DestinationKind::Queue as usize
}

/// Whatever follows a `>` has no meaning.
fn path(pattern: &Destination) -> impl Iterator<Item = &str> {
    let length = pattern.elements().position(|element| element == ">").map_or(usize::MAX, |index| index + 1);
    pattern.elements().take(length)
}

impl<T> PatternMap<T> {
    pub fn is_empty(&self) -> bool {
        self.nodes.len() == super::DestinationKind::ALL.len()
    }

    pub fn insert(&mut self, pattern: &Destination, value: T) {
        let mut node = root(pattern);
        for element in path(pattern) {
            node = match self.nodes[node].children.get(element) {
                Some(&child) => child,
                None => {
                    let child = self.nodes.insert(Node::default());
                    self.nodes[node].children.insert(element.into(), child);
                    child
                }
            };
        }
        self.nodes[node].values.push(value);
    }

    /// Removes the first value under exactly this pattern that `is_it` picks.
    pub fn remove(&mut self, pattern: &Destination, is_it: impl FnMut(&T) -> bool) -> Option<T> {
        let mut node = root(pattern);
        let mut trail = Vec::new();
        for element in path(pattern) {
            trail.push((node, element));
            node = *self.nodes[node].children.get(element)?;
        }
        let index = self.nodes[node].values.iter().position(is_it)?;
        let value = self.nodes[node].values.remove(index);
        for (parent, element) in trail.into_iter().rev() {
            if !self.nodes[node].values.is_empty() || !self.nodes[node].children.is_empty() {
                break;
            }
            self.nodes.remove(node);
            self.nodes[parent].children.remove(element);
            node = parent;
        }
        Some(value)
    }

    /// The values of every pattern that matches `name`.
    pub fn matching<'a>(&'a self, name: &Destination) -> Vec<&'a T> {
        let mut found = Vec::new();
        if self.is_empty() {
            return found;
        }
        let mut open = vec![(root(name), name.elements())];
        while let Some((node, mut elements)) = open.pop() {
            let Node { children, values } = &self.nodes[node];
            found.extend(children.get(">").into_iter().flat_map(|&rest| &self.nodes[rest].values));
            let Some(element) = elements.next() else {
                found.extend(values);
                continue;
            };
            let literal = children.get(element).filter(|_| element != "*" && element != ">");
            let any = children.get("*").filter(|_| element != ">");
            open.extend(literal.into_iter().chain(any).map(|&child| (child, elements.clone())));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_map_agrees_with_matching_each_pattern_in_turn() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut name = |elements: &[&str]| {
            let parts: Vec<_> = (0..random.usize(1..5)).map(|_| elements[random.usize(..elements.len())]).collect();
            Destination::topic(&parts.join("."))
        };
        let patterns: Vec<_> = (0..200).map(|_| name(&["a", "b", "", "*", ">"])).collect();
        let mut map = PatternMap::default();
        patterns.iter().enumerate().for_each(|(index, pattern)| map.insert(pattern, index));

        for _ in 0..500 {
            let name = name(&["a", "b", "c", "", "*", ">"]);
            let mut found: Vec<_> = map.matching(&name).into_iter().copied().collect();
            found.sort();
            assert_eq!(found, (0..200).filter(|&index| patterns[index].matches(&name)).collect::<Vec<_>>(), "{name}");
        }
        for (index, pattern) in patterns.iter().enumerate() {
            assert_eq!(map.remove(pattern, |&value| value == index), Some(index));
        }
        assert!(map.is_empty());
    }
}
