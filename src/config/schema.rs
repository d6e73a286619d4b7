//! The config's JSON Schema, for editors: how each of its values is written.

use handraise_core::rules::strategy;
use std::borrow::Cow;

use handraise_languages::Language;
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde_json::{Map, Value, json};

use super::file::*;

/// Returns the config's JSON Schema, in draft 7, which is the newest that TOML editors read.
pub fn schema() -> Value {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<File>().into()
}

macro_rules! written_as {
    ($($($name:ident)|+ = $schema:tt,)*) => {$($(
        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )+)*};
}

written_as! {
    Account = { "type": "string", "pattern": "^[^@/]+@[^@/]+$" },
    AccountOrDomain | Listen | Pin | Zone | Holidays | MailAddress | MailSender | LocalTime = { "type": "string" },
    HttpUrl | BaseUrl | UploadHost = { "type": "string", "pattern": "^https?://" },
    Time | Retention = { "type": "string", "pattern": "^[0-9].*[a-zA-Z]$" },
    TimeOrNever = { "type": ["string", "boolean"] },
    Editable = { "type": ["boolean", "array"], "items": { "type": "string" } },
    Price = { "type": "number", "minimum": 0 },
    Count = { "type": "integer", "minimum": 1 },
    Shifts = { "type": ["string", "array"], "items": { "type": "string" } },
    Relay = { "enum": ["quote", "summary", "verbatim"] },
    IsGet = { "enum": ["GET", "POST"] },
    LanguageCode = { "type": "string", "enum": Language::all().map(Language::code).collect::<Vec<_>>() },
    IsForChat = { "enum": ["json", "slack"] },
    IsJson = { "enum": ["text", "json"] },
    Level = { "enum": ["error", "warn", "info", "debug"] },
    Kind = { "enum": super::values::GATE_KINDS },
    Strategy = { "enum": strategy::Strategy::NAMED.iter().map(|(name, _)| name).collect::<Vec<_>>() },
    OffersSaved = { "enum": ["reuse", "suggest"] },
}

impl<T: JsonSchema> JsonSchema for ByUrgency<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("{}ByUrgency", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let one = generator.subschema_for::<T>();
        let each = json!({ "low": one, "normal": one, "high": one });
        json_schema!({ "anyOf": [one, { "type": "object", "properties": each, "additionalProperties": false }] })
    }
}

impl JsonSchema for Notices {
    fn schema_name() -> Cow<'static, str> {
        "Notices".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let notice = |(name, text): (&str, &str)| {
            (name.to_owned(), json!({ "type": "string", "default": text }))
        };
        json_schema!({
            "description": "What the runtime says to people, reworded. `handraise notices` prints them all. `[translations.LANGUAGE]` takes the same keys, for the readers of one language.",
            "type": "object",
            "properties": handraise_core::notice::wording::Notices::defaults().map(notice).collect::<Map<_, _>>(),
            "additionalProperties": false,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::{fmt::Write, fs};

    use super::*;

    const ROOT: &str = env!("CARGO_MANIFEST_DIR");
    const SECTIONS: [(&str, &str); 29] = [
        ("Agent", "`[agents.NAME]`"),
        ("Team", "`[teams.NAME]`"),
        ("Person", "`[people.\"ADDRESS\"]`"),
        ("Rota", "`[teams.NAME.rota]`"),
        ("Override", "An override of a rota"),
        ("Email", "`[email]`"),
        ("Push", "`[push]`"),
        ("Model", "`[model]`"),
        ("Library", "`[documents.NAME]`"),
        ("Embeddings", "`[embeddings]`"),
        ("Images", "`[images]`"),
        ("Tool", "`[tools.NAME]`"),
        ("Mcp", "`[mcp.NAME]`"),
        ("Approval", "An approval table"),
        ("Workflow", "`[workflows.NAME]`"),
        ("Step", "`[[workflows.NAME.steps]]`"),
        ("Screen", "`[screens.NAME]`"),
        ("Webhook", "`[webhooks.NAME]`"),
        ("Xmpp", "`[xmpp]`"),
        ("Store", "`[store]`"),
        ("Web", "`[web]`"),
        ("WebChat", "`[agents.NAME.web_chat]`"),
        ("Client", "`[clients.NAME]`"),
        ("Monitor", "`[monitor]`"),
        ("Traces", "`[traces]`"),
        ("Log", "`[log]`"),
        ("Limits", "`[limits]`"),
        ("Decisions", "`[decisions]`"),
        ("Notices", "`[notices]`"),
    ];

    #[test]
    fn the_reference_page_has_every_key_as_the_code_describes_it() {
        let (schema, path) = (schema(), format!("{ROOT}/docs/reference/config.md"));
        let old = fs::read_to_string(&path).unwrap();
        let mut page = old.split("\n## ").next().unwrap().to_owned();
        let sections = schema["definitions"].as_object().unwrap();
        assert_eq!(
            sections.values().filter(|own| own["properties"].is_object()).count(),
            SECTIONS.len()
        );
        for (name, title) in SECTIONS {
            let section = &sections[name];
            writeln!(page, "\n## {title}\n\n{}", section["description"].as_str().unwrap()).unwrap();
            if name == "Notices" {
                continue;
            }
            page += "\n| key | default | meaning |\n| --- | --- | --- |\n";
            let is_required = |key: &str| {
                section["required"].as_array().is_some_and(|all| all.contains(&key.into()))
            };
            let mut keys: Vec<_> = section["properties"].as_object().unwrap().iter().collect();
            keys.sort_by_key(|(key, _)| !is_required(key));
            for (key, about) in keys {
                let about = about["description"]
                    .as_str()
                    .unwrap_or_else(|| panic!("{name}.{key} has no comment"))
                    .replace('\n', " ");
                let (meaning, default) = about.split_once("Default: ").unwrap_or((&about, ""));
                let default =
                    if is_required(key) { "required" } else { default.trim_end_matches('.') };
                writeln!(page, "| `{key}` | {default} | {} |", meaning.trim()).unwrap();
            }
        }
        if std::env::var_os("UPDATE_TYPES").is_some() {
            return fs::write(path, page).unwrap();
        }
        assert!(
            page == old,
            "docs/reference/config.md is out of date. Run this test with UPDATE_TYPES=1."
        );
    }

    #[test]
    fn the_configs_that_we_ship_are_read_and_fit_the_schema_and_a_wrong_one_does_not() {
        let validator = jsonschema::validator_for(&schema()).unwrap();
        let faults = |text: &str| {
            let config: Value = toml::from_str(text).unwrap();
            validator.iter_errors(&config).map(|error| error.to_string()).collect::<Vec<_>>()
        };
        for path in [
            "examples/smallest.toml",
            "examples/blog-post/handraise.toml",
            "examples/deploy/handraise.toml",
            "examples/front-desk/billing.toml",
            "examples/front-desk/front.toml",
            "examples/outside/handraise.toml",
            "deploy/compose/handraise.toml",
        ] {
            let text = fs::read_to_string(format!("{ROOT}/{path}")).unwrap();
            toml::from_str::<File>(&text).map(drop).unwrap();
            assert_eq!(faults(&text), [""; 0], "{path}");
        }
        for wrong in [
            "[teams.a]\nmembres = []",
            "[log]\nformat = 'xml'",
            "[notices]\nasked = 'x'",
            "[limits]\nopen_queries = 0",
        ] {
            assert!(!faults(wrong).is_empty(), "{wrong}");
        }
    }
}
