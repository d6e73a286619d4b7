//! A program asks people, under an account of its own or as a client of the gateway. It sees only
//! its own tickets.

use handraise_protocol::card::Taken;
use handraise_protocol::console::{ProgramResult, Request};
use handraise_protocol::gateway::News;
use handraise_protocol::ticket::{Cause, Refusal, SavedAnswer};
use handraise_protocol::{Address, Code, ConversationId, MAX_TEXT, console};

use super::{Desk, records::ReceivedMessage};
use crate::conversation::delegation;
use crate::history::StepKind;
use crate::model::tools;
use crate::notice::{self, Text};
use crate::output::Outbound;
use crate::person::held_text::ChatText;
use crate::person::membership;
use crate::query::queries::QueryChanges;
use crate::query::response::Response;
use crate::query::waiter::Waiter;
use crate::query::{Query, answers};
use crate::rules::{team::Team, tool};
use crate::saved::UseKind;
use crate::view::tickets;

/// How many saved answers a program is shown, and how much of a stanza they may take.
const MOST_SAVED: usize = 3;
const SAVED_BYTES: usize = 128 * 1024;

type Refused = (Cause, Text);

/// Gives `None` if the request is not one that programs make.
pub(super) fn serve(
    desk: &Desk,
    program: &Address,
    request: &Request,
) -> Option<Result<ProgramResult, Refusal>> {
    let ticket = |code| {
        desk.conversations.take_all_news();
        Ok(ProgramResult::Ticket(
            tickets::ticket(desk.rules, &own_query(desk, program, code)?).into(),
        ))
    };
    let result = match request {
        Request::Teams => teams(desk, program).map(|teams| {
            ProgramResult::Teams(teams.into_iter().map(tools::team_tool_for_a_program).collect())
        }),
        Request::FindSaved { team, question } => find_saved(desk, program, team, question),
        Request::Ask { code, key, team, arguments, is_approval } => {
            let asked = Asked { team, arguments, is_approval: *is_approval };
            ask_once(desk, program, *code, key.as_deref(), &asked).and_then(ticket)
        }
        Request::Collect { code } => ticket(*code),
        Request::Withdraw { code } => {
            delegation::withdraw(desk.conversations, program, *code);
            ticket(*code)
        }
        Request::Reply { code, follow_up, text } => {
            reply(desk, program, *code, *follow_up, text.trim()).and_then(|()| ticket(*code))
        }
        _ => return None,
    };
    Some(result.map_err(|(cause, reason)| Refusal { cause, reason: desk.rules.render(&reason) }))
}

fn teams<'a>(desk: &Desk<'a>, program: &Address) -> Result<Vec<&'a Team>, Refused> {
    desk.access.teams_open_to(program).ok_or_else(|| (Cause::NotAllowed, notice::not_allowed()))
}

fn team_named<'a>(desk: &Desk<'a>, program: &Address, name: &str) -> Result<&'a Team, Refused> {
    let team = teams(desk, program)?.into_iter().find(|team| team.name == name);
    team.ok_or_else(|| (Cause::Invalid, notice::no_such_team(name)))
}

fn own_query(desk: &Desk, program: &Address, code: Code) -> Result<Query, Refused> {
    let id = ConversationId::Delegation { asker: program.clone(), query: code };
    let query = desk.queries.get(code).filter(|own| *own.conversation() == id && !own.is_erased());
    query.ok_or_else(|| (Cause::NotFound, notice::no_such_ticket(code)))
}

fn find_saved(
    desk: &Desk,
    program: &Address,
    team: &str,
    question: &str,
) -> Result<ProgramResult, Refused> {
    let team = team_named(desk, program, team)?;
    desk.people.admit_console_action(program).map_err(|why| (Cause::PastALimit, why))?;
    let close =
        team.offers_saved.then(|| desk.answers.close_to(&team.name, question, None, MOST_SAVED));
    let mut answers: Vec<_> = (close.into_iter().flatten())
        .map(|saved| SavedAnswer {
            id: saved.id,
            source: desk.rules.render(&notice::provenance(&saved)),
            question: saved.question,
            answer: saved.answer,
        })
        .collect();
    while answers.len() > 1 && console::size(&answers) > SAVED_BYTES {
        answers.pop();
    }
    if !answers.is_empty() {
        desk.answers.count_use(team, UseKind::Offered);
    }
    Ok(ProgramResult::SavedAnswers(answers))
}

