//! What a PDF's strings say in one font, and how wide they are.

use std::collections::BTreeMap;

use lopdf::{Dictionary, Encoding, Object};

use super::file::{Pdf, reason};
use crate::{Unreadable, limits::MIB};

pub(super) struct Font<'a> {
    encoding: Option<Encoding<'a>>,
    pub bytes_in_a_code: usize,
    /// For the first code of each range, its last code and the width of each.
    widths: BTreeMap<u32, (u32, f32)>,
    default_width: f32,
    /// What a width is multiplied by, to give it as a share of the font's size.
    scale: f32,
}

impl<'a> Font<'a> {
    pub fn read(pdf: &'a Pdf, font: &'a Dictionary) -> Result<Self, Unreadable> {
        let number = |object: &Object| pdf.resolve(object)?.as_float().ok();
        let encoding =
            match font.get_font_encoding_with_limit(&pdf.document, 2 * MIB).map_err(reason) {
                Err(Unreadable::UnpacksTooLarge) => return Err(Unreadable::UnpacksTooLarge),
                encoding => encoding.ok(),
            };
        let scale = pdf.array(font, "FontMatrix").first().and_then(number).unwrap_or(0.001);
        let mut widths = BTreeMap::new();
        let add_each = |widths: &mut BTreeMap<_, _>, first: f32, each: &[Object]| {
            let codes = (first as u32..=u16::MAX.into()).zip(each);
            widths.extend(codes.filter_map(|(code, width)| Some((code, (code, number(width)?)))));
            pdf.spend(each.len())
        };
        let descendant = pdf
            .array(font, "DescendantFonts")
            .first()
            .and_then(|font| pdf.resolve(font)?.as_dict().ok());
        let Some(descendant) = descendant else {
            add_each(
                &mut widths,
                pdf.number(font, "FirstChar").unwrap_or_default(),
                pdf.array(font, "Widths"),
            )?;
            return Ok(Self { encoding, bytes_in_a_code: 1, widths, default_width: 500.0, scale });
        };
        // Each entry is either `first [width width …]` or `first last width`.
        let mut entries = pdf.array(descendant, "W").iter();
        while let Some((first, second)) = entries.next().and_then(number).zip(entries.next()) {
            match pdf.resolve(second) {
                Some(Object::Array(each)) => add_each(&mut widths, first, each)?,
                _ => {
                    let range = number(second).zip(entries.next().and_then(number));
                    widths.extend(range.map(|(last, width)| (first as u32, (last as u32, width))));
                }
            }
        }
        // For a font that does not say what its glyphs mean, lopdf guesses an encoding, which gives nonsense.
        let encoding =
            encoding.filter(|encoding| !matches!(encoding, Encoding::OneByteEncoding(_)));
        let default_width = pdf.number(descendant, "DW").unwrap_or(1000.0);
        Ok(Self { encoding, bytes_in_a_code: 2, widths, default_width, scale })
    }

    /// The standard fonts, such as Helvetica, may come without their widths.
    pub fn widths_are_guessed(&self) -> bool {
        self.widths.is_empty() && self.bytes_in_a_code == 1
    }

    pub fn width(&self, code: &[u8]) -> f32 {
        let code = code.iter().fold(0, |code, &byte| code << 8 | u32::from(byte));
        let range = self.widths.range(..=code).next_back().filter(|(_, (last, _))| code <= *last);
        range.map_or(self.default_width, |(_, (_, width))| *width) * self.scale
    }

    pub fn text(&self, code: &[u8]) -> String {
        let text = self
            .encoding
            .as_ref()
            .and_then(|encoding| encoding.bytes_to_string(code).ok())
            .unwrap_or_default();
        // TeX's older fonts do not say what their ligatures are, and always have them at these codes.
        if let (true, &[code @ 11..=15]) = (text.is_empty(), code) {
            return ["ff", "fi", "fl", "ffi", "ffl"][usize::from(code - 11)].into();
        }
        // Word draws its bullets from the private characters of symbol fonts.
        text.replace(['\u{fffd}', '\0'], "")
            .replace(['\u{f0b7}', '\u{f0a7}', '\u{f0d8}', '\u{f0fc}'], "•")
    }
}
