//! Opens a connection under its client id, and closes it with everything that it owns.

use std::sync::Arc;

use super::replies::{Call, Sequel};
use super::{Answer, Connection, Context, Receipt, RefusalKind, Secret};
use crate::security::Credentials;
use crate::shard::{Identity, Request, Resend, keeper_of};
use crate::store::ShardSet;

pub struct Login {
    pub connection_id: String,
    pub client_id: Option<String>,
    /// A TLS client's certificate counts as well. The connection has it from its socket.
    pub user: Option<String>,
    pub password: Option<Secret>,
    pub address: String,
    /// As the console shows it.
    pub protocol: &'static str,
    /// Whether it displaces another connection that has its client id.
    pub may_steal: bool,
    /// Whether the client resends what a lost socket left unconfirmed.
    pub fails_over: bool,
    pub is_reconnect: bool,
}

pub(super) enum State {
    Anonymous,
    /// Goes through the steps of a login: the password, the client id's owner, and the claim on it.
    Opening {
        may_steal: bool,
    },
    Open,
    /// Waits for its own sends and commits to finish.
    Closing(Option<Receipt>),
    Releasing,
}

impl Connection {
    #[inline]
    pub(super) fn is_open(&self) -> bool {
        matches!(self.state, State::Open)
    }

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
        let Login { connection_id, client_id: Some(client_id), user, password, address, may_steal, .. } = login else {
            return self.refuse(receipt, RefusalKind::ClientId.because("No client id was given"), context);
        };
        self.resend = match (login.is_reconnect, login.fails_over) {
            (true, _) => Resend::Maybe,
            (false, true) => Resend::Later,
            (false, false) => Resend::Never,
        };
        let check = self.judge(Credentials { user, password }, context);
        let user = self.admission.user().map(String::from);
        let client =
            Arc::new(Identity { key: self.key, connection_id, client_id, user, address, protocol: login.protocol });
        (self.state, self.identity, self.is_stalled) = (State::Opening { may_steal }, Some(client), true);

        let call = self.replies.begin(receipt);
        self.replies.set_sequel(call, Sequel::CheckOwner);
        if let Some(check) = check {
            self.replies.check_password(call, check, context);
        }
        self.seal(call, context);
    }

    /// Says only whether the user and password would do, for a protocol that asks before it has a client id.
    pub fn check_login(&mut self, login: &Login, receipt: Option<Receipt>, context: &mut Context) {
        let check = self.judge(Credentials { user: login.user.clone(), password: login.password.clone() }, context);
        let call = self.replies.begin(receipt);
        self.replies.set_sequel(call, Sequel::FinishCheck(login.address.clone()));
        if let Some(check) = check {
            self.replies.check_password(call, check, context);
        }
        self.seal(call, context);
    }

    pub(super) fn finish_check(&mut self, call: Call, address: &str, context: &Context) {
        let is_valid = match self.replies.answer(call) {
            Answer::Refused(_) => return,
            answer => context.access.logins.is_none() || (*answer == Answer::Done && self.admission.is_proven()),
        };
        if !is_valid {
            let refusal = self.refuse_login(address);
            self.replies.set_answer(call, refusal.into());
        }
    }

    /// Follows the check of the password, whose outcome is the call's answer so far.
    pub(super) fn check_owner(&mut self, call: Call, context: &mut Context) {
        let client = self.client().clone();
        match self.replies.answer(call) {
            Answer::Refused(_) => self.finish_close(),
            _ if context.access.logins.is_none() => self.claim_client_id(call, context),
            Answer::Done if self.admission.is_proven() => {
                self.replies.set_sequel(call, Sequel::ClaimClientId);
                let shards = ShardSet::all(context.shard_count);
                self.replies.ask_each(call, shards, context, |ticket| Request::CheckOwner(client.clone(), ticket));
            }
            _ => {
                let refusal = self.refuse_login(&client.address);
                self.replies.set_answer(call, refusal.into());
                self.finish_close();
            }
        }
    }

    pub(super) fn claim_client_id(&mut self, call: Call, context: &mut Context) {
        let (&State::Opening { may_steal }, Answer::Done) = (&self.state, self.replies.answer(call)) else {
            return self.finish_close();
        };
        let client = self.client().clone();
        self.replies.set_sequel(call, Sequel::FinishLogin);
        let keeper = keeper_of(client.client_id.as_bytes(), context.shard_count);
        self.replies.ask(call, keeper, context, |ticket| Request::ClaimClientId { client, may_steal, ticket });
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
        self.adopted_xids.clear();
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
    pub fn confirm_synced(&mut self, receipt: Option<Receipt>, context: &mut Context) {
        if receipt.is_some() {
            let call = self.replies.begin(receipt);
            self.replies.await_sync(call, context);
            self.seal(call, context);
        }
    }
}
