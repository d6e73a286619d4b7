//! A tool as the core knows it: what it takes, and whether a person must approve.
//! The runtime runs it.

use std::sync::Arc;

use handraise_protocol::MAX_TEXT;
use handraise_protocol::console::Field;
use handraise_protocol::text::{clip, escaped_size};
use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory};
use icu_properties::{CodePointMapData, CodePointSetData};
use serde_json::{Map, Value};

use super::guard::Guard;

/// The most values for one argument, and the most unused arguments, that a form lists.
const MAX_CHOICES: usize = 50;

/// The most characters in a number.
const LONGEST_NUMBER: usize = 100;
/// How deep a value may be nested. A stored record that is nested over 128 deep cannot be read again.
const DEEPEST: usize = 32;

pub type Arguments = Map<String, Value>;

#[derive(Clone, Debug)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Schema,
    pub guard: Option<Guard>,
    /// Whether it may be run again when a crash leaves its outcome unknown.
    pub idempotent: bool,
}

/// A JSON Schema that is known to be valid, and to describe an object.
#[derive(Clone, Debug)]
pub struct Schema {
    json: Value,
    validator: Arc<jsonschema::Validator>,
}

impl Schema {
    pub fn new(json: Value) -> Result<Self, String> {
        if json["type"] != "object" {
            return Err("its `type` must be \"object\"".to_owned());
        }
        check_numbers(&json)?;
        let validator = jsonschema::validator_for(&json).map_err(|error| located(&error))?;
        Ok(Self { json, validator: Arc::new(validator) })
    }

    pub fn json(&self) -> &Value {
        &self.json
    }

    /// A form for editing these arguments: those that it has, and those that it could have.
    pub fn fields(&self, arguments: &Arguments) -> Vec<Field> {
        let others = self.properties().into_iter().filter(|name| !arguments.contains_key(*name));
        let field = |name: &str| {
            let (schema, value) = (&self.json()["properties"][name], arguments.get(name));
            let choices = match schema["enum"].as_array() {
                Some(values) => values.iter().take(MAX_CHOICES + 1).map(Value::to_string).collect(),
                None if schema["type"] == "boolean" => vec!["true".to_owned(), "false".to_owned()],
                None => Vec::new(),
            };
            let may_be_text = schema["type"] == "string"
                || schema["type"].as_array().is_some_and(|types| types.contains(&"string".into()));
            Field {
                name: name.to_owned(),
                description: schema["description"].as_str().map(|text| clip(text, 200)),
                required: self.json()["required"]
                    .as_array()
                    .is_some_and(|names| names.contains(&name.into())),
                is_text: value.map_or(may_be_text, Value::is_string),
                choices: Some(choices)
                    .filter(|all: &Vec<String>| all.len() <= MAX_CHOICES)
                    .unwrap_or_default(),
                value: value.map(Value::to_string),
            }
        };
        arguments.keys().map(String::as_str).chain(others.take(MAX_CHOICES)).map(field).collect()
    }

    pub fn properties(&self) -> Vec<&str> {
        self.json["properties"]
            .as_object()
            .into_iter()
            .flat_map(Map::keys)
            .map(String::as_str)
            .collect()
    }

    /// Checks the arguments' structure, but not their strings, which are not known yet.
    pub fn check_shape(&self, arguments: &Arguments) -> Result<(), String> {
        use jsonschema::error::ValidationErrorKind::Type;
        let value = Value::Object(arguments.clone());
        let mut faults = self.validator.iter_errors(&value);
        let fault = faults
            .find(|fault| !fault.instance().is_string() || matches!(fault.kind(), Type { .. }));
        fault.map_or(Ok(()), |fault| Err(located(&fault)))
    }

    /// Arguments of the right types, to try a condition on.
    pub fn sample(&self) -> Arguments {
        let sample = |name: &str| match self.json["properties"][name]["type"].as_str() {
            Some("integer" | "number") => 1.into(),
            Some("boolean") => true.into(),
            Some("array") => Value::Array(Vec::new()),
            Some("object") => Value::Object(Map::new()),
            _ => Value::from(""),
        };
        self.properties().into_iter().map(|name| (name.to_owned(), sample(name))).collect()
    }

