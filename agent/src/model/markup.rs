//! Takes out of a reply's text what was not written for people. A server without a reasoning parser
//! leaves the model's reasoning in the text, and one without a tool parser leaves its calls there.

use serde_json::Value;

use super::reply;
use crate::transcript::Call;

/// How models open and close their reasoning, in lower case.
const REASONING: [(&str, &str); 12] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("<mm:think>", "</mm:think>"),
    ("[think]", "[/think]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|start_thinking|>", "<|end_thinking|>"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
];

/// How models begin a tool call, in lower case.
const CALLS: [&str; 13] = [
    "<tool_call",
    "</tool_call",
    "<|tool_call",
    "<｜tool▁call",
    "<｜dsml｜",
    "<minimax:tool_call",
    "<seed:tool_call",
    "<function=",
    "<function_call",
    "<|python_tag|>",
    "<|channel|>commentary to=",
    "[tool_calls]",
    "[tool_request]",
];

#[derive(Debug, Default)]
pub(super) struct Visible {
    pub text: String,
    /// Reasoning ended that the text never opened, so the server's template opens it for the model.
    pub began_in_reasoning: bool,
    /// The model wrote a call as text. `text` is what came before it.
    pub has_call: bool,
    /// The text from that call on.
    rest: String,
}

/// `tools` are the names of the tools that the model was offered.
pub(super) fn visible(text: &str, tools: &[String]) -> Visible {
    let mut visible = Visible::default();
    // Where the text that is being kept starts. Inside reasoning there is none.
    let mut kept_from = Some(0);
    for (at, _) in text.match_indices(['<', '[', '◁']) {
        let rest = &text[at..];
        let is_here = |tag: &str| {
            rest.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag))
                && !is_quoted(&text[..at], &rest[tag.len()..])
        };
        if let Some((_, close)) = REASONING.iter().find(|(_, close)| is_here(close)) {
            if kept_from.is_some() {
                visible = Visible { began_in_reasoning: true, ..Visible::default() };
            }
            kept_from = Some(at + close.len());
        } else if let Some(from) = kept_from.filter(|from| *from <= at) {
            if REASONING.iter().any(|(open, _)| is_here(open)) {
                visible.keep(&text[from..at]);
                kept_from = None;
            } else if CALLS.iter().any(|tag| is_here(tag)) {
                visible.keep(&text[from..at]);
                (visible.has_call, kept_from) = (true, Some(at));
            }
        }
    }
    visible.keep(kept_from.map_or("", |from| &text[from..]));
    // Some models write a call as plain JSON, with no tag around it.
    if !visible.has_call && json_calls(&visible.text, tools).is_some() {
        (visible.rest, visible.has_call) = (std::mem::take(&mut visible.text), true);
    }
    visible.text = visible.text.trim().to_owned();
    visible
}

impl Visible {
    /// The calls that were written as text, if all are JSON and name one of these tools.
    pub fn calls(&self, tools: &[String]) -> Option<Vec<Call>> {
        let blocks = self.rest.split("<tool_call>").filter(|block| !block.trim().is_empty());
        let calls: Option<Vec<_>> = blocks.map(|block| json_calls(block, tools)).collect();
        Some(calls?.concat()).filter(|calls| !calls.is_empty())
    }

    fn keep(&mut self, text: &str) {
        if self.has_call { &mut self.rest } else { &mut self.text }.push_str(text);
    }
}

/// A tag between single backticks is being talked about.
fn is_quoted(before: &str, after: &str) -> bool {
    before.ends_with('`')
        && !before.ends_with("``")
        && after.trim_start_matches('>').starts_with('`')
}

/// The call or list of calls that a text starts with, perhaps in a code block.
fn json_calls(text: &str, tools: &[String]) -> Option<Vec<Call>> {
    let json = text.trim_start().trim_start_matches('`').trim_start_matches("json").trim_start();
    if !json.starts_with(['{', '[']) {
        return None;
    }
    let written = serde_json::Deserializer::from_str(json).into_iter::<Value>().next()?.ok()?;
    let call = |written: &Value| {
        let call = written.get("function").unwrap_or(written);
        Some(Call {
            name: tools.iter().find(|tool| call["name"] == **tool)?.clone(),
            arguments: reply::arguments(call.get("arguments").unwrap_or(&call["parameters"])),
            ..Call::default()
        })
    };
    let all = written.as_array().map_or(std::slice::from_ref(&written), Vec::as_slice);
    all.iter().map(call).collect::<Option<Vec<_>>>().filter(|calls| !calls.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> (String, bool) {
        let visible = visible(text, &["refund".to_owned()]);
        (visible.text, visible.has_call)
    }

    #[test]
    fn reasoning_is_taken_out_however_it_is_marked() {
        for text in [
            "<think>our floor is 20%</think>I can offer 10%.",
            "our floor is 20%\n</think>\n\nI can offer 10%.",
            "I can <THINKING>20%</THINKING>offer <think>20%</think>10%.",
            "<think>I end with </think> and keep 20% secret</think>I can offer 10%.",
            "I can offer 10%. <think>though our floor is",
            "[THINK]20%[/THINK]I can offer 10%.",
            "◁think▷20%◁/think▷I can offer 10%.",
            "<|channel|>analysis<|message|>20%<|end|><|start|>assistant<|channel|>final<|message|>I can offer 10%.",
            "Should I write <tool_call>? No.</think>I can offer 10%.",
            "<think>Should I write <tool_call>? No.</think>I can offer 10%.",
        ] {
            assert_eq!(read(text), ("I can offer 10%.".to_owned(), false), "{text}");
        }
    }

    #[test]
    fn a_call_written_as_text_is_noticed_and_never_kept() {
        for text in [
            r#"<tool_call>{"name": "refund", "arguments": {}}</tool_call> Done!"#,
            "<think>hm</think><function=refund><parameter=order>7",
            r#"[TOOL_CALLS]refund[ARGS]{}"#,
            r#"{"name": "refund", "parameters": {"order": 7}}"#,
            "```json\n[{\"name\": \"refund\", \"arguments\": {}}]\n```",
        ] {
            assert_eq!(read(text), (String::new(), true), "{text}");
        }
        assert_eq!(read("One moment. <tool_call>{"), ("One moment.".to_owned(), true));
    }

    #[test]
    fn calls_are_read_from_text_only_if_all_are_whole_and_name_a_tool() {
        let tools = ["refund".to_owned()];
        let calls = |text: &str| visible(text, &tools).calls(&tools);
        let call = r#"<tool_call> {"name": "refund", "arguments": {"order": 7}} </tool_call>"#;
        let both = calls(&format!("One moment. {call}\n{call}")).unwrap();
        assert_eq!((both.len(), both[1].arguments.as_str()), (2, r#"{"order":7}"#));
        for text in
            [&call[..40], &call.replace("refund", "other"), &format!("<think>{call}</think>")]
        {
            assert_eq!(calls(text), None, "{text}");
        }
    }

    #[test]
    fn text_that_only_mentions_tags_or_is_other_json_stays() {
        for text in [
            "Use `<think>`, `</think>` or `<tool_call>`. If a < b, see [1] and <b>é</b>.",
            r#"{"name": "Uma", "arguments": 3}"#,
        ] {
            assert_eq!(read(text), (text.to_owned(), false));
        }
    }
}
