//! The form that sends a message.

use super::Visit;
use super::view::Control::{Area, Choice, Line};
use super::view::{Block, Form, LinkKind, Page};
use crate::admin::content::{self, Fields};
use crate::admin::failure::{Failure, Result};
use crate::admin::link::Link;
use crate::message::{Draft, schedule};

const COPIES_MAX: u64 = 10_000;

/// Each goes into the message under its name, which comes after its label and before its hint.
const HEADERS: [(&str, &str, &str); 12] = [
    ("Priority", "JMSPriority", "4"),
    ("Correlation ID", "JMSCorrelationID", ""),
    ("Reply To", "JMSReplyTo", ""),
    ("Type", "JMSType", ""),
    ("Time to live (ms)", "JMSTimeToLive", "for ever"),
    ("Message Group", "JMSXGroupID", ""),
    ("Message Group Sequence Number", "JMSXGroupSeq", ""),
    ("Delay (ms)", schedule::DELAY, ""),
    ("Period (ms)", schedule::PERIOD, ""),
    ("Repeats", schedule::REPEAT, ""),
    ("Cron Entry", schedule::CRON, "0 * * * *"),
    ("Delivery Mode", "JMSDeliveryMode", ""),
];

pub fn page(visit: &Visit) -> Page {
    let target = visit.destination().ok();
    let kind = if target.as_ref().is_some_and(|name| name.kind().is_topic()) { "topic" } else { "queue" };
    let mut inputs = vec![
        Line.named("Destination", "JMSDestination", target.as_ref().map_or("", |name| name.name())),
        Choice(&["queue", "topic"]).named("Queue or Topic", "JMSDestinationType", kind),
        Line.named("Number of messages to send", "JMSMessageCount", "").hinting("1"),
        Area.named("Message body", "JMSText", ""),
    ];
    inputs.extend(HEADERS.map(|(label, name, hint)| {
        let control = if name == "JMSDeliveryMode" { Choice(&["persistent", "non-persistent"]) } else { Line };
        control.named(label, name, "").hinting(hint)
    }));
    inputs.push(Area.named("Properties", "properties", "").hinting("One name=value on each line"));
    let submit = LinkKind::Post.to("Send", "sendMessage.action");
    Page::new("Send", "Send a message").with(Block::Form(Form { submit, inputs, cancel: None, is_inline: false }))
}

/// Returns how many it sent.
pub async fn perform(visit: &Visit) -> Result<u64> {
    let (target, count) = (visit.destination()?, visit.number("JMSMessageCount")?.unwrap_or(1));
    if count > COPIES_MAX {
        return Err(Failure::invalid(format!("At most {COPIES_MAX} messages can be sent at once.")));
    }
    let mut fields: Fields = visit.fields.clone();
    fields.retain(|name, _| HEADERS.iter().any(|(_, header, _)| header == name));
    for line in visit.text("properties").lines().filter(|line| !line.trim().is_empty()) {
        let (name, value) =
            line.split_once('=').ok_or_else(|| Failure::invalid(format!("{line:?} is not name=value.")))?;
        fields.insert(name.trim().into(), value.into());
    }
    // A browser sends every line break of a form as CR LF.
    let draft = content::compose(Draft::text(&target, &visit.text("JMSText").replace("\r\n", "\n")), &fields)?;
    let mut link = Link::producer(&visit.broker, &visit.operator, &target).await?;
    for _ in 0..count {
        link.send(draft.clone()).await?;
    }
    Ok(count)
}
