//! Reads JSON Lines, or an array of objects. Each object's keys are its header.

use csv::StringRecord;
use serde_json::{Map, Value};

use super::{columns::Rows, quoted};

pub(super) fn read(text: &str, rows: &mut Rows) -> Result<(), String> {
    let values: Result<Vec<Value>, _> =
        serde_json::Deserializer::from_str(text).into_iter().collect();
    let values = values.map_err(|error| format!("it is not JSON Lines: {error}."))?;
    let objects = values
        .into_iter()
        .flat_map(|value| if let Value::Array(items) = value { items } else { vec![value] });
    for (value, number) in objects.zip(1..) {
        let place = format!("object {number}");
        let mut object = if let Value::Object(object) = value { object } else { Map::new() };
        // In an export of ours, these say where the answer was kept, and are not part of it.
        if ["id", "team", "saved_at"].iter().all(|&key| object.contains_key(key)) {
            object.retain(|key, _| key != "id" && key != "team");
        }
        let headings = StringRecord::from_iter(object.keys());
        if number == 1
            && rows.find_header(std::slice::from_ref(&headings)).is_none()
            && object.len() > 1
        {
            return Err(rows.no_header([&headings].into_iter()));
        }
        let (header, mut record) = (rows.header(&place, &headings)?, StringRecord::new());
        for (at, (key, value)) in object.iter().enumerate() {
            match value {
                Value::Null => record.push_field(""),
                Value::String(text) => record.push_field(text),
                Value::Bool(_) | Value::Array(_) | Value::Object(_) if header.is_read(at) => {
                    return Err(format!(
                        "{place}: its {} is not text. Put it in quotes.",
                        quoted(key)
                    ));
                }
                other => record.push_field(&other.to_string()),
            }
        }
        rows.add(&header, place, &record)?;
    }
    Ok(())
}
