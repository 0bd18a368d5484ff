//! Selectors: parsing one, and trying it on a message.

use divan::{Bencher, black_box};
use ringmq::message::Selector;

use crate::order;

const SELECTORS: [&str; 4] = [
    "JMSPriority < 9",
    "region = 'east'",
    "item LIKE '%m8%'",
    "region IN ('north', 'east') AND quantity * 2 BETWEEN 100 AND 900",
];

#[divan::bench(args = SELECTORS)]
fn parse(text: &str) -> Selector {
    Selector::parse(black_box(text)).unwrap()
}

#[divan::bench(args = SELECTORS)]
fn matches(bencher: Bencher, text: &str) {
    let (selector, message) = (Selector::parse(text).unwrap(), order(1024).build());
    bencher.bench_local(|| assert!(selector.matches(black_box(&message))));
}
