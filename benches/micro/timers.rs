//! The timer wheel.

use divan::Bencher;
use divan::counter::ItemsCount;
use ringmq::shard::TimerWheel;

const SPREAD_MS: u64 = 60_000;

/// Timers that fall due over a minute, and a clock that moves a millisecond at a time.
#[divan::bench(args = [10_000, 1_000_000], sample_count = 10)]
fn insert_and_fire(bencher: Bencher, count: usize) {
    let mut random = fastrand::Rng::with_seed(1);
    let deadlines: Vec<u64> = (0..count).map(|_| random.u64(..SPREAD_MS)).collect();
    bencher.counter(ItemsCount::new(count)).bench_local(|| {
        let (mut wheel, mut budget) = (TimerWheel::default(), usize::MAX);
        deadlines.iter().for_each(|&deadline_ms| wheel.insert(deadline_ms, deadline_ms));
        let fire = |now_ms| std::iter::from_fn(|| wheel.pop(now_ms, &mut budget)).count();
        assert_eq!((0..SPREAD_MS).map(fire).sum::<usize>(), count);
    });
}
