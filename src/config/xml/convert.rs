//! From ActiveMQ's spelling of a value to the TOML's. The setting's own type then checks it.

use crate::config::DURATION_MAX;
use crate::config::broker::STOCK_HEAP_BYTES;
use crate::config::scalars::{parse_flag, parse_size};
use crate::config::setting::OFF;
use crate::message::{Destination, DestinationKind};

pub type Convert = fn(&str) -> Outcome;
type Outcome = Result<Converted, String>;

pub enum Converted {
    /// The value leaves the setting as it is.
    Nothing,
    One(String),
    /// Appended to the setting's list.
    Many(Vec<String>),
}

fn one(value: impl ToString) -> Outcome {
    Ok(Converted::One(value.to_string()))
}

fn one_if(applies: bool, value: &str) -> Outcome {
    if applies { one(value) } else { Ok(Converted::Nothing) }
}

fn integer(text: &str) -> Result<i64, String> {
    text.trim().parse().map_err(|_| format!("expected a whole number, found {text:?}"))
}

/// For names and prefixes, where a space counts.
pub fn text(text: &str) -> Outcome {
    one(text)
}

/// For flags, counts and sizes, which are spelled alike in both forms.
pub fn plain(text: &str) -> Outcome {
    one(text.trim())
}

pub fn words(text: &str) -> Outcome {
    Ok(Converted::Many(text.split_whitespace().map(String::from).collect()))
}

/// A comma list, such as of groups.
pub fn names(text: &str) -> Outcome {
    Ok(Converted::Many(text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect()))
}

/// Taken as it stands, an encrypted value would become the password.
pub fn secret(text: &str) -> Outcome {
    if text.starts_with("ENC(") {
        Err("is encrypted; put it in the properties of an EncryptablePropertyPlaceholderConfigurer".into())
    } else {
        one(text)
    }
}

/// A Spring resource. A relative one is looked for beside the file, which is on ActiveMQ's class path.
pub fn resource(text: &str) -> Outcome {
    one(resource_path(text))
}

pub fn resource_path(text: &str) -> &str {
    let path = ["file://", "file:", "classpath:"].iter().find_map(|scheme| text.trim().strip_prefix(scheme));
    path.unwrap_or(text.trim()).trim_end_matches('/')
}

/// Versions before 1.2 are left out, as Java leaves them out too.
pub fn tls_versions(text: &str) -> Outcome {
    let versions =
        text.split(',').map(str::trim).filter(|name| !matches!(*name, "SSLv2Hello" | "SSLv3" | "TLSv1" | "TLSv1.1"));
    Ok(Converted::Many(versions.map(String::from).collect()))
}

pub fn optional_if_true(text: &str) -> Outcome {
    one_if(parse_flag(text)?, "optional")
}

pub fn required_if_true(text: &str) -> Outcome {
    one_if(parse_flag(text)?, "required")
}

/// Zero and `Long.MAX_VALUE` are common ways to say "at once" and "never", so both ends are clamped.
pub fn millis(text: &str) -> Outcome {
    let millis =
        u128::try_from(integer(text)?).map_err(|_| format!("expected 0 or more milliseconds, found {text:?}"))?;
    one(format!("{}ms", millis.clamp(1, DURATION_MAX.as_millis())))
}

/// Zero and below turn the setting off.
pub fn positive_millis(text: &str) -> Outcome {
    if integer(text)? > 0 { millis(text) } else { one(OFF) }
}

pub fn millis_unless_negative(text: &str) -> Outcome {
    if integer(text)? >= 0 { millis(text) } else { one(OFF) }
}

/// Zero and below leave the setting as it is.
pub fn millis_if_positive(text: &str) -> Outcome {
    if integer(text)? > 0 { millis(text) } else { Ok(Converted::Nothing) }
}

pub fn positive_count(text: &str) -> Outcome {
    if integer(text)? > 0 { plain(text) } else { one(OFF) }
}

pub fn count_unless_negative(text: &str) -> Outcome {
    if integer(text)? >= 0 { plain(text) } else { one(OFF) }
}

/// Zero means no limit.
pub fn size_limit(text: &str) -> Outcome {
    if parse_size(text)? > 0 { plain(text) } else { one(OFF) }
}

pub fn percent_of_heap(text: &str) -> Outcome {
    match integer(text)? {
        percent @ 1..=100 => one(STOCK_HEAP_BYTES * percent as u64 / 100),
        _ => Err(format!("expected 1 to 100, found {text:?}")),
    }
}

pub fn off_if_false(text: &str) -> Outcome {
    one_if(!parse_flag(text)?, OFF)
}

pub fn wait_if_false(text: &str) -> Outcome {
    one_if(!parse_flag(text)?, "wait")
}

/// Any other text is [`wait_if_false`]'s to report.
pub fn fail_if_true(text: &str) -> Outcome {
    one_if(parse_flag(text) == Ok(true), "fail")
}

pub fn delivery_mode(text: &str) -> Outcome {
    one(if parse_flag(text)? { "persistent" } else { "non_persistent" })
}

pub fn queue(text: &str) -> Outcome {
    one(Destination::parse(DestinationKind::Queue, text).map_err(|error| error.to_string())?)
}

pub fn topic(text: &str) -> Outcome {
    one(Destination::parse(DestinationKind::Topic, text).map_err(|error| error.to_string())?)
}

pub fn queues(text: &str) -> Outcome {
    destinations(DestinationKind::Queue, text)
}

pub fn topics(text: &str) -> Outcome {
    destinations(DestinationKind::Topic, text)
}

pub fn all_temp_queues(text: &str) -> Outcome {
    if parse_flag(text)? { destinations(DestinationKind::TempQueue, ">") } else { Ok(Converted::Nothing) }
}

pub fn all_temp_topics(text: &str) -> Outcome {
    if parse_flag(text)? { destinations(DestinationKind::TempTopic, ">") } else { Ok(Converted::Nothing) }
}

fn destinations(kind: DestinationKind, text: &str) -> Outcome {
    let parts = Destination::parse_list(kind, text).map_err(|error| error.to_string())?;
    Ok(Converted::Many(parts.iter().map(Destination::to_string).collect()))
}
