//! Images that users send: what the model and consoles get of them, and when they are erased. The
//! test plays the upload host.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use handraise_core::conversation::conversations::Task;
use handraise_core::desk::event::Event;
use handraise_core::image::Image;
use handraise_protocol::card::Verb;
use handraise_protocol::console::{Detail, Request};
use handraise_protocol::image::{ImagePiece, LineImage, MediaType};

use super::story::*;

const LINK: &str = "https://upload.example.org/1f/screen.png";

fn desk_with(change: impl FnOnce(&mut Story)) -> Story {
    Story::with(|desk| {
        (desk.rules.fetches_images, desk.rules.model_takes_images) = (true, true);
        change(desk);
    })
}

fn sends_link(desk: &mut Story, user: &str) {
    desk.writes_with(user, LINK, &format!("<x xmlns='jabber:x:oob'><url>{LINK}</url></x>"));
}

/// The only fetch that is under way ends. Returns the image's id.
fn fetch_ends(desk: &mut Story, result: Result<&[u8], &str>) -> u64 {
    let is_fetch = |(_, task): &mut (_, Task)| matches!(task, Task::FetchImage { .. });
    let fetches: Vec<_> = desk.tasks.extract_if(.., is_fetch).collect();
    let Ok([(conversation, Task::FetchImage { image, .. })]) = <[_; 1]>::try_from(fetches) else {
        panic!("there is not exactly one fetch")
    };
    let result = result
        .map(|bytes| Image { media_type: MediaType::Png, bytes: bytes.into() })
        .map_err(str::to_owned);
    desk.step(vec![Event::ImageFetched { conversation, image, result }.into()]);
    image
}

fn sends_image(desk: &mut Story, bytes: &[u8]) -> u64 {
    sends_link(desk, UMA);
    fetch_ends(desk, Ok(bytes))
}

/// The images in the model call under way.
fn model_gets(desk: &Story) -> Vec<Vec<u8>> {
    let messages = desk.transcript(UMA).expect("the model was not called");
    let urls = messages.iter().filter_map(|own| own["content"][1]["image_url"]["url"].as_str());
    urls.map(|url| STANDARD.decode(&url["data:image/png;base64,".len()..]).unwrap()).collect()
}

fn console_lists(desk: &mut Story, who: &str, code: Code) -> Vec<LineImage> {
    let detail: Detail = desk.requests(who, Request::Detail { code }).unwrap();
    detail.lines.into_iter().flatten().filter_map(|line| line.image).collect()
}

fn console_gets(desk: &mut Story, who: &str, code: Code, id: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        let request = Request::Image { code, id, offset: bytes.len(), length: usize::MAX };
        let piece: ImagePiece = desk.requests(who, request).ok()?;
        if piece.base64.is_empty() {
            return Some(bytes);
        }
        bytes.extend(STANDARD.decode(piece.base64).unwrap());
    }
}

fn stored(desk: &Story) -> usize {
    desk.store.texts("SELECT peer FROM images").len()
}

#[test]
fn with_no_host_listed_nothing_is_fetched_or_waited_for() {
    let mut desk = desk_with(|desk| desk.rules.fetches_images = false);
    sends_link(&mut desk, UMA);
    assert!(desk.tasks.is_empty() && desk.is_thinking(UMA));
}

#[test]
fn the_models_turn_waits_for_the_image_across_a_restart_and_nobody_elses_does() {
    let mut desk = desk_with(|_| ());
    sends_link(&mut desk, UMA);
    desk.writes(UMA, "What does this mean?");
    desk.writes(VIC, "Hello");
    assert!(!desk.is_thinking(UMA) && desk.is_thinking(VIC));
    desk.now += minutes(5);
    desk.restart();
    assert!(!desk.is_thinking(UMA));
    fetch_ends(&mut desk, Ok(b"error"));
    assert_eq!(model_gets(&desk), [b"error"]);
    desk.restart();
    assert_eq!(model_gets(&desk), [b"error"]);
    assert!(desk.tasks.is_empty() && desk.reads(UMA).is_empty());
}

#[test]
fn a_slow_image_is_left_to_the_next_turn() {
    let mut desk = desk_with(|_| ());
    sends_link(&mut desk, UMA);
    desk.wait(seconds(10));
    assert_says(&desk.model_sees(UMA, "user")[0], "because it has not been fetched yet");
    desk.model_says(UMA, "I can't see it yet.");
    fetch_ends(&mut desk, Ok(b"late"));
    assert!(!desk.is_thinking(UMA));
    desk.writes(UMA, "And now?");
    assert_eq!(model_gets(&desk), [b"late"]);
}

#[test]
fn a_refused_image_stays_a_link_and_the_model_and_the_expert_are_told_why() {
    let mut desk = desk_with(|_| ());
    sends_link(&mut desk, UMA);
    fetch_ends(&mut desk, Err("it is over 5 MiB"));
    desk.assert_told(UMA, "I couldn't open that file");
    assert_eq!(
        desk.model_sees(UMA, "user"),
        [format!("[Attachment] {LINK}\n[This attachment is not shown, because it is over 5 MiB.]")]
    );
    let query = desk.asks(UMA, "tech", "What is this?");
    desk.assert_told(ANA, LINK);
    let reason = "it is over 5 MiB".to_owned();
    assert_eq!(console_lists(&mut desk, ANA, query), [LineImage::Refused { reason }]);
}

