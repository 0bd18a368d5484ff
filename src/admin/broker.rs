//! The operations on a running broker. The pages, Jolokia, the feeds and the commands all call these.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use tokio::sync::oneshot;

use super::access::Operator;
use super::failure::{Failure, Result};
use super::link::now_ms;
use crate::config::{Config, DeadLetterStrategy};
use crate::message::{Destination, DestinationKind, Selector};
use crate::runtime::Handle;
use crate::shard::{
    Action, ConnectionReport, ConsumerReport, Definition, DestinationReport, DurableName, Order, Pick, Question,
    Report, Walk,
};

const NAME_BYTES_MAX: usize = 16 << 10;

#[derive(Clone)]
pub struct Broker {
    pub cores: Arc<Handle>,
    pub started_at: Instant,
}

pub struct CoreReport {
    pub report: Report,
    /// Since the broker started.
    pub processor_time: Duration,
}

pub type Figures = Vec<(Destination, DestinationReport)>;

/// A durable subscription, a consumer, or both.
pub struct Subscriber {
    pub client_id: String,
    pub durable_name: Option<String>,
    pub destination: Destination,
    pub selector: String,
    pub enqueued: u64,
    pub pending: u64,
    /// `None` while it is offline.
    pub consumer: Option<ConsumerReport>,
}

impl Subscriber {
    pub fn of(consumer: ConsumerReport) -> Self {
        let spec = &consumer.spec;
        Self {
            client_id: spec.client.client_id.clone(),
            durable_name: spec.options.durable.clone(),
            destination: spec.name.clone(),
            selector: spec.options.selector.as_ref().map_or("", |selector| selector.text()).into(),
            enqueued: consumer.enqueued,
            pending: consumer.pending,
            consumer: Some(consumer),
        }
    }

    pub fn connection_id(&self) -> &str {
        self.consumer.as_ref().map_or("NOTSET", |consumer| &consumer.spec.client.connection_id)
    }

    /// Pending, in flight, dispatched, enqueued and dequeued, which is the order of ActiveMQ's columns.
    pub fn counts(&self) -> [u64; 5] {
        let count = |read: fn(&ConsumerReport) -> u64| self.consumer.as_ref().map_or(0, read);
        [self.pending, count(|it| it.in_flight), count(|it| it.dispatched), self.enqueued, count(|it| it.dequeued)]
    }
}

/// A walk over all of a queue, without a limit.
pub fn walk(queue: &Destination, pick: Pick, action: Action) -> Walk {
    Walk { source: Some(queue.clone()), from: 0, skip: 0, pick, action, limit: u64::MAX, patience_ms: None }
}

/// Blank text selects everything.
pub fn selector(text: &str) -> Result<Option<Selector>> {
    Ok(Selector::parse_optional(text)?)
}

pub fn subscribe(client_id: &str, name: &str, topic: Destination, selector_text: &str) -> Result<Order> {
    if [client_id, name].iter().any(|text| text.is_empty() || text.len() > NAME_BYTES_MAX) {
        return Err(Failure::invalid("A subscription needs a client id and a name, each of at most 16 KiB."));
    }
    let definition = Definition { name: topic, selector: selector(selector_text)?, no_local: false, owner: None };
    Ok(Order::Subscribe(DurableName { client_id: client_id.into(), name: name.into() }, definition))
}

pub fn unsubscribe(client_id: &str, name: &str) -> Order {
    Order::Unsubscribe(DurableName { client_id: client_id.into(), name: name.into() })
}

pub fn percent(used: u64, limit: Option<u64>) -> u64 {
    limit.map_or(0, |limit| used.saturating_mul(100) / limit.max(1))
}

/// Messages can be put only where they are sure to stay.
fn check_lasting(name: &Destination) -> Result<()> {
    if name.is_pattern() || name.name().contains(',') || name.kind().is_temporary() {
        return Err(Failure::invalid(format!("{name} is a wildcard, a list or temporary. Name one queue or topic.")));
    }
    Ok(())
}

impl Broker {
    pub fn new(cores: Handle) -> Self {
        Self { cores: Arc::new(cores), started_at: Instant::now() }
    }

    pub fn config(&self) -> &Config {
        &self.cores.config
    }

