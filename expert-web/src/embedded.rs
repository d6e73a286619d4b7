//! Serves files that are embedded in the binary, compressed for a browser that takes that.

use std::{io::Write, sync::OnceLock};

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flate2::{Compression, write::GzEncoder};

use crate::routes::text;

/// Declares a list of the files with these names in a folder of this crate.
macro_rules! embed {
    (static $list:ident = $folder:literal: $($name:literal),* $(,)?) => {
        static $list: [$crate::embedded::File; [$($name),*].len()] = [$(
            $crate::embedded::File::new($name, include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), $folder, $name)))
        ),*];
    };
}

pub(crate) struct File {
    name: &'static str,
    content: &'static [u8],
    /// It is made when the file is first asked for.
    gzipped: OnceLock<Option<Bytes>>,
}

impl File {
    pub const fn new(name: &'static str, content: &'static [u8]) -> Self {
        Self { name, content, gzipped: OnceLock::new() }
    }

    /// Comments and indentation are a fifth of a script, so they are left out.
    fn compress(&self) -> Option<Bytes> {
        let Ok(text) = str::from_utf8(self.content) else { return gzip(self.content) };
        let is_comment = |line: &str| {
            let goes_on = line == "*" || line.starts_with("* ") && line != "* {";
            let starts = ["//", "/*", "*/"].iter().any(|start| line.starts_with(start));
            (starts || goes_on) && !line.contains("*/ ")
        };
        let lines = text.lines().map(str::trim_start);
        let code: Vec<_> = lines.filter(|line| !line.is_empty() && !is_comment(line)).collect();
        gzip(code.join("\n").as_bytes())
    }

    #[cfg(test)]
    pub fn size_on_the_wire(&self) -> usize {
        self.compress().unwrap().len()
    }
}

pub(crate) fn gzip(content: &[u8]) -> Option<Bytes> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(content).and_then(|()| encoder.finish()).ok().map(Bytes::from)
}

pub(crate) fn serve<'f>(
    files: impl IntoIterator<Item = &'f File>,
    wanted: &str,
    request: &HeaderMap,
) -> Response {
    match files.into_iter().find(|file| file.name == wanted) {
        Some(file) => respond(
            file.name,
            Bytes::from_static(file.content),
            || file.gzipped.get_or_init(|| file.compress()).clone(),
            request,
        ),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

pub(crate) fn respond(
    name: &str,
    content: Bytes,
    gzipped: impl FnOnce() -> Option<Bytes>,
    request: &HeaderMap,
) -> Response {
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("png") => "image/png",
        Some("json") => "application/json",
        _ => "text/javascript; charset=utf-8",
    };
    let headers = [(header::CONTENT_TYPE, kind)];
    let takes_gzip =
        text(request, header::ACCEPT_ENCODING).is_some_and(|list| list.contains("gzip"));
    match takes_gzip.then(gzipped).flatten() {
        Some(gzipped) => (headers, [(header::CONTENT_ENCODING, "gzip")], gzipped).into_response(),
        None => (headers, content).into_response(),
    }
}
