use handraise_core::image::Image;
use handraise_core::model::context::ModelContext;
use handraise_core::model::transcript::{Call, ContentPart, Entry, MessageContent, Turn};
use handraise_core::model::vision::{ContextImage, Sight};
use handraise_protocol::image::MediaType;
use serde_json::{Value, json};

use super::*;
use crate::TokenLimit;

/// Two messages, a call with private fields that is still waiting, and another message.
fn conversation(author: Option<String>) -> ModelContext {
    let field = |name: &str, value: &str| [(name.to_owned(), value.into())].into_iter().collect();
    let (id, name, arguments) = ("a12345678".into(), "ask".into(), "{}".into());
    let calls = vec![Call { id, name, arguments, extra: field("extra_content", "signed") }];
    let turn = Turn { calls, author, extra: field("reasoning_content", "hmm"), ..Turn::default() };
    let user = |text: &str| Entry::User(text.into());
    let entries = vec![user("One"), user("Two"), Entry::Model(turn), user("Three")];
    ModelContext { entries, bytes: 48_000, ..ModelContext::of("") }
}

fn own_conversation(settings: &ModelSettings) -> ModelContext {
    conversation(Some(Dialect::default().author(settings)))
}

/// Plays a call against a server's rule. Gives the accepted request, what was learned, and the
/// number of refusals.
fn call(
    settings: &ModelSettings,
    context: &ModelContext,
    rule: impl Fn(&str) -> Option<&'static str>,
) -> (Option<Value>, Dialect, usize) {
    let prompt = Prompt { system: "", context, tools: None, may_be_shortened: true };
    let mut attempt = Attempt::new(settings, prompt, Dialect::default()).unwrap();
    while let Some(reason) = rule(attempt.body.get()) {
        if !attempt.repair(&Refusal::new(StatusCode::BAD_REQUEST, None, reason.as_bytes())) {
            return (None, Dialect::default(), attempt.refused.len());
        }
    }
    (serde_json::from_str(attempt.body.get()).ok(), attempt.learned(), attempt.refused.len())
}

#[test]
fn private_fields_go_back_only_to_the_model_that_wrote_them() {
    let (own, other) = (ModelSettings::new("own"), ModelSettings::new("other"));
    let elsewhere = ModelSettings { base_url: "https://example.org".to_owned(), ..own.clone() };
    let sent = |settings, context| call(settings, &context, |_| None).0.unwrap().to_string();
    let to_own = sent(&own, own_conversation(&own));
    assert!(to_own.contains("hmm") && to_own.contains("signed"));
    // A turn that an earlier version stored does not say who wrote it.
    for request in [
        sent(&other, own_conversation(&own)),
        sent(&elsewhere, own_conversation(&own)),
        sent(&own, conversation(None)),
    ] {
        assert!(!request.contains("hmm") && !request.contains("signed"), "{request}");
    }
}

#[test]
fn a_user_message_never_follows_a_tool_result() {
    let request = call(&ModelSettings::new("m"), &conversation(None), |_| None).0.unwrap();
    let roles: Vec<_> =
        request["messages"].as_array().unwrap().iter().map(|m| &m["role"]).collect();
    assert_eq!(roles, ["user", "user", "assistant", "tool", "assistant", "user"]);
    // A model may copy the inserted message as its reply, so it must not claim that anything was done.
    assert_eq!(request["messages"][4]["content"], "Is there anything else you would like to know?");
}

#[test]
fn a_demand_is_met_and_remembered_even_if_the_server_does_not_say_what_it_is() {
    let settings = ModelSettings::new("m");
    let rules: [fn(&str) -> bool; 4] = [
        |body| !body.contains("reasoning_content"),
        |body| body.matches("reasoning_content").count() == 2,
        |body| body.contains(r"One\n\nTwo"),
        |body| body.contains("skip_thought_signature_validator"),
    ];
    let contexts = [true, true, true, false]
        .map(|is_own| if is_own { own_conversation(&settings) } else { conversation(None) });
    for (accepts, context) in rules.iter().zip(&contexts) {
        let (_, learned, refusals) =
            call(&settings, context, |body| (!accepts(body)).then_some("No"));
        let prompt = Prompt { system: "", context, tools: None, may_be_shortened: true };
        assert!(refusals > 0 && accepts(learned.body(&settings, prompt).unwrap().get()));
    }
}

#[test]
fn several_demands_that_the_server_names_cost_one_request_each() {
    let settings = ModelSettings {
        temperature: Some(0.2),
        token_limit: Some(TokenLimit::MaxTokens(9)),
        ..ModelSettings::new("m")
    };
    let (request, _, refusals) = call(&settings, &conversation(None), |body| match body {
        _ if body.contains("max_tokens") => Some("Unsupported parameter: 'max_tokens'"),
        _ if body.contains("temperature") => Some("`temperature` is deprecated for this model."),
        _ => None,
    });
    assert_eq!((&request.unwrap()["max_completion_tokens"], refusals), (&json!(9), 2));
}

