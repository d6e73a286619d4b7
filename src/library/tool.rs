//! A tool that is a Rust function.

use std::{sync::Arc, time::Duration};

use handraise_core::conversation::tool_runs::ToolResult;
use handraise_runtime::toolbox::{Function, Invocation};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use toml::Table;

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// An async function that the model may call. Its arguments' schema comes from their type.
///
/// ```
/// use handraise::{Approval, Tool};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Refund {
///     order: u32,
/// }
///
/// let tool = Tool::new("refund", "Refund an order", |refund: Refund, call| async move {
///     Ok(format!("Refunded order {} to {}.", refund.order, call.user))
/// })
/// .approval(Approval::by("finance").template("Refund order {order}?"));
/// ```
#[must_use]
pub struct Tool {
    pub(super) name: String,
    pub(super) section: Table,
    pub(super) schema: Value,
    pub(super) function: Function,
}

/// What a tool is told by the runtime, and so need not take from the model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// The call's id. It is the same when the call is repeated, so it can be an idempotency key.
    pub id: String,
    /// The user's address, as their XMPP server vouches for it. In web chat it is `visitor:ID`, or
    /// `site-user:ID` if a site vouches for them.
    pub user: String,
    /// Whether anything vouches for who the user is. It is false for an anonymous visitor in web chat.
    pub verified: bool,
    /// Set when the tool is called again after an [`Ask`].
    pub answer: Option<Answer>,
}

/// A person's answer to an [`Ask`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answer {
    /// Their words, or the option that they picked.
    pub text: String,
    /// Their address.
    pub by: String,
    /// What was given to [`Ask::state`].
    pub state: Value,
}

/// What a tool returns: a `String`, which is its result, or an [`Ask`].
pub struct Output(ToolResult);

impl From<String> for Output {
    fn from(result: String) -> Self {
        Self(ToolResult::Done(result))
    }
}

impl From<Ask> for Output {
    fn from(Ask { fields, state, .. }: Ask) -> Self {
        Self(ToolResult::Asks { ask: fields, state })
    }
}

/// A question for people. A tool that returns one in mid-work is called again with the same
/// arguments and the answer, however long that takes, and across restarts. A program asks one with
/// [`Running::ask`](super::Running::ask).
#[must_use]
pub struct Ask {
    pub(super) fields: Map<String, Value>,
    state: Value,
    pub(super) key: Option<String>,
}

impl Ask {
    /// A question for one of the agent's teams, or for `"user"`.
    pub fn new(team: &str, question: &str) -> Self {
        Self { fields: Map::new(), state: Value::Null, key: None }
            .with("team", team)
            .with("question", question)
    }

    /// Choices to pick one from.
    pub fn options<'a>(self, options: impl IntoIterator<Item = &'a str>) -> Self {
        self.with("options", Value::from_iter(options))
    }

    /// A text to be corrected.
    pub fn draft(self, draft: &str) -> Self {
        self.with("draft", draft)
    }

    /// A JSON Schema of an object, without `$ref`. The answer is then JSON that fits it.
    pub fn form(self, schema: Value) -> Self {
        self.with("form", schema)
    }

    /// For a program: the same question under the same key is asked only once, for 24 hours and
    /// while it is open. A program that restarts thus gets the answer that it was waiting for.
    pub fn key(self, key: &str) -> Self {
        Self { key: Some(key.to_owned()), ..self }
    }

    /// What the tool needs to remember. It comes back in the [`Answer`].
    pub fn state(self, state: impl Into<Value>) -> Self {
        Self { state: state.into(), ..self }
    }

    fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(name.to_owned(), value.into());
        self
    }
}

impl Tool {
    /// An error from the function goes to the model as the tool's result.
    pub fn new<A, O, F>(
        name: &str,
        description: &str,
        function: impl Fn(A, Call) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        O: Into<Output>,
        F: Future<Output = Result<O, Failure>> + Send + 'static,
    {
        let function = move |Invocation { id, user, arguments, resume }| {
            let answer = resume.map(|resume| Answer {
                text: resume.answer,
                by: resume.by.to_string(),
                state: resume.state,
            });
            let call = Call { id, user: user.to_string(), verified: user.is_verified(), answer };
            let running =
                serde_json::from_value(arguments.into()).map(|arguments| function(arguments, call));
            let result = async move { running?.await.map(|output| output.into().0) };
            Box::pin(async move {
                result.await.unwrap_or_else(|why| ToolResult::Failed(why.to_string()))
            }) as _
        };
        Self {
            name: name.to_owned(),
            section: toml::toml! { description = description },
            schema: schemars::schema_for!(A).to_value(),
            function: Arc::new(function),
        }
    }

    /// Has the tool wait for people before it runs.
    pub fn approval(mut self, approval: Approval) -> Self {
        self.section.insert("approval".to_owned(), approval.0.into());
        self
    }

    /// How long one call may take. The default is a minute.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.section.insert("timeout".to_owned(), time(timeout));
        self
    }

    /// Lets the tool be run again when a crash has left its outcome unknown.
    pub fn idempotent(mut self) -> Self {
        self.section.insert("idempotent".to_owned(), true.into());
        self
    }
}

/// Who must approve a tool's call, and when.
#[must_use]
pub struct Approval(Table);

impl Approval {
    /// Requires approval by one member of this team, or by `"user"`. By default it is always
    /// required, and must come within 24 hours.
    pub fn by(team: &str) -> Self {
        Self(Table::new()).with("by", team)
    }

    /// How many members must approve.
    pub fn quorum(self, quorum: u32) -> Self {
        self.with("quorum", quorum)
    }

    /// Requires approval only when this CEL expression over `args` and `user` is not false.
    pub fn when(self, condition: &str) -> Self {
        self.with("when", condition)
    }

    /// How long to wait for the approvers.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.with("timeout", time(timeout))
    }

    /// The sentence that a request opens with, such as `Deploy {release}?`.
    pub fn template(self, template: &str) -> Self {
        self.with("template", template)
    }

    fn with(mut self, key: &str, value: impl Into<toml::Value>) -> Self {
        self.0.insert(key.to_owned(), value.into());
        self
    }

    /// The only arguments that an approver may change. With none, they can only approve or reject.
    pub fn editable<'a>(self, arguments: impl IntoIterator<Item = &'a str>) -> Self {
        self.with("editable", Vec::from_iter(arguments))
    }
}

fn time(duration: Duration) -> toml::Value {
    humantime::format_duration(duration).to_string().into()
}
