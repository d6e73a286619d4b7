//! An image that a user sent, however it arrived. Its type and its size come from its own bytes.
//! Only its header is read: nothing in this process ever decodes it.

use std::{fmt, sync::Arc};

use base64::{display::Base64Display, engine::general_purpose::STANDARD};
use handraise_protocol::image::MediaType;
use imagesize::ImageType;
use serde::{Serialize, Serializer};

pub const MAX_BYTES: usize = 5 << 20;
/// A small file can claim enough pixels to exhaust the browser or the server that decodes it.
const MAX_PIXELS: usize = 25_000_000;

#[derive(Clone, PartialEq)]
pub struct Image {
    pub media_type: MediaType,
    pub bytes: Arc<[u8]>,
}

/// Why some bytes are not taken as an image.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum NotAnImage {
    #[error("it is over {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("it is not a PNG, JPEG, GIF or WebP image")]
    OtherType,
    #[error("it is damaged")]
    Damaged,
    #[error("it has over {} million pixels", MAX_PIXELS / 1_000_000)]
    TooManyPixels,
}

impl Image {
    pub fn read(bytes: Vec<u8>) -> Result<Self, NotAnImage> {
        let media_type = match imagesize::image_type(&bytes) {
            _ if bytes.len() > MAX_BYTES => return Err(NotAnImage::TooLarge),
            Ok(ImageType::Png) => MediaType::Png,
            Ok(ImageType::Jpeg) => MediaType::Jpeg,
            Ok(ImageType::Gif) => MediaType::Gif,
            Ok(ImageType::Webp) => MediaType::Webp,
            _ => return Err(NotAnImage::OtherType),
        };
        match imagesize::blob_size(&bytes).map(|size| size.width.saturating_mul(size.height)) {
            Ok(0) | Err(_) => Err(NotAnImage::Damaged),
            Ok(1..=MAX_PIXELS) => Ok(Self { media_type, bytes: bytes.into() }),
            Ok(_) => Err(NotAnImage::TooManyPixels),
        }
    }
}

/// It leaves out the bytes, since an event that cannot be handled is kept in this form.
impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} bytes", self.media_type.as_str(), self.bytes.len())
    }
}

/// A model's server is sent a `data:` URL, so that it has nothing to fetch.
impl Serialize for Image {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (media_type, data) =
            (self.media_type.as_str(), Base64Display::new(&self.bytes, &STANDARD));
        serializer.collect_str(&format_args!("data:{media_type};base64,{data}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gif(width: u16, height: u16) -> Vec<u8> {
        [&b"GIF89a"[..], &width.to_le_bytes(), &height.to_le_bytes(), &[0; 8]].concat()
    }

    #[test]
    fn an_images_type_is_read_from_its_bytes() {
        for (header, media_type) in [
            (&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x09\0\0\0\x09"[..], MediaType::Png),
            (b"\xff\xd8\xff\xc0\0\x11\x08\0\x09\0\x09\x03", MediaType::Jpeg),
            (b"RIFF\0\0\0\0WEBPVP8X\x0a\0\0\0\0\0\0\0\x08\0\0\x08\0\0", MediaType::Webp),
            (&gif(5000, 5000), MediaType::Gif),
        ] {
            assert_eq!(Image::read(header.to_vec()).unwrap().media_type, media_type);
        }
    }

    #[test]
    fn anything_else_is_refused_with_its_cause() {
        for (bytes, cause) in [
            (b"<svg xmlns='http://www.w3.org/2000/svg'/>".to_vec(), NotAnImage::OtherType),
            (Vec::new(), NotAnImage::OtherType),
            (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR".to_vec(), NotAnImage::Damaged),
            (gif(0, 9), NotAnImage::Damaged),
            (gif(5001, 5000), NotAnImage::TooManyPixels),
            ([gif(9, 9), vec![0; MAX_BYTES]].concat(), NotAnImage::TooLarge),
        ] {
            assert_eq!(Image::read(bytes), Err(cause));
        }
    }
}
