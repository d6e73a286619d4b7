//! The chat's scripts, styles and texts. They hold nothing private, so any site may load them.

use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use handraise_languages::Language;

use crate::{embedded, texts};

embed! { static FILES = "/chat/":
    "loader.js",
    "widget.js",
    "connection.js",
    "language.js",
    "lines.js",
    "mail.js",
    "styling.js",
    "images.js",
    "dom.js",
    "chat.css",
    "page.css",
}

/// `usual` is the language for a browser that names none of ours.
pub(super) fn serve(wanted: &str, usual: Language, request: &HeaderMap) -> Response {
    let headers = [
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
        (header::CACHE_CONTROL, "max-age=300"),
        (header::VARY, "accept-encoding, accept-language"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    let file = match wanted {
        "texts.json" => {
            texts::serve(texts::language_of(request).unwrap_or(usual), |texts| &texts.chat, request)
        }
        _ => embedded::serve(&FILES, wanted, request),
    };
    (headers, file).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::embedded::{File, gzip};

    #[test]
    fn the_chat_is_under_30_kb_on_the_wire_in_every_language() {
        let files: usize = FILES.iter().map(File::size_on_the_wire).sum();
        for language in Language::all() {
            let texts = gzip(&serde_json::to_vec(&language.texts().chat).unwrap()).unwrap();
            assert!(files + texts.len() < 30_000, "{files} and {} in {language:?}", texts.len());
        }
    }
}
