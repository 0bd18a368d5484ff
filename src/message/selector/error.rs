//! Why a selector was refused, and where.

use super::limits::{LIKE_PART_CHARS_MAX, NESTING_MAX, REGEX_COUNT_MAX, TEXT_BYTES_MAX};

/// How much of the selector an error quotes.
const EXCERPT_CHARS_MAX: usize = 24;

/// A selector that cannot be used. The text names the cause and its place, and is safe to log.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid selector: {problem}, at {}", self.place())]
pub struct SelectorError {
    problem: Problem,
    position_chars: usize,
    excerpt: String,
}

impl SelectorError {
    pub(super) fn new(text: &str, fault: Fault) -> Self {
        let (before, after) = text.split_at(text.len() - fault.at.bytes_left);
        Self {
            problem: fault.problem,
            position_chars: before.chars().count() + 1,
            excerpt: after.chars().take(EXCERPT_CHARS_MAX).collect(),
        }
    }

    fn place(&self) -> String {
        match self.excerpt.as_str() {
            "" => "the end".into(),
            excerpt => format!("character {} ({excerpt:?})", self.position_chars),
        }
    }
}

/// A place in a selector, counted from the end so that the unread text alone gives it.
#[derive(Clone, Copy)]
pub struct Place {
    bytes_left: usize,
}

impl Place {
    pub fn start_of(unread: &str) -> Self {
        Self { bytes_left: unread.len() }
    }

    pub fn fault(self, problem: Problem) -> Fault {
        Fault { at: self, problem }
    }
}

pub struct Fault {
    at: Place,
    problem: Problem,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("this character has no meaning")]
    StrayCharacter,
    #[error("strings go in single quotes")]
    WrongQuote,
    #[error("write <> for \"not equal\"")]
    BangEqual,
    #[error("this string is never closed")]
    UnclosedString,
    #[error("this comment is never closed")]
    UnclosedComment,
    #[error("this number does not fit a long")]
    NumberOutOfRange,
    #[error("a number that starts with 0 is octal and cannot hold 8 or 9")]
    NotOctal,
    #[error("only numbers, properties and calculations can be ordered")]
    NotOrdered,
    #[error("write IS NULL or IS NOT NULL to compare with NULL")]
    ComparedWithNull,
    #[error("TRUE and FALSE cannot be compared with a number or a string")]
    ComparedWithBoolean,
    #[error("IN needs a property or header name on its left")]
    InWithoutName,
    #[error("unknown function; the functions are REGEX, INLIST, MAKELIST, SPLIT and REPLACE")]
    UnknownFunction,
    #[error("wrong number of arguments; write {0}")]
    Arguments(&'static str),
    #[error("this regular expression cannot be used: {0}")]
    Regex(String),
    #[error("XPATH and XQUERY are not supported; have the producer copy the value into a property")]
    XmlQuery,
    #[error("the text goes past the limit of {TEXT_BYTES_MAX} bytes")]
    TooLong,
    #[error("the nesting goes past the limit of {NESTING_MAX} levels")]
    TooDeep,
    #[error("the limit is {REGEX_COUNT_MAX} regular expressions")]
    TooManyRegexes,
    #[error("a part of a LIKE pattern that holds _ between two % is limited to {LIKE_PART_CHARS_MAX} characters")]
    LikePartTooLong,
}
