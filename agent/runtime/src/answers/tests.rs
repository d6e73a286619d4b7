use handraise_protocol::saved::Wording;
use handraise_search::PAGE;
use handraise_store::{Location, OpenMode, Store};

use super::*;

const FAQ: Source = Source { name: "faq.csv", retires_missing: false };

fn rows(numbers: std::ops::Range<usize>) -> Vec<Import> {
    let row = |number| {
        let wording = Wording {
            question: format!("Where is room {number}?"),
            answer: format!("On floor {number}."),
            expires: None,
        };
        Import { wording, author: None, saved_at: None }
    };
    numbers.map(row).collect()
}

fn with_answers(count: usize) -> (tempfile::TempDir, Location, TeamAnswers) {
    let folder = tempfile::tempdir().unwrap();
    let location = Location::Sqlite(folder.path().join("store.db"));
    let mut answers = TeamAnswers::open(&location, "tech").unwrap();
    assert_eq!(answers.import(FAQ, rows(0..count)).unwrap().added, count);
    (folder, location, answers)
}

#[tokio::test]
async fn listing_searching_and_importing_what_is_known_need_no_lock() {
    let (_folder, location, mut answers) = with_answers(3);
    let mut agent = Store::open(&location, OpenMode::Run).unwrap();
    let _holds_the_lock = agent.begin_for_teams().unwrap();
    assert_eq!(answers.all().unwrap().len(), 3);
    let question = answers.prepare("room 2").await;
    assert_eq!(answers.search(&question, 1).unwrap()[0].saved.question, "Where is room 2?");
    assert_eq!(answers.import(FAQ, rows(0..3)).unwrap().known, 3);
    answers.reuse(Timestamp::UNIX_EPOCH).unwrap();
}

#[test]
fn an_agents_index_takes_in_a_large_import_a_page_at_a_time_and_keeps_it_over_a_reload() {
    let (_folder, location, _) = with_answers(2 * PAGE + 1);
    let mut store = Store::open(&location, OpenMode::Run).unwrap();
    let mut index = AnswerIndex::new(["tech"], None);
    for (count, is_behind) in [(PAGE, true), (2 * PAGE, true), (2 * PAGE + 1, false)] {
        index.follow(&store.begin_for_teams().unwrap());
        assert_eq!((index.newest_first("tech").len(), index.is_behind()), (count, is_behind));
    }
    let last = format!("Where is room {}?", 2 * PAGE);
    let hit = index.search("tech", &SearchText::new(&last, None), None, 1)[0];
    assert!((hit.similarity - 1.0).abs() < 0.02, "{}", hit.similarity);

    let mut reloaded = AnswerIndex::new(["tech"], None);
    reloaded.inherit(index);
    assert_eq!(reloaded.newest_first("tech").len(), 2 * PAGE + 1);
    let mut with_new_team = AnswerIndex::new(["tech", "sales"], None);
    with_new_team.inherit(reloaded);
    with_new_team.follow(&store.begin_for_teams().unwrap());
    assert!(with_new_team.is_behind());
    assert_eq!(with_new_team.newest_first("tech").len(), 2 * PAGE + 1);
}

#[test]
fn two_imports_at_once_add_each_row_once() {
    let (_folder, location, mut answers) = with_answers(1);
    let import = || {
        TeamAnswers::open(&location, "tech").unwrap().import(FAQ, rows(0..3 * PAGE)).unwrap().added
    };
    let added = std::thread::scope(|scope| {
        [scope.spawn(import), scope.spawn(import)].map(|own| own.join().unwrap())
    });
    assert_eq!((added[0] + added[1], answers.all().unwrap().len()), (3 * PAGE - 1, 3 * PAGE));
}

#[test]
fn a_saved_answer_that_does_not_parse_is_skipped_and_can_be_retired() {
    let (_folder, location, mut answers) = with_answers(4);
    let ids: Vec<_> = answers.all().unwrap().iter().map(|saved| saved.id).collect();
    let mut store = Store::open(&location, OpenMode::Run).unwrap();
    for (Code(id), damage) in
        ids.iter().zip(["record = '{'", "record = CAST(x'ff' AS TEXT)", "id = -1"])
    {
        store.texts(&format!("UPDATE answers SET {damage} WHERE id = {id}"));
    }
    let (mut index, transaction) =
        (AnswerIndex::new(["tech"], None), store.begin_for_teams().unwrap());
    index.follow(&transaction);
    transaction.commit().unwrap();
    assert_eq!(index.newest_first("tech"), [ids[3]]);
    assert_eq!(answers.all().unwrap().len(), 1);
    assert_eq!([(); 2].map(|()| answers.retire(ids[0], false).unwrap()), [Some(0), None]);
}

