//! Producers, and the sends that they make.

use std::sync::Arc;

use super::lanes::{LaneKey, Task, Work};
use super::prepare::Prepared;
use super::{Connection, Context, EndpointId, Errand, Receipt, Refusal, RefusalKind, Sends, TransactionId};
use crate::message::{Destination, Message};
use crate::shard::{ProducerSpec, Request, Resend};
use crate::store::ShardSet;

/// An anonymous producer, which names a destination with each send, needs no record.
pub(super) struct Producer {
    spec: Arc<ProducerSpec>,
    parts: Vec<Destination>,
}

impl Connection {
    /// `name` may be a comma list.
    pub fn add_producer(
        &mut self,
        id: EndpointId,
        name: Option<Destination>,
        receipt: Option<Receipt>,
        context: &mut Context,
    ) {
        self.command(receipt, context, |this, context| {
            let name = name.filter(|_| !this.producers.contains_key(&id));
            let parts = name
                .as_ref()
                .map(Destination::parts)
                .transpose()
                .map_err(|error| RefusalKind::Destination.because(error))?;
            this.authorize_writing(parts.as_deref().unwrap_or_default(), context)?;
            let call = this.replies.begin(receipt);
            if let Some((name, parts)) = name.zip(parts) {
                let spec = Arc::new(ProducerSpec { client: this.client().clone(), id, name });
                for part in &parts {
                    let request = |ticket| Request::AddProducer(part.clone(), spec.clone(), ticket);
                    this.replies.ask(call, part.home_shard(context.shard_count), context, request);
                }
                this.producers.insert(id, Producer { spec, parts });
            }
            this.seal(call, context);
            Ok(())
        });
    }

    pub fn remove_producer(&mut self, id: EndpointId, receipt: Option<Receipt>, context: &mut Context) {
        if let Some(Producer { spec, parts }) = self.producers.remove(&id) {
            for part in parts {
                self.replies.tell(
                    part.home_shard(context.shard_count),
                    Request::RemoveProducer(part, spec.clone()),
                    context,
                );
            }
        }
        self.confirm(receipt, context);
    }

    /// One producer's sends keep their order, and only they wait if one of them must.
    #[inline]
    pub fn send(
        &mut self,
        producer: EndpointId,
        message: Message,
        transaction: Option<&TransactionId>,
        receipt: Option<Receipt>,
        context: &mut Context,
    ) {
        self.command(receipt, context, |this, context| {
            if let Err(refusal) = this.try_send(producer, message, transaction, receipt, context) {
                this.refuse_send(transaction, receipt, refusal, context);
            }
            Ok(())
        });
    }

    /// A client that did not wait for this send may commit without knowing, so its transaction fails too.
    pub fn refuse_send(
        &mut self,
        transaction: Option<&TransactionId>,
        receipt: Option<Receipt>,
        refusal: Refusal,
        context: &mut Context,
    ) {
        if let (Some(transaction), None | Some(Receipt::Window { .. })) = (transaction, receipt) {
            self.fail_transaction(transaction, &refusal);
        }
        self.refuse(receipt, refusal, context);
    }

    #[inline]
    fn try_send(
        &mut self,
        producer: EndpointId,
        message: Message,
        transaction: Option<&TransactionId>,
        receipt: Option<Receipt>,
        context: &mut Context,
    ) -> Result<(), Refusal> {
        let Some(sends) = self.sends_for(message, self.resend, receipt, context)? else { return Ok(()) };
        match transaction {
            Some(transaction) => {
                self.add_to_transaction(transaction, sends, context)?;
                self.confirm(receipt, context);
            }
            None => {
                let work = Work { task: Task::Send, sends, receipt, after_memo: 0 };
                self.submit(LaneKey::Producer(producer), work, context)
            }
        }
        Ok(())
    }

    /// A message's copies. One that is a request to the broker has none, and is answered here.
    #[inline]
    pub(super) fn sends_for(
        &mut self,
        message: Message,
        resend: Resend,
        receipt: Option<Receipt>,
        context: &mut Context,
    ) -> Result<Option<Sends>, Refusal> {
        let mut sends = match self.prepare(message, resend, context)? {
            Prepared::Sends(sends) => sends,
            Prepared::Statistics(request) => {
                context.errands.push(Errand::Statistics(request));
                self.confirm(receipt, context);
                return Ok(None);
            }
            Prepared::Jobs(command) => {
                let (call, command) = (self.replies.begin(receipt), Arc::new(command));
                let shards = ShardSet::all(context.shard_count);
                self.replies.ask_each(call, shards, context, |ticket| Request::ManageJobs(command.clone(), ticket));
                self.seal(call, context);
                return Ok(None);
            }
        };
        for send in &mut sends {
            self.check_exists(&send.target, context)?;
            // A client resends only what it awaited a reply for, and the whole of an open transaction.
            let may_come_again = send.is_persistent() || receipt.is_some();
            send.resend = if may_come_again { resend } else { Resend::Never };
        }
        Ok(Some(sends))
    }
}
