//! Turns what a visitor is told into the lines of their chat, keeps them, and pushes them to gateways.

use handraise_core::notice::{self, Text};
use handraise_core::output::Chat;
use handraise_core::rules::Rules;
use handraise_core::view::web_chat::ChatRecords;
use handraise_languages::Language;
use handraise_protocol::card::Card;
use handraise_protocol::gateway::News;
use handraise_protocol::web_chat::{ChatStatus, ChatUpdate, Prompt, Said};
use handraise_protocol::{Address, Jid, MAX_TEXT, console, text};
use handraise_store::{StoreError, Transaction, outbox, web_chat};
use handraise_xmpp::{console_stanza, unique_id};
use jiff::Timestamp;

/// What one event does to one visitor's chat.
#[derive(Default)]
pub(super) struct ChatChange {
    pub said: Vec<Said>,
    pub status: ChatStatus,
    pub gateways: Vec<Jid>,
}

impl ChatChange {
    pub fn apply(
        self,
        store: &Transaction,
        visitor: Address,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        let (after, mut lines) = web_chat::append(store, &visitor, self.said, now)?;
        let has_more = console::size(&lines) > web_chat::PAGE_BYTES;
        lines.retain(|_| !has_more);
        let first = store.first_chat_line(&visitor);
        let update = ChatUpdate { after, first, lines, has_more, status: self.status };
        let news = News::Chat { visitor, update };
        self.gateways.iter().try_for_each(|gateway| {
            let id = unique_id();
            outbox::add_stanza(store, &id, console_stanza::news(&news, gateway, &id).as_str())
        })
    }
}

pub(super) fn lines_of(chat: Chat, rules: &Rules) -> Vec<Said> {
    if let Some(card) = chat.card {
        let from = chat.text.name().map(str::to_owned);
        return vec![Said::Prompt { prompt: prompt(card, from) }];
    }
    chat.text
        .into_paragraphs()
        .into_iter()
        .flat_map(|paragraph| said(paragraph, rules, chat.language))
        .collect()
}

fn prompt(card: Card, from: Option<String>) -> Prompt {
    let Card { code, question, draft, options, form, approval, .. } = card;
    let is_approval = approval.is_some();
    let arguments = approval.and_then(|approval| approval.call).map(|call| call.arguments);
    Prompt { code, from, question, draft, arguments, options, form, is_approval }
}

/// The marks tell the voices apart. No model can write one, and no rewording can drop one.
fn said(paragraph: Text, rules: &Rules, language: Language) -> Vec<Said> {
    let name = paragraph.name().map(str::to_owned);
    let is_models = matches!(paragraph, Text::Plain(_));
    let is_talk = notice::is_talk(&paragraph);
    let whole = rules.notices.render(&paragraph, language);
    let in_parts = |text: &str, said: &dyn Fn(String) -> Said| {
        let parts = text::split(text.trim(), MAX_TEXT).into_iter().filter(|part| !part.is_empty());
        parts.map(|part| said(part.to_owned())).collect()
    };
    if let Some(text) = whole.strip_prefix('📌') {
        return in_parts(text, &|text| Said::Sources { text });
    }
    let Some(report) = whole.strip_prefix('✋') else {
        return in_parts(&whole, &|text| {
            if is_models { Said::Ai { text } } else { Said::Notice { text } }
        });
    };
    let (quoted, head): (Vec<_>, Vec<_>) =
        report.trim().lines().partition(|line| line.starts_with("> "));
    let Some(name) = name.filter(|_| !quoted.is_empty()) else {
        return in_parts(report, &|text| Said::Notice { text });
    };
    let words: Vec<_> = quoted.iter().map(|line| &line[2..]).collect();
    let about = (!is_talk).then(|| head.join("\n"));
    in_parts(&words.join("\n"), &|text| Said::Person {
        name: name.clone(),
        about: about.clone(),
        text,
    })
}
