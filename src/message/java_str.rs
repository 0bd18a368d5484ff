//! Strings as Java writes them.

use std::borrow::Cow;
use std::fmt;

use simd_cesu8::mutf8;

/// Modified UTF-8. It stays as bytes because it may hold a lone surrogate, which a `str` cannot.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JavaStr<'a>(pub &'a [u8]);

impl<'a> JavaStr<'a> {
    pub fn encode(text: &str) -> Cow<'_, [u8]> {
        mutf8::encode(text)
    }

    /// A lone surrogate becomes U+FFFD.
    pub fn to_str(self) -> Cow<'a, str> {
        mutf8::decode_lossy(self.0)
    }

    /// Whether Java can read these bytes. A string that it cannot would disconnect every consumer that got it.
    #[inline]
    pub(super) fn is_well_formed(self) -> bool {
        if self.0.is_ascii() {
            return true;
        }
        let mut rest = self.0;
        loop {
            rest = match rest {
                [] => return true,
                [0x00..=0x7F, rest @ ..]
                | [0xC0..=0xDF, 0x80..=0xBF, rest @ ..]
                | [0xE0..=0xEF, 0x80..=0xBF, 0x80..=0xBF, rest @ ..] => rest,
                _ => return false,
            };
        }
    }
}

impl fmt::Display for JavaStr<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_str())
    }
}

impl fmt::Debug for JavaStr<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_str(), f)
    }
}
