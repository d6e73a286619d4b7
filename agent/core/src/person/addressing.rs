//! How a text is put to one reader: in their language, in the words of their chat or console, and
//! with each person in it under the name that this reader may know them by.

use handraise_languages::Language;
use handraise_protocol::{Address, text::clip};
use jiff::{SignedDuration, Timestamp};

use super::{Person, people::People};
use crate::notice::{self, Text};
use crate::output::Outbound;
use crate::rules::{Rules, tool};
use crate::text::excerpt;

const LONGEST_NAME: usize = 64;
const ASK_AGAIN_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    Chat,
    /// A page, which has buttons in place of commands.
    Page,
}

/// What a person's own clients say of them.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// From their vCard or their nickname. Nothing vouches for it.
    pub name: Option<String>,
    /// When their vCard was last asked for.
    pub name_asked_at: Option<Timestamp>,
    /// The codes of the languages of their chat client and their browser.
    pub chat_language: Option<String>,
    pub browser_language: Option<String>,
}

/// The language that they have asked for, or else the one that the config gives them.
pub(super) fn fixed_language(person: &Person, rules: &Rules) -> Option<Language> {
    let chosen = person.choices.language.as_deref().and_then(Language::of);
    chosen.or_else(|| rules.people.get(&person.jid)?.language)
}

pub(crate) fn language_of(person: &Person, rules: &Rules, medium: Medium) -> Language {
    let Profile { chat_language: chat, browser_language: browser, .. } = &person.profile;
    let of_clients = if medium == Medium::Chat { [chat, browser] } else { [browser, chat] };
    let of_clients = || of_clients.into_iter().flatten().find_map(|code| Language::of(code));
    fixed_language(person, rules).or_else(of_clients).unwrap_or(rules.language)
}

impl People<'_> {
    pub fn language(&self, jid: &Address, medium: Medium) -> Language {
        self.read(jid, |person| language_of(person, self.rules, medium))
    }

    /// Their client has named a language. One that is not spoken here changes nothing.
    pub fn speaks(&self, jid: &Address, medium: Medium, tag: &str) {
        let Some(language) = Language::of(tag).filter(|_| !self.rules.is_room(jid)) else { return };
        self.update(jid, |Person { profile, .. }| {
            *match medium {
                Medium::Chat => &mut profile.chat_language,
                Medium::Page => &mut profile.browser_language,
            } = Some(language.code().to_owned())
        });
    }

    /// Asks for their vCard, unless the config names them or that was done lately.
    pub fn ask_for_name(&self, jid: &Address) {
        let is_recent = |at| self.now.duration_since(at) < ASK_AGAIN_AFTER;
        if let Address::Account(account) = jid
            && !self.read(jid, |person| person.profile.name_asked_at.is_some_and(is_recent))
            && self.configured_name(jid).is_none()
            && self.access.is_known(jid)
            && !self.rules.is_room(jid)
        {
            self.update(jid, |person| person.profile.name_asked_at = Some(self.now));
            self.out.send(Outbound::NameRequest { account: account.clone() });
        }
    }

    /// Keeps the name that someone has given themselves, unless it could pass for an address or
    /// hides anything.
    pub fn calls_themselves(&self, jid: &Address, name: &str) {
        let name = clip(&excerpt(name), LONGEST_NAME);
        let is_plain =
            !name.is_empty() && !name.contains(['@', '＠']) && tool::reveal(&name) == name;
        if self.read(jid, |person| person.profile.name_asked_at.is_some()) {
            self.update(jid, |person| person.profile.name = is_plain.then_some(name));
        }
    }

    /// A nickname stands in for a vCard that has no name.
    pub fn goes_by(&self, jid: &Address, nickname: &str) {
        if self.read(jid, |person| person.profile.name.is_none()) {
            self.calls_themselves(jid, nickname);
        }
    }

    fn configured_name(&self, person: &Address) -> Option<&String> {
        self.rules.people.get(person)?.name.as_ref()
    }

    /// What someone on a team calls this person. They may have to decide on that person's word, so a
    /// name that nothing vouches for comes with the address.
    pub fn name_for_staff(&self, person: &Address) -> Option<String> {
        let own =
            || self.read(person, |own| Some(format!("{} ({person})", own.profile.name.as_ref()?)));
        self.configured_name(person).cloned().or_else(own)
    }

    pub fn name_for(&self, reader: &Address, person: &Address) -> String {
        if let Some(team) = self.hidden_from(reader, person) {
            return self
                .rules
                .notices
                .render(&notice::team_name(team), self.language(reader, Medium::Chat));
        }
        let name = self.configured_name(person).cloned();
        match name.or_else(|| self.read(person, |own| own.profile.name.clone())) {
            Some(name) if self.access.is_staff(reader) => {
                self.name_for_staff(person).unwrap_or(name)
            }
            Some(name) => name,
            // Anyone can be a visitor, so a visitor is never shown a whole address.
            None if reader.is_in_web_chat() => person
                .account()
                .and_then(|own| own.node())
                .map(ToString::to_string)
                .unwrap_or_default(),
            None => person.to_string(),
        }
    }

    /// The team under whose name alone this person appears to this reader, if there is one.
    pub fn hidden_from(&self, reader: &Address, person: &Address) -> Option<&str> {
        let team = self.rules.team_that_hides(person).filter(|_| !self.access.is_staff(reader))?;
        Some(&team.name)
    }

    /// The text as it is for this reader, but for its language.
    pub fn fit(&self, reader: &Address, medium: Medium, text: Text) -> Text {
        let is_hidden = |value: &Text| matches!(value, Text::Person(own) if self.hidden_from(reader, own).is_some());
        text.rewritten(&|part| match &part {
            Text::Person(person) => Text::Name(self.name_for(reader, person)),
            Text::Notice(..) if medium == Medium::Page => part.variant("_on_page"),
            Text::Notice(_, values) if values.iter().any(is_hidden) => part.variant("_unnamed"),
            _ => part,
        })
    }

    /// Puts a text into words for this reader.
    pub fn render(&self, reader: &Address, medium: Medium, text: Text) -> String {
        self.rules.notices.render(&self.fit(reader, medium, text), self.language(reader, medium))
    }
}
