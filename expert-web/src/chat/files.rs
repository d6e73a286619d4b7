//! The chat's scripts and styles, embedded in the binary. They hold nothing private, so any site may
//! load them.

use std::io::Write;
use std::sync::LazyLock;

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flate2::{Compression, write::GzEncoder};

use crate::routes::text;

macro_rules! embed {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../chat/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embed![
    "loader.js",
    "widget.js",
    "connection.js",
    "lines.js",
    "styling.js",
    "images.js",
    "dom.js",
    "chat.css",
    "page.css"
];

static GZIPPED: LazyLock<Vec<Option<Vec<u8>>>> =
    LazyLock::new(|| FILES.iter().map(|(_, content)| gzip(content)).collect());

fn gzip(content: &str) -> Option<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(content.as_bytes()).and_then(|()| encoder.finish()).ok()
}

pub(super) fn serve(wanted: &str, request: &HeaderMap) -> Response {
    let Some(at) = FILES.iter().position(|(name, _)| *name == wanted) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = if wanted.ends_with(".css") {
        "text/css; charset=utf-8"
    } else {
        "text/javascript; charset=utf-8"
    };
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
        (header::CACHE_CONTROL, "max-age=300"),
        (header::VARY, "accept-encoding"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    let takes_gzip =
        text(request, header::ACCEPT_ENCODING).is_some_and(|list| list.contains("gzip"));
    match GZIPPED[at].as_deref().filter(|_| takes_gzip) {
        Some(gzipped) => (headers, [(header::CONTENT_ENCODING, "gzip")], gzipped).into_response(),
        None => (headers, FILES[at].1).into_response(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_chat_is_under_30_kb_on_the_wire() {
        assert!(
            super::GZIPPED.iter().map(|file| file.as_ref().unwrap().len()).sum::<usize>() < 30_000
        );
    }
}
