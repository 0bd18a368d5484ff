//! With `RINGMQ_TRACE` set, prints what clients say and hear, each fault, and the broker's log.

use std::sync::LazyLock;

use ringmq::message::Message;
use ringmq::protocol::openwire::peer::Request;

pub static IS_ON: LazyLock<bool> = LazyLock::new(|| {
    let is_on = std::env::var_os("RINGMQ_TRACE").is_some();
    if is_on {
        tracing_subscriber::fmt().without_time().with_ansi(false).with_test_writer().init();
    }
    is_on
});

macro_rules! trace {
    ($($argument:tt)*) => {
        if *crate::trace::IS_ON {
            println!($($argument)*);
        }
    };
}

pub fn label(message: &Message) -> String {
    let number = message.property("number").and_then(|value| value.to_integer()).unwrap_or(-1);
    format!("message {number} ({}) on {}", message.id(), message.destination().to_destination())
}

pub fn summary(request: &Request<'_>) -> String {
    match request {
        Request::Send { message, transaction } => format!("Send {} in {transaction:?}", label(message)),
        Request::Ack(ack) => {
            let (consumer, transaction) = (ack.consumer.value, ack.transaction);
            format!("{:?} ack by {consumer} of {} up to {} in {transaction:?}", ack.kind, ack.count, ack.last)
        }
        other => format!("{other:?}"),
    }
}
