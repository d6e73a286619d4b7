//! The images in a conversation, however they arrived: which are kept, and which the model is
//! shown. An image's id is the position of the entry that it came with, and it is erased with that.

use handraise_protocol::ConversationId;
use handraise_protocol::image::{LineImage, MediaType};
use jiff::{SignedDuration, Timestamp};

use super::conversations::{ConversationRecords, Conversations};
use super::{Activity, Conversation, model_turn, user_turn};
use crate::image::Image;
use crate::model::context::ModelContext;
use crate::model::transcript::{ContentPart, Entry, MessageContent};
use crate::model::vision::{self, ContextImage, Sight};
use crate::notice;
use crate::rules::Rules;

const MAX_KEPT: usize = 20;
/// How long the model's turn waits for an image. One that comes later is in the next turn.
const MODEL_WAITS: SignedDuration = SignedDuration::from_secs(10);

#[derive(Clone, Debug, Default)]
pub struct Images {
    /// The latest that the user has sent, the oldest first.
    pub sent: Vec<SentImage>,
    /// The model is not called before then, unless every awaited image has come.
    pub model_waits_until: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub struct SentImage {
    pub id: u64,
    pub state: ImageState,
}

#[derive(Clone, Debug)]
pub enum ImageState {
    Awaited {
        link: String,
        is_being_fetched: bool,
    },
    Kept {
        media_type: MediaType,
        size: usize,
    },
    /// The reason is a clause that can follow "because".
    Refused(String),
}

/// What the store is to do with the bytes of images.
pub enum ImageChange {
    Keep(u64, Image),
    DropBefore(u64),
}

impl Images {
    fn state(&self, id: u64) -> Option<&ImageState> {
        self.sent.iter().find(|image| image.id == id).map(|image| &image.state)
    }

    pub(super) fn awaits_any(&self) -> bool {
        self.sent.iter().any(|image| matches!(image.state, ImageState::Awaited { .. }))
    }

    /// What a console is told of this image, unless newer ones have taken its place.
    pub(crate) fn for_console(&self, id: u64) -> Option<LineImage> {
        Some(match self.state(id)?.clone() {
            ImageState::Awaited { .. } => LineImage::Awaited,
            ImageState::Kept { media_type, size } => LineImage::Kept { id, media_type, size },
            ImageState::Refused(reason) => LineImage::Refused { reason },
        })
    }
}

/// Notes an image that is on its way for the transcript's next entry, and gives its id.
pub(super) fn expect(cx: &Conversations, conversation: &mut Conversation, link: String) -> u64 {
    let (id, sent) = (conversation.transcript.end, &mut conversation.images.sent);
    sent.push(SentImage { id, state: ImageState::Awaited { link, is_being_fetched: false } });
    if sent.len() > MAX_KEPT {
        sent.remove(0);
        cx.change_image(&conversation.id, ImageChange::DropBefore(sent[0].id));
    }
    have_model_wait(cx, conversation);
    id
}

/// The user sends the image itself, as a message of its own. Gives its id.
pub(crate) fn user_sent(cx: &Conversations, conversation: &mut Conversation, image: Image) -> u64 {
    let id = expect(cx, conversation, String::new());
    arrived(cx, conversation, id, Ok(image));
    let content = MessageContent(vec![ContentPart::Image { id, link: None }]);
    user_turn::user_wrote(cx, conversation, content, None);
    id
}

pub(super) fn have_model_wait(cx: &Conversations, conversation: &mut Conversation) {
    let waits = cx.rules.model_takes_images && conversation.images.awaits_any();
    conversation.images.model_waits_until = waits.then(|| cx.now + MODEL_WAITS);
}

/// An image has come, or will not. Nothing is kept if it has been erased meanwhile.
pub(super) fn arrived(
    cx: &Conversations,
    conversation: &mut Conversation,
    id: u64,
    image: Result<Image, String>,
) {
    let is_it =
        |sent: &&mut SentImage| sent.id == id && matches!(sent.state, ImageState::Awaited { .. });
    let Some(sent) = conversation.images.sent.iter_mut().find(is_it) else { return };
    let remark = match image {
        Ok(image) => {
            sent.state = ImageState::Kept { media_type: image.media_type, size: image.bytes.len() };
            cx.change_image(&conversation.id, ImageChange::Keep(id, image));
            (!cx.rules.model_takes_images).then(notice::image_for_people)
        }
        Err(reason) => {
            tracing::warn!(
                "a file that was sent to {} stays a link, because {reason}",
                cx.rules.jid
            );
            sent.state = ImageState::Refused(reason);
            Some(notice::image_refused())
        }
    };
    // A person who gets the user's own words can open the link, whatever became of it here.
    if let Some(remark) = remark.filter(|_| cx.rules.has_model() && !cx.is_taken_over(conversation))
    {
        cx.tell_user(conversation, remark);
    }
    end_wait_if_due(cx, conversation);
}

/// Has the model called, if its turn has waited for images and they have come or the time is up.
pub(super) fn end_wait_if_due(cx: &Conversations, conversation: &mut Conversation) {
    let has_all = !conversation.images.awaits_any();
    let ended = conversation.images.model_waits_until.take_if(|until| has_all || *until <= cx.now);
    if ended.is_some() && conversation.model.activity == Activity::Thinking {
        model_turn::think(cx, conversation);
    }
}

/// About how many bytes of the model's context the conversation's images take.
pub(super) fn context_size(rules: &Rules, conversation: &Conversation, window: usize) -> usize {
    let is_shown = |image: &&SentImage| {
        rules.model_takes_images
            && image.id >= conversation.transcript.shown_from()
            && matches!(image.state, ImageState::Kept { .. })
    };
    let count = conversation.images.sent.iter().filter(is_shown).count();
    count.min(vision::most_images(window)) * vision::image_size(window)
}

/// Adds the latest images to a context, whose oldest entries make room for them. Of each other
/// image, the model is told why it is not shown.
pub(super) fn add_to_context(
    mut context: ModelContext,
    rules: &Rules,
    records: &dyn ConversationRecords,
    (conversation, images): (&ConversationId, &Images),
) -> ModelContext {
    let (mut places, mut room) = (vision::most_images(context.bytes), vision::MAX_BYTES);
    for id in context.entries.iter().rev().filter_map(Entry::image) {
        let sight = match images.state(id) {
            Some(ImageState::Refused(reason)) => Sight::Missing(reason.clone()),
            _ if !rules.model_takes_images => Sight::ForPeople,
            Some(ImageState::Awaited { .. }) => Sight::Missing(vision::AWAITED.to_owned()),
            Some(&ImageState::Kept { media_type, size })
                if places > 0
                    && size <= room
                    && let Some(bytes) = records.image_bytes(conversation, id, 0..size) =>
            {
                (places, room) = (places - 1, room - size);
                Sight::Shown(Image { media_type, bytes: bytes.into() })
            }
            _ => Sight::Missing(vision::OLDER.to_owned()),
        };
        context.images.push(ContextImage { id, sight });
    }
    if context.shows_images() { context.shortened(context.bytes) } else { context }
}
