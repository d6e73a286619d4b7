//! What the targets in `fuzz/` assert of this crate.

#[path = "scenarios/extreme_input.rs"]
mod extreme_input;
#[allow(dead_code, unused_imports)]
#[path = "scenarios/story.rs"]
mod story;

use handraise_core::{output::About, rules::decision_words::DecisionWords, text::unicode};
use handraise_protocol::card::Decision;

use self::story::{ANA, BO, SAM, Story, UMA, VIC};

/// An account that may talk to the agent and one that may not. Neither is asked anything.
const STRANGERS: [&str; 2] = ["eve@example.org", "eve@elsewhere.example"];
const AFFIRMATIVE: [&str; 18] = [
    "yes", "yep", "yup", "yeah", "sure", "ok", "approve", "confirm", "agreed", "proceed",
    "goahead", "goforit", "doit", "shipit", "lgtm", "good", "👍", "✅",
];

/// Looser than the agent's own reading, and made another way.
fn letters(text: &str) -> String {
    unicode::folded(text).replace(|c: char| !c.is_alphabetic() && !"👍✅".contains(c), "")
}

fn may_affirm(text: &str) -> bool {
    let letters = letters(text);
    AFFIRMATIVE.iter().any(|word| letters.contains(word)) || unicode::folded(text).contains("+1")
}

pub fn decisions(text: &str) {
    let words = DecisionWords::default();
    let decision = |text: &str| words.read(text).map(|(decision, _)| decision);
    match words.read(text) {
        Some((Decision::Approve, _)) => {
            assert!(may_affirm(text) && !text.contains(['?', '？', '؟', '❓', '👎']));
            for doubt in ["?", " ?", " but", " no"] {
                assert_eq!(decision(&format!("{text}{doubt}")), None);
            }
        }
        Some((_, reason)) => assert!(text.trim_end().ends_with(reason)),
        None => {}
    }
    assert_ne!(decision(&format!("no, {text}")), Some(Decision::Approve));

    // An operator's own phrases: `reply|affirmative,…|refusal,…`.
    if let [reply, affirmative, refusals] = text.split('|').collect::<Vec<_>>()[..] {
        let list = |phrases: &str| phrases.split(',').map(str::to_owned).collect::<Vec<_>>();
        DecisionWords::new(Some(&list(affirmative)), Some(&list(refusals))).read(reply);
    }
}

/// Each byte chooses what happens next, or one of the extreme values in it.
pub fn extremes(choices: &[u8]) {
    let (steps, mut choices) = ((choices.len() / 4).min(40), choices.iter());
    extreme_input::play(steps, &mut |count| {
        choices.next().map_or(0, |byte| usize::from(*byte) % count)
    });
}

/// Messages are set apart by `|`. Each is a letter for its sender, a sign for what it refers to,
/// and its text, in which `$1` to `$3` are the queries' codes and `%1` to `%3` their short forms.
pub fn replies(script: &str) {
    let mut desk = Story::guarded(story::ops(), |_| ());
    let codes = [
        desk.asks(UMA, "tech", "Is the VPN down?"),
        desk.asks(VIC, "tech", "Is the printer broken?"),
        desk.deploys("wim@example.org", "prod"),
    ];
    // A reply may be held until its sender says what it is for, so earlier ones count.
    let mut affirmed = Vec::new();
    for message in script.split('|').take(16) {
        let mut rest = message.chars();
        let (Some(sender), Some(sign)) = (rest.next(), rest.next()) else { continue };
        let from = match sender {
            'a' => ANA,
            'b' => BO,
            's' => SAM,
            'u' => UMA,
            'v' => VIC,
            other => STRANGERS[usize::from(other == 'x')],
        };
        let mut text = rest.as_str().to_owned();
        for (number, code) in (1..).zip(codes.map(String::from)) {
            text = text.replace(&format!("${number}"), &code);
            text = text.replace(&format!("%{number}"), &code[..4]);
        }
        let request = About::Request(codes[2]).id(0);
        let children = match sign {
            'r' => format!("<reply xmlns='urn:xmpp:reply:0' id='{request}'/>"),
            't' => format!("<thread>{}</thread>", codes[0]),
            // The three users' messages came first.
            'c' => "<replace xmlns='urn:xmpp:message-correct:0' id='m4'/>".to_owned(),
            '+' => {
                text = "👍".to_owned();
                format!(
                    "<reactions xmlns='urn:xmpp:reactions:0' id='{request}'><reaction>👍</reaction></reactions>"
                )
            }
            _ => String::new(),
        };
        if [ANA, BO, SAM].contains(&from) && (may_affirm(&text) || letters(&text).contains("edit"))
        {
            affirmed.push(from);
        }
        let (outcomes, ran) = (codes.map(|code| desk.outcome(code)), desk.ran.len());
        desk.writes_with(from, &text, &children);
        for (code, before) in codes.into_iter().zip(outcomes) {
            if before.is_some() || STRANGERS.contains(&from) {
                assert_eq!(desk.outcome(code), before, "after {message:?}");
            }
        }
        assert!(desk.ran.len() == ran || ran == 0 && affirmed.contains(&from), "after {message:?}");
    }
}
