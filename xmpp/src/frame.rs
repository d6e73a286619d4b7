//! Cuts the server's byte stream into stanzas, and bounds each one's length and depth before any
//! tree is built. A bad stanza costs that stanza alone: the next one is read as usual.

use std::io;

use bytes::{Buf, BytesMut};
use tokio_util::codec::Decoder;
use xmpp_parsers::minidom::Element;

use crate::xml;

/// The largest stanza that is read: twice what the most generous server relays.
const MAX_BYTES: usize = 2 * 1024 * 1024;
/// The deepest nesting that is read. A forwarded, formatted message is about ten deep.
const MAX_DEPTH: usize = 64;

#[derive(Debug)]
pub(crate) enum Frame {
    Element(Element),
    /// A stanza that was too long, too deep or malformed, and why.
    Skipped(String),
    /// The stream's footer.
    End,
}

/// Where in the markup the last byte was.
#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    Text,
    AfterOpeningBracket,
    StartTag {
        after_slash: bool,
    },
    Value {
        quote: u8,
    },
    EndTag,
    /// In `<![CDATA[…]]>`, the only `<!` that XMPP allows.
    CData {
        brackets: u8,
    },
}

#[derive(Default)]
pub(crate) struct Framer {
    place: Place,
    depth: usize,
    /// How much of the buffer has been looked at, so that each byte is looked at once.
    scanned: usize,
    skipping: Option<&'static str>,
}

/// What a byte completes.
enum Boundary {
    Stanza,
    Stream,
}

impl Framer {
    fn advance(&mut self, byte: u8) -> Option<Boundary> {
        use Place::*;
        let before = self.place;
        self.place = match (before, byte) {
            (Text, b'<') => AfterOpeningBracket,
            (Text, _) | (StartTag { .. } | EndTag | CData { brackets: 2 }, b'>') => Text,
            (AfterOpeningBracket, b'/') | (EndTag, _) => EndTag,
            (AfterOpeningBracket, b'!') => CData { brackets: 0 },
            (StartTag { .. }, b'"' | b'\'') => Value { quote: byte },
            (AfterOpeningBracket | StartTag { .. }, _) => StartTag { after_slash: byte == b'/' },
            (Value { quote }, _) if quote == byte => StartTag { after_slash: false },
            (Value { .. }, _) => before,
            (CData { brackets }, b']') => CData { brackets: 2.min(brackets + 1) },
            (CData { .. }, _) => CData { brackets: 0 },
        };
        match (before, byte) {
            (StartTag { after_slash: false }, b'>') => self.depth += 1,
            (StartTag { after_slash: true }, b'>') => {}
            (EndTag, b'>') if self.depth == 0 => return Some(Boundary::Stream),
            (EndTag, b'>') => self.depth -= 1,
            _ => return None,
        }
        if self.depth > MAX_DEPTH {
            self.skipping = Some("it is nested too deeply");
        }
        (self.depth == 0).then_some(Boundary::Stanza)
    }

    fn between_stanzas(&self) -> bool {
        self.depth == 0 && matches!(self.place, Place::Text)
    }
}

impl Decoder for Framer {
    type Item = Frame;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame>> {
        if self.between_stanzas() {
            buffer.advance(buffer.iter().take_while(|&&byte| byte != b'<').count());
        }
        let mut boundary = None;
        while boundary.is_none() && self.scanned < buffer.len() {
            boundary = self.advance(buffer[self.scanned]);
            self.scanned += 1;
        }
        if self.scanned > MAX_BYTES {
            self.skipping = Some("it is too long");
        }
        if boundary.is_none() && self.skipping.is_none() {
            return Ok(None);
        }
        let bytes = buffer.split_to(std::mem::take(&mut self.scanned));
        Ok(boundary.map(|boundary| match (boundary, self.skipping.take()) {
            (Boundary::Stream, _) => Frame::End,
            (Boundary::Stanza, Some(why)) => Frame::Skipped(why.to_owned()),
            (Boundary::Stanza, None) => xml::parse(&bytes)
                .map_or_else(|error| Frame::Skipped(error.to_string()), Frame::Element),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The name of each frame, and the most that was ever buffered.
    fn read(stream: &str, chunk: usize) -> (Vec<String>, usize) {
        let (mut framer, mut buffer) = (Framer::default(), BytesMut::new());
        let (mut frames, mut peak) = (Vec::new(), 0);
        for bytes in stream.as_bytes().chunks(chunk) {
            buffer.extend_from_slice(bytes);
            peak = peak.max(buffer.len());
            while let Some(frame) = framer.decode(&mut buffer).unwrap() {
                frames.push(match frame {
                    Frame::Element(element) => element.name().to_owned(),
                    Frame::Skipped(_) => "skipped".to_owned(),
                    Frame::End => "end".to_owned(),
                });
            }
        }
        (frames, peak)
    }

    #[test]
    fn stanzas_are_found_wherever_the_reads_fall() {
        let stream = " <a x='/>' y=\"'>\"><b/>é > /></a>\n<r/><c><![CDATA[</c>]]]></c>\
                      <stream:error/></stream:stream>";
        for chunk in 1..=stream.len() {
            assert_eq!(read(stream, chunk).0, ["a", "r", "c", "error", "end"]);
        }
    }

    #[test]
    fn a_bad_stanza_is_skipped_and_the_next_is_read() {
        for bad in [
            format!("<message id='{}'/>", "x".repeat(9_000)),
            format!("{}{}", "<a>".repeat(30_000), "</a>".repeat(30_000)),
            "<message><x:undeclared/></message>".to_owned(),
            "<message>\u{8}</message>".to_owned(),
            "<message><a></b></message>".to_owned(),
        ] {
            assert_eq!(read(&format!("{bad}<next/>"), 4096).0, ["skipped", "next"]);
        }
    }

    #[test]
    fn an_overlong_stanza_is_not_kept_in_memory() {
        let (frames, peak) = read(&format!("<a>{}</a><next/>", "x".repeat(3 * MAX_BYTES)), 4096);
        assert_eq!(frames, ["skipped", "next"]);
        assert!(peak <= MAX_BYTES + 4096);
    }
}
