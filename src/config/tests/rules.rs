//! The small rules that belong to settings.

use super::*;
use crate::message::DestinationKind::{Queue, TempQueue};

fn named(name: &str) -> Destination {
    Destination::parse(Queue, name).unwrap()
}

fn policy(settings: &str) -> Policy {
    Policy::clone(&config(&format!("[default_policy]\n{settings}")).default_policy)
}

#[test]
fn an_exact_name_wins_then_the_narrowest_pattern_then_the_first_by_name() {
    let mut names = [">", "a.>", "a.*", "a.b", "a.b.>", "*.x.c", "b.*.c"];
    for _ in 0..names.len() {
        names.rotate_left(1);
        let entries = names.map(|name| Entry { destinations: vec![named(name)], settings: name });
        let chosen = |name| Entry::choose(&entries, &named(name)).copied();
        let cases = [
            ("a.b", "a.b"),
            ("a.c", "a.*"),
            ("a", "a.>"),
            ("a.b.c", "a.b.>"),
            ("b.x.c", "*.x.c"),
            ("a.>", "a.>"),
            ("z", ">"),
        ];
        for (name, expected) in cases {
            assert_eq!(chosen(name), Some(expected), "{name}");
        }
        assert_eq!(chosen("topic://a.b"), None);
        assert_eq!(chosen("temp-queue://a.b"), None);
    }
}

#[test]
fn policies_are_never_merged() {
    let config = config(
        "limits.when_full = 'fail'
        default_policy.prioritized_messages = true
        policies = [{ destinations = ['queue://a'], when_full = 'wait' }]",
    );
    let (own, other) = (config.policy_for(&named("a")), config.policy_for(&named("b")));
    assert!(!own.prioritized_messages && other.prioritized_messages);
    assert_eq!((config.when_full(own), config.when_full(other)), (WhenFull::Wait, WhenFull::Fail));
}

#[test]
fn a_policy_replaces_only_the_clients_default_prefetch() {
    let set = policy("prefetch = { queue = 1, browser = 2, topic = 3, durable = 4 }").prefetch;
    assert_eq!([set.for_queue(1000), set.for_browser(500), set.for_topic(32767), set.for_durable(100)], [1, 2, 3, 4]);
    assert_eq!([set.for_queue(9), set.for_browser(9), set.for_topic(9), set.for_durable(9)], [9; 4]);
    assert_eq!((set.for_durable(1000), Prefetch::default().for_durable(1000)), (4, 1000));
}

#[test]
fn a_consumers_lower_pending_limit_wins_once_the_policy_has_a_limit() {
    let limits = |limit| {
        let policy = policy(&format!("pending_limit = {limit}"));
        [0, 5, 500].map(|own| policy.pending_limit_for(100, own))
    };
    assert_eq!(limits("'off'"), [None; 3]);
    assert_eq!(limits("{ count = 'off' }"), [None, Some(5), Some(500)]);
    assert_eq!(limits("{ count = 0 }"), [Some(0); 3]);
    assert_eq!(limits("{ prefetch_rate = 0.5 }"), [Some(50), Some(5), Some(50)]);
}

#[test]
fn a_subscriber_without_a_prefetch_counts_as_having_the_policys() {
    let policy = policy("pending_limit = { prefetch_rate = 0.5 }\nprefetch.topic = 10");
    assert_eq!(policy.pending_limit_for(0, 0), Some(5));
}

#[test]
fn dead_letters_go_where_their_strategy_says() {
    let target = |strategy: &str, source| {
        policy(&format!("dead_letters.strategy = {strategy}")).dead_letters.target(&named(source), Some(("app", "sub")))
    };
    assert_eq!(target("'individual'", "a"), Some(named("ActiveMQ.DLQ.Queue.a")));
    assert_eq!(target("'individual'", "topic://a"), Some(named("ActiveMQ.DLQ.Topic.a")));
    assert_eq!(target("'discard'", "a"), None);
    let custom = "{ individual = { topic_prefix = 'D.', topic_suffix = '.X', use_queue_for_topic_messages = false, \
        destination_per_durable_subscriber = true } }";
    assert_eq!(target(custom, "topic://a"), Some(named("topic://D.a.app:sub.X")));

    let default = DeadLetters::default();
    assert_eq!(default.target(&named("a"), None), Some(named("ActiveMQ.DLQ")));
    assert!(default.keeps(true, true) && !default.keeps(false, false));
    assert!(!policy("dead_letters.process_expired = false").dead_letters.keeps(true, true));
}

