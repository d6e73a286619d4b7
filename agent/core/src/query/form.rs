//! A form: a JSON Schema that an answer must fit. It comes from a model or a program, so what could
//! make checking it slow is refused.

use handraise_protocol::console::Field;
use handraise_protocol::text::escaped_size;
use serde_json::Value;

use crate::rules::tool::{self, Arguments, Schema};

const MAX_BYTES: usize = 16 * 1024;
const MAX_FIELDS: usize = 50;

#[derive(Clone, Debug, PartialEq)]
pub struct Form(pub Value);

impl Form {
    pub fn new(schema: Value) -> Result<Self, String> {
        let fields = schema["properties"].as_object().map_or(0, |fields| fields.len());
        let form = Self(schema);
        if form.size() > MAX_BYTES || tool::is_too_deep(&form.0) {
            return Err("it is over 16 KiB, or is nested too deep".to_owned());
        } else if !(1..=MAX_FIELDS).contains(&fields) {
            return Err(format!("it needs from 1 to {MAX_FIELDS} fields under `properties`"));
        } else if has_reference(&form.0) {
            return Err("it may not have a `$ref`. Write that part out".to_owned());
        }
        form.schema().map(|_| form)
    }

    fn schema(&self) -> Result<Schema, String> {
        Schema::new(self.0.clone())
    }

    pub fn size(&self) -> usize {
        escaped_size(&self.0.to_string())
    }

    /// The fields that must be filled in come first, in the order of `required`.
    pub fn fields(&self) -> Vec<Field> {
        let schema = self.schema();
        let mut fields = schema.map(|own| own.fields(&Arguments::new())).unwrap_or_default();
        let required = self.0["required"].as_array().map(Vec::as_slice).unwrap_or_default();
        fields.sort_by_key(|field| {
            required.iter().position(|name| *name == field.name).unwrap_or(usize::MAX)
        });
        fields
    }

    /// Gives an answer as compact JSON, or says why it does not fit.
    pub fn check(&self, answer: &str) -> Result<String, String> {
        let values: Arguments =
            serde_json::from_str(answer).map_err(|_| "it is not a JSON object".to_owned())?;
        self.schema()?.check(&values)?;
        Ok(Value::from(values).to_string())
    }
}

/// References can make a small schema take exponential time, or none that ends.
fn has_reference(schema: &Value) -> bool {
    match schema {
        Value::Array(items) => items.iter().any(has_reference),
        Value::Object(keywords) => keywords.iter().any(|(keyword, value)| {
            ["$ref", "$dynamicRef", "$recursiveRef"].contains(&keyword.as_str())
                || has_reference(value)
        }),
        _ => false,
    }
}
