//! Turns each OpenWire command into a call on the connection.

use std::borrow::Cow;

use super::command::{
    self, Command, ConnectionInfo, ConsumerId, ConsumerInfo, Header, MessageAck, Removed, ack_type, step,
};
use super::encode;
use super::oversized::Skip;
use super::session::{OpenWire, VOTE};
use crate::client::{
    AckKind, Acknowledgement, Connection, ConsumerOptions, Context, DeliveryId, EndpointId, Login, Receipt,
    RefusalKind, TransactionId, Xid,
};
use crate::message::schema::code;
use crate::message::wire::{Reader, Result};
use crate::message::{ACCOUNTED_OVERHEAD_BYTES, Field, JavaStr, Message, MessageId, ProducerId, Selector, WireError};
use crate::protocol::{Ending, Wire};

/// Up to here a client may report an expired message with a delivered ack.
const LAST_VERSION_WITHOUT_EXPIRED_ACK: u8 = 10;
/// The first in which a removal says what the application has seen.
const FIRST_VERSION_WITH_LAST_DELIVERED: u8 = 5;
const LAST_DELIVERED_UNKNOWN: i64 = -2;
/// A poison cause is cut to this length, so that a dead letter stays within the frame limit's headroom.
const CAUSE_BYTES_MAX: usize = 16 << 10;

#[inline]
fn receipt_for(header: Header) -> Option<Receipt> {
    header.wants_reply.then_some(Receipt::Command(u64::from(header.id as u32)))
}

fn consumer(id: ConsumerId<'_>) -> EndpointId {
    EndpointId { session: id.session, value: id.value }
}

fn producer(id: ProducerId<'_>) -> EndpointId {
    EndpointId { session: id.session, value: id.value }
}

fn transaction(id: command::TransactionId<'_>) -> TransactionId {
    match id {
        command::TransactionId::Local(number) => TransactionId::Local(number),
        command::TransactionId::Xa(bytes) => TransactionId::Xa(Xid(bytes.to_vec().into())),
    }
}

fn text(text: JavaStr<'_>) -> String {
    text.to_str().into_owned()
}

impl OpenWire {
    #[inline]
    pub(super) fn translate(
        &mut self,
        frame: Cow<'_, [u8]>,
        wire: &mut Wire,
        connection: &mut Connection,
        context: &mut Context,
    ) -> Result<()> {
        if let Some(code::MESSAGE..=code::BLOB_MESSAGE) = frame.first().copied() {
            return self.send(frame.into_owned(), connection, context);
        }
        let (header, command) = command::decode(&frame)?;
        let receipt = receipt_for(header);
        match command {
            Command::Ack(ack) => return self.acknowledge(ack, receipt, connection, context),
            Command::Connection(info) => self.log_in(&info, receipt, wire, connection, context),
            Command::Consumer(info) => add_consumer(&info, receipt, connection, context),
            Command::Producer { id, destination, window_bytes } => {
                self.windowed.extend((window_bytes > 0 && connection.is_logged_in()).then_some(producer(id)));
                connection.add_producer(producer(id), destination.map(|it| it.to_destination()), receipt, context);
            }
            Command::Transaction { id, step } => take_step(id.map(transaction), step, receipt, connection, context),
            Command::Destination { destination, is_removal: false } => {
                connection.create_destination(&destination.to_destination(), receipt, context)
            }
            Command::Destination { destination, is_removal: true } => {
                connection.delete_destination(&destination.to_destination(), receipt, context)
            }
            Command::RemoveSubscription { name } => connection.unsubscribe(text(name), receipt, context),
            Command::Remove { object, last_delivered } => {
                self.remove(&object, last_delivered, receipt, connection, context)
            }
            Command::ConsumerControl { consumer: id, prefetch } => {
                connection.set_prefetch(consumer(id), prefetch.max(0) as u32, context);
                connection.confirm(receipt, context);
            }
            Command::Pull { consumer: id, timeout_ms } => {
                // Here 0 waits for ever, and a negative time not at all.
                connection.pull(consumer(id), (timeout_ms != 0).then_some(timeout_ms.max(0) as u64), context.now);
                connection.confirm(receipt, context);
            }
            Command::KeepAlive if header.wants_reply => self.say(wire, encode::keep_alive),
            Command::Shutdown => wire.end(Ending::Goodbye),
            Command::KeepAlive | Command::Inert => connection.confirm(receipt, context),
        }
        Ok(())
    }

