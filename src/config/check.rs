//! What makes well-formed settings unusable, or without effect. Both kinds of file go through these checks.

use std::ops::RangeInclusive;

use foldhash::HashSet;

use super::findings::Findings;
use super::scalars::print_size;
use super::tree::{Node, Value};
use super::{ClientCertificates, Config, DeadLetterStrategy, Entry, GIB, Logins, Policy, Proof, SHARD_COUNT_MAX};
use crate::message::{Destination, DestinationKind};

const SEGMENT_BYTES: RangeInclusive<u64> = 64 * 1024..=GIB;
const BLOCK_BYTES: u64 = 4096;

/// A smaller limit holds no message, and is most likely a number that lacks its unit.
const LIMIT_BYTES_MIN: u64 = 1024;

type Checked = Result<(), String>;

fn require(holds: bool, message: impl Into<String>) -> Checked {
    if holds { Ok(()) } else { Err(message.into()) }
}

pub(super) fn shard_count(shards: &Option<usize>) -> Checked {
    let is_usable = shards.is_none_or(|shards| (1..=SHARD_COUNT_MAX).contains(&shards));
    require(is_usable, format!("must be from 1 to {SHARD_COUNT_MAX}"))
}

pub(super) fn segment_size(bytes: &u64) -> Checked {
    let [block, min, max] = [BLOCK_BYTES, *SEGMENT_BYTES.start(), *SEGMENT_BYTES.end()].map(print_size);
    let is_usable = SEGMENT_BYTES.contains(bytes) && bytes.is_multiple_of(BLOCK_BYTES);
    require(is_usable, format!("must be a multiple of {block}, from {min} to {max}"))
}

pub(super) fn limit(bytes: &(impl Into<Option<u64>> + Copy)) -> Checked {
    let is_usable = (*bytes).into().is_none_or(|bytes| bytes >= LIMIT_BYTES_MIN);
    require(is_usable, format!("must be at least {}; a number with no unit is bytes", print_size(LIMIT_BYTES_MIN)))
}

pub(super) fn credit(count: &u32) -> Checked {
    positive(&Some(*count))
}

pub(super) fn positive(count: &Option<u32>) -> Checked {
    require(*count != Some(0), "must be at least 1")
}

pub(super) fn percentage(percent: &u32) -> Checked {
    require(*percent <= 100, "must be from 0 to 100")
}

pub(super) fn named(name: &str) -> Checked {
    require(!name.trim().is_empty(), "must not be empty")
}

pub(super) fn some<T>(items: &[T]) -> Checked {
    require(!items.is_empty(), "needs at least one entry")
}

pub(super) fn topics(destination: &Destination) -> Checked {
    require(destination.kind() == DestinationKind::Topic, format!("{destination:?} must be a topic"))
}

/// For a destination that the broker itself creates or sends to.
pub(super) fn target(destination: &Destination) -> Checked {
    let is_usable = !destination.is_pattern() && !destination.kind().is_temporary();
    require(is_usable, format!("{destination:?} must be one queue or topic, with no wildcard"))
}

pub(super) fn targets(destinations: &[Destination]) -> Checked {
    destinations.iter().try_for_each(target)
}

pub(super) fn dead_letter_target(strategy: &DeadLetterStrategy) -> Checked {
    if let DeadLetterStrategy::Shared(destination) = strategy { target(destination) } else { Ok(()) }
}

/// The checks that involve more than one setting. `tree` is what `config` was read from.
pub(super) fn across(config: &Config, tree: &Node, findings: &mut Findings) {
    let mut addresses = HashSet::default();
    for (index, listener) in config.listeners.iter().enumerate() {
        let origin = tree.origin_of(&format!("listeners.{index}.address"));
        let address = &listener.address;
        if address.port != 0 && !findings.has_problem_at(origin) && !addresses.insert(address.to_string()) {
            findings.problem(origin, format!("another listener is already on {address}"));
        }
    }

    check_security(config, tree, findings);
    note_repeats(&config.policies, "policies", tree, findings);
    note_idle_settings(config, &config.default_policy, "default_policy", tree, findings);
    for (index, entry) in config.policies.iter().enumerate() {
        note_idle_settings(config, &entry.settings, &format!("policies.{index}"), tree, findings);
    }

    if let Some(redelivery) = &config.plugins.redelivery {
        note_repeats(&redelivery.policies, "plugins.redelivery.policies", tree, findings);
        if !config.scheduler.enabled {
            let message = "needs the scheduler (scheduler.enabled; in XML, schedulerSupport)";
            findings.problem(tree.origin_of("plugins.redelivery"), message);
        }
    }
    if config
        .plugins
        .discard_dead_letters
        .as_ref()
        .is_some_and(|plugin| plugin.drop_all && !plugin.drop_only.is_empty())
    {
        let message = "has no effect: every dead letter is dropped until drop_all (in XML, dropAll) is false";
        findings.note(tree.origin_of("plugins.discard_dead_letters.drop_only"), message);
    }
}

