//! Transactions: their sends and acks wait in the connection until one unit commits them.
//!
//! One that grows large, outlives a consumer or is an XA branch is staged on the shards instead.

use std::ops::RangeInclusive;

use super::lanes::{LaneKey, Task, Work, bytes_of};
use super::{Connection, Context, Receipt, Refusal, RefusalKind, Sends, Xid};
use crate::shard::{Ack, BranchKey, BranchStep, ConsumerHandle, ConsumerKey, Request, Unit};
use crate::store::ShardSet;

/// A transaction's sends go to the shards in runs of this size.
const HELD_BYTES_MAX: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TransactionId {
    /// A number that the connection chose.
    Local(i64),
    Xa(Xid),
}

#[derive(Default)]
pub(super) struct Transaction {
    sends: Sends,
    held_bytes: usize,
    /// By the numbers of the deliveries.
    acks: Vec<(ConsumerHandle, RangeInclusive<u64>)>,
    pub staged: ShardSet,
    /// Why it can only be rolled back.
    pub failure: Option<Refusal>,
    is_ending: bool,
}

impl Connection {
    pub(super) fn branch_key(&self, id: &TransactionId) -> BranchKey {
        match id {
            TransactionId::Local(number) => BranchKey::Local(self.key, *number),
            TransactionId::Xa(xid) => BranchKey::Xa(self.kept_xid(xid)),
        }
    }

    fn open_transaction(&mut self, key: &BranchKey) -> Result<&mut Transaction, Refusal> {
        let kind = if matches!(key, BranchKey::Xa(_)) { RefusalKind::XaUnknown } else { RefusalKind::Illegal };
        let transaction = self.transactions.get_mut(key).filter(|transaction| !transaction.is_ending);
        transaction.ok_or_else(|| kind.because("The transaction has not been started"))
    }

    pub(super) fn is_ending(&self, key: &BranchKey) -> bool {
        self.transactions.get(key).is_some_and(|transaction| transaction.is_ending)
    }

    /// A repeat does nothing.
    pub fn begin(&mut self, id: &TransactionId, receipt: Option<Receipt>, context: &mut Context) {
        self.command(receipt, context, |this, context| {
            this.transactions.entry(this.branch_key(id)).or_default();
            this.confirm(receipt, context);
            Ok(())
        });
    }

    /// Several sessions of a connection may work in one XA branch, so work can follow the first of their ends.
    fn key_for_work(&mut self, id: &TransactionId) -> BranchKey {
        let key = self.branch_key(id);
        if matches!(id, TransactionId::Xa(_)) {
            self.transactions.entry(key.clone()).or_default();
        }
        key
    }

    pub(super) fn add_to_transaction(
        &mut self,
        id: &TransactionId,
        sends: Sends,
        context: &mut Context,
    ) -> Result<(), Refusal> {
        let key = self.key_for_work(id);
        let transaction = self.open_transaction(&key)?;
        transaction.held_bytes += bytes_of(&sends);
        transaction.sends.extend(sends);
        if transaction.held_bytes > HELD_BYTES_MAX {
            self.submit_step(key, Task::Stage, None, context)?;
        }
        Ok(())
    }

    pub(super) fn ack_in_transaction(
        &mut self,
        id: &TransactionId,
        handle: ConsumerHandle,
        numbers: RangeInclusive<u64>,
    ) -> Result<(), Refusal> {
        let key = self.key_for_work(id);
        self.open_transaction(&key)?.acks.push((handle, numbers));
        Ok(())
    }

    pub(super) fn fail_transaction(&mut self, id: &TransactionId, refusal: &Refusal) {
        let key = self.key_for_work(id);
        if let Some(transaction) = self.transactions.get_mut(&key) {
            transaction.failure.get_or_insert_with(|| refusal.clone());
        }
    }

    /// Puts a step, with the sends held so far, behind the transaction's earlier steps.
    pub(super) fn submit_step(
        &mut self,
        key: BranchKey,
        task: Task,
        receipt: Option<Receipt>,
        context: &mut Context,
    ) -> Result<(), Refusal> {
        let transaction = self.open_transaction(&key)?;
        (transaction.held_bytes, transaction.is_ending) = (0, task != Task::Stage);
        let sends = std::mem::take(&mut transaction.sends);
        self.submit(LaneKey::Transaction(key), Work { task, sends, receipt, after_memo: 0 }, context);
        Ok(())
    }

    /// A local commit, or one of an XA branch that was not prepared.
    pub fn commit(&mut self, id: &TransactionId, receipt: Option<Receipt>, context: &mut Context) {
        self.command(receipt, context, |this, context| match id {
            TransactionId::Local(_) => this.submit_step(this.branch_key(id), Task::Commit, receipt, context),
            TransactionId::Xa(xid) => this.commit_xa(&this.kept_xid(xid), true, receipt, context),
        });
    }

    /// The client keeps the messages that it had acknowledged, and replays them by itself.
    pub fn rollback(&mut self, id: &TransactionId, receipt: Option<Receipt>, context: &mut Context) {
        self.command(receipt, context, |this, context| {
            let key = this.branch_key(id);
            if let TransactionId::Xa(xid) = id {
                return this.rollback_xa(&this.kept_xid(xid), receipt, context);
            }
            this.open_transaction(&key)?;
            this.undo(&key, receipt, None, context);
            Ok(())
        });
    }

