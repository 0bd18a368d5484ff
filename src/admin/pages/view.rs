//! What a page is made of. All of it is plain text, which the template escapes.

use crate::admin::content;
use crate::message::{Destination, DestinationKind};

pub struct Page {
    /// The entry of the menu that it belongs to.
    pub section: &'static str,
    pub title: String,
    pub badges: Vec<&'static str>,
    /// What can be done to the page's subject.
    pub actions: Vec<Link>,
    pub tabs: Vec<Link>,
    pub blocks: Vec<Block>,
}

pub enum Block {
    Heading(String),
    Note(String),
    Warnings(Vec<String>),
    /// A few large figures, each after its name.
    Tiles(Vec<(&'static str, String)>),
    Facts(Vec<(String, String)>),
    /// With the URL of their samples.
    Charts(String),
    Table(Table),
    Form(Form),
    Links(Vec<Link>),
    Code(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LinkKind {
    View,
    /// The tab that is open.
    Current,
    /// Leads to a form, or to the question whether to go ahead.
    Change,
    Destroy,
    /// Acts at once.
    Post,
}

pub struct Link {
    pub text: String,
    pub href: String,
    pub kind: LinkKind,
}

#[derive(Default)]
pub struct Cell {
    pub text: String,
    pub href: Option<String>,
    pub badges: Vec<&'static str>,
    pub links: Vec<Link>,
}

#[derive(Default)]
pub struct Heading {
    pub title: &'static str,
    pub is_number: bool,
    /// Sorts by this column.
    pub href: Option<String>,
    /// A value of `aria-sort`, if the rows are sorted by it.
    pub order: Option<&'static str>,
}

#[derive(Default)]
pub struct Table {
    pub id: &'static str,
    pub headings: Vec<Heading>,
    pub rows: Vec<Vec<Cell>>,
    pub summary: String,
    pub pages: Vec<Link>,
}

pub enum Control {
    Hidden,
    Line,
    /// The slash key leads to it.
    Search,
    Area,
    Choice(&'static [&'static str]),
}

pub struct Input {
    pub label: &'static str,
    pub name: String,
    pub value: String,
    pub hint: &'static str,
    pub control: Control,
}

pub struct Form {
    /// With a `View`, the form only asks for a page.
    pub submit: Link,
    pub inputs: Vec<Input>,
    pub cancel: Option<String>,
    /// Whether it fits on a line.
    pub is_inline: bool,
}

impl Page {
    pub fn new(section: &'static str, title: impl ToString) -> Self {
        let (badges, actions, tabs, blocks) = Default::default();
        Self { section, title: title.to_string(), badges, actions, tabs, blocks }
    }

    pub fn with(self, block: Block) -> Self {
        self.with_all([block])
    }

    pub fn with_all(mut self, blocks: impl IntoIterator<Item = Block>) -> Self {
        self.blocks.extend(blocks);
        self
    }
}

impl Block {
    pub fn facts<N: Into<String>>(facts: impl IntoIterator<Item = (N, String)>) -> Self {
        Self::Facts(facts.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    pub fn inline_form(submit: Link, inputs: Vec<Input>) -> Self {
        Self::Form(Form { submit, inputs, cancel: None, is_inline: true })
    }
}

impl LinkKind {
    pub fn to(self, text: impl ToString, href: impl Into<String>) -> Link {
        Link { text: text.to_string(), href: href.into(), kind: self }
    }

    pub fn changes(self) -> bool {
        !matches!(self, Self::View | Self::Current)
    }
}

impl Cell {
    pub fn of(text: impl ToString) -> Self {
        Self { text: text.to_string(), ..Self::default() }
    }

    pub fn linked(text: impl ToString, href: String) -> Self {
        Self { href: Some(href), ..Self::of(text) }
    }

    pub fn links(links: impl IntoIterator<Item = Link>) -> Self {
        Self { links: links.into_iter().collect(), ..Self::default() }
    }

    pub fn time(time_ms: u64) -> Self {
        Self::of(content::time(time_ms).map(|time| time.replace('T', " ")).unwrap_or_default())
    }
}

impl Control {
    pub fn named(self, label: &'static str, name: &str, value: &str) -> Input {
        Input { label, name: name.into(), value: value.into(), hint: "", control: self }
    }
}

impl Input {
    pub fn hidden(name: &str, value: &str) -> Self {
        Control::Hidden.named("", name, value)
    }

    pub fn hinting(self, hint: &'static str) -> Self {
        Self { hint, ..self }
    }
}

/// Leaves out the fields that are empty.
pub fn url(page: &str, fields: &[(&str, &str)]) -> String {
    let given = fields.iter().filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if query.is_empty() { page.into() } else { format!("{page}?{query}") }
}

/// As the `JMSDestination` field gives it.
pub fn spell(name: &Destination) -> String {
    let is_plain = name.kind() == DestinationKind::Queue && !name.name().contains("://");
    if is_plain { name.name().into() } else { name.to_string() }
}

pub fn url_about(page: &str, name: &Destination, fields: &[(&str, &str)]) -> String {
    url(page, &[&[("JMSDestination", spell(name).as_str())], fields].concat())
}
