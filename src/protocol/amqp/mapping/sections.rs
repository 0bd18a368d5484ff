//! Finds the sections of an encoded message.

use crate::message::wire::Reader;
use crate::protocol::amqp::codec::{Item, Items, Malformed, Result, code};

#[derive(Default)]
pub struct Sections<'a> {
    pub header: Items<'a>,
    pub after_header: &'a [u8],
    pub annotations: Items<'a>,
    pub properties: Items<'a>,
    pub application_properties: Items<'a>,
    /// The descriptor of the body's sections, and all of them as they are encoded.
    body: Option<(u64, &'a [u8])>,
    pub footer: Items<'a>,
}

impl<'a> Sections<'a> {
    /// Looks into none of them, so the time does not depend on their size.
    #[inline]
    pub fn read(encoded: &'a [u8]) -> Result<Self> {
        let mut sections = Self { after_header: encoded, ..Self::default() };
        let mut reader = Reader::new(encoded);
        let mut body_start = None;
        while !reader.rest().is_empty() {
            let start = reader;
            let Item::Described(descriptor, value) = Item::read(&mut reader)? else {
                return Err(Malformed::Expected("a section of a message"));
            };
            let items = || Item::of(value)?.items();
            match descriptor {
                code::HEADER if start.rest().len() == encoded.len() => {
                    (sections.header, sections.after_header) = (items()?, reader.rest())
                }
                code::DELIVERY_ANNOTATIONS => {}
                code::MESSAGE_ANNOTATIONS => sections.annotations = items()?,
                code::PROPERTIES => sections.properties = items()?,
                code::APPLICATION_PROPERTIES => sections.application_properties = items()?,
                code::DATA..=code::VALUE if sections.body.is_none_or(|(same, _)| same == descriptor) => {
                    sections.body = Some((descriptor, reader.since(*body_start.get_or_insert(start))))
                }
                code::FOOTER => sections.footer = items()?,
                other => return Err(Malformed::Descriptor(other)),
            }
        }
        Ok(sections)
    }

    pub fn body_descriptor(&self) -> Option<u64> {
        self.body.map(|(descriptor, _)| descriptor)
    }

    /// The value of each of the body's sections.
    pub fn body(&self) -> impl Iterator<Item = Result<Item<'a>>> {
        let (kind, encoded) = self.body.unwrap_or_default();
        let mut reader = Reader::new(encoded);
        std::iter::from_fn(move || Item::read(&mut reader).ok()).filter_map(move |section| match section {
            Item::Described(descriptor, value) if descriptor == kind => Some(Item::of(value)),
            _ => None,
        })
    }
}
