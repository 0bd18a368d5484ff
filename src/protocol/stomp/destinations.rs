//! Destinations as STOMP spells them, and a connection's own names for its temporary ones.

use foldhash::HashMap;

use super::commands::Result;
use crate::message::{Destination, DestinationKind, DestinationRef};

const PREFIXES: [(&str, DestinationKind); 4] = [
    ("/queue/", DestinationKind::Queue),
    ("/topic/", DestinationKind::Topic),
    ("/remote-temp-queue/", DestinationKind::TempQueue),
    ("/remote-temp-topic/", DestinationKind::TempTopic),
];
const ALIAS_PREFIXES: [(&str, DestinationKind); 2] =
    [("/temp-queue/", DestinationKind::TempQueue), ("/temp-topic/", DestinationKind::TempTopic)];

#[derive(Default)]
pub(super) struct Names {
    /// Starts the real names of the temporary destinations. Java clients read their owner from it.
    connection_id: String,
    temporaries: HashMap<Box<str>, Destination>,
    /// By the real names.
    aliases: HashMap<Box<str>, Box<str>>,
    /// Most clients send to one destination again and again.
    latest: Option<(Box<str>, Destination)>,
}

fn strip<'a>(text: &'a str, prefixes: &[(&str, DestinationKind)]) -> Option<(DestinationKind, &'a str)> {
    prefixes.iter().find_map(|&(prefix, kind)| Some((kind, text.strip_prefix(prefix)?)))
}

/// Whether each name in a comma list says what kind it is.
pub(super) fn has_prefixes(text: &str) -> bool {
    text.split(',').map(str::trim).all(|part| strip(part, &PREFIXES).or(strip(part, &ALIAS_PREFIXES)).is_some())
}

impl Names {
    pub fn new(connection_id: &str) -> Self {
        Self { connection_id: connection_id.into(), ..Self::default() }
    }

    pub fn has_owner(&self) -> bool {
        !self.connection_id.is_empty()
    }

    /// `text` may be a comma list. `create` hears of each temporary destination at its first use.
    pub fn read(&mut self, text: &str, mut create: impl FnMut(&Destination)) -> Result<Destination> {
        if let Some((_, destination)) = self.latest.as_ref().filter(|(latest, _)| **latest == *text) {
            return Ok(destination.clone());
        }
        let parts = text.split(',').map(str::trim).filter(|part| !part.is_empty());
        let parts = parts.map(|part| self.read_part(part, &mut create)).collect::<Result<Vec<_>>>()?;
        let destination = match &parts[..] {
            [] => return Err("The destination has no name".into()),
            [only] => only.clone(),
            [first, ..] => {
                Destination::new(first.kind(), &parts.iter().map(Destination::to_string).collect::<Vec<_>>().join(","))
            }
        };
        if destination.name().len() > u16::MAX.into() {
            return Err("The list of destinations is too long".into());
        }
        self.latest = Some((text.into(), destination.clone()));
        Ok(destination)
    }

    fn read_part(&mut self, text: &str, create: &mut impl FnMut(&Destination)) -> Result<Destination> {
        if let Some((kind, _)) = strip(text, &ALIAS_PREFIXES) {
            let number = self.temporaries.len() + 1;
            let temporary = self.temporaries.entry(text.into()).or_insert_with(|| {
                let temporary = Destination::new(kind, &format!("{}:{number}", self.connection_id));
                self.aliases.insert(temporary.name().into(), text.into());
                create(&temporary);
                temporary
            });
            return Ok(temporary.clone());
        }
        let (kind, name) = strip(text, &PREFIXES).unwrap_or((DestinationKind::Queue, text));
        Destination::parse(kind, name).map_err(|error| format!("The destination is unusable: {error}"))
    }

    pub fn spell(&self, destination: DestinationRef<'_>) -> String {
        let name = destination.name.to_str();
        if let Some(alias) = self.aliases.get(&*name).filter(|_| destination.kind.is_temporary()) {
            return alias.to_string();
        }
        let (prefix, _) = PREFIXES.iter().find(|(_, kind)| *kind == destination.kind).expect("each kind has one");
        [prefix, &*name].concat()
    }
}
