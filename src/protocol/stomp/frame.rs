//! Cuts a byte stream into STOMP frames, reads their headers, and writes frames.
//!
//! No byte is scanned twice, however the stream is cut, and a frame is refused as soon as it is seen to pass a limit.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;

use memchr::memchr;
use smallvec::SmallVec;

const LINE_BYTES_MAX: usize = 10 << 10;
const HEADER_COUNT_MAX: usize = 1000;
/// Up to this many headers are kept without an allocation, and compared pairwise.
const FEW_HEADERS: usize = 16;
pub const CONTENT_LENGTH: &str = "content-length";

/// CONNECT and CONNECTED frames always follow the rules of 1.0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    #[default]
    V10,
    V11,
    V12,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error("The frame is over the limit of {0} bytes")]
    TooLarge(usize),
    #[error("A command or header is over the limit of {LINE_BYTES_MAX} bytes")]
    LongLine,
    #[error("The frame has more than {HEADER_COUNT_MAX} headers")]
    ManyHeaders,
    #[error("A header has no colon")]
    NoColon,
    #[error("The content-length is not a number of bytes")]
    BadLength,
    #[error("No NUL follows as many bytes as the content-length gives")]
    NoTerminator,
}

/// How far a frame has been scanned.
#[derive(Debug, Default)]
struct Scan {
    position: usize,
    line_start: usize,
    line_count: usize,
    content_length: Option<usize>,
    body_start: Option<usize>,
}

impl Scan {
    /// Where the body starts and ends, if all of the frame is in `bytes`.
    fn resume(&mut self, bytes: &[u8], limit: usize) -> Result<Option<(usize, usize)>, FrameError> {
        let (bytes, is_cut) = (&bytes[..bytes.len().min(limit)], bytes.len() >= limit);
        let end = match (self.scan_head(bytes)?, self.content_length) {
            (None, _) => None,
            (Some(start), Some(length)) if length >= limit - start => return Err(FrameError::TooLarge(limit)),
            (Some(start), Some(length)) => match bytes.get(start + length) {
                Some(1..) => return Err(FrameError::NoTerminator),
                terminator => terminator.map(|_| start + length),
            },
            (Some(_), None) => self.find(0, bytes),
        };
        if end.is_none() && is_cut { Err(FrameError::TooLarge(limit)) } else { Ok(self.body_start.zip(end)) }
    }

    fn find(&mut self, byte: u8, bytes: &[u8]) -> Option<usize> {
        let found = memchr(byte, bytes.get(self.position..)?).map(|offset| self.position + offset);
        self.position = found.map_or(bytes.len(), |index| index + 1);
        found
    }

    fn scan_head(&mut self, bytes: &[u8]) -> Result<Option<usize>, FrameError> {
        while self.body_start.is_none() {
            let end = self.find(b'\n', bytes);
            let line = bytes.get(self.line_start..end.unwrap_or(bytes.len())).unwrap_or_default();
            match line {
                _ if line.len() > LINE_BYTES_MAX => return Err(FrameError::LongLine),
                _ if end.is_none() => break,
                b"" | b"\r" => self.body_start = Some(self.position),
                _ if self.line_count > HEADER_COUNT_MAX => return Err(FrameError::ManyHeaders),
                _ => {
                    if let (None, Some(value)) = (self.content_length, line.strip_prefix(b"content-length:")) {
                        let length = str::from_utf8(value).ok().and_then(|text| text.trim().parse().ok());
                        self.content_length = Some(length.ok_or(FrameError::BadLength)?);
                    }
                    (self.line_start, self.line_count) = (self.position, self.line_count + 1);
                }
            }
        }
        Ok(self.body_start)
    }
}

/// Holds the start of a frame whose end has not arrived.
#[derive(Debug, Default)]
pub struct Splitter {
    partial: Vec<u8>,
    scan: Scan,
}

/// A whole frame, without its NUL.
#[derive(Debug)]
pub struct RawFrame<'a> {
    bytes: Cow<'a, [u8]>,
    body_start: usize,
}

impl Splitter {
    pub fn partial_bytes(&self) -> usize {
        self.partial.len()
    }

