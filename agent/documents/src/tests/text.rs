use super::{read, shown, try_read};
use crate::{Unreadable, limits::PASSAGE_BYTES};

#[test]
fn markdown_is_split_at_its_headings_and_each_links_as_on_github() {
    let text = "Hello.\n\n# Leave\n## Parental *leave* (2027)\nSix months.\n\nFAQ\n---\nAsk.\n\n```\n# no heading\n```\n\
        # Pay {#money}\n## FAQ\nMonthly.\n## We are closed on Friday\n";
    assert_eq!(
        shown("a.md", text),
        [
            "[] Hello.",
            "[Leave › Parental leave (2027)#parental-leave-2027] Six months.",
            "[Leave › FAQ#faq] Ask.\n\n# no heading",
            "[Pay › FAQ#faq-1] Monthly.",
            "[Pay › We are closed on Friday#we-are-closed-on-friday] We are closed on Friday",
        ]
    );
}

#[test]
fn markdown_keeps_lists_code_links_tables_and_placeholders() {
    let text = "3. Open **the** [portal](https://example.org/p)\n   - as <your name>\n4. Run `a < b`<!-- todo -->\n\n\
        ```\nif x:\n    y\n\nz\n```\n\n| Plan | Days | Note |\n|-|-|-|\n| Basic | | new<br>plan |\n\n<https://example.org>";
    let expected = "3. Open the portal (https://example.org/p)\n  - as <your name>\n4. Run a < b\n\n\
        if x:\n    y\n\nz\n\nPlan | Days | Note\nBasic | | new plan\n\nhttps://example.org";
    assert_eq!(read("a.md", text)[0].text, expected);
}

#[test]
fn front_matter_is_not_text_but_gives_the_title() {
    assert_eq!(
        shown("a.md", "---\nid: 7\ntitle: \"VPN: setup\"\n---\nA.\n## Mac\nB."),
        ["[VPN: setup] A.", "[VPN: setup › Mac#mac] B."]
    );
    assert_eq!(shown("a.md", "+++\ntitle = 'VPN'\n+++\n# VPN\nA."), ["[VPN#vpn] A."]);
    assert_eq!(shown("a.md", "---\n\nRead this: now.\n\n---\nA."), ["[] Read this: now.\n\nA."]);
}

#[test]
fn plain_text_is_split_at_underlined_headings() {
    let text = "=====\nLeave\n=====\nAsk first.\n  * by mail\n\nSick\n----\nCall.\n\nPay\n===\n\nDay    Hours\n------------\nMon    8";
    let expected = [
        "[Leave] Ask first.\n  * by mail",
        "[Leave › Sick] Call.",
        "[Pay] Day    Hours\n\nMon    8",
    ];
    assert_eq!(shown("a.txt", text), expected);
}

#[test]
fn a_file_gives_the_same_passages_however_it_was_saved() {
    let clean = "Büro\n====\n\nDie Tür öffnet um 8 Uhr, für Gäste später.\nDas Café kostet 5 €.\n";
    let windows = clean.replace('\n', "\r\n");
    let saved = [
        format!("\u{feff}{windows}").into_bytes(),
        format!("\u{feff}{windows}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        encoding_rs::WINDOWS_1252.encode(&windows).0.into_owned(),
        clean.replace('\n', "\r").into_bytes(),
        clean
            .replace('ü', "u\u{308}")
            .replace("ff", "\u{fb00}")
            .replace("Gä", "G\u{7}\0ä\u{ad}")
            .into_bytes(),
    ];
    for name in ["a.md", "A.TXT"] {
        for bytes in &saved {
            assert_eq!(read(name, bytes), read(name, clean));
        }
    }
}

#[test]
fn an_empty_file_has_no_passages_and_a_binary_one_is_refused() {
    assert_eq!(read("a.md", " \n"), []);
    assert_eq!(try_read("a.txt", [1, 0, 0, 0, 200, 0, 0, 7]), Err(Unreadable::NotText));
}

#[test]
fn a_long_section_is_cut_into_even_parts_at_the_ends_of_sentences_in_any_script() {
    for (sentence, end) in
        [("The office opens at eight. ", "."), ("事務所は八時に開きます。", "。"), ("ก", "ก")]
    {
        let text = sentence.repeat(PASSAGE_BYTES * 21 / 10 / sentence.len());
        let parts: Vec<_> = read("a.md", &text).into_iter().map(|passage| passage.text).collect();
        assert_eq!(parts.len(), 3);
        assert!(
            parts
                .iter()
                .all(|part| part.ends_with(end) && part.len().abs_diff(text.len() / 3) < 50)
        );
        assert_eq!(parts.concat().replace(' ', ""), text.replace(' ', ""));
    }
}

#[test]
fn each_part_of_a_long_table_starts_with_its_header() {
    let rows: String = (0..300).map(|row| format!("| City {row} | {row} euros |\n")).collect();
    let passages = read("a.md", format!("| City | Rate |\n|-|-|\n{rows}"));
    assert!(passages.len() > 1);
    for passage in &passages {
        assert!(
            passage.text.starts_with("City | Rate\nCity ") && passage.text.len() <= PASSAGE_BYTES
        );
    }
    assert_eq!(
        passages.iter().map(|passage| passage.text.matches("euros").count()).sum::<usize>(),
        300
    );
}

#[test]
fn markdown_that_is_nested_without_end_is_refused() {
    assert_eq!(try_read("a.md", ">".repeat(50_000) + " a"), Err(Unreadable::TooDeep));
}
