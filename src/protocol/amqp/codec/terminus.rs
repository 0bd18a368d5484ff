//! The broker's end of a link: what a client asks of it, and what the reply says is in effect.

use super::{Encoder, Item, Items, Malformed, Outcome, Result, code};

#[derive(Default)]
pub struct Terminus {
    pub address: Option<String>,
    /// 0 for none; 1 and 2 both make a subscription durable.
    pub durability: u32,
    pub is_dynamic: bool,
    /// Whether a dynamic node is to be a topic.
    pub wants_topic: bool,
    /// The distribution mode `copy`.
    pub copies: bool,
    /// With the key that it has in the filter set.
    pub selector: Option<(String, String)>,
    /// Its key in the filter set.
    pub no_local: Option<String>,
    pub default_outcome: Option<Outcome>,
}

pub enum Target {
    Node(Terminus),
    Coordinator,
}

const TEMPORARY_TOPIC: &str = "temporary-topic";

impl Terminus {
    /// The fields that a source and a target share.
    fn read_start(fields: &mut Items<'_>) -> Result<Self> {
        let address = fields.text()?.filter(|address| !address.is_empty()).map(String::from);
        let (durability, is_dynamic) = (fields.uint()?.unwrap_or(0).min(2), fields.skip(2)?.flag()?);
        fields.skip(1)?;
        Ok(Self { address, durability, is_dynamic, ..Self::default() })
    }

    pub(super) fn read_source(item: Item<'_>) -> Result<Option<Self>> {
        let mut fields = match item.composite()? {
            None => return Ok(None),
            Some((code::SOURCE, fields)) => fields,
            Some((other, _)) => return Err(Malformed::Descriptor(other)),
        };
        let mut source = Self::read_start(&mut fields)?;
        source.copies = fields.text()? == Some("copy");
        let mut filters = fields.item()?.items()?;
        while let Some((key, filter)) = filters.entry()? {
            let key = key.text()?.unwrap_or_default().to_owned();
            match filter {
                Item::Described(code::SELECTOR_FILTER, text) => {
                    source.selector = Item::of(text)?.text()?.map(|text| (key, text.into()))
                }
                Item::Described(code::NO_LOCAL_FILTER, _) => source.no_local = Some(key),
                _ => {}
            }
        }
        source.default_outcome = Outcome::read(fields.item()?.composite()?)?;
        source.wants_topic = fields.skip(1)?.item()?.has_symbol(TEMPORARY_TOPIC);
        Ok(Some(source))
    }

    fn write_start(&self, fields: &mut Encoder<'_>) {
        fields.optional(self.address.as_deref(), Encoder::string).uint(self.durability);
        fields.symbol(if self.durability > 0 { "never" } else { "link-detach" }).null().bool(self.is_dynamic).null();
    }

    pub fn write_source(&self, encoder: &mut Encoder<'_>) {
        encoder.composite(code::SOURCE, |fields| {
            self.write_start(fields);
            fields.optional(self.copies.then_some("copy"), Encoder::symbol).map(|filters| {
                if let Some((key, text)) = &self.selector {
                    filters.symbol(key).described(code::SELECTOR_FILTER).string(text);
                }
                if let Some(key) = &self.no_local {
                    filters.symbol(key).composite(code::NO_LOCAL_FILTER, |_| {});
                }
            });
            self.default_outcome.iter().for_each(|outcome| outcome.write(fields));
        });
    }
}

impl Target {
    /// A missing target is one without an address.
    pub(super) fn read(item: Item<'_>) -> Result<Self> {
        match item.composite()?.unwrap_or((code::TARGET, Items::default())) {
            (code::COORDINATOR, _) => Ok(Self::Coordinator),
            (code::TARGET, mut fields) => {
                let start = Terminus::read_start(&mut fields)?;
                Ok(Self::Node(Terminus { wants_topic: fields.item()?.has_symbol(TEMPORARY_TOPIC), ..start }))
            }
            (other, _) => Err(Malformed::Descriptor(other)),
        }
    }

    pub fn write(&self, encoder: &mut Encoder<'_>) {
        const CAPABILITIES: &[&str] =
            &["amqp:local-transactions", "amqp:multi-txns-per-ssn", "amqp:multi-ssns-per-txn"];
        match self {
            Self::Node(target) => encoder.composite(code::TARGET, |fields| target.write_start(fields)),
            Self::Coordinator => encoder.composite(code::COORDINATOR, |fields| _ = fields.symbols(CAPABILITIES)),
        };
    }
}
