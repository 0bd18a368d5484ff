//! Who a connection's user is: decided at its login, and again after each reload.

use xxhash_rust::xxh3::xxh3_64;

use super::rights::Permit;
use super::{Connection, Context, Refusal, RefusalKind, Xid};
use crate::message::{Draft, Field, Message};
use crate::security::{Channel, Credentials, PasswordCheck, Principal, Verdict};
use crate::shard::Resend;

/// A socket that fails to log in more often is closed.
const FAILURES_MAX: u8 = 3;
/// Stands between an XID and its owner's mark.
const OWNED_XID: &[u8] = b"\0owner:";

#[derive(Default)]
pub(super) struct Admission {
    channel: Channel,
    credentials: Credentials,
    /// `None` while the broker has no logins.
    principal: Option<Principal>,
    /// Of the access rules that it was judged by.
    generation: u64,
    failure_count: u8,
}

impl Admission {
    pub fn user(&self) -> Option<&str> {
        self.principal.as_ref().map(|principal| principal.name.as_str()).or(self.credentials.user.as_deref())
    }

    pub fn is_proven(&self) -> bool {
        self.principal.is_some()
    }

    /// Sets one user's ids apart from the same ids in another's hands. Clients choose ids, and can see each other's.
    fn mark(&self) -> Option<[u8; 8]> {
        self.principal.as_ref().map(|principal| xxh3_64(principal.name.as_bytes()).to_be_bytes())
    }

    /// The XID under which this user's branch is kept.
    pub fn own_xid(&self, xid: &Xid) -> Xid {
        self.mark().map_or_else(|| xid.clone(), |mark| Xid([&xid.0, OWNED_XID, &mark].concat().into()))
    }

    /// A kept XID as its client knows it. `None` if it is another user's.
    pub fn visible_xid(&self, kept: &Xid) -> Option<Xid> {
        let (xid, suffix) = kept.split();
        self.mark().zip(suffix.strip_prefix(OWNED_XID)).is_none_or(|(own, mark)| own == mark).then_some(xid)
    }
}

impl Connection {
    /// The socket has completed a TLS handshake, in which the client showed a certificate with this subject, or none.
    pub fn handle_secured(&mut self, subject: Option<String>) {
        self.admission.channel = Channel::Tls(subject);
    }

    /// The console calls this before the login of a user whose password it has checked.
    pub fn vouch_for(&mut self, principal: Principal, is_unrestricted: bool) {
        self.admission.channel = Channel::Console { principal, is_unrestricted };
    }

    /// Returns the slow part of the judgement, if there is one.
    pub(super) fn judge(&mut self, credentials: Credentials, context: &Context) -> Option<PasswordCheck> {
        let logins = context.access.logins.as_ref();
        let verdict = logins.map(|logins| logins.judge(&credentials, &self.admission.channel));
        let Verdict { principal, check } = verdict.unwrap_or_default();
        self.admission.credentials = credentials;
        self.admit_as(principal, context);
        check
    }

    fn admit_as(&mut self, principal: Option<Principal>, context: &Context) {
        let is_restricted = !matches!(self.admission.channel, Channel::Console { is_unrestricted: true, .. });
        self.permit = principal
            .as_ref()
            .filter(|_| is_restricted)
            .and_then(|principal| context.access.grants(principal))
            .map(Permit::new)
            .map(Box::new);
        (self.admission.principal, self.admission.generation) = (principal, context.access.generation);
    }

    pub(super) fn refuse_login(&mut self, address: &str) -> Refusal {
        let Admission { credentials: Credentials { user, .. }, channel, failure_count, .. } = &mut *self.admission;
        let certificate = channel.subject();
        // The name stays out of the log, since a client may have mixed it up with its password.
        tracing::warn!(peer = %address, ?certificate, "refusing a login");
        *failure_count = failure_count.saturating_add(1);
        if *failure_count > FAILURES_MAX {
            self.disconnect = Some("it has failed to log in too often");
        }
        let user = user.as_deref().unwrap_or("null");
        RefusalKind::Login.because(match certificate {
            Some(subject) => {
                format!("Neither the certificate of [{subject}] nor user name [{user}] and password is valid.")
            }
            None => format!("User name [{user}] or password is invalid."),
        })
    }

    /// Applies reloaded users and rights. A connection that has moved may be ahead of its new core.
    #[inline]
    pub(super) fn review_admission(&mut self, context: &mut Context) {
        if self.admission.generation < context.access.generation && self.is_open() {
            self.judge_again(context);
        }
    }

    #[cold]
    fn judge_again(&mut self, context: &mut Context) {
        self.admission.generation = context.access.generation;
        let (Some(logins), Some(old)) = (&context.access.logins, &self.admission.principal) else { return };
        let Verdict { principal, check } = logins.judge(&self.admission.credentials, &self.admission.channel);
        match principal.filter(|new| new.name == old.name && (check.is_none() || new.hash == old.hash)) {
            Some(principal) => {
                self.admit_as(Some(principal), context);
                self.close_forbidden_consumers(context);
            }
            None => self.disconnect = Some("its login is no longer valid"),
        }
    }

    /// Writes into a message what only the broker can vouch for.
    #[inline]
    pub(super) fn stamp_sender(&self, message: Message, resend: Resend, context: &Context) -> Message {
        // The filter for resends goes by this field too, so nobody can make another user's message look like a copy.
        let mark = (resend != Resend::Never).then(|| self.admission.mark()).flatten();
        if mark.is_none() && !context.config.populate_user_id {
            return message;
        }
        let mut draft = Draft::copy_of(&message);
        if let Some(mark) = &mark {
            draft = draft.encoded(Field::Arrival, mark.as_slice());
        }
        if context.config.populate_user_id {
            draft = draft.user_id(self.admission.user());
            if message.property("JMSXUserID").is_some() {
                draft = draft.without_properties(&["JMSXUserID"]);
            }
        }
        draft.build()
    }
}
