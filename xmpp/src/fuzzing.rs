//! What the targets in `fuzz/` assert of this crate.

use std::hash::{DefaultHasher, Hash, Hasher};

use bytes::BytesMut;
use fastrand::Rng;
use futures_util::{SinkExt, StreamExt};
use handraise_protocol::styling;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{Message, handshake::server::Response},
};
use tokio_util::codec::Decoder;

use crate::{
    Element,
    frame::{Frame, Framer},
    iq, websocket,
    xml::{self, Tag, Xml},
};

const MAX_BYTES: usize = 2 * 1024 * 1024;
const MAX_DEPTH: usize = 64;

/// The same input makes the same choices, so that a failure can be played again.
fn choices(input: &[u8]) -> Rng {
    let mut hasher = DefaultHasher::new();
    input.hash(&mut hasher);
    Rng::with_seed(hasher.finish())
}

fn chunks<'a>(mut rest: &'a [u8], random: &mut Rng) -> Vec<&'a [u8]> {
    let longest = random.usize(1..=16) + rest.len() / 64;
    let next = || rest.split_off(..random.usize(1..=longest).min(rest.len()));
    std::iter::from_fn(next).take_while(|chunk| !chunk.is_empty()).collect()
}

/// Each stanza, or else whether the frame was the stream's end.
fn frames(chunks: &[&[u8]]) -> Vec<Result<Element, bool>> {
    let (mut framer, mut buffer, mut frames) = (Framer::default(), BytesMut::new(), Vec::new());
    for chunk in chunks {
        buffer.extend_from_slice(chunk);
        while let Some(frame) = framer.decode(&mut buffer).unwrap() {
            frames.push(match frame {
                Frame::Element(element) => Ok(element),
                other => Err(matches!(other, Frame::End)),
            });
        }
        assert!(buffer.len() <= MAX_BYTES);
    }
    frames
}

fn depth(element: &Element) -> usize {
    1 + element.children().map(depth).max().unwrap_or(0)
}

pub fn stanzas(input: &[u8]) {
    let (mut random, mut stream) = (choices(input), input.to_vec());
    // No input is long enough to meet the limit, so a few are padded.
    if random.u16(..2048) == 0 {
        let at = random.usize(..=input.len());
        stream = [&input[..at], &vec![b'x'; MAX_BYTES], &input[at..]].concat();
    }
    let whole = frames(&[&stream]);
    assert_eq!(frames(&chunks(&stream, &mut random)), whole);
    let account = "desk@example.org".parse().unwrap();
    for stanza in whole.iter().flatten() {
        // An empty element opens no level.
        assert!(depth(stanza) <= MAX_DEPTH + 1);
        crate::incoming::read(stanza, &account);
        iq::Request::read(stanza).map(|(_, payload)| crate::console_stanza::read_request(payload));
        iq::Response::read(stanza);
        crate::console_stanza::read_push(stanza);
    }
}

/// The link's end and the server's end of a WebSocket in memory.
async fn connect() -> (DuplexStream, WebSocketStream<DuplexStream>) {
    let (near, far) = tokio::io::duplex(4096);
    let url = "ws://example.org/".parse().unwrap();
    let agree = |_: &_, mut response: Response| {
        response.headers_mut().insert("sec-websocket-protocol", "xmpp".parse().unwrap());
        Ok(response)
    };
    let (link, server) = tokio::join!(
        websocket::open(Box::new(near), &url, "example.org"),
        tokio_tungstenite::accept_hdr_async(far, agree)
    );
    (link.unwrap(), server.unwrap())
}

pub fn websocket(text: &str) {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let (mut link, mut server) = connect().await;
        sends(text, &mut link, &mut server).await;
        receives(text, link, server).await;
    });
}

async fn sends(text: &str, link: &mut DuplexStream, server: &mut WebSocketStream<DuplexStream>) {
    let id: String = text.chars().take(64).collect();
    let stanza = Tag::client("message").attr("id", id).child(Tag::client("body").text(text));
    let stanza = Xml::from(stanza);
    let stanza = stanza.as_str();
    let stream = format!("<?xml version='1.0'?><stream:stream>{stanza} {stanza}</stream:stream>");
    let write = async {
        for chunk in chunks(stream.as_bytes(), &mut choices(text.as_bytes())) {
            link.write_all(chunk).await.unwrap();
            tokio::task::yield_now().await;
        }
    };
    let read = server.take(4).map(|frame| xml::parse(&frame.unwrap().into_data()).unwrap());
    let ((), sent) = tokio::join!(write, read.collect::<Vec<_>>());
    let stanza = xml::parse(stanza.as_bytes()).unwrap();
    assert_eq!(
        (sent[0].name(), &sent[1], &sent[2], sent[3].name()),
        ("open", &stanza, &stanza, "close")
    );
}

async fn receives(text: &str, mut link: DuplexStream, mut server: WebSocketStream<DuplexStream>) {
    let write = async move { server.send(Message::text(text)).await.unwrap() };
    let mut read = String::new();
    tokio::join!(write, link.read_to_string(&mut read)).1.unwrap();
    // Of a frame that is not XML, nothing more is asked than that it is survived.
    let Ok(element) = xml::parse(text.as_bytes()) else { return };
    match element.name() {
        // Servers write neither with a prefix.
        name if !text.contains(&format!("<{name}")) || text.contains(&format!(":{name}")) => {}
        "open" => assert!(read.starts_with("<stream:stream "), "{read:?}"),
        "close" => assert_eq!(read, "</stream:stream>"),
        _ => assert_eq!(xml::parse(read.as_bytes()).unwrap(), element),
    }
}

pub fn styling(text: &str) {
    let styled = styling::from_markdown(text);
    if !text.contains(['*', '_', '~', '#', '|', '[']) {
        assert_eq!(styled, text);
    }
    // A link loses its title, and its label if that is its address.
    if !text.contains("](") {
        let letters = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
        assert_eq!(letters(&styled), letters(text));
    }
}
