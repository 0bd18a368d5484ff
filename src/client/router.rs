//! Turns a message into one copy for each destination that is to get it.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::Views;
use crate::config::Config;
use crate::message::{Destination, Draft, Field, Message, NameError};
use crate::shard::{Send, SendKind};

/// The cache of parsed names starts over when it holds this much, as clients may use each name only once.
const CACHE_BYTES_MAX: usize = 8 << 20;
const CACHE_ENTRY_BYTES: usize = 160;

pub type Sends = SmallVec<[Send; 1]>;

pub struct Router {
    config: Arc<Config>,
    /// By the encoded destination field.
    addresses: HashMap<Box<[u8]>, Address>,
    cached_bytes: usize,
}

#[derive(Clone)]
pub(super) enum Address {
    /// One destination that no rule applies to.
    Direct(Destination),
    Routed(Arc<[Destination]>),
}

impl Address {
    #[inline]
    pub fn parts(&self) -> &[Destination] {
        match self {
            Self::Direct(destination) => std::slice::from_ref(destination),
            Self::Routed(parts) => parts,
        }
    }
}

impl Router {
    pub(super) fn new(config: Arc<Config>) -> Self {
        Self { config, addresses: HashMap::default(), cached_bytes: 0 }
    }

    #[inline]
    pub(super) fn address(&mut self, message: &Message) -> Result<Address, NameError> {
        let field = message.field(Field::Destination);
        if let Some(address) = self.addresses.get(field) {
            return Ok(address.clone());
        }
        let spelled = message.destination().to_destination();
        let parts = spelled.parts()?;
        self.cached_bytes += 2 * field.len() + CACHE_ENTRY_BYTES * parts.len();
        if self.cached_bytes > CACHE_BYTES_MAX {
            self.addresses.clear();
            self.cached_bytes = 0;
        }
        let address = if parts == [spelled.clone()] && !self.has_rule(&spelled) {
            Address::Direct(spelled)
        } else {
            Address::Routed(parts.into())
        };
        self.addresses.insert(field.into(), address.clone());
        Ok(address)
    }

    fn has_rule(&self, destination: &Destination) -> bool {
        self.config.composites.iter().any(|rule| rule.source.matches(destination))
            || self.config.virtual_topics.iter().any(|rule| rule.source.matches(destination))
            || self.config.mirrored_queues.as_ref().is_some_and(|rule| rule.mirror_of(destination).is_some())
    }

    pub fn route(&mut self, message: Message, views: &Views) -> Result<Sends, NameError> {
        let address = self.address(&message)?;
        Ok(self.route_to(address, message, views))
    }

    #[inline]
    pub(super) fn route_to(&self, address: Address, message: Message, views: &Views) -> Sends {
        let parts = match address {
            Address::Direct(target) => return Sends::from_buf([Send::new(target, message, SendKind::Plain)]),
            Address::Routed(parts) => parts,
        };
        let mut walk = Walk {
            config: &self.config,
            views,
            message: &message,
            path: Vec::new(),
            seen: HashSet::default(),
            targets: Vec::new(),
        };
        parts.iter().for_each(|part| walk.visit(part, SendKind::Plain));
        let spelled = message.destination().to_destination();
        let copy_for = |target: &Destination| {
            if *target == spelled { message.clone() } else { Draft::forward(&message, target).build() }
        };
        walk.targets.into_iter().map(|(target, kind)| Send::new(target.clone(), copy_for(&target), kind)).collect()
    }
}

/// Follows the rules from one message's destinations. Each destination gets one copy, however many routes lead to it.
struct Walk<'a> {
    config: &'a Config,
    views: &'a Views,
    message: &'a Message,
    /// The composites being followed.
    path: Vec<Destination>,
    seen: HashSet<Destination>,
    targets: Vec<(Destination, SendKind)>,
}

impl Walk<'_> {
    fn visit(&mut self, destination: &Destination, kind: SendKind) {
        let mut keeps = true;
        // A route that comes back to a composite ends there, so a loop loses nothing.
        if !self.path.contains(destination) {
            self.path.push(destination.clone());
            for rule in self.config.composites.iter().filter(|rule| rule.source.matches(destination)) {
                let message = self.message;
                let forwards =
                    rule.forward_to.iter().filter(|to| to.selector.as_ref().is_none_or(|it| it.matches(message)));
                keeps &= rule.keeps(forwards.map(|to| self.visit(&to.destination, SendKind::Plain)).count() > 0);
            }
            self.path.pop();
        }
        if !keeps || !self.seen.insert(destination.clone()) {
            return;
        }
        self.targets.push((destination.clone(), kind));
        if destination.kind().is_topic() {
            self.views.virtual_queues(destination).iter().for_each(|(queue, kind)| self.visit(queue, *kind));
        } else if let Some(mirror) = self.config.mirrored_queues.as_ref().and_then(|rule| rule.mirror_of(destination)) {
            self.visit(&mirror, SendKind::Plain);
        }
    }
}
