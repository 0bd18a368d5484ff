//! Turns what the connection has to tell into frames.

use super::codec::{Attach, Encoder, Outcome, code, say};
use super::deliver::Pending;
use super::detach::write_detach;
use super::fault::{Condition, Fault};
use super::link::LinkKey;
use super::settle::write_disposition;
use super::{Amqp, Turn};
use crate::client::{Answer, Output, Receipt};

/// The receipt of a step. Every other is a key of the awaited transfers.
const STEP: u64 = u64::MAX;

/// A frame that is being carried out.
pub(super) enum Step {
    Sasl,
    Open,
    /// Makes the link's dynamic node, or finds its durable subscription.
    Prepare(LinkKey, Box<Attach>),
    Attach(LinkKey, Box<Attach>),
    /// An attach that was refused before its reply came.
    Refused,
    Detach {
        channel: u16,
        handle: u32,
        is_closing: bool,
    },
    End(u16),
    Close,
}

pub(super) enum Awaited {
    Send {
        link: LinkKey,
        delivery_id: u32,
        transaction: Option<i64>,
    },
    Declare {
        link: LinkKey,
        delivery_id: u32,
        transaction: i64,
    },
    /// There is no request if the coordinator's link has ended.
    Discharge {
        request: Option<(LinkKey, u32)>,
        transaction: i64,
        commits: bool,
    },
}

/// Consecutive deliveries that one disposition will accept.
pub(super) struct Accepted {
    channel: u16,
    first: u32,
    last: u32,
}

fn fault_in(answer: Answer) -> Option<Fault> {
    if let Answer::Refused(refusal) = answer { Some((*refusal).into()) } else { None }
}

pub(super) fn write_result(state: &mut Encoder<'_>, fault: Option<&Fault>) {
    match fault {
        Some(fault) => _ = state.composite(code::REJECTED, |fields| fault.write(fields)),
        None => Outcome::Accepted.write(state),
    }
}

impl Amqp {
    pub(super) fn await_step(&mut self, step: Step) -> Option<Receipt> {
        self.step = Some(step);
        Some(Receipt::Command(STEP))
    }

    /// A step is finished even if the socket takes nothing, because the client's last frames may wait behind it.
    #[inline]
    pub(super) fn take_outputs(&mut self, turn: &mut Turn<'_>) {
        let payload = &mut Vec::new();
        while turn.wire.ending().is_none() && (turn.has_room() || self.step.is_some()) {
            if let Some(key) = self.ready.pop_front_if(|_| turn.has_room()) {
                self.resume(key, payload, turn);
            } else if let Some(output) = turn.connection.poll_output() {
                self.handle_output(output, payload, turn);
            } else {
                break;
            }
        }
        self.write_accepted(turn);
    }

    #[inline]
    fn handle_output(&mut self, output: Output, payload: &mut Vec<u8>, turn: &mut Turn<'_>) {
        match output {
            Output::Delivery { consumer, number, delivery } => {
                let pending = Pending { number, message: delivery.message, redeliveries: delivery.redeliveries };
                self.handle_delivery(consumer.into(), pending, payload, turn)
            }
            Output::Reply(Some(Receipt::Command(STEP)), answer) => self.finish_step(answer, turn),
            Output::Reply(Some(Receipt::Command(key)), answer) => {
                let awaited = self.awaited.remove(key as usize);
                self.finish_awaited(awaited, fault_in(answer), turn)
            }
            // A pre-settled message has no outcome, so only a detach can say that it was lost.
            Output::Reply(Some(Receipt::Window { producer, .. }), answer) => match fault_in(answer) {
                None => self.finish_transfer(producer.into(), turn),
                Some(fault) => self.expel(producer.into(), &fault, turn),
            },
            // A dynamic node that others still read goes with the connection instead.
            Output::Reply(None, answer) => tracing::debug!(?answer, "an AMQP link was not cleaned up"),
            Output::Drained(consumer) => self.handle_drained(consumer.into(), turn),
            Output::ConsumerClosed(consumer) => {
                self.expel(consumer.into(), &Condition::FORCED.because("The broker has closed the consumer"), turn)
            }
            Output::Prefetch(..) => {}
        }
    }

