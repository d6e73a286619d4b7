//! Turns a model's Markdown into the styling that chat clients show (XEP-0393). Only the marks are
//! changed, so text that is no Markdown comes through as it is.

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};

pub fn from_markdown(text: &str) -> String {
    let options = Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES;
    let mut edits = Vec::new();
    for (event, range) in Parser::new_ext(text, options).into_offset_iter() {
        let Event::Start(tag) = event else { continue };
        let written = text[range.clone()].trim_end();
        let (start, end) = (range.start, range.start + written.len());
        // In `2*3*4` they are no marks.
        let beside = [text[..start].chars().next_back(), text[end..].chars().next()];
        let is_in_word = beside.into_iter().flatten().any(|c| c.is_ascii_alphanumeric());
        let mut remark = |length: usize, mark: &str| {
            edits
                .extend([start..start + length, end - length..end].map(|at| (at, mark.to_owned())));
        };
        match tag {
            _ if is_in_word => {}
            // `__init__` is more often a name than bold.
            Tag::Strong if written.starts_with('*') && !written[2..].starts_with(['/', '.']) => {
                remark(2, "*")
            }
            Tag::Emphasis if is_prose(written.trim_matches('*')) => remark(1, "_"),
            Tag::Strikethrough if written.starts_with("~~") => remark(2, "~"),
            // `# run this` is more often a comment.
            Tag::Heading { .. }
                if written.starts_with('#')
                    && written
                        .trim_start_matches(['#', ' '])
                        .starts_with(|c: char| !c.is_lowercase()) =>
            {
                let title = written.trim_start_matches('#').trim().replace("**", "");
                edits.push((start..end, format!("*{title}*")));
            }
            Tag::Table(_) => {
                edits.push((start..end, format!("```\n{}\n```", written.replace("**", ""))))
            }
            Tag::Link { link_type: LinkType::Inline, dest_url, .. }
            | Tag::Image { link_type: LinkType::Inline, dest_url, .. }
                if dest_url.contains(':') && written.matches("](").count() == 1 =>
            {
                let label = written.rsplit_once("](").unwrap_or_default().0;
                let label = label.trim_start_matches(['!', '[']).replace("**", "");
                let is_bare = label.is_empty() || label == *dest_url;
                edits.push((
                    start..end,
                    if is_bare { dest_url.to_string() } else { format!("{label} <{dest_url}>") },
                ));
            }
            _ => {}
        }
    }
    edits.sort_by_key(|(range, _)| range.start);
    let (mut styled, mut done) = (String::new(), 0);
    for (range, with) in edits {
        // What lies inside a part that was replaced whole has gone with it.
        if let Some(kept) = text.get(done..range.start) {
            styled.extend([kept, &with]);
            done = range.end;
        }
    }
    styled + &text[done..]
}

/// Not what stands between the stars of `count(*), max(*)` or `a/*/b c/*/d`.
fn is_prose(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric)
        && text.ends_with(|c: char| c.is_alphanumeric() || ".!?".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_become_those_of_chat_clients() {
        for (markdown, styled) in [
            ("**Yes**, *soon*, ~~today~~, ***now***.", "*Yes*, _soon_, ~today~, _*now*_."),
            ("## The **plan** for C#\n\n- **One**\n2. Two", "*The plan for C#*\n\n- *One*\n2. Two"),
            (
                "See [the *FAQ*](https://example.org/a_b) or [https://a.example](https://a.example).",
                "See the *FAQ* <https://example.org/a_b> or https://a.example.",
            ),
            (
                "| a | b |\n| - | - |\n| **1** | é |\n\nDone",
                "```\n| a | b |\n| - | - |\n| 1 | é |\n```\n\nDone",
            ),
        ] {
            assert_eq!(from_markdown(markdown), styled);
        }
    }

    #[test]
    fn code_and_what_only_looks_like_markdown_stay_as_they_are() {
        let text = "2*3*4 is a_b_c in __init__, <b>x</b> &amp; rows[0](1)\n# note\n#\nls *.txt *.log a/*/b c/*/d count(*), max(*)\n#1 `**a**`\n\n```sh\n# rm *.a *.b\n```\n> q";
        assert_eq!(from_markdown(text), text);
    }
}
