//! A user corrects a message (XEP-0308). That amends what they wrote, and never does the work again:
//! no second query is opened, and no tool or workflow runs twice.

use handraise_xmpp::{MAX_TEXT, incoming::Message};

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
            conversation.words = amended(&conversation.words, &old, text);
            desk.append(conversation, Entry::User(format!("{CORRECTION}{text}")));
            let is_passed_on = desk.amend_queries(conversation, &old, text);
            // A model that has only talked so far can as well reply to what was meant.
            let has_done_nothing = conversation.rounds == 0 && !original.is_command && is_latest;
            if is_passed_on {
                desk.tell_user(conversation, notice::correction_passed_on());
            } else if has_done_nothing
                && desk.has_model()
                && conversation.activity != Activity::PickingTeam
            {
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
    /// Returns whether there were any.
    fn amend_queries(&mut self, conversation: &Conversation, old: &str, new: &str) -> bool {
        let mut queries: Vec<_> = self.open_queries(conversation).collect();
        queries.retain(|query| !query.is_own() && !old.is_empty() && query.words.contains(old));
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

/// The words of a turn, which may be several messages, with one of them replaced.
fn amended(words: &str, old: &str, new: &str) -> String {
    match words.rsplit_once(old).filter(|_| !old.is_empty()) {
        Some((before, after)) if words.len() - old.len() + new.len() <= MAX_TEXT => {
            [before, new, after].concat()
        }
        Some(_) => new.to_owned(),
        None => words.to_owned(),
    }
}
