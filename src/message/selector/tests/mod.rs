mod language;
mod limits;
mod random;

use crate::message::{Destination, Draft, Message, Selector, Value};

fn draft() -> Draft<'static> {
    Draft::new(&Destination::queue("orders"))
}

fn with_text(text: &str) -> Message {
    draft().text_property("s", text).build()
}

fn order() -> Message {
    draft()
        .property("byte", Value::Byte(-3))
        .property("short", Value::Short(300))
        .property("qty", Value::Int(5))
        .property("big", Value::Long(9_007_199_254_740_993))
        .property("ratio", Value::Float(0.1))
        .property("price", Value::Double(19.5))
        .property("rush", Value::Bool(true))
        .property("blob", Value::Bytes(b"x"))
        .property("nothing", Value::Null)
        .text_property("city", "O'Fallon")
        .text_property("城市", "北京")
        .text_property("mood", "a😀\0b")
        .text_property("digits", "12")
        .text_property("tags", "red,green,,")
        .build()
}

#[track_caller]
fn matches(selector: &str, message: &Message) -> bool {
    Selector::parse(selector).unwrap_or_else(|error| panic!("{selector}: {error}")).matches(message)
}

/// `None` is unknown: neither the selector nor its negation matches.
#[track_caller]
fn truth(selector: &str, message: &Message) -> Option<bool> {
    let (prefix, condition) = selector.split_at(selector.find("ons:").map_or(0, |index| index + 4));
    match (matches(selector, message), matches(&format!("{prefix}NOT ({condition})"), message)) {
        (true, true) => panic!("{selector} is both true and false"),
        (is_true, is_false) => (is_true || is_false).then_some(is_true),
    }
}

#[track_caller]
fn refusal(selector: &str) -> String {
    Selector::parse(selector).expect_err("the selector is accepted").to_string()
}
