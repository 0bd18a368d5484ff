//! The grammar, by precedence climbing, and the checks of type that need no message.
//!
//! All recursion passes through `Parser::expression`, which counts it, and no token is read twice.

use foldhash::HashSet;

use super::error::{Fault, Place, Problem};
use super::expression::{Call, Expression, PatternSource, Step, Term};
use super::field::{Header, PropertyNames};
use super::like::Like;
use super::limits::{Budget, NESTING_MAX, REGEX_COUNT_MAX};
use super::number::{Arithmetic, Number};
use super::operand::Operand;
use super::pattern::Pattern;
use super::token::{Token, Tokens};

/// From loosest to tightest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    None,
    Or,
    And,
    Not,
    Equality,
    Comparison,
    Sum,
    Product,
    Sign,
}

impl Precedence {
    /// How tightly a token binds when it follows a value.
    fn of(token: Token) -> Self {
        match token {
            Token::Or => Self::Or,
            Token::And => Self::And,
            Token::Equal | Token::NotEqual | Token::Is => Self::Equality,
            Token::Order(_) | Token::Not | Token::Between | Token::Like | Token::In => Self::Comparison,
            Token::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) => Self::Sum,
            Token::Arithmetic(_) => Self::Product,
            _ => Self::None,
        }
    }
}

pub fn parse(text: &str) -> Result<(Expression, PropertyNames), Fault> {
    let mut parser = Parser {
        tokens: Tokens::new(text)?,
        names: PropertyNames::default(),
        depth: 0,
        regex_count: 0,
        budget: Budget::new(),
    };
    let place = parser.tokens.place;
    let root = parser.expression(Precedence::None)?;
    parser.tokens.expect(Token::End, "an operator or the end")?;
    check_condition(&root, place)?;
    Ok((root, parser.names))
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    names: PropertyNames,
    depth: usize,
    regex_count: usize,
    budget: Budget,
}