    fn expel(&mut self, key: LinkKey, fault: &Fault, turn: &mut Turn<'_>) {
        self.write_accepted(turn);
        // The client must hear of the attach first.
        match self.step.take_if(|step| matches!(step, Step::Attach(other, _) if *other == key)) {
            Some(Step::Attach(_, attach)) => {
                self.step = Some(Step::Refused);
                self.finish_attach(key, &attach, Some(fault.clone()), turn)
            }
            _ => self.force_detach(key, fault, turn),
        }
    }

    fn finish_step(&mut self, answer: Answer, turn: &mut Turn<'_>) {
        self.write_accepted(turn);
        match self.step.take().expect("each step has one reply") {
            Step::Sasl => match fault_in(answer) {
                None => self.finish_sasl(turn),
                // The refusal names the user, which stays out of the log.
                Some(_) => self.fail(Condition::UNAUTHORIZED.because("its login was refused"), turn),
            },
            Step::Open => match fault_in(answer) {
                None => self.write_open(false, turn),
                Some(fault) => self.fail(fault, turn),
            },
            Step::Prepare(key, attach) => self.finish_preparing(key, attach, answer, turn),
            Step::Attach(key, attach) => self.finish_attach(key, &attach, fault_in(answer), turn),
            Step::Refused => {}
            Step::Detach { channel, handle, is_closing } => {
                write_detach(channel, handle, is_closing, fault_in(answer).as_ref(), turn)
            }
            Step::End(channel) => say(&mut turn.wire.own_frames, channel, code::END, |_| {}),
            Step::Close => self.finish_close(turn),
        }
    }

    #[inline]
    fn finish_awaited(&mut self, awaited: Awaited, fault: Option<Fault>, turn: &mut Turn<'_>) {
        match awaited {
            Awaited::Send { link, delivery_id, transaction: None } if fault.is_none() => {
                self.accept(link, delivery_id, turn)
            }
            Awaited::Send { link, delivery_id, transaction: Some(id) } => {
                self.answer_transfer(link, delivery_id, turn, |state| {
                    state.composite(code::TRANSACTIONAL_STATE, |fields| {
                        write_result(fields.binary(&id.to_be_bytes()), fault.as_ref())
                    });
                })
            }
            Awaited::Declare { link, delivery_id, transaction } if fault.is_none() => {
                self.answer_transfer(link, delivery_id, turn, |state| {
                    state.composite(code::DECLARED, |fields| _ = fields.binary(&transaction.to_be_bytes()));
                })
            }
            Awaited::Send { link, delivery_id, .. } | Awaited::Declare { link, delivery_id, .. } => {
                self.answer_transfer(link, delivery_id, turn, |state| write_result(state, fault.as_ref()))
            }
            Awaited::Discharge { request, transaction, commits } => {
                self.finish_transaction(transaction, commits && fault.is_none(), turn);
                let fault = fault.map(|fault| Condition::ROLLBACK.because(fault.description));
                if let Some((link, delivery_id)) = request {
                    self.answer_transfer(link, delivery_id, turn, |state| write_result(state, fault.as_ref()))
                }
            }
        }
    }

    pub(super) fn answer_transfer(
        &mut self,
        key: LinkKey,
        delivery_id: u32,
        turn: &mut Turn<'_>,
        state: impl FnOnce(&mut Encoder<'_>),
    ) {
        let Some(channel) = self.links.get(key).map(|link| link.channel) else { return };
        self.write_accepted(turn);
        write_disposition(channel, true, delivery_id, delivery_id, turn, state);
        self.finish_transfer(key, turn);
    }

    #[inline]
    fn accept(&mut self, key: LinkKey, delivery_id: u32, turn: &mut Turn<'_>) {
        let Some(channel) = self.links.get(key).map(|link| link.channel) else { return };
        match &mut self.accepted {
            Some(run) if run.channel == channel && run.last.checked_add(1) == Some(delivery_id) => {
                run.last = delivery_id
            }
            _ => {
                self.write_accepted(turn);
                self.accepted = Some(Accepted { channel, first: delivery_id, last: delivery_id });
            }
        }
        self.finish_transfer(key, turn);
    }

    #[inline]
    pub(super) fn write_accepted(&mut self, turn: &mut Turn<'_>) {
        if let Some(Accepted { channel, first, last }) = self.accepted.take() {
            write_disposition(channel, true, first, last, turn, |state| Outcome::Accepted.write(state));
        }
    }
}
