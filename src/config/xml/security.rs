//! Completes what the schema collected about logins, rights and TLS.

use super::Placeholders;
use crate::config::findings::{Findings, Origin};
use crate::config::tree::{Node, Value};

/// Where Java finds its keys if the file has no `sslContext`.
const JVM_PROPERTIES: [(&str, &str); 4] = [
    ("key_store", "javax.net.ssl.keyStore"),
    ("key_store_password", "javax.net.ssl.keyStorePassword"),
    ("trust_store", "javax.net.ssl.trustStore"),
    ("trust_store_password", "javax.net.ssl.trustStorePassword"),
];

pub(super) fn complete(tree: &mut Node, origin: &Origin, placeholders: &Placeholders, findings: &mut Findings) {
    move_out_of_plugins(tree, origin, findings);
    let beside = |name: &str| Value::Text(placeholders.conf().join(name).to_string_lossy().into());
    if tree.get("logins").is_some_and(|logins| logins.get("jaas").is_some()) {
        tree.put("logins.jaas.file", origin, beside("login.config"));
    }
    for key in ["key_store", "trust_store", "revocation_list"] {
        if let Some(Node { value: Value::Text(name), origin }) = tree.get("tls").and_then(|tls| tls.get(key)) {
            let (path, origin) = (beside(name), origin.clone());
            tree.put(&format!("tls.{key}"), &origin, path);
        }
    }
    if tree.get("tls").is_none() && placeholders.variable(JVM_PROPERTIES[0].1).is_ok() {
        for (key, property) in JVM_PROPERTIES {
            if let Ok(value) = placeholders.variable(property) {
                tree.put(&format!("tls.{key}"), origin, Value::Text(value));
            }
        }
    }
}

fn move_out_of_plugins(tree: &mut Node, origin: &Origin, findings: &mut Findings) {
    for key in ["logins", "rights"] {
        let Some(Node { value: Value::List(plugins), .. }) = tree.enter("plugins", origin).take(key) else { continue };
        for plugin in plugins {
            if tree.take(key).is_some() {
                let reason = format!("an earlier plugin decides the {key}; keep one of the two");
                findings.unsupported(&plugin.origin, &reason);
            }
            tree.put(key, &plugin.origin, plugin.value);
        }
    }
}
