//! Why a file is skipped. Each reason continues "FILE is skipped: ", and names the next step.

use crate::limits::{
    DEPTH, FILE_BYTES, MIB, PASSAGES, PDF_STREAM_BYTES, PDF_TIME, TEXT_BYTES, UNPACKED_BYTES,
};

#[derive(thiserror::Error, Clone, Debug, PartialEq, Eq)]
pub enum Unreadable {
    #[error(
        "it cannot be opened: {0}. Check that it exists, and that the agent's user may read it"
    )]
    Inaccessible(String),
    /// The next listing has the new file.
    #[error("it was replaced while it was being read. It will be read again")]
    Replaced,
    #[error(
        "it is a link that leaves the library's folder. Copy what it points to into the folder"
    )]
    LeavesFolder,
    #[error("it is a pipe, a socket or a device. Put an ordinary file in its place")]
    NotAFile,
    #[error("its name has a control character or is not UTF-8. Rename it")]
    Name,
    #[error("files that end in .{extension} are not read. Save it as {instead}")]
    OtherFormat { extension: String, instead: &'static str },
    #[error("it holds binary data, or UTF-16 with no byte order mark. Save it as UTF-8 text")]
    NotText,
    #[error("it is damaged, or is not really in {0} format. Open it, and save or export it again")]
    Damaged(&'static str),
    #[error("it is encrypted with a password. Save a copy without one")]
    Encrypted,
    #[error(
        "it is in the format of {0} 97 to 2003, whatever its name says. Save it in today's format"
    )]
    OldOffice(&'static str),
    #[error(
        "it has no text that can be read, and may be scanned. Run text recognition (OCR) on it"
    )]
    NoText,
    #[error("it is larger than the limit of {} MiB. Split it, or save it with smaller pictures", FILE_BYTES / MIB)]
    TooLarge,
    #[error("it has more than the limit of {} MiB of text or {PASSAGES} passages. Split it", TEXT_BYTES / MIB)]
    TooMuchText,
    #[error(
        "it unpacks to more than the limit of {} MiB, or {} MiB for one page of a PDF. If it is a real document, split it",
        UNPACKED_BYTES / MIB,
        PDF_STREAM_BYTES / MIB
    )]
    UnpacksTooLarge,
    #[error("it is nested deeper than the limit of {DEPTH} levels. Flatten it")]
    TooDeep,
    #[error("it has too many parts, or takes over {} seconds to read. Split it, or print it to a new PDF", PDF_TIME.as_secs())]
    TooComplex,
}

impl From<std::io::Error> for Unreadable {
    fn from(error: std::io::Error) -> Self {
        Self::Inaccessible(error.to_string())
    }
}
