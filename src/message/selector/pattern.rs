//! Java's regular expressions, `replaceAll` and `split`, on an engine that never backtracks.

use std::ops::Range;
use std::str::Chars;

use regex::{CaptureLocations, Regex, RegexBuilder};

use super::error::Problem;
use super::limits::{Budget, FOLDED_CLASSES_MAX, REGEX_COMPILED_BYTES_MAX, REGEX_TEXT_BYTES_MAX};

/// The classes that Java writes as `\p{Alpha}` and keeps to ASCII.
const POSIX_CLASSES: [&str; 13] = [
    "Alnum", "Alpha", "ASCII", "Blank", "Cntrl", "Digit", "Graph", "Lower", "Print", "Punct", "Space", "Upper",
    "XDigit",
];

#[derive(Clone)]
pub struct Pattern(Regex);

impl Pattern {
    pub fn new(java: &str, budget: &mut Budget) -> Result<Self, Problem> {
        if java.len() > REGEX_TEXT_BYTES_MAX {
            return Err(Problem::Regex(format!("it is over the limit of {REGEX_TEXT_BYTES_MAX} bytes")));
        }
        budget.fold(folded_class_count(java)).ok_or_else(|| {
            Problem::Regex(format!("a selector is limited to {FOLDED_CLASSES_MAX} character classes that ignore case"))
        })?;
        let compiled = RegexBuilder::new(&translate(java))
            .crlf(true)
            .size_limit(REGEX_COMPILED_BYTES_MAX)
            .dfa_size_limit(REGEX_COMPILED_BYTES_MAX)
            .build();
        compiled.map(Self).map_err(|error| {
            // The lines before the last quote the pattern.
            let report = error.to_string();
            Problem::Regex(report.lines().next_back().unwrap_or_default().trim_start_matches("error: ").into())
        })
    }

    pub fn is_found_in(&self, text: &str) -> bool {
        self.0.is_match(text)
    }

    /// Gives `None` if the replacement is malformed or the budget runs out.
    pub fn replace(&self, text: &str, replacement: &str, budget: &mut Budget) -> Option<String> {
        let mut matches = Matches::new(self, text);
        let (mut built, mut copied_bytes) = (String::new(), 0);
        while let Some(found) = matches.next(budget)? {
            budget.append(&mut built, &text[copied_bytes..found.start])?;
            // Empty groups expand to nothing, so it is the replacement's own length that bounds the work.
            budget.build(replacement.len())?;
            matches.expand(replacement, &mut built, budget)?;
            copied_bytes = found.end;
        }
        budget.append(&mut built, &text[copied_bytes..])?;
        Some(built)
    }

    /// A positive `limit` caps the number of parts, and 0 drops empty parts from the end.
    pub fn split<'t>(&self, text: &'t str, limit: i64, budget: &mut Budget) -> Option<Vec<&'t str>> {
        let mut matches = Matches::new(self, text);
        let (mut parts, mut start) = (Vec::new(), 0);
        while parts.len() as i64 + 1 != limit
            && let Some(found) = matches.next(budget)?
        {
            if found.end > 0 {
                parts.push(&text[start..found.start]);
                start = found.end;
            }
        }
        parts.push(&text[start..]);
        while limit == 0 && !text.is_empty() && parts.pop_if(|part| part.is_empty()).is_some() {}
        Some(parts)
    }
}

/// Successive matches as Java finds them: an empty one may directly follow one that is not.
struct Matches<'a> {
    regex: &'a Regex,
    text: &'a str,
    groups: CaptureLocations,
    resume_at: usize,
}

impl<'a> Matches<'a> {
    fn new(Pattern(regex): &'a Pattern, text: &'a str) -> Self {
        Self { regex, text, groups: regex.capture_locations(), resume_at: 0 }
    }

    /// The outer `None` says that the budget ran out.
    fn next(&mut self, budget: &mut Budget) -> Option<Option<Range<usize>>> {
        let Some(unread) = self.text.get(self.resume_at..) else { return Some(None) };
        budget.search(unread.len())?;
        let found = self.regex.captures_read_at(&mut self.groups, self.text, self.resume_at);
        Some(found.map(|found| {
            let following_bytes = self.text[found.end()..].chars().next().map_or(1, char::len_utf8);
            self.resume_at = found.end() + if found.is_empty() { following_bytes } else { 0 };
            found.range()
        }))
    }

    /// Appends `replacement`, in which `$1` and `${name}` are groups of the last match and `\` escapes.
    fn expand(&self, replacement: &str, built: &mut String, budget: &mut Budget) -> Option<()> {
        let mut chars = replacement.chars();
        while let Some(c) = chars.next() {
            match c {
                '\\' => built.push(chars.next()?),
                '$' => {
                    let (start, end) = self.groups.get(self.take_group(&mut chars)?).unwrap_or_default();
                    budget.append(built, &self.text[start..end])?;
                }
                _ => built.push(c),
            }
        }
        Some(())
    }

    fn take_group(&self, chars: &mut Chars) -> Option<usize> {
        if let Some(name) = take_braced(chars) {
            return self.regex.capture_names().position(|candidate| candidate == Some(name));
        }
        // Java reads as many digits as still name a group.
        let mut group = None;
        while let Some(digit) = chars.clone().next().and_then(|c| c.to_digit(10))
            && let longer = group.unwrap_or(0) * 10 + digit as usize
            && longer < self.groups.len()
        {
            group = Some(longer);
            chars.next();
        }
        group
    }
}

fn take_braced<'a>(chars: &mut Chars<'a>) -> Option<&'a str> {
    let (inside, after) = chars.as_str().strip_prefix('{')?.split_once('}')?;
    *chars = after.chars();
    Some(inside)
}

/// An upper bound, found without parsing, on the character classes that compiling makes ignore case.
fn folded_class_count(java: &str) -> usize {
    let ignores_case = |flags: &str| flags.trim_start_matches(['m', 's', 'u', 'x', 'R', 'U']).starts_with('i');
    if !java.split('?').skip(1).any(ignores_case) {
        return 0;
    }
    ["[", "\\p", "\\P", "&&", "--", "~~"].into_iter().map(|opening| java.matches(opening).count()).sum()
}

/// Rewrites the escapes that the two engines read differently. The rest of their syntax is shared.
fn translate(java: &str) -> String {
    let mut translated = String::new();
    let mut chars = java.chars();
    while let Some(c) = chars.next() {
        match if c == '\\' { chars.next() } else { None } {
            Some(escaped) => translated += &translate_escape(escaped, &mut chars),
            None => translated.push(c),
        }
    }
    translated
}

fn translate_escape(escaped: char, chars: &mut Chars) -> String {
    let ascii_class = |name: &str| format!("[[:{}{name}:]]", if escaped.is_uppercase() { "^" } else { "" });
    match escaped {
        'd' | 'D' => ascii_class("digit"),
        's' | 'S' => ascii_class("space"),
        'w' | 'W' => ascii_class("word"),
        'p' | 'P' => match take_braced(chars) {
            Some(name) if POSIX_CLASSES.contains(&name) => ascii_class(&name.to_lowercase()),
            Some(name) => format!("\\{escaped}{{{name}}}"),
            None => format!("\\{escaped}"),
        },
        'Q' => {
            let (quoted, after) = chars.as_str().split_once("\\E").unwrap_or((chars.as_str(), ""));
            *chars = after.chars();
            regex::escape(quoted)
        }
        _ if escaped.is_ascii_alphanumeric() => format!("\\{escaped}"),
        _ => format!("\\x{{{:x}}}", escaped as u32),
    }
}
