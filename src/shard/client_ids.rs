//! The client ids that this shard keeps. One connection at a time holds each.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Answer, Event, Identity, RefusalKind, SHARED_CLIENT_ID, Shard, Ticket};

pub(super) struct Holder {
    pub client: Arc<Identity>,
    /// Each takes over once the one before it has let go, so that no work of the two can cross.
    heirs: VecDeque<(Arc<Identity>, Ticket)>,
}

impl Shard {
    pub(super) fn claim_client_id(&mut self, client: Arc<Identity>, may_steal: bool, ticket: Ticket) {
        if client.client_id == SHARED_CLIENT_ID {
            let text = format!("The client id {SHARED_CLIENT_ID} is kept for shared subscriptions");
            return self.out.answer(ticket, RefusalKind::ClientId.because(text).into());
        }
        let Some(holder) = self.client_ids.get_mut(&client.client_id) else {
            return self.grant_client_id(client, ticket, VecDeque::new());
        };
        // A connection id is only claimed, so with logins it counts for nothing in another user's hands.
        let is_stranger = self.config.logins.is_some() && holder.client.user != client.user;
        if is_stranger || (!may_steal && holder.client.connection_id != client.connection_id) {
            let (broker, id, address) = (&self.config.broker_name, &client.client_id, &holder.client.address);
            let text = format!("Broker: {broker} - Client: {id} already connected from {address}");
            return self.out.answer(ticket, RefusalKind::ClientId.because(text).into());
        }
        self.out.events.push((holder.client.key, Event::Evicted));
        holder.heirs.push_back((client, ticket));
    }

    /// A client id with a durable subscription or a memo is kept for the user that made it.
    pub(super) fn check_owner(&mut self, client: &Identity, ticket: Ticket) {
        let is_foreign = |owner: &Option<String>| owner.is_some() && *owner != client.user;
        let has_foreign =
            self.durables_of(&client.client_id).any(|(_, list)| is_foreign(&self.subscriptions[list].definition.owner));
        let answer = if has_foreign || self.memos.get(&client.client_id).is_some_and(|kept| is_foreign(&kept.owner)) {
            let text = format!("Client id {} has a durable subscription of another user", client.client_id);
            RefusalKind::ClientId.because(text).into()
        } else {
            Answer::Done
        };
        self.out.answer(ticket, answer);
    }

    fn grant_client_id(&mut self, client: Arc<Identity>, ticket: Ticket, heirs: VecDeque<(Arc<Identity>, Ticket)>) {
        self.out.answer(ticket, Answer::Done);
        if !heirs.is_empty() {
            self.out.events.push((client.key, Event::Evicted));
        }
        self.advise_connection(&client, true);
        self.client_ids.insert(client.client_id.clone(), Holder { client, heirs });
    }

    pub(super) fn release_client_id(&mut self, client: &Identity, ticket: Ticket) {
        let mut holder = self.client_ids.remove(&client.client_id).expect("only its holder releases a client id");
        self.advise_connection(client, false);
        self.start_memo_lifetime(&client.client_id);
        self.out.answer(ticket, Answer::Done);
        if let Some((heir, ticket)) = holder.heirs.pop_front() {
            self.grant_client_id(heir, ticket, holder.heirs);
        }
    }
}
