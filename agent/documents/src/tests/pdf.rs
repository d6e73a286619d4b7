use lopdf::{Document, EncryptionState, EncryptionVersion, Permissions};

use super::{shown, try_read};
use crate::{Unreadable, limits::PDF_STREAM_BYTES};

/// A file of these objects, numbered from 1. The first is its catalog.
fn file(objects: &[String]) -> Vec<u8> {
    let (mut text, mut index) = ("%PDF-1.7\n".to_owned(), "0000000000 65535 f \n".to_owned());
    for (object, number) in objects.iter().zip(1..) {
        index += &format!("{:010} 00000 n \n", text.len());
        text += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let (size, start) = (objects.len() + 1, text.len());
    format!("{text}xref\n0 {size}\n{index}trailer\n<</Size {size}/Root 1 0 R/ID[(a)(a)]>>\nstartxref\n{start}\n%%EOF").into()
}

fn stream(keys: &str, content: &str) -> String {
    format!("<<{keys}/Length {}>>\nstream\n{content}\nendstream", content.len())
}

/// Objects 3 to 5 are `more`: an outline or a form, and what it needs. The pages are 6, 8, 10 and so on.
fn objects(pages: &[&str], more: [&str; 3]) -> Vec<String> {
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 6 + 2 * page)).collect();
    let font = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding<</Type/Encoding/Differences[1/fi]>>>>";
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R/Outlines<</First 3 0 R>>/Names<</Dests<</Names[(pay)[8 0 R/Fit]]>>>>>>".into(),
        format!("<</Type/Pages/Count 99999999999999/Kids[{kids}]/Resources<</Font<</F {font}>>/XObject<</X 3 0 R>>>>>>"),
    ];
    objects.extend(more.map(str::to_owned));
    for page in pages {
        objects.push(format!("<</Type/Page/Parent 2 0 R/Contents {} 0 R>>", objects.len() + 2));
        objects.push(stream("", &format!("BT /F 10 Tf 12 TL 50 800 Td {page} ET")));
    }
    objects
}

fn pdf(pages: &[&str]) -> Vec<u8> {
    file(&objects(pages, ["null"; 3]))
}

#[test]
fn a_pdf_without_an_outline_is_split_at_its_pages() {
    let pages = [
        "[(Op)20(en)-300(late.)]TJ",
        "",
        "(City)Tj 200 0 Td (Rate)Tj -200 -12 Td (Ulm)Tj 200 0 Td (9)Tj",
    ];
    assert_eq!(
        shown("a.PDF", pdf(&pages)),
        ["[Page 1#page=1] Open late.", "[Page 3#page=3] City | Rate\nUlm | 9"]
    );
}

#[test]
fn a_pdf_is_split_at_its_outline_even_if_that_runs_in_a_circle() {
    let outline = [
        "<</Title(Leave)/Dest[6 0 R/XYZ 0 800 0]/First 4 0 R/Next 5 0 R>>",
        "<</Title(When ill)/Dest[6 0 R/XYZ 0 760 0]>>",
        "<</Title(Pay)/A<</S/GoTo/D(pay)>>/Next 3 0 R>>",
    ];
    let bytes = file(&objects(
        &["(1 Leave)' (Ask.)' T* T* (Call.)'", "(Rest.)' (Pay)' (Monthly.)'"],
        outline,
    ));
    let expected = [
        "[Leave#page=1] Ask.",
        "[Leave › When ill#page=1] Call.",
        "[Leave › When ill#page=2] Rest.",
        "[Pay#page=2] Monthly.",
    ];
    assert_eq!(shown("a.pdf", bytes), expected);
}

#[test]
fn wrapped_lines_hyphenated_words_and_ligatures_are_mended() {
    let page = "(The of\\001ce pays a reim-)' (bursement through the self-)' (service page, or through the)' (self-service app.)' T* (Ask.)'";
    let expected = "[Page 1#page=1] The office pays a reimbursement through the self-service page, or through the self-service app.\n\nAsk.";
    assert_eq!(shown("a.pdf", pdf(&[page])), [expected]);
}

#[test]
fn an_accent_that_is_drawn_over_a_letter_joins_it() {
    assert_eq!(shown("a.pdf", pdf(&["[(B\\310)500(uro)]TJ"])), ["[Page 1#page=1] Büro"]);
}

#[test]
fn a_footer_that_every_page_has_is_read_once() {
    let pages = ["a", "b", "c"]
        .iter()
        .zip(1..)
        .map(|(text, page)| format!("({text})' ").repeat(4) + &format!("(Acme, {page} of 3)'"));
    let pages: Vec<_> = pages.collect();
    let text = shown("a.pdf", pdf(&pages.iter().map(String::as_str).collect::<Vec<_>>())).concat();
    assert_eq!((text.matches("Acme").count(), text.matches("c\n").count()), (1, 3));
}

#[test]
fn a_form_is_read_even_if_it_draws_itself() {
    let form = stream("/Subtype/Form", "BT /F 10 Tf (Stamped.)Tj ET /X Do");
    assert_eq!(
        shown("a.pdf", file(&objects(&["/X Do"], [&form, "null", "null"]))),
        ["[Page 1#page=1] Stamped."]
    );
}

#[test]
fn packed_objects_are_read() {
    let mut bytes = Vec::new();
    Document::load_mem(&pdf(&["(Open.)Tj"])).unwrap().save_modern(&mut bytes).unwrap();
    assert_eq!(shown("a.pdf", bytes), ["[Page 1#page=1] Open."]);
}

#[test]
fn a_pdf_is_refused_as_encrypted_only_if_opening_it_takes_a_password() {
    let encrypted = |user_password| {
        let (mut document, mut bytes) =
            (Document::load_mem(&pdf(&["(Open.)Tj"])).unwrap(), Vec::new());
        let permissions = Permissions::empty();
        let version = EncryptionVersion::V2 {
            document: &document,
            owner_password: "boss",
            user_password,
            key_length: 128,
            permissions,
        };
        document.encrypt(&EncryptionState::try_from(version).unwrap()).unwrap();
        document.save_to(&mut bytes).unwrap();
        bytes
    };
    assert_eq!(shown("a.pdf", encrypted("")), ["[Page 1#page=1] Open."]);
    assert_eq!(try_read("a.pdf", encrypted("secret")), Err(Unreadable::Encrypted));
}

#[test]
fn a_scanned_or_damaged_pdf_is_refused_with_its_cause() {
    assert_eq!(try_read("a.pdf", pdf(&["/Image Do"])), Err(Unreadable::NoText));
    for bytes in [
        &b""[..],
        b"<html>Sign in</html>",
        &pdf(&["(Open.)Tj"])[..100],
        &pdf(&[&"[".repeat(50_000)]),
    ] {
        assert_eq!(try_read("a.pdf", bytes), Err(Unreadable::Damaged("PDF")));
    }
}

#[test]
fn a_stream_that_unpacks_past_the_limit_is_refused() {
    for keys in ["/Subtype/Form", "/Type/ObjStm/N 0/First 0"] {
        let bomb = stream(
            &format!("{keys}/Filter[/ASCIIHexDecode/RunLengthDecode]"),
            &"8120".repeat(PDF_STREAM_BYTES / 128 + 1),
        );
        assert_eq!(
            try_read("a.pdf", file(&objects(&["/X Do"], [&bomb, "null", "null"]))),
            Err(Unreadable::UnpacksTooLarge)
        );
    }
}