    /// The question is on its way before the answer is awaited.
    pub fn ask_core(&self, core: usize, question: Question) -> impl Future<Output = Result<CoreReport>> + use<> {
        let (sender, receiver) = oneshot::channel();
        self.cores.ask(core, question, |report, processor_time| _ = sender.send(CoreReport { report, processor_time }));
        async { receiver.await.map_err(|_| Failure::stopping()) }
    }

    async fn ask_home(&self, name: &Destination, question: Question) -> Result<Report> {
        Ok(self.ask_core(name.home_shard(self.cores.core_count()), question).await?.report)
    }

    async fn ask_each(&self, question: Question) -> Result<Vec<CoreReport>> {
        let answers: Vec<_> = (0..self.cores.core_count()).map(|core| self.ask_core(core, question.clone())).collect();
        let mut reports = Vec::new();
        for answer in answers {
            reports.push(answer.await?);
        }
        Ok(reports)
    }

    async fn ask_all(&self, question: Question) -> Result<Report> {
        Ok(sum(self.ask_each(question).await?))
    }

    pub async fn totals_by_core(&self) -> Result<Vec<CoreReport>> {
        self.ask_each(Question::Totals { resets: false }).await
    }

    /// Whether every shard takes persistent messages. This costs the same however much the broker holds.
    pub async fn has_room(&self) -> Result<bool> {
        let reports = self.ask_each(Question::Destinations(Some(Destination::queue("")))).await?;
        Ok(reports.iter().all(|core| core.report.room.persistent))
    }

    pub async fn destinations_by_core(&self) -> Result<Vec<CoreReport>> {
        self.ask_each(Question::Destinations(None)).await
    }

    /// In no order.
    pub async fn destinations(&self, kind: DestinationKind) -> Result<Figures> {
        let mut all = sum(self.destinations_by_core().await?).destinations;
        all.retain(|(name, _)| name.kind() == kind);
        Ok(all)
    }

    pub async fn destination(&self, name: &Destination) -> Result<DestinationReport> {
        let found = self.ask_home(name, Question::Destinations(Some(name.clone()))).await?.destinations;
        Ok(found.into_iter().find(|(other, _)| other == name).ok_or_else(|| Failure::absent(name))?.1)
    }

    /// Whether some policy's strategy sends dead letters there.
    pub fn holds_dead_letters(&self, name: &Destination) -> bool {
        let fits = |prefix: &str, suffix: &str| {
            (prefix, suffix) != ("", "") && name.name().starts_with(prefix) && name.name().ends_with(suffix)
        };
        self.config().all_policies().any(|policy| match &policy.dead_letters.strategy {
            DeadLetterStrategy::Shared(target) => target == name,
            DeadLetterStrategy::Individual(it) => {
                fits(&it.queue_prefix, &it.queue_suffix) || fits(&it.topic_prefix, &it.topic_suffix)
            }
            DeadLetterStrategy::Discard => false,
        })
    }

    /// One destination's report, with its producers, its consumers and its shard's room.
    pub async fn parties(&self, name: &Destination) -> Result<(DestinationReport, Report)> {
        let mut report = self.ask_home(name, Question::Parties(name.clone())).await?;
        let (_, figures) = report.destinations.pop().ok_or_else(|| Failure::absent(name))?;
        Ok((figures, report))
    }

    pub async fn consumers(&self) -> Result<Vec<ConsumerReport>> {
        Ok(ConsumerReport::join(self.ask_all(Question::Consumers).await?.consumers).collect())
    }

    /// Every consumer, and then the durable subscriptions that have none.
    pub async fn subscribers(&self) -> Result<Vec<Subscriber>> {
        let mut offline: BTreeMap<DurableName, Subscriber> = BTreeMap::new();
        for share in self.ask_all(Question::Durables).await?.durables {
            let subscriber = offline.entry(share.name.clone()).or_insert_with(|| Subscriber {
                client_id: share.name.client_id,
                durable_name: Some(share.name.name),
                destination: share.definition.name,
                selector: share.definition.selector.as_ref().map_or("", |selector| selector.text()).into(),
                enqueued: 0,
                pending: 0,
                consumer: None,
            });
            subscriber.enqueued += share.enqueued;
            subscriber.pending += share.pending;
        }
        let consumers = self.consumers().await?;
        consumers.iter().filter_map(|consumer| consumer.spec.durable_name()).for_each(|name| _ = offline.remove(&name));
        Ok(consumers.into_iter().map(Subscriber::of).chain(offline.into_values()).collect())
    }

