//! TOML, the reference file, and loading from disk.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use regex::Regex;

use super::*;
use crate::config::setting::Setting;

const REFERENCE: &str = include_str!("../../../conf/ringmq.toml");

fn is_example(line: &str) -> bool {
    line.starts_with('#') && line != "#" && !line.starts_with("# ")
}

/// The reference file with the examples on these lines in use.
fn reference_using(range: std::ops::Range<usize>) -> String {
    let lines = REFERENCE.lines().enumerate();
    let lines = lines.map(|(index, line)| if range.contains(&index) && is_example(line) { &line[1..] } else { line });
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn the_reference_file_and_an_empty_one_load_to_the_defaults() {
    assert_eq!(parse(REFERENCE), Ok(Loaded::default()));
    assert_eq!(config(""), Config::default());
    assert_findings(&parse("").unwrap().notes, &[(1, "empty file")]);
    assert_eq!(Config::default().to_toml(), "");
}

#[test]
fn each_example_in_the_reference_file_loads_and_changes_something() {
    let lines: Vec<_> = REFERENCE.lines().collect();
    let mut start = 0;
    let mut examples = 0;
    for block in lines.chunk_by(|a, b| is_example(a) == is_example(b)) {
        if is_example(block[0]) {
            assert_ne!(config(&reference_using(start..start + block.len())), Config::default(), "{block:#?}");
            examples += 1;
        }
        start += block.len();
    }
    assert!(examples > 10);
    assert_eq!(config(&reference_using(0..lines.len())).policies.len(), 2);
}

#[test]
fn the_reference_file_shows_every_setting_with_its_default_and_every_choice() {
    let is_shown = |text: &str| Regex::new(&format!(r"\b{}(\W|$)", regex::escape(text))).unwrap().is_match(REFERENCE);
    // The reference spells this size with a fraction, and the test above has read it.
    let missing: Vec<_> =
        Config::words().into_iter().filter(|it| !is_shown(it) && !it.starts_with("memory = ")).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn every_problem_is_reported_at_once_with_its_line_and_the_nearest_name() {
    let text = r#"persistant = true
        shards = 0
        [limits]
        memory = "12 parsecs"
        when_full = "fial"
        store = 100
        [[policies]]
        destinations = ["queue://a",
                        "b"]
        expire_messages_period = 30
        recovery = "count"
        eviction = { oldest = 1 }
        [[composites]]
        forward_to = [{ destination = "queue://b", selector = "a = " }, { destination = "queue://c.*" }]
        [plugins.discard_dead_letters]
        drop_only = ["a)|(b"]
        [virtual_topics]"#;
    let expected = [
        (1, "persistant: unknown setting; the nearest valid name is persistent"),
        (2, "shards: must be from 1 to 128"),
        (4, "memory: expected a size"),
        (5, "the nearest is fail"),
        (6, "store: must be at least 1 KiB"),
        (9, "must start with queue://"),
        (10, "expected a time with a unit"),
        (11, "recovery: expected a value"),
        (12, "oldest takes no value"),
        (13, "composites: source is missing"),
        (14, "selector: "),
        (14, "with no wildcard"),
        (16, "not a usable regular expression: unopened group"),
        (17, "virtual_topics: expected a list"),
    ];
    assert_problems(text, &expected);
}

#[test]
fn broken_syntax_is_reported_with_its_line() {
    assert_problems("shards = 1\nbroker_name = mq1\n", &[(2, "not valid TOML")]);
    assert!(parse(&format!("a = {}", "[".repeat(100_000))).is_err());
}

#[test]
fn settings_that_contradict_each_other_are_refused() {
    let text = "scheduler.enabled = false\nplugins.redelivery = {}\n[[listeners]]\n[[listeners]]";
    assert_problems(text, &[(2, "needs the scheduler"), (4, "already on 127.0.0.1:61616")]);
    assert_problems("listeners = []", &[(1, "at least one")]);
    assert_eq!(config("listeners = [{ address = '[::1]:0' }, { address = '[::1]:0' }]").listeners.len(), 2);
}

#[test]
fn settings_that_others_make_idle_get_a_note() {
    let text = "plugins.discard_dead_letters.drop_only = ['a']
        default_policy.gc_inactive_destinations = true
        [[policies]]
        destinations = ['queue://a']
        [[policies]]
        destinations = ['queue://a']";
    assert_findings(&parse(text).unwrap().notes, &[(1, "drop_all"), (2, "purge_period"), (5, "an earlier entry")]);
}

#[test]
fn sizes_and_times_load_in_each_spelling() {
    for size in ["1073741824", "0x4000_0000", "'1GB'", "'1 gb'", "' 1g '", "'1024 MiB'", "'1.0 GiB'", "'1048576k'"] {
        assert_eq!(config(&format!("limits.memory = {size}")).limits.memory_bytes, GIB, "{size}");
    }
    for size in ["-1", "''", "'gb'", "'1,5 gb'", "'1.2.3 gb'", "'99999999999 tb'", "true", "'1 é'"] {
        assert_problems(&format!("limits.memory = {size}"), &[(1, "expected a size")]);
    }
    let period = |time| format!("default_policy.expire_messages_period = '{time}'");
    for time in ["5400000ms", "5400 s", "90m", "1.5h"] {
        assert_eq!(config(&period(time)).default_policy.expire_messages_period, Some(Duration::from_mins(90)));
    }
    for time in ["0s", "40000d"] {
        assert_problems(&period(time), &[(1, "is not between 1ms and 36500d")]);
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    for text in [REFERENCE, xml::EVERYTHING] {
        assert_eq!(parse(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), Ok(parse(text).unwrap()));
    }
}

#[test]
fn a_name_from_the_file_cannot_forge_a_line_of_output() {
    assert_eq!(parse(r#""a\nb" = 1"#).unwrap_err().to_string().lines().count(), 1);
}

#[test]
fn flags_override_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let overrides = Overrides { data_directory: Some("/flag".into()), shards: Some(3) };
    let load_text = |text| {
        std::fs::write(folder.path().join("file"), text).unwrap();
        load(Some(&folder.path().join("file")), &overrides).unwrap().config
    };
    let expected = Config { data_directory: "/flag".into(), shards: Some(3), ..Config::default() };
    assert_eq!(load_text("shards = 8\ndata_directory = '/file'"), expected);
    assert_eq!(load(None, &overrides).unwrap().config, expected);

    let from_xml = load_text("<broker brokerName='${activemq.data}'/>");
    assert_eq!((from_xml.broker_name.as_str(), from_xml.data_directory), ("/flag", "/flag".into()));

    let no_shards = Overrides { shards: Some(0), ..overrides };
    assert_eq!(load(None, &no_shards).unwrap_err().to_string(), "--shards must be from 1 to 128");
}

#[test]
fn a_file_that_cannot_be_used_is_named_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("activemq.xml");
    let assert_refused = |cause: &str| {
        let message = load(Some(&path), &Overrides::default()).unwrap_err().to_string();
        assert!(message.starts_with(&format!("{}: {cause}", path.display())), "{message}");
    };
    assert_refused("cannot be read");
    std::fs::write(&path, "\n").unwrap();
    assert_refused("is empty");
    std::fs::write(&path, b"# caf\xe9").unwrap();
    assert_refused("must be saved as UTF-8");
    std::fs::File::create(&path).unwrap().set_len(GIB).unwrap();
    assert_refused("is over the limit of 16 MiB");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_file_with_any_value_changed_is_refused_by_line_or_converts_faithfully(
        is_xml: bool,
        place: prop::sample::Index,
        value in r"off|true|-?[0-9]{0,20}(\.5)?( gb|ms)?|(queue://|tcp://)?[a-c.*>,:?=${}é\\ ]{0,8}",
    ) {
        let text = if is_xml { xml::EVERYTHING.into() } else { config(xml::EVERYTHING).to_toml() };
        let mut pieces: Vec<_> = text.split('"').collect();
        let quoted = place.index(pieces.len() / 2) * 2 + 1;
        pieces[quoted] = &value;
        let text = pieces.join("\"");
        match parse(&text) {
            Ok(loaded) => prop_assert_eq!(config(&text), loaded.config),
            Err(problems) => prop_assert!(problems.problems.iter().all(|problem| problem.line.is_some())),
        }
    }
}
