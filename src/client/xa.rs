//! XA. A connection stages its work in a branch when it ends it; the XID's keeper does the rest, for any connection.

use super::lanes::{LaneKey, Task};
use super::replies::{Call, Sequel};
use super::{Answer, Connection, Context, Receipt, Refusal, RefusalKind, Xid};
use crate::shard::{BranchKey, Request, Ticket, XaAction, XaRequest, keeper_of};
use crate::store::ShardSet;

fn request(xid: &Xid, action: XaAction) -> Request {
    Request::Xa(Box::new(XaRequest { xid: xid.clone(), action }))
}

impl Connection {
    /// With logins, each user has XIDs of its own, and cannot name a branch of another's.
    pub(super) fn kept_xid(&self, xid: &Xid) -> Xid {
        self.adopted_xids.get(xid).cloned().unwrap_or_else(|| self.admission.own_xid(xid))
    }

    /// A branch from a time when logins were off, or on, is decided by whoever recovers it.
    pub(super) fn show_xids(&mut self, call: Call) {
        let Answer::Prepared(xids) = self.replies.answer(call) else { return };
        xids.retain_mut(|kept| {
            let Some(visible) = self.admission.visible_xid(kept) else { return false };
            if self.admission.own_xid(&visible) != *kept {
                self.adopted_xids.insert(visible.clone(), kept.clone());
            }
            *kept = visible;
            true
        });
    }

    /// Ends this connection's work in a branch. Ending one that it is not in does nothing.
    pub fn end_xa(&mut self, xid: &Xid, receipt: Option<Receipt>, context: &mut Context) {
        self.command(receipt, context, |this, context| {
            if this.submit_step(BranchKey::Xa(this.kept_xid(xid)), Task::EndXa, receipt, context).is_err() {
                this.confirm(receipt, context);
            }
            Ok(())
        });
    }

    pub(super) fn finish_end_xa(&mut self, key: &BranchKey, receipt: Option<Receipt>, context: &mut Context) {
        let BranchKey::Xa(xid) = key else { unreachable!("only an XA branch is ended") };
        self.join(xid, context);
        // A failover client sends the prepare without waiting, and it must not overtake the staged work.
        self.is_stalled = true;
        let call = self.replies.begin(receipt);
        self.replies.set_sequel(call, Sequel::Unstall);
        self.seal(call, context);
    }

    /// Tells the keeper where this connection has staged work for the branch.
    fn join(&mut self, xid: &Xid, context: &mut Context) {
        let Some(transaction) = self.transactions.remove(&BranchKey::Xa(xid.clone())) else { return };
        let action = XaAction::Join {
            connection: self.key,
            shards: transaction.staged,
            has_failed: transaction.failure.is_some(),
        };
        self.has_joined_xa = true;
        self.replies.tell(keeper_of(&xid.0, context.shard_count), request(xid, action), context);
    }

    /// Gives up work that was never ended, which leaves the branch fit only for a rollback.
    pub(super) fn abandon_xa(&mut self, xid: &Xid, context: &mut Context) {
        let key = BranchKey::Xa(xid.clone());
        if let Some(transaction) = self.transactions.get_mut(&key) {
            transaction.failure = Some(RefusalKind::XaRolledBack.because("The work was abandoned"));
            self.lanes.cancel(&LaneKey::Transaction(key));
            self.join(xid, context);
        }
    }

    pub fn prepare_xa(&mut self, xid: &Xid, receipt: Option<Receipt>, context: &mut Context) {
        self.command(receipt, context, |this, context| {
            this.ask_keeper(&this.kept_xid(xid), receipt, context, XaAction::Prepare)
        });
    }

    pub fn commit_prepared_xa(&mut self, xid: &Xid, receipt: Option<Receipt>, context: &mut Context) {
        self.command(receipt, context, |this, context| this.commit_xa(&this.kept_xid(xid), false, receipt, context));
    }

    pub(super) fn commit_xa(
        &mut self,
        xid: &Xid,
        is_one_phase: bool,
        receipt: Option<Receipt>,
        context: &mut Context,
    ) -> Result<(), Refusal> {
        self.ask_keeper(xid, receipt, context, |ticket| XaAction::Commit { is_one_phase, ticket })
    }

    pub(super) fn rollback_xa(
        &mut self,
        xid: &Xid,
        receipt: Option<Receipt>,
        context: &mut Context,
    ) -> Result<(), Refusal> {
        if !self.is_ending(&BranchKey::Xa(xid.clone())) {
            self.abandon_xa(xid, context);
        }
        self.ask_keeper(xid, receipt, context, XaAction::Rollback)
    }

    fn ask_keeper(
        &mut self,
        xid: &Xid,
        receipt: Option<Receipt>,
        context: &mut Context,
        action: impl FnOnce(Ticket) -> XaAction,
    ) -> Result<(), Refusal> {
        if self.transactions.contains_key(&BranchKey::Xa(xid.clone())) {
            return Err(RefusalKind::XaOutOfOrder.because("The XA transaction has not been ended"));
        }
        let call = self.replies.begin(receipt);
        self.replies.await_sync(call, context);
        self.replies.ask(call, keeper_of(&xid.0, context.shard_count), context, |ticket| request(xid, action(ticket)));
        self.seal(call, context);
        Ok(())
    }

    /// Lists the prepared branches, but for those of other users.
    pub fn recover_xa(&mut self, receipt: Option<Receipt>, context: &mut Context) {
        self.command(receipt, context, |this, context| {
            let call = this.replies.begin(receipt);
            this.replies.set_sequel(call, Sequel::ShowXids);
            this.replies.ask_each(call, ShardSet::all(context.shard_count), context, Request::RecoverXa);
            this.seal(call, context);
            Ok(())
        });
    }
}
