//! Follows a page's drawing instructions, and gathers the characters that they draw into lines, in
//! the order of drawing. Nearly every program draws in the order of reading, column by column.

use std::{
    collections::{HashMap, hash_map::Entry},
    mem::take,
};

use lopdf::{Dictionary, Object, ObjectId, Stream, content::Content, decode_text_string};

use super::{DAMAGED, file::Pdf, font::Font};
use crate::{
    Unreadable,
    limits::{DEPTH, PDF_STREAM_BYTES, TEXT_BYTES},
};

/// Stands for a wide gap in a line, as between the cells of a table.
pub(super) const WIDE_GAP: &str = " | ";
/// A font's tables can take megabytes.
const MOST_FONTS_KEPT: usize = 48;
const MOST_FORMS_WITHIN_FORMS: usize = 16;

/// Its place is measured along and across the direction of its text, so a page may be rotated.
pub(super) struct Line {
    pub text: String,
    pub start: f32,
    pub end: f32,
    pub baseline: f32,
    pub size: f32,
    /// While a line of Hebrew or Arabic is drawn, its earlier pieces, from right to left.
    pieces: Vec<String>,
}

/// A transformation of the plane, as `[a b c d e f]` in a PDF.
#[derive(Clone, Copy)]
struct Matrix([f32; 6]);

impl Matrix {
    const IDENTITY: Self = Self::shift(0.0, 0.0);

    const fn shift(x: f32, y: f32) -> Self {
        Self([1.0, 0.0, 0.0, 1.0, x, y])
    }

    fn of(numbers: &[Object]) -> Self {
        let numbers: Vec<_> = numbers.iter().filter_map(|number| number.as_float().ok()).collect();
        numbers.try_into().map_or(Self::IDENTITY, Self)
    }

    fn then(self, Self([p, q, r, s, x, y]): Self) -> Self {
        let [a, b, c, d, e, f] = self.0;
        Self([
            a * p + b * r,
            a * q + b * s,
            c * p + d * r,
            c * q + d * s,
            e * p + f * r + x,
            e * q + f * s + y,
        ])
    }
}

/// The part of the graphics state that places text.
#[derive(Clone, Copy)]
struct Pen<'a> {
    to_page: Matrix,
    line_start: Matrix,
    position: Matrix,
    font: Option<&'a Dictionary>,
    size: f32,
    stretch: f32,
    leading: f32,
    between_characters: f32,
    between_words: f32,
}

impl Pen<'_> {
    const NEW: Self = Self {
        to_page: Matrix::IDENTITY,
        line_start: Matrix::IDENTITY,
        position: Matrix::IDENTITY,
        font: None,
        size: 1.0,
        stretch: 1.0,
        leading: 0.0,
        between_characters: 0.0,
        between_words: 0.0,
    };

    fn start_line(&mut self, at: Matrix) {
        (self.line_start, self.position) = (at, at);
    }

    fn next_line(&mut self, x: f32, y: f32) {
        self.start_line(Matrix::shift(x, y).then(self.line_start));
    }

    fn advance(&mut self, by: f32) {
        self.position = Matrix::shift(by * self.stretch, 0.0).then(self.position);
    }

    /// Moves past a glyph, and gives it as a line of its own.
    fn draw(&mut self, text: String, width: f32) -> Line {
        let Matrix([a, b, c, d, x, y]) = self.position.then(self.to_page);
        let (scale, width) = (a.hypot(b), width * self.size);
        let (start, baseline) = ((x * a + y * b) / scale, (y * a - x * b) / scale);
        self.advance(width);
        Line {
            text,
            start,
            end: start + width * self.stretch * scale,
            baseline,
            size: (self.size * c.hypot(d)).abs(),
            pieces: Vec::new(),
        }
    }
}

/// What a marked part of a page does to the glyphs in it.
enum Mark {
    Nothing,
    /// They stand for this text, as a ligature does. It is empty once written, and for a header or footer.
    Replaces(String),
}

pub(super) struct Reader<'a> {
    pdf: &'a Pdf,
    fonts: HashMap<*const Dictionary, Font<'a>>,
    lines: Vec<Line>,
    marks: Vec<Mark>,
    /// The forms that are being drawn, outermost first.
    forms: Vec<&'a Stream>,
    written: usize,
    /// Whether some instructions could not be read.
    pub met_damage: bool,
}

impl<'a> Reader<'a> {
    pub fn new(pdf: &'a Pdf) -> Self {
        let (lines, marks, forms) = Default::default();
        Self { pdf, fonts: HashMap::new(), lines, marks, forms, written: 0, met_damage: false }
    }

