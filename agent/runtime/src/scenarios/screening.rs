//! What comes of a text that a screen has caught. The screens themselves are tested end to end.

use handraise_core::model::transcript::Turn;
use handraise_core::rules::screen::{Catch, Side};

use super::story::*;

#[test]
fn the_user_is_told_that_an_approved_tool_ran_although_the_reply_about_it_is_blocked() {
    let mut desk = Story::guarded(Team::user(), |_| ());
    desk.deploys(UMA, "prod");
    desk.wait(minutes(1));
    desk.writes(UMA, "yes");
    desk.tool_returns("Deployed.");
    desk.reads(UMA);
    let catch = Some(Catch { screen: "all".to_owned(), side: Side::Reply, has_failed: false });
    desk.model_ends(UMA, Some(Turn { text: "Done!".to_owned(), catch, ..Turn::default() }));
    let told = desk.reads(UMA).concat();
    assert!(told.contains("can't give you") && told.contains("deploy"), "{told}");
    assert!(!told.contains("Done!"), "{told}");
}
