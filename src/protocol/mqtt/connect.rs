//! Starts a session, by logging in and then resuming or discarding the last one, and ends it.

use super::flights::{FLIGHTS_MAX, Flights};
use super::inbound::Composer;
use super::packet::{CONNACK, Connect, Version};
use super::properties;
use super::saves::{NEVER_EXPIRES, Saved, Saves};
use super::session::{Awaited, Mqtt, PRODUCER, Phase};
use super::subscriptions::Filter;
use super::wire::{Fault, NUMBER_MAX, Result, reason, write_number, write_packet};
use crate::client::{Answer, Connection, Context, Login, Output, Remembered, Secret};
use crate::message::Draft;
use crate::protocol::Wire;

const CLIENT_ID_BYTES_MAX: usize = 4096;

/// What is needed only until the CONNACK.
pub(super) struct Greeting {
    step: Step,
    is_clean: bool,
    assigned_id: Option<String>,
    /// The last session's filters, if it goes on.
    resumed: Option<Vec<Filter>>,
}

#[derive(Clone, Copy)]
enum Step {
    LoggingIn,
    Recalling,
    Discarding,
}

impl Mqtt {
    pub(super) fn connect(
        &mut self,
        connect: &Connect<'_>,
        wire: &mut Wire,
        connection: &mut Connection,
        context: &mut Context,
    ) -> Result<()> {
        let Connect { is_clean, client_id, ref properties, .. } = *connect;
        if (client_id.is_empty() && !is_clean && self.version != Version::V5) || client_id.len() > CLIENT_ID_BYTES_MAX {
            return Err(Fault::new(reason::INVALID_CLIENT_ID, "the client id is empty or too long"));
        }
        let password = connect.password.map(str::from_utf8).transpose();
        let password = password.map_err(|_| Fault::new(reason::NOT_AUTHORIZED, "the password is not UTF-8"))?;
        let login = wire.login(connection, context);
        self.composer = Composer::new(&login.connection_id);
        if let Some(will) = &connect.will {
            self.will = self.composer.compose(will, context.now.wall_ms)?;
        }
        self.expiry_s = match self.version {
            Version::V5 => properties.session_expiry_s.unwrap_or(0),
            _ if is_clean => 0,
            _ => NEVER_EXPIRES,
        };
        self.subscriptions.window = properties.receive_maximum.unwrap_or(FLIGHTS_MAX).min(FLIGHTS_MAX);
        self.encoder.packet_bytes_max = properties.packet_bytes_max;
        self.flights = Flights::new(context.now.wall_ms);
        wire.watch_idleness(u64::from(connect.keep_alive_s) * 1500, 0, context.now.mono_ms);

        let assigned_id = login.client_id.clone().filter(|_| client_id.is_empty());
        let login = Login {
            client_id: assigned_id.clone().or_else(|| Some(client_id.into())),
            user: connect.user.map(String::from),
            password: password.map(Secret::new),
            may_steal: true,
            ..login
        };
        self.phase =
            Phase::Greeting(Box::new(Greeting { step: Step::LoggingIn, is_clean, assigned_id, resumed: None }));
        connection.log_in(login, Awaited::Greeting.receipt(), context);
        Ok(())
    }

    /// Takes the replies itself, since what the client sent behind its CONNECT must run even if the socket is gone.
    pub(super) fn greet(&mut self, wire: &mut Wire, connection: &mut Connection, context: &mut Context) -> Result<()> {
        while let Phase::Greeting(greeting) = &mut self.phase
            && let Some(output) = connection.poll_output()
        {
            let Output::Reply(receipt, answer) = output else { continue };
            match (greeting.step, answer) {
                _ if receipt != Awaited::Greeting.receipt() => {}
                (_, Answer::Refused(refusal)) => {
                    return Err(Fault::new(
                        reason::of(refusal.kind),
                        format!("its login was refused: {:?}", refusal.text),
                    ));
                }
                (Step::LoggingIn, _) => {
                    greeting.step = Step::Recalling;
                    connection.recall(Awaited::Greeting.receipt(), context);
                }
                (Step::Recalling, Answer::Remembered(last)) if greeting.is_clean => {
                    greeting.step = Step::Discarding;
                    discard(*last, connection, context)?;
                }
                (Step::Recalling, Answer::Remembered(last)) => {
                    let Saved { filters, arrivals, flights } = Saved::decode(last.memo.as_ref())?;
                    self.arrivals = arrivals;
                    self.flights.restore(flights)?;
                    self.flights.restore(last.memo.as_ref().map_or(&[], |memo| &memo.volatile))?;
                    greeting.resumed = resumed_filters(filters, &last);
                    self.open(wire, connection, context);
                }
                _ => self.open(wire, connection, context),
            }
        }
        Ok(())
    }

