//! Makes a producer or a consumer of a link, after making its dynamic node or finding its durable subscription.

use super::answers::Step;
use super::channel;
use super::codec::{Attach, Encoder, SettleMode, Target, Terminus, code, say};
use super::deliver::Outlet;
use super::fault::{Condition, Fault};
use super::link::{HANDLE_MAX, LINKS_MAX, Link, LinkKey, Role};
use super::mapping::parse_address;
use super::receive::Inlet;
use super::{Amqp, Turn};
use crate::client::{Answer, ConsumerOptions};
use crate::message::{Destination, DestinationKind, Selector};

/// Of a client's end of the link, which the broker repeats, and of a link's name.
const ECHO_BYTES_MAX: usize = 32 << 10;

/// The broker's end, unless it is the coordinator or is yet to be found.
fn terminus_of(attach: &mut Attach) -> Option<&mut Terminus> {
    match &mut attach.target {
        _ if attach.is_receiver => attach.source.as_mut(),
        Target::Node(target) => Some(target),
        Target::Coordinator => None,
    }
}

impl Amqp {
    pub(super) fn attach(&mut self, number: u16, attach: Box<Attach>, turn: &mut Turn<'_>) -> Result<(), Fault> {
        let (channel, handle) = (channel::find(&mut self.channels, number)?, attach.handle);
        if channel.handles.contains_key(&handle) {
            return Err(Condition::HANDLE_IN_USE.because(format!("a link already has handle {handle}")));
        }
        if handle > HANDLE_MAX || self.handle_count == LINKS_MAX {
            return Err(Condition::RESOURCE_LIMIT.because(format!("a connection may have {LINKS_MAX} links")));
        }
        if attach.name.len() + attach.encoded_own_terminus.len() > ECHO_BYTES_MAX {
            let text = format!("a link's name and terminus are over the limit of {ECHO_BYTES_MAX} bytes");
            return Err(Condition::RESOURCE_LIMIT.because(text));
        }
        let (role, delivery_count) = match attach.is_receiver {
            true => (Role::Outlet(Outlet::default()), 0),
            false => (Role::Inlet(Inlet::new(matches!(attach.target, Target::Coordinator))), attach.delivery_count),
        };
        let key = self.links.insert(Link { channel: number, handle, delivery_count, credit: 0, node: None, role });
        channel.handles.insert(handle, Some(key));
        self.handle_count += 1;
        self.prepare_link(key, attach, turn);
        Ok(())
    }

    fn prepare_link(&mut self, key: LinkKey, mut attach: Box<Attach>, turn: &mut Turn<'_>) {
        if attach.is_receiver && attach.source.is_none() {
            let name = attach.name.clone();
            return turn.connection.find_subscription(name, self.await_step(Step::Prepare(key, attach)), turn.context);
        }
        let Some(terminus) = terminus_of(&mut attach).filter(|terminus| terminus.is_dynamic) else {
            return self.start_link(key, attach, turn);
        };
        self.serial += 1;
        let kind = if terminus.wants_topic { DestinationKind::TempTopic } else { DestinationKind::TempQueue };
        let node = Destination::new(kind, &format!("{}:{}", self.connection_id, self.serial));
        (terminus.address, terminus.durability) = (Some(node.to_string()), 0);
        turn.connection.create_destination(&node, self.await_step(Step::Prepare(key, attach)), turn.context);
        self.links[key].node = Some(node);
    }

    pub(super) fn finish_preparing(
        &mut self,
        key: LinkKey,
        mut attach: Box<Attach>,
        answer: Answer,
        turn: &mut Turn<'_>,
    ) {
        match answer {
            Answer::Refused(refusal) => {
                self.links[key].node = None;
                return self.finish_attach(key, &attach, Some((*refusal).into()), turn);
            }
            Answer::Subscription(definition) => {
                attach.source = Some(Terminus {
                    address: Some(definition.name.to_string()),
                    durability: 2,
                    copies: true,
                    selector: definition.selector.map(|selector| ("jms-selector".into(), selector.text().into())),
                    no_local: definition.no_local.then(|| "no-local".into()),
                    ..Terminus::default()
                })
            }
            _ => {}
        }
        self.start_link(key, attach, turn);
    }

