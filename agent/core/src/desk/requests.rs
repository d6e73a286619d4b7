//! A console, a program or the gateway makes a request, and gets its result or an error.

use handraise_protocol::card::Verb;
use handraise_protocol::console::{self, Request};
use handraise_protocol::document::Search;
use handraise_protocol::gaps::Settlement;
use handraise_protocol::{
    Address, Code, Jid, MAX_TEXT,
    text::{clean, clip},
};

use super::{Desk, links, programs, records::ReceivedMessage, responses, visitors};
use crate::conversation::talking;
use crate::gaps;
use crate::intent::action;
use crate::model::tools;
use crate::notice;
use crate::output::{DraftRequest, Outbound, SearchRequest};
use crate::person::addressing::Medium;
use crate::person::channels;
use crate::person::choices;
use crate::person::membership;
use crate::query::actions::Acted;
use crate::query::{comments, dispatch, saving};
use crate::text::unmarked;
use crate::view::{Served, detail, draft, images, lead, lists, reviews};

/// With no request, what was sent could not be read as one.
pub(super) fn serve(desk: &Desk, from: Option<&Jid>, id: &str, request: Option<&Request>) {
    let known = from.filter(|from| desk.access.is_known(&Address::of(from))).ok_or("forbidden");
    if let (Ok(from), Some(Request::Draft { code })) = (known, request)
        && let Some(prompt) = draft_prompt(desk, &Address::of(from), *code)
    {
        return desk.out.send(Outbound::Draft(DraftRequest {
            from: from.clone(),
            id: id.to_owned(),
            prompt,
        }));
    }
    let result = known.and_then(|from| result_of(desk, from, request.ok_or("bad-request")?));
    let (to, id) = (from.cloned(), id.to_owned());
    desk.out.send(match result {
        Ok(console::Response::Searches(searches)) => {
            Outbound::Searches(SearchRequest { from: to, id, searches: *searches })
        }
        result => Outbound::Response { to, id, result: result.map(Box::new) },
    });
}

/// The runtime has made the searches that a console asked for.
pub(super) fn searched(desk: &Desk, SearchRequest { from, id, searches }: SearchRequest) {
    let result = Ok(Box::new(detail::fitted(searches).into()));
    desk.out.send(Outbound::Response { to: from, id, result });
}

fn draft_prompt(desk: &Desk, person: &Address, code: Code) -> Option<String> {
    let (query, viewer) = (desk.queries.get_for(person, code)?, desk.viewer(person));
    desk.people.admit_console_action(person).ok()?;
    draft::prompt(&viewer, &query, &detail::detail(&viewer, &query))
}

pub(super) fn drafted(
    desk: &Desk,
    DraftRequest { from, id, .. }: &DraftRequest,
    text: Option<&str>,
) {
    let draft = text.map(|text| clip(&unmarked(text), MAX_TEXT)).filter(|text| !text.is_empty());
    let failed = || desk.people.render(&Address::of(from), Medium::Page, notice::no_draft());
    let acted = console::Acted { done: draft.is_some(), told: draft.unwrap_or_else(failed) };
    desk.out.send(Outbound::Response {
        to: Some(from.clone()),
        id: id.clone(),
        result: Ok(Box::new(acted.into())),
    });
}

