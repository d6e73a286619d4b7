//! Spans as the body of an OTLP/HTTP request in JSON, by OpenTelemetry's conventions for generative AI.

use handraise_core::output::{ModelUsage, Operation, Span};
use handraise_core::rules::Rules;
use serde_json::{Value, json};

const INTERNAL: u8 = 1;
const CLIENT: u8 = 3;
const STATUS_ERROR: u8 = 2;

pub(super) fn body(rules: &Rules, spans: Vec<Span>) -> Value {
    let resource = json!({ "attributes": attributes(json!({ "service.name": "handraise" })) });
    let scope = json!({ "name": "handraise", "version": env!("CARGO_PKG_VERSION") });
    let spans: Vec<_> = spans.into_iter().map(|own| span(rules, own)).collect();
    json!({ "resourceSpans": [{ "resource": resource, "scopeSpans": [{ "scope": scope, "spans": spans }] }] })
}

fn span(rules: &Rules, Span { trace, id, conversation, time, operation }: Span) -> Value {
    let parent = if matches!(operation, Operation::Agent) { "" } else { &trace[..16] };
    let (name, kind, mut own) = describe(rules, operation);
    own["gen_ai.conversation.id"] = conversation.into();
    let status =
        if own["error.type"].is_null() { json!({}) } else { json!({ "code": STATUS_ERROR }) };
    json!({
        "traceId": trace,
        "spanId": id,
        "parentSpanId": parent,
        "name": name,
        "kind": kind,
        "startTimeUnixNano": time.start.as_nanosecond().to_string(),
        "endTimeUnixNano": time.end.as_nanosecond().to_string(),
        "attributes": attributes(own),
        "status": status,
    })
}

/// A span's name, kind and attributes.
fn describe(rules: &Rules, operation: Operation) -> (String, u8, Value) {
    match operation {
        Operation::Agent => {
            let own = json!({
                "gen_ai.operation.name": "invoke_agent",
                "gen_ai.provider.name": "openai",
                "gen_ai.agent.id": rules.jid,
                "gen_ai.agent.name": rules.name,
            });
            (format!("invoke_agent {}", rules.name), INTERNAL, own)
        }
        Operation::Model { usage, input, output } => {
            let parts = |text| json!([{ "type": "text", "content": text }]);
            let input =
                input.map(|text| json!([{ "role": "user", "parts": parts(text) }]).to_string());
            let output = output.map(|text| {
                json!([{ "role": "assistant", "parts": parts(text), "finish_reason": "stop" }])
                    .to_string()
            });
            let mut own = json!({
                "gen_ai.operation.name": "chat",
                "gen_ai.provider.name": "openai",
                "gen_ai.input.messages": input,
                "gen_ai.output.messages": output,
            });
            let Some(ModelUsage { model, input_tokens, output_tokens }) = usage else {
                own["error.type"] = "no_reply".into();
                return ("chat".to_owned(), CLIENT, own);
            };
            own["gen_ai.request.model"] = model.as_str().into();
            own["gen_ai.usage.input_tokens"] = input_tokens.into();
            own["gen_ai.usage.output_tokens"] = output_tokens.into();
            (format!("chat {model}"), CLIENT, own)
        }
        Operation::Tool { name, call, has_failed, arguments, result } => {
            let own = json!({
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": name,
                "gen_ai.tool.call.id": call,
                "gen_ai.tool.call.arguments": arguments,
                "gen_ai.tool.call.result": result,
                "error.type": has_failed.then_some("tool_failed"),
            });
            (format!("execute_tool {name}"), INTERNAL, own)
        }
        Operation::Wait { code, team, outcome } => {
            let own = json!({ "handraise.query.code": code, "handraise.query.team": team, "handraise.query.outcome": outcome });
            (format!("wait_for_person {team}"), INTERNAL, own)
        }
    }
}

/// A null is left out.
fn attributes(object: Value) -> Vec<Value> {
    let attribute = |(key, value): (&String, &Value)| match value {
        Value::String(text) => Some(json!({ "key": key, "value": { "stringValue": text } })),
        Value::Number(number) => {
            Some(json!({ "key": key, "value": { "intValue": number.to_string() } }))
        }
        _ => None,
    };
    object.as_object().into_iter().flatten().filter_map(attribute).collect()
}
