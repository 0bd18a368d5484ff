//! The filter that recognises a failover client's resends.
//!
//! It is exact for a producer's latest [`RANGES_MAX`] runs of sequence numbers and takes older gaps
//! as seen. It remembers at least the [`GENERATION_PRODUCERS`] producers that sent last.

use foldhash::HashMap;
use smallvec::SmallVec;

const RANGES_MAX: usize = 64;
const GENERATION_PRODUCERS: usize = 131_072;

/// Who sent a message, and which of theirs it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    /// A hash of the producer's id and the destination.
    pub producer: u64,
    pub sequence: u64,
}

/// Inclusive, ascending and apart.
type Ranges = SmallVec<[[u64; 2]; 1]>;

#[derive(Default)]
pub(super) struct Seen {
    young: HashMap<u64, Ranges>,
    old: HashMap<u64, Ranges>,
}

impl Seen {
    pub fn ranges(&self, producer: u64) -> &[[u64; 2]] {
        self.young.get(&producer).or_else(|| self.old.get(&producer)).map_or(&[], |ranges| ranges)
    }

    pub fn oldest_first(&self) -> impl Iterator<Item = (u64, &[[u64; 2]])> {
        [&self.old, &self.young].into_iter().flat_map(|generation| {
            let mut producers: Vec<_> = generation.iter().map(|(&producer, ranges)| (producer, &ranges[..])).collect();
            producers.sort_unstable();
            producers
        })
    }

    pub fn contains(&self, origin: Origin) -> bool {
        let latest_first = self.ranges(origin.producer).iter().rev();
        latest_first.take_while(|[_, last]| origin.sequence <= *last).any(|[first, _]| *first <= origin.sequence)
    }

    pub fn record(&mut self, origin: Origin) {
        self.record_range(origin.producer, [origin.sequence; 2]);
    }

    pub fn record_range(&mut self, producer: u64, range: [u64; 2]) {
        if let Some(ranges) = self.young.get_mut(&producer) {
            return add(ranges, range);
        }
        let mut ranges = self.old.remove(&producer).unwrap_or_default();
        add(&mut ranges, range);
        if self.young.len() == GENERATION_PRODUCERS {
            self.old = std::mem::take(&mut self.young);
        }
        self.young.insert(producer, ranges);
    }
}

fn add(ranges: &mut Ranges, [first, last]: [u64; 2]) {
    let start = ranges.partition_point(|range| range[1].saturating_add(1) < first);
    let end = start + ranges[start..].partition_point(|range| range[0] <= last.saturating_add(1));
    if start == end {
        ranges.insert(start, [first, last]);
    } else {
        ranges[start] = [first.min(ranges[start][0]), last.max(ranges[end - 1][1])];
        if end > start + 1 {
            ranges.drain(start + 1..end);
        }
    }
    if ranges.len() > RANGES_MAX {
        ranges[0][1] = ranges.remove(1)[1];
    }
}
