//! The pages' texts in the browser's language. A text is known by its English wording.

use std::collections::BTreeMap;

use axum::http::{HeaderMap, header};
use axum::response::Response;
use handraise_languages::{Language, Texts};
use serde_json::json;

use crate::{embedded, routes::text};

/// Marks a text that a page translates when it gets it, so that the test below finds it.
pub(crate) const fn translatable(english: &'static str) -> &'static str {
    english
}

pub(crate) fn language_of(request: &HeaderMap) -> Option<Language> {
    Language::first_of(text(request, header::ACCEPT_LANGUAGE)?)
}

/// Translates the texts that the gateway itself shows to experts.
#[derive(Clone, Copy)]
pub(crate) struct Translator(pub Language);

impl Translator {
    pub fn of(request: &HeaderMap) -> Self {
        Self(language_of(request).unwrap_or_default())
    }

    pub fn translate(self, english: &'static str) -> String {
        self.0.texts().console.get(english).map_or(english, String::as_str).to_owned()
    }
}

/// One page's texts, and the languages that there are.
pub(crate) fn serve(
    language: Language,
    page: fn(&Texts) -> &BTreeMap<String, String>,
    request: &HeaderMap,
) -> Response {
    let languages: BTreeMap<_, _> =
        Language::all().map(|own| (own.code(), &own.texts().name)).collect();
    let json = json!({ "language": language.code(), "languages": languages, "texts": page(language.texts()) }).to_string();
    embedded::respond(
        "texts.json",
        json.clone().into(),
        || embedded::gzip(json.as_bytes()),
        request,
    )
}
