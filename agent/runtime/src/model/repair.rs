//! Finds a form of a refused request that its server accepts. First come the repairs that the
//! server's reason points to. Servers word their reasons freely, so then the others are tried too.
//! No request is sent twice.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use reqwest::StatusCode;
use serde_json::value::RawValue;

use super::dialect::{Dialect, Prompt, Reasoning};
use super::refusal::Refusal;
use crate::{Api, ModelSettings};

/// The most requests for one call.
const MAX_REQUESTS: usize = 16;
/// A conversation is not made shorter than this many bytes.
const SHORTEST: usize = 300;
/// A shorter conversation is not suspected of being too long unless the server says so.
const LONG: usize = 3_000;

const TOO_LONG: [&str; 16] = [
    "context length",
    "context_length",
    "context window",
    "context size",
    "context limit",
    "maximum model length",
    "max_model_len",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input length",
    "prompt length",
    "input token count",
    "token limit",
    "too many tokens",
    "reduce the length",
];
const IMAGES: [&str; 5] = ["image", "vision", "multimodal", "multi-modal", "mmproj"];
const MISSING: [&str; 4] = ["missing", "passed back", "required", "requires"];
const UNKNOWN: [&str; 9] = [
    "unsupported",
    "not support",
    "not permitted",
    "not allowed",
    "unknown",
    "unrecognized",
    "unexpected",
    "deprecated",
    "extra_forbidden",
];

#[derive(Clone, Copy)]
enum Repair {
    UseResponses,
    Reasoning(Reasoning),
    SignCalls(bool),
    JoinUserMessages,
    OmitTemperature,
    RenameTokenLimit,
    OmitPrivateFields,
    /// Keeps at most so many of the newest images.
    KeepImages(usize),
    /// Keeps a fraction of the conversation, unless it is already under a minimum size.
    Shorten {
        parts: usize,
        from: usize,
    },
}

const GUESSES: [Repair; 10] = [
    Repair::Reasoning(Reasoning::None),
    Repair::Reasoning(Reasoning::All),
    Repair::SignCalls(true),
    Repair::JoinUserMessages,
    Repair::OmitPrivateFields,
    Repair::KeepImages(1),
    Repair::KeepImages(0),
    Repair::Shorten { parts: 2, from: LONG },
    Repair::Shorten { parts: 4, from: LONG },
    Repair::Shorten { parts: 12, from: 3 * LONG },
];

/// The repairs that a refusal points to, the likeliest first.
fn named_by(refusal: &Refusal) -> impl Iterator<Item = Repair> + use<> {
    let says = |phrases: &[&str]| refusal.mentions(phrases);
    let is_too_long = refusal.status == StatusCode::PAYLOAD_TOO_LARGE || says(&TOO_LONG);
    let is_for_images = refusal.status == StatusCode::PAYLOAD_TOO_LARGE || says(&IMAGES);
    let (is_missing, is_unknown) = (says(&MISSING), says(&UNKNOWN));
    let reasoning = if is_missing { Reasoning::All } else { Reasoning::None };
    [
        (says(&["/responses", "responses api"]), Repair::UseResponses),
        (is_for_images, Repair::KeepImages(1)),
        (is_for_images, Repair::KeepImages(0)),
        (is_too_long, Repair::Shorten { parts: 2, from: 2 * SHORTEST }),
        (is_too_long, Repair::Shorten { parts: 4, from: 4 * SHORTEST }),
        (says(&["reasoning_content"]), Repair::Reasoning(reasoning)),
        (says(&["signature"]), Repair::SignCalls(true)),
        (says(&["extra_content"]) && is_unknown, Repair::SignCalls(false)),
        (says(&["signature", "encrypted", "'rs_", "extra_content"]), Repair::OmitPrivateFields),
        (says(&["alternate", "successive", "consecutive"]), Repair::JoinUserMessages),
        (says(&["temperature"]) && (is_unknown || says(&["only"])), Repair::OmitTemperature),
        (says(&["max_tokens", "max_completion_tokens"]) && is_unknown, Repair::RenameTokenLimit),
    ]
    .into_iter()
    .filter_map(|(is_named, repair)| is_named.then_some(repair))
}

/// One call's request, in the form that is to be tried next.
pub(super) struct Attempt<'a> {
    settings: &'a ModelSettings,
    prompt: Prompt<'a>,
    pub dialect: Dialect,
    pub body: Box<RawValue>,
    /// The dialect without the guess that is being tried.
    known: Dialect,
    /// The hashes of the requests that were refused. With images, the requests are too large to keep.
    refused: Vec<u64>,
}

impl<'a> Attempt<'a> {
    pub fn new(
        settings: &'a ModelSettings,
        prompt: Prompt<'a>,
        dialect: Dialect,
    ) -> serde_json::Result<Self> {
        let body = dialect.body(settings, prompt)?;
        Ok(Self { settings, prompt, dialect, body, known: dialect, refused: Vec::new() })
    }

    pub fn is_a_guess(&self) -> bool {
        self.dialect != self.known
    }

    /// Changes the request. Returns false if nothing is left to try.
    pub fn repair(&mut self, refusal: &Refusal) -> bool {
        self.refused.push(hash(&self.body));
        // A rate limit speaks of tokens too, but is no fault of this request.
        if self.refused.len() >= MAX_REQUESTS || refusal.status == StatusCode::TOO_MANY_REQUESTS {
            return false;
        }
        if named_by(refusal).any(|repair| self.apply(repair)) {
            self.known = self.dialect;
            return true;
        }
        refusal.is_about_the_request() && GUESSES.into_iter().any(|repair| self.apply(repair))
    }

    /// Returns the dialect to start with next time, now that this request was accepted. Repairs that
    /// may be specific to this conversation are left out.
    pub fn learned(&self) -> Dialect {
        Dialect {
            omits_private_fields: false,
            window_bytes: None,
            most_images: None,
            ..self.dialect
        }
    }

    /// How many bytes of this conversation fit, if the server said that it was too long. Another
    /// conversation's bytes may make far fewer tokens, so this says nothing about them.
    pub fn room(&self) -> Option<usize> {
        self.known.window_bytes
    }

    /// Returns false if the repair does not give a request that has yet to be refused.
    fn apply(&mut self, repair: Repair) -> bool {
        let mut dialect = self.known;
        match repair {
            Repair::UseResponses => dialect.api = self.settings.api.unwrap_or(Api::Responses),
            Repair::Reasoning(reasoning) => dialect.reasoning = reasoning,
            Repair::SignCalls(signs) => dialect.signs_calls = signs,
            Repair::JoinUserMessages => dialect.joins_user_messages = true,
            Repair::OmitTemperature => dialect.omits_temperature = true,
            Repair::RenameTokenLimit => dialect.renames_token_limit ^= true,
            Repair::OmitPrivateFields => dialect.omits_private_fields = true,
            Repair::KeepImages(count) => {
                dialect.most_images = Some(count.min(dialect.most_images.unwrap_or(count)))
            }
            Repair::Shorten { parts, from } => {
                let size =
                    self.prompt.context.size().min(dialect.window_bytes.unwrap_or(usize::MAX));
                dialect.window_bytes =
                    (size >= from).then_some(size / parts).or(dialect.window_bytes);
            }
        }
        match dialect.body(self.settings, self.prompt) {
            Ok(body) if !self.refused.contains(&hash(&body)) => {
                (self.dialect, self.body) = (dialect, body);
                true
            }
            _ => false,
        }
    }
}

fn hash(body: &RawValue) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(body.get())
}

#[cfg(test)]
mod tests;
