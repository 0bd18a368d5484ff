//! Answers messages to `ActiveMQ.Statistics.*` with what every shard reports.

use foldhash::HashMap;

use super::Node;
use super::mail::Letter;
use super::units::Client;
use crate::client::STATISTICS_PREFIX;
use crate::config::Config;
use crate::message::{BodyKind, Destination, Draft, Field, MapBuilder, Message, Value};
use crate::shard::{ADVISORY_TYPE, Asker, ConsumerReport, DestinationReport, Question, Report};

const END_MARKER: &str = "ActiveMQ.Statistics.Destination.List.End.With.Null";
const FIRST_TIMESTAMP: &str = "ActiveMQ.Statistics.Destination.Include.First.Message.Timestamp";
const RESET: &str = "ActiveMQ.Statistics.Broker.Reset";

#[derive(Default)]
pub(super) struct Inquiries {
    open: HashMap<u64, Inquiry>,
    count: u64,
}

struct Inquiry {
    request: Message,
    question: Question,
    awaited: usize,
    report: Report,
}

fn question_in(request: &Message) -> Option<Question> {
    let address = request.destination().to_destination();
    let subject = address.name().strip_prefix(STATISTICS_PREFIX)?;
    if let Some(name) = subject.strip_prefix("Destination") {
        let name = name.strip_prefix('.').unwrap_or(name);
        return Some(Question::Destinations(Some(Destination::new(address.kind(), name))));
    }
    let totals =
        || subject.starts_with("Broker").then(|| Question::Totals { resets: request.property(RESET).is_some() });
    subject.starts_with("Subscription").then_some(Question::Consumers).or_else(totals)
}

impl Node {
    pub(super) fn inquire(&mut self, request: Message) {
        let Some(question) = question_in(&request) else { return };
        self.inquiries.count += 1;
        let (number, core, awaited) = (self.inquiries.count, self.core, self.core_count());
        self.inquiries
            .open
            .insert(number, Inquiry { request, question: question.clone(), awaited, report: Report::default() });
        self.post_to_all(|| Letter::Ask(Asker::Core { core, inquiry: number }, Box::new(question.clone())));
    }

    pub(super) fn gather(&mut self, number: u64, report: Report) {
        let inquiry = self.inquiries.open.get_mut(&number).expect("a shard reports only when asked");
        inquiry.report.merge(report);
        inquiry.awaited -= 1;
        if inquiry.awaited > 0 {
            return;
        }
        let Inquiry { request, question, report, .. } = self.inquiries.open.remove(&number).expect("it was just seen");
        let Some(reply_to) = request.reply_to().map(|reply_to| reply_to.to_destination()) else { return };
        let maps = answers(&request, &question, report, &self.context.config);
        let reply = |map: &MapBuilder| {
            let draft = Draft::new(&reply_to)
                .id(self.shard.ids().next_id())
                .jms_type(ADVISORY_TYPE)
                .timestamp_ms(self.context.now.wall_ms);
            draft
                .encoded(Field::CorrelationId, request.field(Field::CorrelationId))
                .body(BodyKind::Map, map.encoded())
                .build()
        };
        let replies = maps.iter().map(reply).collect();
        self.forward(replies, None, Client::Nobody);
    }
}

fn answers(request: &Message, question: &Question, mut report: Report, config: &Config) -> Vec<MapBuilder> {
    let mut heading = MapBuilder::default();
    heading.put_text("brokerName", &config.broker_name).put_text("brokerId", crate::shard::broker_id());
    match question {
        Question::Destinations(_) => {
            report.destinations.sort_by(|(name, _), (other, _)| name.cmp(other));
            let describe = |(name, figures): &(Destination, DestinationReport)| {
                let mut map = heading.clone();
                let limit_bytes = config.policy_for(name).memory_limit_bytes.unwrap_or(config.limits.memory_bytes);
                put_figures(
                    map.put_text("destinationName", &name.to_string()),
                    figures,
                    figures.memory_bytes,
                    limit_bytes,
                );
                if let Some(time_ms) =
                    figures.first_timestamp_ms.filter(|_| request.property(FIRST_TIMESTAMP).is_some())
                {
                    map.put("firstMessageTimestamp", long(time_ms));
                }
                map
            };
            report
                .destinations
                .iter()
                .map(describe)
                .chain(request.property(END_MARKER).map(|_| MapBuilder::default()))
                .collect()
        }
        Question::Totals { .. } => {
            put_broker(&mut heading, &report, config);
            vec![heading]
        }
        _ => ConsumerReport::join(report.consumers)
            .map(|consumer| describe_consumer(heading.clone(), &consumer))
            .collect(),
    }
}

