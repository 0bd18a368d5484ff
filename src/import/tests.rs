//! Journals written by hand, for what a real ActiveMQ cannot be made to leave behind. `tests/swap` has the real ones.

use std::cell::Cell;
use std::fs;

use tempfile::TempDir;

use super::records::{Add, AddJob, MoveJob, Name, Remove, RemoveJobs};
use super::*;
use crate::message::schedule::REPEAT;
use crate::message::wire::Writer;
use crate::message::{Destination, Draft, Value, schema};
use crate::offline::Builder;
use crate::store::StoreOptions;
use crate::store::simulated_disk::SimulatedDisk;

fn queue() -> Name {
    Name { kind: 0, text: "q".into() }
}

fn frame(draft: Draft<'_>, version: u8) -> Vec<u8> {
    let (mut structure, mut frame) = (Vec::new(), Vec::new());
    schema::convert(&draft.encode(), schema::VERSION_NEWEST, version, &mut structure).unwrap();
    Writer(&mut frame).long_run(&structure);
    frame
}

fn draft() -> Draft<'static> {
    Draft::text(&Destination::queue("q"), "text")
}

fn record(kind: u8, body: impl prost::Message) -> Vec<u8> {
    [vec![kind], body.encode_length_delimited_to_vec()].concat()
}

fn add(id: &str) -> Vec<u8> {
    record(1, Add { transaction: None, destination: queue(), id: id.into(), message: frame(draft(), 12).into() })
}

fn ack(id: &str) -> Vec<u8> {
    record(2, Remove { transaction: None, destination: queue(), id: id.into(), subscription: None })
}

/// One batch for each record.
fn journal(records: &[Vec<u8>]) -> Vec<u8> {
    let mut file = Vec::new();
    for record in records {
        let mut batch = Vec::new();
        Writer(&mut batch).i32(record.len() as i32 + 5).u8(1).raw(record);
        let checksum = simd_adler32::adler32(&&batch[..]);
        Writer(&mut file).i32(28).u8(2).raw(b"WRITE BATCH").i32(batch.len() as i32).i64(checksum.into()).raw(&batch);
    }
    file
}

fn store(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, content)| fs::write(folder.path().join(name), content).unwrap());
    folder
}

/// The number of messages and the notes.
fn import(files: &[(&str, &[u8])]) -> Result<(u64, String)> {
    let folder = store(files);
    let source = Source::open(folder.path(), None)?;
    let steps = Cell::new(0);
    let step = || steps.set(steps.get() + 1);
    let survey = source.survey(&step)?;
    let options = StoreOptions { segment_bytes: 1 << 16, ..StoreOptions::default() };
    let counts = source.copy(&survey, Builder::new([SimulatedDisk::new(0)], options, 0)?, &step)?;
    assert_eq!(steps.get(), source.file_count() + survey.message_count(), "progress ends at 100%");
    Ok((counts.destinations.values().sum(), survey.notes.concat()))
}

#[test]
fn second_copies_and_acks_of_messages_that_are_gone_change_nothing() {
    let (first, later) = (journal(&[add("a"), add("b"), add("a")]), journal(&[ack("gone"), ack("b"), add("c")]));
    assert_eq!(import(&[("db-2.log", &first), ("db-10.log", &later)]).unwrap().0, 2);
}

#[test]
fn an_id_that_comes_again_after_its_ack_is_a_new_message_at_the_end() {
    let folder = store(&[("db-1.log", &journal(&[add("a"), add("b"), ack("a"), add("c"), add("a"), add("b")]))]);
    let survey = Source::open(folder.path(), None).unwrap().survey(&|| {}).unwrap();
    let ids = survey.contents.destinations[&queue()].messages().map(|(_, held)| held.id);
    assert!(ids.eq(["b", "c", "a"].map(stock::Id::of)));
}

#[test]
fn a_named_index_must_exist() {
    let folder = store(&[("db-1.log", b"")]);
    let source = Source::open(folder.path(), None).unwrap().with_index(Some(folder.path().join("typo")));
    assert!(matches!(source.survey(&|| {}), Err(ImportError::NoIndex(_))));
}

#[test]
fn a_last_write_cut_at_any_byte_is_left_out() {
    let (whole, kept_bytes) = (journal(&[add("a"), add("b")]), journal(&[add("a")]).len());
    for length in kept_bytes + 4..whole.len() {
        let (count, notes) = import(&[("db-1.log", &whole[..length])]).unwrap();
        assert!(count == 1 && notes.contains("cut short"), "{length}: {count}, {notes}");
    }
}

#[test]
fn damage_to_any_byte_of_an_earlier_batch_is_refused_by_file_and_offset() {
    let (whole, batch_bytes) = (journal(&[add("a"), add("b")]), journal(&[add("a")]).len());
    for position in 0..2 * batch_bytes {
        let mut damaged = whole.clone();
        damaged[position] ^= 0x10;
        let refusal = import(&[("db-1.log", &damaged), ("db-2.log", &whole)]).unwrap_err().to_string();
        let offset = position / batch_bytes * batch_bytes;
        assert!(refusal.contains(&format!("db-1.log\" is damaged at offset {offset}:")), "{position}: {refusal}");
    }
}

#[test]
fn zeros_in_the_middle_of_a_file_are_not_taken_for_its_end() {
    let file = [journal(&[add("a")]), vec![0; 512], journal(&[add("b")])].concat();
    assert!(matches!(import(&[("db-1.log", &file)]), Err(ImportError::Damaged { .. })));
}

#[test]
fn a_message_is_read_in_every_version_that_a_store_can_have() {
    for version in 1..=schema::VERSION_NEWEST {
        assert_eq!(structures::message(&frame(draft(), version).into()).unwrap().bytes(), draft().build().bytes());
    }
}

fn surveyed_jobs(records: &[Vec<u8>]) -> Result<Vec<(i64, Option<i64>)>> {
    let (messages, scheduler) = (store(&[("db-1.log", b"")]), store(&[("db-1.log", &journal(records))]));
    let source = Source::open(messages.path(), Some(scheduler.path()))?;
    let mut records = source.scheduler.as_ref().unwrap().records();
    let describe = |job: jobs::Job| {
        let (message, _) = records.read(job.place, |record| job.decode(record))?;
        Ok((job.due_ms, message.property(REPEAT).and_then(Value::to_integer)))
    };
    source.survey(&|| {})?.jobs.in_order().into_iter().map(describe).collect()
}

#[test]
fn a_job_keeps_its_latest_time_and_the_repeats_that_are_left() {
    let job = |id: &str, due_ms| {
        let message = frame(draft().property(REPEAT, Value::Long(9)), 11).into();
        record(11, AddJob { id: id.into(), repeat: 9, message, due_ms, ..AddJob::default() })
    };
    let moved = record(12, MoveJob { id: "a".into(), due_ms: 70, fired_count: 6 });
    let records = [job("a", 10), job("b", 20), job("c", 30), moved, record(14, RemoveJobs { from_ms: 0, to_ms: 20 })];
    assert_eq!(surveyed_jobs(&records).unwrap(), [(30, Some(9)), (70, Some(3))]);
}

#[test]
fn an_old_scheduler_store_is_refused_and_not_taken_for_an_empty_one() {
    assert!(matches!(surveyed_jobs(&[frame(draft(), 6)]), Err(ImportError::Outdated(_))));
}
