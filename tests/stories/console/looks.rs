//! Every state of the page, in both themes and at both widths: checked by axe-core, and
//! photographed if SCREENSHOTS names a folder.

use fantoccini::key::Key;
use serde_json::{Value, json};

use super::Desk;
use crate::harness::*;

const DEPLOY: &str = r#"description = "Deploy a release"
command = ["cat"]
approval = { by = "tech", quorum = 2, template = "Deploy {release} to {environment}?" }
[tools.deploy.parameters]
type = "object"
required = ["release", "environment"]
[tools.deploy.parameters.properties]
release = { type = "string" }
environment = { enum = ["staging", "prod"] }
replicas = { type = "integer", description = "How many to run." }
ticket = { type = "integer" }"#;

impl Desk {
    /// A user writes, and the model asks a team in its own words.
    async fn raises(&self, user: &mut Person, words: &str, team: &str, arguments: Value) {
        self.world.model.will_call(&[(&format!("ask_{team}_expert"), arguments)]);
        user.say(words).await;
        user.hears("I'm asking").await;
    }
}

fn two_teams(world: &mut World) {
    world.config = world.config.replace(r#"["sam@example.org"]"#, "['ana@example.org']");
    world.config =
        world.config.replace(r#"["ana@example.org"]"#, "['ana@example.org', 'sam@example.org']");
}

#[tokio::test]
async fn a_question_from_sign_in_to_take_over_and_history() {
    let mut desk = Desk::with(two_teams).await;
    let (mut vic, sam) = (desk.world.person("vic").await, desk.world.person("sam").await);
    desk.browser.try_password("ana", "wrong").await;
    desk.browser.shows("#sign-in-error", "The address or the password is wrong.").await;
    desk.browser.looks_right("sign-in").await;
    desk.browser.sign_in("ana").await;
    desk.browser.shows("#nothing", "All caught up").await;
    desk.browser.looks_right("empty").await;

    desk.world.model.will_say("I'm sorry to hear that. Which order is it?");
    vic.say("My router has never worked properly.").await;
    vic.hears("Which order").await;
    let question = json!({
        "question": "Can order 1182 be refunded after 45 days?",
        "context": "The policy allows 30 days. The device arrived faulty, and has a repair ticket from its first week.",
        "urgency": "high",
    });
    desk.raises(
        &mut vic,
        "Order 1182. I know it's been 45 days, but can I still get my money back?",
        "sales",
        question,
    )
    .await;
    desk.ask("sales: Does the Team plan include single sign-on?").await;
    desk.ask("sales: هل يمكنني تغيير عنوان الشحن بعد الدفع؟").await;
    let outage = desk.ask("tech: Is the VPN down for everyone?").await;
    let browser = &desk.browser;
    for (selector, part) in [
        ("#urgency", "High"),
        ("#state", " left"),
        ("#context", "30 days"),
        ("#words", "my money back"),
        ("#audience", "your name and your words"),
        ("#lines", "Which order is it?"),
        ("#timeline", "Asked you"),
        ("#tab-mine", "3"),
    ] {
        browser.shows(selector, part).await;
    }
    assert_eq!(browser.client.title().await.unwrap(), "(4) Handraise");
    browser.type_in("#answer", "Yes. The fault was reported in time, so refund it in full.").await;
    browser.looks_right("question").await;
    browser.click("#transfer").await;
    browser.looks_right("transfer").await;
    browser.click("#act-cancel").await;
    browser.click("#help").await;
    browser.looks_right("shortcuts").await;
    browser.press(&Key::Escape.to_string()).await;

    browser
        .run("answer.value = ''; answer.dispatchEvent(new Event('input', { bubbles: true }))")
        .await;
    browser.click("#take_over").await;
    browser.click("#act-submit").await;
    vic.hears("has joined").await;
    browser.shows("#answer-label", "Write to vic").await;
    browser
        .type_in(
            "#answer",
            &format!("Hello, I'm Ana. Would you like a refund or a new one?{}", Key::Enter),
        )
        .await;
    vic.hears("> Hello, I'm Ana.").await;
    vic.say("A refund, please.").await;
    browser.shows("#talk-place", "A refund, please.").await;
    browser.looks_right("take-over").await;
    let calls = desk.world.model.script().calls;
    browser.type_in("#answer", &format!("Done.{}", Key::Enter)).await;
    vic.hears("> Done.").await;
    browser.click("#hand_back").await;
    browser.shows("#act-hint", "This closes the question").await;
    browser.click("#act-submit").await;
    vic.hears("talking to the AI again").await;
    assert_eq!(desk.world.model.script().calls, calls);

    sam.say(&format!("{outage} on it")).await;
    browser.shows("#question", "single sign-on").await;
    browser.click("#tab-unclaimed").await;
    browser.shows("#rows", "Claimed by sam").await;
    browser.click("#rows button").await;
    browser.shows("#company", "sam has claimed this").await;
    browser.looks_right("claimed").await;
    sam.say(&format!("{outage} Yes, until noon.")).await;
    browser.shows("#state", "Answered by sam").await;
    browser.click("#tab-done").await;
    browser.shows("#rows", "Answered by you").await;
    browser.looks_right("done").await;
    browser.type_in("#search", "NOON").await;
    browser.stops_showing("#rows", "1182").await;
    browser.shows("#rows", "VPN").await;
    browser.run("location.hash = 'desk@example.org/00000000'").await;
    browser.shows("#nothing", "No such query").await;
    browser.looks_right("queue").await;
}

#[tokio::test]
async fn each_kind_of_decision_has_its_control() {
    let mut desk = Desk::with(|world| {
        two_teams(world);
        world.set("tools.deploy", DEPLOY);
        world.set("agents.desk", "tools = ['deploy']");
    })
    .await;
    let Desk { browser, uma, world, .. } = &mut desk;
    browser.sign_in("ana").await;
    let put = async |uma: &Person, arguments: Value| {
        world.model.will_call(&[("ask_sales_expert", arguments.clone())]);
        uma.say("Please see to it").await;
        browser.shows("#question", arguments["question"].as_str().unwrap()).await;
    };

    put(uma, json!({ "question": "Which region?", "options": ["Dublin", "Ohio"], "recommendation": "Dublin", "reason": "It is nearer." })).await;
    browser.shows("#recommendation", "The AI recommends: Dublin").await;
    assert_eq!(
        browser.run("return document.querySelectorAll('#options :checked').length").await,
        0
    );
    browser.press("2").await;
    browser.looks_right("selection").await;
    browser.click("#send").await;
    uma.hears("> Ohio").await;

    put(uma, json!({ "question": "Is this right?", "draft": "The shop opens at nine" })).await;
    browser
        .type_in("#answer", &format!("{}ten thirty.", Key::Backspace.to_string().repeat(4)))
        .await;
    browser.shows("#changes del", "nine").await;
    browser.shows("#changes ins", "ten thirty.").await;
    browser.looks_right("correction").await;
    browser.click("#send").await;
    uma.hears("> The shop opens at ten thirty.").await;

    put(uma, json!({ "question": "Any thoughts?", "draft": "Dear all", "wants": "feedback" }))
        .await;
    browser.shows("#draft", "Dear all").await;
    browser.answer("Too formal.").await;
    uma.hears("> Too formal.").await;
    browser.shows("#replies", "The agent got it").await;
    browser.looks_right("answered").await;

    let ticket = 9_007_199_254_740_993_u64;
    let call = json!({ "release": "v2.4.1", "environment": "prod", "ticket": ticket, "_reason": "The user wants the fix out today." });
    world.model.will_call(&[("deploy", call)]);
    let mut sam = world.person("sam").await;
    uma.say("Ship the latest release").await;
    sam.is_asked().await;
    sam.say("yes").await;
    browser.shows("#voters", "1 of 2 approvals: sam").await;
    browser.looks_right("approval").await;
    browser.click("#edit").await;
    browser.type_in("[data-argument=environment]", "staging").await;
    browser.type_in("[data-argument=replicas]", "three").await;
    browser.click("#send").await;
    browser.shows("#answer-error", "replicas takes a number").await;
    browser
        .type_in("[data-argument=replicas]", &format!("{}3", Key::Backspace.to_string().repeat(5)))
        .await;
    browser.shows("#changes", "environment: \"prod\" \"staging\"\nreplicas: 3").await;
    browser.looks_right("edit").await;
    browser.click("#send").await;
    let successor = sam.is_asked().await;
    sam.say(&format!("{successor} yes")).await;
    let ran =
        json!({ "release": "v2.4.1", "environment": "staging", "replicas": 3, "ticket": ticket });
    uma.hears(&format!("I hear: {ran}")).await;
}

#[tokio::test]
async fn a_huge_question_a_long_word_a_long_conversation_and_an_unknown_kind_leave_the_page_usable()
{
    let mut desk = Desk::with(|world| world.set("limits", "messages_per_minute = 1000")).await;
    for n in 0..100 {
        desk.uma.say(&format!("Message {n}")).await;
        desk.uma.hears(&format!("You said: Message {n}")).await;
    }
    desk.ask(&format!("tech: {} {}", "W".repeat(500), "Is it down? ".repeat(5_000))).await;
    let store = rusqlite::Connection::open(desk.world.path("handraise.db")).unwrap();
    assert_eq!(store.query_row("SELECT count(*) FROM entries", [], |row| row.get(0)), Ok(202));
    let browser = &desk.browser;
    browser.sign_in("ana").await;
    browser.shows("#lines", "Message 0").await;
    browser
        .module(
            "state",
            "for (const query of it.state.queries.values()) query.kind = 'poll'; it.changed()",
        )
        .await;
    browser.shows("#rows", "poll").await;
    browser.looks_right("huge").await;
    assert_eq!(
        browser.run("return answer.getBoundingClientRect().bottom < innerHeight").await,
        true
    );
    browser.answer("Yes.").await;
    desk.uma.hears("> Yes.").await;
}

/// Spreads the ended queries over the last week, with answers that took up to four minutes.
fn age_the_history(world: &World) {
    let store = rusqlite::Connection::open(world.path("handraise.db")).unwrap();
    store.execute_batch(
        "UPDATE history SET at = at + (15 + query * 37 % 70 * (1 + query % 5 / 4 * 2)) * 1000000 WHERE what = 'answered';
         UPDATE history SET what = 'timed_out', who = NULL WHERE what = 'answered' AND query % 17 = 0;
         UPDATE history SET at = at - query * query % 43 % 7 * 86400000000 WHERE query IN (SELECT id FROM queries WHERE wake_at IS NULL);
         UPDATE queries SET opened = (SELECT min(at) FROM history WHERE query = id);",
    ).unwrap();
}

#[tokio::test]
async fn a_lead_sees_the_figures_of_stats_reassigns_a_query_and_exports() {
    let mut desk = Desk::with(|world| {
        two_teams(world);
        world.set(
            "teams.tech",
            "leads = ['vic@example.org']\nstrategy = 'round_robin'\ntarget = '2m'",
        );
        world.set("limits", "messages_per_minute = 1000");
    })
    .await;
    let mut experts = [desk.world.person("ana").await, desk.world.person("sam").await];
    for n in 0..44 {
        desk.uma.say("/new").await;
        let code = desk.ask(&format!("tech: Question {n}?")).await;
        experts[n % 2].say(&format!("{code} Yes.")).await;
        desk.uma.hears("> Yes.").await;
    }
    desk.uma.say("/new").await;
    let claimed = desk.ask("tech: Is the VPN down for everyone?").await;
    experts[0].say(&format!("{claimed} on it")).await;
    experts[0].hears("You have claimed").await;
    age_the_history(&desk.world);
    let browser = &desk.browser;
    browser.sign_in("vic").await;
    browser.click("#view-lead").await;
    browser.shows("#board", "Claimed by ana").await;
    browser.shows("#experts", "sam@example.org").await;
    browser.looks_right("lead").await;

    let stats =
        desk.world.spawn(&["stats", "--team", "tech", "--last", "7d", "--json"]).exit().await.1;
    let stats: Value = serde_json::from_str(&stats).unwrap();
    let csv = export(browser).await;
    let mut rows = csv::Reader::from_reader(csv.as_bytes());
    let names = rows.headers().unwrap().clone();
    let expected =
        stats["teams"].as_array().unwrap().iter().chain(stats["experts"].as_array().unwrap());
    let rows: Vec<_> = rows.records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 3, "{csv}");
    for (row, expected) in rows.iter().zip(expected) {
        for (name, cell) in names.iter().zip(row).skip(2) {
            assert_eq!(cell.parse::<f64>().ok(), expected[name].as_f64(), "{name} in {csv}");
        }
    }

    browser.click("#board button").await;
    browser.type_in("#act-choice", "sam").await;
    browser.type_in("#act-text", "Ana is at lunch").await;
    browser.click("#act-submit").await;
    experts[1].hears("> Ana is at lunch").await;
    browser.shows("#board", "With sam").await;
}

#[tokio::test]
async fn a_lead_approves_a_draft_for_a_gap_and_updates_it_when_an_expert_overrules_it() {
    let mut desk = Desk::with(|world| world.set("teams.tech", "leads = ['vic@example.org']")).await;
    let mut ana = desk.world.person("ana").await;
    for (question, answer) in [
        ("How do I reset my VPN password?", "Open the portal and choose “Forgot password”."),
        ("Can you reset my VPN password?", "It's on the portal."),
        ("What discount can we give a school?", "/private Up to 20%."),
        ("How can I reset the VPN password?", "Open the portal and choose “Forgot password”."),
    ] {
        let code = desk.ask(&format!("tech: {question}")).await;
        ana.say(&format!("{code} {answer}")).await;
        desk.uma.hears("I hear").await;
    }
    let browser = &desk.browser;
    browser.sign_in("vic").await;
    browser.click("#view-lead").await;
    browser.shows("#gaps li", "3 interruptions").await;
    browser.run("document.querySelector('#gaps-section').scrollIntoView()").await;
    browser.looks_right("gaps").await;
    let stats = desk.world.spawn(&["stats", "--team", "tech"]).exit().await.1;
    assert!(stats.contains("interruptions: 3, queries: 3") && !stats.contains("20%."), "{stats}");
    browser.click("#gaps .approve").await;
    browser.stops_showing("#gaps", "VPN").await;
    browser.click("#gaps .edit").await;
    browser.type_in("#save-answer", "Schools get 10% off.").await;
    browser.click("#save-submit").await;
    browser.shows("#gaps-note", "None in this period").await;

    desk.uma.say("tech: I need to reset my VPN password").await;
    desk.uma.hears("vic@example.org of the tech team saved it").await;
    desk.uma.say("/human tech").await;
    let code = ana.hears("] tech: I need to reset").await.body[7..15].to_owned();
    ana.say(&format!("{code} The portal has closed. Call 4000.")).await;
    desk.uma.hears("Call 4000").await;
    browser.run("period.value = 30; period.onchange()").await;
    browser.shows("#reviews", "Saved answer, given to the user").await;
    browser.run("document.querySelector('#reviews-section').scrollIntoView()").await;
    browser.looks_right("review").await;
    browser.click("#reviews .offered button").await;
    browser.shows("#save-others", "Can you reset my VPN password?").await;
    browser.type_in("#save-answer", " If it is closed, call 4000.").await;
    browser.click("#save-submit").await;
    browser.stops_showing("#reviews", "Call 4000").await;
}

async fn export(browser: &Browser) -> String {
    let folder = tempfile::tempdir().unwrap();
    browser
        .devtools(
            "Browser.setDownloadBehavior",
            json!({ "behavior": "allow", "downloadPath": folder.path() }),
        )
        .await;
    browser.click("#export").await;
    until("the download", async || {
        std::fs::read_to_string(folder.path().join("tech-last-7-days.csv"))
            .ok()
            .filter(|csv| !csv.is_empty())
    })
    .await
}

#[tokio::test]
async fn an_expert_answers_an_outage_at_once_saves_it_and_later_inserts_edits_and_retires_it() {
    let mut desk = Desk::with(|world| world.set("teams.tech", "saved_answers = 'suggest'")).await;
    let mut others = [desk.world.person("vic").await, desk.world.person("sam").await];
    desk.ask("tech: Is the VPN down in Lisbon?").await;
    for (user, question) in
        others.iter_mut().zip(["Is the VPN down today?", "Why is the VPN down?"])
    {
        user.say(&format!("tech: {question}")).await;
        user.hears("I'm asking").await;
    }
    desk.ask("tech: Can I have a second monitor?").await;
    let browser = &desk.browser;
    browser.sign_in("ana").await;
    browser.shows("#similar-title", "these 2 similar queries").await;
    browser.press("Yes, until noon.").await;
    browser.chord(Key::Alt, 'a').await;
    browser.chord(Key::Alt, 'v').await;
    browser.shows("#send", "Send to 3").await;
    browser.looks_right("similar").await;
    browser.answer("").await;
    for user in others.iter_mut().chain([&mut desk.uma]) {
        user.hears("> Yes, until noon.").await;
    }
    browser.type_in("#save-question", &format!("{}?", Key::Backspace.to_string().repeat(11))).await;
    browser.looks_right("save").await;
    browser.click("#save-submit").await;
    browser.shows("#toast", "Saved.").await;
    browser.shows("#question", "second monitor").await;
    browser.answer("Yes.").await;

    others[0].say("tech: Is the VPN still down?").await;
    browser.shows("#suggestions", "Is the VPN down?").await;
    browser.chord(Key::Alt, 's').await;
    browser.shows("#answer", "Yes, until noon.").await;
    browser.shows("#reuse-label", "Add this question to the saved answer").await;
    browser.looks_right("suggestion").await;
    browser.click("#view-saved").await;
    browser.click("#shelf button").await;
    browser.type_in("#save-answer", " Mail is fine.").await;
    browser
        .type_in("#save-others", "Has the tunnel collapsed?\n\nI can't reach the intranet")
        .await;
    browser.looks_right("edit-saved").await;
    browser.click("#save-submit").await;
    browser.shows("#shelf", "Yes, until noon. Mail is fine.").await;
    browser.shows("#shelf summary", "2 other phrasings").await;
    browser.click("#shelf summary").await;
    browser.looks_right("saved").await;
    browser.click("#shelf button").await;
    browser.click("#retire").await;
    browser.click("#retire").await;
    browser.shows("#saved-note", "Nothing is saved yet").await;
}