struct Asked<'r> {
    team: &'r str,
    arguments: &'r str,
    is_approval: bool,
}

/// Opens the query, unless this request has done so before. Gives its code.
fn ask_once(
    desk: &Desk,
    program: &Address,
    code: Code,
    key: Option<&str>,
    asked: &Asked,
) -> Result<Code, Refused> {
    let is_taken = desk.records.has_code(code);
    let Some(key) = key else {
        return if is_taken { Ok(code) } else { ask(desk, program, code, asked).map(|()| code) };
    };
    let received = ReceivedMessage {
        sender: program.clone(),
        // An account's keys are kept beside the ids of its chat messages.
        id: format!("key:{key}"),
        body: format!("{} {} {}", asked.team, asked.is_approval, asked.arguments),
    };
    match desk.records.replied_to(program, &received.id) {
        Some(earlier) if desk.records.has_received(&received) => return Ok(earlier),
        Some(_) => return Err((Cause::Invalid, notice::key_was_used())),
        None => {}
    }
    let code = if is_taken { desk.queries.new_code() } else { code };
    ask(desk, program, code, asked)?;
    desk.queries.note_key(program, received.id.clone(), code);
    desk.changes.borrow_mut().received = Some(received);
    Ok(code)
}

fn ask(desk: &Desk, program: &Address, code: Code, asked: &Asked) -> Result<(), Refused> {
    let invalid = |why: String| (Cause::Invalid, why.into());
    let team = team_named(desk, program, asked.team)?;
    let arguments = tools::parse(asked.arguments).map_err(invalid)?;
    let question = tools::question(&arguments).map_err(invalid)?;
    // What is approved must be exactly what a person is shown.
    let action = arguments.get("draft").and_then(|draft| draft.as_str()).map(str::trim);
    let is_plain = |action: &str| action.split(['\n', '\t']).all(|line| tool::reveal(line) == line);
    if asked.is_approval && !(action == question.draft.as_deref() && action.is_some_and(is_plain)) {
        return Err((Cause::Invalid, notice::action_unshowable()));
    }
    delegation::open_ticket(desk.conversations, program, code, team, question, asked.is_approval)
        .map_err(|why| (Cause::PastALimit, why))
}

/// The same reply may come twice, and is passed on once.
fn reply(
    desk: &Desk,
    program: &Address,
    code: Code,
    follow_up: Code,
    text: &str,
) -> Result<(), Refused> {
    own_query(desk, program, code)?;
    let is_about_it =
        |own: &Query| matches!(own.waiter(), Waiter::FollowUp { query, .. } if *query == code);
    let follow_up = desk.queries.get_for(program, follow_up).filter(is_about_it);
    let follow_up = follow_up.ok_or_else(|| (Cause::Invalid, notice::no_such_follow_up(code)))?;
    match follow_up.would_take(program, false) {
        _ if text.is_empty() => return Err((Cause::Invalid, notice::reply_missing())),
        _ if text.len() > MAX_TEXT => return Err((Cause::TooLarge, notice::too_long())),
        _ if follow_up.replies().iter().any(|earlier| earlier.text == text) => {}
        Taken::Answer | Taken::Late => {
            let typed = ChatText { text: text.to_owned(), ..ChatText::default() };
            answers::take_reply(desk.queries, follow_up, Response::answer(program, typed));
        }
        _ => return Err((Cause::Conflict, notice::follow_up_has_ended())),
    }
    Ok(())
}

/// Tells each client of what has happened to its tickets that it can act on.
pub(super) fn tell_clients(desk: &Desk, changes: &QueryChanges) {
    for query in changes.queries.values().filter(|query| matches!(query.waiter(), Waiter::Ticket)) {
        let is_news = |kind: StepKind| {
            use StepKind::*;
            kind.is_outcome() || matches!(kind, FollowedUp | LateAnswer | Addition | Correction)
        };
        let step =
            changes.history.iter().rfind(|step| step.query == query.code() && is_news(step.kind));
        let Some((client, step)) = desk.rules.client(query.user()).zip(step) else { continue };
        let ticket = Box::new(tickets::ticket(desk.rules, query));
        for to in membership::gateways(desk.people) {
            desk.out.send(Outbound::News { to, news: News::Ticket(ticket.clone()) });
        }
        if client.has_callback {
            let (client, step) = (client.address.clone(), step.clone());
            desk.out.send(Outbound::Callback { client, step, ticket });
        }
    }
}
