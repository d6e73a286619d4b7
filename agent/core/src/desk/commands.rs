//! A person gives a command that is not about one query. None of them needs the model.

use handraise_protocol::{Address, ConversationId};

use super::{Desk, erasing};
use crate::conversation::{Conversation, cancelling, forwarding, tally, workflows};
use crate::intent::command::{self, Command};
use crate::intent::mention::Mention;
use crate::notice::{self, Text};
use crate::person::{choices, notes};
use crate::query::actions::Acted;
use crate::rules::screen::{self, Side};
use crate::view::lists;

/// `id` is that of their message.
pub(super) fn run(desk: &Desk, sender: &Address, command: Command, id: Option<&String>) {
    let Desk { people, conversations, .. } = desk;
    let starts_work = matches!(command, Command::Run(_) | Command::Human(_));
    if !(if starts_work { people.admit(sender) } else { people.admit_known(sender) }) {
        return;
    }
    let lines = match command {
        Command::Cancel("") if people.update(sender, |person| person.drop_texts(|_| true)) => {
            vec![notice::dropped_held()]
        }
        Command::Forget if erasing::forget(desk, sender) => vec![notice::forgotten()],
        Command::Forget => vec![notice::cannot_forget_yet()],
        Command::Rate(is_helpful, comment) => {
            let comment = screen::redacted(&desk.rules.screens, Side::User, comment)
                .unwrap_or(comment.to_owned());
            vec![
                tally::rate(conversations, sender, None, Some(is_helpful), &comment)
                    .unwrap_or_else(|why| why),
            ]
        }
        Command::Notes(typed) => vec![notes::command(people, sender, typed)],
        command => conversations.update(&ConversationId::Chat(sender.clone()), |conversation| {
            in_conversation(desk, conversation, command, id)
        }),
    };
    if !lines.is_empty() {
        desk.out.say(sender, Text::lines(lines));
    }
}

/// Gives the lines of the reply.
fn in_conversation(
    desk: &Desk,
    conversation: &mut Conversation,
    command: Command,
    id: Option<&String>,
) -> Vec<Text> {
    let (cx, sender) = (desk.conversations, &conversation.user().clone());
    let queue = || lists::queue_in_chat(&desk.viewer(sender));
    let either = |acted: Acted| vec![acted.unwrap_or_else(|reason| reason)];
    match command {
        Command::Help => help(desk, sender),
        Command::Status => {
            or_else([cancelling::status(cx, conversation), queue()].concat(), notice::status_idle)
        }
        Command::Queue => or_else(queue(), notice::nothing_asked),
        Command::Cancel("") => {
            or_else(cancelling::cancel_all(cx, conversation), notice::nothing_to_cancel)
        }
        Command::Cancel(typed) => {
            vec![cancel_one(desk, conversation, typed).unwrap_or_else(notice::no_such_open_query)]
        }
        Command::New => cancelling::start_afresh(cx, conversation),
        Command::Run(typed) => {
            workflows::run_command(cx, conversation, typed, id);
            Vec::new()
        }
        Command::Human(typed) => {
            let request = command::person_request(&desk.rules.teams, typed);
            forwarding::ask_for_person(cx, conversation, request, id);
            Vec::new()
        }
        Command::Away(typed) => {
            let time = command::time(typed).map_err(|()| notice::bad_time("!away 2h"));
            either(time.and_then(|time| choices::go_away(desk.people, sender, time)))
        }
        Command::Language(typed) => either(choices::choose_language(desk.people, sender, typed)),
        Command::Back => either(choices::come_back(desk.people, sender)),
        Command::Unknown { typed, nearest: Some(name) } => vec![notice::did_you_mean(typed, name)],
        Command::Unknown { typed, nearest: None } => vec![notice::unknown_command(typed)],
        Command::Private(_)
        | Command::Decide(..)
        | Command::Act(..)
        | Command::Forget
        | Command::Rate(..)
        | Command::Notes(_) => {
            vec![notice::private_missing()]
        }
    }
}

/// Each person is shown only what they can do.
fn help(desk: &Desk, person: &Address) -> Vec<Text> {
    let is_user = desk.access.may_chat(person);
    let parts = [
        is_user.then(notice::help_for_users),
        (is_user && !desk.rules.workflows.is_empty()).then(notice::help_for_workflows),
        (is_user && desk.rules.teams.iter().any(|team| team.users_mark_urgent))
            .then(notice::help_for_urgency),
        (is_user && desk.rules.has_model()).then(notice::help_for_ratings),
        (is_user && desk.rules.remembers).then(notice::help_for_notes),
        Some(notice::help_for_language()),
        desk.access.is_expert(person).then(notice::help_for_experts),
    ];
    parts.into_iter().flatten().collect()
}

fn cancel_one(desk: &Desk, conversation: &mut Conversation, typed: &str) -> Option<Text> {
    let mention = Mention::leading(&format!("#{}", typed.trim_start_matches('#')))?.0;
    let [code] =
        conversation.open_queries().filter(|code| mention.fits(*code)).collect::<Vec<_>>()[..]
    else {
        return None;
    };
    cancelling::cancel(desk.conversations, conversation, code)
}

fn or_else(lines: Vec<Text>, instead: fn() -> Text) -> Vec<Text> {
    if lines.is_empty() { vec![instead()] } else { lines }
}
