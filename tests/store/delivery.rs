//! When a message may go to a consumer, and how it comes back after a crash.

use ringmq::store::{ListId, Put, Seq, StoreEvent, StoreOptions};

use crate::rig::{PERSISTENT, Rig, TRANSIENT, options};

fn may_deliver(rig: &mut Rig, list: ListId, seq: Seq) -> bool {
    rig.store.may_deliver(list, rig.store.entry(list, seq).unwrap())
}

fn await_deliverable(rig: &mut Rig, list: ListId, seq: Seq) {
    rig.events.clear();
    assert!(!may_deliver(rig, list, seq));
    rig.run_until(|rig| rig.events.contains(&StoreEvent::Deliverable(list)));
    assert!(may_deliver(rig, list, seq));
}

fn counts(rig: &Rig) -> Vec<u16> {
    rig.store.entries_from(rig.list("q"), 0).map(|entry| entry.redeliveries()).collect()
}

#[test]
fn what_may_have_been_delivered_stays_flagged_and_later_messages_are_not() {
    let (mut rig, list) = Rig::with_list(options());
    let seqs = rig.fill(&[list], 2, 10, PERSISTENT);
    await_deliverable(&mut rig, list, seqs[0]);
    rig.restart().unwrap();
    let list = rig.list("q");
    let later = rig.fill(&[list], 1, 10, PERSISTENT)[0];
    await_deliverable(&mut rig, list, later);
    rig.store.retract_mark(list);
    rig.sync();
    rig.restart().unwrap();
    assert_eq!(counts(&rig), [1, 1, 0]);
}

#[test]
fn exact_counts_survive_once_the_mark_is_retracted() {
    let (mut rig, list) = Rig::with_list(options());
    let seqs = rig.fill(&[list], 2, 10, PERSISTENT);
    await_deliverable(&mut rig, list, seqs[0]);
    rig.store.set_redeliveries(list, seqs[0], 3);
    rig.store.retract_mark(list);
    rig.settle();
    rig.restart().unwrap();
    assert_eq!(counts(&rig), [3, 0]);
}

#[test]
fn a_flowing_queue_waits_for_its_mark_only_once() {
    let (mut rig, list) = Rig::with_list(StoreOptions { segment_bytes: 1 << 20, ..options() });
    let first = rig.fill(&[list], 1, 10, PERSISTENT)[0];
    await_deliverable(&mut rig, list, first);
    for _ in 0..40 {
        let seqs = rig.fill(&[list], 1000, 10, PERSISTENT);
        assert!(seqs.iter().all(|&seq| may_deliver(&mut rig, list, seq)));
        rig.store.remove(list, &seqs);
        rig.sync();
    }
}

#[test]
fn only_a_hidden_persistent_message_waits_for_its_sync() {
    let (mut rig, list) = Rig::with_list(options());
    let first = rig.fill(&[list], 1, 10, PERSISTENT)[0];
    await_deliverable(&mut rig, list, first);
    let transient = rig.fill(&[list], 1, 10, Put { hidden_until_synced: true, ..TRANSIENT })[0];
    let hidden = rig.fill(&[list], 1, 10, Put { hidden_until_synced: true, ..PERSISTENT })[0];
    assert!(may_deliver(&mut rig, list, transient));
    await_deliverable(&mut rig, list, hidden);
}

#[test]
fn a_send_is_written_at_once_and_an_ack_waits_for_company() {
    let (mut rig, list) = Rig::with_list(options());
    rig.settle();
    let start_ms = rig.now_ms;
    assert!(rig.store.request_sync() <= rig.store.synced());
    let seqs = rig.fill(&[list], 1, 10, PERSISTENT);
    rig.turn();
    assert_eq!(rig.disk.in_flight(), 1);
    rig.sync();
    rig.store.remove(list, &seqs);
    assert_eq!((rig.turn(), rig.disk.in_flight()), (Some(start_ms + 5), 0));
}

#[test]
fn neighbours_are_loaded_in_one_read_and_stay_through_the_next_turn() {
    let (mut rig, list) = Rig::with_list(StoreOptions { cache_bytes: 0, ..options() });
    let seqs = rig.fill(&[list], 30, 1000, PERSISTENT);
    rig.settle();
    assert!(rig.store.message(seqs[0]).is_none());
    rig.store.load(list, &seqs);
    rig.store.load(list, &seqs[5..10]);
    rig.turn();
    assert_eq!(rig.disk.in_flight(), 1);
    rig.store.handle_completion(rig.disk.complete_one().unwrap());
    rig.turn();
    assert_eq!(rig.events.last(), Some(&StoreEvent::Loaded(list)));
    assert!(seqs.iter().all(|&seq| rig.store.message(seq).is_some()));
    rig.settle();
    assert_eq!(rig.store.usage().resident_bytes, 0);
}

#[test]
fn a_deleted_list_hears_nothing_more() {
    let (mut rig, list) = Rig::with_list(options());
    let seqs = rig.fill(&[list], 1, 10, PERSISTENT);
    assert!(!may_deliver(&mut rig, list, seqs[0]));
    rig.store.load(list, &seqs);
    rig.store.delete_list(list);
    assert_eq!(rig.create("successor"), list);
    rig.settle();
    assert!(rig.events.iter().all(|event| *event == StoreEvent::Synced), "{:?}", rig.events);
}
