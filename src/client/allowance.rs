//! This core's share of each shard's disk. A persistent message leaves the core only with space that is set aside for it.
//!
//! Each shard lends each core a balance, which the core tops up when half is spent, so a send seldom waits. Work that
//! is too large for the balance gets a grant of its own. Mail is ordered, so a shard has logged what was spent by the
//! time it hears of that.

use smallvec::SmallVec;

use crate::shard::Send;
use crate::store::{Purpose, RECORD_BYTES, ShardSet, is_large_claim};

/// How long a refusal stands.
const REVIEW_MS: u64 = 50;
/// How long a grant waits for the others that its work needs.
const GRANT_KEPT_MS: u64 = 1000;

/// What a core asks of a shard, and gets back with the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ask {
    TopUp(u64),
    Grant(u64, Purpose),
}

impl Ask {
    pub fn terms(self) -> (u64, Purpose) {
        match self {
            Self::TopUp(bytes) => (bytes, Purpose::Send),
            Self::Grant(bytes, purpose) => (bytes, purpose),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note {
    Claim(Ask),
    Unclaim(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    /// The space is spent, so the work must go ahead.
    Admitted,
    /// An answer is on its way.
    Soon,
    /// This shard has no room.
    Refused(usize),
}

pub struct Allowances {
    lendable_bytes: u64,
    share_bytes: u64,
    accounts: Vec<Account>,
    /// The shards whose balance may be low.
    low: ShardSet,
    notes: Vec<(usize, Note)>,
    review_at_ms: Option<u64>,
}

#[derive(Clone, Default)]
struct Account {
    balance: u64,
    /// Since the shard was last told.
    spent: u64,
    is_topping_up: bool,
    grant: Grant,
    /// The least that the shard has lately refused, for a send and for a move.
    refused: [Option<u64>; 2],
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Grant {
    #[default]
    None,
    Asked,
    Held {
        bytes: u64,
        until_ms: u64,
    },
}

impl Account {
    #[inline]
    fn covers(&self, bytes: u64) -> bool {
        bytes <= self.balance || matches!(self.grant, Grant::Held { bytes: held, .. } if bytes <= held)
    }

    fn has_refused(&self, bytes: u64, purpose: Purpose) -> bool {
        self.refused[purpose as usize].is_some_and(|refused| refused <= bytes)
    }
}

impl Allowances {
    /// `lendable_bytes` is what each shard lends to all the cores together.
    pub fn new(shard_count: usize, lendable_bytes: u64) -> Self {
        let (accounts, low) = (vec![Account::default(); shard_count], ShardSet::all(shard_count));
        Self {
            lendable_bytes,
            share_bytes: lendable_bytes / shard_count as u64,
            accounts,
            low,
            notes: Vec::new(),
            review_at_ms: None,
        }
    }

    /// Spends the space for all of `sends` or for none. What is lacking is asked for.
    #[inline]
    pub fn admit<'a>(&mut self, sends: impl IntoIterator<Item = &'a Send>, purpose: Purpose) -> Admission {
        let mut needs: SmallVec<[(usize, u64); 4]> = SmallVec::new();
        for send in sends.into_iter().filter(|send| send.takes_disk()) {
            let (shard, bytes) = (send.target.home_shard(self.accounts.len()), send.message.bytes().len() as u64);
            match needs.iter_mut().find(|(other, _)| *other == shard) {
                Some((_, total)) => *total += bytes + RECORD_BYTES,
                None => needs.push((shard, bytes + RECORD_BYTES)),
            }
        }
        if !needs.iter().all(|&(shard, bytes)| self.accounts[shard].covers(bytes)) {
            return self.ask_for(&needs, purpose);
        }
        needs.into_iter().for_each(|(shard, bytes)| self.spend(shard, bytes));
        Admission::Admitted
    }

    #[inline]
    fn spend(&mut self, shard: usize, bytes: u64) {
        let account = &mut self.accounts[shard];
        if bytes > account.balance {
            return self.give_back_grant(shard);
        }
        account.balance -= bytes;
        account.spent += bytes;
        if account.balance <= self.share_bytes / 2 {
            self.low.insert(shard);
        }
    }

    fn give_back_grant(&mut self, shard: usize) {
        if let Grant::Held { bytes, .. } = self.accounts[shard].grant {
            self.accounts[shard].grant = Grant::None;
            self.notes.push((shard, Note::Unclaim(bytes)));
        }
    }

    #[cold]
    fn ask_for(&mut self, needs: &[(usize, u64)], purpose: Purpose) -> Admission {
        let lacks: Vec<_> = needs.iter().filter(|&&(shard, bytes)| !self.accounts[shard].covers(bytes)).collect();
        if let Some(&&(shard, _)) =
            lacks.iter().find(|(shard, bytes)| self.accounts[*shard].has_refused(*bytes, purpose))
        {
            return Admission::Refused(shard);
        }
        // A shard grants one large claim at a time. Taking them in the shards' order keeps two cores from each holding
        // the one that the other waits for.
        let is_large = |bytes: u64| is_large_claim(bytes, self.lendable_bytes);
        let first_large = lacks.iter().filter(|(_, bytes)| is_large(*bytes)).map(|(shard, _)| *shard).min();
        for &(shard, bytes) in
            lacks.into_iter().filter(|(shard, bytes)| !is_large(*bytes) || first_large == Some(*shard))
        {
            let account = &mut self.accounts[shard];
            let awaits_top_up = purpose == Purpose::Send && bytes <= self.share_bytes / 2;
            if !awaits_top_up && account.grant == Grant::None {
                account.grant = Grant::Asked;
                self.notes.push((shard, Note::Claim(Ask::Grant(bytes, purpose))));
            }
        }
        Admission::Soon
    }

    pub fn handle_answer(&mut self, shard: usize, ask: Ask, is_granted: bool, now_ms: u64) {
        let (account, until_ms) = (&mut self.accounts[shard], now_ms + GRANT_KEPT_MS);
        match ask {
            Ask::TopUp(bytes) => {
                account.is_topping_up = false;
                self.low.insert(shard);
                if is_granted {
                    account.balance += bytes;
                    return;
                }
                account.refused[Purpose::Send as usize] = Some(0);
            }
            Ask::Grant(bytes, _) if is_granted => account.grant = Grant::Held { bytes, until_ms },
            Ask::Grant(bytes, purpose) => {
                account.grant = Grant::None;
                let refused = &mut account.refused[purpose as usize];
                *refused = Some(refused.map_or(bytes, |refused| refused.min(bytes)));
            }
        }
        self.review_at_ms.get_or_insert(now_ms + REVIEW_MS);
    }

    pub fn review_at_ms(&self) -> Option<u64> {
        self.review_at_ms
    }

    /// Forgets refusals and gives back unused grants, if it is time to. Returns whether it was.
    pub fn review(&mut self, now_ms: u64) -> bool {
        let is_due = self.review_at_ms.take_if(|at_ms| *at_ms <= now_ms).is_some();
        for shard in (0..self.accounts.len()).take_while(|_| is_due) {
            self.forget_refusals(shard);
            match self.accounts[shard].grant {
                Grant::Held { until_ms, .. } if until_ms <= now_ms => self.give_back_grant(shard),
                Grant::Held { .. } => self.review_at_ms = Some(now_ms + REVIEW_MS),
                Grant::None | Grant::Asked => {}
            }
        }
        is_due
    }

    pub fn forget_refusals(&mut self, shard: usize) {
        self.accounts[shard].refused = [None; 2];
        self.low.insert(shard);
    }

    /// What to tell the shards. All work that was admitted must have been posted before.
    #[inline]
    pub fn take_notes(&mut self) -> Vec<(usize, Note)> {
        for shard in std::mem::take(&mut self.low).iter() {
            let account = &mut self.accounts[shard];
            if account.balance <= self.share_bytes / 2
                && !account.is_topping_up
                && !account.has_refused(0, Purpose::Send)
            {
                account.is_topping_up = true;
                self.notes.push((shard, Note::Unclaim(std::mem::take(&mut account.spent))));
                self.notes.push((shard, Note::Claim(Ask::TopUp(self.share_bytes - account.balance))));
            }
        }
        std::mem::take(&mut self.notes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_grants_are_taken_one_by_one_in_the_order_of_the_shards() {
        let (mut allowances, large) = (Allowances::new(4, 1000), Ask::Grant(5000, Purpose::Send));
        let needs = [(3, 5000), (1, 5000), (2, 5000)];
        for shard in 1..=3 {
            assert_eq!(allowances.ask_for(&needs, Purpose::Send), Admission::Soon);
            assert_eq!(std::mem::take(&mut allowances.notes), [(shard, Note::Claim(large))]);
            allowances.handle_answer(shard, large, true, 0);
        }
    }
}
