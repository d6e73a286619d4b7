//! Decisions in words. Approval takes a reply made wholly of affirmative phrases; anything less
//! clear decides nothing.

pub(crate) use handraise_xmpp::card::Decision;

/// The phrases that approve, and those that a rejection opens with.
#[derive(Clone, Debug)]
pub struct DecisionWords {
    affirmative: Vec<Vec<String>>,
    refusals: Vec<Vec<String>>,
}

const AFFIRMATIVE: [&str; 15] = [
    "yes",
    "yep",
    "yeah",
    "ok",
    "okay",
    "approve",
    "approved",
    "I approve",
    "confirm",
    "confirmed",
    "I confirm",
    "go ahead",
    "do it",
    "looks good",
    "👍",
];
const REFUSALS: [&str; 15] = [
    "no",
    "nope",
    "not ok",
    "not approved",
    "reject",
    "rejected",
    "I reject",
    "deny",
    "denied",
    "decline",
    "don't",
    "do not",
    "stop",
    "cancel",
    "👎",
];

impl Default for DecisionWords {
    fn default() -> Self {
        Self::new(None, None)
    }
}

impl DecisionWords {
    /// A list that is given replaces the default one.
    pub fn new(affirmative: Option<&[String]>, refusals: Option<&[String]>) -> Self {
        let phrases = |own: Option<&[String]>, default: &[&str]| {
            let texts =
                own.map_or(default.to_vec(), |own| own.iter().map(String::as_str).collect());
            let phrases =
                texts.into_iter().map(|text| words(text).map(|(word, _)| word).collect::<Vec<_>>());
            phrases.filter(|phrase| !phrase.is_empty()).collect()
        };
        Self {
            affirmative: phrases(affirmative, &AFFIRMATIVE),
            refusals: phrases(refusals, &REFUSALS),
        }
    }

    /// The decision, and for a rejection its reason.
    pub(crate) fn read<'t>(&self, text: &'t str) -> Option<(Decision, &'t str)> {
        let (said, ends): (Vec<_>, Vec<_>) =
            words(text).filter(|(word, _)| word != "please").unzip();
        let refusal =
            self.refusals.iter().filter(|phrase| said.starts_with(phrase)).map(Vec::len).max();
        if let Some(length) = refusal {
            let reason =
                text[ends[length - 1]..].trim_start_matches(|c| is_separator(c) || is_modifier(c));
            return Some((Decision::Reject, reason.trim()));
        }
        // Whether the first so many words are wholly phrases.
        let mut whole = vec![true];
        for end in 1..=said.len() {
            let fits =
                |phrase: &Vec<String>| said[..end].ends_with(phrase) && whole[end - phrase.len()];
            whole.push(self.affirmative.iter().any(fits));
        }
        (!said.is_empty() && whole[said.len()]).then_some((Decision::Approve, text))
    }
}

/// A question mark is not one, so it stays in its word, and "yes?" is not "yes".
fn is_separator(c: char) -> bool {
    c.is_whitespace() || ",.!;:-–—。".contains(c)
}

/// Skin tones, and the selector that asks for an emoji's coloured form.
fn is_modifier(c: char) -> bool {
    matches!(c, '\u{1f3fb}'..='\u{1f3ff}' | '\u{fe0f}')
}

/// Each word in lower case, and where in the text it ends. An emoji is a word of its own.
fn words(text: &str) -> impl Iterator<Item = (String, usize)> {
    let is_emoji = |c: char| c >= '\u{1f300}' && !is_modifier(c);
    let is_part = move |c: char| !is_separator(c) && !is_modifier(c) && !is_emoji(c);
    let mut end = 0;
    std::iter::from_fn(move || {
        let rest = text[end..].trim_start_matches(|c| is_separator(c) || is_modifier(c));
        let first = rest.chars().next()?.len_utf8();
        let word = &rest[..rest.find(|c| !is_part(c)).unwrap_or(rest.len()).max(first)];
        end = text.len() - rest.len() + word.len();
        Some((word.replace('’', "'").to_lowercase(), end))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_made_wholly_of_affirmative_phrases_approves() {
        for text in [
            "yes",
            "OK.",
            "I confirm, please go ahead",
            "Yes please!",
            "👍🏽",
            "👍👍",
            "yes👍",
            "ok 👍\u{fe0f}",
        ] {
            assert_eq!(DecisionWords::default().read(text), Some((Decision::Approve, text)));
        }
    }

    #[test]
    fn a_reply_that_opens_with_a_refusal_rejects_and_the_rest_is_its_reason() {
        for (text, reason) in [
            ("No", ""),
            ("no, don't approve", "don't approve"),
            ("not ok", ""),
            ("Don’t: Too risky.", "Too risky."),
            ("👎🏿 why", "why"),
        ] {
            assert_eq!(DecisionWords::default().read(text), Some((Decision::Reject, reason)));
        }
    }

    #[test]
    fn anything_else_decides_nothing() {
        for text in [
            "yes but use prod",
            "yes?",
            "yes ？",
            "what does it do?",
            "please",
            "",
            "...",
            "go",
            "nobody knows",
            "I",
            "> yes",
            "yes no",
            "👍👎",
        ] {
            assert_eq!(DecisionWords::default().read(text), None, "{text}");
        }
    }

    #[test]
    fn the_phrases_can_be_replaced() {
        let words = DecisionWords::new(Some(&["Sí".to_owned(), " ".to_owned()]), None);
        assert_eq!((words.read("SÍ").is_some(), words.read("yes")), (true, None));
    }
}
