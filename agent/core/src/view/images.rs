//! The bytes of an image, a piece at a time, for those who may see the line that it came with.

use base64::{Engine, engine::general_purpose::STANDARD};
use handraise_protocol::image::{ImagePiece, MAX_PIECE};

use super::{Served, Viewer, detail};
use crate::{image::MAX_BYTES, query::Query};

/// The piece is shorter than was asked for if the image ends in it, or if it would not fit a stanza.
pub(crate) fn piece(
    cx: &Viewer,
    query: &Query,
    id: u64,
    offset: usize,
    length: usize,
) -> Served<ImagePiece> {
    let (conversation, start) = (cx.conversations.get(query.conversation()), offset.min(MAX_BYTES));
    let bytes = detail::visible_entries(cx, query, &conversation)
        .filter(|visible| visible.contains(&id))
        .and_then(|_| {
            let range = start..start + length.min(MAX_PIECE);
            cx.conversations.records.image_bytes(conversation.id(), id, range)
        });
    Ok(ImagePiece { base64: STANDARD.encode(bytes.ok_or("item-not-found")?) })
}