    /// Takes the next frame off the front of `input`. `None` means that `input` is used up.
    pub fn next<'a>(&mut self, input: &mut &'a [u8], limit: usize) -> Result<Option<RawFrame<'a>>, FrameError> {
        let held = self.partial.len();
        if held == 0 {
            // Heart-beats, and what some clients put between frames.
            *input = &input[input.iter().take_while(|byte| matches!(byte, b'\n' | b'\r' | 0)).count()..];
        } else {
            self.partial.extend_from_slice(input);
        }
        let Some((body_start, end)) = self.scan.resume(if held == 0 { input } else { &self.partial }, limit)? else {
            if held == 0 {
                self.partial.extend_from_slice(input);
            }
            *input = &[];
            return Ok(None);
        };
        let Self { mut partial, .. } = std::mem::take(self);
        partial.truncate(end);
        let bytes = if held == 0 { input[..end].into() } else { partial.into() };
        *input = &input[end + 1 - held..];
        Ok(Some(RawFrame { bytes, body_start }))
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    pub command: &'a [u8],
    /// Of a repeated header, only the first.
    pub headers: SmallVec<[(Cow<'a, str>, Cow<'a, str>); FEW_HEADERS]>,
    pub body: &'a [u8],
}

impl RawFrame<'_> {
    pub fn parse(&self, version: Version) -> Result<Frame<'_>, FrameError> {
        let (head, body) = self.bytes.split_at(self.body_start);
        let mut lines = head.split(|&byte| byte == b'\n');
        let command = lines.next().unwrap_or_default().trim_ascii();
        let mut frame = Frame { command, headers: SmallVec::new(), body };
        for line in lines.take_while(|line| !matches!(*line, b"" | b"\r")) {
            let line = line.strip_suffix(b"\r").filter(|_| version != Version::V11).unwrap_or(line);
            let colon = memchr(b':', line).ok_or(FrameError::NoColon)?;
            let name = unescape(&line[..colon], version);
            if frame.headers.len() >= FEW_HEADERS || frame.get(&name).is_none() {
                frame.headers.push((name, unescape(&line[colon + 1..], version)));
            }
        }
        if frame.headers.len() > FEW_HEADERS {
            let mut seen = foldhash::HashSet::default();
            frame.headers.retain(|(name, _)| seen.insert(name.clone()));
        }
        Ok(frame)
    }
}

impl Frame<'_> {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other == name).map(|(_, value)| &**value)
    }
}

/// As in ActiveMQ, a backslash that starts no escape stands for itself.
fn unescape(bytes: &[u8], version: Version) -> Cow<'_, str> {
    if version == Version::V10 {
        return String::from_utf8_lossy(bytes.trim_ascii());
    }
    let text = String::from_utf8_lossy(bytes);
    if !bytes.contains(&b'\\') {
        return text;
    }
    let pieces = text.split("\\\\").map(|piece| piece.replace("\\n", "\n").replace("\\r", "\r").replace("\\c", ":"));
    pieces.collect::<Vec<_>>().join("\\").into()
}

/// Appends one frame, from its command to its body.
#[must_use]
pub struct FrameWriter<'a> {
    out: &'a mut Vec<u8>,
    version: Version,
}

impl<'a> FrameWriter<'a> {
    pub fn new(out: &'a mut Vec<u8>, command: &str, version: Version) -> Self {
        out.extend_from_slice(command.as_bytes());
        Self { out, version }
    }

    /// The value stays one header, whatever it holds.
    pub fn header(&mut self, name: &str, value: &str) -> &mut Self {
        self.out.push(b'\n');
        self.escape(name, true);
        self.out.push(b':');
        self.escape(value, false);
        self
    }

    pub fn optional(&mut self, name: &str, value: Option<impl AsRef<str>>) -> &mut Self {
        value.into_iter().for_each(|value| _ = self.header(name, value.as_ref()));
        self
    }

    /// For a value that needs no escapes.
    pub fn number(&mut self, name: &str, value: impl Display) -> &mut Self {
        write!(self.out, "\n{name}:{value}").expect("a vector takes every write");
        self
    }

