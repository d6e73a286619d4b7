use super::*;

fn put(index: &mut PassageIndex, file: &str, text: &str, embedding: Option<&[f32]>) {
    let document = Arc::new(DocumentId { file: file.to_owned(), digest: Vec::new() });
    index.remove(file);
    index.add(&document, &PassageWords::new(&[text]));
    embedding.into_iter().for_each(|own| index.set_embedding(&document, 0, Embedding::new(own)));
}

fn library(texts: &[(&str, &str)]) -> PassageIndex {
    let mut index = PassageIndex::default();
    texts.iter().for_each(|(file, text)| put(&mut index, file, text, None));
    index
}

#[track_caller]
fn assert_offers(index: &PassageIndex, cases: &[(&str, Option<&str>)]) {
    for (question, file) in cases {
        let best = index.search(question, None, 1).pop();
        let score = best.as_ref().map(|hit| hit.score);
        let offered = best.filter(|hit| hit.score >= PassageIndex::MIN_SCORE);
        let offered = offered.as_ref().map(|hit| hit.document.file.as_str());
        assert_eq!(offered, *file, "{question} scores {score:?}");
    }
}

#[test]
fn a_small_library_offers_what_fits_and_nothing_for_what_it_lacks() {
    let index = library(&[
        ("leave", "Vacation. Everyone has 28 days of paid vacation a year. Ask two weeks ahead."),
        ("vpn", "VPN. To reset your VPN password, open the portal and choose Reset."),
        ("refunds", "Refunds. Customers can return goods within 30 days for a full refund."),
        ("office", "Opening hours. The office is open from 8 to 18 on working days."),
    ]);
    assert_offers(
        &index,
        &[
            ("How many vacation days do I get?", Some("leave")),
            ("I forgot my VPN password, what now?", Some("vpn")),
            ("What is your refund policy?", Some("refunds")),
            ("Can I bring my dog to the office?", None),
            ("What is the capital of France?", None),
            ("Thank you!", None),
            ("", None),
        ],
    );
}

#[test]
fn german_compounds_endings_and_umlauts_match() {
    let index = library(&[
        ("urlaub", "Urlaub. Alle haben 30 Tage Urlaub im Jahr."),
        (
            "reise",
            "Reisekostenabrechnung. Die Reisekostenabrechnung geht mit allen Belegen an uns.",
        ),
        ("kündigung", "Kündigungsfristen. Die Kündigungsfristen betragen drei Monate."),
        ("drucker", "Drucker. Ein Antrag auf einen eigenen Drucker geht an die IT."),
    ]);
    assert_offers(
        &index,
        &[
            ("Wie viele Urlaubstage habe ich?", Some("urlaub")),
            ("Was ist mit Reisekosten?", Some("reise")),
            ("Welche Kuendigungsfrist habe ich?", Some("kündigung")),
            ("Was ist mit Anträgen auf Drucker?", Some("drucker")),
            ("Darf ich meinen Hund mitbringen?", None),
        ],
    );
}

#[test]
fn scripts_without_spaces_match() {
    let index = library(&[
        ("zh-leave", "年假。员工每年有十五天带薪年假。"),
        ("zh-vpn", "重置密码。请在门户网站上重置VPN密码。"),
        ("ja", "経費精算。経費精算は月末までに領収書を提出してください。"),
        ("th", "การลาป่วย พนักงานลาป่วยได้สามสิบวันต่อปี"),
    ]);
    assert_offers(
        &index,
        &[
            ("我有多少天年假？", Some("zh-leave")),
            ("怎么重置密码", Some("zh-vpn")),
            ("経費精算の締め切りはいつですか", Some("ja")),
            ("ลาป่วยได้กี่วัน", Some("th")),
            ("今天下雨吗", None),
        ],
    );
}

#[test]
fn an_embedding_finds_a_passage_that_shares_no_word() {
    let mut index = PassageIndex::default();
    put(&mut index, "near", "annual leave", Some(&[1.0, 0.2]));
    put(&mut index, "far", "printer toner", Some(&[0.0, 1.0]));
    let hits = index.search("holiday", Some(&Embedding::new(&[1.0, 0.0])), 5);
    assert_eq!(hits[0].document.file, "near");
    assert!(hits[0].score >= PassageIndex::MIN_SCORE && hits.len() == 1);
}

#[test]
fn a_file_that_changes_often_is_found_as_it_is_now_and_takes_no_more_room() {
    let mut index = library(&[("other", "Printers are on the second floor.")]);
    for version in 0..100 {
        put(&mut index, "code", &format!("The door code is c{version}."), None);
    }
    assert_offers(&index, &[("c99", Some("code")), ("c98", None), ("printer", Some("other"))]);
    assert_eq!((index.passages(), index.slots.len()), (2, 2));
}
