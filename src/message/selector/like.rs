//! `LIKE` patterns, matched in one pass over the string.
//!
//! A pattern is a series of fixed-length parts with `%` between them. The first and last parts have only one place
//! to be. For each part between them the earliest place is as good as any, so nothing is ever tried twice.

use std::collections::BTreeMap;
use std::str::Chars;

use super::error::Problem;
use super::limits::LIKE_PART_CHARS_MAX;

/// The characters of one part, with `None` for `_`.
type Part = Vec<Option<char>>;

pub struct Like {
    first: Part,
    middle: Vec<Search>,
    /// Absent from a pattern without `%`.
    last: Option<Part>,
}

impl Like {
    pub fn new(pattern: &str, escape: Option<char>) -> Result<Self, Problem> {
        let mut like = Self { first: Part::new(), middle: Vec::new(), last: None };
        let mut chars = pattern.chars().peekable();
        while let Some(c) = chars.next() {
            // As in ActiveMQ, the escape character is an ordinary one where it has nothing to escape.
            let escaped = chars.next_if(|&next| Some(c) == escape && ['%', '_', c].contains(&next));
            if escaped.is_some() || c != '%' {
                like.last.as_mut().unwrap_or(&mut like.first).push(escaped.or((c != '_').then_some(c)));
            } else if let Some(part) = like.last.replace(Part::new()) {
                like.middle.push(Search::new(&part)?);
            }
        }
        Ok(like)
    }

    pub fn matches(&self, text: &str) -> bool {
        let mut chars = text.chars();
        if !self.first.iter().all(|wanted| fits(*wanted, chars.next())) {
            return false;
        }
        let Some(last) = &self.last else { return chars.next().is_none() };
        last.iter().rev().all(|wanted| fits(*wanted, chars.next_back()))
            && self.middle.iter().all(|search| search.skip_past(&mut chars))
    }
}

fn fits(wanted: Option<char>, found: Option<char>) -> bool {
    found.is_some() && (wanted.is_none() || wanted == found)
}

/// Finds a part that has `%` on both sides.
enum Search {
    Plain(String),
    /// The shift-and algorithm. Bit `i` of a mask says that a character may stand at position `i` of the part.
    Masked {
        masks: BTreeMap<char, u128>,
        any_mask: u128,
        end_bit: u128,
    },
}

impl Search {
    fn new(part: &Part) -> Result<Self, Problem> {
        if let Some(plain) = part.iter().copied().collect() {
            return Ok(Self::Plain(plain));
        }
        if part.len() > LIKE_PART_CHARS_MAX {
            return Err(Problem::LikePartTooLong);
        }
        let (mut masks, mut any_mask) = (BTreeMap::new(), 0);
        for (position, wanted) in part.iter().enumerate() {
            *wanted.map_or(&mut any_mask, |c| masks.entry(c).or_default()) |= 1 << position;
        }
        Ok(Self::Masked { masks, any_mask, end_bit: 1 << (part.len() - 1) })
    }

    fn skip_past(&self, chars: &mut Chars) -> bool {
        match self {
            Self::Plain(plain) => {
                chars.as_str().split_once(plain.as_str()).map(|(_, after)| *chars = after.chars()).is_some()
            }
            Self::Masked { masks, any_mask, end_bit } => {
                let mut matched_prefixes = 0;
                chars.any(|c| {
                    matched_prefixes = (matched_prefixes << 1 | 1) & (masks.get(&c).unwrap_or(&0) | any_mask);
                    matched_prefixes & end_bit != 0
                })
            }
        }
    }
}
