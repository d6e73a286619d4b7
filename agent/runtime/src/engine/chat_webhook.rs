//! An event as a line for the incoming webhooks of Slack and Mattermost.

use handraise_core::{output::WebhookEvent, rules::Rules, text::excerpt};
use handraise_protocol::card::Urgency;
use serde_json::{Value, json};

pub(super) fn body(
    rules: &Rules,
    WebhookEvent { step, urgency, team, question, .. }: &WebhookEvent,
) -> Value {
    let urgent = if *urgency == Urgency::High { "Urgent: " } else { "" };
    let who = step.who.as_ref().map(|who| format!(" ({})", who.as_str())).unwrap_or_default();
    let what = step.kind.as_str().replace('_', " ");
    let head = disarmed(&format!("{urgent}Query {} for the {team} team: {what}{who}", step.query));
    let link = rules.console_link(step.query).map(|link| format!("\n{link}")).unwrap_or_default();
    json!({ "text": format!("{head}\n> {}{link}", disarmed(&excerpt(question))), "unfurl_links": false })
}

/// Slack reads mentions and links between `<` and `>`. Mattermost reads `@channel` and `[text](url)`,
/// which a space of no width breaks up.
fn disarmed(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    escaped.replace('@', "@\u{200b}").replace("](", "]\u{200b}(")
}
