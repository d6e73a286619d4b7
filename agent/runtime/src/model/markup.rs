//! Takes out of a reply's text what was not written for people. A server without a reasoning parser
//! leaves the model's reasoning in the text, and one without a tool parser leaves its calls there.

use std::ops::Range;

use serde_json::Value;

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
    /// Whether reasoning was closed but never opened, so the server's template must open it.
    pub began_in_reasoning: bool,
    /// Whether the model wrote a tool call as text. `text` is then what came before it.
    pub has_call: bool,
}

/// Strips reasoning and calls from the text. `tools` names the tools that the model was offered.
pub(super) fn visible(text: &str, tools: &[String]) -> Visible {
    let mut visible = Visible::default();
    // Where the text that is being kept starts. Inside reasoning there is none.
    let mut kept_from = Some(0);
    let mut examples = examples(text, tools).peekable();
    for (at, _) in text.match_indices(['<', '[', '◁']) {
        while examples.next_if(|example| example.end <= at).is_some() {}
        if examples.peek().is_some_and(|example| example.contains(&at)) {
            continue;
        }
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
    if is_json_call(&visible.text, tools) {
        (visible.text, visible.has_call) = (String::new(), true);
    }
    visible.text = visible.text.trim().to_owned();
    visible
}

impl Visible {
    fn keep(&mut self, text: &str) {
        if !self.has_call {
            self.text.push_str(text);
        }
    }
}

/// The code blocks whose tags are only an example. Left out are those that open the reply, those that
/// name a tool on offer, and those in which reasoning only begins or only ends.
fn examples<'a>(text: &'a str, tools: &'a [String]) -> impl Iterator<Item = Range<usize>> + 'a {
    let mut fences = text.match_indices("```").map(|(at, _)| at);
    std::iter::from_fn(move || Some(fences.next()?..fences.next()?)).filter(move |block| {
        let (is_first, block) = (text[..block.start].trim_start().is_empty(), &text[block.clone()]);
        let lower = block.to_ascii_lowercase();
        let is_paired = |&(open, close): &(&str, &str)| {
            lower.matches(open).count() == lower.matches(close).count()
                && lower.find(open) <= lower.find(close)
        };
        !is_first
            && REASONING.iter().all(is_paired)
            && !tools.iter().any(|tool| block.contains(tool))
    })
}

/// A tag between single backticks is being talked about.
fn is_quoted(before: &str, after: &str) -> bool {
    before.ends_with('`')
        && !before.ends_with("``")
        && after.trim_start_matches('>').starts_with('`')
}

/// Some models write a call as plain JSON, with no tag around it. JSON in a code block or beside
/// other words is meant to be read.
fn is_json_call(text: &str, tools: &[String]) -> bool {
    let written: Result<Vec<Value>, _> =
        serde_json::Deserializer::from_str(text).into_iter().collect();
    let is_call = |written: &Value| {
        let call = written.get("function").unwrap_or(written);
        tools.iter().any(|tool| call["name"] == **tool)
            && ["arguments", "parameters"].iter().any(|name| call.get(name).is_some())
    };
    let holds_call =
        |own: &Value| is_call(own) || own.as_array().into_iter().flatten().any(is_call);
    written.is_ok_and(|all| all.iter().any(holds_call))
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
            "A stray ``` and 20%</think>I can offer 10%.<think>another ```",
            "<think>```<think>a</think>``` 20%</think>I can offer 10%.",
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
            r#"{"name": "refund", "arguments": {}} {"name": "refund", "arguments": {}}"#,
            r#"[{"function": {"name": "refund", "arguments": "{}"}}]"#,
        ] {
            assert_eq!(read(text), (String::new(), true), "{text}");
        }
        assert_eq!(read("One moment. <tool_call>{"), ("One moment.".to_owned(), true));
    }

    #[test]
    fn a_call_to_a_tool_on_offer_is_no_example_even_in_a_code_block() {
        let (shown, has_call) =
            read("Wait.\n```xml\n<tool_call>{\"name\": \"refund\"}</tool_call>\n```");
        assert!(has_call && !shown.contains("refund"));
    }

    #[test]
    fn reasoning_in_a_code_block_that_opens_the_reply_is_no_example() {
        assert!(!read("```\n<think>20%</think>\n```\nI can offer 10%.").0.contains("20%"));
    }

    #[test]
    fn text_that_only_mentions_tags_or_is_other_json_stays() {
        for text in [
            "Use `<think>`, `</think>` or `<tool_call>`. If a < b, see [1] and <b>é</b>.",
            r#"{"name": "Uma", "arguments": 3}"#,
            r#"{"name": "refund", "price": 3}"#,
            r#"{"name": "refund", "arguments": {}} is what such a request looks like."#,
            "```json\n{\"name\": \"refund\", \"arguments\": {\"order\": 7}}\n```",
            "Like this:\n```xml\n<reasoning>Why</reasoning>\n<tool_call>weather</tool_call>\n```\nSee?",
        ] {
            assert_eq!(read(text), (text.to_owned(), false));
        }
    }
}
