//! Protocol headers, SASL, and the frames that open and close a connection.

use super::answers::Step;
use super::codec::{AMQP_HEADER, Performative, SASL_HEADER, code, say};
use super::fault::{Condition, Fault};
use super::frames::out_of_place;
use super::{Amqp, FRAME_BYTES_MAX, Turn};
use crate::client::{Login, Secret};
use crate::protocol::Ending;

/// The least that AMQP lets a peer ask for.
const FRAME_BYTES_MIN: u32 = 512;
const IDLE_TIMEOUT_MS_MIN: u32 = 100;
const SASL_OK: u8 = 0;
const SASL_REFUSED: u8 = 1;

/// What the broker waits for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Phase {
    #[default]
    Header,
    Sasl,
    HeaderAfterSasl,
    Opening,
    Open,
    Closed,
}

impl Amqp {
    pub(super) fn take_header(&mut self, input: &mut &[u8], turn: &mut Turn<'_>) -> Result<(), Fault> {
        let (piece, rest) = input.split_at(input.len().min(AMQP_HEADER.len() - self.header.len()));
        self.header.extend_from_slice(piece);
        *input = rest;
        if self.header.len() < AMQP_HEADER.len() {
            return Ok(());
        }
        let (header, out) = (std::mem::take(&mut self.header), &mut turn.wire.own_frames);
        let offers_sasl = self.phase == Phase::Header && header != AMQP_HEADER;
        out.extend_from_slice(if offers_sasl { &SASL_HEADER } else { &AMQP_HEADER });
        if header == AMQP_HEADER {
            self.phase = Phase::Opening;
        } else if header == SASL_HEADER && offers_sasl {
            say(out, 0, code::SASL_MECHANISMS, |fields| _ = fields.symbols(&["PLAIN", "ANONYMOUS"]));
            self.phase = Phase::Sasl;
        } else {
            return Err(Condition::FRAMING.because("its header is not that of AMQP 1.0"));
        }
        Ok(())
    }

    pub(super) fn handle_sasl(&mut self, performative: Performative<'_>, turn: &mut Turn<'_>) -> Result<(), Fault> {
        let mut login = turn.wire.login(turn.connection, turn.context);
        match performative {
            Performative::SaslInit { mechanism: "ANONYMOUS", .. } => {}
            Performative::SaslInit { mechanism: "PLAIN", response: None | Some([]) } => {
                say(&mut turn.wire.own_frames, 0, code::SASL_CHALLENGE, |fields| _ = fields.binary(&[]));
                return Ok(());
            }
            Performative::SaslInit { mechanism: "PLAIN", response: Some(response) }
            | Performative::SaslResponse(response) => read_plain(response, &mut login)?,
            Performative::SaslInit { .. } => {
                return Err(Condition::NOT_IMPLEMENTED.because("its SASL mechanism is neither PLAIN nor ANONYMOUS"));
            }
            _ => return Err(out_of_place()),
        }
        turn.connection.check_login(&login, self.await_step(Step::Sasl), turn.context);
        self.login = Some(Box::new(login));
        Ok(())
    }

    pub(super) fn finish_sasl(&mut self, turn: &mut Turn<'_>) {
        say(&mut turn.wire.own_frames, 0, code::SASL_OUTCOME, |fields| _ = fields.ubyte(SASL_OK));
        self.phase = Phase::HeaderAfterSasl;
    }

    pub(super) fn open(
        &mut self,
        container_id: &str,
        frame_bytes_max: u32,
        idle_timeout_ms: u32,
        turn: &mut Turn<'_>,
    ) -> Result<(), Fault> {
        if frame_bytes_max < FRAME_BYTES_MIN || (1..IDLE_TIMEOUT_MS_MIN).contains(&idle_timeout_ms) {
            return Err(Condition::INVALID_FIELD.because(format!(
                "max-frame-size must be at least {FRAME_BYTES_MIN}, and idle-time-out at least {IDLE_TIMEOUT_MS_MIN}"
            )));
        }
        self.frame_bytes_max = frame_bytes_max.min(FRAME_BYTES_MAX) as usize;
        turn.wire.watch_idleness(silence_ms(turn), u64::from(idle_timeout_ms) / 2, turn.context.now.mono_ms);

        let mut login =
            self.login.take().map_or_else(|| turn.wire.login(turn.connection, turn.context), |login| *login);
        if !container_id.is_empty() {
            login.client_id = Some(container_id.into());
        }
        self.connection_id = login.connection_id.clone();
        turn.connection.log_in(login, self.await_step(Step::Open), turn.context);
        Ok(())
    }

    pub(super) fn write_open(&mut self, has_failed: bool, turn: &mut Turn<'_>) {
        // AMQP asks for half of the real limit, so that a punctual client is never dropped.
        let idle_timeout_ms = silence_ms(turn).div_ceil(2).try_into().unwrap_or(u32::MAX);
        say(&mut turn.wire.own_frames, 0, code::OPEN, |fields| {
            let name = &turn.context.config.broker_name;
            fields.string(name).null().uint(FRAME_BYTES_MAX).null().uint(idle_timeout_ms).null().null();
            fields.symbols(&["ANONYMOUS-RELAY", "DELAYED_DELIVERY"]).null().map(|properties| {
                properties.symbol("queue-prefix").string("queue://").symbol("topic-prefix").string("topic://");
                properties.symbol("product").string(env!("CARGO_PKG_NAME"));
                properties.symbol("version").string(env!("CARGO_PKG_VERSION"));
                if has_failed {
                    properties.symbol("amqp:connection-establishment-failed").bool(true);
                }
            });
        });
        self.phase = Phase::Open;
    }

    pub(super) fn close(&mut self, turn: &mut Turn<'_>) {
        self.links.clear();
        turn.connection.close(0, self.await_step(Step::Close), turn.context);
    }

    pub(super) fn finish_close(&mut self, turn: &mut Turn<'_>) {
        say(&mut turn.wire.own_frames, 0, code::CLOSE, |_| {});
        self.phase = Phase::Closed;
        turn.wire.end(Ending::Goodbye);
    }

    /// Ends the connection, and tells the client why in the way that the phase allows.
    #[cold]
    pub(super) fn fail(&mut self, fault: Fault, turn: &mut Turn<'_>) {
        if self.phase == Phase::Opening {
            self.write_open(true, turn);
        }
        let out = &mut turn.wire.own_frames;
        match self.phase {
            Phase::Sasl => say(out, 0, code::SASL_OUTCOME, |fields| _ = fields.ubyte(SASL_REFUSED)),
            Phase::Open => say(out, 0, code::CLOSE, |fields| fault.write(fields)),
            _ => {}
        }
        self.phase = Phase::Closed;
        turn.wire.end(Ending::Fault(fault.description.escape_debug().collect()));
    }
}

/// How long a client may be silent; 0 for ever.
fn silence_ms(turn: &Turn<'_>) -> u64 {
    turn.wire.listener(turn.context).max_inactivity.map_or(0, |period| period.as_millis() as u64)
}

/// Reads an identity to act as, which is ignored, a user and a password, with a zero byte between them.
fn read_plain(response: &[u8], login: &mut Login) -> Result<(), Fault> {
    let parts: Vec<_> = str::from_utf8(response).unwrap_or_default().splitn(3, '\0').collect();
    let [_, user, password] = parts[..] else {
        return Err(Condition::DECODE.because("its SASL PLAIN response is malformed"));
    };
    (login.user, login.password) = (Some(user.into()), Some(Secret::new(password)));
    Ok(())
}
