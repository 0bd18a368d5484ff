//! Features that the model does not follow, each played from a script with power cuts and steps of the clock.

use fastrand::Rng;
use ringmq::config::{self, Overrides};
use ringmq::message::{Destination, DestinationKind, Draft, Value, schedule};
use ringmq::protocol::openwire::peer::{
    Ack, AckKind, Endpoint, Incoming, Login, Peer, Request, Step, Subscription, Transaction, Xid,
};
use ringmq::protocol::sized_frames::Splitter;
use ringmq::shard::{Action, Pick, Question, Walk};
use ringmq::store::StoreOptions;

use crate::machine::Machine;

const OPTIONS: StoreOptions =
    StoreOptions { segment_bytes: 64 << 10, cache_bytes: 1 << 10, store_bytes_max: u64::MAX, temp_bytes_max: u64::MAX };
const MINUTE_MS: u64 = 60_000;

/// A broker and its one client.
struct Stage {
    machine: Machine,
    peer: Peer,
    link: usize,
    count: i64,
    last_consumer: Endpoint,
    /// Since the last look: texts, the qualifiers of recovered branches, and `closed` for each consumer that was.
    heard: Vec<String>,
    /// How each message is acknowledged as it comes, if at all.
    ack: Option<AckKind>,
}

fn for_seeds(settings: &str, script: impl Fn(&mut Stage)) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, settings).unwrap();
    let mut config = config::load(Some(file.path()), &Overrides::default()).unwrap().config;
    config.listeners[0].max_inactivity = None;
    for seed in 0..12 {
        println!("seed {seed}");
        let machine = Machine::new(config.clone(), OPTIONS, 1 + seed as usize % 4, Rng::with_seed(seed));
        let mut stage = Stage {
            machine,
            peer: Peer::new(""),
            link: 0,
            count: 0,
            last_consumer: Endpoint { session: 0, value: 0 },
            heard: Vec::new(),
            ack: Some(AckKind::Individual),
        };
        stage.start();
        script(&mut stage);
    }
}

impl Stage {
    fn start(&mut self) {
        self.machine.start().unwrap();
        self.count += 1;
        (self.peer, self.link) = (Peer::new(&format!("ID:script-{}", self.count)), self.machine.connect());
        self.call(Request::Connect(Login { client_id: Some("script"), ..Login::default() }));
    }

    /// Acks are synced first, so that nothing comes twice.
    fn cut_power(&mut self) {
        self.pass(20);
        self.machine.halt(true);
        self.start();
    }

    fn call(&mut self, request: Request<'_>) {
        self.peer.ask(request);
        self.settle();
    }

    fn settle(&mut self) {
        loop {
            self.machine.links[self.link].to_broker.append(&mut self.peer.output);
            self.machine.settle().unwrap();
            let input = std::mem::take(&mut self.machine.links[self.link].to_client);
            if input.is_empty() {
                return;
            }
            let (mut rest, mut splitter) = (&input[..], Splitter::default());
            while let Some(frame) = splitter.next(&mut rest, usize::MAX).unwrap() {
                self.hear(Incoming::decode(&frame).unwrap());
            }
        }
    }

    fn hear(&mut self, incoming: Incoming<'_>) {
        match incoming {
            Incoming::Dispatch(dispatch) => {
                let message = dispatch.message().unwrap().unwrap();
                self.heard.push(message.text().unwrap().to_string());
                let source = message.destination().first_part();
                if let Some(kind) = self.ack {
                    self.peer.tell(Request::Ack(Ack::of(dispatch.consumer, &source, kind, message.id())));
                }
            }
            Incoming::ConsumerControl { close: true, .. } => self.heard.push("closed".into()),
            Incoming::Recovered { branches, .. } => {
                self.heard.extend(branches.into_iter().map(|xid| String::from_utf8(xid.branch).unwrap()))
            }
            Incoming::Refused { exception, .. } | Incoming::Error(exception) => panic!("{exception}"),
            _ => {}
        }
    }

    fn pass(&mut self, time_ms: u64) {
        for _ in 0..time_ms / 10 {
            self.machine.pass(10);
            self.settle();
        }
    }

    fn endpoint(&mut self) -> Endpoint {
        self.count += 1;
        Endpoint { session: 1, value: self.count }
    }

    fn send(&mut self, draft: Draft<'_>) {
        self.send_as_it_is(draft.persistent(true));
    }

