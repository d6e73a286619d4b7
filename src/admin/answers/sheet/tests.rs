use std::io::{Cursor, Write};

use clap::Parser;
use zip::{ZipWriter, write::SimpleFileOptions};

use super::{Layout, Sheet, columns::MAX_ROWS, parse};

fn sheet(bytes: impl AsRef<[u8]>, flags: &str) -> Result<Sheet, String> {
    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        layout: Layout,
    }
    parse(
        bytes.as_ref(),
        &Flags::parse_from(["import"].into_iter().chain(flags.split_whitespace())).layout,
    )
}

fn pairs(bytes: impl AsRef<[u8]>, flags: &str) -> Result<Vec<(String, String)>, String> {
    Ok(sheet(bytes, flags)?
        .answers
        .into_iter()
        .map(|row| (row.wording.question, row.wording.answer))
        .collect())
}

fn expiries(dates: &[&str], flags: &str) -> Result<Vec<String>, String> {
    let rows: String = dates.iter().map(|date| format!("Why?;So.;{date}\n")).collect();
    let answers = sheet(format!("question;answer;expires\n{rows}"), flags)?.answers;
    Ok(answers
        .iter()
        .map(|row| {
            row.wording.expires.map_or("never".into(), |end| end.strftime("%F %R").to_string())
        })
        .collect())
}

/// A workbook of sheets by name. A cell that is a number is formatted as a date.
fn workbook(sheets: &[(&str, &[&[&str]])]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, xml: &str| {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    };
    let cell = |text: &&str| match text.parse::<f64>() {
        Ok(days) => format!("<c s='0'><v>{days}</v></c>"),
        Err(_) => format!("<c t='inlineStr'><is><t>{text}</t></is></c>"),
    };
    let relationship = |id: &str, kind: &str, target: &str| {
        let kind =
            format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!("<Relationship Id='{id}' Type='{kind}' Target='{target}'/>")
    };
    let (mut names, mut targets) = (String::new(), String::new());
    for (name, rows) in sheets {
        let rows: String = rows
            .iter()
            .map(|row| format!("<row>{}</row>", row.iter().map(cell).collect::<String>()))
            .collect();
        add(
            &format!("xl/worksheets/{name}.xml"),
            &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        );
        names += &format!("<sheet name='{name}' r:id='{name}'/>");
        targets += &relationship(name, "worksheet", &format!("worksheets/{name}.xml"));
    }
    add(
        "_rels/.rels",
        &format!(
            "<Relationships>{}</Relationships>",
            relationship("r", "officeDocument", "xl/workbook.xml")
        ),
    );
    add("xl/workbook.xml", &format!("<workbook><sheets>{names}</sheets></workbook>"));
    add("xl/_rels/workbook.xml.rels", &format!("<Relationships>{targets}</Relationships>"));
    add("xl/styles.xml", "<styleSheet><cellXfs><xf numFmtId='14'/></cellXfs></styleSheet>");
    zip.finish().unwrap().into_inner()
}

#[test]
fn a_sheet_as_it_is_really_saved_reads_as_a_clean_one() {
    let clean =
        pairs("question,answer\nIs it down?,\"No, it is up.\nTry again.\"\nWhy; when?,-5\n", "")
            .unwrap();
    assert_eq!(clean[0].1, "No, it is up.\nTry again.");
    for saved in [
        "Our FAQ;;\r\n;;\r\nNo.;Answer ;Question\r\n1;\"No, it is up.\r\nTry again.\";Is it down?\r\n;;\r\n\r\n2;'-5;\"Why; when?\";;",
        "sep=\t\nQUESTIONS\tANSWERS\n Is it down? \t\"No, it is up.\nTry again.\"\nQUESTIONS\tANSWERS\nWhy; when?\t-5",
        "{\"Question\": \"Is it down?\", \"answer\": \"No, it is up.\\nTry again.\", \"tags\": []}\r\n\r\n{\"question\": \"Why; when?\", \"answer\": -5}",
        "Title,Body,Category\nIs it down?,\"<p>No, it is <b>up</b>.<br>Try again.</p>\",IT\nWhy; when?,-5,IT",
        "Title,Text\ntitle,question,answer\nA,Is it down?,\"No, it is up.\nTry again.\"\nB,Why; when?,-5",
    ] {
        assert_eq!(pairs(saved, "").as_ref(), Ok(&clean), "{saved}");
    }
}

