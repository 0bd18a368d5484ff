//! `ringmq config`, through the real binary.

use std::{fs, process::Command};

const ACTIVEMQ_XML: &str = r#"<beans xmlns="http://www.springframework.org/schema/beans">
  <broker xmlns="http://activemq.apache.org/schema/core" brokerName="orders">
    <transportConnectors><transportConnector name="openwire" uri="tcp://127.0.0.1:0"/></transportConnectors>
  </broker>
</beans>"#;

/// Whether the command succeeded, its output, and its errors.
fn run(command: &str, content: &str) -> (bool, String, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), content).unwrap();
    let mut program = Command::new(env!("CARGO_BIN_EXE_ringmq"));
    let output = program.args(["config", command, "file"]).current_dir(&folder).output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_converted_activemq_xml_passes_the_check() {
    let (is_converted, toml, errors) = run("convert", ACTIVEMQ_XML);
    assert!(is_converted && toml.contains("broker_name = \"orders\""), "{toml}{errors}");
    for content in [ACTIVEMQ_XML, &toml] {
        assert_eq!(run("check", content), (true, "file is valid\n".into(), String::new()));
    }
}

#[test]
fn every_problem_is_listed_with_its_line_and_nothing_is_converted() {
    for command in ["check", "convert"] {
        let (is_valid, output, errors) = run(command, "brokr_name = 'a'\n\npersistent = 3\n");
        assert!(!is_valid && output.is_empty());
        let places: Vec<_> = errors.lines().map(|line| line.split(' ').next().unwrap()).collect();
        assert_eq!(places, ["file:1:", "file:3:"], "{errors}");
    }
}

#[test]
fn notes_are_listed_beside_the_problems() {
    let (is_valid, _, errors) =
        run("check", "<broker useJmx='true'>\n<plugins><discardingDLQBroker/></plugins></broker>");
    let [_, note, problem] = errors.lines().collect::<Vec<_>>()[..] else { panic!("{errors}") };
    assert!(!is_valid && note.starts_with("note: file:1: ") && problem.starts_with("file:2: "), "{errors}");
    assert!(problem.ends_with("discardingDLQBrokerPlugin"), "{errors}");
}
