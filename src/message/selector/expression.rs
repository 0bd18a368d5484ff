//! A parsed selector.
//!
//! An expression is a value followed by steps, each of which acts on the result so far. A chain such as
//! `a OR b OR c` or `a + b - c` is therefore flat however long it is; only a right-hand side nests.

use foldhash::HashSet;

use super::field::Header;
use super::like::Like;
use super::number::Arithmetic;
use super::operand::{Operand, Order};
use super::pattern::Pattern;

pub struct Expression {
    pub start: Term,
    pub steps: Vec<Step>,
}

pub enum Term {
    Literal(Operand<'static>),
    Header(Header),
    /// The slot that the selector's `PropertyNames` gave the name.
    Property(usize),
    Call(Box<Call>),
}

pub enum Step {
    Or(Expression),
    And(Expression),
    Not,
    IsNull,
    Equal(Expression),
    Order(Order, Expression),
    Between(Box<[Expression; 2]>),
    /// Not the negation of `Between`: a string is neither between two numbers nor outside them.
    Outside(Box<[Expression; 2]>),
    Like(Box<Like>),
    In(HashSet<Box<str>>),
    Arithmetic(Arithmetic, Expression),
    Negate,
}

pub enum Call {
    Regex { pattern: PatternSource, text: Expression },
    InList { list: Expression, wanted: Expression },
    MakeList(Vec<Expression>),
    Split { text: Expression, pattern: PatternSource, limit: Option<Expression> },
    Replace { text: Expression, pattern: PatternSource, replacement: Expression },
}

pub enum PatternSource {
    Literal(Pattern),
    /// Compiled for each message.
    Computed(Expression),
}

impl From<Term> for Expression {
    fn from(start: Term) -> Self {
        Self { start, steps: Vec::new() }
    }
}

impl Expression {
    pub fn literal(&self) -> Option<&Operand<'static>> {
        match &self.start {
            Term::Literal(literal) if self.steps.is_empty() => Some(literal),
            _ => None,
        }
    }

    pub fn is_name(&self) -> bool {
        self.steps.is_empty() && matches!(self.start, Term::Header(_) | Term::Property(_))
    }

    /// Whether the result is true, false or unknown, whatever the message.
    pub fn is_condition(&self) -> bool {
        match (self.steps.last(), &self.start) {
            (Some(step), _) => !matches!(step, Step::Arithmetic(..) | Step::Negate),
            (None, Term::Literal(literal)) => matches!(literal, Operand::Null | Operand::Boolean(_)),
            (None, Term::Call(call)) => matches!(**call, Call::Regex { .. } | Call::InList { .. }),
            (None, Term::Header(_) | Term::Property(_)) => false,
        }
    }
}