#[test]
fn csv_from_excel_on_windows_is_read_and_a_guessed_encoding_is_said() {
    let text = "Title;Body\r\nWo ist das Büro?;Neben dem Café, für 5 €.\r\n";
    let windows = encoding_rs::WINDOWS_1252.encode(text).0;
    let unicode: Vec<_> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(pairs(&windows, ""), pairs(text, ""));
    assert_eq!(pairs(&unicode, ""), pairs(text, ""));
    assert!(
        sheet(&windows, "").unwrap().notes[0]
            .starts_with("it is read as windows-1252, which gives \"Büro?\"")
    );
    let stated = sheet(b"question,answer\n\xe4?,\xa4", "--encoding iso-8859-15").unwrap();
    assert_eq!((stated.answers[0].wording.answer.as_str(), stated.notes.len()), ("€", 0));
}

#[test]
fn a_column_that_is_not_imported_is_named_and_flags_choose_or_join_columns() {
    let text = "Title,Body,Category,Empty,Owner,expires\nVPN?,<p>Yes.</p>,IT,,Ana,soon";
    let notes = sheet(text, "--column expires=").unwrap().notes;
    assert!(
        notes[0]
            .starts_with("these columns are not imported: \"Category\", \"Owner\", \"expires\". "),
        "{notes:?}"
    );
    let flags = "--column question=category --column question=Title --column author=Owner --column expires=";
    let row = sheet(text, flags).unwrap().answers.remove(0);
    assert_eq!((row.wording.question.as_str(), row.author.as_deref()), ("IT: VPN?", Some("Ana")));
    assert_eq!(
        pairs("question,answer\nBold?,<p>Like so.</p>", "").unwrap()[0].1,
        "<p>Like so.</p>"
    );
}

#[test]
fn a_workbook_is_read_from_the_sheet_that_has_the_answers() {
    let faq: &[&[&str]] = &[
        &["Our FAQ"],
        &[],
        &["", "Title", "Body", "Expires"],
        &["", "Closed?", "46553", "46553.5"],
    ];
    let Sheet { answers, notes } =
        sheet(workbook(&[("About", &[&["Hello"]]), ("FAQ", faq)]), "").unwrap();
    assert_eq!(answers[0].wording.answer, "2027-06-15");
    assert_eq!(answers[0].wording.expires, "2027-06-15T12:00Z".parse().ok());
    assert_eq!(notes, ["only the sheet \"FAQ\" is imported, and not \"About\"."]);
    assert_eq!(pairs(workbook(&[("Old", faq), ("New", faq)]), "--sheet new").unwrap().len(), 1);
}

#[test]
fn dates_are_read_as_people_write_them() {
    let days = "2027-06-15|2027/6/15|20270615|15.06.2027|15.6.27|15 Jun 2027|15-Jun-27|6/15/2027|15/06/2027|\
        Tuesday, June 15th, 2027|15. Juni 2027|15 de junio de 2027|2027年6月15日|46553|1813017600";
    for day in days.split('|') {
        assert_eq!(expiries(&[day], ""), Ok(vec!["2027-06-15 00:00".into()]), "{day}");
    }
    for time in [
        "2027-06-15T23:05+02:00",
        "6/15/2027 9:05 PM",
        "15.06.2027, 21:05:00",
        "Tue, 15 Jun 2027 22:05:00 +0100",
        "2027-06-15 21:05:00 UTC",
    ] {
        assert_eq!(expiries(&[time], ""), Ok(vec!["2027-06-15 21:05".into()]), "{time}");
    }
    assert_eq!(expiries(&["9999-12-31", "31.12.9999", "Never", ""], "").unwrap(), ["never"; 4]);
}