    pub fn lines(&mut self, id: ObjectId) -> Result<Vec<Line>, Unreadable> {
        let pdf = self.pdf;
        let mut content = Vec::new();
        for part in pdf.document.get_page_contents(id) {
            content.extend(
                self.unpack(pdf.document.get_object(part).and_then(Object::as_stream).ok())?,
            );
            content.push(b'\n');
            if content.len() > PDF_STREAM_BYTES {
                return Err(Unreadable::UnpacksTooLarge);
            }
        }
        let ancestors = std::iter::successors(pdf.document.get_dictionary(id).ok(), |node| {
            pdf.dictionary(node, "Parent")
        });
        let resources = ancestors.take(DEPTH).find_map(|node| pdf.dictionary(node, "Resources"));
        self.marks.clear();
        self.follow(&content, resources, Pen::NEW)?;
        let mut lines = take(&mut self.lines);
        lines.iter_mut().for_each(finish);
        lines.retain(|line| !line.text.is_empty());
        Ok(lines)
    }

    /// One damaged stream does not cost the other pages.
    fn unpack(&mut self, stream: Option<&Stream>) -> Result<Vec<u8>, Unreadable> {
        match stream.ok_or(DAMAGED).and_then(|stream| self.pdf.unpack(stream)) {
            Err(Unreadable::Damaged(_)) => {
                self.met_damage = true;
                Ok(Vec::new())
            }
            unpacked => unpacked,
        }
    }

