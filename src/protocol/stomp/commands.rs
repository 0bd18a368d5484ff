//! Turns each STOMP command into a call on the connection.

use std::str::FromStr;

use super::frame::{Frame, Version};
use super::incoming;
use super::session::{Sequel, Stomp, Transaction};
use super::subscriptions::{AckMode, Subscription, endpoint};
use crate::client::{AckKind, Acknowledgement, Connection, ConsumerOptions, Context, RefusalKind, TransactionId};
use crate::config::Prefetch;
use crate::message::{Destination, Selector};
use crate::protocol::Wire;

const DURABLE_NAME: &str = "activemq.subscriptionName";
const NACK_CAUSE: &str = "java.lang.Throwable: Refused by its consumer with a STOMP NACK";

/// The error is one sentence for the client.
pub(super) type Result<T = ()> = std::result::Result<T, String>;
type Command = fn(&mut Stomp, &Frame<'_>, &mut Connection, &mut Context) -> Result;

fn required<'a>(frame: &'a Frame<'_>, name: &str) -> Result<&'a str> {
    frame.get(name).ok_or_else(|| format!("{} needs the header {name}", frame.command.escape_ascii()))
}

pub(super) fn number<T: FromStr>(name: &str, value: &str) -> Result<T> {
    value.trim().parse().map_err(|_| format!("The header {name} is not a whole number within its range"))
}

fn optional_number<T: FromStr>(frame: &Frame<'_>, name: &str) -> Result<Option<T>> {
    frame.get(name).map(|value| number(name, value)).transpose()
}

fn unknown_transaction(name: &str) -> String {
    format!("Invalid transaction id: {name}")
}

impl Stomp {
    pub(super) fn run(
        &mut self,
        frame: &Frame<'_>,
        wire: &mut Wire,
        connection: &mut Connection,
        context: &mut Context,
    ) {
        let command: Command = match frame.command {
            b"SEND" => Self::send,
            b"ACK" | b"NACK" => Self::acknowledge,
            b"BEGIN" => Self::begin,
            b"COMMIT" => Self::commit,
            b"ABORT" => Self::abort,
            b"SUBSCRIBE" | b"SUB" => Self::subscribe,
            b"UNSUBSCRIBE" | b"UNSUB" => Self::unsubscribe,
            b"DISCONNECT" => Self::disconnect,
            b"CONNECT" | b"STOMP" if connection.is_logged_in() => |_, _, _, _| Err("Already connected.".into()),
            // The refusal of the first is on its way, and closes the socket.
            b"CONNECT" | b"STOMP" if self.names.has_owner() => |_, _, _, _| Ok(()),
            b"CONNECT" | b"STOMP" => {
                let refusal = self.connect(frame, wire, connection, context).err();
                return refusal.into_iter().for_each(|cause| self.fail(cause, frame.get("receipt"), wire));
            }
            unknown => {
                let cause = format!("Unknown STOMP action: {}", unknown[..unknown.len().min(40)].escape_ascii());
                return self.fail(cause, frame.get("receipt"), wire);
            }
        };
        let outcome = if connection.is_logged_in() {
            command(self, frame, connection, context)
        } else {
            Err("Not connected.".into())
        };
        if let Err(cause) = outcome {
            let transaction = self.transaction(frame).ok().flatten().filter(|_| frame.command == b"SEND");
            let receipt = self.receipt(frame, Sequel::None);
            connection.refuse_send(transaction.as_ref(), receipt, RefusalKind::Illegal.because(cause), context);
        }
    }

    fn transaction(&self, frame: &Frame<'_>) -> Result<Option<TransactionId>> {
        let Some(name) = frame.get("transaction") else { return Ok(None) };
        let transaction = self.transactions.get(name).ok_or_else(|| unknown_transaction(name))?;
        Ok(Some(TransactionId::Local(transaction.number)))
    }

    /// Creates the temporary destinations that `text` is the first to name.
    fn destination(&mut self, text: &str, connection: &mut Connection, context: &mut Context) -> Result<Destination> {
        self.names.read(text, |temporary| {
            connection.create_destination(temporary, None, context);
            self.lets_work_finish = true;
        })
    }

    fn send(&mut self, frame: &Frame<'_>, connection: &mut Connection, context: &mut Context) -> Result {
        let transaction = self.transaction(frame)?;
        let destination = self.destination(required(frame, "destination")?, connection, context)?;
        let reply_to = frame.get("reply-to").filter(|text| super::destinations::has_prefixes(text));
        let reply_to = reply_to.map(|text| self.destination(text, connection, context)).transpose()?;
        let message = incoming::message(frame, &destination, reply_to, self.ids.next_id(), context.now.wall_ms)?;
        connection.send(endpoint(0), message, transaction.as_ref(), self.receipt(frame, Sequel::None), context);
        Ok(())
    }

    fn acknowledge(&mut self, frame: &Frame<'_>, connection: &mut Connection, context: &mut Context) -> Result {
        let (transaction, is_nack) = (self.transaction(frame)?, frame.command == b"NACK");
        if is_nack && self.version == Version::V10 {
            return Err("NACK needs STOMP 1.1 or later".into());
        }
        if is_nack && transaction.is_some() {
            return Err("A NACK cannot be part of a transaction".into());
        }
        let (name, found) = match (frame.get("id"), frame.get("message-id")) {
            (Some(id), message_id) if message_id.is_none() || self.version == Version::V12 => {
                (id, self.subscriptions.find_by_ack_id(id))
            }
            (_, Some(id)) => (id, self.subscriptions.find_by_message_id(frame.get("subscription"), id)),
            _ => return Err("ACK and NACK need the header id, or before STOMP 1.2 message-id".into()),
        };
        let unexpected = || format!("Unexpected {} received for message-id [{name}]", frame.command.escape_ascii());
        let taken = self.subscriptions.take(found.ok_or_else(unexpected)?, is_nack);
        let (first, last) = (taken[0], taken[taken.len() - 1]);
        if let Some(open) = frame.get("transaction").and_then(|name| self.transactions.get_mut(name)) {
            open.acked.extend(taken);
        }
        let ack = Acknowledgement {
            consumer: endpoint(last.subscription),
            kind: if is_nack { AckKind::Poisoned(NACK_CAUSE.into()) } else { AckKind::Consumed },
            first: Some(first.delivery),
            last: last.delivery,
            count: None,
            transaction,
        };
        connection.acknowledge(ack, self.receipt(frame, Sequel::None), context);
        Ok(())
    }

    fn begin(&mut self, frame: &Frame<'_>, connection: &mut Connection, context: &mut Context) -> Result {
        let name = required(frame, "transaction")?;
        if self.transactions.contains_key(name) {
            return Err(format!("The transaction was already started: {name}"));
        }
        self.transaction_count += 1;
        self.transactions.insert(name.into(), Transaction { number: self.transaction_count, acked: Vec::new() });
        connection.begin(&TransactionId::Local(self.transaction_count), self.receipt(frame, Sequel::None), context);
        Ok(())
    }

    fn end_transaction(&mut self, frame: &Frame<'_>) -> Result<Transaction> {
        let name = required(frame, "transaction")?;
        self.transactions.remove(name).ok_or_else(|| unknown_transaction(name))
    }

    fn commit(&mut self, frame: &Frame<'_>, connection: &mut Connection, context: &mut Context) -> Result {
        let Transaction { number, acked } = self.end_transaction(frame)?;
        connection.commit(&TransactionId::Local(number), self.receipt(frame, Sequel::Commit(acked)), context);
        self.lets_work_finish = true;
        Ok(())
    }

    fn abort(&mut self, frame: &Frame<'_>, connection: &mut Connection, context: &mut Context) -> Result {
        let Transaction { number, acked } = self.end_transaction(frame)?;
        self.subscriptions.restore(acked);
        connection.rollback(&TransactionId::Local(number), self.receipt(frame, Sequel::None), context);
        Ok(())
    }

    fn subscribe(&mut self, frame: &Frame<'_>, connection: &mut Connection, context: &mut Context) -> Result {
        let id = if self.version == Version::V10 { frame.get("id") } else { Some(required(frame, "id")?) };
        let destination = self.destination(required(frame, "destination")?, connection, context)?;
        let options = consumer_options(frame, &destination)?;
        if options.is_browser && self.version == Version::V10 {
            return Err("Browsing needs STOMP 1.1 or later".into());
        }
        let mode = match frame.get("ack") {
            Some("client") => AckMode::Client,
            Some("client-individual") => AckMode::Individual,
            _ => AckMode::Auto,
        };
        let subscription = Subscription::new(id, destination.clone(), mode, frame.get("transformation"));
        let key = self.subscriptions.add(subscription);
        let receipt = self.receipt(frame, Sequel::Subscribe(key));
        connection.add_consumer(endpoint(key), destination, options, receipt, context);
        Ok(())
    }

    fn unsubscribe(&mut self, frame: &Frame<'_>, connection: &mut Connection, context: &mut Context) -> Result {
        if let Some(name) = frame.get(DURABLE_NAME) {
            connection.unsubscribe(name.into(), self.receipt(frame, Sequel::None), context);
            return Ok(());
        }
        let key = match frame.get("destination") {
            Some(text) if self.version == Version::V10 && frame.get("id").is_none() => {
                let destination = self.destination(text, connection, context)?;
                self.subscriptions.find_by_destination(&destination)
            }
            _ => self.subscriptions.find_by_id(required(frame, "id")?),
        };
        let key = key.ok_or("No subscription matched.")?;
        self.subscriptions.tend(connection, context);
        self.subscriptions.remove(key);
        connection.close_consumer(endpoint(key), u64::MAX, self.receipt(frame, Sequel::None), context);
        Ok(())
    }

    fn disconnect(&mut self, frame: &Frame<'_>, connection: &mut Connection, context: &mut Context) -> Result {
        self.subscriptions.tend(connection, context);
        self.subscriptions = Default::default();
        connection.close(u64::MAX, self.receipt(frame, Sequel::Disconnect), context);
        Ok(())
    }
}

fn consumer_options(frame: &Frame<'_>, destination: &Destination) -> Result<ConsumerOptions> {
    let flag = |name| frame.get(name).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"));
    let (durable, is_browser) = (frame.get(DURABLE_NAME).map(String::from), frame.get("browser") == Some("true"));
    let usual = Prefetch::default();
    let usual_prefetch = match durable {
        _ if is_browser => usual.browser,
        Some(_) => usual.durable,
        None if destination.kind().is_topic() => usual.topic,
        None => usual.queue,
    };
    // A STOMP sender can only make string properties, so a comparison converts them.
    let selector = frame.get("selector").filter(|text| !text.trim().is_empty());
    let selector = selector.map(|text| Selector::parse(&format!("convert_string_expressions:{text}")));
    let pending_limit: Option<i32> = optional_number(frame, "activemq.maximumPendingMessageLimit")?;
    Ok(ConsumerOptions {
        // STOMP has no way to ask for a message, so a window of 0 would never get one.
        prefetch: optional_number(frame, "activemq.prefetchSize")?.map_or(usual_prefetch, |n: i32| n.max(1) as u32),
        selector: selector.transpose().map_err(|error| error.to_string())?,
        durable,
        sharing: None,
        is_browser,
        no_local: flag("activemq.noLocal"),
        is_exclusive: flag("activemq.exclusive"),
        is_retroactive: flag("activemq.retroactive"),
        priority: optional_number(frame, "activemq.priority")?.unwrap_or(0),
        pending_limit: pending_limit.unwrap_or(0).max(0) as u32,
    })
}
