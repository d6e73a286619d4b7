//! What a console is told of an image in a conversation, and how it gets the bytes.

use serde::{Deserialize, Serialize};

/// The most bytes of an image in one response. As base64, they fill half of the smallest stanza
/// that servers take.
pub const MAX_PIECE: usize = 96 * 1024;

shared! {
    /// SVG is not among them, since it can hold scripts.
    #[derive(Copy, Eq)]
    pub enum MediaType {
        #[serde(rename = "image/png")]
        Png,
        #[serde(rename = "image/jpeg")]
        Jpeg,
        #[serde(rename = "image/gif")]
        Gif,
        #[serde(rename = "image/webp")]
        Webp,
    }

    /// The image that came with a line of a conversation.
    #[serde(tag = "state", rename_all = "snake_case")]
    pub enum LineImage {
        /// The agent does not have it yet.
        Awaited,
        Kept {
            #[cfg_attr(feature = "typescript", ts(type = "number"))]
            id: u64,
            media_type: MediaType,
            /// Its length in bytes.
            size: usize,
        },
        /// It stays a link. The reason is a clause that can follow "because".
        Refused { reason: String },
    }

    pub struct ImagePiece {
        pub base64: String,
    }
}

impl MediaType {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
            Self::Gif => "image/gif",
            Self::Webp => "image/webp",
        }
    }
}
