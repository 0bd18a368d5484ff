//! Java's numbers: how they widen, calculate, compare, and convert to and from text.

use std::cmp::Ordering;
use std::fmt;

/// A byte or a short counts as an int.
#[derive(Clone, Copy, PartialEq)]
pub enum Number {
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Number {
    /// Whole numbers wrap as in Java. As in ActiveMQ, `/`, `%` and anything with a float compute in double.
    pub fn calculate(self, operation: Arithmetic, other: Self) -> Self {
        let (left, right) = (self.double(), other.double());
        let whole = match (operation, self.whole().zip(other.whole())) {
            (Arithmetic::Add, Some((left, right))) => left.wrapping_add(right),
            (Arithmetic::Subtract, Some((left, right))) => left.wrapping_sub(right),
            (Arithmetic::Multiply, Some((left, right))) => left.wrapping_mul(right),
            (Arithmetic::Add, None) => return Self::Double(left + right),
            (Arithmetic::Subtract, None) => return Self::Double(left - right),
            (Arithmetic::Multiply, None) => return Self::Double(left * right),
            (Arithmetic::Divide, _) => return Self::Double(left / right),
            (Arithmetic::Remainder, _) => return Self::Double(left % right),
        };
        if let (Self::Int(_), Self::Int(_)) = (self, other) { Self::Int(whole as i32) } else { Self::Long(whole) }
    }

    pub fn negate(self) -> Self {
        match self {
            Self::Int(value) => Self::Int(value.wrapping_neg()),
            Self::Long(value) => Self::Long(value.wrapping_neg()),
            Self::Float(value) => Self::Float(-value),
            Self::Double(value) => Self::Double(-value),
        }
    }

    /// Compares in the wider of the two types. As in ActiveMQ, NaN equals itself and is above every other number.
    pub fn compare(self, other: Self) -> Ordering {
        let (left, right) = match (self, self.whole(), other, other.whole()) {
            (_, Some(left), _, Some(right)) => return left.cmp(&right),
            (Self::Float(left), _, _, Some(right)) => (left.into(), (right as f32).into()),
            (_, Some(left), Self::Float(right), _) => ((left as f32).into(), right.into()),
            _ => (self.double(), other.double()),
        };
        left.partial_cmp(&right).unwrap_or_else(|| left.is_nan().cmp(&right.is_nan()))
    }

    /// Reads `text` as a number of this one's type.
    pub fn parse_alike(self, text: &str) -> Option<Self> {
        match self {
            Self::Int(_) => text.parse().ok().map(Self::Int),
            Self::Long(_) => text.parse().ok().map(Self::Long),
            Self::Float(_) => floating_digits(text)?.parse().ok().map(Self::Float),
            Self::Double(_) => floating_digits(text)?.parse().ok().map(Self::Double),
        }
    }

    pub fn whole(self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(value.into()),
            Self::Long(value) => Some(value),
            Self::Float(_) | Self::Double(_) => None,
        }
    }

    fn double(self) -> f64 {
        match self {
            Self::Int(value) => value.into(),
            Self::Long(value) => value as f64,
            Self::Float(value) => value.into(),
            Self::Double(value) => value,
        }
    }
}

/// Java allows blanks around a floating-point number and a type after it, and spells its two words one way only.
fn floating_digits(text: &str) -> Option<&str> {
    let text = text.trim_matches(|c| c <= ' ');
    let digits = text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text);
    let is_word = matches!(text.trim_start_matches(['+', '-']), "NaN" | "Infinity");
    (is_word || digits.ends_with(|c: char| c.is_ascii_digit() || c == '.')).then_some(digits)
}

/// Java's `toString`.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Int(value) => value.fmt(f),
            Self::Long(value) => value.fmt(f),
            Self::Float(value) => write_floating(f, value),
            Self::Double(value) => write_floating(f, value),
        }
    }
}

fn write_floating(
    f: &mut fmt::Formatter<'_>,
    value: impl Into<f64> + fmt::Debug + fmt::UpperExp + Copy,
) -> fmt::Result {
    let wide: f64 = value.into();
    if wide.is_infinite() {
        f.write_str(if wide < 0.0 { "-Infinity" } else { "Infinity" })
    } else if wide.is_nan() || wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) {
        write!(f, "{value:?}")
    } else {
        let text = format!("{value:E}");
        f.write_str(&if text.contains('.') { text } else { text.replace('E', ".0E") })
    }
}
