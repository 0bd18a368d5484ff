//! Cuts the input into frames, and hands each to the part that deals with it.

use super::codec::{Frame, Layer, Performative, SIZE_BYTES};
use super::fault::{Condition, Fault};
use super::handshake::Phase;
use super::{Amqp, FRAME_BYTES_MAX, Turn};

impl Amqp {
    /// An error ends the connection.
    #[inline]
    pub(super) fn take_frame(&mut self, input: &mut &[u8], turn: &mut Turn<'_>) -> Result<(), Fault> {
        if matches!(self.phase, Phase::Header | Phase::HeaderAfterSasl) {
            return self.take_header(input, turn);
        }
        let limit = match self.phase {
            Phase::Open => FRAME_BYTES_MAX as usize,
            _ => turn.wire.frame_bytes_max(turn.connection, turn.context),
        };
        let bytes = self.splitter.next_counting::<SIZE_BYTES>(input, limit);
        let Some(bytes) = bytes.map_err(|cause| Condition::FRAMING.because(cause))? else { return Ok(()) };
        let Frame { layer, channel, body } = Frame::read(&bytes).map_err(|cause| Condition::FRAMING.because(cause))?;
        if body.is_empty() {
            return Ok(());
        }
        match (self.phase, layer, Performative::read(body)?) {
            (Phase::Open, Layer::Amqp, performative) => self.handle_performative(channel, performative, turn),
            (Phase::Sasl, Layer::Sasl, performative) => self.handle_sasl(performative, turn),
            (Phase::Opening, Layer::Amqp, Performative::Open { container_id, frame_bytes_max, idle_timeout_ms }) => {
                self.open(container_id, frame_bytes_max, idle_timeout_ms, turn)
            }
            _ => Err(out_of_place()),
        }
    }

    #[inline]
    fn handle_performative(
        &mut self,
        channel: u16,
        performative: Performative<'_>,
        turn: &mut Turn<'_>,
    ) -> Result<(), Fault> {
        match performative {
            Performative::Transfer(transfer) => self.handle_transfer(channel, transfer, turn),
            Performative::Disposition(disposition) => self.handle_disposition(channel, disposition, turn),
            Performative::Flow(flow) => self.handle_flow(channel, &flow, turn),
            Performative::Begin { next_outgoing_id, incoming_window } => {
                self.begin(channel, next_outgoing_id, incoming_window, turn)
            }
            Performative::Attach(attach) => self.attach(channel, attach, turn),
            Performative::Detach { handle, is_closing } => self.detach(channel, handle, is_closing, turn),
            Performative::End => self.end(channel, turn),
            Performative::Close => {
                self.close(turn);
                Ok(())
            }
            Performative::Open { .. } | Performative::SaslInit { .. } | Performative::SaslResponse(_) => {
                Err(out_of_place())
            }
        }
    }
}

pub(super) fn out_of_place() -> Fault {
    Condition::ILLEGAL_STATE.because("a frame came where the protocol does not allow it")
}
