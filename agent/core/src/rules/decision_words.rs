//! Reads a yes or a no from a reply. It approves only if it consists of affirmative phrases, and
//! rejects only if its first clause consists of refusals. Anything else is not a decision.

use std::borrow::Cow;

use handraise_languages::{Decisions, Language};
use handraise_protocol::card::Decision;

use crate::text::unicode;

/// The lists of a language's [`Decisions`], as phrases.
#[derive(Clone, Debug, Default)]
pub struct DecisionWords {
    affirmative: Vec<Phrase>,
    refusals: Vec<Phrase>,
    courtesies: Vec<Phrase>,
    after_yes: Vec<Phrase>,
    hedges: Vec<Phrase>,
    negations: Vec<Phrase>,
    /// The operator's own list stands alone, in every language.
    has_own_affirmative: bool,
    has_own_refusals: bool,
}

type Phrase = Vec<String>;

/// The text after this word is a reason, even with no comma before it.
const BECAUSE: &str = "because";

impl DecisionWords {
    /// The English phrases. A list that is given replaces the English one.
    pub fn new(affirmative: Option<&[String]>, refusals: Option<&[String]>) -> Self {
        let own = |list: Option<&[String]>| phrases(list.into_iter().flatten().map(String::as_str));
        let given = Self {
            affirmative: own(affirmative),
            refusals: own(refusals),
            has_own_affirmative: affirmative.is_some(),
            has_own_refusals: refusals.is_some(),
            ..Self::default()
        };
        given.with(&Language::ENGLISH.texts().decisions)
    }

    /// These phrases, and those of the writer's language.
    pub fn in_language(&self, language: Language) -> Cow<'_, Self> {
        match language {
            Language::ENGLISH => Cow::Borrowed(self),
            _ => Cow::Owned(self.clone().with(&language.texts().decisions)),
        }
    }

    fn with(mut self, more: &Decisions) -> Self {
        let list = |list: &str| phrases(list.split(','));
        self.affirmative.extend(list(if self.has_own_affirmative {
            ""
        } else {
            &more.affirmative
        }));
        self.refusals.extend(list(if self.has_own_refusals { "" } else { &more.refusals }));
        self.courtesies.extend(list(&more.courtesies));
        self.after_yes.extend(list(&more.after_yes));
        self.hedges.extend(list(&more.hedges));
        self.negations.extend(list(&more.negations));
        self
    }

    /// Reads a decision from the text, with the reason if it is a rejection.
    pub fn read<'t>(&self, text: &'t str) -> Option<(Decision, &'t str)> {
        let words: Vec<_> = words(text).collect();
        if self.is_yes(&words) {
            return Some((Decision::Approve, text));
        }
        let mut clauses = words.chunk_by(|_, next| !next.opens_clause);
        let mut length = 0;
        // "Thanks, but no" is not read, while "Thanks, no" is.
        let refusal = clauses.find_map(|clause| {
            length += clause.len();
            (!self.is_made_of(clause, &self.courtesies, &[])).then(|| &words[..length])
        })?;
        // "No, go ahead" and "No, why should we?" are not clear refusals.
        if !self.is_made_of(refusal, &self.refusals, &[])
            || clauses.any(|clause| self.casts_doubt(clause))
            || unicode::is_question(text)
        {
            return None;
        }
        let reason = text[refusal.last()?.end..].trim_start_matches(is_between_words);
        Some((Decision::Reject, reason.trim()))
    }

    /// Whether a message says yes or no, even if it says too much more to decide anything, as
    /// "yes, deploy it now" does.
    pub fn leaning(&self, text: &str) -> Option<Decision> {
        let words: Vec<_> = words(text).collect();
        let opens_with_yes = words
            .chunk_by(|_, next| !next.opens_clause)
            .next()
            .is_some_and(|first| self.is_yes(first));
        opens_with_yes.then_some(Decision::Approve).or_else(|| Some(self.read(text)?.0))
    }

    fn is_yes(&self, words: &[Word]) -> bool {
        self.is_made_of(words, &self.affirmative, &self.after_yes)
    }

    /// Whether a clause after a refusal has a hedge in it, or a yes that is not negated.
    fn casts_doubt(&self, clause: &[Word]) -> bool {
        let mut is_negated = false;
        clause.iter().enumerate().any(|(at, Word { text, .. })| {
            let has =
                |phrases: &[Phrase]| phrases.iter().any(|own| starts_with(&clause[at..], own));
            let affirms = !is_negated && (has(&self.affirmative) || text == "fine");
            is_negated =
                text != "but" && (is_negated || has(&self.negations) || text.ends_with("n't"));
            // "No, wait until Monday" is a refusal, and "No, wait" is not.
            affirms || has(&self.hedges) || text == "wait" && clause.len() == 1
        })
    }

    /// Whether the words are one or more of these phrases, with nothing but courtesies between them.
    /// Those in `after` may follow one of them, each within one clause.
    fn is_made_of(&self, words: &[Word], phrases: &[Phrase], after: &[Phrase]) -> bool {
        // For each position that can be reached, whether one of the phrases lies on the way to it.
        let mut reached = vec![None; words.len() + 1];
        reached[0] = Some(false);
        for at in 0..words.len() {
            let Some(has_phrase) = reached[at] else { continue };
            let polite = self.courtesies.iter().map(|phrase| (phrase, has_phrase));
            let is_unbroken = |phrase: &&Phrase| {
                has_phrase
                    && !words[at..].iter().take(phrase.len()).skip(1).any(|word| word.opens_clause)
            };
            let following = after.iter().filter(is_unbroken);
            for (phrase, counts) in
                phrases.iter().chain(following).map(|phrase| (phrase, true)).chain(polite)
            {
                if starts_with(&words[at..], phrase) {
                    reached[at + phrase.len()] = reached[at + phrase.len()].max(Some(counts));
                }
            }
        }
        reached[words.len()] == Some(true)
    }
}

