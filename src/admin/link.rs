//! Sends and receives for an operator, over a connection like any client's, so that routing, limits and rights apply.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::http::StatusCode;
use tokio::sync::mpsc::{self, UnboundedReceiver};

use super::access::Operator;
use super::accounts::Account;
use super::broker::Broker;
use super::failure::{Failure, Result};
use crate::client::{
    AckKind, Acknowledgement, Answer, Connection, ConsumerOptions, Context, DeliveryId, EndpointId, Login, Output,
    Receipt, RefusalKind, broker_id,
};
use crate::message::{Destination, Draft, IdSource, Message, Selector};
use crate::node::{Mail, Visit};
use crate::runtime::Handle;
use crate::shard::Delivery;

const ENDPOINT: EndpointId = EndpointId { session: 1, value: 1 };
const RECEIPT: Option<Receipt> = Some(Receipt::Command(0));

/// Dropping it closes the connection, and gives back a message that it has not acknowledged.
pub struct Link {
    cores: Arc<Handle>,
    core: usize,
    number: u64,
    ids: IdSource,
    outputs: UnboundedReceiver<Output>,
    unacknowledged: Option<DeliveryId>,
}

impl Link {
    /// Opens a connection on the core that has `destination`.
    async fn open(broker: &Broker, operator: &Operator, destination: &Destination) -> Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(1);
        let (cores, number) = (broker.cores.clone(), COUNT.fetch_add(1, Ordering::Relaxed));
        let (core, id) = (destination.home_shard(cores.core_count()), format!("{}-console-{number}", broker_id()));
        let (sender, outputs) = mpsc::unbounded_channel();
        cores.post(core, Mail::visit(number, Visit::Arrive(Box::new(move |output| _ = sender.send(output)))));
        let mut link = Self { cores, core, number, ids: IdSource::new(&id), outputs, unacknowledged: None };
        let login = Login {
            connection_id: id.clone(),
            client_id: Some(id),
            user: Some(operator.name.clone()),
            password: None,
            address: format!("http://{}", operator.address),
            protocol: "HTTP",
            may_steal: false,
            fails_over: false,
            is_reconnect: false,
        };
        let Account { principal, is_unrestricted, .. } = operator.account.clone();
        link.post(move |connection, _| connection.vouch_for(principal, is_unrestricted));
        link.call(|connection, context| connection.log_in(login, RECEIPT, context)).await?;
        Ok(link)
    }

    pub async fn producer(broker: &Broker, operator: &Operator, target: &Destination) -> Result<Self> {
        operator.permit(&format_args!("Send({target:?})"))?;
        Self::open(broker, operator, target).await
    }

    /// Returns the message's id, once the broker has confirmed the send.
    pub async fn send(&mut self, draft: Draft<'_>) -> Result<String> {
        let id = self.ids.next_id();
        let (id, bytes) = (id.to_string(), draft.id(id).encode());
        let message = Message::arrive(bytes, now_ms()).map_err(Failure::invalid)?;
        self.call(|connection, context| connection.send(ENDPOINT, message, None, RECEIPT, context)).await?;
        Ok(id)
    }

    /// The consumer has no prefetch, so it takes only the messages that are asked for.
    pub async fn subscribe(
        broker: &Broker,
        operator: &Operator,
        source: Destination,
        selector: Option<Selector>,
    ) -> Result<Self> {
        let mut link = Self::open(broker, operator, &source).await?;
        let options = ConsumerOptions { selector, ..ConsumerOptions::default() };
        link.call(|connection, context| connection.add_consumer(ENDPOINT, source, options, RECEIPT, context)).await?;
        Ok(link)
    }

    pub async fn receive(&mut self, timeout: Duration) -> Result<Option<Delivery>> {
        // What is in the queue already is looked through to its end, however long the disk takes.
        for timeout_ms in [0].into_iter().chain(Some(timeout.as_millis() as u64).filter(|&wait_ms| wait_ms > 0)) {
            self.post(move |connection, context| connection.pull(ENDPOINT, Some(timeout_ms), context.now));
            if let Output::Delivery { number, delivery, .. } = self.next_output().await? {
                self.unacknowledged = Some(DeliveryId { number, fingerprint: delivery.message.fingerprint() });
                return Ok(Some(delivery));
            }
        }
        Ok(None)
    }

    /// Consumes what has been received, and returns once that is on disk.
    pub async fn acknowledge(&mut self) -> Result<()> {
        let Some(last) = self.unacknowledged.take() else { return Ok(()) };
        let (consumer, kind) = (ENDPOINT, AckKind::Consumed);
        let ack = Acknowledgement { consumer, kind, first: None, last, count: None, transaction: None };
        self.call(|connection, context| connection.acknowledge(ack, RECEIPT, context)).await
    }

    fn post(&self, command: impl FnOnce(&mut Connection, &mut Context) + Send + 'static) {
        self.cores.post(self.core, Mail::visit(self.number, Visit::Command(Box::new(command))));
    }

    async fn call(&mut self, command: impl FnOnce(&mut Connection, &mut Context) + Send + 'static) -> Result<()> {
        self.post(command);
        self.next_output().await.map(drop)
    }

    async fn next_output(&mut self) -> Result<Output> {
        loop {
            match self.outputs.recv().await {
                Some(Output::Prefetch(..)) => {}
                Some(Output::Reply(_, Answer::Refused(refusal))) => {
                    let status = match refusal.kind {
                        RefusalKind::NoSpace => StatusCode::INSUFFICIENT_STORAGE,
                        RefusalKind::Rights => StatusCode::FORBIDDEN,
                        _ => StatusCode::BAD_REQUEST,
                    };
                    return Err(Failure::new(status, refusal));
                }
                None | Some(Output::ConsumerClosed(_)) => {
                    return Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "The broker closed the connection."));
                }
                Some(output) => return Ok(output),
            }
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.cores.post(self.core, Mail::visit(self.number, Visit::Leave));
    }
}

pub fn now_ms() -> u64 {
    chrono::Utc::now().timestamp_millis() as u64
}