    fn follow(
        &mut self,
        content: &[u8],
        resources: Option<&'a Dictionary>,
        mut pen: Pen<'a>,
    ) -> Result<(), Unreadable> {
        let pdf = self.pdf;
        let resource = |kind: &str, name: Option<&Object>| {
            pdf.get(pdf.dictionary(resources?, kind)?, name?.as_name().ok()?)
        };
        let mut saved = Vec::new();
        for operation in Content::decode_iter(content) {
            Pdf::check_time()?;
            let Ok(operation) = operation else {
                self.met_damage = true;
                break;
            };
            let operands = operation.operands.as_slice();
            let number = |index: usize| {
                operands.get(index).and_then(|number| number.as_float().ok()).unwrap_or_default()
            };
            match operation.operator.as_str() {
                // Some programs never restore what they save.
                "q" if saved.len() < 16 * DEPTH => saved.push(pen),
                "Q" => pen = saved.pop().unwrap_or(pen),
                "cm" => pen.to_page = Matrix::of(operands).then(pen.to_page),
                "BT" | "Tm" => pen.start_line(Matrix::of(operands)),
                "Td" => pen.next_line(number(0), number(1)),
                "TD" => {
                    pen.leading = -number(1);
                    pen.next_line(number(0), number(1));
                }
                "T*" => pen.next_line(0.0, -pen.leading),
                "TL" => pen.leading = number(0),
                "Tc" => pen.between_characters = number(0),
                "Tw" => pen.between_words = number(0),
                "Tz" => pen.stretch = number(0) / 100.0,
                "Tf" => {
                    (pen.font, pen.size) = (
                        resource("Font", operands.first()).and_then(|font| font.as_dict().ok()),
                        number(1),
                    )
                }
                "Tj" => self.show(operands, &mut pen)?,
                "TJ" => self.show(
                    operands
                        .first()
                        .and_then(|parts| parts.as_array().ok())
                        .map_or(&[], Vec::as_slice),
                    &mut pen,
                )?,
                "'" | "\"" => {
                    if operands.len() == 3 {
                        (pen.between_words, pen.between_characters) = (number(0), number(1));
                    }
                    pen.next_line(0.0, -pen.leading);
                    self.show(&operands[operands.len().saturating_sub(1)..], &mut pen)?;
                }
                "BMC" | "BDC" if self.marks.len() < DEPTH => self.marks.push(mark(operands)),
                "EMC" => drop(self.marks.pop()),
                "Do" => {
                    if let Some(Object::Stream(form)) = resource("XObject", operands.first()) {
                        self.form(form, resources, pen)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn form(
        &mut self,
        form: &'a Stream,
        outer: Option<&'a Dictionary>,
        mut pen: Pen<'a>,
    ) -> Result<(), Unreadable> {
        if self.forms.len() == MOST_FORMS_WITHIN_FORMS
            || self.forms.iter().any(|&open| std::ptr::eq(open, form))
        {
            return Ok(());
        }
        pen.to_page = Matrix::of(self.pdf.array(&form.dict, "Matrix")).then(pen.to_page);
        let content = self.unpack(Some(form))?;
        self.forms.push(form);
        self.follow(&content, self.pdf.dictionary(&form.dict, "Resources").or(outer), pen)?;
        self.forms.pop();
        Ok(())
    }

    /// Draws strings, and moves back by the numbers between them.
    fn show(&mut self, parts: &[Object], pen: &mut Pen<'a>) -> Result<(), Unreadable> {
        let Some(dictionary) = pen.font else { return Ok(()) };
        if self.fonts.len() > MOST_FONTS_KEPT {
            self.fonts.clear();
        }
        let font = match self.fonts.entry(dictionary) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Font::read(self.pdf, dictionary)?),
        };
        let mut replacement = self.marks.iter_mut().find_map(|mark| match mark {
            Mark::Replaces(text) => Some(text),
            Mark::Nothing => None,
        });
        for part in parts {
            pen.advance(-part.as_float().unwrap_or_default() / 1000.0 * pen.size);
            for code in part.as_str().unwrap_or_default().chunks(font.bytes_in_a_code) {
                let text = replacement.as_deref_mut().map_or_else(|| font.text(code), take);
                let lines_before = self.lines.len();
                self.written += text.len();
                add(&mut self.lines, pen.draw(text, font.width(code)), font.widths_are_guessed());
                pen.advance(
                    pen.between_characters + if code == b" " { pen.between_words } else { 0.0 },
                );
                self.written += (self.lines.len() - lines_before) * size_of::<Line>() / 4;
                if self.written > TEXT_BYTES {
                    return Err(Unreadable::TooMuchText);
                }
            }
        }
        Ok(())
    }
}

fn mark(operands: &[Object]) -> Mark {
    let Some(Object::Dictionary(properties)) = operands.get(1) else { return Mark::Nothing };
    match properties.get(b"ActualText").and_then(decode_text_string) {
        Ok(text) => Mark::Replaces(text),
        Err(_) if properties.has_type(b"Pagination") => Mark::Replaces(String::new()),
        Err(_) => Mark::Nothing,
    }
}

/// Adds a glyph to the last line if it is level with it. Many PDFs have no spaces, only gaps.
fn add(lines: &mut Vec<Line>, mut glyph: Line, widths_are_guessed: bool) {
    // The line will be reversed, and the letters of a ligature must come out in their order.
    if glyph.text.contains(is_right_to_left) {
        glyph.text = glyph.text.chars().rev().collect();
    }
    let is_level =
        |line: &&mut Line| (line.baseline - glyph.baseline).abs() < 0.6 * line.size.max(glyph.size);
    let Some(line) = lines.last_mut().filter(is_level) else {
        lines.extend(Some(glyph).filter(|glyph| !glyph.text.trim().is_empty()));
        return;
    };
    let gap = (glyph.start - line.end) / line.size.max(glyph.size);
    let accent = line.text.chars().next_back().and_then(as_combining).filter(|_| gap < -0.2);
    if let Some(accent) = accent {
        line.text.pop();
        glyph.text.push(accent);
    }
    if glyph.start < line.start
        && (!line.pieces.is_empty() || line.text.chars().rev().take(100).any(is_right_to_left))
    {
        line.pieces.push(std::mem::replace(&mut line.text, glyph.text));
        (line.start, line.end) = (glyph.start, glyph.end);
        return;
    }
    let is_apart = gap > 0.15 || gap < if widths_are_guessed { -0.15 } else { -1.0 };
    // A bullet or a number is set apart from its text, and is no cell.
    let is_marker = line.text.len() < 8 && !line.text.trim_end().ends_with(char::is_alphanumeric);
    if gap > 1.5 && !is_marker && !line.text.ends_with(WIDE_GAP) && !glyph.text.trim().is_empty() {
        line.text.truncate(line.text.trim_end().len());
        line.text += WIDE_GAP;
    } else if is_apart && accent.is_none() && !line.text.ends_with(' ') {
        line.text.push(' ');
    }
    line.text += &glyph.text;
    // A space before a tab stop must not hide the gap.
    if gap <= 1.5 || !glyph.text.trim().is_empty() {
        line.end = glyph.end;
    }
    if glyph.size > line.size {
        (line.size, line.baseline) = (glyph.size, glyph.baseline);
    }
}

fn finish(line: &mut Line) {
    line.text.extend(take(&mut line.pieces).into_iter().rev());
    // In a narrow column that is justified, the gaps between words are as wide as those between cells.
    let is_word =
        |cell: &str| !cell.contains(|character: char| character == ' ' || character.is_numeric());
    if line.text.starts_with(char::is_lowercase)
        && line.text.trim_end().split(WIDE_GAP).all(is_word)
    {
        line.text = line.text.replace(WIDE_GAP, " ");
    }
    line.text = in_reading_order(line.text.trim());
}

/// TeX draws an accent, and then steps back to draw its letter under it.
fn as_combining(accent: char) -> Option<char> {
    let pairs =
        [('`', '\u{300}'), ('´', '\u{301}'), ('ˆ', '\u{302}'), ('˜', '\u{303}'), ('¨', '\u{308}')];
    pairs.into_iter().find(|(alone, _)| *alone == accent).map(|(_, combining)| combining)
}

fn is_right_to_left(character: char) -> bool {
    matches!(character, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}')
}

/// Hebrew and Arabic are drawn from left to right, like everything else.
fn in_reading_order(line: &str) -> String {
    let right_to_left = line.chars().filter(|&character| is_right_to_left(character)).count();
    // No real line is that long, and the time that reordering takes grows faster than its length.
    if right_to_left == 0 || line.len() > 2000 {
        return line.into();
    }
    let letters = line.chars().filter(|character| character.is_alphabetic()).count();
    let level =
        if 2 * right_to_left > letters { unicode_bidi::RTL_LEVEL } else { unicode_bidi::LTR_LEVEL };
    unicode_bidi::ParagraphBidiInfo::new(line, Some(level)).reorder_line(0..line.len()).into_owned()
}
