//! What agents say to each other: a query, its answer, and its withdrawal. Nothing else counts.

use handraise_protocol::{
    Code, MAX_TEXT,
    card::{Card, Witness},
    message::{DelegatedQuery, Verdict},
    text,
};
use jid::BareJid;
use xmpp_parsers::minidom::Element;

use crate::{
    NS,
    incoming::{code, flag},
    outgoing,
    xml::{Tag, Xml},
};

const WORDS: usize = 16 * 1024;
/// The most bytes that the reports beside an answer may take in its stanza.
const REPORTS: usize = 96 * 1024;

pub(crate) fn query(card: &Card) -> Tag {
    let field = |name, text: &str| Tag::new(name, NS).text(text);
    Tag::new("query", NS)
        .attr("id", card.code)
        .attr("kind", &card.kind)
        .attr("team", &card.team)
        .attr("urgency", card.urgency.as_str())
        .attr("deadline", format!("{:.0}", card.deadline))
        .attr_if("person", card.for_person.then_some(true))
        .child(field("question", &card.question))
        .children(card.context.as_deref().map(|context| field("context", context)))
        .children(card.options.iter().map(|option| field("option", option)))
        .children(card.draft.as_deref().map(|draft| field("draft", draft)))
        .child(field("words", &text::clip(&card.words, WORDS)).attr("by", &card.user))
        .children(card.via.iter().map(|agent| Tag::new("via", NS).attr("jid", agent)))
}

/// An agent's answer, with what the people that it asked in turn have said.
pub fn answer(
    to: &BareJid,
    id: &str,
    code: Code,
    body: &str,
    verdict: Verdict,
    witnesses: &[Witness],
) -> Xml {
    let answer = Tag::new("answer", NS)
        .attr("id", code)
        .attr_if("relayed", (verdict == Verdict::Relayed).then_some(true))
        .attr_if("unable", (verdict == Verdict::Unable).then_some(true));
    let witness = |Witness { by, report }: &Witness| {
        Tag::new("witness", NS).attr("by", by).text(&text::clip(report, REPORTS / witnesses.len()))
    };
    outgoing::chat(to, id, &text::clip(body, MAX_TEXT - '…'.len_utf8()))
        .child(Tag::new("agent", NS))
        .child(answer.children(witnesses.iter().map(witness)))
        .into()
}

pub(crate) fn witnesses(answer: &Element) -> Vec<Witness> {
    let read = |child: &Element| {
        Some(Witness { by: child.attr("by")?.parse().ok()?, report: child.text() })
    };
    answer.children().filter(|child| child.is("witness", NS)).filter_map(read).collect()
}

pub(crate) fn read_query(query: &Element) -> Option<DelegatedQuery> {
    let named = |name| query.children().filter(move |child| child.is(name, NS));
    let text = |name| named(name).next().map(Element::text);
    let words = named("words").next()?;
    Some(DelegatedQuery {
        code: code(query)?,
        kind: serde_json::from_value(query.attr("kind")?.into()).ok()?,
        urgency: serde_json::from_value(query.attr("urgency").into()).unwrap_or_default(),
        deadline: query.attr("deadline")?.parse().ok()?,
        for_person: flag(query, "person"),
        question: text("question")?,
        context: text("context"),
        options: named("option").map(Element::text).collect(),
        draft: text("draft"),
        user: words.attr("by")?.parse().ok()?,
        words: words.text(),
        via: named("via").map(|via| via.attr("jid")?.parse().ok()).collect::<Option<_>>()?,
    })
}

pub(crate) fn read_verdict(answer: &Element) -> Verdict {
    match (flag(answer, "unable"), flag(answer, "relayed")) {
        (true, _) => Verdict::Unable,
        (_, true) => Verdict::Relayed,
        _ => Verdict::Own,
    }
}