impl Parser<'_> {
    /// Reads a value and every following operator that binds tighter than `floor`.
    fn expression(&mut self, floor: Precedence) -> Result<Expression, Fault> {
        let place = self.tokens.place;
        if self.depth > NESTING_MAX {
            return Err(place.fault(Problem::TooDeep));
        }
        self.depth += 1;
        let mut left = self.value(floor)?;
        while Precedence::of(self.tokens.next) > floor {
            self.operation(&mut left, place)?;
        }
        self.depth -= 1;
        Ok(left)
    }

    fn checked(&mut self, floor: Precedence, check: Check) -> Result<Expression, Fault> {
        let place = self.tokens.place;
        let expression = self.expression(floor)?;
        check(&expression, place).map(|()| expression)
    }

    fn value(&mut self, floor: Precedence) -> Result<Expression, Fault> {
        let place = self.tokens.place;
        match self.tokens.next {
            Token::Open => self.parenthesized(),
            Token::Not | Token::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) => self.prefixed(floor),
            Token::Name(name) => self.named(name, place).map(Expression::from),
            _ => self.literal().map(|literal| Term::Literal(literal).into()),
        }
    }

    fn parenthesized(&mut self) -> Result<Expression, Fault> {
        self.tokens.take()?;
        let inside = self.expression(Precedence::None)?;
        self.tokens.expect(Token::Close, "an operator or )").map(|()| inside)
    }

    fn prefixed(&mut self, floor: Precedence) -> Result<Expression, Fault> {
        let (mut operand, step) = match self.tokens.take()? {
            Token::Not => (self.checked(floor.max(Precedence::Not), check_condition)?, Step::Not),
            Token::Arithmetic(Arithmetic::Add) => return self.expression(Precedence::Sign),
            _ if self.tokens.take_if(Token::LongMinMagnitude)? => {
                return Ok(Term::Literal(Operand::Number(Number::Long(i64::MIN))).into());
            }
            _ => (self.expression(Precedence::Sign)?, Step::Negate),
        };
        operand.steps.push(step);
        Ok(operand)
    }

    fn literal(&mut self) -> Result<Operand<'static>, Fault> {
        let literal = match self.tokens.next {
            Token::Quoted(_) => return Ok(Operand::Text(self.tokens.string()?.into())),
            Token::Number(number) => Ok(Operand::Number(number)),
            Token::True => Ok(Operand::Boolean(true)),
            Token::False => Ok(Operand::Boolean(false)),
            Token::Null => Ok(Operand::Null),
            Token::LongMinMagnitude => Err(Problem::NumberOutOfRange),
            Token::XmlQuery => Err(Problem::XmlQuery),
            _ => Err(Problem::Expected("a value")),
        };
        let literal = literal.map_err(|problem| self.tokens.place.fault(problem))?;
        self.tokens.take().map(|_| literal)
    }

    fn named(&mut self, name: &str, place: Place) -> Result<Term, Fault> {
        self.tokens.take()?;
        if self.tokens.next != Token::Open {
            return Ok(Header::named(name).map_or_else(|| Term::Property(self.names.slot(name)), Term::Header));
        }
        let arguments = self.list(|parser| parser.expression(Precedence::None))?;
        self.call(name, arguments).map(Term::Call).map_err(|problem| place.fault(problem))
    }

    /// Reads one operator and whatever it takes on its right, and applies them to `left`.
    fn operation(&mut self, left: &mut Expression, left_place: Place) -> Result<(), Fault> {
        let precedence = Precedence::of(self.tokens.next);
        let mut is_negated = self.tokens.take_if(Token::Not)?;
        if is_negated && !matches!(self.tokens.next, Token::Between | Token::Like | Token::In) {
            return Err(self.tokens.place.fault(Problem::Expected("BETWEEN, LIKE or IN")));
        }
        let operator = self.tokens.take()?;
        let check: Check = match operator {
            Token::Or | Token::And => check_condition,
            Token::Equal | Token::NotEqual => check_not_null,
            Token::Order(_) | Token::Between => check_ordered,
            Token::In => check_name,
            _ => |_, _| Ok(()),
        };
        check(left, left_place)?;
        let step = match operator {
            Token::Is => self.is_null(&mut is_negated),
            Token::Between => self.bounds().map(if is_negated { Step::Outside } else { Step::Between }),
            Token::Like => self.like(),
            Token::In => self.strings().map(Step::In),
            _ => self.checked(precedence, check).map(|right| match operator {
                Token::Or => Step::Or(right),
                Token::And => Step::And(right),
                Token::Order(order) => Step::Order(order, right),
                Token::Arithmetic(operation) => Step::Arithmetic(operation, right),
                _ => Step::Equal(right),
            }),
        }?;
        if let Step::Equal(right) = &step {
            check_literals_agree(left, right, left_place)?;
        }
        left.steps.push(step);
        if operator == Token::NotEqual || (is_negated && operator != Token::Between) {
            left.steps.push(Step::Not);
        }
        Ok(())
    }

    fn is_null(&mut self, is_negated: &mut bool) -> Result<Step, Fault> {
        *is_negated = self.tokens.take_if(Token::Not)?;
        self.tokens.expect(Token::Null, "NULL").map(|()| Step::IsNull)
    }

    fn bounds(&mut self) -> Result<Box<[Expression; 2]>, Fault> {
        let low = self.checked(Precedence::Comparison, check_ordered)?;
        self.tokens.expect(Token::And, "AND and the upper bound")?;
        Ok(Box::new([low, self.checked(Precedence::Comparison, check_ordered)?]))
    }

    fn like(&mut self) -> Result<Step, Fault> {
        let place = self.tokens.place;
        let pattern = self.tokens.string()?;
        let mut escape = None;
        if self.tokens.take_if(Token::Escape)? {
            let not_one = self.tokens.place.fault(Problem::Expected("one character after ESCAPE"));
            escape = Some(self.tokens.string()?.parse().map_err(|_| not_one)?);
        }
        Like::new(&pattern, escape).map(|like| Step::Like(Box::new(like))).map_err(|problem| place.fault(problem))
    }

    fn strings(&mut self) -> Result<HashSet<Box<str>>, Fault> {
        Ok(self.list(|parser| parser.tokens.string())?.into_iter().map(String::into_boxed_str).collect())
    }

    /// Reads `(a, b, c)`.
    fn list<T>(&mut self, item: fn(&mut Self) -> Result<T, Fault>) -> Result<Vec<T>, Fault> {
        self.tokens.expect(Token::Open, "(")?;
        let mut items = vec![item(self)?];
        while self.tokens.take_if(Token::Comma)? {
            items.push(item(self)?);
        }
        self.tokens.expect(Token::Close, "a comma or )").map(|()| items)
    }

    fn call(&mut self, name: &str, mut arguments: Vec<Expression>) -> Result<Box<Call>, Problem> {
        Ok(Box::new(match name.to_ascii_uppercase().as_str() {
            "MAKELIST" => Call::MakeList(arguments),
            "INLIST" => {
                let [list, wanted] = exactly(arguments, "INLIST(list, value)")?;
                Call::InList { list, wanted }
            }
            "REGEX" => {
                let [pattern, text] = exactly(arguments, "REGEX(pattern, value)")?;
                Call::Regex { pattern: self.pattern(pattern)?, text }
            }
            "REPLACE" => {
                let [text, pattern, replacement] = exactly(arguments, "REPLACE(string, pattern, replacement)")?;
                Call::Replace { text, pattern: self.pattern(pattern)?, replacement }
            }
            "SPLIT" => {
                let limit = if arguments.len() == 3 { arguments.pop() } else { None };
                let [text, pattern] = exactly(arguments, "SPLIT(string, pattern) or SPLIT(string, pattern, limit)")?;
                Call::Split { text, pattern: self.pattern(pattern)?, limit }
            }
            _ => return Err(Problem::UnknownFunction),
        }))
    }

    fn pattern(&mut self, source: Expression) -> Result<PatternSource, Problem> {
        self.regex_count += 1;
        match source.literal() {
            _ if self.regex_count > REGEX_COUNT_MAX => Err(Problem::TooManyRegexes),
            Some(Operand::Text(text)) => Pattern::new(text, &mut self.budget).map(PatternSource::Literal),
            _ => Ok(PatternSource::Computed(source)),
        }
    }
}

