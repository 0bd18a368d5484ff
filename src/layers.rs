//! Holds the source to the map in `docs/architecture.md`.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

const MAP: &str = include_str!("../docs/architecture.md");
const STATE_MACHINES: [&str; 5] = ["store", "shard", "client", "protocol", "node"];

/// In the order of the map's table.
fn folders() -> Vec<&'static str> {
    MAP.lines().filter_map(|line| Some(line.strip_prefix("| `")?.split_once("/` |")?.0)).skip(1).collect()
}

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

#[track_caller]
fn forbid(path: &Path, pattern: &Regex, rule: &str) {
    if path.is_dir() {
        fs::read_dir(path).unwrap().for_each(|entry| forbid(&entry.unwrap().path(), pattern, rule));
    } else if path.extension().is_some_and(|extension| extension == "rs") && !path.ends_with("tests.rs") {
        let text = fs::read_to_string(path).unwrap();
        let code: String = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        assert_eq!(pattern.find(&code).map(|found| found.as_str()), None, "{}: {rule}", path.display());
    }
}

#[test]
fn the_map_lists_every_folder() {
    for path in fs::read_dir(source_folder()).unwrap().map(|entry| entry.unwrap().path()).filter(|it| it.is_dir()) {
        assert!(folders().iter().any(|folder| path.ends_with(folder)), "{} is not on the map", path.display());
    }
}

#[test]
fn each_folder_uses_only_those_above_it() {
    let folders = folders();
    for (index, folder) in folders[..folders.len() - 1].iter().enumerate() {
        let below = Regex::new(&format!(r"crate::(\{{[^;]*\b)?({})\b", folders[index + 1..].join("|"))).unwrap();
        forbid(&source_folder().join(folder), &below, "it uses a folder that the map lists later");
    }
}

#[test]
fn the_state_machines_have_no_socket_file_clock_or_thread() {
    let outside = Regex::new(r"\b(glommio|tokio|TcpStream|fs|thread)::|\b(Instant|SystemTime)\b").unwrap();
    STATE_MACHINES.iter().for_each(|folder| forbid(&source_folder().join(folder), &outside, "the simulator runs it"));
}