#[test]
fn virtual_destinations_name_their_copies() {
    let feeding = |rule: &VirtualTopic, queue| rule.topic_feeding(&named(queue)).map(|topic| topic.name().to_owned());
    let stock = VirtualTopic::stock();
    assert_eq!(feeding(&stock, "Consumer.A.VirtualTopic.a.b").as_deref(), Some("VirtualTopic.a.b"));
    assert_eq!(feeding(&stock, "Consumer.A.>").as_deref(), Some(">"));
    for queue in ["Consumer.A.a", "Consumer.VirtualTopic.a", "Consumer.>", "topic://Consumer.A.VirtualTopic.a"] {
        assert_eq!(feeding(&stock, queue), None, "{queue}");
    }
    let around = VirtualTopic { prefix: "for-".into(), postfix: "-in.*".into(), ..VirtualTopic::default() };
    assert_eq!(feeding(&around, "for-orders.eu-in.billing").as_deref(), Some("orders.eu"));

    let mirror = |name| MirroredQueues { include_temporary: false, ..Default::default() }.mirror_of(&named(name));
    assert_eq!(mirror("a"), Some(named("topic://VirtualTopic.Mirror.a")));
    assert_eq!((mirror("topic://a"), mirror("temp-queue://a")), (None, None));

    let config = config(
        "[[composites]]
        source = 'queue://a'
        send_when_not_matched = true
        forward_to = [{ destination = 'queue://b', selector = 'off' }]",
    );
    let composite = &config.composites[0];
    assert!(composite.keeps(false) && !composite.keeps(true));
    assert_eq!(composite.forward_to[0].selector.as_ref().unwrap().text(), "off");
}

#[test]
fn dead_letters_are_dropped_by_their_whole_name() {
    let config = config("plugins.discard_dead_letters = { drop_all = false, drop_only = ['a|b[0-9]'] }");
    let plugin = config.plugins.discard_dead_letters.unwrap();
    assert_eq!(
        ["a", "b1", "ax", "xb1", "b12"].map(|name| plugin.drops(&named(name))),
        [true, true, false, false, false]
    );
    assert!(plugin.drops(&Destination::new(TempQueue, "x")));
}

#[test]
fn restamping_keeps_the_time_to_live_within_its_bounds() {
    let [ttl_ceiling, zero_expiration_override] = [500, 200].map(|millis| Some(Duration::from_millis(millis)));
    let bounded = Timestamp { ttl_ceiling, zero_expiration_override, future_only: false };
    assert_eq!(bounded.restamp(1000, 1300, 5000), Some((5000, 5300)));
    assert_eq!(bounded.restamp(1000, i64::MAX, 5000), Some((5000, 5500)));
    assert_eq!(bounded.restamp(1000, 0, 5000), Some((5000, 5200)));
    assert_eq!(bounded.restamp(0, 1300, 5000), None);
    assert_eq!(Timestamp::default().restamp(1000, 0, 5000), Some((5000, 0)));
    assert_eq!(Timestamp { future_only: true, ..bounded }.restamp(9000, 9300, 5000), None);
}

#[test]
fn redelivery_backs_off_up_to_its_ceiling_and_then_gives_up() {
    let config = config(
        "[[plugins.redelivery.policies]]
        destinations = ['queue://a']
        max_redeliveries = 4
        use_exponential_backoff = true
        max_delay = '1m'",
    );
    let plugin = config.plugins.redelivery.unwrap();
    assert_eq!(plugin.policy_for(&named("b")), None);
    let policy = plugin.policy_for(&named("a")).unwrap();
    let seconds = [0, 1, 2, 3, 4].map(|tries| policy.delay_after(tries, 0.0).map(|delay| delay.as_secs()));
    assert_eq!(seconds, [Some(1), Some(5), Some(25), Some(60), None]);

    let endless = RedeliveryPolicy { max_redeliveries: None, max_delay: None, ..policy.clone() };
    assert_eq!(endless.delay_after(u32::MAX, 0.0), Some(DURATION_MAX));
    let varied = RedeliveryPolicy { use_collision_avoidance: true, ..Default::default() };
    assert_eq!([0.0, 0.5, 1.0].map(|random| varied.delay_after(1, random).unwrap().as_millis()), [850, 1000, 1150]);
}