    fn open(&mut self, wire: &mut Wire, connection: &mut Connection, context: &mut Context) {
        let Phase::Greeting(greeting) = std::mem::replace(&mut self.phase, Phase::Open) else { return };
        let is_present = greeting.resumed.is_some() && self.version != Version::V3_1;
        let mut tail = Vec::new();
        if self.version == Version::V5 {
            let (mut offered, limit) = (Vec::new(), wire.frame_bytes_max(connection, context).min(NUMBER_MAX));
            properties::write_u32(&mut offered, properties::MAXIMUM_PACKET_SIZE, limit as u32);
            if let Some(id) = &greeting.assigned_id {
                properties::write_texts(&mut offered, properties::ASSIGNED_CLIENT_ID, &[id]);
            }
            write_number(&mut tail, offered.len());
            tail.append(&mut offered);
        }
        write_packet(&mut wire.own_frames, CONNACK, &[&[is_present.into(), reason::SUCCESS], &tail]);

        self.subscriptions.is_lasting = self.expiry_s > 0 || greeting.resumed.is_some();
        for filter in greeting.resumed.into_iter().flatten() {
            if let Err(code) = self.subscriptions.subscribe(filter, true, connection, context) {
                tracing::warn!(code, "an MQTT session has a filter that cannot be resumed");
            }
        }
        self.save(Awaited::Nothing, connection, context);
    }

    pub(super) fn end_session(&mut self, connection: &mut Connection, context: &mut Context) {
        self.saves = Saves::default();
        if self.subscriptions.is_lasting && self.expiry_s == 0 {
            self.subscriptions.unsubscribe_all(connection, context);
            connection.keep_memo(None, None, context);
        } else if self.subscriptions.is_lasting {
            self.save(Awaited::Nothing, connection, context);
        }
        if let Some(will) = self.will.take() {
            // Its lifetime counts from now.
            let (now_ms, mut draft) = (context.now.wall_ms, Draft::copy_of(&will));
            if will.expiration_ms() > 0 {
                draft = draft.expiration_ms(now_ms + will.expiration_ms() - will.timestamp_ms());
            }
            connection.send(PRODUCER, draft.timestamp_ms(now_ms).build(), None, None, context);
        }
    }
}

/// As in ActiveMQ, every durable subscription of the client id goes, whatever protocol made it.
fn discard(last: Remembered, connection: &mut Connection, context: &mut Context) -> Result<()> {
    let shared = Saved::decode(last.memo.as_ref())?.filters.into_iter().filter_map(|filter| filter.durable_name(false));
    for name in last.subscriptions.into_iter().chain(shared) {
        connection.unsubscribe(name, Awaited::Nothing.receipt(), context);
    }
    connection.keep_memo(None, Awaited::Greeting.receipt(), context);
    Ok(())
}

/// A durable subscription that the memo lacks came from ActiveMQ's data, or just before a crash.
fn resumed_filters(mut filters: Vec<Filter>, last: &Remembered) -> Option<Vec<Filter>> {
    let mut unlisted = last.subscriptions.clone();
    filters.iter().filter_map(|filter| filter.durable_name(true)).for_each(|name| _ = unlisted.remove(&name));
    filters.extend(unlisted.iter().filter_map(|name| Filter::of_durable(name)));
    (last.memo.is_some() || !filters.is_empty()).then_some(filters)
}

/// Appends the CONNACK that refuses a client, if its version has a code for the cause.
pub(super) fn write_refusal(out: &mut Vec<u8>, version: Version, code: u8) {
    let body: &[u8] = match code {
        _ if version == Version::V5 => &[0, code, 0],
        reason::UNSUPPORTED_VERSION => &[0, 1],
        reason::INVALID_CLIENT_ID => &[0, 2],
        reason::NOT_AUTHORIZED => &[0, 5],
        _ => return,
    };
    write_packet(out, CONNACK, &[body]);
}
