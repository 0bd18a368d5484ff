//! JMS message selectors, with ActiveMQ's extensions. `docs/selectors.md` is the reference for the language.
//!
//! Only parsing can fail, so one consumer's selector never troubles a producer. Nothing backtracks: time is
//! linear in the selector for a given message, and linear in the message for a given selector.

mod error;
mod evaluate;
mod expression;
mod field;
mod like;
mod limits;
mod number;
mod operand;
mod parse;
mod pattern;
#[cfg(test)]
mod tests;
mod token;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

pub use error::SelectorError;
use error::{Place, Problem};
use evaluate::Evaluation;
use expression::Expression;
use field::PropertyNames;
use limits::{Budget, TEXT_BYTES_MAX};
pub(super) use number::Number;
use operand::Strings;

use super::Message;

const CONVERT_STRINGS_PREFIX: &str = "convert_string_expressions:";

/// A condition on a message's headers and properties. Cloning is cheap, and two are equal if their texts are.
#[derive(Clone)]
pub struct Selector(Arc<Parsed>);

struct Parsed {
    text: Box<str>,
    root: Expression,
    names: PropertyNames,
    strings: Strings,
}

impl Selector {
    /// A blank selector matches every message, as JMS asks.
    pub fn parse(text: &str) -> Result<Self, SelectorError> {
        if text.len() > TEXT_BYTES_MAX {
            let excess = Place::start_of(&text[text.floor_char_boundary(TEXT_BYTES_MAX)..]);
            return Err(SelectorError::new(text, excess.fault(Problem::TooLong)));
        }
        let (source, strings) = match text.strip_prefix(CONVERT_STRINGS_PREFIX) {
            Some(source) => (source, Strings::Converted),
            None if text.trim().is_empty() => ("TRUE", Strings::Strict),
            None => (text, Strings::Strict),
        };
        let (root, names) = parse::parse(source).map_err(|fault| SelectorError::new(text, fault))?;
        Ok(Self(Arc::new(Parsed { text: text.into(), root, names, strings })))
    }

    /// `None` for blank text, which saves evaluating it.
    pub fn parse_optional(text: &str) -> Result<Option<Self>, SelectorError> {
        (!text.trim().is_empty()).then(|| Self::parse(text)).transpose()
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// Uses the redelivery count that the message arrived with.
    pub fn matches(&self, message: &Message) -> bool {
        self.matches_delivery(message, message.redeliveries())
    }

    /// `redeliveries` is the broker's current count, which `JMSRedelivered` and `JMSXDeliveryCount` report.
    pub fn matches_delivery(&self, message: &Message, redeliveries: u16) -> bool {
        let Parsed { root, names, strings, .. } = &*self.0;
        let properties = &names.read(message);
        let mut evaluation = Evaluation { message, redeliveries, properties, strings: *strings, budget: Budget::new() };
        evaluation.evaluate(root).truth() == Some(true)
    }
}

impl PartialEq for Selector {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Eq for Selector {}

impl Hash for Selector {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text().hash(state);
    }
}

impl fmt::Debug for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.text(), f)
    }
}
