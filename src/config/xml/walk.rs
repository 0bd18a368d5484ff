//! Walks a document beside the schema table, and fills the tree. It descends only where the table does, which bounds
//! the recursion. Names are compared without their namespace.

use roxmltree::Node as Element;

use super::Placeholders;
use super::convert::Converted;
use super::rule::{Meaning, Rule, Scope, flatten};
use crate::config::findings::{Findings, Origin, nearest};
use crate::config::jasypt::UNDECRYPTABLE;
use crate::config::tree::{Node, Value};

const SCHEMA_INSTANCE: &str = "http://www.w3.org/2001/XMLSchema-instance";

/// An attribute, or an option in a URI.
struct Pair<'a> {
    origin: Origin,
    value: &'a str,
}

pub struct Walker<'a, 'f> {
    pub placeholders: &'a Placeholders<'a>,
    pub findings: &'a mut Findings<'f>,
}

impl Walker<'_, '_> {
    /// Reads an element by whichever of `rules` covers it.
    pub fn element(&mut self, element: Element, rules: &[&Rule], table: &mut Node) {
        let origin = Origin::new(element.range().start, element.tag_name().name());
        match rules.iter().find(|rule| rule.covers(&origin.name)) {
            Some(rule) => self.element_by(rule, element, &origin, table),
            None => self.findings.unknown(&origin, "element", rules.iter().flat_map(|rule| rule.names())),
        }
    }

    fn element_by(&mut self, rule: &Rule, element: Element, origin: &Origin, table: &mut Node) {
        match rule.meaning {
            Meaning::Element(Scope::Same, rules) => self.contents(element, origin, rules, table),
            Meaning::Element(Scope::Setting(key, value), rules) => {
                table.put(key, origin, Value::Text(value.into()));
                self.contents(element, origin, rules, table);
            }
            Meaning::Element(Scope::Table(key), rules) => {
                self.contents(element, origin, rules, table.enter(key, origin))
            }
            Meaning::Element(Scope::Item(key), rules) => {
                let mut item = Node::new(origin, Value::EMPTY_TABLE);
                self.contents(element, origin, rules, &mut item);
                table.put(key, origin, Value::List(vec![item]));
            }
            Meaning::PickedBy(attribute, rules) => {
                let value = element.attribute(attribute).unwrap_or_default();
                let origin = Origin::new(origin.offset, format!("{} {value}", origin.name).trim_end());
                let rule = rules.iter().find(|rule| rule.covers(value)).expect("the last rule covers any value");
                self.element_by(rule, element, &origin, table);
            }
            Meaning::Apart(_) => {}
            Meaning::NoEffect(reason) => self.findings.no_effect(origin, reason),
            Meaning::Unsupported(reason) => self.findings.unsupported(origin, reason),
            Meaning::Include(_) => unreachable!("it covers no name"),
            Meaning::Attribute(..) | Meaning::Uri { .. } | Meaning::Only(_) => {
                self.findings.problem(origin, "must be an attribute, not an element");
            }
        }
    }

    fn contents(&mut self, element: Element, origin: &Origin, rules: &[Rule], table: &mut Node) {
        let rules = &flatten(rules);
        // Any bean may have an id, which means something only to a reference, and those are refused.
        let attributes =
            element.attributes().filter(|each| each.namespace() != Some(SCHEMA_INSTANCE) && each.name() != "id");
        let pairs: Vec<_> = attributes
            .map(|each| Pair { origin: Origin::new(each.range().start, each.name()), value: each.value() })
            .collect();
        for (rule, value) in rules.iter().filter_map(|rule| Some((rule, rule.default?))) {
            self.pair(rule, &Pair { origin: origin.clone(), value }, table);
        }
        self.pairs(&pairs, "attribute", rules, table);

        for rule in rules.iter().filter(|rule| rule.is_required) {
            if !pairs.iter().any(|pair| rule.covers(&pair.origin.name)) {
                self.findings.problem(origin, format!("{} is missing", rule.names().collect::<Vec<_>>().join(" or ")));
                if let Meaning::Attribute(key, _) = rule.meaning {
                    table.put(key, origin, Value::Refused);
                }
            }
        }

        for child in element.children() {
            if child.is_element() {
                self.element(child, rules, table);
            } else if let Some(text) = child.text().filter(|text| child.is_text() && !text.trim().is_empty()) {
                self.findings.problem(origin, format!("holds the stray text {:?}", text.trim()));
            }
        }
    }

