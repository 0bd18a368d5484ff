//! Topic names and filters, to and from the broker's names.
//!
//! As in ActiveMQ, `/` swaps with `.`, `+` with `*`, and `#` with `>`. The broker reads a comma as a list and trims
//! spaces, so those are escaped, and each MQTT name is one topic of its own.

use super::wire::{Fault, Result, reason};
use crate::client::ADVISORY_PREFIX;
use crate::message::{Destination, DestinationKind, DestinationRef};

/// Even with every character escaped, such a name is within the broker's limit.
const NAME_BYTES_MAX: usize = 4096;
const ESCAPES: [(char, &str); 3] = [(',', "%2C"), (' ', "%20"), ('%', "%25")];
/// Starts the response topic that stands for a queue or a temporary destination.
const REPLY_PREFIX: &str = "$reply/";
const SHARE_PREFIX: &str = "$share/";

#[inline]
fn swap(character: char) -> char {
    match character {
        '/' => '.',
        '.' => '/',
        '+' => '*',
        '*' => '+',
        '#' => '>',
        '>' => '#',
        other => other,
    }
}

fn escape_at(text: &str) -> Option<(char, &'static str)> {
    ESCAPES.into_iter().find(|(_, escape)| text.starts_with(escape))
}

#[inline]
fn to_broker(text: &str, name: &mut String) -> std::result::Result<(), &'static str> {
    name.clear();
    if text.is_empty() || text.len() > NAME_BYTES_MAX {
        return Err("is empty or too long");
    }
    for (index, character) in text.char_indices() {
        // Wherever the level stands, so that a filter and a name agree on its spelling.
        let ends_level =
            || index == 0 || name.ends_with('.') || text.as_bytes().get(index + 1).is_none_or(|&it| it == b'/');
        match character {
            ',' => name.push_str(ESCAPES[0].1),
            ' ' if ends_level() => name.push_str(ESCAPES[1].1),
            '%' if escape_at(&text[index..]).is_some() => name.push_str(ESCAPES[2].1),
            other => name.push(swap(other)),
        }
    }
    if name.trim().len() == name.len() { Ok(()) } else { Err("starts or ends with white space other than a space") }
}

/// Replaces `text` with the MQTT name of the topic `name`.
#[inline]
pub fn from_broker(mut name: &str, text: &mut String) {
    text.clear();
    while let Some(character) = name.chars().next() {
        let escape = if character == '%' { escape_at(name) } else { None };
        text.push(escape.map_or(swap(character), |(plain, _)| plain));
        name = &name[escape.map_or(character.len_utf8(), |(_, escape)| escape.len())..];
    }
}

/// Whether a PUBLISH may carry this name.
#[inline]
pub fn is_plain(text: &str) -> bool {
    !text.bytes().any(|byte| matches!(byte, b'+' | b'#' | 0))
}

/// Replaces `name` with that of the destination that a PUBLISH goes to, and returns its kind.
#[inline]
pub fn read_topic(text: &str, name: &mut String) -> Result<DestinationKind> {
    let fault = |cause: &str| Fault::new(reason::INVALID_TOPIC, format!("a topic name {cause}"));
    if !is_plain(text) {
        return Err(fault("holds a wildcard"));
    }
    let Some(spelled) = text.strip_prefix(REPLY_PREFIX) else {
        return to_broker(text, name).map(|()| DestinationKind::Topic).map_err(fault);
    };
    let destination = Destination::parse(DestinationKind::Queue, spelled).map_err(|_| fault("is empty or too long"))?;
    destination.name().clone_into(name);
    Ok(destination.kind())
}

/// Whether the name is in the broker's own tree, where what a client publishes is dropped.
#[inline]
pub fn is_reserved(text: &str) -> bool {
    text.starts_with('$') && !text.starts_with(REPLY_PREFIX)
}

pub fn response_topic(reply_to: DestinationRef<'_>) -> String {
    if reply_to.kind != DestinationKind::Topic {
        return format!("{REPLY_PREFIX}{reply_to}");
    }
    let mut text = String::new();
    from_broker(&reply_to.name.to_str(), &mut text);
    text
}

pub fn is_shared(filter: &str) -> bool {
    filter.starts_with(SHARE_PREFIX)
}

/// The topics that a filter covers, or `None` if it is not valid.
pub fn read_filter(mut filter: &str) -> Option<Destination> {
    if let Some(shared) = filter.strip_prefix(SHARE_PREFIX) {
        filter = shared.split_once('/').filter(|(group, _)| !group.is_empty() && is_plain(group))?.1;
    }
    let mut levels = filter.rsplit('/').enumerate();
    let is_sound = levels.all(|(from_end, level)| is_plain(level) || level == "+" || (level == "#" && from_end == 0));
    let mut name = String::new();
    (is_sound && to_broker(filter, &mut name).is_ok()).then(|| Destination::topic(&name))
}

/// Whether a wildcard passes over this topic: `$` topics and advisories go only to filters that name them.
#[inline]
pub fn is_hidden_from(pattern: &Destination, name: &str) -> bool {
    ["$", ADVISORY_PREFIX].iter().any(|tree| name.starts_with(tree) && !pattern.name().starts_with(tree))
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_name_is_one_topic_and_comes_back_as_it_was(text in "([a/.*>, ?%😀]|%2C|%20|%25){1,12}") {
            let (mut name, mut back) = (String::new(), String::new());
            read_topic(&text, &mut name).unwrap();
            let topic = Destination::topic(&name);
            assert!(!topic.is_pattern() && topic.parts().unwrap() == [topic.clone()]);
            assert!(read_filter(&format!("{text}/#")).unwrap().matches(&topic));
            from_broker(&name, &mut back);
            assert_eq!(back, text);
        }
    }

    #[test]
    fn a_wildcard_must_be_a_whole_level() {
        for filter in ["", "a#", "#/a", "a/+b", "$share/g", "$share//a", "$share/+/a"] {
            assert_eq!(read_filter(filter), None, "{filter}");
        }
        assert_eq!(read_filter("$share/g/v1.2/+/#"), Some(Destination::topic("v1/2.*.>")));
    }
}
