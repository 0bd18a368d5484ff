//! Any text is refused with a one-line error, or gives a selector that can be evaluated on any message.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use ringmq::message::{Destination, Draft, Message, Selector, Value};

/// One-letter names let the fuzzer find the properties.
static MESSAGES: LazyLock<[Message; 3]> = LazyLock::new(|| {
    let bare = Draft::new(&Destination::queue("orders"));
    let ordinary = (bare.clone().group("g", 1).jms_type("refund").reply_to(&Destination::topic("replies")))
        .property("a", Value::Int(5))
        .property("b", Value::Bool(true))
        .property("c", Value::Float(0.1))
        .text_property("d", "12")
        .text_property("e", "red,green, 北京,,");
    let extreme = (bare.clone().redeliveries(u16::MAX).expiration_ms(u64::MAX))
        .property("a", Value::Long(i64::MIN))
        .property("b", Value::Bytes(b"\xff"))
        .property("c", Value::Double(f64::NAN))
        .property("d", Value::Short(i16::MIN))
        .text_property("e", "(😀\0$1\\");
    [bare.build(), ordinary.build(), extreme.build()]
});

fuzz_target!(|text: &str| match Selector::parse(text) {
    Ok(selector) => check_logic(&selector),
    Err(error) => assert!(!error.to_string().contains(['\n', '\r']), "an error could forge a log line"),
});

/// A selector and its negation never both match.
fn check_logic(selector: &Selector) {
    let negation = Selector::parse(&format!("NOT ({})", selector.text())).ok();
    for message in &*MESSAGES {
        assert!(!(selector.matches(message) && negation.as_ref().is_some_and(|negation| negation.matches(message))));
    }
}
