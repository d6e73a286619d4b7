//! The console's files.

use axum::http::{HeaderMap, Uri};
use axum::response::Response;

use crate::{embedded, texts};

embed! { static FILES = "/page/":
    "index.html",
    "icon.svg",
    "manifest.json",
    "worker.js",
    "style.css",
    "app.js",
    "state.js",
    "connection/gateway.js",
    "connection/outbox.js",
    "connection/resync.js",
    "connection/sign-in.js",
    "query/actions.js",
    "query/ai-draft.js",
    "query/answer-form.js",
    "query/argument-editor.js",
    "query/colleagues.js",
    "query/conversation.js",
    "query/detail.js",
    "query/diff.js",
    "query/documents.js",
    "query/images.js",
    "query/suggestions.js",
    "queue/history.js",
    "queue/queue.js",
    "team/on-call.js",
    "ui/dom.js",
    "ui/focus.js",
    "ui/format.js",
    "ui/gestures.js",
    "ui/header.js",
    "ui/language.js",
    "ui/notifications.js",
    "ui/push.js",
    "ui/shortcuts.js",
    "ui/typed.js",
}

// A browser fetches these only to install the console, to open a mail's link, or for the views
// beside the queue.
embed! { static ON_DEMAND = "/page/":
    "icon-192.png",
    "icon-512.png",
    "link.css",
    "team/charts.js",
    "team/download.js",
    "team/gaps.js",
    "team/lead.js",
    "team/reviews.js",
    "team/saved-answers.js",
    "team/views.js",
}

pub(crate) async fn serve(uri: Uri, headers: HeaderMap) -> Response {
    match uri.path().trim_start_matches('/') {
        "" => embedded::serve(&FILES, "index.html", &headers),
        "texts.json" => {
            texts::serve(texts::Translator::of(&headers).0, |texts| &texts.console, &headers)
        }
        name => embedded::serve(FILES.iter().chain(&ON_DEMAND), name, &headers),
    }
}

#[cfg(test)]
mod tests {
    use handraise_languages::Language;

    use crate::embedded::{File, gzip};

    #[test]
    fn a_first_visit_is_under_80_kb_on_the_wire_in_every_language() {
        let files: usize = super::FILES.iter().map(File::size_on_the_wire).sum();
        for language in Language::all() {
            let texts = gzip(&serde_json::to_vec(&language.texts().console).unwrap()).unwrap();
            assert!(files + texts.len() < 80_000, "{files} and {} in {language:?}", texts.len());
        }
    }
}
