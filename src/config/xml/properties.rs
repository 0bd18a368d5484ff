//! Spring's placeholder configurers and the Jasypt beans that they refer to. They are read before the rest of the
//! file, wherever they stand in it.

use std::collections::BTreeMap;

use roxmltree::Node as Element;

use super::placeholders::{Placeholders, Source};
use crate::config::findings::{Findings, Origin};
use crate::config::jasypt::Decryptor;
use crate::config::load::read_bytes;

pub(super) fn read(root: Element, placeholders: &mut Placeholders, findings: &mut Findings) {
    for element in root.children().filter(Element::is_element) {
        let is_bean = element.attribute("class").is_some_and(|class| class.ends_with("PlaceholderConfigurer"));
        if is_bean || element.tag_name().name() == "property-placeholder" {
            let source = Reader { root, placeholders, findings }.configurer(element);
            placeholders.sources.push(source);
        }
    }
}

/// A bean's `property`, or an attribute that stands for one.
pub(super) struct Property<'a> {
    origin: Origin,
    pub name: &'a str,
    pub values: Vec<&'a str>,
    element: Element<'a, 'a>,
}

pub(super) fn properties_of<'a>(bean: Element<'a, 'a>) -> impl Iterator<Item = Property<'a>> {
    let attributes = bean.attributes().filter(move |each| each.namespace().is_some() || !is_named(bean, "bean"));
    let attributes = attributes.map(move |each| Property {
        origin: Origin::new(each.range().start, each.name()),
        name: each.name(),
        values: vec![each.value()],
        element: bean,
    });
    attributes.chain(bean.children().filter(Element::is_element).map(|element| {
        let name = element.attribute("name").unwrap_or(element.tag_name().name());
        let nested = element.descendants().filter(|each| is_named(*each, "value")).filter_map(|each| each.text());
        let values = element.attribute("value").into_iter().chain(nested).collect();
        Property { origin: Origin::new(element.range().start, name), name, values, element }
    }))
}

fn is_named(element: Element, name: &str) -> bool {
    element.tag_name().name() == name
}

struct Reader<'a, 'f> {
    root: Element<'a, 'a>,
    placeholders: &'a Placeholders<'a>,
    findings: &'a mut Findings<'f>,
}

impl<'a> Reader<'a, '_> {
    fn configurer(&mut self, bean: Element<'a, 'a>) -> Source {
        let is_classic = bean.attribute("class").is_some_and(|class| !class.contains("PropertySources"));
        let mut source = Source { yields_to_environment: !is_classic, ..Source::default() };
        let (mut inline, mut is_inline_first) = (BTreeMap::new(), false);
        for property in properties_of(bean) {
            let (origin, value) = (&property.origin, property.values.concat());
            match &property.name.replace('-', "").to_lowercase()[..] {
                "location" | "locations" => {
                    let locations = property.values.iter().flat_map(|list| list.split(','));
                    locations.for_each(|location| source.values.extend(self.file(origin, location)));
                }
                "properties" => inline.extend(self.inline(&property)),
                "localoverride" => is_inline_first = value == "true",
                "systempropertiesmode" | "systempropertiesmodename" => {
                    source.yields_to_environment = value == "2" || value.ends_with("OVERRIDE") || value == "ENVIRONMENT"
                }
                "constructorarg" | "encryptor" | "stringencryptor" => {
                    source.decryptor = Some(self.decryptor(&property))
                }
                "id" => {}
                "ignoreresourcenotfound"
                | "searchsystemenvironment"
                | "ignoreunresolvable"
                | "ignoreunresolvableplaceholders" => {
                    self.findings.no_effect(origin, "a missing file is a note, and a missing value always a problem")
                }
                _ => self.findings.unsupported(origin, "give the configurer only files, properties and an encryptor"),
            }
        }
        source.yields_to_environment &= is_classic || !is_inline_first;
        inline.retain(|name, _| is_inline_first || !source.values.contains_key(name));
        source.values.extend(inline);
        source
    }

    fn file(&mut self, origin: &Origin, location: &str) -> BTreeMap<String, String> {
        let Some(location) = self.findings.check(origin, self.placeholders.expand(location)) else {
            return BTreeMap::new();
        };
        let path = self.placeholders.locate(&location);
        if !path.exists() {
            self.findings.note(origin, format!("{path:?} does not exist, so it gives no placeholder a value"));
            return BTreeMap::new();
        }
        let read = read_bytes(&path).and_then(|bytes| parse(&bytes)).map_err(|cause| format!("{path:?} {cause}"));
        self.findings.check(origin, read).unwrap_or_default()
    }

    fn inline(&mut self, property: &Property) -> BTreeMap<String, String> {
        let mut values = BTreeMap::new();
        let read =
            java_properties::PropertiesIter::new_with_encoding(property.values.concat().as_bytes(), encoding_rs::UTF_8)
                .read_into(|name, value| _ = values.insert(name, value));
        self.findings.check(&property.origin, read);
        for each in property.element.descendants() {
            if let Some(name) = each.attribute("key") {
                values.insert(name.into(), each.text().or(each.attribute("value")).unwrap_or_default().trim().into());
            } else if is_named(each, "bean") || each.has_attribute("ref") {
                self.findings.no_effect(&property.origin, "a Java class supplies them; use the environment instead");
            }
        }
        values
    }

    /// The bean that a property holds or refers to.
    fn target(&mut self, property: &Property<'a>) -> Option<Element<'a, 'a>> {
        let mut inside = property.element.descendants();
        let reference = inside.clone().find_map(|each| each.attribute("ref").or(each.attribute("bean")));
        let found = match inside.find(|each| is_named(*each, "bean")) {
            Some(nested) => Some(nested),
            None => self.root.children().find(|each| reference.is_some() && each.attribute("id") == reference),
        };
        self.findings.check(&property.origin, found.ok_or("refers to no bean in this file"))
    }

    fn decryptor(&mut self, reference: &Property<'a>) -> Decryptor {
        let own: Vec<_> = self.target(reference).into_iter().flat_map(properties_of).collect();
        let (configs, own): (Vec<_>, Vec<_>) = own.into_iter().partition(|property| property.name == "config");
        let shared: Vec<_> = configs.iter().filter_map(|config| self.target(config)).flat_map(properties_of).collect();

        let mut decryptor = Decryptor::default();
        for property in shared.iter().chain(&own) {
            let expanded = self.placeholders.expand(&property.values.concat());
            let expanded = expanded.map_err(|_| "holds a placeholder or expression that has no value here");
            let Some(value) = self.findings.check(&property.origin, expanded) else { continue };
            match property.name {
                "algorithm" => decryptor.algorithm = value,
                "password" => decryptor.password = Ok(value),
                "passwordEnvName" | "passwordSysPropertyName" => {
                    decryptor.password = self.placeholders.variable(&value)
                }
                "keyObtentionIterations" => {
                    let count = self.findings.check(&property.origin, value.trim().parse());
                    decryptor.iteration_count = count.unwrap_or(decryptor.iteration_count);
                }
                // The algorithm says whether a value has one.
                "ivGenerator" | "ivGeneratorClassName" => {}
                _ => self.findings.unsupported(&property.origin, "encrypt the values with Jasypt's default for it"),
            }
        }
        decryptor
    }
}

/// A Java properties file.
pub(super) fn parse(bytes: &[u8]) -> Result<BTreeMap<String, String>, String> {
    java_properties::read(bytes).map(BTreeMap::from_iter).map_err(|error| format!("is not a properties file: {error}"))
}