#[test]
fn the_order_of_day_and_month_is_settled_by_the_column_or_by_a_flag() {
    assert_eq!(expiries(&["01/02/2027", "15/06/2027"], "").unwrap()[0], "2027-02-01 00:00");
    assert_eq!(expiries(&["01/02/2027", "6/15/2027"], "").unwrap()[0], "2027-01-02 00:00");
    assert_eq!(expiries(&["01/02/2027"], "--date-order day-first").unwrap()[0], "2027-02-01 00:00");
    assert_eq!(expiries(&["05/05/2027"], "").unwrap()[0], "2027-05-05 00:00");
    for others in [&[][..], &["15.06.2027"], &["15/06/2027", "6/15/2027"]] {
        assert!(
            expiries(&[&["01/02/2027"], others].concat(), "").unwrap_err().contains("--date-order")
        );
    }
}

#[test]
fn empty_rows_do_not_count_towards_the_limit() {
    let text = format!("question,answer\nWhy?,So.\n{}How?,Thus.", ",\n".repeat(MAX_ROWS + 9));
    assert_eq!(pairs(text, "").unwrap().len(), 2);
}

#[test]
fn what_is_wrong_is_named_with_its_cause() {
    let faq: &[&[&str]] = &[&["question", "answer"], &["Why?", ""]];
    // The unpacked size stands 24 bytes into the archive's directory.
    let mut bomb = workbook(&[("FAQ", faq)]);
    let size = bomb.windows(4).position(|mark| mark == b"PK\x01\x02").unwrap() + 24;
    bomb[size..size + 4].copy_from_slice(&(1_u32 << 30).to_le_bytes());
    let files: &[(&[u8], &str)] = &[
        (b"", ""),
        (b"q;a\nWhy?;Well, now, because.", ""),
        (b"question,answer\r\nWhy?,Because.\r\n\r\nHow?,\r\n", ""),
        (b"question,answer\nWhy?,Well, because.", ""),
        (b"question,answer\nWhy?,\"Because.\nHow?,So.", ""),
        (b"question,answer\nWhy?,\"Because.\nHow?,\"So, so.\"\nWho?,Me.", ""),
        (b"question,answer,saved_at,expires\nWhy?,Yes,2999-01-01,9999-12-31", ""),
        (b"question,answer,answer\nWhy?,Yes,No", ""),
        (b"Title,Body,Description\nWhy?,Yes,No", ""),
        (b"question,answer\nWhy?,Yes", "--column author=Owner"),
        (b"question,answer\nCaf\xc3\xa9?,Yes\nWhy\xff?,Yes", "--encoding utf-8"),
        (b"question,answer,expires\nWhy?,Because.,01/02/2027", ""),
        (b"question,answer,expires\nWhy?,Because.,15/06/2027", "--date-order month-first"),
        (b"question,answer,expires\nWhy?,Because.,31.02.2027", ""),
        (b"{\"question\": \"Why?\", \"answer\": \"So.\"}\n{\"question\": \"Why?\"}", ""),
        (b"{\"question\": \"Why?\", \"answer\": \"So.\"}\n{\"question\": ", ""),
        (&workbook(&[("FAQ", faq)]), ""),
        (&workbook(&[("FAQ", faq)]), "--sheet IT"),
        (&workbook(&[("IT", faq), ("HR", faq)]), ""),
        (&bomb, ""),
        (b"\xd0\xcf\x11\xe0", ""),
    ];
    let errors: Vec<_> =
        files.iter().map(|(bytes, flags)| pairs(bytes, flags).unwrap_err()).collect();
    insta::assert_snapshot!(errors.join("\n"));
}
