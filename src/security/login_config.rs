//! The syntax of a JAAS `login.config`: `name { class flag option=value ...; ... };`, with Java's comments.

use std::collections::BTreeMap;

use winnow::ascii::{multispace1, till_line_ending};
use winnow::combinator::{alt, cut_err, delimited, opt, preceded, repeat, separated_pair, terminated};
use winnow::token::{any, none_of, take_until, take_while};
use winnow::{ModalResult, Parser};

pub(super) struct ModuleLine {
    pub class: String,
    pub flag: String,
    pub options: BTreeMap<String, String>,
}

/// Each entry's name and modules, or the line of the first mistake.
pub(super) fn parse(text: &str) -> Result<Vec<(String, Vec<ModuleLine>)>, usize> {
    let entry = (word, cut_err(delimited(sign('{'), repeat(0.., module), (sign('}'), opt(sign(';'))))));
    terminated(repeat(0.., entry), gap).parse(text).map_err(|error| text[..error.offset()].matches('\n').count() + 1)
}

fn module(input: &mut &str) -> ModalResult<ModuleLine> {
    let options = repeat(0.., separated_pair(word, sign('='), word));
    let (class, (flag, options, _)) = (word, cut_err((word, options, sign(';')))).parse_next(input)?;
    Ok(ModuleLine { class, flag, options })
}

fn word(input: &mut &str) -> ModalResult<String> {
    let quoted = delimited('"', repeat(0.., alt((preceded('\\', any), none_of(['"', '\n'])))), '"');
    let bare = take_while(1.., |c: char| c.is_alphanumeric() || "._-$*".contains(c)).map(String::from);
    preceded(gap, alt((quoted, bare))).parse_next(input)
}

fn sign(sign: char) -> impl FnMut(&mut &str) -> ModalResult<char> {
    move |input| preceded(gap, sign).parse_next(input)
}

fn gap(input: &mut &str) -> ModalResult<()> {
    let comment = alt((preceded("//", till_line_ending), delimited("/*", take_until(0.., "*/"), "*/")));
    repeat(0.., alt((multispace1, comment, "\u{feff}"))).parse_next(input)
}
