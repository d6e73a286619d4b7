//! A user corrects a message (XEP-0308). That amends what they wrote, and never does the work again:
//! no second query is opened, and no tool or workflow runs twice.

use handraise_xmpp::{Code, MAX_TEXT, incoming::Message};

use super::{Desk, forwarding::team_and_text};
use crate::{
    conversation::{Activity, Conversation, Key, Recent},
    intent::{Intent, command::Command},
    notice,
    person::Person,
    query::About,
    route::Reach,
    transcript::Entry,
};

/// How the model is shown a correction.
const CORRECTION: &str = "[I have corrected my earlier message to this.] ";

impl Desk<'_> {
    /// The new text, if the message corrects one of the user's own that has been acted on. A
    /// correction that makes it something else, such as an answer with a code, is a new message.
    pub(super) fn correction_in<'t>(
        &self,
        message: &'t Message,
        corrected: &str,
        intent: &Intent<'t>,
    ) -> Option<String> {
        let conversation = self.conversation(&Key::of(&message.from.to_bare()));
        let original = conversation.recent.iter().rfind(|recent| recent.id == corrected)?;
        let text = match intent {
            Intent::OwnMessage | Intent::Unclear(..) => message.body.trim(),
            Intent::Command(Command::Human(typed)) if original.is_command => {
                team_and_text(&self.rules.teams, typed).1
            }
            Intent::Command(Command::Run(typed)) if original.is_command => typed,
            _ => return None,
        };
        Some(text.to_owned())
    }

    pub(super) fn correct(
        &mut self,
        person: &mut Person,
        corrected: &str,
        message: &Message,
        text: &str,
    ) {
        if !self.admit(person) {
            return;
        }
        self.with_conversation(&Key::of(&person.jid), |desk, conversation| {
            if let Some(takeover) = conversation.takeover.clone() {
                return desk.talk_back(conversation, &takeover, text);
            }
            let Some(at) = conversation.recent.iter().rposition(|own| own.id == corrected) else {
                return;
            };
            let (is_latest, old) =
                (at + 1 == conversation.recent.len(), desk.text_of(conversation, at));
            let human = match Command::parse(message.body.trim()) {
                Some(Command::Human(typed)) => Some(team_and_text(&desk.rules.teams, typed).0),
                _ => None,
            };
            let is_picking = conversation.activity == Activity::PickingTeam;
            let since = conversation.recent[at].entry.unwrap_or(0);
            // The query that the corrected `/human` opened.
            let forwarded = desk
                .open_queries(conversation)
                .filter(|query| query.is_forwarded() && query.opened_at_entry >= since)
                .min_by_key(|query| query.opened_at_entry)
                .filter(|_| human.is_some() && !(is_picking && is_latest));
            conversation.recent[at].entry = Some(conversation.length);
            // Some clients name the last correction, and others the first message.
            let original = conversation.recent[at].clone();
            let alias = message
                .id
                .clone()
                .filter(|id| id.len() <= Recent::LONGEST_ID)
                .map(|id| Recent { id, ..original.clone() });
            conversation.recent.splice(at..at, alias);
            conversation.active_at = Some(desk.now);
            if !old.is_empty() || human.is_some() {
                conversation.words = amended(&conversation.words, &old, text);
            }
            desk.append(conversation, Entry::User(format!("{CORRECTION}{text}")));
            let is_passed_on = desk.amend_queries(
                conversation,
                &old,
                text,
                forwarded.as_ref().map(|own| own.code),
            );
            // A model that has only talked so far can as well reply to what was meant.
            let has_done_nothing = conversation.rounds == 0
                && !original.has_acted
                && !original.is_command
                && is_latest;
            let team = human.flatten();
            if let Some(team) = team.filter(|_| is_picking && forwarded.is_none()) {
                desk.forward(conversation, team);
            } else if let Some(query) =
                forwarded.filter(|query| team.is_some_and(|team| team.name != query.team))
            {
                desk.tell_user(conversation, notice::correction_keeps_team(&query.team));
            } else if is_passed_on {
                desk.tell_user(conversation, notice::correction_passed_on());
            } else if has_done_nothing && desk.has_model() && !is_picking {
                desk.think(conversation);
            } else {
                desk.tell_user(conversation, notice::correction_noted());
            }
            let extra = conversation.recent.len().saturating_sub(Recent::KEPT);
            conversation.recent.drain(..extra);
        });
    }

    /// What one of the recent messages says, as it was last corrected.
    fn text_of(&self, conversation: &Conversation, recent: usize) -> String {
        let entry = conversation.recent[recent].entry;
        match entry.and_then(|at| self.records.entries(&conversation.key, at..at + 1).pop()) {
            Some(Entry::User(text)) => text.strip_prefix(CORRECTION).unwrap_or(&text).to_owned(),
            _ => String::new(),
        }
    }

    /// Corrects the open queries that quote the old text, and tells the people who have them.
    /// `forwarded` is corrected even if there was no old text. Returns whether there were any.
    fn amend_queries(
        &mut self,
        conversation: &Conversation,
        old: &str,
        new: &str,
        forwarded: Option<Code>,
    ) -> bool {
        let mut queries: Vec<_> = self.open_queries(conversation).collect();
        queries.retain(|query| match old {
            "" => Some(query.code) == forwarded && !new.is_empty(),
            _ => !query.is_own() && query.words.contains(old),
        });
        let has_any = !queries.is_empty();
        for mut query in queries {
            query.words = amended(&query.words, old, new);
            if query.is_forwarded() {
                query.question.text = notice::unmarked(&query.words);
            }
            let news = notice::user_corrected(&query.user, query.code, notice::quote(new));
            for asked in query.holders().filter(|asked| matches!(asked.reach, Reach::Chat { .. })) {
                self.say_about(&query, About::Notice, &asked.person, news.clone());
            }
            self.save_query(query);
        }
        has_any
    }
}

/// The words of a turn, which may be several messages, with one of them replaced. If the old one
/// was `/human` with no text, the new one is added.
fn amended(words: &str, old: &str, new: &str) -> String {
    match words.rsplit_once(old).filter(|_| !old.is_empty()) {
        Some((before, after)) if words.len() - old.len() + new.len() <= MAX_TEXT => {
            [before, new, after].concat()
        }
        Some(_) => new.to_owned(),
        None if !old.is_empty() || new.is_empty() => words.to_owned(),
        None if words == notice::wants_a_person() || words.len() + new.len() >= MAX_TEXT => {
            new.to_owned()
        }
        None => format!("{words}\n{new}"),
    }
}