    /// 1.0 has no escapes, but borrows those without which the frame would break. No version has one for NUL.
    fn escape(&mut self, text: &str, is_name: bool) {
        let (has_escapes, mut start) = (self.version > Version::V10, 0);
        for (index, byte) in text.bytes().enumerate() {
            let escape = match byte {
                b'\n' => "\\n",
                b'\r' if self.version == Version::V12 => "\\r",
                b':' if has_escapes || is_name => "\\c",
                b'\\' if has_escapes => "\\\\",
                0 => "\u{FFFD}",
                _ => continue,
            };
            self.out.extend_from_slice(&text.as_bytes()[start..index]);
            self.out.extend_from_slice(escape.as_bytes());
            start = index + 1;
        }
        self.out.extend_from_slice(&text.as_bytes()[start..]);
    }

    /// Clients take a frame with a length to hold bytes, so text gets one only if it has a NUL.
    pub fn text(&mut self, text: &str) {
        if memchr(0, text.as_bytes()).is_some() { self.bytes(text.as_bytes()) } else { self.end(text.as_bytes()) }
    }

    pub fn bytes(&mut self, body: &[u8]) {
        self.number(CONTENT_LENGTH, body.len()).end(body);
    }

    fn end(&mut self, body: &[u8]) {
        [b"\n\n", body, b"\0\n"].into_iter().for_each(|piece| self.out.extend_from_slice(piece));
    }
}

/// How many of `written` make up its first frame or heart-beat, as [`FrameWriter`] wrote them.
pub(super) fn first_length(written: &[u8]) -> usize {
    if written.starts_with(b"\n") {
        return 1;
    }
    let head = &written[..memchr::memmem::find(written, b"\n\n").expect("the broker's own frames are whole")];
    let last_line = &head[memchr::memrchr(b'\n', head).map_or(0, |index| index + 1)..];
    let length = last_line.strip_prefix(b"content-length:").and_then(|text| str::from_utf8(text).ok()?.parse().ok());
    let body = &written[head.len() + 2..];
    head.len() + 2 + length.or_else(|| memchr(0, body)).expect("the broker's own frames are whole") + 2
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(stream: &[u8], piece_length: usize, limit: usize) -> Result<Vec<String>, FrameError> {
        let (mut splitter, mut found) = (Splitter::default(), Vec::new());
        for mut piece in stream.chunks(piece_length) {
            while let Some(raw) = splitter.next(&mut piece, limit)? {
                let Frame { command, headers, body } = raw.parse(Version::V12)?;
                found.push(format!("{} {headers:?} {}", command.escape_ascii(), body.escape_ascii()));
            }
        }
        Ok(found)
    }

    #[test]
    fn frames_come_out_whole_however_the_stream_is_cut() {
        let stream = b"\n\r\nA\r\nk:a\\c\\\\n\\x\r\nk:2\r\n\r\nhi\0\nB\ncontent-length:2\n\n\0\n\0C\n\n\0";
        let expected = [r#"A [("k", "a:\\n\\x")] hi"#, r#"B [("content-length", "2")] \x00\n"#, "C [] "];
        (1..=stream.len()).for_each(|length| assert_eq!(read(stream, length, 40).unwrap(), expected, "{length}"));
    }

    #[test]
    fn a_frame_past_a_limit_is_refused_before_its_end() {
        let refusal = |stream: String| read(stream.as_bytes(), 100, 20_000).unwrap_err();
        assert_eq!(refusal(format!("A\ncontent-length:{}\n\n", usize::MAX)), FrameError::TooLarge(20_000));
        assert_eq!(refusal(format!("A\n\n{}", "x".repeat(20_000))), FrameError::TooLarge(20_000));
        assert_eq!(refusal("x".repeat(LINE_BYTES_MAX + 1)), FrameError::LongLine);
        assert_eq!(refusal(format!("A\n{}", "a:b\n".repeat(HEADER_COUNT_MAX + 1))), FrameError::ManyHeaders);
        assert_eq!(refusal("A\ncontent-length:-1\n".into()), FrameError::BadLength);
        assert_eq!(refusal("A\ncontent-length:1\n\nab".into()), FrameError::NoTerminator);
    }

    #[test]
    fn no_header_or_text_can_break_out_of_its_frame() {
        for version in [Version::V10, Version::V11, Version::V12] {
            let mut out = Vec::new();
            FrameWriter::new(&mut out, "A", version).header("a:\n", "\n\n\0B\n").text("\0C\n\n\0");
            assert_eq!((read(&out, 1, 100).unwrap().len(), first_length(&out)), (1, out.len()));
        }
    }
}
