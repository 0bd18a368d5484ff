//! What outlives a connection under its client id, for protocols whose clients resume without subscribing again.

use super::lanes::{LaneKey, Task, Work};
use super::replies::{Call, Sequel};
use super::{Connection, Context, EndpointId, Memo, Receipt};
use crate::message::Message;
use crate::shard::{ConsumerKey, MemoRequest, Progress, Request, Resend, keeper_of};
use crate::store::ShardSet;

/// A connection numbers its memos from 1. These are the highest numbers at each step of their way.
#[derive(Default)]
pub(super) struct MemoNumbers {
    given: u64,
    passed_on: u64,
    pub stored: u64,
}

/// See [`Connection::send_once`].
#[derive(Clone, Copy)]
pub enum Attempt {
    First,
    Repeat,
}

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

    /// Replaces or removes the client id's memo, and answers once that is on disk. The acks before it get there first.
    pub fn keep_memo(&mut self, memo: Option<Memo>, receipt: Option<Receipt>, context: &mut Context) {
        self.command(receipt, context, |this, context| {
            this.memos.given += 1;
            this.replies.count_bytes(memo.as_ref().map_or(0, |memo| memo.stored.len() + memo.volatile.len()));
            let call = this.replies.begin(receipt);
            this.replies.await_acks(call, context);
            this.replies.set_sequel(call, Sequel::PassMemoOn(this.memos.given, Box::new(memo)));
            this.seal(call, context);
            Ok(())
        });
    }

    /// A memo that a later one has overtaken only waits for that one.
    pub(super) fn pass_memo_on(&mut self, call: Call, number: u64, memo: Option<Memo>, context: &mut Context) {
        let (client, is_latest) = (self.client().clone(), number > self.memos.passed_on);
        self.memos.passed_on = self.memos.passed_on.max(number);
        self.replies.set_sequel(call, Sequel::NoteMemoStored(number));
        let keeper = keeper_of(client.client_id.as_bytes(), context.shard_count);
        self.replies.ask(call, keeper, context, |ticket| match is_latest {
            true => Request::Memo(Box::new(MemoRequest::Keep(client, memo, ticket))),
            false => Request::Fence(Progress::Synced, ticket),
        });
    }

    /// Sends a message that is taken only once, however often it is repeated with the same id, also after a crash.
    /// The caller must put that id into its next memo: a first attempt waits until that memo is stored.
    pub fn send_once(
        &mut self,
        producer: EndpointId,
        message: Message,
        attempt: Attempt,
        receipt: Option<Receipt>,
        context: &mut Context,
    ) {
        let (resend, after_memo) = match attempt {
            Attempt::First => (Resend::Later, self.memos.given + 1),
            Attempt::Repeat => (Resend::Maybe, 0),
        };
        self.command(receipt, context, |this, context| {
            if let Some(sends) = this.sends_for(message, resend, receipt, context)? {
                let work = Work { task: Task::Send, sends, receipt, after_memo };
                this.submit(LaneKey::Producer(producer), work, context);
            }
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
}