#[test]
fn a_stale_signature_is_left_out_of_that_conversation_only() {
    let settings = ModelSettings::new("m");
    let (request, learned, _) = call(&settings, &own_conversation(&settings), |body| {
        body.contains("signed").then_some("Corrupted thought signature.")
    });
    assert!(request.is_some() && !learned.omits_private_fields);
}

#[test]
fn a_conversation_that_is_too_long_keeps_its_summary_and_its_newest_messages() {
    let said = (0..100)
        .map(|count| Entry::User(format!("Message {count} {}", "x".repeat(200)).as_str().into()));
    let entries = [Entry::summary("Order 1182".to_owned())].into_iter().chain(said).collect();
    let context = ModelContext { entries, bytes: 48_000, ..ModelContext::of("") };
    for reason in ["Over the maximum context length", "No"] {
        let (request, learned, _) =
            call(&ModelSettings::new("m"), &context, |body| (body.len() > 4_000).then_some(reason));
        let request = request.unwrap().to_string();
        assert!(request.contains("Order 1182") && request.contains("Message 99"), "{request}");
        assert_eq!(learned.window_bytes, None, "other conversations would be shortened too");
    }
}

#[test]
fn a_request_that_no_repair_would_change_is_sent_once() {
    let settings = ModelSettings { api: Some(Api::Chat), ..ModelSettings::new("m") };
    for reason in ["No", "Use /v1/responses", "Over the maximum context length"] {
        assert_eq!(call(&settings, &ModelContext::of("Hello"), |_| Some(reason)).2, 1);
    }
}

#[test]
fn the_configs_fields_take_the_form_of_the_responses_api_and_extra_ones_are_merged_in() {
    let extra = json!({ "reasoning": { "summary": "auto" }, "store": true });
    let settings = ModelSettings {
        reasoning_effort: Some("low".to_owned()),
        extra_body: extra.as_object().unwrap().clone(),
        ..ModelSettings::new("m")
    };
    let (request, learned, _) = call(&settings, &ModelContext::of("Hello"), |body| {
        body.contains("messages").then_some("This model is only supported in v1/responses.")
    });
    let request = request.unwrap();
    assert_eq!(request["reasoning"], json!({ "effort": "low", "summary": "auto" }));
    assert_eq!((&request["store"], learned.api), (&json!(true), Api::Responses));
}

/// Two messages, with images whose base64 is `b2xk` and then `bmV3`.
fn with_images() -> (ModelSettings, ModelContext) {
    let entry = |id| Entry::User(MessageContent(vec![ContentPart::Image { id, link: None }]));
    let image = |id, bytes: &[u8]| {
        let image = Image { media_type: MediaType::Png, bytes: bytes.into() };
        ContextImage { id, sight: Sight::Shown(image) }
    };
    let (entries, images) = (vec![entry(1), entry(2)], vec![image(2, b"new"), image(1, b"old")]);
    let settings = ModelSettings { takes_images: true, ..ModelSettings::new("m") };
    (settings, ModelContext { entries, images, bytes: 48_000, ..ModelContext::of("") })
}

#[test]
fn an_image_takes_the_form_of_each_api_and_is_text_for_a_model_that_takes_none() {
    let (settings, context) = with_images();
    let sent = |settings: &ModelSettings, api| {
        let prompt = Prompt { system: "", context: &context, tools: None, may_be_shortened: true };
        let body = Dialect { api, ..Dialect::default() }.body(settings, prompt).unwrap();
        serde_json::from_str::<Value>(body.get()).unwrap()
    };
    let url = "data:image/png;base64,bmV3";
    assert_eq!(
        sent(&settings, Api::Chat)["messages"][1]["content"],
        json!([{ "type": "text", "text": "[An image, which the console shows]" }, { "type": "image_url", "image_url": { "url": url } }])
    );
    assert_eq!(
        sent(&settings, Api::Responses)["input"][1],
        json!({ "type": "message", "role": "user", "content": [
            { "type": "input_text", "text": "[An image, which the console shows]" },
            { "type": "input_image", "image_url": url, "detail": "auto" },
        ]})
    );
    assert_eq!(
        sent(&ModelSettings::new("fallback"), Api::Chat)["messages"][1]["content"],
        "[An image, which the console shows]\n[You cannot see this attachment. Only people can.]"
    );
}

#[test]
fn refused_images_are_left_out_of_that_request_only_and_the_newest_goes_last() {
    let (settings, context) = with_images();
    for reason in ["You uploaded an unsupported image.", "No"] {
        for (refused, keeps_newest) in [("b2xk", true), ("image_url", false)] {
            let (request, learned, _) =
                call(&settings, &context, |body| body.contains(refused).then_some(reason));
            assert_eq!(request.unwrap().to_string().contains("bmV3"), keeps_newest);
            assert_eq!(learned, Dialect::default());
        }
    }
}