    /// Goes in the order of the rules, so that of two attributes for one key the table decides which wins.
    fn pairs(&mut self, pairs: &[Pair], what: &str, rules: &[&Rule], table: &mut Node) {
        for rule in rules {
            for pair in pairs.iter().filter(|pair| rule.covers(&pair.origin.name)) {
                self.pair(rule, pair, table);
            }
        }
        for pair in pairs.iter().filter(|pair| !rules.iter().any(|rule| rule.covers(&pair.origin.name))) {
            self.findings.unknown(&pair.origin, what, rules.iter().flat_map(|rule| rule.names()));
        }
    }

    fn pair(&mut self, rule: &Rule, Pair { origin, value }: &Pair, table: &mut Node) {
        let mut expanded = self.placeholders.expand(value);
        // The usual messages quote the text.
        if origin.name.to_ascii_lowercase().ends_with("password") {
            expanded = expanded.map_err(|cause| match cause.find(UNDECRYPTABLE) {
                Some(start) => cause[start..].into(),
                None => "holds a placeholder or expression that has no value here".into(),
            });
        }
        match rule.meaning {
            Meaning::Attribute(key, convert) => {
                let value = match self.findings.check(origin, expanded.and_then(|value| convert(&value))) {
                    None => Value::Refused,
                    Some(Converted::Nothing) => return,
                    Some(Converted::One(text)) => Value::Text(text),
                    Some(Converted::Many(texts)) => {
                        Value::List(texts.into_iter().map(|text| Node::new(origin, Value::Text(text))).collect())
                    }
                };
                table.put(key, origin, value);
            }
            Meaning::Uri { schemes, options } => {
                let uri = self.findings.check(origin, expanded);
                let address = uri.and_then(|uri| self.uri(uri.trim(), origin, schemes, options, table));
                table.put("address", origin, address.map_or(Value::Refused, Value::Text));
            }
            Meaning::Only(supported) => {
                if self.findings.check(origin, expanded).is_some_and(|value| !value.eq_ignore_ascii_case(supported)) {
                    self.findings.problem(origin, format!("not supported with any value but {supported}"));
                }
            }
            Meaning::NoEffect(reason) => self.findings.no_effect(origin, reason),
            Meaning::Unsupported(reason) => self.findings.unsupported(origin, reason),
            Meaning::Include(_) => unreachable!("it covers no name"),
            Meaning::Element(..) | Meaning::PickedBy(..) | Meaning::Apart(_) => {
                self.findings.problem(origin, "must be an element here; references to beans are not supported");
            }
        }
    }

    /// Reads the options of `scheme://address?name=value&...`, and returns the address.
    fn uri(
        &mut self,
        uri: &str,
        origin: &Origin,
        schemes: &[Rule],
        options: &[Rule],
        table: &mut Node,
    ) -> Option<String> {
        let parts =
            uri.split_once("://").ok_or(format!("expected a URI such as \"tcp://0.0.0.0:61616\", found {uri:?}"));
        let (scheme, rest) = self.findings.check(origin, parts)?;
        let rule = schemes.iter().find(|rule| rule.covers(scheme)).ok_or_else(|| {
            let nearest = nearest(scheme, schemes.iter().flat_map(Rule::names)).unwrap_or_default();
            format!("unknown scheme {scheme:?}; the nearest valid one is {nearest}")
        });
        let rule = self.findings.check(origin, rule)?;
        let scheme_origin = Origin::new(origin.offset, &format!("{scheme}://"));
        if let Meaning::Unsupported(reason) = rule.meaning {
            self.findings.unsupported(&scheme_origin, reason);
            return None;
        }
        if scheme.ends_with("ssl") || scheme == "wss" {
            table.put("tls", &scheme_origin, Value::Text("true".into()));
        }

        let mut options = flatten(options);
        if let Meaning::Element(Scope::Setting(key, value), own_options) = rule.meaning {
            table.put(key, &scheme_origin, Value::Text(value.into()));
            options.extend(flatten(own_options));
        }

        let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
        let pairs = query.split('&').map(str::trim).filter(|option| !option.is_empty()).map(|option| {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            Pair { origin: Origin::new(origin.offset, name), value }
        });
        self.pairs(&pairs.collect::<Vec<_>>(), "URI option", &options, table);
        Some(address.trim_end_matches('/').into())
    }
}