    pub async fn connections(&self) -> Result<Vec<ConnectionReport>> {
        Ok(self.ask_all(Question::Connections).await?.connections)
    }

    pub async fn connection(&self, id: &str) -> Result<ConnectionReport> {
        let found = self.connections().await?.into_iter().find(|report| report.client.connection_id == id);
        found.ok_or_else(|| Failure::absent("such connection any more"))
    }

    /// How long the first message has been in the broker. It may have to be read from disk, which starts at once.
    pub fn oldest_age_ms(
        &self,
        name: &Destination,
        figures: &DestinationReport,
    ) -> impl Future<Output = Result<Option<u64>>> + use<> {
        let question = Question::Messages(Box::new(Walk { limit: 1, ..walk(name, Pick::default(), Action::Browse) }));
        let has_messages = figures.stored_bytes + figures.memory_bytes > 0;
        let answer = has_messages.then(|| self.ask_core(name.home_shard(self.cores.core_count()), question));
        async {
            let Some(answer) = answer else { return Ok(None) };
            let first = answer.await?.report.walk.messages.pop();
            let times_ms = first.iter().flat_map(|(_, message)| [message.broker_in_time_ms(), message.timestamp_ms()]);
            Ok(times_ms.into_iter().find(|&time_ms| time_ms > 0).map(|came_ms| now_ms().saturating_sub(came_ms)))
        }
    }

    /// Runs a walk over a queue. The report's total size is the queue's when the walk began.
    pub async fn walk(&self, operator: &Operator, walk: Walk) -> Result<Report> {
        let queue = walk.source.clone().expect("jobs are walked by another operation");
        if let Action::Move(target) | Action::Copy(target) = &walk.action {
            check_lasting(target)?;
            if *target == queue {
                return Err(Failure::invalid("The messages are in that queue already."));
            }
        }
        if !matches!(walk.action, Action::Browse | Action::Tally) {
            operator.permit(&(&walk.action, &queue, &walk.pick))?;
        }
        let report = self.ask_home(&queue, Question::Messages(Box::new(walk))).await?;
        if report.has_found { Ok(report) } else { Err(Failure::absent(format!("queue {}", queue.name()))) }
    }

    /// Returns once the change is on disk.
    pub async fn order(&self, operator: &Operator, order: Order) -> Result<()> {
        let subject = match &order {
            Order::Create(name) => check_lasting(name).map(|()| name.to_string())?,
            Order::Delete(name) | Order::Pause(name) | Order::Resume(name) => name.to_string(),
            Order::Subscribe(name, definition) => {
                if definition.name.kind() != DestinationKind::Topic || definition.name.name().contains(',') {
                    return Err(Failure::invalid("Name one topic, or a wildcard."));
                }
                if self.ask_all(Question::Durables).await?.durables.iter().any(|other| other.name == *name) {
                    return Err(Failure::new(StatusCode::CONFLICT, "That subscription exists already."));
                }
                definition.name.to_string()
            }
            Order::Unsubscribe(_) => "such subscription".into(),
            Order::RemoveJobs(_) => "such job".into(),
            Order::Disconnect(_) => "such connection".into(),
        };
        operator.permit(&order)?;
        match self.ask_all(Question::Order(order)).await? {
            Report { refusal: Some(refusal), .. } => Err(Failure::new(StatusCode::CONFLICT, refusal)),
            Report { has_found: false, .. } => Err(Failure::absent(subject)),
            _ => Ok(()),
        }
    }

    pub async fn reset_statistics(&self, operator: &Operator) -> Result<()> {
        operator.permit(&format_args!("ResetStatistics"))?;
        self.ask_each(Question::Totals { resets: true }).await.map(drop)
    }
}

pub fn sum(cores: Vec<CoreReport>) -> Report {
    let mut reports = cores.into_iter().map(|core| core.report);
    let mut sum = reports.next().unwrap_or_default();
    reports.for_each(|report| sum.merge(report));
    sum
}