fn phrases<'t>(texts: impl Iterator<Item = &'t str>) -> Vec<Phrase> {
    let phrases = texts.map(|text| words(text).map(|word| word.text).collect::<Phrase>());
    phrases.filter(|phrase| !phrase.is_empty()).collect()
}

fn starts_with(words: &[Word], phrase: &Phrase) -> bool {
    words.iter().map(|word| &word.text).take(phrase.len()).eq(phrase)
}

struct Word {
    /// The word, normalised and in lower case.
    text: String,
    /// The position in the whole text where the word ends.
    end: usize,
    opens_clause: bool,
}

/// Whether the character separates words. A question mark does not, so "yes?" is not "yes".
fn is_between_words(c: char) -> bool {
    // Skin tones, and the selector that asks for an emoji's coloured form.
    let is_modifier = matches!(c, '\u{1f3fb}'..='\u{1f3ff}' | '\u{fe0f}');
    let is_decoration = matches!(c, '¡' | '「' | '」' | '『' | '』' | '～');
    c.is_whitespace()
        || is_modifier
        || is_decoration
        || unicode::is_direction_mark(c)
        || unicode::ends_clause(c)
        || unicode::is_dash(c)
}

/// Splits a text into words. An emoji is a word and a clause of its own.
fn words(text: &str) -> impl Iterator<Item = Word> {
    let (mut end, mut follows_emoji) = (0, false);
    std::iter::from_fn(move || {
        let rest = text[end..].trim_start_matches(is_between_words);
        let gap = &text[end..text.len() - rest.len()];
        let first = rest.chars().next()?;
        let length = rest.find(|c| is_between_words(c) || unicode::is_emoji(c));
        let word = &rest[..length.unwrap_or(rest.len()).max(first.len_utf8())];
        end += gap.len() + word.len();
        // The hyphen in "no-brainer" ends no clause.
        let is_break = gap != "-"
            && gap.contains(|c| c == '\n' || unicode::ends_clause(c) || unicode::is_dash(c));
        let (text, is_emoji) = (unicode::folded(word), unicode::is_emoji(first));
        let opens_clause = std::mem::replace(&mut follows_emoji, is_emoji)
            || is_emoji
            || is_break
            || text == BECAUSE;
        Some(Word { text, end, opens_clause })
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
            "LGTM",
            "yes please, thanks",
            "Sure, go for it. Thank you!",
            "ＯＫ！",
            "👍🏽",
            "👍👍",
            "yes👍",
            "ok 👍\u{fe0f}",
        ] {
            assert_eq!(DecisionWords::new(None, None).read(text), Some((Decision::Approve, text)));
        }
    }

    #[test]
    fn a_reply_that_opens_with_a_refusal_rejects_and_the_rest_is_its_reason() {
        for (text, reason) in [
            ("No", ""),
            ("no, don't approve", "don't approve"),
            ("not ok", ""),
            ("No thanks", ""),
            ("Please don't do it", ""),
            ("rejected because it is Friday", "because it is Friday"),
            ("No - it is Friday", "it is Friday"),
            ("ｎｏ、金曜日です", "金曜日です"),
            ("Don’t: Too risky.", "Too risky."),
            ("👎🏿 why", "why"),
        ] {
            assert_eq!(DecisionWords::new(None, None).read(text), Some((Decision::Reject, reason)));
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
            "thanks",
            "No problem, go ahead",
            "Don't know yet, let me check",
            "no idea",
            "No worries!",
            "No, go ahead",
            "No, what does it do?",
            "no-brainer",
            "Stop the old one first",
            "yes؟",
            "👍👎",
        ] {
            assert_eq!(DecisionWords::new(None, None).read(text), None, "{text}");
        }
    }

    #[test]
    fn the_phrases_can_be_replaced() {
        let words = DecisionWords::new(Some(&["Sí".to_owned(), " ".to_owned()]), None);
        assert_eq!((words.read("SÍ").is_some(), words.read("yes")), (true, None));
        let words = DecisionWords::new(Some(&["はい".to_owned(), "हाँ".to_owned()]), None);
        for text in ["はい。", "はい！", "はい、はい｡", "हाँ।"] {
            assert_eq!(words.read(text), Some((Decision::Approve, text)));
        }
        assert_eq!(words.read("はい？"), None);
    }
}
