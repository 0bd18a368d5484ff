//! Names for work that spans shards.

/// One piece of work with a part on each of several shards. Unique across restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct UnitId {
    pub epoch: u32,
    pub core: u16,
    pub number: u64,
}

/// A set of shard numbers below [`ShardSet::CAPACITY`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ShardSet(pub(super) u128);

impl ShardSet {
    pub const CAPACITY: usize = 128;
    pub const EMPTY: Self = Self(0);

    /// Shards `0..count`.
    pub fn all(count: usize) -> Self {
        (0..count).collect()
    }

    pub fn single(shard: usize) -> Self {
        assert!(shard < Self::CAPACITY, "shard {shard} is out of range");
        Self(1 << shard)
    }

    pub fn insert(&mut self, shard: usize) {
        *self = self.union(Self::single(shard));
    }

    pub fn remove(&mut self, shard: usize) {
        *self = self.difference(Self::single(shard));
    }

    pub fn contains(self, shard: usize) -> bool {
        self.0 & Self::single(shard).0 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The members, lowest first.
    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let shard = (!self.is_empty()).then(|| self.0.trailing_zeros() as usize)?;
            self.remove(shard);
            Some(shard)
        })
    }

    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[must_use]
    pub fn difference(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl FromIterator<usize> for ShardSet {
    fn from_iter<I: IntoIterator<Item = usize>>(shards: I) -> Self {
        shards.into_iter().map(Self::single).fold(Self::EMPTY, Self::union)
    }
}
