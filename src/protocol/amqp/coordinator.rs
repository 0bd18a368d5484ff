//! Local transactions, which a client declares and discharges by messages on a link to the coordinator.

use super::answers::Awaited;
use super::channel::Unsettled;
use super::codec::{Item, Malformed, Outcome, State, code};
use super::fault::{Condition, Fault};
use super::link::LinkKey;
use super::mapping::Sections;
use super::receive::Head;
use super::settle::write_disposition;
use super::{Amqp, Turn};
use crate::client::{Receipt, TransactionId};

const TRANSACTIONS_MAX: usize = 4096;

pub(super) struct Transaction {
    coordinator: LinkKey,
    /// The deliveries that the client has accepted in it and settled. A rollback sends them again.
    pub settled: Vec<Unsettled>,
    /// Whether the client has accepted some without settling them. A rollback leaves those with the client.
    pub has_unsettled: bool,
    pub is_ending: bool,
}

impl Amqp {
    /// An error ends the link.
    pub(super) fn handle_coordination(
        &mut self,
        link: LinkKey,
        head: Head,
        payload: &[u8],
        turn: &mut Turn<'_>,
    ) -> Result<(), Fault> {
        let request = Sections::read(payload)?.body().next().unwrap_or(Ok(Item::Null))?;
        let delivery_id = head.delivery_id;
        match request.composite()?.filter(|_| !head.is_settled) {
            Some((code::DECLARE, mut fields)) => {
                if !matches!(fields.item()?, Item::Null) {
                    return Err(Condition::NOT_IMPLEMENTED.because("Only local transactions are supported"));
                }
                if self.transactions.len() == TRANSACTIONS_MAX {
                    let text = format!("A connection may have {TRANSACTIONS_MAX} open transactions");
                    return Err(Condition::RESOURCE_LIMIT.because(text));
                }
                self.serial += 1;
                let id = self.serial;
                let transaction =
                    Transaction { coordinator: link, settled: Vec::new(), has_unsettled: false, is_ending: false };
                self.transactions.insert(id, transaction);
                let receipt = self.awaited.insert(Awaited::Declare { link, delivery_id, transaction: id });
                turn.connection.begin(&TransactionId::Local(id), Some(Receipt::Command(receipt as u64)), turn.context);
            }
            Some((code::DISCHARGE, mut fields)) => {
                let (id, commits) = (State::read_transaction(&mut fields)?, !fields.flag()?);
                if self.transactions.get(&id).is_some_and(|open| !open.is_ending) {
                    self.discharge(id, commits, Some((link, delivery_id)), turn);
                } else {
                    let fault = Condition::UNKNOWN_TRANSACTION.because("The transaction is not open");
                    self.answer_transfer(link, delivery_id, turn, |state| {
                        super::answers::write_result(state, Some(&fault))
                    });
                }
            }
            _ => return Err(Malformed::Expected("an unsettled declare or discharge").into()),
        }
        Ok(())
    }

    fn discharge(&mut self, id: i64, commits: bool, request: Option<(LinkKey, u32)>, turn: &mut Turn<'_>) {
        self.transactions.get_mut(&id).expect("only an open transaction is discharged").is_ending = true;
        let receipt = self.awaited.insert(Awaited::Discharge { request, transaction: id, commits });
        let (id, receipt) = (TransactionId::Local(id), Some(Receipt::Command(receipt as u64)));
        if commits {
            turn.connection.commit(&id, receipt, turn.context)
        } else {
            turn.connection.rollback(&id, receipt, turn.context)
        }
    }

    /// Rolls back what was declared on a link that has ended.
    pub(super) fn abandon_transactions(&mut self, link: LinkKey, turn: &mut Turn<'_>) {
        let open = self.transactions.iter().filter(|(_, it)| it.coordinator == link && !it.is_ending);
        for id in open.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.discharge(id, false, None, turn);
        }
    }

    pub(super) fn finish_transaction(&mut self, id: i64, is_committed: bool, turn: &mut Turn<'_>) {
        let transaction = self.transactions.remove(&id).expect("a transaction is discharged once");
        for channel in self.channels.values_mut().filter(|_| transaction.has_unsettled) {
            channel.unsettled.retain_mut(|entry| {
                let is_consumed = entry.transaction.take_if(|other| *other == id).is_some() && is_committed;
                if is_consumed {
                    let id = entry.id as u32;
                    write_disposition(channel.number, false, id, id, turn, |state| Outcome::Accepted.write(state));
                }
                !is_consumed
            });
        }
        let failed = Outcome::Modified { has_failed: true, is_undeliverable_here: false };
        for entry in transaction.settled.into_iter().filter(|_| !is_committed) {
            self.apply_outcome(entry, Some(&failed), turn);
        }
    }
}
