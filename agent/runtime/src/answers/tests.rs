use handraise_protocol::saved::Wording;
use handraise_search::PAGE;
use handraise_store::{Location, OpenMode, Store};

use super::*;

fn rows(numbers: std::ops::Range<usize>) -> Vec<Import> {
    let row = |number| {
        let wording = Wording {
            question: format!("Where is room {number}?"),
            answer: "Upstairs.".to_owned(),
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
    assert_eq!(answers.import(rows(0..count)).unwrap().added, count);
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
    assert_eq!(answers.import(rows(0..3)).unwrap().known, 3);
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
    let import =
        || TeamAnswers::open(&location, "tech").unwrap().import(rows(0..3 * PAGE)).unwrap().added;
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
    assert!(answers.retire(ids[0]).unwrap() && !answers.retire(ids[0]).unwrap());
}
