//! Memos: a few bytes that a protocol leaves under a client id, for the next connection that has it.
//!
//! The shard that keeps the client id keeps its memo, as the descriptor of an empty list. When a memo's lifetime
//! is over, the client id's durable subscriptions go with it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::catalog::Descriptor;
use super::{Answer, Identity, Lapse, Notice, Progress, Request, Shard, Ticket};
use crate::store::ListId;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Memo {
    pub stored: Bytes,
    /// Lasts only until the broker stops.
    pub volatile: Bytes,
    /// How long it lasts without a connection. The count starts again with the broker.
    pub lifetime_s: Option<u32>,
}

/// What a client id has left behind.
#[derive(Debug, PartialEq, Eq)]
pub struct Remembered {
    pub memo: Option<Memo>,
    /// The names of its durable subscriptions.
    pub subscriptions: BTreeSet<String>,
}

impl Remembered {
    /// Adds what another shard knows.
    pub fn merge(&mut self, other: Self) {
        self.memo = self.memo.take().or(other.memo);
        self.subscriptions.extend(other.subscriptions);
    }
}

#[derive(Debug)]
pub enum MemoRequest {
    /// For every shard.
    Recall(Arc<Identity>, Ticket),
    /// For the client id's keeper.
    Keep(Arc<Identity>, Option<Memo>, Ticket),
    /// From the keeper: this client id's memo has run out.
    Expired(String),
}

pub(super) struct KeptMemo {
    list: ListId,
    memo: Memo,
    /// The user that wrote it, if the broker had logins then.
    pub owner: Option<String>,
}

impl Shard {
    pub(super) fn handle_memo(&mut self, request: MemoRequest) {
        match request {
            MemoRequest::Recall(client, ticket) => {
                let memo = self.memos.get(&client.client_id).map(|kept| kept.memo.clone());
                let subscriptions = self.durables_of(&client.client_id).map(|(name, _)| name.into()).collect();
                self.out.answer(ticket, Answer::Remembered(Box::new(Remembered { memo, subscriptions })));
            }
            MemoRequest::Keep(client, memo, ticket) => {
                // Even a memo that has not changed may still be on its way to the disk.
                let must_sync = match memo {
                    Some(memo) => {
                        self.keep_memo(&client, memo);
                        true
                    }
                    None => self.remove_memo(&client.client_id),
                };
                let progress = if must_sync { Progress::Synced } else { Progress::Applied };
                self.waiters.await_chores(progress, ticket, Answer::Done);
            }
            MemoRequest::Expired(client_id) => self.forget_client(&client_id),
        }
    }

    fn keep_memo(&mut self, client: &Identity, memo: Memo) {
        let (client_id, owner) = (&client.client_id, client.user.clone().filter(|_| self.config.logins.is_some()));
        let describe = |memo: &Memo, owner: &Option<String>| {
            Descriptor::Memo { client_id: client_id.clone(), memo: memo.clone(), owner: owner.clone() }.encode()
        };
        let descriptor = describe(&memo, &owner);
        let Some(kept) = self.memos.get_mut(client_id) else {
            let list = self.store.create_list(self.config.persistent.then_some(descriptor));
            return self.install_memo(list, client_id.clone(), memo, owner);
        };
        if self.config.persistent && describe(&kept.memo, &kept.owner) != descriptor {
            self.store.describe_list(kept.list, descriptor);
        }
        (kept.memo, kept.owner) = (memo, owner);
    }

    fn remove_memo(&mut self, client_id: &str) -> bool {
        self.lapses.set(Lapse::Memo(client_id.into()), None);
        self.memos.remove(client_id).map(|kept| self.store.delete_list(kept.list)).is_some()
    }

    pub(super) fn install_memo(&mut self, list: ListId, client_id: String, memo: Memo, owner: Option<String>) {
        self.memos.insert(client_id.clone(), KeptMemo { list, memo, owner });
        self.start_memo_lifetime(&client_id);
    }

    /// Comes whenever a connection lets its client id go.
    pub(super) fn start_memo_lifetime(&mut self, client_id: &str) {
        let Some(kept) = self.memos.get(client_id) else { return };
        let ends_ms = kept.memo.lifetime_s.map(|lifetime_s| self.now.after(Duration::from_secs(lifetime_s.into())));
        self.lapses.set(Lapse::Memo(client_id.into()), ends_ms);
    }

    pub(super) fn expire_memo(&mut self, client_id: &str) {
        if self.client_ids.contains_key(client_id) {
            return;
        }
        self.remove_memo(client_id);
        let request = || Request::Memo(Box::new(MemoRequest::Expired(client_id.into())));
        self.out.notices.extend((0..self.shard_count).map(|shard| Notice::Request(shard, request())));
    }
}
