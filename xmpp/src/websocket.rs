//! XMPP over a WebSocket (RFC 7395), made to look like the byte stream that the rest of the link
//! reads and writes: `<open/>` and `<close/>` stand for its header and footer, and a frame for
//! each element between them.

use std::io;

use bytes::{Buf, BytesMut};
use futures_util::{Sink, SinkExt, Stream, StreamExt};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio_tungstenite::tungstenite::{
    ClientRequestBuilder, Error, Message, http::Uri, protocol::WebSocketConfig,
};
use tokio_util::codec::Decoder;
use xmpp_parsers::ns;

use crate::{
    frame::{Frame, Framer},
    server::Io,
    xml::{Tag, Xml},
};

const FRAMING: &str = "urn:ietf:params:xml:ns:xmpp-framing";
const BUFFER: usize = 16 * 1024;
/// The largest WebSocket message. It is far above the stanza limit, so that a stanza which is merely
/// too long is skipped without losing the connection.
const MAX_MESSAGE: usize = 16 * 1024 * 1024;

/// Opens a WebSocket as a stream. Its task ends when the stream is dropped or the server goes.
pub(crate) async fn open(io: Box<dyn Io>, url: &Uri, domain: &str) -> Result<DuplexStream, Error> {
    let request = ClientRequestBuilder::new(url.clone()).with_sub_protocol("xmpp");
    let config =
        WebSocketConfig::default().read_buffer_size(BUFFER).max_message_size(Some(MAX_MESSAGE));
    let (socket, _) =
        tokio_tungstenite::client_async_with_config(request, io, Some(config)).await?;
    let (stream, far_end) = tokio::io::duplex(BUFFER);
    let opening = Xml::from(Tag::new("open", FRAMING).attr("to", domain).attr("version", "1.0"));
    tokio::spawn(async move {
        let ((sink, frames), (written, to_read)) = (socket.split(), tokio::io::split(far_end));
        tokio::select! {
            _ = send(written, sink, opening) => {}
            _ = receive(frames, to_read) => {}
        }
    });
    Ok(stream)
}

async fn send(
    mut written: impl AsyncRead + Unpin,
    mut sink: impl Sink<Message, Error = Error> + Unpin,
    opening: Xml,
) -> Result<(), Error> {
    let (mut buffer, mut framer) = (BytesMut::new(), Framer::default());
    while written.read_buf(&mut buffer).await? > 0 {
        while let Some(text) = next_frame(&mut buffer, &mut framer, &opening)? {
            sink.feed(Message::text(text)).await?;
        }
        sink.flush().await?;
    }
    Ok(())
}

/// Cuts the next frame from what the link has written, if all of it is there.
fn next_frame(
    buffer: &mut BytesMut,
    framer: &mut Framer,
    opening: &Xml,
) -> io::Result<Option<String>> {
    loop {
        buffer.advance(buffer.len() - buffer.trim_ascii_start().len());
        // Until its first tag is whole, it cannot be told from a header.
        let Some(end) = buffer.iter().position(|byte| *byte == b'>') else { return Ok(None) };
        if buffer.starts_with(b"<?") {
            buffer.advance(end + 1);
        } else if buffer.starts_with(b"<stream:stream") {
            buffer.advance(end + 1);
            return Ok(Some(opening.as_str().to_owned()));
        } else {
            return match framer.decode(buffer)? {
                None => Ok(None),
                Some(Frame::Element(mut element)) => {
                    element.prefixes = Default::default();
                    Ok(Some(String::from(&element)))
                }
                Some(Frame::End) => {
                    Ok(Some(Xml::from(Tag::new("close", FRAMING)).as_str().to_owned()))
                }
                Some(Frame::Skipped(why)) => Err(io::Error::other(why)),
            };
        }
    }
}

async fn receive(
    mut frames: impl Stream<Item = Result<Message, Error>> + Unpin,
    mut to_read: impl AsyncWrite + Unpin,
) -> Result<(), Error> {
    let header = format!(
        "<stream:stream xmlns='{}' xmlns:stream='{}' version='1.0'>",
        ns::JABBER_CLIENT,
        ns::STREAM
    );
    while let Some(message) = frames.next().await.transpose()? {
        let Message::Text(frame) = message else { continue };
        let element = frame.trim_start();
        let element = element
            .strip_prefix("<?")
            .and_then(|rest| rest.split_once("?>"))
            .map_or(element, |(_, rest)| rest.trim_start());
        let text = match element.split([' ', '\n', '\r', '\t', '/', '>']).next() {
            Some("<open") => &header,
            Some("<close") => "</stream:stream>",
            _ => element,
        };
        to_read.write_all(text.as_bytes()).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_element_is_one_frame_with_its_namespace_wherever_the_writes_fall() {
        let written = "<?xml version='1.0'?>\n<stream:stream to='a'><message><body>a > b</body></message> \
                       <stream:stream to='a'><r xmlns='urn:xmpp:sm:3'/></stream:stream>";
        for size in [1, 7, 1000] {
            let (mut buffer, mut framer, mut frames) =
                (BytesMut::new(), Framer::default(), Vec::new());
            for chunk in written.as_bytes().chunks(size) {
                buffer.extend_from_slice(chunk);
                let opening = Xml::from_stored("<open/>".to_owned());
                frames.extend(std::iter::from_fn(|| {
                    next_frame(&mut buffer, &mut framer, &opening).unwrap()
                }));
            }
            let expected = [
                "<open/>",
                "<message xmlns='jabber:client'><body>a &gt; b</body></message>",
                "<open/>",
                "<r xmlns='urn:xmpp:sm:3'/>",
                "<close xmlns='urn:ietf:params:xml:ns:xmpp-framing'/>",
            ];
            assert_eq!(frames, expected);
        }
    }

    #[tokio::test]
    async fn any_white_space_may_follow_the_name_of_open_and_close() {
        for space in [" ", "\t", "\n", "\r\n"] {
            let frame = |name| Ok(Message::text(format!("<{name}{space}xmlns='{FRAMING}'/>")));
            let mut read = Vec::new();
            receive(futures_util::stream::iter(["open", "close"].map(frame)), &mut read)
                .await
                .unwrap();
            assert!(read.starts_with(b"<stream:stream ") && read.ends_with(b"</stream:stream>"));
        }
    }
}
