//! Who must approve a tool's call, a gate or a reply, and on what condition.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use cel::{Context, Program};
use handraise_protocol::Address;

use super::team::Team;
use super::tool::{Arguments, Schema};
use crate::text::template::Template;

/// Who must approve, and when.
#[derive(Clone, Debug)]
pub struct Guard {
    pub by: Team,
    pub quorum: usize,
    pub timeout: Duration,
    /// The condition under which approval is needed. Without one, it is always needed.
    pub when: Option<Condition>,
    /// Approval is needed too when the model is less sure than this, or does not say.
    pub confidence: Option<f64>,
    /// The sentence that a request opens with.
    pub sentence: Option<Template>,
    /// Whether a member may vote on a request from their own conversation.
    pub requester_counts: bool,
    pub editable: Editable,
}

/// What an approver may change before they approve.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Editable {
    #[default]
    Everything,
    /// Only these arguments can be edited. An empty list allows no edit, not even of a draft.
    Only(Vec<String>),
}

impl Editable {
    pub fn is_nothing(&self) -> bool {
        matches!(self, Self::Only(names) if names.is_empty())
    }
}

impl Guard {
    pub fn by(team: Team) -> Self {
        Self {
            by: team,
            quorum: 1,
            timeout: Duration::from_secs(24 * 60 * 60),
            when: None,
            confidence: None,
            sentence: None,
            requester_counts: false,
            editable: Editable::default(),
        }
    }

    pub fn applies(&self, arguments: &Arguments, user: &Address, confidence: Option<f64>) -> bool {
        let is_sure = |least| confidence.is_some_and(|own| (least..=1.0).contains(&own));
        let is_exempt =
            self.when.as_ref().is_some_and(|when| when.evaluate(arguments, user) == Some(false));
        !(is_exempt && self.confidence.is_none_or(is_sure))
    }
}

/// A CEL expression over `args`, `user` and `verified`.
#[derive(Clone, Debug)]
pub struct Condition(Arc<Program>);

impl Condition {
    /// Compiles a condition. Given a schema, it may use only the arguments in that schema.
    pub fn new(source: &str, schema: Option<&Schema>) -> Result<Self, String> {
        let program = Program::compile(source).map_err(|errors| {
            errors.errors.first().map_or_else(|| errors.to_string(), |error| error.msg.clone())
        })?;
        let properties = schema.map(Schema::properties).unwrap_or_default();
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let mut used =
            source.split("args.").skip(1).filter_map(|rest| rest.split(|c| !is_word(c)).next());
        if let Some(name) = used.find(|name| !properties.is_empty() && !properties.contains(name)) {
            return Err(format!("there is no argument \"{name}\", only {}", properties.join(", ")));
        }
        // CEL has no type checker here, so it is tried once. Other failures may be the sample's fault.
        let condition = Self(Arc::new(program));
        let sample = schema.map(Schema::sample).unwrap_or_default();
        match condition.run(&sample, &Address::site_user("sample")) {
            Some(Err(cel::ExecutionError::UndeclaredReference(name))) => {
                Err(format!("\"{name}\" is unknown; it can use `args`, `user` and `verified`"))
            }
            Some(Ok(cel::Value::Bool(_)) | Err(_)) => Ok(condition),
            _ => Err("it must be true or false".to_owned()),
        }
    }

    /// Returns `None` if the condition fails, or its result is not a boolean.
    pub(super) fn evaluate(&self, arguments: &Arguments, user: &Address) -> Option<bool> {
        match self.run(arguments, user)? {
            Ok(cel::Value::Bool(holds)) => Some(holds),
            _ => None,
        }
    }

    fn run(&self, arguments: &Arguments, user: &Address) -> Option<cel::ResolveResult> {
        let mut context = Context::default();
        context.add_variable_from_value("args", cel_value(&arguments.clone().into()));
        context.add_variable_from_value("user", user.as_str());
        context.add_variable_from_value("verified", user.is_verified());
        // The arguments are a model's, and must not be able to stop the agent through a library's bug.
        std::panic::catch_unwind(AssertUnwindSafe(|| self.0.execute(&context))).ok()
    }
}

/// Whole numbers become CEL's `int`, as in its literals; serde's route would make them `uint`.
fn cel_value(json: &serde_json::Value) -> cel::Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => cel::Value::Null,
        Json::Bool(value) => (*value).into(),
        Json::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap_or(f64::MAX).into(), Into::into)
        }
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(cel_value).collect::<Vec<_>>().into(),
        Json::Object(fields) => {
            let fields = fields.iter().map(|(name, value)| (name.clone(), cel_value(value)));
            fields.collect::<std::collections::HashMap<_, _>>().into()
        }
    }
}
