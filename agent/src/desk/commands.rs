//! A person gives a command. None of them needs the model.

use handraise_xmpp::{
    BareJid,
    card::{Outcome, Withdrawal},
};

use super::{Desk, Effect};
use crate::{
    conversation::{Activity, Conversation, Key},
    intent::{command::Command, mention::Mention},
    notice,
    person::Person,
    query::{self, Query},
    route::Situation,
    store::Listing,
};

/// How many of a person's queries are listed in a chat, and how many are looked at to pick those.
const LISTED: usize = 20;
const LOOKED_AT: usize = 200;

impl Desk<'_> {
    /// `id` is that of their message.
    pub(super) fn command(&mut self, person: &mut Person, command: Command, id: Option<&String>) {
        let starts_work = matches!(command, Command::Run(_) | Command::Human(_));
        if !(if starts_work { self.admit(person) } else { self.admit_known(person) }) {
            return;
        }
        if command == Command::Cancel("") && !person.held.is_empty() {
            person.held.clear();
            return self.say(&person.jid, notice::dropped_held());
        }
        let jid = &person.jid.clone();
        if command == Command::Forget {
            let told =
                if self.forget(person) { notice::forgotten() } else { notice::cannot_forget_yet() };
            return self.say(jid, told);
        }
        self.with_conversation(&Key::of(jid), |desk, conversation| {
            let from = conversation.length;
            let lines = match command {
                Command::Help => desk.help(jid),
                Command::Status => desk.status(conversation),
                Command::Cancel("") => {
                    or_else(desk.cancel_all(conversation), notice::nothing_to_cancel)
                }
                Command::Cancel(code) => vec![desk.cancel_one(conversation, code)],
                Command::New => desk.start_afresh(conversation),
                Command::Run(typed) => Vec::from_iter(desk.run_command(conversation, typed)),
                Command::Human(typed) => {
                    desk.ask_for_person(conversation, typed);
                    Vec::new()
                }
                Command::Queue => or_else(desk.queue(jid), notice::nothing_asked),
                Command::Away(time) => vec![desk.go_away(person, time).unwrap_or_else(|why| why)],
                Command::Back => vec![desk.come_back(person).unwrap_or_else(|why| why)],
                Command::Private(_) | Command::Decide(..) | Command::Act(..) | Command::Forget => {
                    vec![notice::private_missing()]
                }
                Command::Unknown { typed, nearest: Some(name) } => {
                    vec![notice::did_you_mean(typed, name)]
                }
                Command::Unknown { typed, nearest: None } => vec![notice::unknown_command(typed)],
            };
            if starts_work && conversation.is_at_work() {
                conversation.add_recent(id, from, true);
            }
            if !lines.is_empty() {
                desk.say(jid, lines.join("\n"));
            }
        });
    }

    fn help(&self, person: &BareJid) -> Vec<String> {
        let (is_user, has_workflows) =
            (self.access().may_chat(person), !self.rules.workflows.is_empty());
        let parts = [
            is_user.then(notice::help_for_users),
            (is_user && has_workflows).then(notice::help_for_workflows),
            self.access().is_expert(person).then(notice::help_for_experts),
        ];
        parts.into_iter().flatten().collect()
    }

    fn status(&self, conversation: &Conversation) -> Vec<String> {
        let mut lines = match conversation.activity {
            Activity::Idle => Vec::new(),
            Activity::Thinking | Activity::Gathering { .. } => vec![notice::status_working()],
            Activity::PickingTeam => vec![notice::status_picking()],
        };
        for run in &conversation.runs {
            lines.push(notice::status_run(
                &run.workflow,
                run.position + 1,
                run.steps.len(),
                run.step_name(),
            ));
        }
        lines.extend(conversation.jobs.iter().map(|job| notice::status_job(job.cleared.tool())));
        lines.extend(
            conversation.takeover.iter().map(|takeover| notice::already_here(&takeover.by)),
        );
        let open = self.open_queries(conversation).filter(|query| !query.is_own());
        lines.extend(open.map(|query| self.status_of(&query)));
        lines.extend(self.queue(&conversation.user));
        or_else(lines, notice::status_idle)
    }

    /// Where a query stands, for its user.
    pub(super) fn status_of(&self, query: &Query) -> String {
        let (code, question) = (query.code, notice::excerpt(&query.question.text));
        match &query.route.told {
            Some(Situation::Closed { team, until }) => {
                notice::team_closed(team, self.moment(team, *until), question, code)
            }
            Some(Situation::Asked { team, .. } | Situation::InLine { team }) => {
                notice::status_waiting(team, self.time_left(query), code, question)
            }
            None => notice::status_waiting(&query.team, self.time_left(query), code, question),
        }
    }

    /// What waits for a person's answer, the most pressing first.
    fn queue(&self, person: &BareJid) -> Vec<String> {
        let codes = self.records.put_to(person, Listing::MostPressing, LOOKED_AT);
        let mut queries: Vec<_> =
            codes.into_iter().filter_map(|code| self.query_for(person, code)).collect();
        queries.retain(|query| query.is_holder(person));
        queries.sort_by_key(Query::precedence);
        let listed: Vec<_> = queries.iter().take(LISTED).collect();
        let line = |(query, label): (&&Query, String)| {
            let line = notice::status_asked(query.code, self.time_left(query), label);
            match &query.route.claim {
                Some(claim) => format!("{line} {}", notice::status_claimed(&claim.by)),
                None => line,
            }
        };
        let more = (queries.len() > LISTED).then(notice::status_more);
        listed.iter().zip(query::labels(&listed)).map(line).chain(more).collect()
    }

    fn cancel_one(&mut self, conversation: &mut Conversation, typed: &str) -> String {
        let mention =
            Mention::leading(&format!("#{}", typed.trim_start_matches('#'))).map(|(m, _)| m);
        let fitting: Vec<_> = conversation
            .open
            .iter()
            .filter(|open| mention.is_some_and(|m| m.fits(open.code)))
            .collect();
        match fitting.as_slice() {
            [open] if let Some(query) = self.query(open.code) => self.withdraw(conversation, query),
            _ => notice::no_such_open_query(),
        }
    }

    pub(super) fn cancel_all(&mut self, conversation: &mut Conversation) -> Vec<String> {
        let mut lines = Vec::new();
        if conversation.takeover.is_some() {
            conversation.unanswered = false;
            self.break_off(conversation, |user| notice::takeover_cancelled(user));
            lines.push(notice::ended_takeover());
        }
        conversation.wants_person = false;
        // An answer that has come already is theirs, so the reply that carries it is not stopped.
        if conversation.activity != Activity::Idle && conversation.reports.is_empty() {
            conversation.activity = Activity::Idle;
            conversation.unanswered = false;
            self.effects.push(Effect::Rethink(conversation.key.clone()));
            lines.push(notice::stopped());
        }
        for run in std::mem::take(&mut conversation.runs) {
            lines.push(self.stop_run(conversation, run, &notice::because_cancelled()));
        }
        conversation.news = None;
        lines.extend(conversation.jobs.iter().map(|job| notice::cannot_stop(job.cleared.tool())));
        for open in conversation.open.clone() {
            lines.extend(
                self.query(open.code)
                    .filter(Query::is_open)
                    .map(|query| self.withdraw(conversation, query)),
            );
        }
        lines
    }

    /// The model has nothing to add to what the user did themselves.
    fn withdraw(&mut self, conversation: &mut Conversation, query: Query) -> String {
        let (told, news) =
            (notice::cancelled(notice::excerpt(&query.question.text)), conversation.news);
        self.conclude(conversation, query, Outcome::Withdrawn { cause: Withdrawal::Cancelled });
        conversation.news = news;
        told
    }

    pub(super) fn start_afresh(&mut self, conversation: &mut Conversation) -> Vec<String> {
        let mut lines = self.cancel_all(conversation);
        conversation.start = conversation.length;
        conversation.words.clear();
        (conversation.summary, conversation.summarising, conversation.bytes) = (None, None, 0);
        conversation.offers.clear();
        conversation.recent.clear();
        conversation.attachments.clear();
        conversation.private_answers.clear();
        conversation.saved_notes.clear();
        conversation.unanswered = false;
        (conversation.active_at, conversation.expert) = (None, None);
        for report in std::mem::take(&mut conversation.reports) {
            if let Some(query) = self.query(report.query) {
                self.pass_on(conversation, &query, report.reply);
            }
        }
        lines.push(notice::fresh_start());
        lines
    }
}

fn or_else(lines: Vec<String>, instead: fn() -> String) -> Vec<String> {
    if lines.is_empty() { vec![instead()] } else { lines }
}
