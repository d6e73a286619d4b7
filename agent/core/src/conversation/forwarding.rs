//! The user's words go straight to people: there is no model, it has failed, or they wrote `!human`.

use handraise_protocol::{
    Address,
    card::{Relay, Urgency},
};

use super::conversations::Conversations;
use super::reports::{self, ModelPart, Untold};
use super::{Activity, Conversation, asking, calls, reuse, tally, user_turn};
use crate::model::tools;
use crate::model::transcript::MessageContent;
use crate::notice::{self, Text};
use crate::query::kind::Question;
use crate::query::lifecycle::NewQuery;
use crate::query::waiter::Waiter;
use crate::query::{Query, dispatch, user_contact};
use crate::rules::Rules;
use crate::rules::team::Team;
use crate::text::{excerpt, numbers, unmarked};

/// `why` tells the user why the model does not reply.
pub(super) fn do_without_model(cx: &Conversations, conversation: &mut Conversation, why: Text) {
    conversation.model.activity = Activity::Idle;
    if add_to_open_question(cx, conversation) {
        return;
    }
    let is_for_agent = conversation.delegation.is_some();
    conversation.untold.tool_results.retain(|_| !is_for_agent);
    reports::tell_without_model(cx, conversation, (!is_for_agent).then_some(why));
    if conversation.turn.is_unanswered {
        hand_to_people(cx, conversation);
    }
}

/// A visitor who writes on while people have their question is still talking about it. Returns
/// whether their words have gone to those people.
fn add_to_open_question(cx: &Conversations, conversation: &mut Conversation) -> bool {
    let Untold { reports, tool_results, .. } = &conversation.untold;
    let has_only_words =
        conversation.turn.is_unanswered && reports.is_empty() && tool_results.is_empty();
    if !(conversation.user.is_in_web_chat() && has_only_words) {
        return false;
    }
    let mut open = cx.open_queries(conversation).into_iter();
    let Some(query) = open.rfind(Query::is_forwarded) else { return false };
    let told = notice::added_to_question(query.team());
    let words = &conversation.turn.words;
    let has_them = query.content().notes.last().is_some_and(|note| note.text == *words);
    if !(has_them || user_contact::user_added(cx.queries, query, words)) {
        return false;
    }
    conversation.turn.is_unanswered = false;
    cx.tell_user(conversation, told);
    true
}

/// `!human`, perhaps with a team, and perhaps with what to ask.
#[derive(Default)]
pub(crate) struct PersonRequest<'t> {
    pub team: Option<&'t Team>,
    pub text: &'t str,
    pub is_urgent: bool,
}

pub(crate) fn ask_for_person(
    cx: &Conversations,
    conversation: &mut Conversation,
    PersonRequest { team, text, is_urgent }: PersonRequest,
    id: Option<&String>,
) {
    if let Some(takeover) = cx.takeovers.of(&conversation.id) {
        return cx.out.say(&conversation.user, notice::already_here(takeover.expert()));
    }
    let is_same = |open: &Query| {
        open.is_forwarded() && text.is_empty() && team.is_none_or(|team| team.name == open.team())
    };
    if let Some(open) = cx.open_queries(conversation).into_iter().find(is_same) {
        return cx.out.say(&conversation.user, dispatch::status(cx.queries, &open));
    }
    tally::asked_for_person(cx, conversation);
    user_turn::remembering(cx, conversation, id, true, |conversation| {
        if !text.is_empty() {
            user_turn::add(cx, conversation, text.into());
        } else if conversation.turn.words.is_empty() || !conversation.is_going(cx.now) {
            conversation.turn.words = cx.rules.render(&notice::wants_a_person());
        }
        (conversation.turn.is_unanswered, conversation.turn.wants_person) = (true, true);
        (conversation.turn.is_urgent, conversation.active_at) = (is_urgent, Some(cx.now));
        cx.set_activity(conversation, Activity::Idle);
        reports::tell_all(cx, conversation, Vec::new(), ModelPart::None);
        match team {
            Some(team) => forward(cx, conversation, team),
            None => hand_to_people(cx, conversation),
        }
    });
}

