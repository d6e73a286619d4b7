//! A chat client sends an image as a link (XEP-0066), which the runtime fetches if the operator
//! lists its host. A conversation has one fetch under way at a time, and a restart makes it again.

use handraise_protocol::ConversationId;

use super::Conversation;
use super::conversations::{Conversations, Task};
use super::images::{self, ImageState};
use super::user_turn::LONGEST_ADDRESS;
use crate::image::Image;
use crate::model::transcript::{ContentPart, Entry, MessageContent};

/// Has the file of a message fetched. That message must be the transcript's next entry.
pub(super) fn take_from(
    cx: &Conversations,
    conversation: &mut Conversation,
    content: &mut MessageContent,
) {
    if cx.rules.fetches_images
        && let Some(part) = content.0.last_mut()
        && let ContentPart::File(link) = part
    {
        let id = images::expect(cx, conversation, link.clone());
        if link.len() > LONGEST_ADDRESS {
            images::arrived(cx, conversation, id, Err("its link is too long".to_owned()));
        }
        *part = ContentPart::Image { id, link: Some(std::mem::take(link)) };
    }
}

/// The user answers a question with a file. An answer holds only text, so the file gets an entry of
/// its own.
pub(crate) fn sent_as_answer(cx: &Conversations, id: &ConversationId, link: &str) {
    cx.update(id, |conversation| {
        let mut content = MessageContent(vec![ContentPart::File(link.to_owned())]);
        take_from(cx, conversation, &mut content);
        cx.append(conversation, Entry::User(content));
    });
}

/// Starts to fetch the oldest image that is awaited, unless that is under way.
pub(super) fn fetch_next(cx: &Conversations, conversation: &mut Conversation) {
    let oldest = conversation.images.sent.iter_mut().find_map(|image| match &mut image.state {
        ImageState::Awaited { link, is_being_fetched } => Some((image.id, link, is_being_fetched)),
        _ => None,
    });
    if let Some((image, link, is_being_fetched)) = oldest
        && !std::mem::replace(is_being_fetched, true)
    {
        let task = Task::FetchImage { image, link: link.clone() };
        cx.start(conversation, task);
    }
}

/// A fetch has ended, with an image or with the reason why there is none.
pub(crate) fn fetched(
    cx: &Conversations,
    id: &ConversationId,
    image: u64,
    result: Result<Image, String>,
) {
    cx.update(id, |conversation| images::arrived(cx, conversation, image, result));
}

/// The process has ended, and any fetch with it. The model waits afresh for the next one.
pub(super) fn resume(cx: &Conversations, conversation: &mut Conversation) {
    for image in &mut conversation.images.sent {
        if let ImageState::Awaited { is_being_fetched, .. } = &mut image.state {
            *is_being_fetched = false;
        }
    }
    images::have_model_wait(cx, conversation);
}
