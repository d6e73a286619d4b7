//! The page's files, embedded in the binary.

use axum::{
    http::{StatusCode, Uri, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};

macro_rules! embed {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embed![
    "index.html",
    "icon.svg",
    "style.css",
    "app.js",
    "state.js",
    "connection/gateway.js",
    "connection/outbox.js",
    "connection/resync.js",
    "connection/sign-in.js",
    "query/actions.js",
    "query/answer-form.js",
    "query/argument-editor.js",
    "query/conversation.js",
    "query/detail.js",
    "query/diff.js",
    "query/documents.js",
    "query/images.js",
    "query/suggestions.js",
    "queue/history.js",
    "queue/queue.js",
    "team/charts.js",
    "team/gaps.js",
    "team/lead.js",
    "team/saved-answers.js",
    "ui/dom.js",
    "ui/format.js",
    "ui/header.js",
    "ui/notifications.js",
    "ui/shortcuts.js",
];

pub(crate) async fn serve(uri: Uri) -> Response {
    let wanted = match uri.path().trim_start_matches('/') {
        "" => "index.html",
        name => name,
    };
    let Some((name, content)) = FILES.iter().find(|(name, _)| *name == wanted) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    ([(CONTENT_TYPE, kind)], *content).into_response()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_page_is_under_200_kb() {
        assert!(super::FILES.iter().map(|(_, content)| content.len()).sum::<usize>() < 200_000);
    }
}
