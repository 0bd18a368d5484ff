//! The one place where rights are enforced, for every protocol.
//!
//! A connection of a broker without rights has no [`Permit`], and pays one branch for each command.

use std::sync::Arc;

use foldhash::HashMap;

use super::advisory_rights::tested_through;
use super::{Connection, ConsumerOptions, Context, Output, Refusal, RefusalKind};
use crate::message::{Destination, Message};
use crate::security::{Grants, Right};
use crate::shard::{ConsumerSpec, is_advisory, mark_unverified, origin_of};

/// The cache starts over at this size, as a client may use each name only once.
const CACHE_BYTES_MAX: usize = 256 << 10;
const CACHE_ENTRY_BYTES: usize = 64;

/// What one connection's user may do.
pub(super) struct Permit {
    pub grants: Arc<Grants>,
    /// The destinations that it may write to, and whether it may also create each.
    writable: HashMap<Destination, bool>,
    cached_bytes: usize,
}

impl Permit {
    pub fn new(grants: Grants) -> Self {
        Self { grants: Arc::new(grants), writable: HashMap::default(), cached_bytes: 0 }
    }

    #[inline]
    fn writability(&mut self, target: &Destination) -> Option<bool> {
        if let Some(&may_create) = self.writable.get(target) {
            return Some(may_create);
        }
        let may_create = self.grants.allow(Right::Write, target).then(|| self.grants.allow(Right::Admin, target))?;
        self.cached_bytes += CACHE_ENTRY_BYTES + target.name().len();
        if self.cached_bytes > CACHE_BYTES_MAX {
            self.writable.clear();
            self.cached_bytes = 0;
        }
        self.writable.insert(target.clone(), may_create);
        Some(may_create)
    }
}

/// Whether using a destination leaves the broker with none that it did not have.
fn needs_no_creating(name: &Destination, context: &Context) -> bool {
    if name.kind().is_temporary() {
        return !context.config.allow_temp_auto_creation_on_send || context.views.temporary(name).is_some();
    }
    context.views.exists(name) || is_advisory(name) || context.config.composites.iter().any(|rule| rule.source == *name)
}

impl Connection {
    #[cold]
    fn denial(&self, verb: &str, name: &Destination) -> Refusal {
        let user = self.client().user.as_deref().unwrap_or_default();
        RefusalKind::Rights.because(format!("User {user} is not authorized to {verb}: {name}"))
    }

    fn require(&self, right: Right, verb: &str, name: &Destination) -> Result<(), Refusal> {
        match &self.permit {
            Some(permit) if !permit.grants.allow(right, name) => Err(self.denial(verb, name)),
            _ => Ok(()),
        }
    }

    /// What the broker's own rules then forward a message to needs no right of the sender's.
    #[inline]
    pub(super) fn authorize_writing(&mut self, targets: &[Destination], context: &Context) -> Result<(), Refusal> {
        let Some(permit) = &mut self.permit else { return Ok(()) };
        for target in targets {
            match permit.writability(target) {
                None => return Err(self.denial("write to", target)),
                Some(false) if !needs_no_creating(target, context) => return Err(self.denial("create", target)),
                Some(_) => {}
            }
        }
        Ok(())
    }

    /// An operator's retry must not take a message where its sender could not have sent it.
    #[inline]
    pub(super) fn vet_origin(&mut self, message: Message, context: &Context) -> Message {
        let origin = self.permit.as_ref().and_then(|_| origin_of(&message));
        let is_closed = origin.is_some_and(|origin| self.authorize_writing(&[origin], context).is_err());
        if is_closed { mark_unverified(&message) } else { message }
    }

    /// A question to the broker, whose answer it sends on the asker's behalf.
    pub(super) fn authorize_asking(&mut self, request: &Message, context: &Context) -> Result<(), Refusal> {
        let parts = |name: Destination| name.parts().unwrap_or_else(|_| vec![name]);
        for topic in parts(request.destination().to_destination()) {
            self.require(Right::Write, "write to", &topic)?;
        }
        let reply_to = request.reply_to().map(|name| parts(name.to_destination()));
        self.authorize_writing(&reply_to.unwrap_or_default(), context)
    }

    fn require_reading(
        &self,
        source: &Destination,
        options: &ConsumerOptions,
        context: &Context,
    ) -> Result<(), Refusal> {
        self.require(Right::Read, "read from", source)?;
        let mut tested = options.selector.iter().flat_map(|_| tested_through(source, &context.config));
        tested.try_for_each(|name| self.require(Right::Read, "use a selector on the NoConsumer advisories of", &name))
    }

    pub(super) fn authorize_reading(
        &self,
        sources: &[Destination],
        options: &ConsumerOptions,
        context: &Context,
    ) -> Result<(), Refusal> {
        for source in sources.iter().filter(|_| self.permit.is_some()) {
            self.require_reading(source, options, context)?;
            let is_virtual = || context.config.virtual_topics.iter().any(|rule| rule.topic_feeding(source).is_some());
            if (!source.is_pattern() || is_virtual()) && !needs_no_creating(source, context) {
                self.require(Right::Admin, "create", source)?;
            }
        }
        Ok(())
    }

    pub(super) fn authorize_change(&self, name: &Destination, creates: bool, context: &Context) -> Result<(), Refusal> {
        match creates {
            true if context.views.exists(name) => Ok(()),
            true => self.require(Right::Admin, "create", name),
            false => self.require(Right::Admin, "remove", name),
        }
    }

    /// After a reload, ends the consumers that could not be opened now.
    pub(super) fn close_forbidden_consumers(&mut self, context: &mut Context) {
        let is_forbidden = |spec: &ConsumerSpec| {
            spec.sources.iter().any(|source| self.require_reading(source, &spec.options, context).is_err())
        };
        let forbidden = self.consumers.iter().filter(|(_, consumer)| is_forbidden(&consumer.spec));
        for (handle, id) in forbidden.map(|(handle, consumer)| (handle, consumer.spec.id)).collect::<Vec<_>>() {
            self.outputs.push(Output::ConsumerClosed(id));
            self.detach(handle, u64::MAX, context);
        }
    }
}