    fn send_as_it_is(&mut self, draft: Draft<'_>) {
        let producer = self.endpoint();
        let message = draft.id(self.peer.message_id(producer, 1)).build();
        self.call(Request::Send { message: &message, transaction: None });
    }

    fn subscribe<'a>(&mut self, source: &'a Destination, wish: impl FnOnce(Subscription<'a>) -> Subscription<'a>) {
        let subscription = wish(Subscription::new(self.endpoint(), source));
        self.last_consumer = subscription.consumer;
        self.call(Request::OpenConsumer(subscription));
    }

    /// Closes the consumer that was opened last.
    fn close(&mut self) {
        let consumer = self.last_consumer;
        self.call(Request::CloseConsumer { consumer, last_delivered: -1 });
    }

    #[track_caller]
    fn expect(&mut self, texts: &[&str]) {
        assert_eq!(std::mem::take(&mut self.heard), texts);
    }
}

#[test]
fn a_selector_aware_queue_remembers_what_its_consumer_wants_across_a_power_cut() {
    for_seeds("[[virtual_topics]]\nsource = 'topic://v'\nselector_aware = true\n", |stage| {
        let (topic, queue) = (Destination::topic("v"), Destination::queue("Consumer.A.v"));
        stage.subscribe(&queue, |it| Subscription { selector: Some("red"), ..it });
        stage.cut_power();
        stage.send(Draft::text(&topic, "blue"));
        stage.send(Draft::text(&topic, "red").property("red", Value::Bool(true)));
        stage.cut_power();
        stage.subscribe(&queue, |it| it);
        stage.expect(&["red"]);
    });
}

#[test]
fn a_mirrored_send_and_a_retroactive_subscribers_first_messages_survive_a_power_cut() {
    for_seeds("[mirrored_queues]\nprefix = 'tap.'\n[default_policy]\nrecovery = { count = 2 }\n", |stage| {
        let (queue, mirror) = (Destination::queue("q"), Destination::topic("tap.q"));
        let durable =
            |prefetch| move |it| Subscription { durable_name: Some("s"), is_retroactive: true, prefetch, ..it };
        ["a", "b", "c"].into_iter().for_each(|text| stage.send(Draft::text(&queue, text)));
        stage.subscribe(&mirror, durable(0));
        stage.send(Draft::text(&queue, "d"));
        stage.cut_power();
        stage.subscribe(&mirror, durable(10));
        stage.expect(&["b", "c", "d"]);
        stage.subscribe(&queue, |it| it);
        stage.expect(&["a", "b", "c", "d"]);
    });
}

#[test]
fn a_cron_job_fires_once_a_minute_through_power_cuts_and_steps_of_the_clock() {
    for_seeds("broker_name = 'cron'\n", |stage| {
        let queue = Destination::queue("q");
        let minute_ms = stage.machine.now.wall_ms.next_multiple_of(MINUTE_MS);
        stage.machine.now.wall_ms = minute_ms + 1000;
        stage.send(Draft::text(&queue, "tick").text_property(schedule::CRON, "* * * * *"));
        for tick_ms in [1, 2].map(|minutes| minute_ms + minutes * MINUTE_MS) {
            stage.cut_power();
            stage.subscribe(&queue, |it| it);
            // The job goes on the timer wheel, and then the clock is set back under it.
            stage.machine.now.wall_ms = tick_ms - 2000;
            stage.pass(1900);
            stage.machine.now.wall_ms = tick_ms - 10_000;
            stage.pass(3000);
            stage.expect(&[]);
            stage.machine.now.wall_ms = tick_ms;
            stage.pass(3000);
            stage.expect(&["tick"]);
        }
    });
}

#[test]
fn a_slow_consumer_is_aborted_by_elapsed_time_whatever_the_wall_clock_does() {
    let settings = "[default_policy.abort_slow_consumers]\ncheck_period = '100ms'\nmax_slow_duration = '1s'\n";
    for_seeds(settings, |stage| {
        let queue = Destination::queue("q");
        ["a", "b"].into_iter().for_each(|text| stage.send(Draft::text(&queue, text)));
        for step_ms in [3_600_000, -7_200_000] {
            stage.ack = None;
            stage.subscribe(&queue, |it| Subscription { prefetch: 1, ..it });
            stage.machine.now.wall_ms = stage.machine.now.wall_ms.strict_add_signed(step_ms);
            stage.pass(900);
            stage.expect(&["a"]);
            stage.pass(500);
            stage.expect(&["closed"]);
            stage.cut_power();
        }
        stage.ack = Some(AckKind::Individual);
        stage.subscribe(&queue, |it| it);
        stage.expect(&["a", "b"]);
    });
}

