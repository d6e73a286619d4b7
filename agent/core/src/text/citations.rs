//! The marks with which a model cites passages: `[3]`, `[3, 4]`, `[3-5]`, `[^3]` or `【3】`.

/// A list of numbers in brackets is no longer than this.
const LONGEST_MARK: usize = 32;
/// A number this far past the last passage's is a year, a port or the like, and no citation.
const INVENTED: u32 = 20;

/// Gives each citation the number that `new_number` returns, and removes one for which it returns
/// none. `last` is the highest number that a passage has had. Code is left alone, and so is what could
/// as well be an index or the number of a list's item.
pub fn renumber(text: &str, last: u32, mut new_number: impl FnMut(u32) -> Option<usize>) -> String {
    let (mut done, mut rest, highest) = (String::new(), text, last.saturating_add(INVENTED));
    while let Some(at) = rest.find(['`', '[', '【']) {
        done.push_str(&rest[..at]);
        rest = &rest[at..];
        let Some((numbers, after)) = mark(rest, highest).filter(|_| !ends_in_identifier(&done))
        else {
            let kept;
            (kept, rest) = rest.split_at(rest.ceil_char_boundary(code_length(rest).max(1)));
            done.push_str(kept);
            continue;
        };
        let mut known: Vec<_> = numbers.into_iter().filter_map(&mut new_number).collect();
        known.dedup();
        let before = done.chars().next_back();
        if !known.is_empty() {
            done.extend(known.iter().map(|number| format!("[{number}]")));
        } else if before.is_none_or(|c| c == '\n' || c.is_ascii_alphanumeric()) {
            done.push_str(&rest[..rest.len() - after.len()]);
        } else if mark(after, highest).is_none() {
            done.truncate(done.trim_end_matches(' ').len());
        }
        rest = after;
    }
    done + rest
}

/// The length of the code that a text starts with. A backtick that nothing closes starts none.
fn code_length(text: &str) -> usize {
    let (ticks, after) = text.split_at(text.len() - text.trim_start_matches('`').len());
    let within = if ticks.len() < 3 { after.lines().next().unwrap_or_default() } else { after };
    match within.find(ticks) {
        _ if ticks.is_empty() => 0,
        Some(end) => end + 2 * ticks.len(),
        None if ticks.len() < 3 => ticks.len(),
        None => text.len(),
    }
}

/// Whether the last word is one such as `sys.argv`, `row_ids` or `$args`.
fn ends_in_identifier(text: &str) -> bool {
    let word = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    word.len() < text.len() && word.ends_with(['.', '_', '$'])
}

/// The numbers in the mark that a text starts with, and the text after it.
fn mark(text: &str, highest: u32) -> Option<(Vec<u32>, &str)> {
    let inside = text.strip_prefix(['[', '【'])?;
    let end = inside[..inside.floor_char_boundary(LONGEST_MARK)].find([']', '】'])?;
    let number = |text: &str| text.trim().parse().ok().filter(|own| (1..=highest).contains(own));
    let mut numbers = Vec::new();
    for item in inside[..end].trim_start_matches('^').split([',', ';']) {
        let (first, last) = item.split_once(['-', '–']).unwrap_or((item, item));
        let range = number(first)?..=number(last)?;
        numbers.extend((!range.is_empty()).then_some(range)?);
    }
    Some((numbers, &inside[inside.ceil_char_boundary(end + 1)..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_citations_are_renumbered_others_go_and_code_stays() {
        for (written, sent) in [
            ("It is 30 days [7].", "It is 30 days [1]."),
            ("Days[7], weeks [^8], years【7】 [8, 9,7]", "Days[1], weeks [2], years[1] [2][1]"),
            ("Both [7-9], or [8; 7].", "Both [1][2], or [2][1]."),
            ("It is 90 days [9]. Or more [9][7].", "It is 90 days. Or more [1]."),
            (
                "Run `echo $a [7]` [8]\n```\nx = [9]\n```",
                "Run `echo $a [7]` [2]\n```\nx = [9]\n```",
            ),
            ("A [8]. Press ` for B [7].\nOr ` [8]", "A [2]. Press ` for B [1].\nOr ` [2]"),
        ] {
            let known = |number| [7, 8].contains(&number).then(|| number as usize - 6);
            assert_eq!(renumber(written, 8, known), sent);
        }
    }

    #[test]
    fn numbers_in_brackets_that_cite_nothing_stay_as_they_are() {
        let text = "rows[0], sys.argv[2], $args[1], ports [80, 443], Smith [2024], [x], [] and [é";
        assert_eq!(renumber(text, 5, |_| Some(9)), text);
        assert_eq!(renumber("[9] Last", 5, |_| None), "[9] Last");
    }
}
