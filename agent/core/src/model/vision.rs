//! Images in a model's context: how many fit, what they count for, and what the model reads in
//! place of one that it is not shown.

use std::borrow::Cow;

use serde::{Serialize, Serializer};

use crate::image::Image;

const MAX_IMAGES: usize = 3;
/// The most bytes of images in one request. Servers refuse a body of about 20 MB or more.
pub(crate) const MAX_BYTES: usize = 10 << 20;
/// Servers scale a screenshot down to about 1,500 tokens, and a token counts as three bytes.
const IMAGE_SIZE: usize = 4_500;

pub(crate) const AWAITED: &str = "it has not been fetched yet";
pub(crate) const OLDER: &str = "only the latest images are";

/// What an image counts for in a context of so many bytes. Together they take at most a third.
pub(crate) fn image_size(window_bytes: usize) -> usize {
    IMAGE_SIZE.min(window_bytes / 3)
}

pub(crate) fn most_images(window_bytes: usize) -> usize {
    (window_bytes / 3 / IMAGE_SIZE).clamp(1, MAX_IMAGES)
}

#[derive(Clone, Debug)]
pub struct ContextImage {
    pub id: u64,
    pub sight: Sight,
}

/// What the model gets of an image.
#[derive(Clone, Debug)]
pub enum Sight {
    Shown(Image),
    /// This model does not take it.
    ForPeople,
    /// The reason is a clause that can follow "because".
    Missing(String),
}

impl Sight {
    pub fn image(&self) -> Option<&Image> {
        match self {
            Self::Shown(image) => Some(image),
            _ => None,
        }
    }
}

/// A user's message in a request.
#[derive(Debug)]
pub struct UserContent<'a> {
    pub text: Cow<'a, str>,
    pub images: Vec<&'a Image>,
}

impl<'a> UserContent<'a> {
    /// A model that is not told of an image's absence tends to make up what is in it.
    pub(super) fn new(mut text: Cow<'a, str>, sight: Option<&'a Sight>) -> Self {
        match sight {
            Some(Sight::ForPeople) => {
                *text.to_mut() += "\n[You cannot see this attachment. Only people can.]"
            }
            Some(Sight::Missing(reason)) => {
                *text.to_mut() += &format!("\n[This attachment is not shown, because {reason}.]")
            }
            Some(Sight::Shown(_)) | None => {}
        }
        Self { text, images: Vec::from_iter(sight.and_then(Sight::image)) }
    }
}

/// This is the chat completions format. Every server takes a plain text, and only some take parts.
impl Serialize for UserContent<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(tag = "type", rename_all = "snake_case")]
        enum Part<'a> {
            Text { text: &'a str },
            ImageUrl { image_url: ImageUrl<'a> },
        }

        #[derive(Serialize)]
        struct ImageUrl<'a> {
            url: &'a Image,
        }

        if self.images.is_empty() {
            return serializer.serialize_str(&self.text);
        }
        let images = self.images.iter().map(|url| Part::ImageUrl { image_url: ImageUrl { url } });
        serializer.collect_seq([Part::Text { text: &self.text }].into_iter().chain(images))
    }
}
