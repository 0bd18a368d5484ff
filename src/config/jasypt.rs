//! Decrypts the `ENC(...)` values that Jasypt writes: Base64 of a salt, for AES an initial vector, and the secret.

use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockCipherDecrypt, BlockModeDecrypt, KeyInit, KeyIvInit};
use data_encoding::BASE64;
use md5::{Digest, Md5};
use pkcs12::kdf::{Pkcs12KeyType, derive_key_utf8};

/// How every error starts.
pub const UNDECRYPTABLE: &str = "cannot be decrypted";

/// Takes the bytes, the password and the number of iterations.
type Scheme = fn(&[u8], &str, u16) -> Option<Vec<u8>>;

const SCHEMES: [(&str, Scheme); 3] = [
    ("PBEWithMD5AndDES", md5_and_des),
    ("PBEWithSHA1AndDESede", sha1_and_triple_des),
    ("PBEWithHMACSHA512AndAES_256", sha512_and_aes),
];

pub struct Decryptor {
    pub algorithm: String,
    /// Or why there is none, which matters only once a value needs it.
    pub password: Result<String, String>,
    pub iteration_count: u16,
}

impl Default for Decryptor {
    fn default() -> Self {
        Self {
            algorithm: SCHEMES[0].0.into(),
            password: Err("the encryptor has no password".into()),
            iteration_count: 1000,
        }
    }
}

impl Decryptor {
    /// A value that is not encrypted is returned as it is. An error never quotes the value.
    pub fn reveal(&self, value: &str) -> Result<String, String> {
        let Some(encoded) = value.trim().strip_prefix("ENC(").and_then(|rest| rest.strip_suffix(')')) else {
            return Ok(value.into());
        };
        let (_, scheme) =
            SCHEMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(&self.algorithm)).ok_or_else(|| {
                format!("{UNDECRYPTABLE} with {:?}; use one of {:?}", self.algorithm, SCHEMES.map(|(name, _)| name))
            })?;
        let password = self.password.as_ref().map_err(|cause| format!("{UNDECRYPTABLE}: {cause}"))?;
        let clear = BASE64.decode(encoded.as_bytes()).ok().and_then(|it| scheme(&it, password, self.iteration_count));
        clear.and_then(|it| String::from_utf8(it).ok()).ok_or(format!("{UNDECRYPTABLE} with this password"))
    }
}

fn md5_and_des(bytes: &[u8], password: &str, iteration_count: u16) -> Option<Vec<u8>> {
    let (salt, secret) = bytes.split_at_checked(8)?;
    let first = Md5::digest([password.as_bytes(), salt].concat());
    let derived = (1..iteration_count).fold(first, |digest, _| Md5::digest(digest));
    decrypt::<des::Des>(&derived[..8], &derived[8..], secret)
}

fn sha1_and_triple_des(bytes: &[u8], password: &str, iteration_count: u16) -> Option<Vec<u8>> {
    let (salt, secret) = bytes.split_at_checked(8)?;
    let derive =
        |what, length| derive_key_utf8::<sha1::Sha1>(password, salt, what, iteration_count.into(), length).ok();
    decrypt::<des::TdesEde3>(&derive(Pkcs12KeyType::EncryptionKey, 24)?, &derive(Pkcs12KeyType::Iv, 8)?, secret)
}

fn sha512_and_aes(bytes: &[u8], password: &str, iteration_count: u16) -> Option<Vec<u8>> {
    let (salt, rest) = bytes.split_at_checked(16)?;
    let (vector, secret) = rest.split_at_checked(16)?;
    let (mut key, rounds) = ([0; 32], u32::from(iteration_count).try_into().ok()?);
    ring::pbkdf2::derive(ring::pbkdf2::PBKDF2_HMAC_SHA512, rounds, salt, password.as_bytes(), &mut key);
    decrypt::<aes::Aes256>(&key, vector, secret)
}

fn decrypt<Cipher: KeyInit + BlockCipherDecrypt>(key: &[u8], vector: &[u8], secret: &[u8]) -> Option<Vec<u8>> {
    cbc::Decryptor::<Cipher>::new_from_slices(key, vector).ok()?.decrypt_padded_vec::<Pkcs7>(secret).ok()
}
