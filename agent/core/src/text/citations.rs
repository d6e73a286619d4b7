//! The marks with which a model cites passages: `[3]`, `[3, 4]`, `[^3]` or `【3】`.

/// A list of numbers in brackets is no longer than this.
const LONGEST_MARK: usize = 32;

/// Gives each citation the number that `new_number` returns, and removes one for which it returns
/// none. Code is left alone, and so is what could as well be an index or the number of a list's item.
pub fn renumber(text: &str, mut new_number: impl FnMut(u32) -> Option<usize>) -> String {
    let (mut done, mut is_code) = (String::new(), false);
    let mut rest = text;
    while let Some(at) = rest.find(['`', '[', '【']) {
        done.push_str(&rest[..at]);
        rest = &rest[at..];
        let Some((numbers, after)) = mark(rest).filter(|_| !is_code) else {
            let ticks = rest.len() - rest.trim_start_matches('`').len();
            is_code ^= ticks > 0;
            let kept;
            (kept, rest) = rest.split_at(rest.ceil_char_boundary(ticks.max(1)));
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
        } else if mark(after).is_none() {
            done.truncate(done.trim_end_matches(' ').len());
        }
        rest = after;
    }
    done + rest
}

/// The numbers in the mark that a text starts with, and the text after it.
fn mark(text: &str) -> Option<(Vec<u32>, &str)> {
    let inside = text.strip_prefix(['[', '【'])?;
    let end = inside[..inside.floor_char_boundary(LONGEST_MARK)].find([']', '】'])?;
    let numbers =
        inside[..end].trim_start_matches('^').split(',').map(|one| one.trim().parse().ok());
    Some((numbers.collect::<Option<_>>()?, &inside[inside.ceil_char_boundary(end + 1)..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_citations_are_renumbered_others_go_and_code_stays() {
        for (written, sent) in [
            ("It is 30 days [7].", "It is 30 days [1]."),
            ("Days[7], weeks [^8], years【7】 [8, 9,7]", "Days[1], weeks [2], years[1] [2][1]"),
            ("It is 90 days [9]. Or more [9][7].", "It is 90 days. Or more [1]."),
            (
                "Run `echo $a [7]` [8]\n```\nx = [9]\n```",
                "Run `echo $a [7]` [2]\n```\nx = [9]\n```",
            ),
            ("rows[0], [x], [] and [é\n[9] Last", "rows[0], [x], [] and [é\n[9] Last"),
        ] {
            let known = |number| [7, 8].contains(&number).then(|| number as usize - 6);
            assert_eq!(renumber(written, known), sent);
        }
    }
}