/// Forwards the words to the agent's only team, or has the user pick one.
pub(super) fn hand_to_people(cx: &Conversations, conversation: &mut Conversation) {
    match cx.rules.teams.as_slice() {
        [] => {
            (conversation.turn.is_unanswered, conversation.turn.wants_person) = (false, false);
            cx.tell_user(conversation, notice::nobody_to_ask());
        }
        // An agent cannot be shown a menu.
        [team, others @ ..] if others.is_empty() || conversation.delegation.is_some() => {
            forward(cx, conversation, team)
        }
        _ => {
            conversation.model.activity = Activity::PickingTeam;
            cx.out.say(&conversation.user, team_menu(cx.rules, &conversation.user));
        }
    }
}

/// Takes the user's message while the menu of teams is open. Returns false if it is for the model.
pub(super) fn pick_team(
    cx: &Conversations,
    conversation: &mut Conversation,
    content: &MessageContent,
) -> bool {
    let (user, text) = (conversation.user.clone(), content.text());
    let names: Vec<_> = cx.rules.teams.iter().map(|team| team.name.clone()).collect();
    if let Some(team) = numbers::option(&names, &text).and_then(|name| cx.rules.team(name)) {
        conversation.active_at = Some(cx.now);
        forward(cx, conversation, team);
    } else if numbers::number(&text).is_some_and(|number| number < 100) {
        cx.out.say(&user, team_menu(cx.rules, &user));
    } else if conversation.turn.wants_person && conversation.is_going(cx.now) {
        user_turn::add(cx, conversation, content.clone());
        cx.out
            .say(&user, Text::paragraphs([notice::pick_team_again(), team_menu(cx.rules, &user)]));
    } else {
        if std::mem::take(&mut conversation.turn.wants_person) {
            cx.out.say(&user, notice::human_request_dropped());
        }
        // Words that were abandoned long ago are no part of this message.
        conversation.turn.is_unanswered = conversation.is_going(cx.now);
        return false;
    }
    true
}

/// Web chat has a button for each team, so it needs no numbers.
fn team_menu(rules: &Rules, user: &Address) -> Text {
    let teams = rules.teams.iter().map(|team| match &team.description {
        Some(description) => format!("{}: {description}", team.name),
        None => team.name.clone(),
    });
    let numbered = |(team, number): (String, usize)| format!("{number}. {team}");
    match user.is_in_web_chat() {
        true => notice::pick_team_by_button(Text::lines(teams.map(|team| format!("- {team}")))),
        false => notice::pick_team(Text::lines(teams.zip(1..).map(numbered))),
    }
}

/// Puts the user's own words to a team, or the question of the agent that asked.
pub(super) fn forward(cx: &Conversations, conversation: &mut Conversation, team: &Team) {
    (conversation.model.activity, conversation.turn.is_unanswered) = (Activity::Idle, false);
    let for_person = std::mem::take(&mut conversation.turn.wants_person);
    if !asking::has_room(cx, conversation) {
        return;
    }
    let is_urgent = std::mem::take(&mut conversation.turn.is_urgent) && for_person;
    if is_urgent && !team.users_mark_urgent {
        cx.tell_user(conversation, notice::cannot_mark_urgent(&team.name));
    }
    let question = match &conversation.delegation {
        Some(delegation) => delegation.question.clone(),
        None => Question {
            for_person,
            urgency: if is_urgent && team.users_mark_urgent {
                Urgency::High
            } else {
                Urgency::Normal
            },
            ..Question::new(unmarked(&conversation.turn.words_with_attachments(cx.now)))
        },
    };
    let offered = reuse::note_asking(cx, conversation, team, &question, Vec::new());
    conversation.reuse.offers.clear();
    let call = calls::call_for_user(
        cx,
        conversation,
        &team.tool_name,
        tools::one_argument("question", &excerpt(&question.text)),
    );
    let new = asking::question(cx, conversation, team, question, Waiter::Call(call));
    asking::ask(cx, conversation, NewQuery { relay: Relay::Verbatim, offered, ..new });
}
