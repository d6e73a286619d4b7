//! Opens a PDF's objects with lopdf. That bounds each stream and the nesting within an object; this
//! bounds the rest: the stack, the time, and all that is unpacked together.

use std::{cell::Cell, panic::resume_unwind, thread, time::Instant};

use lopdf::{
    DecompressError, Dictionary, Document, Error, LoadOptions, Object, ObjectId, ObjectStream,
    Stream, dictionary, xref::XrefEntry,
};

use super::DAMAGED;
use crate::{
    Unreadable,
    limits::{MIB, PDF_STREAM_BYTES, PDF_TIME, UNPACKED_BYTES},
};

const MOST_STREAMS: usize = 100_000;
/// lopdf recurses when one stream's length refers to another stream. A stack costs only what is used.
const STACK_FOR_A_STREAM: usize = 16 * 1024;
/// A parsed value is up to sixty times the size of its text.
const MOST_BYTES_IN_AN_OBJECT: usize = MIB;

thread_local! {
    /// When this thread's file was opened. The hook that lopdf calls can be given no state.
    static STARTED: Instant = Instant::now();
}

pub(super) struct Pdf {
    pub document: Document,
    /// What may still be unpacked.
    room: Cell<usize>,
}

impl Pdf {
    /// Calls `read` with the file, on a thread whose stack is large enough for it.
    pub fn open<T: Send>(
        bytes: &[u8],
        read: fn(&Self) -> Result<T, Unreadable>,
    ) -> Result<T, Unreadable> {
        let streams =
            bytes.windows(7).filter(|word| word.ends_with(b"stream") && word[0] != b'd').count();
        if streams > MOST_STREAMS {
            return Err(Unreadable::TooComplex);
        }
        let thread = thread::Builder::new()
            .name("pdf".into())
            .stack_size(8 * MIB + streams * STACK_FOR_A_STREAM);
        thread::scope(|scope| {
            let reading = thread.spawn_scoped(scope, || {
                Self::check_time()?;
                // A file that was edited by hand or sent as text has its objects at other offsets than it says.
                read(&Self::load(bytes, false).or_else(|why| {
                    if why == DAMAGED { Self::load(bytes, true) } else { Err(why) }
                })?)
            })?;
            reading.join().unwrap_or_else(|panic| Err(panic.downcast().map_or(DAMAGED, |why| *why)))
        })
    }

    pub fn check_time() -> Result<(), Unreadable> {
        if STARTED.with(Instant::elapsed) > PDF_TIME { Err(Unreadable::TooComplex) } else { Ok(()) }
    }

    fn load(bytes: &[u8], force_reconstruct: bool) -> Result<Self, Unreadable> {
        let options = LoadOptions {
            filter: Some(as_loaded),
            max_decompressed_size: Some(PDF_STREAM_BYTES / 4),
            force_reconstruct,
            ..LoadOptions::default()
        };
        let document = Document::load_mem_with_options(bytes, options).map_err(reason)?;
        // A file that only forbids printing or editing has been decrypted by now.
        if document.trailer.has(b"Encrypt") {
            return Err(Unreadable::Encrypted);
        }
        let mut pdf = Self { document, room: Cell::new(UNPACKED_BYTES) };
        let packed =
            pdf.document.objects.extract_if(.., |_, object| packed_objects(object).is_some());
        for ((container, _), object) in packed.collect::<Vec<_>>().into_iter().rev() {
            packed_objects(&object).map(|stream| pdf.add_objects(container, stream)).transpose()?;
        }
        pdf.pages()?;
        Ok(pdf)
    }

    /// Parses each object of a stream from its own bytes alone, so that they cannot overlap and multiply.
    fn add_objects(&mut self, container: u32, stream: &Stream) -> Result<(), Unreadable> {
        let content = self.unpack(stream)?;
        let first = self.number(&stream.dict, "First").unwrap_or_default() as usize;
        let (index, objects) = content.split_at_checked(first).ok_or(DAMAGED)?;
        let numbers = index
            .split(u8::is_ascii_whitespace)
            .filter_map(|word| str::from_utf8(word).ok()?.parse().ok());
        let mut places = numbers.collect::<Vec<u32>>().as_chunks().0.to_vec();
        places.sort_by_key(|[_, offset]| *offset);
        let mut end = objects.len();
        for [id, offset] in places.into_iter().rev() {
            let source = objects.get(offset as usize..end).unwrap_or_default();
            end -= source.len();
            let is_current = match self.document.reference_table.get(id) {
                Some(XrefEntry::Compressed { container: its, .. }) => *its == container,
                entry => entry.is_none(),
            };
            if !is_current || source.len() > MOST_BYTES_IN_AN_OBJECT {
                continue;
            }
            let alone =
                Stream::new(dictionary! { "N" => 1, "First" => 4 }, [b"1 0 ", source].concat());
            for object in
                ObjectStream::new(&alone).map_err(reason)?.objects.into_values().filter(is_needed)
            {
                self.spend(size_in_memory(&object))?;
                self.document.objects.entry((id, 0)).or_insert(object);
            }
        }
        Ok(())
    }

