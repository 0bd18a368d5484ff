//! Cuts a selector into tokens, skipping white space and comments.

use unicode_ident::{is_xid_continue, is_xid_start};
use winnow::ascii::{digit0, digit1, hex_digit1};
use winnow::combinator::{alt, delimited, dispatch, empty, fail, opt, preceded, repeat};
use winnow::error::EmptyError;
use winnow::token::{any, one_of, take_till, take_until, take_while};
use winnow::{Parser, Result};

use super::error::{Fault, Place, Problem};
use super::number::{Arithmetic, Number};
use super::operand::Order;

#[derive(Clone, Copy, PartialEq)]
pub enum Token<'a> {
    Name(&'a str),
    /// What is between the quotes, with its own quotes still doubled.
    Quoted(&'a str),
    Number(Number),
    /// 2^63, which is a long only after a minus sign.
    LongMinMagnitude,
    Arithmetic(Arithmetic),
    Order(Order),
    Equal,
    NotEqual,
    Open,
    Close,
    Comma,
    And,
    Between,
    Escape,
    False,
    In,
    Is,
    Like,
    Not,
    Null,
    Or,
    True,
    XmlQuery,
    End,
}

const KEYWORDS: [(&str, Token); 13] = [
    ("AND", Token::And),
    ("BETWEEN", Token::Between),
    ("ESCAPE", Token::Escape),
    ("FALSE", Token::False),
    ("IN", Token::In),
    ("IS", Token::Is),
    ("LIKE", Token::Like),
    ("NOT", Token::Not),
    ("NULL", Token::Null),
    ("OR", Token::Or),
    ("TRUE", Token::True),
    ("XPATH", Token::XmlQuery),
    ("XQUERY", Token::XmlQuery),
];

const LINE_BREAKS: [char; 2] = ['\n', '\r'];

/// The tokens of a text, read one ahead.
pub struct Tokens<'a> {
    pub next: Token<'a>,
    /// Where `next` starts.
    pub place: Place,
    unread: &'a str,
    last_line_bytes: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self, Fault> {
        let last_line_bytes = text.rsplit(LINE_BREAKS).next().map_or(0, str::len);
        let mut tokens = Self { next: Token::End, place: Place::start_of(text), unread: text, last_line_bytes };
        tokens.take()?;
        Ok(tokens)
    }

    pub fn take(&mut self) -> Result<Token<'a>, Fault> {
        self.skip_blanks();
        self.place = Place::start_of(self.unread);
        let following = token(&mut self.unread).map_err(|problem| self.place.fault(problem))?;
        Ok(std::mem::replace(&mut self.next, following))
    }

    pub fn take_if(&mut self, wanted: Token) -> Result<bool, Fault> {
        if self.next == wanted { self.take().map(|_| true) } else { Ok(false) }
    }

    pub fn expect(&mut self, wanted: Token, description: &'static str) -> Result<(), Fault> {
        if self.take_if(wanted)? { Ok(()) } else { Err(self.place.fault(Problem::Expected(description))) }
    }

    pub fn string(&mut self) -> Result<String, Fault> {
        let Token::Quoted(quoted) = self.next else {
            return Err(self.place.fault(Problem::Expected("a string in single quotes")));
        };
        self.take()?;
        Ok(quoted.replace("''", "'"))
    }

    fn skip_blanks(&mut self) {
        loop {
            // As in ActiveMQ, a comment needs its line break: on the last line `5--3` is a subtraction.
            let has_line_break = self.unread.len() > self.last_line_bytes;
            let blank = alt((
                take_while(1.., [' ', '\t', '\n', '\r', '\x0c']),
                preceded("--".verify(|_: &str| has_line_break), take_till(0.., LINE_BREAKS)),
                delimited("/*", take_until(0.., "*/"), "*/"),
            ));
            if attempt(&mut self.unread, blank).is_none() {
                return;
            }
        }
    }
}

/// Runs a parser, and leaves the input as it was if that fails.
fn attempt<'a, T>(input: &mut &'a str, parser: impl Parser<&'a str, T, EmptyError>) -> Option<T> {
    opt(parser).parse_next(input).ok()?
}