fn check_security(config: &Config, tree: &Node, findings: &mut Findings) {
    let mut require = |holds: bool, path: &str, message: &str| {
        if !holds && !findings.has_problem_at(tree.origin_of(path)) {
            findings.problem(tree.origin_of(path), message);
        }
    };
    // A table that could not be read has its own problem.
    let is_given = |key| matches!(tree.get(key), Some(Node { value: Value::Table(_), .. }));
    let (has_logins, has_keys) = (is_given("logins"), is_given("tls"));

    if let Some(index) = config.exposed_listener() {
        let message = "lets in anybody who can reach it; add [logins], or set allow_remote_without_login = true";
        require(config.allow_remote_without_login || has_logins, &format!("listeners.{index}.address"), message);
    }
    require(config.rights.is_none() || has_logins, "rights", "needs logins, or there is no user to have a right");
    for (index, listener) in config.listeners.iter().enumerate() {
        let message = "needs the broker's key: [tls], or in XML an sslContext or JAVAX_NET_SSL_KEYSTORE";
        require(!listener.tls || has_keys, &format!("listeners.{index}.tls"), message);
        if listener.client_certificates != ClientCertificates::Unasked {
            let path = format!("listeners.{index}.client_certificates");
            require(listener.tls, &path, "needs TLS on this listener");
            require(config.tls.as_ref().is_none_or(|tls| tls.trust_store.is_some()), &path, "needs a trust store");
        }
    }

    let console = &config.console;
    require(!console.tls || has_keys, "console.tls", "needs the broker's key: [tls]");
    require(
        console.realm_file.is_none() || console.logins.is_none(),
        "console.logins",
        "cannot stand beside realm_file",
    );
    for (table, logins) in [("logins", &config.logins), ("console.logins", &console.logins)] {
        if let Some(logins) = logins {
            check_logins(logins, |holds, path, message| require(holds, &format!("{table}.{path}"), message));
        }
    }
}

fn check_logins(logins: &Logins, mut require: impl FnMut(bool, &str, &str)) {
    if let Some(jaas) = &logins.jaas {
        let has_entry = jaas.password_entry.is_some() || jaas.certificate_entry.is_some();
        require(has_entry, "jaas", "needs password_entry or certificate_entry");
        let is_alone = logins.users.is_empty() && !logins.allow_anonymous;
        require(is_alone, "jaas", "decides every login, so it cannot stand beside users or allow_anonymous");
    }
    let mut names = HashSet::default();
    for (index, user) in logins.users.iter().enumerate() {
        require(names.insert(&user.name), &format!("users.{index}.name"), "an earlier user has this name");
        if let Proof::Hash(hash) = &user.proof {
            let hash = argon2::password_hash::phc::PasswordHash::new(hash.expose());
            let is_usable = hash.is_ok_and(|hash| {
                hash.algorithm.as_str().starts_with("argon2")
                    && hash.hash.is_some()
                    && argon2::Params::try_from(&hash).is_ok()
            });
            require(is_usable, &format!("users.{index}.proof"), "is no argon2 hash; `ringmq password` makes one");
        }
    }
}

fn note_repeats<T>(entries: &[Entry<T>], path: &str, tree: &Node, findings: &mut Findings) {
    let mut seen = HashSet::default();
    for (index, entry) in entries.iter().enumerate() {
        for repeat in entry.destinations.iter().filter(|&destination| !seen.insert(destination)) {
            let message = format!("has no effect on {repeat:?}: an earlier entry names it, and entries are not merged");
            findings.note(tree.origin_of(&format!("{path}.{index}")), message);
        }
    }
}

fn note_idle_settings(config: &Config, policy: &Policy, path: &str, tree: &Node, findings: &mut Findings) {
    if policy.memory_limit_bytes.is_some() && !(policy.keep_in_memory && policy.producer_flow_control) {
        let message = "no effect: this backlog goes to disk, and the broker's memory limit covers all destinations";
        findings.note(tree.origin_of(&format!("{path}.memory_limit")), message);
    }
    if policy.gc_inactive_destinations && config.cleanup.destination_purge_period.is_none() {
        let message =
            "has no effect without cleanup.destination_purge_period (in XML, schedulePeriodForDestinationPurge)";
        findings.note(tree.origin_of(&format!("{path}.gc_inactive_destinations")), message);
    }
}
