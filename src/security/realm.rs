//! Reads Jetty's `jetty-realm.properties`, whose lines are `name: password, role, role`.

use std::path::Path;

use data_encoding::HEXLOWER_PERMISSIVE;

use super::files::{self, LoadError};
use super::password::{Digest, Password};
use super::{Logins, Principal};
use crate::config::Secret;

/// DES crypt looks at eight characters only, and Jetty never decrypts a Jasypt value.
const UNSUPPORTED: [&str; 2] = ["CRYPT:", "ENC("];

pub(super) fn read(file: &Path) -> Result<Logins, LoadError> {
    let mut logins = Logins::default();
    for (name, value) in files::read_properties(file)? {
        let mut parts = value.split(',').map(str::trim);
        let password = read_password(parts.next().unwrap_or_default())
            .map_err(|cause| LoadError::new(file, format!("the password of {name:?} {cause}")))?;
        logins.add(Principal { name, groups: parts.map(String::from).collect(), hash: None }, password);
    }
    Ok(logins)
}

fn read_password(text: &str) -> Result<Password, String> {
    if let Some(form) = UNSUPPORTED.iter().find(|form| text.starts_with(*form)) {
        let advice = "give it as plain text, OBF: or MD5:, or as a hash in [console.logins]";
        return Err(format!("starts with {form:?}, which is not supported; {advice}"));
    }
    if let Some(digits) = text.strip_prefix("MD5:") {
        let digest = HEXLOWER_PERMISSIVE.decode(digits.as_bytes()).ok().filter(|digest| digest.len() == 16);
        let digest = digest.ok_or("needs 32 hexadecimal digits after MD5:")?;
        return Ok(Password::Md5(Digest::of_bytes(&digest)));
    }
    let plain = match text.strip_prefix("OBF:") {
        Some(obfuscated) => deobfuscate(obfuscated).ok_or("is not valid after OBF:")?,
        None => text.into(),
    };
    if plain.is_empty() { Err("is empty".into()) } else { Ok(Password::Plain(Digest::of(&Secret::new(plain)))) }
}

/// Four digits in base 36 hold two bytes. After a `U` the first is the password's. Otherwise they are its sum with
/// and its difference from another, each raised by 127.
fn deobfuscate(mut text: &str) -> Option<String> {
    let mut bytes = Vec::new();
    while !text.is_empty() {
        let marked = text.strip_prefix('U');
        let (digits, rest) = marked.unwrap_or(text).split_at_checked(4)?;
        let number = i32::from_str_radix(digits, 36).ok()?;
        let (high, low) = (number >> 8, number & 0xff);
        bytes.push(u8::try_from(if marked.is_some() { high } else { (high + low) / 2 - 127 }).ok()?);
        text = rest;
    }
    String::from_utf8(bytes).ok()
}
