//! The journals' records: a type byte, then a Protocol Buffers message behind its length. Only the fields that an
//! import needs are named.

use bytes::Bytes;
use prost::Message;

use super::Fault;

pub enum Record {
    Add(Add),
    /// A new copy of a message, as when its redelivery count is stored.
    Update(Add),
    Remove(Remove),
    Prepare(Transaction),
    Commit(Transaction),
    Rollback(Transaction),
    RemoveDestination(Name),
    Subscription(Subscription),
    AddJob(AddJob),
    MoveJob(MoveJob),
    RemoveJob(RemoveJob),
    RemoveJobs(RemoveJobs),
    RemoveScheduler,
    /// KahaDB's own bookkeeping.
    Other,
}

impl Record {
    pub fn decode(mut bytes: Bytes) -> Result<Self, Fault> {
        let kind = *bytes.first().ok_or(Fault::Layout("a record is empty"))?;
        let body = bytes.split_off(1);
        Ok(match kind {
            1 => Self::Add(read(body)?),
            2 => Self::Remove(read(body)?),
            3 => Self::Prepare(read_only_field(body)?),
            4 => Self::Commit(read_only_field(body)?),
            5 => Self::Rollback(read_only_field(body)?),
            6 => Self::RemoveDestination(read_only_field(body)?),
            7 => Self::Subscription(read(body)?),
            10 => Self::Update(read_only_field(body)?),
            11 => Self::AddJob(read(body)?),
            12 => Self::MoveJob(read(body)?),
            13 => Self::RemoveJob(read(body)?),
            14 => Self::RemoveJobs(read(body)?),
            15 => Self::RemoveScheduler,
            0 | 8 | 9 | 16 => Self::Other,
            _ => return Err(Fault::Layout("a record has an unknown type")),
        })
    }
}

fn read<T: Message + Default>(body: Bytes) -> Result<T, Fault> {
    Ok(T::decode_length_delimited(body)?)
}

/// Reads a message whose first field is all that it holds.
fn read_only_field<T: Message + Default>(body: Bytes) -> Result<T, Fault> {
    Ok(T::decode(read::<Bytes>(body)?)?)
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Message)]
pub struct Name {
    /// 0 for a queue and 1 for a topic; the higher ones are temporary.
    #[prost(uint32, tag = 1)]
    pub kind: u32,
    #[prost(string, tag = 2)]
    pub text: String,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Message)]
pub struct Transaction {
    /// Left encoded, because KahaDB gives both of its fields the same number.
    #[prost(bytes = "vec", tag = 1)]
    pub local: Vec<u8>,
    #[prost(message, optional, tag = 2)]
    pub xa: Option<Xa>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Message)]
pub struct Xa {
    #[prost(int32, tag = 1)]
    pub format: i32,
    #[prost(bytes = "vec", tag = 2)]
    pub qualifier: Vec<u8>,
    #[prost(bytes = "vec", tag = 3)]
    pub global_id: Vec<u8>,
}

#[derive(Message)]
pub struct Add {
    #[prost(message, optional, tag = 1)]
    pub transaction: Option<Transaction>,
    #[prost(message, required, tag = 2)]
    pub destination: Name,
    #[prost(string, tag = 3)]
    pub id: String,
    #[prost(bytes = "bytes", tag = 4)]
    pub message: Bytes,
}

#[derive(Message)]
pub struct Remove {
    #[prost(message, optional, tag = 1)]
    pub transaction: Option<Transaction>,
    #[prost(message, required, tag = 2)]
    pub destination: Name,
    #[prost(string, tag = 3)]
    pub id: String,
    #[prost(string, optional, tag = 5)]
    pub subscription: Option<String>,
}

#[derive(Message)]
pub struct Subscription {
    #[prost(message, required, tag = 1)]
    pub destination: Name,
    #[prost(string, tag = 2)]
    pub key: String,
    #[prost(bool, tag = 3)]
    pub is_retroactive: bool,
    /// `None` removes the subscription.
    #[prost(bytes = "vec", optional, tag = 4)]
    pub info: Option<Vec<u8>>,
}

#[derive(Message)]
pub struct AddJob {
    #[prost(string, tag = 2)]
    pub id: String,
    #[prost(string, tag = 4)]
    pub cron: String,
    #[prost(int64, tag = 5)]
    pub delay_ms: i64,
    #[prost(int64, tag = 6)]
    pub period_ms: i64,
    #[prost(int32, tag = 7)]
    pub repeat: i32,
    #[prost(bytes = "bytes", tag = 8)]
    pub message: Bytes,
    #[prost(int64, tag = 9)]
    pub due_ms: i64,
}

#[derive(Message)]
pub struct MoveJob {
    #[prost(string, tag = 2)]
    pub id: String,
    #[prost(int64, tag = 4)]
    pub due_ms: i64,
    #[prost(int32, tag = 5)]
    pub fired_count: i32,
}

#[derive(Message)]
pub struct RemoveJob {
    #[prost(string, tag = 2)]
    pub id: String,
}

#[derive(Message)]
pub struct RemoveJobs {
    #[prost(int64, tag = 2)]
    pub from_ms: i64,
    #[prost(int64, tag = 3)]
    pub to_ms: i64,
}
