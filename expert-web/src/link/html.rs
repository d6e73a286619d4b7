//! The HTML of a link's page. Whatever was typed is shown again until the agent has taken it.

use handraise_protocol::console::Field;
use handraise_protocol::link::{LinkForm, LinkPage};
use maud::{DOCTYPE, Markup, html};

use super::Typed;
use crate::texts::Translator;

/// In characters. With it, a form stays within the size that a request may have.
const LONGEST_ANSWER: usize = 8_000;

fn document(title: &str, words: Translator, content: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang=(words.0.code()) {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="robots" content="noindex";
                title { (title) }
                link rel="icon" href="../../../icon.svg";
                link rel="stylesheet" href="../../../style.css";
                link rel="stylesheet" href="../../../link.css";
            }
            body { main #link { h1 { (title) } (content) } }
        }
    };
    page.into_string()
}

pub(super) fn query(page: &LinkPage, typed: &Typed, words: Translator) -> String {
    let content = html! {
        @if let Some(told) = &page.told {
            p #told .box .problem[page.is_refused] role="status" { (told) }
        }
        @for paragraph in &page.paragraphs {
            p .text dir="auto" { (paragraph) }
        }
        @if let Some(own) = &page.form { (form(own, typed, words)) }
    };
    document(&page.title, words, content)
}

fn form(form: &LinkForm, typed: &Typed, words: Translator) -> Markup {
    let text = typed.0.get("text").or(form.draft.as_ref()).map_or("", String::as_str);
    let label = match form {
        LinkForm { is_approval: true, .. } => words.translate("Reason, if you reject"),
        LinkForm { draft: Some(_), .. } => words.translate("The AI's draft, for you to correct"),
        _ if !form.options.is_empty() => words.translate("Or answer in your own words"),
        _ => words.translate("Your answer"),
    };
    html! {
        form method="post" {
            input type="hidden" name="id" value=(handraise_xmpp::unique_id());
            @for option in &form.options {
                button .option name="option" value=(option) dir="auto" { (option) }
            }
            @for own in &form.fields { (field(own, typed)) }
            @if form.fields.is_empty() {
                label .field { (label)
                    textarea name="text" rows="5" dir="auto" maxlength=(LONGEST_ANSWER) { (text) }
                }
            }
            @if form.takes_private {
                label .check {
                    input type="checkbox" name="private" checked[typed.0.contains_key("private")];
                    (words.translate("Don't quote me to the user"))
                }
            }
            div .buttons {
                @if form.is_approval {
                    button .primary name="do" value="approve" { (words.translate("Approve")) }
                    button name="do" value="reject" { (words.translate("Reject")) }
                } @else {
                    button .primary name="do" value="answer" { (words.translate("Send")) }
                }
                @if form.may_claim {
                    button name="do" value="claim" formnovalidate { (words.translate("I'm on it")) }
                }
            }
        }
    }
}

fn field(
    Field { name, description, required, is_text, choices, .. }: &Field,
    typed: &Typed,
) -> Markup {
    let control =
        format!("{}:{name}", if *is_text && choices.is_empty() { "text" } else { "json" });
    html! {
        label .field { (description.as_ref().unwrap_or(name))
            @if choices.is_empty() {
                input name=(control) value=(typed.get(&control)) dir="auto" required[*required];
            } @else {
                select name=(control) required[*required] {
                    option {}
                    @for json in choices {
                        option value=(json) selected[json == typed.get(&control)] { (json.trim_matches('"')) }
                    }
                }
            }
        }
    }
}

fn unsent(typed: &Typed, words: Translator) -> Markup {
    html! {
        @if !typed.get("text").is_empty() {
            h2 { (words.translate("What you wrote")) }
            p .box .text dir="auto" { (typed.get("text")) }
        }
    }
}

pub(super) fn refused(typed: &Typed, words: Translator) -> String {
    let content = html! {
        p { (words.translate("Someone has answered the query, it has ended, or it is no longer yours. Nothing was sent.")) }
        (unsent(typed, words))
        p { a href="../../../" { (words.translate("Open the console")) } }
    };
    document(&words.translate("This link no longer works"), words, content)
}

/// Its form sends the same again, under the same id.
pub(super) fn unreachable(typed: &Typed, words: Translator) -> String {
    let content = html! {
        (unsent(typed, words))
        form method=(if typed.0.is_empty() { "get" } else { "post" }) {
            @for (name, value) in &typed.0 { input type="hidden" name=(name) value=(value); }
            button .primary { (words.translate("Try again")) }
        }
    };
    document(&words.translate("The agent cannot be reached just now"), words, content)
}
