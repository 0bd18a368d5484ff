mod files;
mod installation;
mod manual;
mod rules;
mod security;
mod xml;

use std::path::Path;
use std::time::Duration;

use super::*;
use crate::message::Destination;

const ENVIRONMENT: [(&str, &str); 2] = [("HOSTNAME", "mq1"), ("JMS_PORT", "7000")];

fn parse(text: &str) -> Result<Loaded, Problems> {
    let environment = |name: &str| ENVIRONMENT.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
    load::parse(Path::new("/opt/mq/conf/file"), text, &Overrides::default(), &environment)
}

/// Every config that a test loads must also survive conversion to TOML.
fn config(text: &str) -> Config {
    let config = parse(text).unwrap_or_else(|problems| panic!("{problems}")).config;
    let printed = config.to_toml();
    assert_eq!(parse(&printed).map(|loaded| loaded.config).as_ref(), Ok(&config), "{printed}");
    config
}

/// Expects exactly these findings: each one's line, and a part of its message.
#[track_caller]
fn assert_findings(findings: &[Finding], expected: &[(usize, &str)]) {
    let matches = |(finding, (line, part)): (&Finding, &(usize, &str))| {
        finding.line == Some(*line) && finding.message.contains(part)
    };
    assert!(findings.len() == expected.len() && findings.iter().zip(expected).all(matches), "{findings:#?}");
}

#[track_caller]
fn assert_problems(text: &str, expected: &[(usize, &str)]) {
    assert_findings(&parse(text).unwrap_err().problems, expected);
}