fn token<'a>(input: &mut &'a str) -> Result<Token<'a>, Problem> {
    if input.starts_with("/*") {
        return Err(Problem::UnclosedComment);
    }
    if let Some(token) = attempt(input, alt((word, quoted, floating, symbol))) {
        return Ok(token);
    }
    if let Some(integer) = attempt(input, integer) {
        return integer;
    }
    match input.chars().next() {
        None => Ok(Token::End),
        Some('\'') => Err(Problem::UnclosedString),
        Some('"' | '‘' | '“') => Err(Problem::WrongQuote),
        Some('!') if input.starts_with("!=") => Err(Problem::BangEqual),
        Some(_) => Err(Problem::StrayCharacter),
    }
}

/// JMS takes its names from Java, which counts `_` and currency signs as letters.
fn word<'a>(input: &mut &'a str) -> Result<Token<'a>, EmptyError> {
    let is_sign = |c: char| matches!(c, '_' | '$' | '¢'..='¥' | '₠'..='\u{20cf}');
    let first = one_of(|c| is_xid_start(c) || is_sign(c));
    let word = (first, take_while(0.., |c| is_xid_continue(c) || is_sign(c))).take().parse_next(input)?;
    let keyword = KEYWORDS.iter().find(|(keyword, _)| keyword.eq_ignore_ascii_case(word));
    Ok(keyword.map_or(Token::Name(word), |(_, token)| *token))
}

fn quoted<'a>(input: &mut &'a str) -> Result<Token<'a>, EmptyError> {
    let inside = repeat::<_, _, (), _, _>(0.., alt((take_till(1.., '\''), "''"))).take();
    delimited('\'', inside, '\'').map(Token::Quoted).parse_next(input)
}

fn floating<'a>(input: &mut &'a str) -> Result<Token<'a>, EmptyError> {
    let exponent = || (one_of(['e', 'E']), opt(one_of(['+', '-'])), digit1);
    let literal = alt((
        (digit1, '.', digit0, opt(exponent())).take(),
        ('.', digit1, opt(exponent())).take(),
        (digit1, exponent()).take(),
    ));
    literal.parse_to().map(|value| Token::Number(Number::Double(value))).parse_next(input)
}

fn integer<'a>(input: &mut &'a str) -> Result<Result<Token<'a>, Problem>, EmptyError> {
    let (radix, digits) = alt((
        preceded(alt(("0x", "0X")), hex_digit1).map(|digits| (16, digits)),
        digit1.map(|digits: &str| (if digits.starts_with('0') { 8 } else { 10 }, digits)),
    ))
    .parse_next(input)?;
    let is_long = opt(one_of(['l', 'L'])).parse_next(input)?.is_some();
    Ok(match i64::from_str_radix(digits, radix) {
        Ok(value) if is_long => Ok(Token::Number(Number::Long(value))),
        Ok(value) => Ok(Token::Number(i32::try_from(value).map_or(Number::Long(value), Number::Int))),
        Err(_) if u64::from_str_radix(digits, radix) == Ok(i64::MIN.unsigned_abs()) => Ok(Token::LongMinMagnitude),
        Err(_) if radix == 8 && digits.contains(['8', '9']) => Err(Problem::NotOctal),
        Err(_) => Err(Problem::NumberOutOfRange),
    })
}

fn symbol<'a>(input: &mut &'a str) -> Result<Token<'a>, EmptyError> {
    dispatch! {any;
        '(' => empty.value(Token::Open),
        ')' => empty.value(Token::Close),
        ',' => empty.value(Token::Comma),
        '=' => empty.value(Token::Equal),
        '+' => empty.value(Token::Arithmetic(Arithmetic::Add)),
        '-' => empty.value(Token::Arithmetic(Arithmetic::Subtract)),
        '*' => empty.value(Token::Arithmetic(Arithmetic::Multiply)),
        '/' => empty.value(Token::Arithmetic(Arithmetic::Divide)),
        '%' => empty.value(Token::Arithmetic(Arithmetic::Remainder)),
        '<' => alt((
            '>'.value(Token::NotEqual),
            '='.value(Token::Order(Order::AtMost)),
            empty.value(Token::Order(Order::Less)),
        )),
        '>' => alt(('='.value(Token::Order(Order::AtLeast)), empty.value(Token::Order(Order::Greater)))),
        _ => fail,
    }
    .parse_next(input)
}
