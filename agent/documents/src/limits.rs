//! The limits that bound the time and memory that one file can cost. docs/reference/limits.md states them.

use std::time::Duration;

pub(crate) const MIB: usize = 1 << 20;

/// The most text in one passage. Raise [`VERSION`](crate::VERSION) when this changes.
pub const PASSAGE_BYTES: usize = 2000;
/// A longer heading is shortened, and kept whole as the start of its section.
pub const HEADING_BYTES: usize = 200;
/// The size of a file on disk, with its pictures.
pub const FILE_BYTES: usize = 64 * MIB;
/// The text of one document.
pub const TEXT_BYTES: usize = 16 * MIB;
/// What the compressed parts of one file may unpack to. Pictures are never unpacked.
pub const UNPACKED_BYTES: usize = 128 * MIB;
/// What one page or other stream of a PDF may unpack to.
pub const PDF_STREAM_BYTES: usize = 16 * MIB;
/// How long one PDF may take to read.
pub const PDF_TIME: Duration = Duration::from_secs(60);
/// The passages of one document.
pub const PASSAGES: usize = 100_000;
/// How deep folders, and the elements of a document, may be nested.
pub const DEPTH: usize = 256;
