//! What outlives a connection under its client id, for protocols whose clients resume without subscribing again.

use super::{Connection, Context, EndpointId, Memo, Receipt};
use crate::shard::{ConsumerKey, MemoRequest, Request, keeper_of};
use crate::store::ShardSet;

impl Connection {
    /// Answers with [`super::Answer::Remembered`].
    pub fn recall(&mut self, receipt: Option<Receipt>, context: &mut Context) {
        self.command(receipt, context, |this, context| {
            let (client, call) = (this.client().clone(), this.replies.begin(receipt));
            let request = |ticket| Request::Memo(Box::new(MemoRequest::Recall(client.clone(), ticket)));
            this.replies.ask_each(call, ShardSet::all(context.shard_count), context, request);
            this.seal(call, context);
            Ok(())
        });
    }

    /// Replaces or removes the client id's memo, and answers once that is on disk.
    pub fn keep_memo(&mut self, memo: Option<Memo>, receipt: Option<Receipt>, context: &mut Context) {
        self.command(receipt, context, |this, context| {
            let (client, call) = (this.client().clone(), this.replies.begin(receipt));
            let keeper = keeper_of(client.client_id.as_bytes(), context.shard_count);
            let request = |ticket| Request::Memo(Box::new(MemoRequest::Keep(client, memo, ticket)));
            this.replies.ask(call, keeper, context, request);
            this.seal(call, context);
            Ok(())
        });
    }

    /// Gives a topic's consumer what a new retroactive one would get.
    pub fn replay_history(&mut self, id: EndpointId, context: &mut Context) {
        let Some(&handle) = self.consumer_ids.get(&id) else { return };
        let key = ConsumerKey { connection: self.key, handle };
        for shard in self.consumers[handle].spec.shards(context.shard_count).iter() {
            self.replies.tell(shard, Request::ReplayHistory(key), context);
        }
    }

    /// Whether every send that has no reply yet will be taken, even if the socket is gone.
    pub fn is_sure_of_sends(&self) -> bool {
        self.lanes.is_empty() && !self.replies.has_refusal()
    }
}