    #[inline]
    fn send(&mut self, frame: Vec<u8>, connection: &mut Connection, context: &mut Context) -> Result<()> {
        let (_, header) = command::read_header(&mut Reader::new(&frame))?;
        let message = Message::arrive(frame, context.now.wall_ms)?;
        let sender = ProducerId::read(&mut Reader::new(message.field(Field::Producer)))?;
        let sender = producer(sender.ok_or(WireError::Missing("producer of a message"))?);
        let receipt = self.receipt_for_send(header, sender, message.accounted_bytes());
        let id = command::TransactionId::read(&mut Reader::new(message.field(Field::Transaction)))?.map(transaction);
        connection.send(sender, message, id.as_ref(), receipt, context);
        Ok(())
    }

    /// A send that asks for no reply still gives its producer's window back.
    #[inline]
    fn receipt_for_send(&self, header: Header, producer: EndpointId, bytes: u64) -> Option<Receipt> {
        receipt_for(header)
            .or_else(|| self.windowed.contains(&producer).then_some(Receipt::Window { producer, bytes: bytes as u32 }))
    }

    pub(super) fn refuse_oversized(
        &self,
        skip: &Skip,
        connection: &mut Connection,
        context: &mut Context,
    ) -> Result<()> {
        let (header, sender, id) = skip.send()?;
        let receipt =
            self.receipt_for_send(header, producer(sender), skip.cause.size as u64 + ACCOUNTED_OVERHEAD_BYTES);
        let refusal = RefusalKind::MessageFormat.because(format!("The message was not sent: {}", skip.cause));
        connection.refuse_send(id.map(transaction).as_ref(), receipt, refusal, context);
        Ok(())
    }

    #[inline]
    fn acknowledge(
        &self,
        ack: MessageAck<'_>,
        receipt: Option<Receipt>,
        connection: &mut Connection,
        context: &mut Context,
    ) -> Result<()> {
        let kind = match ack.kind {
            ack_type::STANDARD | ack_type::INDIVIDUAL | ack_type::UNMATCHED => AckKind::Consumed,
            ack_type::DELIVERED if self.version <= LAST_VERSION_WITHOUT_EXPIRED_ACK => AckKind::TakenOrExpired,
            ack_type::DELIVERED => AckKind::Taken,
            ack_type::REDELIVERED => AckKind::Replayed,
            ack_type::EXPIRED => AckKind::Expired,
            ack_type::POISON => {
                let cause =
                    ack.cause.map_or("java.lang.Throwable: Poisoned by its consumer".into(), |(class, text)| {
                        format!("{class}: {text}")
                    });
                AckKind::Poisoned(cause[..cause.floor_char_boundary(CAUSE_BYTES_MAX)].into())
            }
            other => return Err(WireError::UnexpectedType(other)),
        };
        let delivery =
            |id: MessageId<'_>| DeliveryId { number: id.dispatch_number as u64, fingerprint: id.fingerprint() };
        let Some(last) = ack.last.map(delivery) else {
            connection.confirm(receipt, context);
            return Ok(());
        };
        let (first, count) = if ack.kind == ack_type::INDIVIDUAL {
            (Some(last), 1)
        } else {
            (ack.first.map(delivery), ack.count.max(0))
        };
        let (consumer, transaction) = (consumer(ack.consumer), ack.transaction.map(transaction));
        connection.acknowledge(
            Acknowledgement { consumer, kind, first, last, count: Some(count as usize), transaction },
            receipt,
            context,
        );
        Ok(())
    }

