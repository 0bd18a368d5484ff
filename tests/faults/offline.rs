//! `ringmq store check` and `ringmq store repair`.

use std::{collections::BTreeMap, fs, path::PathBuf, process::Command};

use libc::SIGTERM;
use ringmq::{
    message::Destination,
    offline::{self, RECOVERED_QUEUE},
    protocol::openwire::peer::{Request, Subscription},
    store::{Snapshot, StoreOptions, disk::FileName, simulated_disk::SimulatedDisk},
};

use crate::{
    client::{Client, PRODUCER, draft},
    common::{Broker, Home, PROGRAM, Process},
    sample,
};

/// Whether the command succeeded, and all that it printed.
pub fn store(command: &str, home: &Home) -> (bool, String) {
    let output = Command::new(PROGRAM).args(["store", command]).arg(home.data()).output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn expect(command: &str, home: &Home, should_succeed: bool, text: &str) {
    let (has_succeeded, output) = store(command, home);
    assert!(has_succeeded == should_succeed && output.contains(text), "no {text:?} in {output}");
}

fn files(home: &Home) -> BTreeMap<PathBuf, Vec<u8>> {
    let shards = fs::read_dir(home.data()).unwrap().filter_map(|entry| fs::read_dir(entry.unwrap().path()).ok());
    shards.flatten().map(|entry| entry.unwrap().path()).map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

/// Changes a byte of the first segment that holds `text`, this far into it.
fn damage(home: &Home, text: &[u8], distance: usize) {
    let find = |(path, content): (PathBuf, Vec<u8>)| {
        let position = content.windows(text.len()).position(|window| window == text)?;
        (path.extension()? == "log").then_some((path, content, position))
    };
    let (path, mut content, position) = files(home).into_iter().find_map(find).unwrap();
    content[position + distance] ^= 1;
    fs::write(path, content).unwrap();
}

/// One shard with messages `m0.` onwards in `q`, one batch each.
fn with_messages(count: usize) -> (Home, Vec<String>) {
    let home = sample::home();
    let broker = home.start(1);
    let mut client = Client::connect(broker.address);
    let labels: Vec<_> = (0..count).map(|number| format!("m{number}.")).collect();
    labels.iter().for_each(|label| client.send(draft(&Destination::queue("q"), label, 1000)).unwrap());
    broker.stop(SIGTERM);
    (home, labels)
}

#[test]
fn a_check_shows_what_takes_the_space_and_changes_nothing() {
    let home = sample::format_1();
    let index = files(&home).into_keys().find(|path| path.extension().unwrap() == "index").unwrap();
    fs::remove_file(index).unwrap();
    let before = files(&home);
    for text in ["3  queue://orders", "4  subscription \"all\" of \"reader\"", "2  the scheduler", "is sound"] {
        expect("check", &home, true, text);
    }
    expect("repair", &home, true, "nothing was changed");
    assert!(files(&home) == before && !home.data().join("lock").exists());
}

#[test]
fn a_torn_tail_is_sound() {
    let (home, _) = with_messages(1);
    let path = home.data().join("shard-0/0000000001.log");
    let mut content = fs::read(&path).unwrap();
    let last_batch = content.chunks_mut(4096).rfind(|block| block.starts_with(b"RMQB")).unwrap();
    last_batch.fill(0);
    fs::write(path, content).unwrap();
    damage(&home, b"m0.", 100);
    expect("check", &home, true, "a write that a crash cut short");
}

#[test]
fn a_damaged_message_stops_the_broker_and_is_all_that_a_repair_loses() {
    let (home, mut labels) = with_messages(40);
    damage(&home, labels.remove(3).as_bytes(), 100);
    expect("check", &home, false, "shard-0/0000000001.log is damaged at offset");

    let mut broker = home.start(1);
    let mut client = Client::connect(broker.address);
    client.peer.tell(Request::OpenConsumer(Subscription::new(PRODUCER, &Destination::queue("q"))));
    client.flush().unwrap();
    let line = broker.process.wait_for_line("0000000001.log is damaged at offset");
    assert!(line.contains("shard-0") && line.contains("ringmq store repair"), "{line}");
    assert_eq!(broker.process.finish().0.code(), Some(1));
    let (status, log) = Process::spawn(home.serve().args(["--shards", "2"])).finish();
    assert!(!status.success() && log.last().unwrap().contains("ringmq store repair"), "{log:#?}");

    expect("repair", &home, true, "Lost: a message of queue://q, at shard-0/0000000001.log");
    assert!(home.data().join("damaged-1/shard-0-0000000001.log").exists());
    expect("check", &home, true, "39  queue://q");
    let broker = home.start(1);
    assert_eq!(Client::connect(broker.address).drain_labels("q"), labels);
}

#[test]
fn a_repair_keeps_the_messages_of_a_queue_whose_declaration_is_lost() {
    let (home, labels) = with_messages(5);
    damage(&home, b"\x01\x64\0\0\0\x01q", 6);
    expect("repair", &home, true, RECOVERED_QUEUE);
    let broker = home.start(1);
    assert_eq!(Client::connect(broker.address).drain_labels(RECOVERED_QUEUE), labels[1..]);
}

#[test]
fn a_repair_lists_the_messages_of_a_lost_segment() {
    let (home, labels) = with_messages(40);
    fs::remove_file(home.data().join("shard-0/0000000002.log")).unwrap();
    let (_, report) = store("repair", &home);
    let lost = report.matches("Lost: a message of queue://q").count();
    let broker = Broker::start(&mut home.serve());
    let kept = Client::connect(broker.address).drain_labels("q");
    assert!(lost > 0 && kept.len() + lost == labels.len(), "{report}");
}

#[test]
fn any_changed_byte_is_found_and_any_damage_can_be_repaired() {
    let mut disks = sample::write();
    let mut random = fastrand::Rng::with_seed(1);
    for shard in 0..disks.len() {
        let batch_starts = |(name, content): (FileName, &[u8])| {
            let is_own =
                |block: &[u8]| matches!(name, FileName::Segment(number) if block[24..32] == number.to_le_bytes());
            let blocks =
                content.chunks(4096).enumerate().filter(|(_, block)| block.starts_with(b"RMQB") && is_own(block));
            blocks.map(|(block, _)| (name, block as u64 * 4096)).collect::<Vec<_>>()
        };
        let mut batches: Vec<_> = disks[shard].files().flat_map(batch_starts).collect();
        // Nothing follows the last batch, so damage there passes for a torn write. It is empty.
        batches.pop();
        for (file, start) in batches {
            for offset in [0, 4, 16, 40, 95, 96, 97, 96 + random.u64(..200), 96 + random.u64(..2000)] {
                disks[shard].flip_bit(file, start + offset);
                let snapshots = Snapshot::salvage(&mut disks, drop).unwrap();
                let is_found = snapshots[shard].findings.damage.iter().any(|damage| damage.file == file);
                let is_padding = offset > 95 && content_is_padding(&disks[shard], file, start, offset);
                assert!(is_found || is_padding, "{file} at {start} + {offset}");
                let mut new = [SimulatedDisk::new(0), SimulatedDisk::new(1)];
                let options = StoreOptions { segment_bytes: 16 << 10, ..StoreOptions::default() };
                offline::copy(snapshots, &mut disks, &mut new, options).unwrap();
                assert!(Snapshot::salvage(&mut new, drop).unwrap().iter().all(|new| new.findings.damage.is_empty()));
                disks[shard].flip_bit(file, start + offset);
            }
        }
    }
}

fn content_is_padding(disk: &SimulatedDisk, file: FileName, start: u64, offset: u64) -> bool {
    let header = &disk.files().find(|(name, _)| *name == file).unwrap().1[start as usize..];
    let field = |at: usize| u64::from_le_bytes(header[at..at + 8].try_into().unwrap());
    offset >= 96 + field(72) + field(80)
}

#[test]
fn changed_padding_is_found_and_costs_no_message() {
    let (home, _) = with_messages(5);
    damage(&home, b"m2.", 3000);
    expect("check", &home, false, "padding");
    expect("repair", &home, true, "dropped: 0");
}

#[test]
fn a_directory_that_is_in_use_or_is_none_is_refused_in_one_sentence() {
    let (running, empty) = (Home::new(), Home::new());
    let _broker = running.start(1);
    for command in ["check", "repair"] {
        for (home, text) in [(&running, "is in use by a running ringmq"), (&empty, "is not a ringmq data directory")] {
            let (has_succeeded, output) = store(command, home);
            assert!(!has_succeeded && output.contains(text) && output.lines().count() == 1, "{output}");
        }
    }
}
