//! The state of the XIDs that this shard keeps. Any connection may work in, prepare or decide a branch.
//!
//! This state is only in memory. After a restart, each shard with a prepared piece reports it to the keeper.

use super::*;
use crate::store::ShardSet;

#[derive(Default)]
pub(super) struct XaState {
    /// Where its work is staged.
    shards: ShardSet,
    connections: Vec<ConnectionKey>,
    phase: Phase,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Active,
    RollbackOnly,
    Deciding,
    Prepared,
}

/// A unit under way, and who waits for it.
pub(super) struct Decision {
    xid: Xid,
    step: BranchStep,
    reply: Option<(Ticket, Answer)>,
}

impl Shard {
    pub(super) fn handle_xa(&mut self, XaRequest { xid, action }: XaRequest) {
        let (step, ticket, must_be_prepared) = match action {
            XaAction::Join { connection, shards, has_failed } => {
                let state = self.xids.entry(xid).or_default();
                state.shards = state.shards.union(shards);
                state.connections.push(connection);
                if has_failed && state.phase == Phase::Active {
                    state.phase = Phase::RollbackOnly;
                }
                return;
            }
            XaAction::Recovered(shard) => {
                let state = self.xids.entry(xid).or_default();
                state.shards.insert(shard);
                state.phase = Phase::Prepared;
                return;
            }
            XaAction::Prepare(ticket) => (BranchStep::Prepare, ticket, false),
            XaAction::Commit { is_one_phase, ticket } => (BranchStep::Commit, ticket, !is_one_phase),
            XaAction::Rollback(ticket) => (BranchStep::Rollback, ticket, false),
        };
        let Some(state) = self.xids.get(&xid) else {
            return self
                .out
                .answer(ticket, RefusalKind::XaUnknown.because("The XA transaction has not been started").into());
        };
        let out_of_order = |text| RefusalKind::XaOutOfOrder.because(text).into();
        let (step, answer) = match (state.phase, step) {
            (Phase::Deciding, _) => {
                return self.out.answer(ticket, out_of_order("The XA transaction is being completed"));
            }
            (Phase::Prepared, BranchStep::Prepare) => return self.out.answer(ticket, Answer::Done),
            (Phase::Prepared, _) | (_, BranchStep::Rollback) => (step, Answer::Done),
            _ if must_be_prepared => {
                return self.out.answer(ticket, out_of_order("The XA transaction has not been prepared"));
            }
            (Phase::RollbackOnly, _) => (
                BranchStep::Rollback,
                RefusalKind::XaRolledBack.because("A send or an ack in the XA transaction failed").into(),
            ),
            (_, BranchStep::Prepare) if state.shards.is_empty() => (BranchStep::Rollback, Answer::ReadOnly),
            _ => (step, Answer::Done),
        };
        self.decide(Decision { xid, step, reply: Some((ticket, answer)) });
    }

    fn decide(&mut self, decision: Decision) {
        let state = self.xids.get_mut(&decision.xid).expect("only a known branch is decided");
        state.phase = Phase::Deciding;
        let unit = Unit::deciding(&BranchKey::Xa(decision.xid.clone()), decision.step, state.shards);
        let chore = self.waiters.begin_chore();
        self.sequels.insert(chore, Sequel::Xa(decision));
        self.out.notices.push(Notice::Unit(unit, chore));
    }

    pub(super) fn finish_xa(&mut self, Decision { xid, step, reply }: Decision) {
        if step == BranchStep::Prepare {
            self.xids.entry(xid).and_modify(|state| state.phase = Phase::Prepared);
        } else {
            self.xids.remove(&xid);
        }
        reply.into_iter().for_each(|(ticket, answer)| self.out.answer(ticket, answer));
    }

    pub(super) fn abandon_xa(&mut self, connection: ConnectionKey) {
        let is_abandoned = |state: &XaState| {
            matches!(state.phase, Phase::Active | Phase::RollbackOnly) && state.connections.contains(&connection)
        };
        let xids: Vec<_> =
            self.xids.iter().filter(|(_, state)| is_abandoned(state)).map(|(xid, _)| xid.clone()).collect();
        xids.into_iter().for_each(|xid| self.decide(Decision { xid, step: BranchStep::Rollback, reply: None }));
    }

    pub(super) fn recover_xa(&mut self, ticket: Ticket) {
        let prepared = self.xids.iter().filter(|(_, state)| state.phase == Phase::Prepared).map(|(xid, _)| xid.clone());
        self.out.answer(ticket, Answer::Prepared(prepared.collect()));
    }
}
