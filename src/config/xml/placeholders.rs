//! Spring's `${name}` and `${name:default}`.

use std::path::{self, Path};

const NESTING_MAX: usize = 8;

/// Looks up an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub struct Placeholders<'a> {
    /// The properties that ActiveMQ's start script sets.
    folders: [(&'static str, String); 4],
    environment: Environment<'a>,
}

impl<'a> Placeholders<'a> {
    pub fn new(file: &Path, data_directory: Option<&Path>, environment: Environment<'a>) -> Self {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let file = path::absolute(file).unwrap_or_else(|_| file.into());
        let conf = file.parent().unwrap_or(&file);
        let installation = conf.parent().filter(|_| conf.ends_with("conf")).unwrap_or(conf);

        let home = environment("ACTIVEMQ_HOME").unwrap_or_else(|| text(installation));
        let base = environment("ACTIVEMQ_BASE").unwrap_or_else(|| home.clone());
        let data = data_directory.map(text).or_else(|| environment("ACTIVEMQ_DATA"));
        let data = data.unwrap_or_else(|| text(&Path::new(&base).join("data")));
        let folders =
            [("activemq.conf", text(conf)), ("activemq.home", home), ("activemq.base", base), ("activemq.data", data)];
        Self { folders, environment }
    }

    /// The folder of the file.
    pub fn conf(&self) -> &Path {
        Path::new(&self.folders[0].1)
    }

    /// What a placeholder stands for is taken as it is, and not expanded again.
    pub fn expand(&self, text: &str) -> Result<String, String> {
        if text.contains("#{") {
            return Err(format!("{text:?} holds a Spring expression, which needs Java; use ${{NAME}} or the value"));
        }
        self.expand_nested(text, 0)
    }

    fn expand_nested(&self, mut text: &str, depth: usize) -> Result<String, String> {
        if depth > NESTING_MAX {
            return Err(format!("placeholders are nested more than {NESTING_MAX} deep"));
        }
        let mut expanded = String::new();
        while let Some((before, opened)) = text.split_once("${") {
            let (inside, after) = split_at_closing_brace(opened).ok_or("a ${ has no closing }")?;
            let (name, default) =
                inside.split_once(':').map_or((inside, None), |(name, default)| (name, Some(default)));
            expanded += before;
            expanded += &match (self.get(name), default) {
                (Some(value), _) => value,
                (None, Some(default)) => self.expand_nested(default, depth + 1)?,
                (None, None) => {
                    return Err(format!(
                        "{name:?} has no value; set the environment variable {:?}",
                        variable_for(name)
                    ));
                }
            };
            text = after;
        }
        Ok(expanded + text)
    }

    fn get(&self, name: &str) -> Option<String> {
        let folder = self.folders.iter().find(|(folder, _)| *folder == name).map(|(_, path)| path.clone());
        folder.or_else(|| (self.environment)(name)).or_else(|| (self.environment)(&variable_for(name)))
    }
}

/// The spelling of a property that a shell can set.
fn variable_for(name: &str) -> String {
    name.replace(['.', '-'], "_").to_uppercase()
}

fn split_at_closing_brace(text: &str) -> Option<(&str, &str)> {
    let mut open = 1;
    let (end, _) = text.match_indices(['{', '}']).find(|&(_, brace)| {
        open += if brace == "{" { 1 } else { -1 };
        open == 0
    })?;
    Some((&text[..end], &text[end + 1..]))
}
