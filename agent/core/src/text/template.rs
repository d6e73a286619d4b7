//! A text with `{name}` placeholders. Filled-in values are not searched for placeholders.

use super::is_name;

#[derive(Clone, Debug)]
pub struct Template(String);

impl Template {
    /// Parses a template. Fails with the first placeholder that is not in `known`.
    pub fn new(text: &str, known: &[&str]) -> Result<Self, String> {
        let template = Self(text.to_owned());
        let mut unknown = None;
        template.fill(|name| {
            if !known.contains(&name) {
                unknown.get_or_insert_with(|| name.to_owned());
            }
            String::new()
        });
        unknown.map_or(Ok(template), Err)
    }

    pub fn fill(&self, value: impl FnMut(&str) -> String) -> String {
        fill(&self.0, value)
    }
}

/// Braces around anything but a name are just text.
pub(crate) fn fill(text: &str, mut value: impl FnMut(&str) -> String) -> String {
    let mut pieces = text.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}').filter(|(name, _)| is_name(name)) {
            Some((name, rest)) => filled.extend([&value(name), rest]),
            None => filled.extend(["{", piece]),
        }
    }
    filled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_are_filled_and_only_once() {
        let template = Template::new(r#"{a} {"b": {b}} {"#, &["a", "b"]).unwrap();
        assert_eq!(template.fill(|name| format!("{{{name}{name}}}")), r#"{aa} {"b": {bb}} {"#);
        assert_eq!(Template::new("{a} {c}", &["a"]).unwrap_err(), "c");
    }
}
