//! The bounds that keep one consumer's selector from holding a core. `docs/selectors.md` states each.

/// As much as OpenWire can carry in one string.
pub const TEXT_BYTES_MAX: usize = 64 * 1024;

/// Bounds the recursion of parsing, evaluating and dropping a selector.
pub const NESTING_MAX: usize = 256;

/// One bit per character of a search's state.
pub const LIKE_PART_CHARS_MAX: usize = u128::BITS as usize;

pub const REGEX_COUNT_MAX: usize = 100;
pub const REGEX_TEXT_BYTES_MAX: usize = 8 * 1024;
pub const REGEX_COMPILED_BYTES_MAX: usize = 512 * 1024;

pub const FOLDED_CLASSES_MAX: usize = 32;
const BUILT_BYTES_MAX: usize = 1024 * 1024;
const SEARCHED_BYTES_MAX: usize = 64 * 1024 * 1024;

/// What one parse, or one evaluation, may still spend on the operations whose cost could otherwise multiply.
pub struct Budget {
    built_bytes: usize,
    searched_bytes: usize,
    folded_classes: usize,
}

impl Budget {
    pub fn new() -> Self {
        Self { built_bytes: BUILT_BYTES_MAX, searched_bytes: SEARCHED_BYTES_MAX, folded_classes: FOLDED_CLASSES_MAX }
    }

    /// Pays for a new string or list. Nested calls of `REPLACE` would grow one exponentially.
    pub fn build(&mut self, bytes: usize) -> Option<()> {
        spend(&mut self.built_bytes, bytes)
    }

    pub fn append(&mut self, built: &mut String, text: &str) -> Option<()> {
        self.build(text.len()).map(|()| built.push_str(text))
    }

    /// Pays for one of a series of searches. Each may read to the end, which makes the series quadratic.
    pub fn search(&mut self, bytes: usize) -> Option<()> {
        spend(&mut self.searched_bytes, bytes)
    }

    /// Pays for making character classes ignore case. One that spans Unicode takes milliseconds to compile.
    pub fn fold(&mut self, classes: usize) -> Option<()> {
        spend(&mut self.folded_classes, classes)
    }
}

fn spend(left: &mut usize, bytes: usize) -> Option<()> {
    *left = left.checked_sub(bytes)?;
    Some(())
}