    fn start_link(&mut self, key: LinkKey, mut attach: Box<Attach>, turn: &mut Turn<'_>) {
        match &mut self.links[key].role {
            Role::Outlet(outlet) => match read_source(&mut attach, outlet) {
                Ok((name, options)) => {
                    let receipt = self.await_step(Step::Attach(key, attach));
                    turn.connection.add_consumer(key.into(), name, options, receipt, turn.context)
                }
                Err(fault) => self.finish_attach(key, &attach, Some(fault), turn),
            },
            Role::Inlet(inlet) => {
                let address = terminus_of(&mut attach).and_then(|target| target.address.as_deref());
                match address.map(parse_address).transpose().map(|parsed| parsed.map(|(name, _)| name)) {
                    Ok(name) => {
                        inlet.destination = name.clone();
                        let receipt = self.await_step(Step::Attach(key, attach));
                        turn.connection.add_producer(key.into(), name, receipt, turn.context)
                    }
                    Err(cause) => self.finish_attach(key, &attach, Some(cause.into()), turn),
                }
            }
        }
    }

    /// A refusal is an attach without the broker's end, and then a detach that says why.
    pub(super) fn finish_attach(&mut self, key: LinkKey, attach: &Attach, fault: Option<Fault>, turn: &mut Turn<'_>) {
        let message_bytes_max = turn.wire.listener(turn.context).max_frame_size_bytes;
        let link = &mut self.links[key];
        say(&mut turn.wire.own_frames, link.channel, code::ATTACH, |fields| {
            fields.string(&attach.name).uint(link.handle).bool(!attach.is_receiver).ubyte(attach.sender_mode as u8);
            fields.ubyte((attach.is_receiver && attach.settles_second).into());
            if !attach.is_receiver {
                fields.encoded(&attach.encoded_own_terminus);
            }
            match &attach.source {
                _ if fault.is_some() => _ = fields.null(),
                Some(source) if attach.is_receiver => source.write_source(fields),
                _ => attach.target.write(fields),
            }
            if attach.is_receiver {
                fields.encoded(&attach.encoded_own_terminus);
            }
            fields.null().null().optional(attach.is_receiver.then_some(0), Encoder::uint);
            fields.optional((!attach.is_receiver).then_some(message_bytes_max), Encoder::ulong);
        });
        match (fault, &mut link.role) {
            (Some(fault), _) => self.force_detach(key, &fault, turn),
            (None, Role::Inlet(_)) => self.replenish(key, turn),
            (None, Role::Outlet(outlet)) => outlet.keeps_copies = !turn.connection.can_give_back(key.into()),
        }
    }
}

/// Works out the consumer that a source asks for, and leaves in the source only what is in effect.
fn read_source(attach: &mut Attach, outlet: &mut Outlet) -> Result<(Destination, ConsumerOptions), Fault> {
    let unknown = || Condition::NOT_FOUND.because(format!("No durable subscription is named {:?}", attach.name));
    let source = attach.source.as_mut().ok_or_else(unknown)?;
    let (name, query) = parse_address(source.address.as_deref().unwrap_or_default())?;
    let is_topic = name.kind().is_topic();
    if !is_topic {
        source.durability = 0;
    }
    let selector = source.selector.as_ref().map_or("", |(_, text)| text);
    let mut options = ConsumerOptions {
        selector: Selector::parse_optional(selector).map_err(|cause| Condition::INVALID_FIELD.because(cause))?,
        durable: (source.durability > 0).then(|| attach.name.clone()),
        is_browser: source.copies && !is_topic,
        no_local: source.no_local.is_some(),
        ..ConsumerOptions::default()
    };
    query.split('&').filter(|option| !option.is_empty()).try_for_each(|option| {
        read_option(option, &mut options).ok_or_else(|| {
            Condition::INVALID_FIELD.because(format!("The option {option:?} is unknown, or its value is not valid"))
        })
    })?;
    outlet.durable = options.durable.clone();
    outlet.default_outcome = source.default_outcome.clone();
    outlet.is_presettled = attach.sender_mode == SettleMode::Settled;
    Ok((name, options))
}

fn read_option(option: &str, options: &mut ConsumerOptions) -> Option<()> {
    let Some(option) = option.strip_prefix("consumer.") else { return Some(()) };
    let (name, value) = option.split_once('=')?;
    match name {
        "exclusive" => options.is_exclusive = value.parse().ok()?,
        "retroactive" => options.is_retroactive = value.parse().ok()?,
        "noLocal" => options.no_local = value.parse().ok()?,
        "priority" => options.priority = value.parse().ok()?,
        "maximumPendingMessageLimit" => options.pending_limit = value.parse().ok()?,
        // Link credit is the only window, and dispatch never blocks.
        "prefetchSize" | "dispatchAsync" => {}
        _ => return None,
    }
    Some(())
}