fn durable<'a>(name: &'a str) -> impl FnOnce(Subscription<'a>) -> Subscription<'a> {
    move |it| Subscription { durable_name: Some(name), ..it }
}

#[test]
fn messages_that_wait_for_the_full_owner_of_their_group_can_expire_and_be_moved_or_purged() {
    for_seeds("[default_policy]\nexpire_messages_period = '50ms'\n", |stage| {
        let (queue, other) = (Destination::queue("q"), Destination::queue("other"));
        let walk = |stage: &mut Stage, action, limit| {
            let (source, pick) = (Some(queue.clone()), Pick::default());
            let walk = Walk { source, from: 0, skip: 0, pick, action, limit, patience_ms: None };
            let reports = stage.machine.ask(&Question::Messages(Box::new(walk)));
            reports.iter().map(|report| report.walk.count).sum::<u64>()
        };
        stage.ack = None;
        stage.subscribe(&queue, |it| Subscription { prefetch: 1, ..it });
        let owner = stage.last_consumer;
        // A consumer with room makes the queue look past the owner's messages.
        stage.subscribe(&queue, |it| it);
        let soon_ms = stage.machine.now.wall_ms + 100;
        for (text, expiration_ms) in [("held", 0), ("moved", 0), ("expired", soon_ms), ("purged", 0), ("kept", 0)] {
            stage.send(Draft::text(&queue, text).group("g", 0).expiration_ms(expiration_ms));
        }
        stage.pass(300);
        assert_eq!((walk(stage, Action::Move(other.clone()), 1), walk(stage, Action::Delete, 1)), (1, 1));
        stage.subscribe(&other, |it| it);
        stage.subscribe(&Destination::queue("ActiveMQ.DLQ"), |it| it);
        stage.expect(&["held", "moved", "expired"]);
        stage.call(Request::SetPrefetch { consumer: owner, destination: &queue, prefetch: 10 });
        stage.expect(&["kept"]);
    });
}

#[test]
fn a_dead_letter_reaches_one_queue_whatever_its_subscription_is_named() {
    for_seeds(
        "[default_policy.dead_letters.strategy.individual]\ndestination_per_durable_subscriber = true\n",
        |stage| {
            for (topic, name) in [("a", "s,queue://elsewhere".into()), ("b", "s".repeat(20_000))] {
                let topic = Destination::topic(topic);
                stage.subscribe(&topic, durable(&name));
                stage.ack = Some(AckKind::Poison);
                stage.send(Draft::text(&topic, "x"));
                stage.expect(&["x"]);
            }
            stage.ack = Some(AckKind::Individual);
            stage.subscribe(&Destination::queue("ActiveMQ.DLQ.Topic.>"), |it| it);
            stage.expect(&["x", "x"]);
            stage.subscribe(&Destination::queue(">"), |it| it);
            stage.expect(&[]);
        },
    );
}

#[test]
fn a_retry_goes_only_to_the_subscription_that_gave_up_on_the_message() {
    for_seeds("[plugins.redelivery.default_policy]\ninitial_delay = '100ms'\n", |stage| {
        let topic = Destination::topic("t");
        stage.subscribe(&topic, durable("content"));
        stage.close();
        stage.subscribe(&topic, durable("picky"));
        stage.ack = Some(AckKind::Poison);
        stage.send(Draft::text(&topic, "a"));
        stage.expect(&["a"]);
        stage.ack = Some(AckKind::Individual);
        stage.cut_power();
        stage.pass(500);
        for name in ["content", "picky"] {
            stage.subscribe(&topic, durable(name));
            stage.expect(&["a"]);
        }
    });
}

#[test]
fn a_subscriber_that_stops_reading_is_aborted_once_more_waits_than_its_prefetch() {
    let settings = "[default_policy.abort_slow_consumers]\ncheck_period = '100ms'\nmax_slow_duration = '200ms'\n";
    for_seeds(settings, |stage| {
        let (topic, text) = (Destination::topic("t"), "x".repeat(256 << 10));
        let consumer_count = |stage: &mut Stage| {
            stage.pass(500);
            stage.machine.ask(&Question::Consumers).iter().map(|report| report.consumers.len()).sum::<usize>()
        };
        stage.subscribe(&topic, |it| Subscription { prefetch: 10, ..it });
        stage.machine.links[stage.link].is_stalled = true;
        (0..8).for_each(|_| stage.send_as_it_is(Draft::text(&topic, &text)));
        assert_eq!(consumer_count(stage), 1);
        (0..3).for_each(|_| stage.send_as_it_is(Draft::text(&topic, "x")));
        assert_eq!(consumer_count(stage), 0);
    });
}

#[test]
fn a_wildcard_consumer_that_keeps_acknowledging_is_not_aborted_by_a_shard_with_nothing_for_it() {
    let settings = "[default_policy.abort_slow_consumers]\ncheck_period = '100ms'\nmax_slow_duration = '100ms'\n\
        slow_when.no_ack = { max_time_since_last_ack = '200ms', ignore_idle_consumers = false }\n";
    for_seeds(settings, |stage| {
        stage.subscribe(&Destination::queue("q.>"), |it| it);
        for _ in 0..8 {
            stage.send(Draft::text(&Destination::queue("q.a"), "a"));
            stage.pass(100);
            stage.expect(&["a"]);
        }
    });
}

#[test]
fn a_full_store_keeps_a_non_persistent_retained_message_in_memory_only() {
    for_seeds("", |stage| {
        let topic = Destination::topic("t");
        let retroactive = |it| Subscription { is_retroactive: true, ..it };
        stage.machine.store_options.store_bytes_max = 1;
        stage.cut_power();
        for text in ["fills the store", "new"] {
            stage.send_as_it_is(Draft::text(&topic, text).property("ActiveMQ.Retain", Value::Bool(true)));
        }
        stage.subscribe(&topic, retroactive);
        stage.expect(&["new"]);
        stage.cut_power();
        stage.subscribe(&topic, retroactive);
        stage.expect(&[]);
    });
}

#[test]
fn a_durable_subscription_expires_by_its_last_close_and_earlier_ones_leave_no_timers() {
    for_seeds("[cleanup]\noffline_durable_timeout = '1h'\noffline_durable_check_period = '1s'\n", |stage| {
        let topic = Destination::topic("t");
        for _ in 0..50 {
            stage.machine.pass(10_000);
            stage.subscribe(&topic, durable("s"));
            stage.close();
        }
        let (closed_ms, mut turn_count) = (stage.machine.now.mono_ms, 0);
        while stage.machine.ask(&Question::Durables).iter().any(|report| !report.durables.is_empty()) {
            stage.machine.pass(stage.machine.next_turn_ms().unwrap() - stage.machine.now.mono_ms);
            stage.settle();
            turn_count += 1;
        }
        assert_eq!((stage.machine.now.mono_ms - closed_ms) / MINUTE_MS, 60);
        assert!(turn_count < 25, "{turn_count} turns");
    });
}

#[test]
fn a_mirror_goes_with_its_queue_unless_a_subscription_names_it() {
    for_seeds("[mirrored_queues]\nprefix = 'tap.'\n", |stage| {
        stage.subscribe(&Destination::topic("tap.>"), |it| it);
        stage.subscribe(&Destination::topic("tap.named"), |it| it);
        for name in ["unnamed", "named", "unnamed"] {
            let queue = Destination::new(DestinationKind::TempQueue, name);
            stage.call(Request::AddDestination(&queue));
            stage.send(Draft::text(&queue, name));
            stage.call(Request::RemoveDestination { destination: &queue, timeout_ms: 0 });
        }
        stage.expect(&["unnamed", "named", "named", "unnamed"]);
        let left = stage.machine.ask(&Question::Destinations(None)).into_iter().flat_map(|report| report.destinations);
        assert_eq!(left.map(|(name, _)| name).collect::<Vec<_>>(), [Destination::topic("tap.named")]);
    });
}

#[test]
fn a_branch_whose_qualifier_ends_like_an_owners_mark_is_recovered_whole() {
    for_seeds("", |stage| {
        let qualifier = "b\0owner:12345678";
        let branch = Transaction::Xa(Xid { format: 1, global: vec![1], branch: qualifier.into() });
        let message = Draft::text(&Destination::queue("q"), "a").persistent(true).build();
        stage.call(Request::Transaction(Step::Begin, &branch));
        stage.call(Request::Send { message: &message, transaction: Some(&branch) });
        [Step::End, Step::Prepare].into_iter().for_each(|step| stage.call(Request::Transaction(step, &branch)));
        stage.call(Request::Recover);
        stage.expect(&[qualifier]);
    });
}
