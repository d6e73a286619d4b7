//! A program that is no agent, such as an MCP host, has a question or an approval put to a team.
//! It is sent nothing, and so can miss nothing: it comes back for the outcome with the query's code.

use handraise_xmpp::{
    BareJid, Code,
    card::{Kind, Outcome, Relay, Taken},
    ticket::{Offer, Ticket},
};

use super::Desk;
use crate::{
    conversation::{Errand, Key},
    guard::Guard,
    notice, prompt,
    query::{Draft, Query, Question, Waiter},
    tool,
};

impl Desk<'_> {
    pub(super) fn offers_to(&self, asker: &BareJid) -> Result<Vec<Offer>, String> {
        let offers =
            self.rules.teams.iter().map(|team| prompt::team_tool(team, self.rules.decisions));
        self.access().may_chat(asker).then(|| offers.collect()).ok_or_else(notice::not_allowed)
    }

    /// The asker chooses the code, so that a request which is sent twice asks once.
    pub(super) fn open_ticket(
        &mut self,
        asker: &BareJid,
        (code, team): (Code, &str),
        arguments: &str,
        is_approval: bool,
    ) -> Result<Ticket, String> {
        if self.records.has_code(code) {
            return self.ticket(asker, code);
        }
        let (key, via) = (Key::errand(asker, code), vec![asker.clone()]);
        let arguments = prompt::parse(arguments)?;
        let question = prompt::question(&arguments)?;
        let action = arguments.get("draft").and_then(|draft| draft.as_str()).map(str::trim);
        let is_plain = |line: &str| tool::reveal(line) == line;
        if is_approval
            && !(action == question.draft.as_deref()
                && action.is_some_and(|action| action.split(['\n', '\t']).all(is_plain)))
        {
            return Err(notice::action_unshowable());
        }
        self.check_errand(&question, &via, "")?;
        let team = self
            .rules
            .teams
            .iter()
            .find(|own| own.name == team)
            .ok_or_else(|| notice::no_such_team(team))?;
        let mut person = self.person(asker);
        let counted = self.count_errand(&mut person, asker, &key);
        self.save_person(person);
        counted?;
        self.with_conversation(&key, |desk, conversation| {
            let errand = Errand::new(code, via, jiff::Timestamp::MAX, question.clone());
            conversation.errand = Some(Box::new(Errand { is_collected: true, ..errand }));
            conversation.began = Some(desk.now);
            let draft = match is_approval {
                true => {
                    let question =
                        Question { kind: Kind::Approval, options: Vec::new(), ..question };
                    desk.approval(
                        conversation,
                        &Guard::by(team.clone()),
                        question,
                        None,
                        Waiter::Ticket,
                    )
                }
                false => desk.draft(conversation, team, question, Waiter::Ticket),
            };
            desk.ask_as(conversation, code, Draft { relay: Relay::Verbatim, ..draft });
        });
        self.ticket(asker, code)
    }

    pub(super) fn withdraw_ticket(
        &mut self,
        asker: &BareJid,
        code: Code,
    ) -> Result<Ticket, String> {
        self.ticket(asker, code)?;
        self.drop_errand(&Key::errand(asker, code));
        self.ticket(asker, code)
    }

    pub(super) fn ticket(&self, asker: &BareJid, code: Code) -> Result<Ticket, String> {
        let is_theirs =
            |query: &Query| query.conversation == Key::errand(asker, code) && !query.is_erased;
        let query =
            self.query(code).filter(is_theirs).ok_or_else(|| notice::no_such_ticket(code))?;
        let replies: Vec<_> =
            query.replies.iter().filter(|reply| reply.taken != Taken::Unused).collect();
        let (text, report) = match (query.outcome(), query.approved_draft()) {
            (None, _) => (None, prompt::ticket_waits(code)),
            (Some(outcome), Some(action)) => {
                (Some(action.to_owned()), prompt::action_approved(outcome, action))
            }
            _ if query.approval.is_some() => (
                query.deciding_reply().map(|reply| reply.text.clone()),
                prompt::not_approved(&query),
            ),
            _ if replies.is_empty() => (None, prompt::unanswered(&query)),
            _ => {
                let reports: Vec<_> =
                    replies.iter().map(|reply| prompt::reply(&query, reply)).collect();
                (Some(query.answer_as_corrected()), reports.join("\n\n"))
            }
        };
        let by = query.answered_by().map(std::slice::from_ref).or(query.outcome().map(Outcome::by));
        Ok(Ticket {
            ticket: code,
            status: query.outcome().map_or(Ticket::WAITING, Outcome::as_str).to_owned(),
            deadline: query.deadline,
            by: by.unwrap_or_default().to_vec(),
            text,
            report,
        })
    }
}