    /// Says what is wrong with the arguments, if anything is. They must fit on an approver's card.
    pub fn check(&self, arguments: &Arguments) -> Result<(), String> {
        if escaped_size(&show(arguments)) > MAX_TEXT {
            return Err("the arguments are over 64 KiB".to_owned());
        }
        let value = Value::Object(arguments.clone());
        if is_too_deep(&value) {
            return Err(format!("the arguments are nested more than {DEEPEST} deep"));
        }
        check_numbers(&value)?;
        let faults: Vec<_> =
            self.validator.iter_errors(&value).take(5).map(|e| located(&e)).collect();
        if faults.is_empty() { Ok(()) } else { Err(faults.join("; ")) }
    }
}

pub fn is_too_deep(value: &Value) -> bool {
    fn fits(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels > 0 && items.iter().all(|item| fits(item, levels - 1)),
            Value::Object(fields) => levels > 0 && fields.values().all(|own| fits(own, levels - 1)),
            _ => true,
        }
    }
    !fits(value, DEEPEST)
}

/// Numbers keep every digit, but schemas and conditions compare them as doubles, so they must fit one.
fn check_numbers(value: &Value) -> Result<(), String> {
    match value {
        Value::Number(number)
            if number.as_str().len() > LONGEST_NUMBER || number.as_f64().is_none() =>
        {
            Err(format!("the number {} is too large", clip(number.as_str(), 30)))
        }
        Value::Array(items) => items.iter().try_for_each(check_numbers),
        Value::Object(fields) => fields.values().try_for_each(check_numbers),
        _ => Ok(()),
    }
}

fn located(error: &jsonschema::ValidationError) -> String {
    let what = clip(&error.to_string(), 300);
    match error.instance_path().as_str().trim_start_matches('/') {
        "" => what,
        path => format!("{path}: {what}"),
    }
}

/// Formats the arguments as JSON, with invisible and misleading characters escaped.
pub fn show(arguments: &Arguments) -> String {
    let json = serde_json::to_string_pretty(arguments).unwrap_or_default();
    json.split('\n').map(reveal).collect::<Vec<_>>().join("\n")
}

/// Writes as a JSON escape whatever is invisible, changes the direction of text or breaks a line.
pub fn reveal(line: &str) -> String {
    let mut shown = String::with_capacity(line.len());
    for c in line.chars() {
        if matches!(c, ' '..='~') || !is_deceptive(c) {
            shown.push(c);
        } else {
            shown.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    shown
}

fn is_deceptive(c: char) -> bool {
    use GeneralCategory::*;
    // The blank Braille cell, and the marks with which the runtime vouches for a person's words.
    matches!(c, '\u{2800}' | '✋' | '📌')
        || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c)
        || matches!(
            CodePointMapData::<GeneralCategory>::new().get(c),
            Control
                | Format
                | PrivateUse
                | Unassigned
                | LineSeparator
                | ParagraphSeparator
                | SpaceSeparator
        )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_script_stays_readable_with_its_combining_marks() {
        let text = "कृपया मुझे पैसे लौटाएँ, สวัสดี, مُحَمَّد, שָׁלוֹם, தமிழ், e\u{301}";
        assert_eq!(reveal(text), text);
    }

    #[test]
    fn arguments_that_could_not_be_stored_or_compared_are_refused() {
        let schema = json!({ "type": "object", "properties": { "a": { "maximum": 5 } } });
        let schema = Schema::new(schema).unwrap();
        let check = |value: &str| {
            schema.check(&serde_json::from_str(&format!(r#"{{"a": {value}}}"#)).unwrap())
        };
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert_eq!(check(&nested(31)), Ok(()));
        assert!(check(&nested(32)).unwrap_err().contains("nested"));
        assert!(check("-1e999").unwrap_err().contains("too large"));
        assert!(check("98765432109876543210").unwrap_err().contains("maximum"));
    }

    #[test]
    fn what_is_shown_is_the_same_json_with_nothing_hidden() {
        let arguments = json!({ "pa\u{200b}th": "é日\u{202e}txt.exe\n\u{2028}\u{e0041}\u{fe0f}\u{3164}\u{a0}" });
        let shown = show(arguments.as_object().unwrap());
        assert_eq!(
            shown,
            "{\n  \"pa\\u200bth\": \"é日\\u202etxt.exe\\n\\u2028\\udb40\\udc41\\ufe0f\\u3164\\u00a0\"\n}"
        );
        assert_eq!(serde_json::from_str::<Value>(&shown).unwrap(), arguments);
    }
}
