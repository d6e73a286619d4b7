//! Turns a model's Markdown into the styling that chat clients show (XEP-0393). Only the marks are
//! changed, so text that is no Markdown comes through as it is, and so does every address.

use std::{cell::LazyCell, ops::Range};

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};

pub fn from_markdown(text: &str) -> String {
    let options = Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES;
    let mut edits = Vec::new();
    let addresses = LazyCell::new(|| addresses(text));
    for (event, range) in Parser::new_ext(text, options).into_offset_iter() {
        let Event::Start(tag) = event else { continue };
        let written = text[range.clone()].trim_end();
        let (start, end) = (range.start, range.start + written.len());
        // In `2*3*4` the stars are not styling.
        let beside = [text[..start].chars().next_back(), text[end..].chars().next()];
        let is_in_word = beside.into_iter().flatten().any(|c| c.is_ascii_alphanumeric());
        let mut remark = |length: usize, mark: &str| {
            edits
                .extend([start..start + length, end - length..end].map(|at| (at, mark.to_owned())));
        };
        let is_in_address = |at: usize| is_within(&addresses, at);
        match tag {
            _ if is_in_word => {}
            Tag::Strong | Tag::Emphasis | Tag::Strikethrough
                if is_in_address(start) || is_in_address(end - 1) => {}
            // A client would take an underscore at the end of an address for part of it.
            Tag::Emphasis
                if is_in_address(start + written.trim_end_matches('*').len().max(1) - 1) => {}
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
                let title = without_bold(written.trim_start_matches('#').trim());
                let mark = if is_in_address(end - 1) { "" } else { "*" };
                edits.push((start..end, format!("{mark}{title}{mark}")));
            }
            Tag::Table(_) => {
                edits.push((start..end, format!("```\n{}\n```", without_bold(written))))
            }
            Tag::Link { link_type: LinkType::Inline, dest_url, .. }
            | Tag::Image { link_type: LinkType::Inline, dest_url, .. }
                if dest_url.contains(':') && written.matches("](").count() == 1 =>
            {
                let label = written.rsplit_once("](").unwrap_or_default().0;
                let label = without_bold(label.trim_start_matches(['!', '[']));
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

/// Where the web and mail addresses in a text are, in order.
fn addresses(text: &str) -> Vec<Range<usize>> {
    const MARKS: [char; 3] = ['*', '_', '~'];
    let (mut found, mut at) = (Vec::new(), 0);
    for piece in text.split_inclusive(|c: char| c.is_whitespace() || "<>\"|".contains(c)) {
        let word = piece.trim_end_matches(|c: char| c.is_whitespace() || "<>\"|".contains(c));
        let start = match word.find("://") {
            Some(colon) => {
                word[..colon].trim_end_matches(|c: char| c.is_ascii_alphanumeric()).len()
            }
            None => word.find(char::is_alphanumeric).unwrap_or(word.len()),
        };
        let whole = word[start..].trim_end_matches(|c| ")]'.,;:!?".contains(c));
        let bare = whole.trim_end_matches(|c| MARKS.contains(&c) || ")]'.,;:!?".contains(c));
        let (host, path) = bare.split_once(['/', '?']).unwrap_or((bare, ""));
        if bare.contains("://") || host.contains('.') && (host.contains('@') || !path.is_empty()) {
            // Styling marks at the end belong to the address, unless they close ones opened before
            // it.
            let is_own = whole.ends_with(|c| {
                MARKS.contains(&c) && bare.contains(c) && !word[..start].contains(c)
            });
            found.push(at + start..at + start + if is_own { whole.len() } else { bare.len() });
        }
        at += piece.len();
    }
    found
}

fn is_within(ranges: &[Range<usize>], at: usize) -> bool {
    let next = ranges.partition_point(|range| range.end <= at);
    ranges.get(next).is_some_and(|range| range.contains(&at))
}

fn without_bold(text: &str) -> String {
    let (addresses, mut plain, mut done) = (addresses(text), String::new(), 0);
    for (at, _) in text.match_indices("**").filter(|(at, _)| !is_within(&addresses, *at)) {
        plain.push_str(&text[done..at]);
        done = at + 2;
    }
    plain + &text[done..]
}

/// Whether the text is prose, unlike that between the stars of `count(*), max(*)` or `a/*/b c/*/d`.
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
    fn addresses_are_never_restyled() {
        for address in [
            "https://example.org/?x=*y*",
            "https://example.org/**a**/~~b~~/*c*.html",
            "www.example.org/?x=**y**",
            "example.org/(*y*)",
            "first.*last*@example.org",
        ] {
            for place in
                ["{}", "**See** {}.", "<{}>", "# See {}", "| a |\n| - |\n| {} |", "[a]({})"]
            {
                let styled = from_markdown(&place.replace("{}", address));
                assert!(styled.contains(address), "{styled}");
            }
        }
        assert_eq!(from_markdown("**https://example.org/a**"), "*https://example.org/a*");
        assert_eq!(from_markdown("*At https://example.org/a*"), "*At https://example.org/a*");
    }

    #[test]
    fn code_and_what_only_looks_like_markdown_stay_as_they_are() {
        let text = "2*3*4 is a_b_c in __init__, <b>x</b> &amp; rows[0](1)\n# note\n#\nls *.txt *.log a/*/b c/*/d count(*), max(*)\n#1 `**a**`\n\n```sh\n# rm *.a *.b\n```\n> q";
        assert_eq!(from_markdown(text), text);
    }
}
