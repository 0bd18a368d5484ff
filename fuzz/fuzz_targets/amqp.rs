//! Plays an AMQP client against a whole node. The input is a script of well-formed frames and arbitrary bytes.

#![no_main]

mod rig;

use fe2o3_amqp_types::performatives::Performative;
use libfuzzer_sys::fuzz_target;
use rig::Rig;
use ringmq::config::{AmqpTransformer, Listener, Protocol};
use ringmq::message::wire::{Reader, Result};
use ringmq::protocol::amqp::codec::{AMQP_HEADER, Encoder, Frame, Layer, SASL_HEADER, code, say};

const ADDRESSES: [&str; 4] = ["a", "topic://a", ">", ""];

/// Appends what the script's next step sends.
fn step(script: &mut Reader<'_>, out: &mut Vec<u8>) -> Result<()> {
    let [kind, number, flags] = script.array()?;
    let (channel, handle, flag) = (u16::from(kind >> 7), u32::from(kind >> 5 & 3), |bit: u8| flags >> bit & 1 == 1);
    let transaction = i64::from(flags >> 6).to_be_bytes();
    let outcome = |state: &mut Encoder<'_>| {
        state.composite(code::ACCEPTED + u64::from(flags >> 2 & 3), |fields| _ = flag(4).then(|| fields.bool(true)));
    };
    let transfer = |out: &mut Vec<u8>, payload: &[u8]| {
        Frame::write(out, Layer::Amqp, channel, |out| {
            Encoder::new(out).composite(code::TRANSFER, |fields| {
                fields.uint(handle).uint(number.into()).null().null().bool(flag(0)).bool(flag(1)).null();
                flag(5).then(|| fields.composite(code::TRANSACTIONAL_STATE, |state| _ = state.binary(&transaction)));
            });
            out.extend_from_slice(payload);
        })
    };
    let message = |descriptor, body: &dyn Fn(&mut Encoder<'_>)| {
        let mut payload = Vec::new();
        let mut sections = Encoder::new(&mut payload);
        body(sections.composite(code::HEADER, |fields| _ = fields.bool(flag(2))).described(descriptor));
        payload
    };
    match kind & 15 {
        0 => out.extend_from_slice(script.take(number.into())?),
        1 => {
            let body = script.take(number.into())?;
            Frame::write(out, Layer::Amqp, channel, |out| out.extend_from_slice(body))
        }
        2 => say(out, channel, code::BEGIN, |fields| _ = fields.null().uint(0).uint(number.into()).uint(0)),
        3 | 4 => say(out, channel, code::ATTACH, |fields| {
            let terminus = |fields: &mut Encoder<'_>| {
                fields.string(ADDRESSES[usize::from(number & 3)]).uint(flag(1).into()).null().null().bool(flag(2));
            };
            fields.string("link").uint(handle).bool(flag(0)).ubyte(flag(3).into()).null();
            fields.optional((!flag(4)).then_some(code::SOURCE), |fields, source| {
                fields.composite(source, |fields| {
                    terminus(fields);
                    fields.null().symbol(if flag(6) { "copy" } else { "move" });
                })
            });
            if flag(5) {
                fields.composite(code::COORDINATOR, |_| {})
            } else {
                fields.composite(code::TARGET, terminus)
            };
        }),
        5 | 6 => say(out, channel, code::FLOW, |fields| {
            fields.uint(0).uint(number.into()).uint(0).uint(0).uint(handle).uint(0).uint((flags >> 2).into());
            fields.null().bool(flag(0)).bool(flag(1));
        }),
        7 | 8 => transfer(out, script.take(number.into())?),
        9 => transfer(out, &message(code::DATA, &|body| _ = body.binary(&vec![0; 8 * usize::from(number)]))),
        10 => transfer(out, &message(code::VALUE, &|body| _ = body.composite(code::DECLARE, |_| {}))),
        11 => transfer(
            out,
            &message(code::VALUE, &|body| {
                body.composite(code::DISCHARGE, |fields| _ = fields.binary(&transaction).bool(flag(3)));
            }),
        ),
        12 => say(out, channel, code::DISPOSITION, |fields| {
            fields.bool(true).uint((number & 15).into()).uint((number >> 4).into()).bool(flag(0));
            match flag(5) {
                true => _ = fields.composite(code::TRANSACTIONAL_STATE, |state| outcome(state.binary(&transaction))),
                false => outcome(fields),
            }
        }),
        13 => say(out, channel, code::DETACH, |fields| _ = fields.uint(handle).bool(flag(0))),
        _ => say(out, channel, code::END + u64::from(flags == 0), |_| {}),
    }
    Ok(())
}

/// Another implementation reads all that the broker says. An attach repeats a part of the client's, unchecked.
fn check_frames(mut heard: &[u8]) {
    while let Some((start, _)) = heard.split_first_chunk() {
        let is_header = start == b"AMQP";
        let frame = heard.split_off(..if is_header { 8 } else { u32::from_be_bytes(*start) as usize }).unwrap();
        if !is_header && frame[5] == Layer::Amqp as u8 && u64::from(frame[10]) != code::ATTACH {
            serde_amqp::from_slice::<Performative>(&frame[8..]).unwrap();
        }
    }
}

fuzz_target!(|data: &[u8]| {
    let Some((&setting, script)) = data.split_first() else { return };
    let amqp_transformer =
        [AmqpTransformer::Native, AmqpTransformer::Raw, AmqpTransformer::Jms][usize::from(setting % 3)];
    let mut rig = Rig::new(Listener {
        protocol: Protocol::Amqp,
        amqp_transformer,
        amqp_producer_credit: 8,
        ..Listener::default()
    });
    let (mut script, mut out) = (Reader::new(script), Vec::new());
    match setting >> 5 {
        0 => {}
        1 => out.extend(SASL_HEADER),
        _ => {
            out.extend(AMQP_HEADER);
            say(&mut out, 0, code::OPEN, |fields| _ = fields.string("client").null().uint(512));
            say(&mut out, 0, code::BEGIN, |fields| _ = fields.null().uint(0).uint(3).uint(0));
        }
    }
    // Some steps are written ahead of the broker's answers.
    while let Some(&kind) = script.rest().first()
        && step(&mut script, &mut out).is_ok()
    {
        if kind & 16 == 0 {
            rig.send(&std::mem::take(&mut out));
        }
    }
    rig.send(&out);
    rig.hang_up();
    rig.send(&[]);
    check_frames(&rig.heard);
});
