//! Writes `docs/activemq-xml.md` from the schema table.

use std::collections::VecDeque;
use std::fmt::Write;

use super::rule::{Meaning, Rule, Scope, flatten};
use super::schema::ROOT;

const INTRODUCTION: &str = "# activemq.xml reference

What ringmq does with each element, attribute and URI option. This page is generated from the table that the reader
uses, by `UPDATE_DOCS=1 cargo test --lib reference_page`. `ringmq config check` applies it to your file.

| Kind | Meaning |
|---|---|
| Honoured | It takes effect. The detail is its name in [`conf/ringmq.toml`](../conf/ringmq.toml), or where it is explained |
| No effect | The broker starts, with a note that gives the reason. Whatever is inside it is not read |
| Unsupported | The broker does not start, and gives the line and what to do |

A `*` stands for any text. A name that is not listed stops the start, and the nearest valid one is suggested.
";

/// What may stand in one place of the file.
struct Section {
    title: String,
    /// The TOML table that its keys are in, with a final dot.
    table: String,
    rules: Vec<&'static Rule>,
}

fn page() -> String {
    let mut page = INTRODUCTION.to_owned();
    let mut waiting =
        VecDeque::from([Section { title: "The root".into(), table: String::new(), rules: flatten(ROOT) }]);
    let mut written = Vec::new();
    while let Some(section) = waiting.pop_front() {
        let (mut rows, mut inner) = (Vec::new(), Vec::new());
        for rule in &section.rules {
            let row = row(rule, &section, &mut inner);
            rows.extend((!rows.contains(&row)).then_some(row));
        }
        let text = format!("\n## {}\n\n| Name | Kind | Detail |\n|---|---|---|\n{}", section.title, rows.concat());
        if !rows.is_empty() && !written.contains(&text) {
            page += &text;
            written.push(text);
            inner.into_iter().rev().for_each(|section| waiting.push_front(section));
        }
    }
    page
}

fn row(rule: &'static Rule, section: &Section, inner: &mut Vec<Section>) -> String {
    let mut names = rule.patterns().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let key = |key: &str| match format!("{}{key}", section.table) {
        // These have a meaning only in combination, so no one setting is theirs.
        path if path.starts_with("xml.") => "[Configuration](configuration.md)".into(),
        path => format!("`{path}`"),
    };
    let mut enter = |title: String, table: String, rules| inner.push(Section { title, table, rules: flatten(rules) });
    let (kind, detail) = match rule.meaning {
        Meaning::Attribute(name, _) => ("Honoured", key(name)),
        Meaning::Uri { schemes, options } => {
            enter("URI schemes".into(), section.table.clone(), schemes);
            enter("URI options".into(), section.table.clone(), options);
            ("Honoured", key("address"))
        }
        Meaning::Element(ref scope, mut rules) => {
            let (mut scope, mut title) = (scope, names.clone());
            // A wrapper with one possible child shares that child's section.
            if let (Scope::Same, [only @ Rule { meaning: Meaning::Element(own, inside), .. }]) = (scope, rules) {
                (scope, rules) = (own, inside);
                write!(title, " > `{}`", only.patterns().collect::<Vec<_>>().join("`, `")).unwrap();
                names = title.clone();
            }
            let (table, detail) = match scope {
                Scope::Same => (section.table.clone(), String::new()),
                Scope::Setting(name, _) => (section.table.clone(), key(name)),
                // The reader moves these two out of `plugins`.
                Scope::Item(name @ ("logins" | "rights")) => (format!("{name}."), format!("`{name}`")),
                Scope::Table(name) | Scope::Item(name) => (format!("{}{name}.", section.table), key(name)),
            };
            enter(title, table, rules);
            ("Honoured", detail)
        }
        Meaning::PickedBy(attribute, rules) => {
            enter(format!("{names}, by its `{attribute}`"), String::new(), rules);
            ("Depends", format!("On its `{attribute}`"))
        }
        Meaning::Apart(explanation) => ("Honoured", explanation.into()),
        Meaning::Only(value) => ("Unsupported", format!("Unless it is `{value}`")),
        Meaning::NoEffect(reason) => ("No effect", reason.replace('<', "&lt;")),
        Meaning::Unsupported(reason) => ("Unsupported", reason.replace('<', "&lt;")),
        Meaning::Include(_) => unreachable!("the rules are flattened"),
    };
    format!("| {names} | {kind} | {detail} |\n")
}

#[test]
fn the_reference_page_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/activemq-xml.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page(), "run `UPDATE_DOCS=1 cargo test --lib reference_page`");
}
