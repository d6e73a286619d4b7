//! Unpacks the parts of a Word or Excel file, which is a zip archive, within a limit.

use std::io::{self, Cursor, Read, Write};

use zip::{ZipArchive, result::ZipError};

use crate::{Unreadable, limits::UNPACKED_BYTES};

/// How Office's older container starts. A file with a password is wrapped in one.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

pub struct Archive<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    /// The program whose file this should be.
    program: &'static str,
    room: u64,
}

impl<'a> Archive<'a> {
    pub fn open(bytes: &'a [u8], program: &'static str) -> Result<Self, Unreadable> {
        if bytes.starts_with(COMPOUND_FILE) {
            let name: Vec<_> =
                "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
            let is_encrypted = bytes.windows(name.len()).any(|window| window == name);
            return Err(if is_encrypted {
                Unreadable::Encrypted
            } else {
                Unreadable::OldOffice(program)
            });
        }
        let zip = ZipArchive::new(Cursor::new(bytes)).map_err(|_| Unreadable::Damaged(program))?;
        Ok(Self { zip, program, room: UNPACKED_BYTES as u64 })
    }

    /// Checks that the whole archive is within the limit, for a reader that has no limit of its own.
    pub fn check(mut self) -> Result<(), Unreadable> {
        (0..self.zip.len()).try_for_each(|index| self.unpack(index, &mut io::sink()))
    }

    /// A part that is missing is empty.
    pub(crate) fn part(&mut self, name: &str) -> Result<Vec<u8>, Unreadable> {
        let mut bytes = Vec::new();
        if let Some(index) = self.zip.index_for_name(name) {
            self.unpack(index, &mut bytes)?;
        }
        Ok(bytes)
    }

    fn unpack(&mut self, index: usize, into: &mut dyn Write) -> Result<(), Unreadable> {
        let part = self.zip.by_index(index).map_err(|error| match error {
            ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED) => Unreadable::Encrypted,
            _ => Unreadable::Damaged(self.program),
        })?;
        let size = part.size();
        self.room = self.room.checked_sub(size).ok_or(Unreadable::UnpacksTooLarge)?;
        // The size is only what the archive says.
        match io::copy(&mut part.take(size + 1), into) {
            Ok(unpacked) if unpacked == size => Ok(()),
            _ => Err(Unreadable::Damaged(self.program)),
        }
    }
}