    fn undo(&mut self, key: &BranchKey, receipt: Option<Receipt>, refusal: Option<Refusal>, context: &mut Context) {
        let staged = self.transactions.remove(key).map(|transaction| transaction.staged).unwrap_or_default();
        self.lanes.cancel(&LaneKey::Transaction(key.clone()));
        let call = self.replies.begin(receipt);
        refusal.into_iter().for_each(|refusal| self.replies.set_answer(call, refusal.into()));
        if !staged.is_empty() {
            self.replies.start_unit(call, Unit::deciding(key, BranchStep::Rollback, staged), context);
        }
        self.seal(call, context);
    }

    /// A commit that the client has asked for goes on.
    pub(super) fn abandon_transactions(&mut self, context: &mut Context) {
        let open =
            self.transactions.iter().filter(|(_, transaction)| !transaction.is_ending).map(|(key, _)| key.clone());
        for key in open.collect::<Vec<_>>() {
            match &key {
                BranchKey::Local(..) => self.undo(&key, None, None, context),
                BranchKey::Xa(xid) => self.abandon_xa(xid, context),
            }
        }
    }

    pub(super) fn perform_step(
        &mut self,
        key: &BranchKey,
        Work { task, sends, receipt, .. }: Work,
        context: &mut Context,
    ) {
        let transaction = &self.transactions[key];
        match task {
            Task::Commit if transaction.failure.is_some() => {
                let text = format!(
                    "The transaction was rolled back: {}",
                    transaction.failure.as_ref().expect("it was just seen")
                );
                self.undo(key, receipt, Some(RefusalKind::RolledBack.because(text)), context);
            }
            Task::Commit => {
                let unit = if !self.has_staged(key) {
                    self.unit_of(key, sends, true, context)
                } else {
                    Unit::deciding(key, BranchStep::Commit, self.stage(key, sends, context))
                };
                self.transactions.remove(key);
                let call = self.replies.begin(receipt);
                self.replies.start_unit(call, unit, context);
                self.replies.await_sync(call, context);
                self.seal(call, context);
            }
            Task::EndXa => {
                self.stage(key, sends, context);
                self.finish_end_xa(key, receipt, context);
            }
            Task::Stage | Task::Send => {
                self.stage(key, sends, context);
                self.pace_sends(context);
            }
        }
    }

    pub(super) fn has_staged(&self, key: &BranchKey) -> bool {
        !self.transactions[key].staged.is_empty()
    }

    /// A step found no room, and may not wait.
    pub(super) fn refuse_step(&mut self, key: &BranchKey, work: Work, refusal: Refusal, context: &mut Context) {
        if work.task == Task::Commit {
            return self.undo(key, work.receipt, Some(refusal), context);
        }
        self.transactions.get_mut(key).expect("a step has a transaction").failure.get_or_insert(refusal);
        self.perform_step(key, Work { sends: Sends::new(), ..work }, context);
    }

    /// The transaction's acks so far and these sends, by shard. With `is_final`, the deliveries count as settled.
    fn unit_of(&mut self, key: &BranchKey, sends: Sends, is_final: bool, context: &Context) -> Unit {
        let mut unit = Unit::default();
        for send in sends {
            self.affinity.count(send.target.home_shard(context.shard_count));
            unit.send(send, context.shard_count);
        }
        for (handle, numbers) in
            std::mem::take(&mut self.transactions.get_mut(key).expect("a step has a transaction").acks)
        {
            let Some(consumer) = self.consumers.get_mut(handle) else { continue };
            let positions = consumer.unacked.positions(&numbers);
            unit.is_stored |= consumer.unacked.has_persistent(positions.clone());
            for (shard, tags) in consumer.unacked.runs(positions.clone()) {
                unit.part(shard).acks.push(Ack { consumer: ConsumerKey { connection: self.key, handle }, tags });
            }
            if is_final {
                self.forget(handle, positions);
            }
        }
        unit
    }

    /// Returns every shard that now has some of the transaction.
    fn stage(&mut self, key: &BranchKey, sends: Sends, context: &mut Context) -> ShardSet {
        let unit = self.unit_of(key, sends, false, context);
        let staged = &mut self.transactions.get_mut(key).expect("a step has a transaction").staged;
        for (shard, part) in unit.parts {
            staged.insert(shard);
            self.replies.tell(shard, Request::Stage(key.clone(), Box::new(part)), context);
        }
        *staged
    }

    /// A consumer is closing. What open transactions have acknowledged must not go back to its queues.
    pub(super) fn stage_acks_of(&mut self, handle: ConsumerHandle, context: &mut Context) {
        let has_acks = |transaction: &Transaction| transaction.acks.iter().any(|(other, _)| *other == handle);
        let keys: Vec<_> =
            self.transactions.iter().filter(|(_, it)| has_acks(it)).map(|(key, _)| key.clone()).collect();
        keys.iter().for_each(|key| _ = self.stage(key, Sends::new(), context));
    }
}
