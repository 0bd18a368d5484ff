//! A message's body, for whoever must look into it.

use std::borrow::Cow;
use std::io::Read;

use flate2::bufread::ZlibDecoder;

use super::wire::Reader;
use super::{BodyKind, Field, JavaStr, Message};

/// A compressed body that would grow past this is not read.
const INFLATED_BYTES_MAX: usize = 100 << 20;

/// Inflated, if it was compressed.
#[derive(Debug, PartialEq, Eq)]
pub enum Body<'a> {
    /// Also a text message whose text is null, and a blob message.
    None,
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    /// For [`super::MapEntries::new`].
    Map(Cow<'a, [u8]>),
    /// For [`super::Values::of_stream`].
    Stream(Cow<'a, [u8]>),
    /// In Java's serialization.
    Object(Cow<'a, [u8]>),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the body is damaged, or inflates to more than {INFLATED_BYTES_MAX} bytes")]
pub struct UnreadableBody;

impl<'a> Body<'a> {
    pub fn of(message: &'a Message) -> Result<Self, UnreadableBody> {
        let (kind, mut bytes) = (message.body_kind(), Cow::Borrowed(message.body()));
        if message.has(Field::Compressed) && !bytes.is_empty() {
            let reader = &mut Reader::new(message.body());
            let length = (kind == BodyKind::Bytes).then(|| reader.i32()).transpose().or(Err(UnreadableBody))?;
            let mut plain = inflate(reader.rest())?;
            // A bytes message gives its length first, and the Java client compresses the rest of its buffer too.
            plain.truncate(length.map_or(usize::MAX, |length| length as usize));
            bytes = plain.into();
        }
        Ok(match kind {
            BodyKind::None | BodyKind::Blob => Self::None,
            BodyKind::Text if bytes.is_empty() || bytes.starts_with(&(-1i32).to_be_bytes()) => Self::None,
            BodyKind::Text => Self::Text(match bytes {
                Cow::Borrowed(bytes) => text_in(bytes)?,
                Cow::Owned(bytes) => text_in(&bytes)?.into_owned().into(),
            }),
            BodyKind::Bytes => Self::Bytes(bytes),
            BodyKind::Map => Self::Map(bytes),
            BodyKind::Stream => Self::Stream(bytes),
            BodyKind::Object => Self::Object(bytes),
        })
    }
}

fn inflate(stream: &[u8]) -> Result<Vec<u8>, UnreadableBody> {
    let mut bytes = Vec::new();
    ZlibDecoder::new(stream).take(INFLATED_BYTES_MAX as u64 + 1).read_to_end(&mut bytes).or(Err(UnreadableBody))?;
    if bytes.len() > INFLATED_BYTES_MAX { Err(UnreadableBody) } else { Ok(bytes) }
}

fn text_in(bytes: &[u8]) -> Result<Cow<'_, str>, UnreadableBody> {
    Ok(JavaStr(Reader::new(bytes).long_run().or(Err(UnreadableBody))?).to_str())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::{Destination, Draft};

    fn deflate(plain: &[u8]) -> Vec<u8> {
        let mut stream = Vec::new();
        flate2::bufread::ZlibEncoder::new(plain, flate2::Compression::fast()).read_to_end(&mut stream).unwrap();
        stream
    }

    fn compressed(kind: BodyKind, body: &[u8]) -> Message {
        Draft::new(&Destination::queue("a")).body(kind, body).encoded(Field::Compressed, vec![1]).build()
    }

    #[test]
    fn a_compressed_body_reads_as_the_plain_one() {
        let plain = Draft::text(&Destination::queue("a"), "nul\0 😀").build();
        assert_eq!(Body::of(&plain), Ok(Body::Text("nul\0 😀".into())));
        assert_eq!(Body::of(&compressed(BodyKind::Text, &deflate(plain.body()))), Body::of(&plain));
        let bytes = [&[0, 0, 0, 3][..], &deflate(b"abc and padding")].concat();
        assert_eq!(Body::of(&compressed(BodyKind::Bytes, &bytes)), Ok(Body::Bytes(b"abc".into())));
        assert_eq!(Body::of(&compressed(BodyKind::Bytes, b"no")), Err(UnreadableBody));
    }
}