    fn log_in(
        &mut self,
        info: &ConnectionInfo<'_>,
        receipt: Option<Receipt>,
        wire: &mut Wire,
        connection: &mut Connection,
        context: &mut Context,
    ) {
        if !connection.is_logged_in() {
            self.connection_id = info.id.0.to_vec();
            if info.is_manageable {
                self.say(wire, encode::connection_control);
            }
        }
        let login = Login {
            connection_id: text(info.id),
            client_id: info.client_id.map(text),
            user: info.user.map(text),
            password: info.password.clone(),
            fails_over: info.is_fault_tolerant,
            is_reconnect: info.is_reconnect,
            ..wire.login(connection, context)
        };
        connection.log_in(login, receipt, context);
    }

    fn remove(
        &mut self,
        object: &Removed<'_>,
        last_delivered: i64,
        receipt: Option<Receipt>,
        connection: &mut Connection,
        context: &mut Context,
    ) {
        let is_unknown = last_delivered == LAST_DELIVERED_UNKNOWN || self.version < FIRST_VERSION_WITH_LAST_DELIVERED;
        let last_seen = if is_unknown { u64::MAX } else { last_delivered.max(0) as u64 };
        match *object {
            Removed::Connection => {
                self.windowed.clear();
                connection.close(last_seen, receipt, context);
            }
            Removed::Session(session) => {
                self.windowed.retain(|id| id.session != session);
                connection.close_session(session, last_seen, receipt, context);
            }
            Removed::Consumer(id) => connection.close_consumer(consumer(id), last_seen, receipt, context),
            Removed::Producer(id) => {
                self.windowed.remove(&producer(id));
                connection.remove_producer(producer(id), receipt, context);
            }
        }
    }
}

fn add_consumer(info: &ConsumerInfo<'_>, receipt: Option<Receipt>, connection: &mut Connection, context: &mut Context) {
    // Compiling one can take long, and a client that has not logged in is refused anyway.
    let selector = info.selector.map(JavaStr::to_str).filter(|_| connection.is_logged_in());
    let selector = match Selector::parse_optional(&selector.unwrap_or_default()) {
        Ok(selector) => selector,
        Err(error) => return connection.refuse(receipt, RefusalKind::Selector.because(error), context),
    };
    let options = ConsumerOptions {
        prefetch: info.prefetch.max(0) as u32,
        selector,
        // The Java client sends a name with a queue's consumer too, if the application gave one. It means nothing.
        durable: info.subscription.filter(|_| info.destination.kind.is_topic()).map(text),
        sharing: None,
        is_browser: info.is_browser,
        no_local: info.no_local,
        is_exclusive: info.is_exclusive,
        is_retroactive: info.is_retroactive,
        priority: info.priority,
        pending_limit: info.pending_limit.max(0) as u32,
    };
    connection.add_consumer(consumer(info.id), info.destination.to_destination(), options, receipt, context);
}

fn take_step(
    id: Option<TransactionId>,
    step: u8,
    receipt: Option<Receipt>,
    connection: &mut Connection,
    context: &mut Context,
) {
    match (step, &id) {
        (step::BEGIN, Some(id)) => connection.begin(id, receipt, context),
        (step::COMMIT_ONE_PHASE, Some(id)) => connection.commit(id, receipt, context),
        (step::ROLLBACK | step::FORGET, Some(id)) => connection.rollback(id, receipt, context),
        (step::END, Some(TransactionId::Xa(xid))) => connection.end_xa(xid, receipt, context),
        (step::PREPARE, Some(TransactionId::Xa(xid))) => {
            let vote = |receipt| if let Receipt::Command(id) = receipt { Receipt::Command(id | VOTE) } else { receipt };
            connection.prepare_xa(xid, receipt.map(vote), context);
        }
        (step::COMMIT_TWO_PHASE, Some(TransactionId::Xa(xid))) => connection.commit_prepared_xa(xid, receipt, context),
        (step::RECOVER, _) => connection.recover_xa(receipt, context),
        _ => connection.refuse(
            receipt,
            RefusalKind::Illegal.because(format!("Step {step} does not fit this transaction")),
            context,
        ),
    }
}
