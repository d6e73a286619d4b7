//! What a visitor is shown: the lines of their chat, and how things stand.

use base64::{Engine, engine::general_purpose::STANDARD};
use handraise_protocol::image::ImagePiece;
use handraise_protocol::web_chat::{ChatLine, ChatStatus, ChatUpdate, MAX_IMAGE, Wait};
use handraise_protocol::{Address, ConversationId};

use super::{Served, Viewer};
use crate::person::channels;
use crate::query::{Query, dispatch};

pub trait ChatRecords {
    /// As many of the lines after this position as fit in a stanza, and whether there are more.
    fn chat_lines(&self, visitor: &Address, after: u64) -> (Vec<ChatLine>, bool);
    fn first_chat_line(&self, visitor: &Address) -> Option<u64>;
}

pub(crate) fn update(cx: &Viewer, after: u64) -> ChatUpdate {
    let (lines, has_more) = cx.records.chat_lines(cx.person, after);
    ChatUpdate {
        after,
        first: cx.records.first_chat_line(cx.person),
        lines,
        has_more,
        status: status(cx),
    }
}

pub(crate) fn status(cx: &Viewer) -> ChatStatus {
    let id = ConversationId::Chat(cx.person.clone());
    let conversation = cx.conversations.get(&id);
    let open = conversation.open_queries().filter_map(|code| cx.queries.get_open(code));
    let (prompts, with_teams): (Vec<_>, Vec<_>) = open.partition(Query::is_for_user);
    let wait = |query: &Query| {
        let deadline = query.route().pause.is_none().then(|| query.deadline());
        Some(Wait { whereabouts: dispatch::whereabouts(query)?, deadline })
    };
    let teams = cx.rules.teams.iter().filter(|_| conversation.is_picking_a_team());
    ChatStatus {
        is_working: conversation.pending().working,
        waits: with_teams.iter().filter_map(wait).collect(),
        prompts: prompts.iter().map(Query::code).collect(),
        teams: teams.map(|team| team.name.clone()).collect(),
        mail: channels::mail_state(cx.people, cx.person),
        rateable: conversation.tally().and_then(|tally| tally.rateable()),
        talking_to: cx
            .takeovers
            .of(&id)
            .map(|takeover| cx.people.name_for(cx.person, takeover.expert())),
    }
}

pub(crate) fn image(cx: &Viewer, image: u64) -> Served<ImagePiece> {
    let id = ConversationId::Chat(cx.person.clone());
    let bytes = cx.conversations.records.image_bytes(&id, image, 0..MAX_IMAGE);
    Ok(ImagePiece { base64: STANDARD.encode(bytes.ok_or("item-not-found")?) })
}
