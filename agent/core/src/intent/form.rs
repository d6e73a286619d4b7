//! Reads a form that was filled in from a chat, as `name=value` pairs.

use handraise_protocol::console::Field;
use serde_json::Value;

use crate::query::form::Form;
use crate::rules::tool::Arguments;

/// Gives the answer as JSON. A value runs up to the next field's `name=`, so it needs quotes only if
/// it holds one.
pub(super) fn read(text: &str, form: &Form) -> Result<String, String> {
    if text.starts_with('{') {
        return Ok(text.to_owned());
    }
    let (fields, mut values, mut rest) = (form.fields(), Arguments::new(), text.trim());
    while !rest.is_empty() {
        let (field, after) =
            leading_name(&fields, rest).ok_or("it does not start with a field's name and =")?;
        let (typed, after) = quoted(after).unwrap_or_else(|| up_to_next_name(&fields, after));
        if values.contains_key(&field.name) {
            return Err(format!("it has {} twice", field.name));
        } else if !typed.is_empty() {
            values.insert(field.name.clone(), value(field, &typed));
        }
        rest = after.trim_start_matches(is_separator);
    }
    Ok(Value::from(values).to_string())
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || c == ',' || c == ';'
}

/// The field whose `name=` the text starts with, and what follows on that line or after it.
fn leading_name<'f, 't>(fields: &'f [Field], text: &'t str) -> Option<(&'f Field, &'t str)> {
    let after = |field: &Field| {
        let (name, after) = text.split_at_checked(field.name.len())?;
        let after = after.trim_start_matches(' ').strip_prefix('=')?;
        name.eq_ignore_ascii_case(&field.name).then(|| after.trim_start_matches(' '))
    };
    let fitting = fields.iter().filter_map(|field| Some((field, after(field)?)));
    fitting.min_by_key(|(field, _)| !text.starts_with(&field.name))
}

fn quoted(text: &str) -> Option<(String, &str)> {
    let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
    let string = strings.next().filter(|_| text.starts_with('"'))?.ok()?;
    Some((string, &text[strings.byte_offset()..]))
}

fn up_to_next_name<'t>(fields: &[Field], text: &'t str) -> (String, &'t str) {
    let ends = text.match_indices(is_separator).map(|(at, separator)| at + separator.len());
    let next = [0].into_iter().chain(ends).find(|at| leading_name(fields, &text[*at..]).is_some());
    let (typed, rest) = text.split_at(next.unwrap_or(text.len()));
    (typed.trim_end_matches(is_separator).trim_start().to_owned(), rest)
}

fn value(field: &Field, typed: &str) -> Value {
    let word = match typed.to_lowercase().as_str() {
        "yes" if !field.is_text => "true",
        "no" if !field.is_text => "false",
        _ => typed,
    };
    let choice = |word: &str| {
        field.choices.iter().find(|json| json.trim_matches('"').eq_ignore_ascii_case(word))
    };
    let json =
        choice(typed).or(choice(word)).map(String::as_str).or((!field.is_text).then_some(typed));
    json.and_then(|json| json.parse().ok()).unwrap_or_else(|| typed.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_form_is_read_as_people_type_it() {
        let form = Form::new(json!({ "type": "object", "properties": {
            "name": { "type": "string" }, "seats": { "type": "integer" },
            "paid": { "type": "boolean" }, "plan": { "enum": ["Team", "Pro"] },
        }}))
        .unwrap();
        let expected = json!({ "name": "Ana Weber", "seats": 3, "paid": true, "plan": "Pro" });
        for typed in [
            "name=Ana Weber seats=3 paid=true plan=Pro",
            "Name = Ana Weber\r\nSeats = 3\r\nPaid = Yes\r\nPlan = pro\n",
            "plan=Pro, paid=yes; seats=3, name=\"Ana Weber\"",
        ] {
            assert_eq!(read(typed, &form), Ok(expected.to_string()), "{typed}");
        }
        assert_eq!(read("name=\"a seats=2\"", &form).unwrap(), r#"{"name":"a seats=2"}"#);
        assert_eq!(
            read("name=007 plan=\nseats=x", &form).unwrap(),
            r#"{"name":"007","seats":"x"}"#
        );
        assert!(read("seats=1 seats=2", &form).unwrap_err().contains("twice"));
        assert!(read("three seats", &form).is_err());
    }
}
