//! Reads an `activemq.xml` into the tree that its TOML twin would give.
//!
//! The tables in `schema` sort each element and attribute into honoured, without effect, or unsupported. Anything
//! else is a problem, so nothing is skipped in silence. A document type is refused, so no entity is ever resolved.

mod convert;
mod jetty;
#[cfg(test)]
mod page;
mod placeholders;
mod properties;
mod rule;
mod schema;
mod security;
mod walk;

use std::path::{Path, PathBuf};

pub(super) use placeholders::{Environment, Placeholders};
use roxmltree::{Document, Error};

use super::declare::settings;
use super::findings::{Findings, Origin, Problems};
use super::setting::Setting;
use super::tree::{Node, Value};
use super::{ActiveMqStores, Config, Listener};

const KAHADB: &str = "KahaDB";

/// Where ActiveMQ's defaults differ from those of a TOML file.
const DEFAULTS: [(&str, &str); 3] =
    [("scheduler.enabled", "false"), ("limits.store", "100 gb"), ("limits.temp", "50 gb")];

settings! {
    /// What the file says that has a meaning only in combination. The schema collects it under the key `xml`.
    struct Combined {
        data_directory: PathBuf = "activemq-data".into(),
        has_kahadb: bool = false,
        kahadb_directory: Option<PathBuf> = None,
        index_directory: Option<PathBuf> = None,
        scheduler_directory: Option<PathBuf> = None,
        has_interceptors: bool = false,
        use_virtual_topics: bool = true,
        use_mirrored_queues: bool = false,
        use_temp_mirrored_queues: bool = true,
    }
}

impl Combined {
    fn activemq_stores(self, broker_name: &str) -> ActiveMqStores {
        let is_replaced = |c: char| !c.is_ascii_alphanumeric() && !"._-:".contains(c);
        let own = self.data_directory.join(broker_name.replace(is_replaced, "_"));
        // A `kahaDB` element that names no directory uses the working directory.
        let unnamed = if self.has_kahadb { KAHADB.into() } else { own.join(KAHADB) };
        ActiveMqStores {
            kahadb: self.kahadb_directory.unwrap_or(unnamed),
            index: self.index_directory,
            scheduler: self.scheduler_directory.unwrap_or_else(|| own.join("scheduler")),
        }
    }
}

pub(super) fn read(
    file: &Path,
    text: &str,
    mut placeholders: Placeholders,
    findings: &mut Findings,
) -> Result<(Node, ActiveMqStores), Problems> {
    let document = Document::parse(text).map_err(|error| {
        let (line, message) = match error {
            Error::DtdDetected => (
                text.find("<!DOCTYPE").map(|offset| findings.line(offset)),
                "has a <!DOCTYPE>, which is never read; remove it".into(),
            ),
            Error::UnclosedRootNode | Error::UnexpectedEndOfStream | Error::NoRootNode => {
                (Some(findings.line(text.trim_end().len())), format!("ends too early: {error}"))
            }
            // The library's words quote what follows the `&`, which is most often part of a password.
            Error::UnknownEntityReference(_, place) => {
                (Some(place.row as usize), format!("not valid XML: write the & at {place} as &amp;"))
            }
            _ => (Some(error.pos().row as usize), format!("not valid XML: {error}")),
        };
        Problems::one(Some(file), line, message)
    })?;

    let root = document.root_element();
    let origin = Origin::new(root.range().start, root.tag_name().name());
    let mut tree = Node::new(&origin, Value::EMPTY_TABLE);
    for (key, value) in DEFAULTS {
        tree.put(key, &origin, Value::Text(value.into()));
    }
    properties::read(root, &mut placeholders, findings);
    jetty::read(root, &placeholders, &mut tree, findings);
    walk::Walker { placeholders: &placeholders, findings }.element(root, &rule::flatten(schema::ROOT), &mut tree);

    let brokers = root.children().chain([root]).filter(|element| element.tag_name().name() == "broker").count();
    if brokers != 1 {
        findings.problem(&origin, format!("expected one <broker> element, found {brokers}"));
    }
    if tree.get("listeners").is_none() {
        findings.note(
            &origin,
            format!("has no transportConnector, so the broker listens on {}", Listener::default().address),
        );
    }
    let stores = combine(&mut tree, &origin, findings);
    security::complete(&mut tree, &origin, &placeholders, findings);
    Ok((tree, stores))
}

fn combine(tree: &mut Node, origin: &Origin, findings: &mut Findings) -> ActiveMqStores {
    let collected = tree.take("xml").unwrap_or_else(|| Node::new(origin, Value::EMPTY_TABLE));
    let combined = Combined::read(&collected, findings).unwrap_or_default();

    let broker_name = match tree.get("broker_name") {
        Some(Node { value: Value::Text(name), .. }) => name.clone(),
        _ => Config::default().broker_name,
    };
    let home = combined.kahadb_directory.clone();
    let home = home.unwrap_or_else(|| combined.data_directory.join(&broker_name).join(KAHADB));
    tree.put("data_directory", origin, Value::Text(home.join("ringmq").to_string_lossy().into()));

    // Interceptors in the file replace both of the default ones, whatever they are.
    if combined.has_interceptors || !combined.use_virtual_topics {
        tree.put("virtual_topics", origin, Value::List(Vec::new()));
    }
    if combined.use_mirrored_queues && !combined.has_interceptors {
        tree.enter("mirrored_queues", origin);
    }
    if tree.get("mirrored_queues").is_some() {
        tree.put(
            "mirrored_queues.include_temporary",
            origin,
            Value::Text(combined.use_temp_mirrored_queues.to_string()),
        );
    } else if combined.use_mirrored_queues {
        let reason = "as in ActiveMQ, destinationInterceptors replaces it; add a mirroredQueue there";
        findings.no_effect(collected.origin_of("use_mirrored_queues"), reason);
    }
    combined.activemq_stores(&broker_name)
}
