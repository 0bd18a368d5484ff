//! The operations of the MBeans, each a call of the broker's own.

use chrono::{DateTime, NaiveDateTime};
use serde_json::{Map, Value, json};

use super::Call;
use super::beans::Bean;
use crate::admin::broker::{self, selector};
use crate::admin::content::{self, Body, Fields, plain};
use crate::admin::failure::{Failure, Result};
use crate::admin::jobs::{self, Job};
use crate::admin::link::Link;
use crate::message::{self, Destination, DestinationKind, Draft, Message};
use crate::shard::{Action, Order, Pick, Walk};
use crate::store::Entry;

/// ActiveMQ's `maxBrowsePageSize`.
const BROWSED_MAX: u64 = 400;
const LISTED_JOBS_MAX: usize = 10_000;
const PREVIEW_BYTES_MAX: usize = 255;

/// Each is its result's type, its name, and its parameters. Arguments are told apart by their number.
fn signatures(bean: &Bean) -> Vec<&'static str> {
    const SEND: &str = "text sendTextMessage body;text sendTextMessage headers body;\
        text sendTextMessage body user password;text sendTextMessage headers body user password";
    const QUEUE: &str = "void purge;list browse;list browse selector;list getMessage id;boolean removeMessage id;\
        boolean retryMessage id;int retryMessages;boolean moveMessageTo id queue;boolean copyMessageTo id queue;\
        int removeMatchingMessages selector;int removeMatchingMessages selector max;\
        int moveMatchingMessagesTo selector queue;int moveMatchingMessagesTo selector queue max;\
        int copyMatchingMessagesTo selector queue;int copyMatchingMessagesTo selector queue max;void pause;void resume";
    const BROKER: &str = "void addQueue name;void removeQueue name;void addTopic name;void removeTopic name;\
        text createDurableSubscriber client name topic selector;void destroyDurableSubscriber client name;\
        void resetStatistics";
    const SCHEDULER: &str =
        "list getAllJobs;list getAllJobs from to;void removeJob id;void removeAllJobs;void removeAllJobs from to";
    let lists: &[&str] = match bean {
        Bean::Broker => &[BROKER],
        Bean::Scheduler => &[SCHEDULER],
        Bean::Destination(name, _) if name.kind().is_topic() => &[SEND],
        Bean::Destination(..) => &[SEND, QUEUE],
        Bean::Health | Bean::Subscription(_) => &[],
    };
    lists.iter().flat_map(|list| list.split(';')).collect()
}

pub fn describe(bean: &Bean) -> Map<String, Value> {
    let java_type = |word| match word {
        "void" | "boolean" | "int" => word,
        "max" => "int",
        "headers" => "java.util.Map",
        "list" => "java.lang.Object",
        _ => "java.lang.String",
    };
    let mut described = Map::new();
    for signature in signatures(bean) {
        let words: Vec<_> = signature.split(' ').collect();
        let arguments: Vec<_> =
            words[2..].iter().map(|&name| json!({ "name": name, "desc": name, "type": java_type(name) })).collect();
        let form = json!({ "desc": words[1], "ret": java_type(words[0]), "args": arguments });
        match described.entry(words[1]).or_insert(Value::Null) {
            Value::Array(forms) => forms.push(form),
            only @ Value::Null => *only = form,
            only => *only = json!([only.take(), form]),
        }
    }
    described
}

/// The arguments of one call, by the names of the parameters.
struct Arguments<'a>(Vec<(&'static str, &'a Value)>);

impl Arguments<'_> {
    fn get(&self, name: &str) -> Option<&Value> {
        self.0.iter().find(|(other, _)| *other == name).map(|&(_, value)| value)
    }

    fn text(&self, name: &str) -> String {
        self.get(name).map(plain).unwrap_or_default()
    }

    fn destination(&self, name: &str, kind: DestinationKind) -> Result<Destination> {
        Ok(Destination::parse(kind, &self.text(name))?)
    }

    /// Milliseconds, RFC 3339, or ActiveMQ's `yyyy-MM-dd HH:mm:ss` in UTC.
    fn time_ms(&self, name: &str, default_ms: u64) -> Result<u64> {
        let Some(text) = self.get(name).map(plain) else { return Ok(default_ms) };
        let naive = || NaiveDateTime::parse_from_str(&text, "%Y-%m-%d %H:%M:%S").map(|time| time.and_utc());
        match DateTime::parse_from_rfc3339(&text).map(|time| time.to_utc()).or_else(|_| naive()) {
            Ok(time) => Ok(time.timestamp_millis().max(0) as u64),
            Err(_) => content::number(name, &text),
        }
    }
}

impl Call {
    pub(super) async fn execute(&self, bean: &Bean, operation: &str, values: &[Value]) -> Result<Value> {
        let operation = operation.split('(').next().unwrap_or_default();
        let fits = |words: &Vec<&str>| words[1] == operation && words.len() == 2 + values.len();
        let words = signatures(bean).into_iter().map(|signature| signature.split(' ').collect()).find(fits);
        let unknown = || Failure::invalid(format!("No operation {operation:?} takes {} arguments.", values.len()));
        let arguments = Arguments(words.ok_or_else(unknown)?.into_iter().skip(2).zip(values).collect());
        match bean {
            Bean::Destination(name, _) if operation == "sendTextMessage" => self.send(name, &arguments).await,
            Bean::Destination(name, _) if operation == "pause" => self.order(Order::Pause(name.clone())).await,
            Bean::Destination(name, _) if operation == "resume" => self.order(Order::Resume(name.clone())).await,
            Bean::Destination(name, _) => self.on_messages(name, operation, &arguments).await,
            Bean::Scheduler => self.on_jobs(operation, &arguments).await,
            _ => self.on_broker(operation, &arguments).await,
        }
    }

