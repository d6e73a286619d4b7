//! A person gives a command. None of them needs the model.

use handraise_xmpp::{
    BareJid,
    card::{Outcome, Withdrawal},
};

use super::{Desk, Effect, matching::MAX_OPTIONS};
use crate::{
    action::Action,
    conversation::{Activity, Conversation},
    mention::Mention,
    notice,
    person::Person,
    query::Query,
    settings::Rules,
    store::Listing,
};

impl Desk<'_> {
    pub(super) fn command(&mut self, person: &mut Person, text: &str) {
        let Some(action) = Action::parse(text) else { return };
        let may = if matches!(action, Action::Run(_)) { Rules::allows } else { Rules::knows };
        if !self.admit(person, may) {
            return;
        }
        if action == Action::Cancel("") && !person.held.is_empty() {
            person.held.clear();
            return self.say(&person.jid, notice::dropped_held());
        }
        let jid = &person.jid;
        self.with_conversation(jid, |desk, conversation| {
            let lines = match action {
                Action::Help => desk.help(jid),
                Action::Status => desk.status(conversation),
                Action::Cancel("") => {
                    or_else(desk.cancel_all(conversation), notice::nothing_to_cancel)
                }
                Action::Cancel(code) => vec![desk.cancel_one(conversation, code)],
                Action::New => desk.start_afresh(conversation),
                Action::Run(typed) => Vec::from_iter(desk.run_command(conversation, typed)),
                Action::Private(_) | Action::Decide(..) => vec![notice::private_missing()],
                Action::Unknown { typed, nearest: Some(name) } => {
                    vec![notice::did_you_mean(typed, name)]
                }
                Action::Unknown { typed, nearest: None } => vec![notice::unknown_command(typed)],
            };
            if !lines.is_empty() {
                desk.say(jid, lines.join("\n"));
            }
        });
    }

    fn help(&self, person: &BareJid) -> Vec<String> {
        let (is_user, has_workflows) =
            (self.rules.allows(person), !self.rules.workflows.is_empty());
        let parts = [
            is_user.then(notice::help_for_users),
            (is_user && has_workflows).then(notice::help_for_workflows),
            self.rules.is_expert(person).then(notice::help_for_experts),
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
        for query in conversation
            .open
            .iter()
            .filter(|open| !open.own)
            .filter_map(|open| self.query(open.code))
        {
            let question = notice::excerpt(&query.question.text);
            lines.push(notice::status_waiting(
                &query.team,
                self.time_left(&query),
                query.code,
                question,
            ));
        }
        let asked = self.records.put_to(&conversation.user, Listing::OpenAt(self.now), MAX_OPTIONS);
        for query in asked.into_iter().rev().filter_map(|code| self.query(code)) {
            lines.push(notice::status_asked(
                query.code,
                self.time_left(&query),
                notice::excerpt(&query.question.text),
            ));
        }
        or_else(lines, notice::status_idle)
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

    fn cancel_all(&mut self, conversation: &mut Conversation) -> Vec<String> {
        let mut lines = Vec::new();
        // An answer that has come already is theirs, so the reply that carries it is not stopped.
        if conversation.activity != Activity::Idle && conversation.reports.is_empty() {
            conversation.activity = Activity::Idle;
            conversation.unanswered = false;
            self.effects.push(Effect::Rethink(conversation.user.clone()));
            lines.push(notice::stopped());
        }
        for run in std::mem::take(&mut conversation.runs) {
            lines.push(self.stop_run(conversation, run, &notice::because_cancelled()));
        }
        conversation.news = None;
        lines.extend(conversation.jobs.iter().map(|job| notice::cannot_stop(job.cleared.tool())));
        for open in conversation.open.clone() {
            lines.extend(self.query(open.code).map(|query| self.withdraw(conversation, query)));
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

    fn start_afresh(&mut self, conversation: &mut Conversation) -> Vec<String> {
        let mut lines = self.cancel_all(conversation);
        conversation.start = conversation.length;
        conversation.words.clear();
        conversation.unanswered = false;
        conversation.active_at = None;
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
