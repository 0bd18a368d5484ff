//! Finds the shard that has most of a connection's traffic.

const SCORE_TO_LEAD: u32 = 32;
/// Bounds how long an old habit outlasts a new one.
const SCORE_MAX: u32 = 256;
/// A shard leads only with more than three quarters of the messages, so even traffic never causes a move.
const PENALTY: u32 = 3;

#[derive(Default)]
pub(super) struct Affinity {
    shard: usize,
    score: u32,
}

impl Affinity {
    #[inline]
    pub fn count(&mut self, shard: usize) {
        if shard == self.shard {
            self.score = (self.score + 1).min(SCORE_MAX);
        } else if self.score >= PENALTY {
            self.score -= PENALTY;
        } else {
            *self = Self { shard, score: 1 };
        }
    }

    pub fn leader(&self) -> Option<usize> {
        (self.score >= SCORE_TO_LEAD).then_some(self.shard)
    }
}
