//! Opens a connection under its client id, and closes it with everything that it owns.

use std::sync::Arc;

use super::replies::{Call, Sequel};
use super::{Connection, Context, Receipt, RefusalKind};
use crate::shard::{Identity, Request, Resend, keeper_of};
use crate::store::ShardSet;

pub struct Login {
    pub connection_id: String,
    pub client_id: Option<String>,
    pub user: Option<String>,
    pub address: String,
    /// Whether it displaces another connection that has its client id.
    pub may_steal: bool,
    /// Whether the client resends what a lost socket left unconfirmed.
    pub fails_over: bool,
    pub is_reconnect: bool,
}

pub(super) enum State {
    Anonymous,
    Claiming,
    Open,
    /// Waits for its own sends and commits to finish.
    Closing(Option<Receipt>),
    Releasing,
}

impl Connection {
    pub fn is_logged_in(&self) -> bool {
        matches!(self.state, State::Open | State::Closing(_) | State::Releasing)
    }

    /// Whether nothing of it is left on any shard, or on its way there.
    pub fn is_finished(&self) -> bool {
        matches!(self.state, State::Anonymous) && self.replies.is_empty()
    }

    pub fn log_in(&mut self, login: Login, receipt: Option<Receipt>, context: &mut Context) {
        if let Some(identity) = &self.identity {
            if identity.connection_id == login.connection_id {
                return self.confirm(receipt, context);
            }
            return self.refuse(
                receipt,
                RefusalKind::Illegal.because("This socket already carries a connection"),
                context,
            );
        }
        let Login { connection_id, client_id: Some(client_id), user, address, may_steal, .. } = login else {
            return self.refuse(receipt, RefusalKind::ClientId.because("No client id was given"), context);
        };
        self.resend = match (login.is_reconnect, login.fails_over) {
            (true, _) => Resend::Maybe,
            (false, true) => Resend::Later,
            (false, false) => Resend::Never,
        };
        let client = Arc::new(Identity { key: self.key, connection_id, client_id, user, address });
        (self.state, self.identity, self.is_stalled) = (State::Claiming, Some(client.clone()), true);

        let call = self.replies.begin(receipt);
        self.replies.set_sequel(call, Sequel::FinishLogin);
        let keeper = keeper_of(client.client_id.as_bytes(), context.shard_count);
        self.replies.ask(call, keeper, context, |ticket| Request::ClaimClientId { client, may_steal, ticket });
        self.seal(call, context);
    }

    pub(super) fn finish_login(&mut self, is_granted: bool) {
        if is_granted { (self.state, self.is_stalled) = (State::Open, false) } else { self.finish_close() }
    }

    /// The client closes in good order. `last_seen` is as for [`Self::close_consumer`].
    pub fn close(&mut self, last_seen: u64, receipt: Option<Receipt>, context: &mut Context) {
        if !matches!(self.state, State::Open) {
            return self.confirm(receipt, context);
        }
        self.abandon_transactions(context);
        self.close_endpoints(.., last_seen, context);
        (self.state, self.is_stalled) = (State::Closing(receipt), true);
    }

    /// The socket is gone, and the protocol calls this until [`Self::is_finished`]. Commands that a stall holds up
    /// are still run, but sends that wait for room were never confirmed, and are dropped.
    pub fn wind_up(&mut self, has_more_commands: bool, context: &mut Context) {
        if matches!(self.state, State::Open) && !has_more_commands {
            self.close(u64::MAX, None, context);
        }
        if matches!(self.state, State::Closing(_)) {
            self.lanes.stop_waiting();
        }
    }

    pub(super) fn advance_close(&mut self, context: &mut Context) {
        let State::Closing(receipt) = self.state else { return };
        if !self.replies.is_empty() || !self.lanes.is_empty() {
            return;
        }
        self.state = State::Releasing;
        if std::mem::take(&mut self.has_joined_xa) {
            ShardSet::all(context.shard_count)
                .iter()
                .for_each(|shard| self.replies.tell(shard, Request::AbandonXa(self.key), context));
        }
        let call = self.replies.begin(receipt);
        for name in std::mem::take(&mut self.temporaries) {
            self.replies.ask(call, name.home_shard(context.shard_count), context, |ticket| {
                Request::DeleteDestination(name, ticket)
            });
        }
        self.replies.await_sync(call, context);
        self.replies.set_sequel(call, Sequel::ReleaseClientId);
        self.seal(call, context);
    }

    /// Comes last, so that whoever takes the id next finds all of this connection's work done.
    pub(super) fn release_client_id(&mut self, call: Call, context: &mut Context) {
        let client = self.client().clone();
        self.replies.set_sequel(call, Sequel::FinishClose);
        let keeper = keeper_of(client.client_id.as_bytes(), context.shard_count);
        self.replies.ask(call, keeper, context, |ticket| Request::ReleaseClientId(client, ticket));
    }

    /// The socket may carry another connection next.
    pub(super) fn finish_close(&mut self) {
        (self.state, self.identity, self.is_stalled) = (State::Anonymous, None, false);
    }

    /// Closes the producers and consumers of one session.
    pub fn close_session(&mut self, session: i64, last_seen: u64, receipt: Option<Receipt>, context: &mut Context) {
        let id = |value| super::EndpointId { session, value };
        self.close_endpoints(id(i64::MIN)..=id(i64::MAX), last_seen, context);
        self.confirm_synced(receipt, context);
    }

    fn close_endpoints(
        &mut self,
        ids: impl std::ops::RangeBounds<super::EndpointId> + Clone,
        last_seen: u64,
        context: &mut Context,
    ) {
        self.temporary_watcher.take_if(|id| ids.contains(id));
        for handle in self.consumer_ids.range(ids.clone()).map(|(_, &handle)| handle).collect::<Vec<_>>() {
            self.detach(handle, last_seen, context);
        }
        for id in self.producers.range(ids).map(|(&id, _)| id).collect::<Vec<_>>() {
            self.remove_producer(id, None, context);
        }
    }

    /// Answers once the acks before it are on disk.
    pub(super) fn confirm_synced(&mut self, receipt: Option<Receipt>, context: &mut Context) {
        if receipt.is_some() {
            let call = self.replies.begin(receipt);
            self.replies.await_sync(call, context);
            self.seal(call, context);
        }
    }
}
