//! An MCP result as the text that a model is given. It gets all that is text, and a note of the rest.

use base64::{Engine, engine::general_purpose::STANDARD};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

pub(super) fn text(result: &CallToolResult, max_bytes: usize) -> String {
    let mut parts: Vec<_> = result.content.iter().map(part).collect();
    if let Some(structured) = result.structured_content.as_ref().filter(|own| !is_in(own, &parts)) {
        let (json, used) =
            (structured.to_string(), parts.iter().map(|part| part.len() + 1).sum::<usize>());
        // Structured content often repeats the text, so it must not push out a text that fits.
        parts.push(match parts.is_empty() || used + json.len() <= max_bytes {
            true => json,
            false => left_out("structured content", json.len()),
        });
    }
    parts.join("\n")
}

fn part(block: &ContentBlock) -> String {
    match block {
        ContentBlock::Text(text) => text.text.clone(),
        ContentBlock::Resource(embedded) => resource(&embedded.resource),
        ContentBlock::ResourceLink(link) => {
            let about =
                link.description.as_ref().map(|text| format!(". {text}")).unwrap_or_default();
            format!("[Link to the resource {}: {}{about}]", link.name, link.uri)
        }
        ContentBlock::Image(image) => {
            left_out(&format!("an image ({})", image.mime_type), decoded_size(&image.data))
        }
        ContentBlock::Audio(audio) => {
            left_out(&format!("audio ({})", audio.mime_type), decoded_size(&audio.data))
        }
        _ => UNKNOWN.to_owned(),
    }
}

const UNKNOWN: &str = "[Left out: a part of an unknown kind]";

fn resource(contents: &ResourceContents) -> String {
    match contents {
        ResourceContents::TextResourceContents { uri, text, .. } => {
            format!("[Resource {uri}]\n{text}")
        }
        ResourceContents::BlobResourceContents { uri, mime_type, blob, .. } => {
            let kind = mime_type.as_deref().unwrap_or("binary");
            let is_text =
                kind.starts_with("text/") || kind.ends_with("json") || kind.ends_with("xml");
            match is_text.then(|| String::from_utf8(STANDARD.decode(blob).ok()?).ok()).flatten() {
                Some(text) => format!("[Resource {uri}]\n{text}"),
                None => left_out(&format!("the resource {uri} ({kind})"), decoded_size(blob)),
            }
        }
        _ => UNKNOWN.to_owned(),
    }
}

fn left_out(what: &str, bytes: usize) -> String {
    format!("[Left out: {what}, {bytes} bytes]")
}

fn decoded_size(base64: &str) -> usize {
    base64.trim_end_matches('=').len() * 3 / 4
}

/// Whether the parts say this already. MCP asks servers to repeat structured content as text, and
/// their libraries wrap a plain result in an object with one field.
fn is_in(value: &Value, parts: &[String]) -> bool {
    let parsed: Vec<Value> =
        parts.iter().filter_map(|part| serde_json::from_str(part).ok()).collect();
    let is_part = |value: &Value| {
        parsed.contains(value)
            || value.as_str().is_some_and(|text| parts.iter().any(|part| part == text))
    };
    let wrapped = value
        .as_object()
        .filter(|fields| fields.len() == 1)
        .and_then(|fields| fields.values().next());
    let are_parts = |items: &Vec<Value>| {
        let is_same = |(item, part): (&Value, &String)| {
            item.as_str() == Some(part.as_str())
                || serde_json::from_str::<Value>(part).is_ok_and(|own| own == *item)
        };
        !parts.is_empty() && items.len() == parts.len() && items.iter().zip(parts).all(is_same)
    };
    is_part(value)
        || wrapped.is_some_and(|inner| is_part(inner) || inner.as_array().is_some_and(are_parts))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(content: Value, structured: Value) -> String {
        let mut result: CallToolResult =
            serde_json::from_str(&json!({ "content": content }).to_string()).unwrap();
        result.structured_content = Some(structured).filter(|own| !own.is_null());
        text(&result, 100)
    }

    #[test]
    fn the_model_gets_all_that_is_text_and_is_told_of_the_rest() {
        let content = json!([
            { "type": "text", "text": "Found:" },
            { "type": "resource", "resource": { "uri": "file:///a.txt", "text": "Refunds take 5 days." } },
            { "type": "resource", "resource": { "uri": "file:///b.csv", "mimeType": "text/csv", "blob": "YSxi" } },
            { "type": "resource", "resource": { "uri": "file:///c.pdf", "mimeType": "application/pdf", "blob": "YSxi" } },
            { "type": "resource_link", "uri": "file:///d.txt", "name": "d", "description": "The rest" },
            { "type": "image", "mimeType": "image/png", "data": "AAAAAA==" },
            { "type": "audio", "mimeType": "audio/wav", "data": "AAAA" },
        ]);
        let expected = [
            "Found:",
            "[Resource file:///a.txt]\nRefunds take 5 days.",
            "[Resource file:///b.csv]\na,b",
            "[Left out: the resource file:///c.pdf (application/pdf), 3 bytes]",
            "[Link to the resource d: file:///d.txt. The rest]",
            "[Left out: an image (image/png), 4 bytes]",
            "[Left out: audio (audio/wav), 3 bytes]",
        ];
        assert_eq!(shown(content, Value::Null), expected.join("\n"));
    }

    #[test]
    fn structured_content_is_given_unless_the_text_says_the_same() {
        let with =
            |text: &str, structured| shown(json!([{ "type": "text", "text": text }]), structured);
        assert_eq!(with("One order", json!({ "id": 7 })), "One order\n{\"id\":7}");
        assert_eq!(with("{ \"id\": 7 }", json!({ "id": 7 })), "{ \"id\": 7 }");
        assert_eq!(with("Done", json!({ "result": "Done" })), "Done");
        assert_eq!(shown(json!([]), json!({ "rows": [] })), "{\"rows\":[]}");
        assert_eq!(
            with("Done", json!(["x".repeat(96)])),
            "Done\n[Left out: structured content, 100 bytes]"
        );
    }
}
