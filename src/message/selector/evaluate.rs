//! Works out an expression for one message.
//!
//! Nothing here fails. Whatever has no result, such as a number plus a string, is null, and so is whatever
//! would overspend the [`Budget`].

use std::borrow::Cow;

use super::expression::{Call, Expression, PatternSource, Step, Term};
use super::limits::Budget;
use super::number::Arithmetic;
use super::operand::{Operand, Order, Strings};
use super::pattern::Pattern;
use crate::message::Message;

pub struct Evaluation<'a> {
    pub message: &'a Message,
    pub redeliveries: u16,
    pub properties: &'a [Option<Operand<'a>>],
    pub strings: Strings,
    pub budget: Budget,
}

impl<'a> Evaluation<'a> {
    pub fn evaluate(&mut self, expression: &'a Expression) -> Operand<'a> {
        let mut value = match &expression.start {
            Term::Literal(literal) => literal.borrowed(),
            Term::Header(header) => header.read(self.message, self.redeliveries),
            Term::Property(slot) => self.properties[*slot].as_ref().map_or(Operand::Null, Operand::borrowed),
            Term::Call(call) => self.call(call).unwrap_or(Operand::Null),
        };
        for step in &expression.steps {
            value = self.apply(value, step).unwrap_or(Operand::Null);
        }
        value
    }

    fn apply(&mut self, left: Operand<'a>, step: &'a Step) -> Option<Operand<'a>> {
        let truth = match step {
            Step::Or(right) => or(left.truth(), || self.evaluate(right).truth()),
            Step::And(right) => and(left.truth(), || self.evaluate(right).truth()),
            Step::Not => not(left.truth()),
            Step::IsNull => Some(left.known().is_none()),
            Step::Equal(right) => left.equals(&self.evaluate(right), self.strings),
            Step::Order(order, right) => self.is_in_order(&left, *order, right),
            Step::Between(bounds) => and(self.is_in_order(&left, Order::AtLeast, &bounds[0]), || {
                self.is_in_order(&left, Order::AtMost, &bounds[1])
            }),
            Step::Outside(bounds) => or(self.is_in_order(&left, Order::Less, &bounds[0]), || {
                self.is_in_order(&left, Order::Greater, &bounds[1])
            }),
            Step::Like(like) => left.known().map(|known| known.text().is_some_and(|text| like.matches(text))),
            Step::In(strings) => left.text().map(|text| strings.contains(text)),
            Step::Arithmetic(operation, right) => return self.calculate(left, *operation, right),
            Step::Negate => return Some(Operand::Number(left.number()?.negate())),
        };
        truth.map(Operand::Boolean)
    }

    fn is_in_order(&mut self, left: &Operand<'a>, order: Order, right: &'a Expression) -> Option<bool> {
        left.is_in_order(order, &self.evaluate(right), self.strings)
    }

    fn calculate(&mut self, left: Operand<'a>, operation: Arithmetic, right: &'a Expression) -> Option<Operand<'a>> {
        let right = self.evaluate(right);
        match left {
            Operand::Text(mut text) if operation == Arithmetic::Add => {
                if let Cow::Borrowed(to_copy) = text {
                    self.budget.build(to_copy.len())?;
                }
                self.budget.append(text.to_mut(), &right.printed()?)?;
                Some(Operand::Text(text))
            }
            _ => Some(Operand::Number(left.number()?.calculate(operation, right.number()?))),
        }
    }

    fn call(&mut self, call: &'a Call) -> Option<Operand<'a>> {
        match call {
            Call::Regex { pattern, text } => self.regex(pattern, text).map(Operand::Boolean),
            Call::InList { list, wanted } => self.in_list(list, wanted).map(Operand::Boolean),
            Call::MakeList(items) => Some(Operand::List(items.iter().map(|item| self.evaluate(item)).collect())),
            Call::Split { text, pattern, limit } => self.split(text, pattern, limit.as_ref()).map(Operand::List),
            Call::Replace { text, pattern, replacement } => self.replace(text, pattern, replacement).map(Operand::Text),
        }
    }

    /// As in ActiveMQ, a null argument makes this false rather than unknown.
    fn regex(&mut self, pattern: &'a PatternSource, text: &'a Expression) -> Option<bool> {
        let text = self.evaluate(text);
        let Some(text) = text.printed() else { return Some(false) };
        Some(self.pattern(pattern)?.is_some_and(|pattern| pattern.is_found_in(&text)))
    }

    fn in_list(&mut self, list: &'a Expression, wanted: &'a Expression) -> Option<bool> {
        let Operand::List(items) = self.evaluate(list) else { return None };
        let wanted = self.evaluate(wanted);
        Some(items.iter().filter_map(Operand::known).any(|item| item.equals(&wanted, Strings::Strict) == Some(true)))
    }

    fn split(
        &mut self,
        text: &'a Expression,
        pattern: &'a PatternSource,
        limit: Option<&'a Expression>,
    ) -> Option<Vec<Operand<'a>>> {
        let limit = limit.map_or(Some(0), |limit| self.evaluate(limit).number()?.whole())?;
        let text = self.evaluate(text);
        let parts = self.pattern(pattern)??.split(text.text()?, limit, &mut self.budget)?;
        self.budget.build(text.text()?.len())?;
        Some(parts.into_iter().map(|part| Operand::Text(part.to_owned().into())).collect())
    }

    fn replace(
        &mut self,
        text: &'a Expression,
        pattern: &'a PatternSource,
        replacement: &'a Expression,
    ) -> Option<Cow<'a, str>> {
        let (text, replacement) = (self.evaluate(text), self.evaluate(replacement));
        self.pattern(pattern)??.replace(text.text()?, replacement.text()?, &mut self.budget).map(Cow::Owned)
    }

    /// `None` for a pattern that does not compile, and `Some(None)` for a null one.
    fn pattern(&mut self, source: &'a PatternSource) -> Option<Option<Cow<'a, Pattern>>> {
        match source {
            PatternSource::Literal(pattern) => Some(Some(Cow::Borrowed(pattern))),
            PatternSource::Computed(text) => {
                let text = self.evaluate(text);
                text.printed().map(|text| Pattern::new(&text, &mut self.budget).map(Cow::Owned)).transpose().ok()
            }
        }
    }
}

/// Three-valued logic, in which `None` is unknown. The right side is worked out only if it matters.
fn or(left: Option<bool>, right: impl FnOnce() -> Option<bool>) -> Option<bool> {
    match left {
        Some(true) => left,
        Some(false) => right(),
        None => right().filter(|&is_true| is_true),
    }
}

fn and(left: Option<bool>, right: impl FnOnce() -> Option<bool>) -> Option<bool> {
    not(or(not(left), || not(right())))
}

fn not(truth: Option<bool>) -> Option<bool> {
    truth.map(|is_true| !is_true)
}
