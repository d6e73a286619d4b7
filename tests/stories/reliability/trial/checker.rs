//! Judges a fault run by what people sent and received and what tools ran, and by nothing else.
//! Each consultation has a token, such as `u3x17`, which its question, answer and tool call carry.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Default)]
pub struct Observed {
    /// By token: who asked.
    pub asked: BTreeMap<String, String>,
    /// By token: whether the approver said yes.
    pub decided: BTreeMap<String, bool>,
    pub received: Vec<Received>,
    /// A token for each run of the tool.
    pub runs: Vec<String>,
    /// The consultations that still waited when a person's client sent a message again. With clients
    /// that never do, no more than these would have been lost.
    pub helped_by_a_client: BTreeSet<String>,
}

#[derive(Clone)]
pub struct Received {
    pub by: String,
    pub id: String,
    pub body: String,
}

#[derive(Debug, Default, PartialEq)]
pub struct Verdict {
    pub lost: Vec<String>,
    pub doubled: Vec<String>,
    pub misdirected: Vec<String>,
    pub unapproved: Vec<String>,
    pub repeated: Vec<String>,
}

pub fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let is_token = |word: &&str| {
        let parts = word.strip_prefix('u').and_then(|rest| rest.split_once('x'));
        parts.is_some_and(|(user, count)| {
            user.parse::<u32>().is_ok() && count.parse::<u32>().is_ok()
        })
    };
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(is_token)
}

/// For each report of a person's act in a message: the token of its question, and of its words if any.
pub fn reports(body: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    body.split("\n\n").filter(|part| part.starts_with('✋')).filter_map(|part| {
        let (head, words) = part.split_once('\n').unwrap_or((part, ""));
        Some((tokens(head).last()?, tokens(words).last()))
    })
}

impl Observed {
    /// Messages that came again under the same id, which a client may hide.
    pub fn resent(&self) -> usize {
        self.received.len() - self.distinct().count()
    }

    /// A person's client has sent a message of this consultation again.
    pub fn note_copy(&mut self, token: &str) {
        let mut reported = self.received.iter().rev().flat_map(|message| reports(&message.body));
        if !reported.any(|(question, _)| question == token) {
            self.helped_by_a_client.insert(token.to_owned());
        }
    }

    fn distinct(&self) -> impl Iterator<Item = &Received> {
        let mut seen = BTreeSet::new();
        self.received.iter().filter(move |message| seen.insert((&message.by, &message.id)))
    }

    /// Approved tools that did not run, or may not have, and of which people were told so.
    pub fn unknown(&self) -> usize {
        let is_user = |message: &&Received| message.by.starts_with('u');
        self.distinct()
            .filter(is_user)
            .filter(|message| message.body.contains("The outcome of deploy is unknown"))
            .count()
    }

    pub fn verdict(&self) -> Verdict {
        let (mut verdict, mut heard, mut put) =
            (Verdict::default(), BTreeMap::<_, u32>::new(), BTreeSet::new());
        let (mut latest, mut excused) = (BTreeMap::new(), BTreeSet::new());
        for Received { by, body, .. } in self.distinct() {
            if body.starts_with("[Query ") {
                let token = tokens(body.lines().next().unwrap()).last();
                verdict
                    .doubled
                    .extend(token.filter(|token| !put.insert(*token)).map(str::to_owned));
                continue;
            }
            for (question, words) in reports(body) {
                if self.asked.get(question) == Some(by)
                    && words.is_none_or(|words| words == question)
                {
                    *heard.entry(question).or_default() += 1;
                    latest.insert(by, question);
                } else {
                    verdict.misdirected.push(question.to_owned());
                }
            }
            excused.extend(
                latest
                    .get(by)
                    .filter(|_| body.contains("The outcome of deploy is unknown"))
                    .copied(),
            );
        }
        let mut ran = BTreeSet::new();
        for token in &self.runs {
            verdict
                .unapproved
                .extend((self.decided.get(token) != Some(&true)).then(|| token.clone()));
            verdict.repeated.extend((!ran.insert(token)).then(|| token.clone()));
        }
        for token in self.asked.keys() {
            let is_owed = self.decided.get(token) == Some(&true)
                && !ran.contains(token)
                && !excused.contains(token.as_str());
            match heard.get(token.as_str()) {
                Some(2..) => verdict.doubled.push(token.clone()),
                Some(_) if !is_owed => {}
                _ => verdict.lost.push(token.clone()),
            }
        }
        verdict
    }
}
