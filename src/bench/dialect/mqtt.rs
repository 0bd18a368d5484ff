//! MQTT 3.1.1. A persistent message goes at QoS 1 and any other at QoS 0. A durable subscriber has a lasting session.

use super::{Dialect, Event, Part, Side};
use crate::bench::Error;
use crate::bench::link::FRAME_BYTES_MAX;
use crate::bench::stamp::Stamp;
use crate::bench::workload::{Pattern, Workload};
use crate::protocol::mqtt::names;
use crate::protocol::mqtt::packet::{
    CONNACK, CONNECT, DISCONNECT, PUBACK, PUBLISH, Packet, SUBACK, SUBSCRIBE, UNSUBACK, UNSUBSCRIBE, Version,
    write_step,
};
use crate::protocol::mqtt::wire::{NUMBER_MAX, Splitter, write_binary, write_packet};

const PROTOCOL_NAME_AND_LEVEL: &[u8] = b"\0\x04MQTT\x04";
const HAS_USER: u8 = 0x80;
const HAS_PASSWORD: u8 = 0x40;
const IS_CLEAN: u8 = 0x02;
const NO_KEEP_ALIVE: [u8; 2] = [0, 0];
/// Of each SUBSCRIBE and UNSUBSCRIBE, which never overlap.
const REQUEST_ID: [u8; 2] = [0, 1];
/// Leaves room for the longest topic name and a packet id.
const BODY_BYTES_MAX: usize = NUMBER_MAX - (1 << 17);

pub fn check(load: &Workload) -> Result<(), &'static str> {
    if !matches!(load.pattern, Pattern::Topic | Pattern::DurableTopic) {
        Err("--mqtt needs --pattern topic or durable-topic")
    } else if load.selector.is_some() || !load.properties.is_empty() {
        Err("--mqtt has no --selector or --property")
    } else if load.persistent != (load.window > 0) || load.window > u16::MAX.into() {
        Err("--mqtt needs a --window from 1 to 65535 for persistent messages (QoS 1), and of 0 for others (QoS 0)")
    } else if load.size as usize > BODY_BYTES_MAX {
        Err("--mqtt needs a --size below 255 MiB")
    } else {
        Ok(())
    }
}

#[derive(Default)]
pub struct Mqtt {
    splitter: Splitter,
    /// With its length.
    topic: Vec<u8>,
    is_subscribed: bool,
    id_last: u16,
}

fn qos(part: &Part) -> u8 {
    part.workload.persistent.into()
}

impl Dialect for Mqtt {
    fn open(&mut self, part: &Part, connection_id: &str, out: &mut Vec<u8>) {
        let mut topic = String::new();
        names::from_broker(part.destination.name(), &mut topic);
        write_binary(&mut self.topic, topic.as_bytes());

        let lasting_id = part.workload.client_id_of(part.index).filter(|_| part.side == Side::Consumer);
        let (mut flags, mut payload) = (if lasting_id.is_some() { 0 } else { IS_CLEAN }, Vec::new());
        write_binary(&mut payload, lasting_id.as_deref().unwrap_or(connection_id).as_bytes());
        // A password needs a user.
        for (flag, text) in [(HAS_USER, &part.user), (HAS_PASSWORD, &part.password)] {
            let Some(text) = text else { break };
            flags |= flag;
            write_binary(&mut payload, text.as_bytes());
        }
        write_packet(out, CONNECT, &[PROTOCOL_NAME_AND_LEVEL, &[flags], &NO_KEEP_ALIVE, &payload]);
    }

    #[inline]
    fn read(&mut self, part: &Part, input: &mut &[u8], out: &mut Vec<u8>) -> Result<Option<Event>, Error> {
        let Some(packet) = self.splitter.next(input, FRAME_BYTES_MAX)? else { return Ok(None) };
        Ok(Some(match *packet {
            [CONNACK, _, _, code @ 1..=u8::MAX] => return Err(Error::Refused(format!("CONNACK has code {code}"))),
            [CONNACK, ..] if part.side == Side::Producer => Event::Replies(1),
            [CONNACK, ..] => {
                // Discards what an aborted run has left in the session.
                self.unsubscribe(out);
                Event::Nothing
            }
            [UNSUBACK, ..] if !self.is_subscribed => {
                write_packet(out, SUBSCRIBE, &[&REQUEST_ID, &self.topic, &[qos(part)]]);
                Event::Nothing
            }
            [SUBACK, .., code] if code != qos(part) => return Err(Error::Refused(format!("SUBACK has code {code}"))),
            [SUBACK | UNSUBACK, ..] => {
                self.is_subscribed = true;
                Event::Replies(1)
            }
            _ => match Packet::decode(&packet, &mut Version::V3_1_1)? {
                Packet::Publish(publish) => {
                    if publish.qos > 0 {
                        write_step(out, PUBACK, publish.id);
                    }
                    if self.is_subscribed { Event::Delivery(Stamp::decode(publish.payload)?) } else { Event::Nothing }
                }
                Packet::Step { kind: PUBACK, .. } => Event::Replies(1),
                _ => return Err(Error::Refused("an unexpected packet".into())),
            },
        }))
    }

    #[inline]
    fn send(&mut self, part: &Part, body: &[u8], out: &mut Vec<u8>) {
        self.id_last = self.id_last.checked_add(1).unwrap_or(1);
        let id: &[u8] = if qos(part) > 0 { &self.id_last.to_be_bytes() } else { &[] };
        write_packet(out, PUBLISH | qos(part) << 1, &[&self.topic, id, body]);
    }

    fn unsubscribe(&mut self, out: &mut Vec<u8>) {
        write_packet(out, UNSUBSCRIBE, &[&REQUEST_ID, &self.topic]);
    }

    fn say_goodbye(&self, out: &mut Vec<u8>) {
        write_packet(out, DISCONNECT, &[]);
    }
}
