//! The `.action` URLs. A GET asks whether to go ahead, and only a POST changes anything.

use super::view::LinkKind::{Destroy, Post};
use super::view::{Block, Control, Form, Input, Page, url_about};
use super::{Visit, send};
use crate::admin::failure::{Failure, Result};
use crate::admin::words::counted;
use crate::admin::{broker, jobs};
use crate::message::{Destination, DestinationKind};
use crate::shard::{Action, Order};

const FOR_GOOD: &str = "This cannot be undone.";

fn list_of(name: &Destination) -> String {
    if name.kind().is_topic() { "topics.jsp" } else { "queues.jsp" }.into()
}

impl Visit {
    fn action(&self) -> &str {
        self.name.strip_suffix(".action").unwrap_or_default()
    }

    /// The page that an action returns to.
    fn origin(&self) -> Result<String> {
        Ok(match self.action() {
            "createSubscriber" | "deleteSubscriber" => "subscribers.jsp".into(),
            "closeConnection" => "connections.jsp".into(),
            "deleteJob" => "scheduled.jsp".into(),
            "createDestination" | "deleteDestination" | "purgeDestination" | "sendMessage" => {
                list_of(&self.destination()?)
            }
            _ if self.text("back") == "list" => list_of(&self.destination()?),
            _ if self.fields.contains_key("origin") => "deadLetters.jsp".into(),
            _ => url_about("browse.jsp", &self.destination()?, &[("selector", self.text("selector"))]),
        })
    }

    async fn depth(&self) -> Result<String> {
        Ok(counted(self.broker.destination(&self.destination()?).await?.size, "message"))
    }

    async fn order(&self, order: Order, outcome: &str) -> Result<String> {
        self.broker.order(&self.operator, order).await.map(|()| outcome.into())
    }

    fn picked_messages(&self) -> Result<String> {
        let which = match ["messageId", "selector", "origin"].map(|name| self.fields.get(name)) {
            [Some(id), ..] => format!("the message {id}"),
            [_, Some(selector), _] => format!("every message that matches {selector}"),
            [_, _, Some(origin)] => format!("every dead letter from {origin} with the cause “{}”", self.text("cause")),
            _ => "every message".into(),
        };
        Ok(format!("{which} in {}", self.destination()?.name()))
    }
}

pub async fn ask(visit: &Visit) -> Result<Page> {
    let line = |label, name| Control::Line.named(label, name, visit.text(name));
    let target = || vec![line("Target queue", "destination").hinting("A queue's name, or topic://name")];
    let (kind, verb, object, mut inputs) = match visit.action() {
        "deleteDestination" => {
            (Destroy, "Delete", format!("{} and its {}", visit.destination()?, visit.depth().await?), Vec::new())
        }
        "purgeDestination" => {
            (Destroy, "Purge", format!("{} of its {}", visit.destination()?, visit.depth().await?), Vec::new())
        }
        "pauseDestination" => (Post, "Pause", visit.destination()?.to_string(), Vec::new()),
        "resumeDestination" => (Post, "Resume", visit.destination()?.to_string(), Vec::new()),
        "deleteMessage" => (Destroy, "Delete", visit.picked_messages()?, Vec::new()),
        "retryMessage" => (Post, "Retry", visit.picked_messages()?, Vec::new()),
        "moveMessage" => (Post, "Move", visit.picked_messages()?, target()),
        "copyMessage" => (Post, "Copy", visit.picked_messages()?, target()),
        "deleteJob" => (Destroy, "Delete", format!("the scheduled job {}", visit.text("jobId")), Vec::new()),
        "closeConnection" => (Destroy, "Close", format!("the connection {}", visit.text("connectionID")), Vec::new()),
        "deleteSubscriber" => {
            let (name, client) = (visit.text("subscriberName"), visit.text("JMSClientID"));
            (Destroy, "Delete", format!("the subscription {name} of {client}, with its messages"), Vec::new())
        }
        "createSubscriber" => {
            let inputs = [
                ("Client ID", "JMSClientID"),
                ("Subscriber Name", "subscriberName"),
                ("Topic Name", "JMSDestination"),
                ("JMS Selector", "selector"),
            ];
            (Post, "Create", "a durable subscription".into(), inputs.map(|(label, name)| line(label, name)).into())
        }
        _ => return Err(Failure::absent("such page")),
    };
    let carried: Vec<_> =
        visit.fields.iter().filter(|(name, _)| inputs.iter().all(|input: &Input| input.name != **name)).collect();
    inputs.extend(carried.into_iter().map(|(name, value)| Input::hidden(name, value)));
    let question = format!("{verb} {object}?");
    let question =
        if kind == Destroy { Block::Warnings(vec![format!("{question} {FOR_GOOD}")]) } else { Block::Note(question) };
    let form = Form { submit: kind.to(verb, &visit.name), inputs, cancel: Some(visit.origin()?), is_inline: false };
    Ok(Page::new("", verb).with_all([question, Block::Form(form)]))
}