fn result_of(desk: &Desk, from: &Jid, request: &Request) -> Served<console::Response> {
    let (person, Desk { people, answers, queries, .. }) = (&Address::of(from), desk);
    let viewer = &desk.viewer(person);
    let theirs = |code: &Code| queries.get_for(person, *code).ok_or("item-not-found");
    let acting = |act: &dyn Fn() -> Acted| {
        let acted = people.admit_console_action(person).and_then(|()| act());
        console::Acted {
            done: acted.is_ok(),
            told: people.render(person, Medium::Page, acted.unwrap_or_else(|reason| reason)),
        }
    };
    Ok(match request {
        Request::Subscribe => membership::subscribe(people, from).into(),
        Request::List { after } => lists::open(viewer, after.as_deref())?.into(),
        Request::Search { text, team, kind, after } => {
            lists::search(viewer, text, team.as_deref(), kind.as_deref(), after.as_deref())?.into()
        }
        Request::Card { code } => queries.card(&theirs(code)?, person).into(),
        Request::Detail { code } => detail::detail(viewer, &theirs(code)?).into(),
        Request::Documents { code, text } => {
            let libraries = desk.access.libraries_of(theirs(code)?.team_of(person));
            people.admit_console_action(person).map_err(|_| "resource-constraint")?;
            let searches = libraries.iter().take(tools::MAX_SEARCHES);
            searches.map(|library| Search::new(library, text)).collect::<Vec<_>>().into()
        }
        Request::Image { code, id, offset, length } => {
            images::piece(viewer, &theirs(code)?, *id, *offset, *length)?.into()
        }
        Request::Seen { code } => {
            dispatch::seen_in_console(queries, person, theirs(code)?);
            console::Response::from(())
        }
        Request::Act { code, verb, text } => {
            let led = queries
                .get(*code)
                .filter(|query| *verb == Verb::Transfer && queries.may_reassign(person, query));
            let query = led.map_or_else(|| theirs(code), Ok)?;
            acting(&|| {
                responses::act(
                    desk,
                    query.clone(),
                    person,
                    &action::read(*verb, text.trim())?,
                    false,
                )
            })
            .into()
        }
        Request::Away { away: true } => acting(&|| choices::go_away(people, person, None)).into(),
        Request::Away { away: false } => acting(&|| choices::come_back(people, person)).into(),
        Request::Cover { team } => acting(&|| choices::cover(people, person, team)).into(),
        Request::Language { language, is_chosen: true } => {
            acting(&|| choices::choose_language(people, person, language)).into()
        }
        Request::Language { language, is_chosen: false } => {
            people.speaks(person, Medium::Page, language);
            ().into()
        }
        Request::Names => lead::names(viewer).into(),
        Request::Device { subscription, is_wanted: true } => {
            acting(&|| channels::add_device(people, person, subscription)).into()
        }
        Request::Device { subscription, is_wanted: false } => {
            channels::remove_device(people, person, &subscription.endpoint);
            acting(&|| Ok(notice::done())).into()
        }
        Request::Comment { code, text } => {
            let query = theirs(code)?;
            acting(&|| comments::add(queries, query.clone(), person, text)).into()
        }
        // One that can be drafted does not get here.
        Request::Draft { code } => {
            theirs(code).map(|_| acting(&|| Err(notice::no_draft())))?.into()
        }
        Request::Board { team } => lead::board(viewer, team)?.into(),
        Request::Measure { team, since } => lead::measures(viewer, team, *since)?.into(),
        Request::Reuse { team, since } => lead::reuse(viewer, team, *since)?.into(),
        Request::Gaps { team, since } => lead::gaps(viewer, team, *since)?.into(),
        Request::Quality { team, since } => lead::quality(viewer, team, *since)?.into(),
        Request::Conversations { skip } => reviews::list(viewer, *skip)?.into(),
        Request::Conversation { id } => {
            let (conversation, reading) = reviews::read(viewer, id)?;
            desk.conversations.count(reading);
            conversation.into()
        }
        Request::Correct { id, key, text } => {
            let user = reviews::user_of(viewer, id)?;
            acting(&|| correct(desk, person, &user, key, text)).into()
        }
        Request::Settle { team, queries: codes, settlement } => {
            desk.access.team_led_by(person, team).ok_or("forbidden")?;
            acting(&|| settle(desk, person, team, codes, settlement)).into()
        }
        Request::Phrased { id } => answers.phrased_for(person, *id).ok_or("item-not-found")?.into(),
        Request::SavedAnswers { team, .. } if !desk.access.keeps_answers_of(person, team) => {
            return Err("forbidden");
        }
        Request::SavedAnswers { team, text, skip } => answers.browse(team, text, *skip).into(),
        Request::SaveFrom { code, wording } => {
            let query = theirs(code)?;
            acting(&|| saving::save_worded(queries, query.clone(), person, wording)).into()
        }
        Request::Save { id: Some(id), replaces: Some(read), .. }
            if let Some(reason) = answers.conflict(person, *id, *read) =>
        {
            acting(&|| Err(reason.clone())).into()
        }
        Request::Save { team, id, wording, phrasings: Some(phrasings), .. } => {
            acting(&|| answers.save_answer(person, team, *id, wording, phrasings)).into()
        }
        Request::Save { team, id, wording, phrasings: None, .. } => {
            acting(&|| Ok(answers.save(person, team, *id, wording)?.1)).into()
        }
        Request::Retire { id } => {
            answers.retire(person, *id).then_some(()).ok_or("item-not-found")?.into()
        }
        Request::RetireAnswer { id } => acting(&|| answers.retire_answer(person, *id)).into(),
        Request::Teams
        | Request::FindSaved { .. }
        | Request::Ask { .. }
        | Request::Collect { .. }
        | Request::Withdraw { .. }
        | Request::Reply { .. } => {
            let result = programs::serve(desk, person, request).ok_or("bad-request")?;
            result.map_err(|refusal| refusal.reason).into()
        }
        Request::ForClient { .. } | Request::ForVisitor { .. } | Request::ForLink { .. }
            if !desk.access.is_gateway(person) =>
        {
            return Err("forbidden");
        }
        Request::ForClient { client, request } => {
            programs::serve(desk, &Address::client(client), request).ok_or("bad-request")?.into()
        }
        Request::ForVisitor { visitor, visit, language } => {
            visitors::serve(desk, from, visitor, visit, language.as_deref())?
        }
        Request::ForLink { code, token, step } => {
            links::serve(desk, from, *code, token, step)?.into()
        }
    })
}

fn settle(desk: &Desk, lead: &Address, team: &str, codes: &[Code], how: &Settlement) -> Acted {
    let (standing, told) = gaps::settle(desk.records, desk.answers, lead, team, codes, how)?;
    desk.changes.borrow_mut().standings.extend(codes.iter().map(|code| (*code, standing)));
    Ok(told)
}

fn correct(desk: &Desk, reviewer: &Address, user: &Address, key: &str, text: &str) -> Acted {
    let (sender, id, body) = (reviewer.clone(), key.to_owned(), text.to_owned());
    let received = ReceivedMessage { sender, id, body };
    if desk.records.has_received(&received) {
        return Ok(notice::done());
    }
    let told = talking::correct(desk.conversations, user, reviewer, &clean(text.trim()))?;
    desk.changes.borrow_mut().received = Some(received);
    Ok(told)
}