fn exactly<const N: usize>(arguments: Vec<Expression>, usage: &'static str) -> Result<[Expression; N], Problem> {
    arguments.try_into().map_err(|_| Problem::Arguments(usage))
}

/// What an operator demands of an operand.
type Check = fn(&Expression, Place) -> Result<(), Fault>;

fn check_condition(operand: &Expression, place: Place) -> Result<(), Fault> {
    require(operand.is_condition() || operand.is_name(), place, Problem::Expected("something that is true or false"))
}

fn check_ordered(operand: &Expression, place: Place) -> Result<(), Fault> {
    let is_string = matches!(operand.literal(), Some(Operand::Text(_)));
    require(!is_string && !operand.is_condition(), place, Problem::NotOrdered)
}

fn check_not_null(operand: &Expression, place: Place) -> Result<(), Fault> {
    require(!matches!(operand.literal(), Some(Operand::Null)), place, Problem::ComparedWithNull)
}

fn check_name(operand: &Expression, place: Place) -> Result<(), Fault> {
    require(operand.is_name(), place, Problem::InWithoutName)
}

fn check_literals_agree(left: &Expression, right: &Expression, place: Place) -> Result<(), Fault> {
    let are_literals = left.literal().is_some() && right.literal().is_some();
    require(!(are_literals && left.is_condition() && !right.is_condition()), place, Problem::ComparedWithBoolean)
}

fn require(holds: bool, place: Place, problem: Problem) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(place.fault(problem)) }
}
