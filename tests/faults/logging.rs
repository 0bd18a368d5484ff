//! The log of events, for programs to read.

use crate::common::{Home, Process};

#[test]
fn with_log_json_every_line_is_an_object_with_the_event_s_fields() {
    let home = Home::new();
    let mut process = Process::spawn(home.serve().args(["--log", "json", "--shards", "3"]));
    process.wait_for_line("\"ready\"");
    process.signal(libc::SIGTERM);
    let (_, log) = process.finish();
    let events: Vec<serde_json::Value> = log.iter().map(|line| serde_json::from_str(line).unwrap()).collect();
    let ready = events.iter().find(|event| event["message"] == "ready").unwrap();
    assert!(ready["shards"] == 3 && ready["level"] == "INFO" && ready["timestamp"].is_string(), "{ready}");
}