fn long(value: u64) -> Value<'static> {
    Value::Long(value.try_into().unwrap_or(i64::MAX))
}

fn percent(used: u64, limit: u64) -> Value<'static> {
    Value::Int((used.saturating_mul(100) / limit.max(1)) as i32)
}

fn put_figures(map: &mut MapBuilder, figures: &DestinationReport, memory_bytes: u64, limit_bytes: u64) {
    let counters = &figures.counters;
    for (name, value) in [
        ("size", figures.size),
        ("enqueueCount", counters.enqueued),
        ("dequeueCount", counters.dequeued),
        ("dispatchCount", counters.dispatched),
        ("expiredCount", counters.expired),
        ("inflightCount", counters.in_flight),
        ("messagesCached", 0),
        ("averageMessageSize", counters.enqueued_bytes / counters.enqueued.max(1)),
        ("memoryUsage", memory_bytes),
        ("memoryLimit", limit_bytes),
        ("consumerCount", figures.consumer_count),
        ("producerCount", figures.producer_count),
        ("movedCount", counters.discarded.moved),
        ("discardedPoisonedCount", counters.discarded.poisoned),
        ("discardedExpiredCount", counters.discarded.expired),
        ("discardedEvictedCount", counters.discarded.evicted),
    ] {
        map.put(name, long(value));
    }
    map.put("memoryPercentUsage", percent(memory_bytes, limit_bytes))
        .put("averageEnqueueTime", Value::Double(counters.waited_ms_total as f64 / counters.dispatched.max(1) as f64))
        .put("minEnqueueTime", Value::Double(counters.waited_ms_min.unwrap_or(0) as f64))
        .put("maxEnqueueTime", Value::Double(counters.waited_ms_max as f64));
}

fn put_broker(map: &mut MapBuilder, report: &Report, config: &Config) {
    let (usage, limits) = (&report.usage, &config.limits);
    put_figures(map, &report.totals, usage.resident_bytes, limits.memory_bytes);
    for (kind, used, limit) in
        [("store", usage.live_bytes, limits.store_bytes), ("temp", usage.spilled_bytes, limits.temp_bytes)]
    {
        let limit = limit.unwrap_or(u64::MAX);
        map.put(&format!("{kind}Usage"), long(used)).put(&format!("{kind}Limit"), long(limit));
        map.put(&format!("{kind}PercentUsage"), percent(used, limit));
    }
    map.put_text("openwire", &config.broker_url()).put_text("dataDirectory", &config.data_directory.to_string_lossy());
    ["stomp", "ssl", "stomp+ssl", "vm"].into_iter().for_each(|transport| _ = map.put_text(transport, ""));
}

fn describe_consumer(mut map: MapBuilder, consumer: &ConsumerReport) -> MapBuilder {
    let (spec, options) = (&consumer.spec, &consumer.spec.options);
    map.put_text("destinationName", &spec.name.to_string())
        .put_text("clientId", &spec.client.client_id)
        .put_text("connectionId", &spec.client.connection_id)
        .put("sessionId", Value::Long(spec.id.session))
        .put("enqueueCounter", long(consumer.enqueued))
        .put("dequeueCounter", long(consumer.dequeued))
        .put("dispatchedCounter", long(consumer.dispatched))
        .put("dispatchedQueueSize", long(consumer.in_flight))
        .put("prefetchSize", Value::Int(options.prefetch as i32))
        .put("maximumPendingMessageLimit", Value::Int(options.pending_limit as i32))
        .put("exclusive", Value::Bool(options.is_exclusive))
        .put("retroactive", Value::Bool(options.is_retroactive))
        .put("slowConsumer", Value::Bool(consumer.is_slow));
    options.selector.iter().for_each(|selector| _ = map.put_text("selector", selector.text()));
    map
}
