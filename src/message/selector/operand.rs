//! The values that a selector computes with, and how two of them compare.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::number::Number;
use crate::message::{JavaStr, Value};

pub enum Operand<'a> {
    /// A missing property, an unknown truth, or a calculation that has no result.
    Null,
    Boolean(bool),
    Number(Number),
    Text(Cow<'a, str>),
    List(Vec<Operand<'a>>),
    /// A property of a type that JMS does not define, such as a byte array. It is there, but equals nothing.
    Foreign,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Less,
    AtMost,
    Greater,
    AtLeast,
}

/// Whether a string that meets a number or a boolean is read as one.
#[derive(Clone, Copy, PartialEq)]
pub enum Strings {
    Strict,
    Converted,
}

impl<'a> Operand<'a> {
    /// A copy that borrows the text. Only functions make lists, so there is never a stored one to copy.
    pub fn borrowed(&self) -> Operand<'_> {
        match self {
            Self::Null => Operand::Null,
            Self::Boolean(value) => Operand::Boolean(*value),
            Self::Number(number) => Operand::Number(*number),
            Self::Text(text) => Operand::Text(Cow::Borrowed(text)),
            Self::List(_) | Self::Foreign => Operand::Foreign,
        }
    }

    /// `None` is unknown. Anything that is not a boolean is false.
    pub fn truth(&self) -> Option<bool> {
        self.known().map(|known| matches!(known, Self::Boolean(true)))
    }

    pub fn known(&self) -> Option<&Self> {
        if let Self::Null = self { None } else { Some(self) }
    }

    pub fn number(&self) -> Option<Number> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// A string, number or boolean as Java prints it.
    pub fn printed(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Boolean(value) => Some(value.to_string().into()),
            Self::Number(number) => Some(number.to_string().into()),
            _ => self.text().map(Cow::Borrowed),
        }
    }

    /// As in ActiveMQ, and unlike in SQL, only a null on the left alone makes the answer unknown.
    pub fn equals(&self, other: &Self, strings: Strings) -> Option<bool> {
        match (self, other) {
            (Self::Null, Self::Null) => Some(true),
            (Self::Null, _) => None,
            (Self::Text(left), Self::Text(right)) => Some(left == right),
            _ => Some(self.compare(other, strings).is_some_and(Ordering::is_eq)),
        }
    }

    pub fn is_in_order(&self, order: Order, other: &Self, strings: Strings) -> Option<bool> {
        Some(self.known()?.compare(other.known()?, strings).is_some_and(match order {
            Order::Less => Ordering::is_lt,
            Order::AtMost => Ordering::is_le,
            Order::Greater => Ordering::is_gt,
            Order::AtLeast => Ordering::is_ge,
        }))
    }

    /// `None` for values of different kinds.
    fn compare(&self, other: &Self, strings: Strings) -> Option<Ordering> {
        match (self, other) {
            (Self::Number(left), Self::Number(right)) => Some(left.compare(*right)),
            (Self::Boolean(left), Self::Boolean(right)) => Some(left.cmp(right)),
            (Self::Text(left), Self::Text(right)) => Some(left.encode_utf16().cmp(right.encode_utf16())),
            _ if strings == Strings::Strict => None,
            (Self::Number(left), Self::Text(right)) => Some(left.compare(left.parse_alike(right)?)),
            (Self::Boolean(left), Self::Text(right)) => Some(left.cmp(&right.eq_ignore_ascii_case("true"))),
            (Self::Text(_), _) => other.compare(self, strings).map(Ordering::reverse),
            _ => None,
        }
    }
}

impl<'a> From<Value<'a>> for Operand<'a> {
    fn from(value: Value<'a>) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Boolean(value),
            Value::Byte(value) => Self::Number(Number::Int(value.into())),
            Value::Short(value) => Self::Number(Number::Int(value.into())),
            Value::Int(value) => Self::Number(Number::Int(value)),
            Value::Long(value) => Self::Number(Number::Long(value)),
            Value::Float(value) => Self::Number(Number::Float(value)),
            Value::Double(value) => Self::Number(Number::Double(value)),
            Value::Text(text) => Self::Text(JavaStr::to_str(text)),
            Value::Char(_) | Value::Bytes(_) | Value::Map(_) | Value::List(_) => Self::Foreign,
        }
    }
}