#[test]
fn a_model_that_takes_no_images_does_not_wait_and_the_user_is_told() {
    let mut desk = desk_with(|desk| desk.rules.model_takes_images = false);
    sends_link(&mut desk, UMA);
    assert_says(&desk.model_sees(UMA, "user")[0], "You cannot see this attachment");
    fetch_ends(&mut desk, Ok(b"error"));
    desk.assert_told(UMA, "I can't see images myself");
}

#[test]
fn images_are_fetched_one_at_a_time_twenty_are_kept_and_the_model_gets_three() {
    let mut desk = desk_with(|_| ());
    (0..3).for_each(|_| sends_link(&mut desk, UMA));
    let first = fetch_ends(&mut desk, Ok(&[0]));
    (1..3).for_each(|number| _ = fetch_ends(&mut desk, Ok(&[number])));
    (3..22).for_each(|number| _ = sends_image(&mut desk, &[number]));
    assert_eq!(model_gets(&desk), [[19], [20], [21]]);
    assert_says(&desk.model_sees(UMA, "user")[18], "only the latest images are");
    let query = desk.asks(UMA, "tech", "What are these?");
    assert_eq!((stored(&desk), console_gets(&mut desk, ANA, query, first)), (20, None));
}

#[test]
fn an_image_counts_against_the_context() {
    let mut desk = desk_with(|desk| desk.window = Some(15_000));
    (0..4).for_each(|_| _ = desk.writes(UMA, &"x".repeat(3_000)));
    assert_eq!(desk.model_sees(UMA, "user").len(), 4);
    sends_image(&mut desk, b"old");
    sends_image(&mut desk, b"new");
    assert_eq!(model_gets(&desk), [b"new"]);
    let texts = desk.model_sees(UMA, "user");
    assert_eq!(texts.iter().filter(|text| text.starts_with('x')).count(), 3);
}

#[test]
fn with_no_model_a_console_gets_a_large_image_whole_in_pieces_that_fit_a_stanza() {
    let mut desk = desk_with(|desk| {
        (desk.window, desk.rules.model_takes_images) = (None, false);
        desk.rules.teams.truncate(1);
    });
    sends_link(&mut desk, UMA);
    assert!(!desk.last(UMA).agent.unwrap().pending.unwrap().working);
    let query = desk.open(UMA)[0];
    assert_eq!(console_lists(&mut desk, ANA, query), [LineImage::Awaited]);
    desk.restart();
    let bytes: Vec<_> = (0..300_000_u32).map(|at| (at % 251) as u8).collect();
    let id = fetch_ends(&mut desk, Ok(&bytes));
    let kept = LineImage::Kept { id, media_type: MediaType::Png, size: bytes.len() };
    assert_eq!(console_lists(&mut desk, ANA, query), [kept]);
    assert!(console_gets(&mut desk, ANA, query, id) == Some(bytes));
}

#[test]
fn only_those_who_may_see_its_line_get_an_image() {
    let mut desk = desk_with(|desk| desk.rules.teams[1].sees_conversation = false);
    let before = sends_image(&mut desk, b"before");
    let (tech, sales) = (desk.asks(UMA, "tech", "Why?"), desk.asks(UMA, "sales", "Refund?"));
    let anothers = desk.asks(VIC, "tech", "Is it down?");
    assert!(console_gets(&mut desk, ANA, tech, before).is_some());
    for (who, query) in [(VIC, tech), (SAM, tech), (SAM, sales), (ANA, anothers)] {
        assert_eq!(console_gets(&mut desk, who, query, before), None, "{who}");
    }

    desk.answers(ANA, tech, "Restart it.");
    assert_eq!(desk.acts(SAM, sales, Verb::TakeOver, ""), Ok(true));
    let during = sends_image(&mut desk, b"during");
    assert_eq!(console_gets(&mut desk, SAM, sales, during).unwrap(), b"during");
    assert_eq!(console_gets(&mut desk, SAM, sales, before), None);
    assert_eq!(console_gets(&mut desk, ANA, tech, during), None);

    desk.rules.teams[0].members.remove(0);
    desk.reload();
    assert_eq!(console_gets(&mut desk, ANA, tech, before), None);
}

#[test]
fn an_image_that_answers_an_experts_question_is_shown_to_them() {
    let mut desk = desk_with(|_| ());
    let query = desk.asks(UMA, "tech", "Why does it fail?");
    assert_eq!(desk.acts(ANA, query, Verb::FollowUp, "Can you send a screenshot?"), Ok(true));
    let id = sends_image(&mut desk, b"error");
    assert_eq!(desk.open(UMA), [query]);
    assert_eq!(console_gets(&mut desk, ANA, query, id).unwrap(), b"error");
}

#[test]
fn forgetting_erases_images_even_one_whose_fetch_ends_afterwards() {
    let mut desk = desk_with(|_| ());
    sends_image(&mut desk, b"kept");
    sends_link(&mut desk, UMA);
    desk.writes(UMA, "/forget");
    desk.writes(UMA, "A new start");
    fetch_ends(&mut desk, Ok(b"late"));
    assert_eq!((stored(&desk), model_gets(&desk).len()), (0, 0));
}

#[test]
fn an_image_goes_with_its_message_once_that_has_been_kept_long_enough() {
    let mut desk = desk_with(|desk| desk.rules.keep_for = Some(Duration::from_secs(86_400)));
    for bytes in [b"old", b"new"] {
        sends_image(&mut desk, bytes);
        desk.model_says(UMA, "I see.");
        desk.wait(minutes(13 * 60));
    }
    desk.writes(UMA, "And?");
    assert_eq!((stored(&desk), model_gets(&desk)), (1, vec![b"new".to_vec()]));
}