    pub fn pages(&self) -> Result<Vec<ObjectId>, Unreadable> {
        // Collected directly, the iterator would reserve room for as many pages as the file claims.
        let mut pages = self.document.page_iter();
        let pages: Vec<_> = std::iter::from_fn(|| pages.next()).collect();
        if pages.iter().any(|&page| self.document.get_dictionary(page).is_ok()) {
            Ok(pages)
        } else {
            Err(DAMAGED)
        }
    }

    pub fn unpack(&self, stream: &Stream) -> Result<Vec<u8>, Unreadable> {
        let content = stream.get_plain_content_with_limit(PDF_STREAM_BYTES).map_err(reason)?;
        // An empty stream costs something too, since forms can draw each other without end.
        self.spend(content.len().max(256))?;
        Ok(content)
    }

    pub fn spend(&self, bytes: usize) -> Result<(), Unreadable> {
        self.room.set(self.room.get().checked_sub(bytes).ok_or(Unreadable::UnpacksTooLarge)?);
        Self::check_time()
    }

    /// Follows a reference.
    pub fn resolve<'a>(&'a self, object: &'a Object) -> Option<&'a Object> {
        Some(self.document.dereference(object).ok()?.1)
    }

    pub fn get<'a>(
        &'a self,
        dictionary: &'a Dictionary,
        key: impl AsRef<[u8]>,
    ) -> Option<&'a Object> {
        self.resolve(dictionary.as_hashmap().get(key.as_ref())?)
    }

    pub fn dictionary<'a>(
        &'a self,
        dictionary: &'a Dictionary,
        key: impl AsRef<[u8]>,
    ) -> Option<&'a Dictionary> {
        self.get(dictionary, key)?.as_dict().ok()
    }

    pub fn array<'a>(&'a self, dictionary: &'a Dictionary, key: &str) -> &'a [Object] {
        self.get(dictionary, key).and_then(|array| array.as_array().ok()).map_or(&[], Vec::as_slice)
    }

    pub fn number(&self, dictionary: &Dictionary, key: &str) -> Option<f32> {
        self.get(dictionary, key)?.as_float().ok()
    }
}

pub(super) fn reason(error: Error) -> Unreadable {
    match error {
        Error::Decompress(DecompressError::MemoryLimitExceeded { .. }) => {
            Unreadable::UnpacksTooLarge
        }
        Error::InvalidPassword | Error::Decryption(_) | Error::UnsupportedSecurityHandler(_) => {
            Unreadable::Encrypted
        }
        _ => DAMAGED,
    }
}

/// lopdf calls this with each object. It keeps the object, as changed here, if it gets `Some`.
fn as_loaded(id: ObjectId, object: &mut Object) -> Option<(ObjectId, Object)> {
    if let Err(why) = Pdf::check_time() {
        // Nothing else stops the loader. Unlike a panic, this is not reported as a bug.
        resume_unwind(Box::new(why));
    }
    // lopdf would unpack any number of these, so they are hidden in an array until `add_objects`.
    if object.as_stream().is_ok_and(|stream| stream.dict.has_type(b"ObjStm")) {
        *object = Object::Array(vec![std::mem::replace(object, Object::Null)]);
    }
    is_needed(object).then_some((id, Object::Null))
}

fn packed_objects(object: &Object) -> Option<&Stream> {
    object.as_array().ok()?.first()?.as_stream().ok()
}

/// Pictures, annotations and the tags for screen readers are most of a large file.
fn is_needed(object: &Object) -> bool {
    match object {
        Object::Stream(stream) => {
            stream.dict.get(b"Subtype").and_then(Object::as_name).ok() != Some(b"Image")
        }
        Object::Dictionary(its) => !(its.has(b"Rect") || (its.has(b"S") && its.has(b"P"))),
        _ => true,
    }
}

fn size_in_memory(object: &Object) -> usize {
    size_of::<Object>()
        + match object {
            Object::Array(items) => items.iter().map(size_in_memory).sum(),
            Object::Dictionary(entries) => {
                entries.iter().map(|(_, value)| size_in_memory(value)).sum()
            }
            _ => 0,
        }
}
