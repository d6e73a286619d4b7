//! Reads a file of cases, and names each bad line by its number.

use std::{collections::HashMap, fs::File, io::Read, path::Path};

use handraise_protocol::MAX_TEXT;
use handraise_protocol::quality::{Case, Expectation};

use crate::config::Mistake;

const MAX_FILE: u64 = 64 << 20;
const FAULTS_SHOWN: usize = 20;

/// Gives each case with the number of its line.
pub(super) fn read(path: &Path) -> Result<Vec<(usize, Case)>, Mistake> {
    let (name, mut bytes) = (path.display(), Vec::new());
    let read = File::open(path).and_then(|file| file.take(MAX_FILE + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Mistake::usage(&format!("cannot read {name}: {error}.")))? as u64
        > MAX_FILE
    {
        return Err(Mistake::usage(&format!("{name} is over 64 MiB. Split it.")));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(Mistake::usage(&format!("{name} is not text in UTF-8. Save it as that.")));
    }
    let (mut cases, mut faults, mut names) = (Vec::new(), Vec::new(), HashMap::new());
    for (line, number) in text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty())
    {
        match parse(line) {
            Ok(case) => match names.insert(case.name.clone(), number) {
                Some(earlier) => faults.push((
                    number,
                    format!("line {earlier} has the same name. Give each case its own."),
                )),
                None => cases.push((number, case)),
            },
            Err(why) => faults.push((number, why)),
        }
    }
    refuse_any(path, faults)?;
    match cases.is_empty() {
        true => {
            Err(Mistake::usage(&format!("{name} has no case. Write each as one line of JSON.")))
        }
        false => Ok(cases),
    }
}

fn parse(line: &str) -> Result<Case, String> {
    let case: Case = serde_json::from_str(line).map_err(|error| {
        let message = error.to_string();
        let why = message.rsplit_once(" at line ").map_or(&*message, |(why, _)| why);
        let hint = if error.is_data() { "" } else { " Write each case as one line of JSON." };
        format!("{why}, at column {}.{hint}", error.column())
    })?;
    let Expectation { contains, lacks, .. } = &case.expect;
    Err(match () {
        _ if case.say.is_empty() => "`say` is empty. List what the user writes.",
        _ if case.say.iter().any(|text| text.len() > MAX_TEXT) => {
            "a message is over 64 KiB. Shorten it."
        }
        _ if [&case.say, contains, lacks]
            .into_iter()
            .flatten()
            .any(|text| text.trim().is_empty()) =>
        {
            "a list has an empty text. Remove it."
        }
        _ if case.expect == Expectation::default() => {
            "`expect` is empty. Give it `asks`, `calls`, `cites`, `contains` or `lacks`."
        }
        _ => return Ok(case),
    }
    .to_owned())
}

pub(super) fn refuse_any(path: &Path, faults: Vec<(usize, String)>) -> Result<(), Mistake> {
    let line = |(number, why): &(usize, String)| format!("{}:{number}: {why}", path.display());
    let mut lines: Vec<_> = faults.iter().take(FAULTS_SHOWN).map(line).collect();
    lines.extend(
        (faults.len() > FAULTS_SHOWN)
            .then(|| format!("{} more lines are bad.", faults.len() - FAULTS_SHOWN)),
    );
    if lines.is_empty() {
        Ok(())
    } else {
        Err(Mistake::usage(&handraise_protocol::text::harmless(&lines.join("\n"))))
    }
}
