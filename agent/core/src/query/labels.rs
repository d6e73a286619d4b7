//! One line for each of several queries, so that a person can tell them apart.

use super::Query;
use crate::{rules::tool, text::excerpt};

/// How many differences a line names, and how many characters of each.
const DIFFERENCES: usize = 3;
const VALUE_LENGTH: usize = 60;
/// How many characters are shown before the first place where two values differ.
const LEAD_IN: usize = 15;

/// Labels each query with the start of its question, and adds what differs if two are the same.
pub(crate) fn distinct(queries: &[&Query]) -> Vec<String> {
    let excerpts: Vec<_> = queries.iter().map(|query| excerpt(&query.question().text)).collect();
    let label = |(query, excerpt): (&&Query, &String)| {
        let alike = queries
            .iter()
            .zip(&excerpts)
            .filter(|(other, own)| *own == excerpt && other.code != query.code);
        let others: Vec<_> = alike.map(|(other, _)| details(other)).collect();
        let differences = details(query).into_iter().filter_map(|(name, value)| {
            let theirs = others.iter().map(|details| details.iter().find(|(own, _)| *own == name));
            let shared = theirs
                .map(|found| found.map_or("", |(_, value)| value))
                .filter(|other| *other != value)
                .map(|other| value.chars().zip(other.chars()).take_while(|(a, b)| a == b).count())
                .max()?;
            Some(format!("{name}: {}", from_where_it_differs(&value, shared)))
        });
        match differences.take(DIFFERENCES).collect::<Vec<_>>().join(", ") {
            differences if differences.is_empty() => excerpt.clone(),
            differences => format!("{excerpt} ({differences})"),
        }
    };
    queries.iter().zip(&excerpts).map(label).collect()
}

/// What may differ between two queries, the most telling first.
fn details(query: &Query) -> Vec<(String, String)> {
    let arguments = query.guarded_call().into_iter().flat_map(|call| call.current_arguments());
    let arguments =
        arguments.map(|(name, value)| (tool::reveal(name), tool::reveal(&value.to_string())));
    let others = [
        ("user", Some(query.user().to_string())),
        ("draft", query.question().draft.clone()),
        ("question", Some(query.question().text.clone())),
    ];
    let others =
        others.into_iter().filter_map(|(name, value)| Some((format!("its {name}"), value?)));
    arguments.chain(others).collect()
}

fn from_where_it_differs(value: &str, shared: usize) -> String {
    let length = value.chars().count();
    let skipped = if length <= VALUE_LENGTH { 0 } else { shared.saturating_sub(LEAD_IN) };
    let part: String = value.chars().skip(skipped).take(VALUE_LENGTH).collect();
    let dots = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{}{}", dots(skipped > 0), excerpt(&part), dots(skipped + VALUE_LENGTH < length))
}
