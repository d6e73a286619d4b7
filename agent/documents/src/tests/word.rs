use std::io::{Cursor, Write};

use zip::{ZipWriter, write::SimpleFileOptions};

use super::{shown, try_read};
use crate::{Unreadable, limits::UNPACKED_BYTES};

fn docx(body: &str, parts: &[(&str, &str)]) -> Vec<u8> {
    let document = format!("<w:document><w:body>{body}</w:body></w:document>");
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, xml) in [("document.xml", document.as_str())].iter().chain(parts) {
        zip.start_file(format!("word/{name}"), SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn run(text: &str) -> String {
    format!("<w:r><w:t>{text}</w:t></w:r>")
}

fn paragraph(properties: &str, text: &str) -> String {
    format!("<w:p><w:pPr>{properties}</w:pPr>{}</w:p>", run(text))
}

#[test]
fn headings_are_known_by_their_outline_level_in_any_language() {
    let styles = "<w:styles><w:style w:styleId='berschrift1'><w:name w:val='heading 1'/></w:style>\
        <w:style w:styleId='Mine'><w:pPr><w:outlineLvl w:val='1'/></w:pPr></w:style>\
        <w:style w:styleId='Red'><w:basedOn w:val='Mine'/></w:style>\
        <w:style w:styleId='Loop'><w:basedOn w:val='Loop'/></w:style>\
        <w:style w:styleId='Verzeichnis1'><w:name w:val='toc 1'/></w:style></w:styles>";
    let body = [
        ("Title", "HR"),
        ("Verzeichnis1", "Urlaub 2"),
        ("berschrift1", "Urlaub"),
        ("Loop", "A &amp; B."),
        ("Red", "Eltern"),
        ("", "C."),
    ];
    let body =
        body.map(|(style, text)| paragraph(&format!("<w:pStyle w:val='{style}'/>"), text)).concat();
    assert_eq!(
        shown("a.DOCX", docx(&body, &[("styles.xml", styles)])),
        ["[HR › Urlaub] A & B.", "[HR › Urlaub › Eltern] C."]
    );
}

#[test]
fn deleted_moved_and_hidden_text_is_not_read() {
    let body = format!(
        "<w:p>{}<w:del><w:r><w:delText>20</w:delText></w:r></w:del><w:ins>{}</w:ins><w:moveFrom>{}</w:moveFrom>\
         <w:r><w:rPr><w:vanish/></w:rPr><w:t>draft</w:t></w:r>{}</w:p>",
        run("You get "),
        run("30"),
        run("moved"),
        run(" days.")
    );
    assert_eq!(shown("a.docx", docx(&body, &[])), ["[] You get 30 days."]);
}

#[test]
fn lists_tables_links_and_footnotes_are_kept() {
    let item = |level, text| {
        paragraph(
            &format!("<w:numPr><w:ilvl w:val='{level}'/><w:numId w:val='1'/></w:numPr>"),
            text,
        )
    };
    let cell = |span, text| {
        format!("<w:tc><w:tcPr><w:gridSpan w:val='{span}'/></w:tcPr>{}</w:tc>", paragraph("", text))
    };
    let link = format!("<w:hyperlink r:id='r1'>{}</w:hyperlink>", run("Portal"));
    let body = [
        item(0, "Open") + &item(1, "gently") + &item(0, "Close"),
        format!("<w:tbl><w:tr>{}</w:tr>", cell(1, "A") + &cell(1, "B") + &cell(1, "C")),
        format!("<w:tr>{}</w:tr></w:tbl>", cell(2, "1") + &cell(1, "3")),
        format!("<w:p>{link}{link}<w:r><w:footnoteReference w:id='2'/></w:r></w:p>"),
    ];
    let numbering = "<n><w:abstractNum w:abstractNumId='0'><w:lvl w:ilvl='0'><w:numFmt w:val='decimal'/></w:lvl></w:abstractNum>\
        <w:num w:numId='1'><w:abstractNumId w:val='0'/></w:num></n>";
    let parts = [
        ("numbering.xml", numbering),
        ("_rels/document.xml.rels", "<Relationship Id='r1' Type='x/hyperlink' Target='/p'/>"),
        (
            "footnotes.xml",
            &format!("<w:footnote w:id='2'>{}</w:footnote>", paragraph("", "By VPN.")),
        ),
    ];
    let expected = "[] 1. Open\n  - gently\n2. Close\n\nA | B | C\n1 | | 3\n\nPortal (/p)Portal (/p) [By VPN.]";
    assert_eq!(shown("a.docx", docx(&body.concat(), &parts)), [expected]);
}

#[test]
fn a_word_file_that_cannot_be_read_is_refused_with_its_cause() {
    let good = docx(&paragraph("", &"Text. ".repeat(100)), &[]);
    // The unpacked size stands 24 bytes into the archive's directory.
    let claiming = |size: usize| {
        let (mut bytes, at) =
            (good.clone(), good.windows(4).position(|mark| mark == b"PK\x01\x02").unwrap() + 24);
        bytes[at..at + 4].copy_from_slice(&(size as u32).to_le_bytes());
        bytes
    };
    let locked = b"\xd0\xcf\x11\xe0"
        .iter()
        .copied()
        .chain("EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes));
    for (bytes, cause) in [
        (good[..good.len() / 2].to_vec(), Unreadable::Damaged("Word")),
        (docx("<w:p>", &[]), Unreadable::Damaged("Word")),
        (claiming(UNPACKED_BYTES + 1), Unreadable::UnpacksTooLarge),
        (claiming(10), Unreadable::Damaged("Word")),
        (docx(&"<w:tbl>".repeat(1000), &[]), Unreadable::TooDeep),
        (docx("<w:p><w:r><w:drawing/></w:r></w:p>", &[]), Unreadable::NoText),
        (locked.collect(), Unreadable::Encrypted),
        (b"\xd0\xcf\x11\xe0".to_vec(), Unreadable::OldOffice("Word")),
    ] {
        assert_eq!(try_read("a.docx", bytes), Err(cause));
    }
}
