//! The whole broker under faults, from one seed. `docs/testing.md` describes it.

#[macro_use]
mod trace;

mod audit;
mod client;
mod machine;
mod model;
mod routes;
mod scenarios;
mod scripts;
mod workload;
mod world;

use std::ops::Range;
use std::panic::catch_unwind;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SEEDS_DEFAULT: Range<u64> = 0..100;

/// `RINGMQ_SEEDS` is one seed, or a range such as `0..100000`.
fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("RINGMQ_SEEDS") else { return SEEDS_DEFAULT };
    let number = |text: &str| text.parse().expect("RINGMQ_SEEDS is a number, or two with .. between");
    text.split_once("..").map_or_else(|| number(&text)..number(&text) + 1, |(start, end)| number(start)..number(end))
}

#[test]
fn every_promise_holds_under_every_fault() {
    let fails = |&seed: &u64| {
        let has_failed = catch_unwind(|| workload::simulate(seed)).is_err();
        if has_failed {
            eprintln!("replay it with: RINGMQ_SEEDS={seed} RINGMQ_TRACE=1 cargo test --test simulator every_promise");
        }
        has_failed
    };
    let failed: Vec<u64> = seeds().filter(fails).take(20).collect();
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}

#[test]
fn a_seed_replays_exactly() {
    let outcome = |seed| {
        let world = workload::simulate(seed);
        let files = world.machine.disks.iter().flat_map(|disk| disk.files());
        (world.machine.now, files.map(|(name, content)| (name, content.to_vec())).collect::<Vec<_>>())
    };
    (0..8).for_each(|seed| assert!(outcome(seed) == outcome(seed), "seed {seed}"));
}
