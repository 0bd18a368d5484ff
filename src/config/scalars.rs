//! The settings that are one piece of text, and how each is spelled.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use super::findings::Findings;
use super::setting::{Setting, read_text};
use super::tree::Node;
use super::{Address, DURATION_MAX, GIB, MIB, NameRegex, Secret};
use crate::message::{Destination, DestinationKind, Selector};

/// Largest first, as printing takes the first that fits.
const SIZE_UNITS: [(&str, u64); 5] = [("TiB", 1 << 40), ("GiB", GIB), ("MiB", MIB), ("KiB", 1 << 10), ("B", 1)];
const TIME_UNITS_MS: [(&str, u64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];

macro_rules! scalars {
    ($($type:ty: $parse:expr, |$value:ident| $print:expr;)*) => {$(
        impl Setting for $type {
            fn read(node: &Node, findings: &mut Findings) -> Option<Self> {
                read_text(node, findings, $parse)
            }

            fn write(&self) -> toml::Value {
                let $value = self;
                $print.into()
            }
        }
    )*};
}

// Counts are `u32` or `usize`, which leaves `u64` to mean a size in bytes.
scalars! {
    String: |text| Ok(text.into()), |text| text.as_str();
    Secret: |text| Ok(Secret::new(text)), |secret| secret.expose();
    bool: parse_flag, |flag| *flag;
    u32: parse_count, |count| *count;
    usize: parse_count, |count| *count as i64;
    f64: parse_factor, |factor| *factor;
    u64: parse_size, |bytes| print_size(*bytes);
    Duration: parse_duration, |duration| print_duration(*duration);
    PathBuf: parse_path, |path| path.to_string_lossy().as_ref();
    Address: parse_address, |address| address.to_string();
    Destination: parse_destination, |destination| destination.to_string();
    NameRegex: parse_regex, |regex| regex.text();
    // Absent when blank, since `off` is a selector like any other.
    Option<Selector>: parse_selector, |selector| selector.as_ref().map_or("", |selector| selector.text());
}

pub(super) fn parse_flag(text: &str) -> Result<bool, String> {
    text.to_ascii_lowercase().parse().map_err(|_| format!("expected true or false, found {text:?}"))
}

pub(super) fn parse_count<T: FromStr>(text: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("expected a whole number from 0 to {}, found {text:?}", u32::MAX))
}

fn parse_factor(text: &str) -> Result<f64, String> {
    let factor = text.parse().ok().filter(|factor: &f64| factor.is_finite() && *factor >= 0.0);
    factor.ok_or_else(|| format!("expected a number of 0 or more, found {text:?}"))
}

/// `1gb`, `1 G` and `1 GiB` are all 2^30 bytes, as in ActiveMQ.
pub(super) fn parse_size(text: &str) -> Result<u64, String> {
    let (number, unit) = split_unit(text);
    let unit = if unit.is_empty() { "B" } else { unit };
    let is_spelled =
        |name: &str| [name, &name[..1], &name.replace('i', "")].iter().any(|s| s.eq_ignore_ascii_case(unit));
    let bytes = SIZE_UNITS.iter().find(|(name, _)| is_spelled(name)).and_then(|&(_, unit)| scale(number, unit));
    bytes.ok_or_else(|| format!("expected a size such as 4096, \"64 MiB\" or \"1 gb\", found {text:?}"))
}

pub(super) fn print_size(bytes: u64) -> String {
    let (count, unit) = in_largest_unit(bytes, &SIZE_UNITS);
    format!("{count} {unit}")
}

fn parse_duration(text: &str) -> Result<Duration, String> {
    let (number, unit) = split_unit(text);
    let millis = TIME_UNITS_MS.iter().find(|(name, _)| *name == unit).and_then(|&(_, unit)| scale(number, unit));
    match millis.map(Duration::from_millis) {
        None => Err(format!("expected a time with a unit (ms, s, m, h or d), such as \"30s\", found {text:?}")),
        Some(duration) if duration.is_zero() || duration > DURATION_MAX => {
            Err(format!("{text:?} is not between 1ms and {}", print_duration(DURATION_MAX)))
        }
        Some(duration) => Ok(duration),
    }
}

fn print_duration(duration: Duration) -> String {
    let (count, unit) = in_largest_unit(duration.as_millis() as u64, &TIME_UNITS_MS);
    format!("{count}{unit}")
}

fn split_unit(text: &str) -> (&str, &str) {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    (number, unit.trim_start())
}

/// Multiplies a decimal number exactly, and rounds down.
fn scale(number: &str, unit: u64) -> Option<u64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let divisor = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
    (digits.checked_mul(unit.into())? / divisor).try_into().ok()
}

fn in_largest_unit(amount: u64, units: &[(&'static str, u64)]) -> (u64, &'static str) {
    let fitting = units.iter().find(|&&(_, unit)| unit == 1 || (amount > 0 && amount.is_multiple_of(unit)));
    let (name, unit) = fitting.expect("the last unit is 1");
    (amount / unit, name)
}

fn parse_path(text: &str) -> Result<PathBuf, String> {
    if text.is_empty() { Err("the path is empty".into()) } else { Ok(text.into()) }
}

pub(super) fn parse_address(text: &str) -> Result<Address, String> {
    if text.contains('@') {
        return Err("an address holds no user or password".into());
    }
    let address = text.rsplit_once(':').and_then(|(host, port)| {
        let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let is_plain = |c: char| c.is_alphanumeric() || "._-%".contains(c) || (c == ':' && bracketed.is_some());
        let host = Some(bracketed.unwrap_or(host)).filter(|host| !host.is_empty() && host.chars().all(is_plain))?;
        Some(Address { host: host.into(), port: port.parse().ok()? })
    });
    address
        .ok_or_else(|| format!("expected a host and port such as \"0.0.0.0:61616\" or \"[::1]:61616\", found {text:?}"))
}

fn parse_destination(text: &str) -> Result<Destination, String> {
    if !DestinationKind::ALL.iter().any(|kind| text.starts_with(kind.prefix())) {
        return Err(format!("{text:?} must start with queue://, topic://, temp-queue:// or temp-topic://"));
    }
    if text.contains(',') {
        return Err(format!("{text:?} is a list; give each destination by itself"));
    }
    Destination::parse(DestinationKind::Queue, text).map_err(|error| error.to_string())
}

fn parse_regex(text: &str) -> Result<NameRegex, String> {
    NameRegex::new(text).map_err(|error| {
        // The lines before the last only draw the expression.
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("{text:?} is not a usable regular expression: {cause}")
    })
}

fn parse_selector(text: &str) -> Result<Option<Selector>, String> {
    Selector::parse_optional(text).map_err(|error| error.to_string())
}
