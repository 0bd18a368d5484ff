//! A client's one transaction at a time. For XA it is also the transaction manager, and recovers its branch.

use ringmq::message::Message;
use ringmq::node::Now;
use ringmq::protocol::openwire::peer::{Endpoint, Exception, Request, Step, Transaction, Xid};

use super::{Awaited, Client, check_is_for_lack_of_room, sends};
use crate::model::{CopyId, Model, Order, Outcome, UnitId};

const TRANSACTED_PRODUCER: Endpoint = Endpoint { session: 1, value: 2 };

pub(super) struct Work {
    id: Transaction,
    unit: UnitId,
    sends: Vec<Message>,
    has_acks: bool,
    /// The last step that was asked for.
    step: Step,
    is_awaited: bool,
}

impl Client {
    pub fn has_transaction(&self) -> bool {
        self.transaction.is_some()
    }

    /// Whether it has a transaction that takes more work.
    pub fn is_in_transaction(&self) -> bool {
        self.transaction.as_ref().is_some_and(|work| work.step == Step::Begin)
    }

    /// Whether its commit may be waiting for room that only its own acks would free.
    pub fn awaits_own_acks(&self) -> bool {
        self.is_open()
            && self.transaction.as_ref().is_some_and(|it| it.is_awaited && it.has_acks && !it.sends.is_empty())
    }

    fn work(&mut self) -> &mut Work {
        self.transaction.as_mut().expect("there is a transaction")
    }

    pub fn begin(&mut self, is_xa: bool, model: &mut Model) {
        let stream = if is_xa { model.new_stream() } else { self.streams[1] };
        let unit = model.begin(stream);
        let xid = Xid { format: 1, global: self.id.clone().into(), branch: unit.to_string().into() };
        let id = if is_xa { Transaction::Xa(xid) } else { Transaction::Local(unit as i64) };
        self.tell(Request::Transaction(Step::Begin, &id));
        self.transaction =
            Some(Work { id, unit, sends: Vec::new(), has_acks: false, step: Step::Begin, is_awaited: false });
    }

    pub fn send_in_transaction(&mut self, order: Order, now: Now, model: &mut Model) {
        let (id, unit) = (self.work().id.clone(), self.work().unit);
        // Only an XA session sends both inside and outside transactions.
        let producer = if matches!(id, Transaction::Xa(_)) { sends::PRODUCER } else { TRANSACTED_PRODUCER };
        let message = self.write_message(producer, order, unit, now, model);
        self.tell(Request::Send { message: &message, transaction: Some(&id) });
        self.work().sends.push(message);
    }

    pub(super) fn claim(&mut self, copies: impl Iterator<Item = CopyId>, model: &mut Model) -> Transaction {
        let work = self.work();
        work.has_acks = true;
        copies.for_each(|copy| model.claim(copy, work.unit));
        work.id.clone()
    }

    /// Takes the transaction one step towards its end, unless a reply is outstanding.
    pub fn complete(&mut self, commits: bool, prepares: bool, model: &mut Model) {
        let Some(work) = self.transaction.as_mut().filter(|work| !work.is_awaited) else { return };
        let is_xa = matches!(work.id, Transaction::Xa(_));
        let (step, outcome) = match work.step {
            Step::Begin if is_xa => (Step::End, Outcome::Open),
            Step::End if commits && prepares => (Step::Prepare, Outcome::Preparing),
            Step::Begin | Step::End if commits => (Step::CommitOnePhase, Outcome::InDoubt),
            Step::Prepare if commits => (Step::CommitTwoPhase, Outcome::Committing),
            Step::CommitTwoPhase => (Step::CommitTwoPhase, Outcome::Committing),
            _ => (Step::Rollback, Outcome::Aborted),
        };
        model.advance(work.unit, outcome);
        (work.step, work.is_awaited) = (step, true);
        let id = work.id.clone();
        self.ask(Request::Transaction(step, &id), Awaited::Step(step));
    }

    pub(super) fn finish_step(
        &mut self,
        step: Step,
        refusal: Option<Exception>,
        is_read_only: bool,
        model: &mut Model,
    ) {
        refusal.iter().for_each(|refusal| check_is_for_lack_of_room(refusal, model));
        // A close has ended the transaction for the client.
        let Some(work) = self.transaction.as_mut() else { return };
        work.is_awaited = false;
        match step {
            _ if refusal.is_some() => model.advance(work.unit, Outcome::Aborted),
            Step::End => return,
            Step::Prepare if !is_read_only => return model.advance(work.unit, Outcome::Prepared),
            Step::Rollback => {}
            _ => model.confirm(work.unit),
        }
        let is_committed = model.outcome(work.unit) == Outcome::Committed;
        self.transaction = None;
        self.connection().consumers.values_mut().for_each(|consumer| consumer.end_transaction(is_committed));
    }

    /// The connection is ending. Only a branch that may be prepared, or work that will be replayed, outlasts it.
    pub(super) fn interrupt_transaction(&mut self, will_replay: bool, model: &mut Model) {
        let Some(work) = &self.transaction else { return };
        let is_xa = matches!(work.id, Transaction::Xa(_));
        match work.step {
            Step::Prepare | Step::CommitTwoPhase => return,
            Step::Rollback if is_xa => return,
            Step::Begin if will_replay && !work.has_acks && !is_xa => return,
            Step::Begin | Step::End => model.advance(work.unit, Outcome::Aborted),
            _ => {}
        }
        self.transaction = None;
    }

    pub(super) fn replay_transaction(&mut self) {
        let Some(work) = self.transaction.as_ref().filter(|work| work.step == Step::Begin) else { return };
        self.peer.tell(Request::Transaction(Step::Begin, &work.id));
        work.sends.iter().for_each(|message| self.peer.tell(Request::Send { message, transaction: Some(&work.id) }));
    }

    pub(super) fn begin_recovery(&mut self) {
        if let Some(work) = self.transaction.as_mut().filter(|work| work.step != Step::Begin) {
            work.is_awaited = true;
            self.ask(Request::Recover, Awaited::Recovery);
        }
    }

    pub(super) fn finish_recovery(&mut self, prepared: &[Xid], model: &mut Model) {
        let client_id = self.id.clone();
        let work = self.work();
        let ours: Vec<_> = prepared.iter().filter(|xid| xid.global == client_id.as_bytes()).collect();
        let is_listed = ours.iter().any(|&xid| work.id == Transaction::Xa(xid.clone()));
        assert_eq!(ours.len(), usize::from(is_listed), "a completed branch is prepared again: {ours:?}");
        work.is_awaited = false;
        match (work.step, is_listed) {
            (Step::Prepare, true) => return model.advance(work.unit, Outcome::Prepared),
            (_, true) => return,
            (Step::CommitTwoPhase, false) => model.confirm(work.unit),
            (_, false) => {
                assert!(model.outcome(work.unit) != Outcome::Prepared, "the prepared unit {} is lost", work.unit);
                model.advance(work.unit, Outcome::Aborted);
            }
        }
        self.transaction = None;
    }
}