fn import(answers: &mut TeamAnswers, source: Source, rows: &[(&str, &str)]) -> Imported {
    let row = |&(question, answer): &(&str, &str)| Import {
        wording: Wording { question: question.into(), answer: answer.into(), expires: None },
        author: None,
        saved_at: None,
    };
    answers.import(source, rows.iter().map(row).collect()).unwrap()
}

fn questions(answers: &mut TeamAnswers) -> Vec<String> {
    let mut all: Vec<_> = answers.all().unwrap().into_iter().map(|saved| saved.question).collect();
    all.sort();
    all
}

async fn search(answers: &mut TeamAnswers, question: &str) -> Vec<Found> {
    let question = answers.prepare(question).await;
    answers.search(&question, 5).unwrap()
}

#[tokio::test]
async fn an_answer_is_found_once_and_by_what_its_phrasings_say_together() {
    let (_folder, _, mut answers) = with_answers(0);
    let asked = "I forgot my login again today, so can you reset the password for me?";
    import(&mut answers, FAQ, &[("Reset a password", "Use the portal."), ("Lunch?", "At noon.")]);
    assert!(!search(&mut answers, asked).await[0].offered);
    import(&mut answers, FAQ, &[("Forgot the login", "Use  the\nportal.")]);
    let found = search(&mut answers, asked).await;
    assert_eq!(found.iter().filter(|found| found.saved.answer.contains("portal")).count(), 1);
    assert!(found[0].offered && found[0].phrasings == 2, "{}", found[0].similarity);
    let exact = search(&mut answers, "Forgot the login").await.remove(0);
    assert!(exact.saved.question == "Forgot the login" && exact.similarity > 0.99);
}

#[tokio::test]
async fn nothing_is_offered_for_a_question_that_is_as_close_to_several_answers() {
    let (_folder, _, mut answers) = with_answers(0);
    for thing in ["card", "loan", "plan"] {
        let phrasings = ["How do I", "Can I", "I want to", "Help me", "Please", "Where do I"]
            .map(|start| format!("{start} cancel my monthly {thing}"));
        import(&mut answers, FAQ, &phrasings.each_ref().map(|own| (own.as_str(), thing)));
    }
    let unsaved = search(&mut answers, "How do I cancel my monthly gym").await;
    assert!(unsaved[0].similarity > 0.55 && unsaved.iter().all(|found| !found.offered));
    let saved = search(&mut answers, "how can I cancel my loan").await;
    assert!(saved[0].offered && saved[0].saved.answer == "loan");
}

#[test]
fn an_id_retires_its_own_phrasing_or_the_whole_answer() {
    let (_folder, _, mut answers) = with_answers(0);
    import(&mut answers, FAQ, &[("A?", "Yes."), ("B?", "Yes."), ("C?", "Yes."), ("D?", "No.")]);
    let ids: Vec<_> = answers.all().unwrap().iter().map(|saved| saved.id).collect();
    assert_eq!(answers.retire(ids[0], false).unwrap(), Some(2));
    assert_eq!(questions(&mut answers), ["B?", "C?", "D?"]);
    assert_eq!(answers.retire(ids[2], true).unwrap(), Some(0));
    assert_eq!(questions(&mut answers), ["D?"]);
}

#[test]
fn an_import_can_retire_what_its_source_brought_and_no_longer_has() {
    let (_folder, location, mut answers) = with_answers(0);
    let (all, syncing) =
        ([("A?", "1"), ("B?", "2"), ("C?", "3")], Source { retires_missing: true, ..FAQ });
    import(&mut answers, FAQ, &all);
    // The first release noted no source. Importing the file again does.
    Store::open(&location, OpenMode::Run).unwrap().texts("UPDATE answers SET source = NULL");
    import(&mut answers, FAQ, &all);
    import(&mut answers, Source { name: "other.csv", ..FAQ }, &[("B?", "2"), ("D?", "4")]);

    let fewer = [("A?", "1"), ("C?", "Changed")];
    assert_eq!(import(&mut answers, FAQ, &fewer[..1]).retired, None);
    let Imported { added, updated, known, retired } = import(&mut answers, syncing, &fewer);
    assert_eq!((added, updated, known, retired), (0, 1, 1, Some(1)));
    assert_eq!(questions(&mut answers), ["A?", "C?", "D?"]);
    assert_eq!(import(&mut answers, syncing, &all).added, 1);
    assert_eq!(questions(&mut answers), ["A?", "B?", "C?", "D?"]);
}
