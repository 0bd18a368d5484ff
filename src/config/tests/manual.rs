//! The manual's examples come in pairs, TOML and then XML, which must say the same.

use std::fs;
use std::path::Path;

use crate::config::{Config, Overrides, load};

fn load_text(text: &str) -> Config {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    load(Some(file.path()), &Overrides::default()).unwrap_or_else(|problems| panic!("{problems}\n{text}")).config
}

#[test]
fn both_forms_of_each_example_in_the_manual_load_to_the_same_settings() {
    let mut pair_count = 0;
    for page in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).unwrap() {
        let path = page.unwrap().path();
        if path.extension().is_none_or(|extension| extension != "md") {
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        for pieces in text.split("```").collect::<Vec<_>>().windows(3).filter(|pieces| pieces[1].trim().is_empty()) {
            let Some((toml, xml)) = pieces[0].strip_prefix("toml").zip(pieces[2].strip_prefix("xml\n")) else {
                continue;
            };
            let (toml, mut xml) = (load_text(toml), load_text(xml));
            // These have other defaults in an activemq.xml.
            (xml.data_directory, xml.limits) = (toml.data_directory.clone(), toml.limits.clone());
            xml.scheduler.enabled = toml.scheduler.enabled;
            xml.listeners.iter_mut().zip(&toml.listeners).for_each(|(ours, theirs)| ours.name = theirs.name.clone());
            assert_eq!(xml.to_toml(), toml.to_toml(), "{}", path.display());
            pair_count += 1;
        }
    }
    assert!(pair_count >= 10, "only {pair_count} examples were found");
}