    async fn order(&self, order: Order) -> Result<Value> {
        self.broker.order(&self.operator, order).await.map(|()| Value::Null)
    }

    async fn on_broker(&self, operation: &str, arguments: &Arguments<'_>) -> Result<Value> {
        let kind = if operation.ends_with("Queue") { DestinationKind::Queue } else { DestinationKind::Topic };
        let (client_id, name) = (arguments.text("client"), arguments.text("name"));
        match operation {
            "addQueue" | "addTopic" => self.order(Order::Create(arguments.destination("name", kind)?)).await,
            "removeQueue" | "removeTopic" => self.order(Order::Delete(arguments.destination("name", kind)?)).await,
            "destroyDurableSubscriber" => self.order(broker::unsubscribe(&client_id, &name)).await,
            "createDurableSubscriber" => {
                let topic = arguments.destination("topic", kind)?;
                self.order(broker::subscribe(&client_id, &name, topic.clone(), &arguments.text("selector"))?).await?;
                Ok(json!({ "objectName": self.durable_name(&topic, &client_id, &name).to_string() }))
            }
            _ => self.broker.reset_statistics(&self.operator).await.map(|()| Value::Null),
        }
    }

    /// The message is sent as the user who logged in to the console, whatever user the arguments name.
    async fn send(&self, target: &Destination, arguments: &Arguments<'_>) -> Result<Value> {
        let headers: Map<String, Value> = match arguments.get("headers") {
            None | Some(Value::Null) => Map::new(),
            Some(headers) => serde_json::from_str(&plain(headers)).map_err(Failure::invalid)?,
        };
        let fields: Fields = headers.iter().map(|(name, value)| (name.clone(), plain(value))).collect();
        let draft = content::compose(Draft::text(target, &arguments.text("body")), &fields)?;
        Link::producer(&self.broker, &self.operator, target).await?.send(draft).await.map(Value::from)
    }

    async fn on_messages(&self, queue: &Destination, operation: &str, arguments: &Arguments<'_>) -> Result<Value> {
        let target = || arguments.destination("queue", DestinationKind::Queue);
        let action = match operation.split(char::is_uppercase).next() {
            Some("purge" | "remove") => Action::Delete,
            Some("retry") => Action::Retry,
            Some("move") => Action::Move(target()?),
            Some("copy") => Action::Copy(target()?),
            _ => Action::Browse,
        };
        let id = arguments.get("id").map(plain);
        let max: i64 = arguments.get("max").map_or(Ok(0), |max| content::number("max", &plain(max)))?;
        let (is_single, is_browse) = (id.is_some(), action == Action::Browse);
        let limit = match max {
            _ if is_single => 1,
            _ if is_browse => BROWSED_MAX,
            1.. => max as u64,
            _ => u64::MAX,
        };
        let pick = Pick { selector: selector(&arguments.text("selector"))?, id, group: None };
        let done = self.broker.walk(&self.operator, Walk { limit, ..broker::walk(queue, pick, action) }).await?.walk;
        let mut messages = done.messages.iter().map(|(entry, message)| browsed(*entry, message));
        Ok(match (is_browse, is_single) {
            _ if operation == "purge" => Value::Null,
            (true, true) => messages.next().into(),
            (true, false) => messages.collect(),
            (false, true) => (done.count == 1).into(),
            (false, false) => done.count.into(),
        })
    }

    async fn on_jobs(&self, operation: &str, arguments: &Arguments<'_>) -> Result<Value> {
        let due_ms = arguments.time_ms("from", 0)?..=arguments.time_ms("to", u64::MAX)?;
        if operation != "getAllJobs" {
            return self.order(jobs::removal(arguments.get("id").map(plain), due_ms)).await;
        }
        let row = |job: Job| {
            let (next, start) = (content::time(job.due_ms), content::time(job.start_ms));
            let row = json!({
                "jobId": job.id, "cronEntry": job.cron, "next": next, "start": start,
                "delay": job.delay_ms, "period": job.period_ms, "repeat": job.repeat,
            });
            (job.id, row)
        };
        Ok(self.broker.jobs(0, LISTED_JOBS_MAX, due_ms).await?.into_iter().map(row).collect::<Map<_, _>>().into())
    }
}

fn browsed(entry: Entry, message: &Message) -> Value {
    let mut fields = Value::from(content::headers(message, entry.redeliveries()));
    for kind in ["String", "Boolean", "Byte", "Short", "Int", "Long", "Float", "Double"] {
        fields[format!("{kind}Properties")] = Map::new().into();
    }
    let mut pairs = Vec::new();
    for (name, value) in message.properties() {
        let kind = match value {
            message::Value::Bool(_) => "Boolean",
            message::Value::Byte(_) => "Byte",
            message::Value::Short(_) => "Short",
            message::Value::Int(_) => "Int",
            message::Value::Long(_) => "Long",
            message::Value::Float(_) => "Float",
            message::Value::Double(_) => "Double",
            _ => "String",
        };
        pairs.push(format!("{name}={}", plain(&content::to_json(value))));
        fields[format!("{kind}Properties")][name.to_string()] = content::to_json(value);
    }
    fields["PropertiesText"] = format!("{{{}}}", pairs.join(", ")).into();
    match Body::of(message) {
        Ok(Body::Text(text)) => fields["Text"] = text.into(),
        Ok(Body::Map(map)) => fields["ContentMap"] = map.into(),
        Ok(Body::Bytes(bytes)) => {
            fields["BodyLength"] = bytes.len().into();
            fields["BodyPreview"] = bytes.iter().take(PREVIEW_BYTES_MAX).map(|&byte| byte as i8).collect();
        }
        Err(_) => fields["BodyLength"] = message.body().len().into(),
    }
    fields
}