/// Returns the outcome in words, and the page to show it on.
pub async fn perform(visit: &Visit) -> Result<(String, String)> {
    let order = |order, outcome| visit.order(order, outcome);
    let target = || Destination::parse(DestinationKind::Queue, visit.text("destination"));
    let (client_id, subscription) = (visit.text("JMSClientID"), visit.text("subscriberName"));
    let outcome = match visit.action() {
        "createDestination" => order(Order::Create(visit.destination()?), "Created.").await?,
        "deleteDestination" => order(Order::Delete(visit.destination()?), "Deleted.").await?,
        "pauseDestination" => order(Order::Pause(visit.destination()?), "Paused.").await?,
        "resumeDestination" => order(Order::Resume(visit.destination()?), "Resumed.").await?,
        "purgeDestination" | "deleteMessage" => on_messages(visit, Action::Delete, "Deleted").await?,
        "retryMessage" => on_messages(visit, Action::Retry, "Retried").await?,
        "moveMessage" => on_messages(visit, Action::Move(target()?), "Moved").await?,
        "copyMessage" => on_messages(visit, Action::Copy(target()?), "Copied").await?,
        "sendMessage" => format!("Sent {}.", counted(send::perform(visit).await?, "message")),
        "deleteJob" => order(jobs::removal(Some(visit.text("jobId").into()), 0..=u64::MAX), "Deleted.").await?,
        "deleteSubscriber" => order(broker::unsubscribe(client_id, subscription), "Deleted.").await?,
        "createSubscriber" => {
            let topic = Destination::parse(DestinationKind::Topic, visit.text("JMSDestination"))?;
            order(broker::subscribe(client_id, subscription, topic, visit.text("selector"))?, "Created.").await?
        }
        "closeConnection" => {
            let key = visit.broker.connection(visit.text("connectionID")).await?.client.key;
            order(Order::Disconnect(key), "Closed.").await?
        }
        _ => return Err(Failure::absent("such action")),
    };
    Ok((outcome, visit.origin()?))
}

async fn on_messages(visit: &Visit, action: Action, verb: &str) -> Result<String> {
    // A script's empty variable must not widen one message to all.
    let names_messages = ["messageId", "selector", "origin", "all"].iter().any(|&name| visit.fields.contains_key(name));
    if !names_messages && visit.action() != "purgeDestination" {
        return Err(Failure::invalid("Say which messages, with messageId, selector or all=true."));
    }
    let why_left = match action {
        Action::Retry => "held by a consumer, or with no verified origin to go back to",
        Action::Copy(_) => "for which the store has no room",
        _ => "held by a consumer",
    };
    let done = visit.broker.walk(&visit.operator, visit.walk(action)?).await?.walk;
    let left = (done.left > 0).then(|| format!(" Left {} {why_left}.", counted(done.left, "message")));
    Ok(format!("{verb} {}.{}", counted(done.count, "message"), left.unwrap_or_default()))
}
