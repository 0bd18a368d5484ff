//! Takes the console's address and users from the Jetty files that an `activemq.xml` imports.

use std::path::Path;

use roxmltree::{Document, Node as Element};

use super::placeholders::Placeholders;
use super::properties::{self, properties_of};
use crate::config::findings::{Findings, Origin};
use crate::config::load::{read_bytes, read_text};
use crate::config::tree::{Node, Value};

/// Jetty would listen on every interface, which the console does only when it is told to.
const HOST_DEFAULT: &str = "127.0.0.1";

pub(super) fn read(root: Element, placeholders: &Placeholders, tree: &mut Node, findings: &mut Findings) {
    for import in root.children().filter(|each| each.tag_name().name() == "import") {
        let resource = import.attribute("resource").unwrap_or_default();
        let origin = Origin::new(import.range().start, &format!("import {resource}"));
        let Some(resource) = findings.check(&origin, placeholders.expand(resource)) else { continue };
        let path = placeholders.locate(&resource);
        let (path, read): (_, Read) = match resource {
            _ if resource.ends_with("jetty.xml") => (path, from_beans),
            _ if resource.ends_with("jetty-spring.xml") => (path.with_extension("properties"), from_properties),
            _ => continue,
        };
        find_users(tree, &origin, placeholders.conf());
        let found = if path.exists() { read(&path) } else { Ok([None, None]) };
        match findings.check(&origin, found.map_err(|cause| format!("{path:?} {cause}"))) {
            Some([host, Some(port)]) => {
                let host = host.unwrap_or(HOST_DEFAULT.into());
                let expanded = placeholders.expand(&host).and_then(|host| Ok((host, placeholders.expand(&port)?)));
                let Some((host, port)) = findings.check(&origin, expanded) else { continue };
                let address = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
                findings
                    .note(&origin, format!("only the console's users and address are taken from Jetty: {address:?}"));
                tree.put("console.address", &origin, Value::Text(address));
            }
            Some(_) => findings.no_effect(&origin, &format!("{path:?} is missing or names no port for the console")),
            None => {}
        }
    }
}

/// Jetty's users are in a file of its own up to ActiveMQ 5, and come through JAAS from 6 on.
fn find_users(tree: &mut Node, origin: &Origin, conf: &Path) {
    let mut put = |key, text: &str| tree.put(key, origin, Value::Text(text.into()));
    let uses_jaas = |name| read_text(&conf.join(name)).is_ok_and(|xml| xml.contains("JAASLoginService"));
    let realm = conf.join("jetty-realm.properties");
    if ["jetty.xml", "jetty-spring.xml", "jetty/jetty-security.xml"].into_iter().any(uses_jaas) {
        put("console.logins.jaas.file", &conf.join("login.config").to_string_lossy());
        put("console.logins.jaas.password_entry", "activemq");
    } else if realm.exists() {
        put("console.realm_file", &realm.to_string_lossy());
    }
}

/// Finds the host and the port.
type Read = fn(&Path) -> Result<[Option<String>; 2], String>;

fn from_beans(path: &Path) -> Result<[Option<String>; 2], String> {
    let text = read_text(path)?;
    let document = Document::parse(&text).map_err(|error| format!("is not valid XML: {error}"))?;
    let bean = document.descendants().find(|each| each.attribute("id") == Some("jettyPort"));
    let value = |name| Some(properties_of(bean?).find(|it| it.name == name)?.values.concat().trim().into());
    Ok(["host", "port"].map(value))
}

fn from_properties(path: &Path) -> Result<[Option<String>; 2], String> {
    let values = properties::parse(&read_bytes(path)?)?;
    Ok(["jetty.http.host", "jetty.http.port"].map(|name| values.get(name).map(|value| value.trim().into())))
}
