//! What is asked, and the kinds of query. All that the core does differently for a kind is here,
//! apart from the voting on an approval.

use handraise_protocol::card::{Kind, Recommendation, Urgency};
use handraise_protocol::text::escaped_size;
use handraise_protocol::{Code, MAX_TEXT};

use super::approval::{Approval, ApprovalSubject, GuardedCall};
use super::form::Form;
use crate::notice::{self, Text};
use crate::text::numbers;

#[derive(Clone, Debug, Default)]
pub struct Question {
    pub kind: QueryKind,
    pub text: String,
    pub context: Option<String>,
    pub urgency: Urgency,
    /// The text to correct, comment on or approve.
    pub draft: Option<String>,
    pub recommendation: Option<Recommendation>,
    /// The user has asked for a person, so no other agent's model is to answer.
    pub for_person: bool,
}

/// Each kind carries the data that it needs.
#[derive(Clone, Debug, Default)]
pub enum QueryKind {
    #[default]
    Question,
    Selection {
        options: Vec<String>,
    },
    Correction,
    Feedback,
    Form(Form),
    Approval(Box<Approval>),
}

impl QueryKind {
    /// The kind that has this name. There is none for an approval, which needs a guard, or for a
    /// form, which needs a schema.
    pub fn named(kind: Kind, options: Vec<String>) -> Option<Self> {
        Some(match kind {
            Kind::Question => Self::Question,
            Kind::Selection => Self::Selection { options },
            Kind::Correction => Self::Correction,
            Kind::Feedback => Self::Feedback,
            Kind::Approval | Kind::Form => return None,
        })
    }

    pub fn name(&self) -> Kind {
        match self {
            Self::Question => Kind::Question,
            Self::Selection { .. } => Kind::Selection,
            Self::Correction => Kind::Correction,
            Self::Feedback => Kind::Feedback,
            Self::Form(_) => Kind::Form,
            Self::Approval(_) => Kind::Approval,
        }
    }

    /// The same kind, with nothing in it that anyone wrote.
    pub(super) fn without_words(self) -> Self {
        match self {
            Self::Approval(approval) => {
                let subject = match approval.subject {
                    ApprovalSubject::Call(GuardedCall { id, tool, .. }) => {
                        ApprovalSubject::Call(GuardedCall { id, tool, ..GuardedCall::default() })
                    }
                    ApprovalSubject::Draft => ApprovalSubject::Draft,
                };
                Self::Approval(Box::new(Approval { subject, edit: None, ..*approval }))
            }
            Self::Form(_) => Self::Form(Form(serde_json::json!({ "type": "object" }))),
            other => Self::named(other.name(), Vec::new()).unwrap_or_default(),
        }
    }

    /// What a model can write under `wants`, in the arguments of a tool that asks.
    pub const WANTS: &[&str] = &["correction", "feedback"];

    /// The kind that a model asks for with these arguments.
    pub fn asked_with(
        form: Option<Form>,
        options: Vec<String>,
        has_draft: bool,
        wants: Option<&str>,
    ) -> Result<Self, String> {
        Ok(match (options.len(), wants) {
            (1.., _) if form.is_some() => {
                return Err("give \"options\" or a \"form\", not both".to_owned());
            }
            _ if let Some(form) = form => Self::Form(form),
            (1, _) => return Err("\"options\" needs two or more, or none".to_owned()),
            (2.., _) => Self::Selection { options },
            (_, Some("feedback")) => Self::Feedback,
            _ if has_draft => Self::Correction,
            _ => Self::Question,
        })
    }

    /// What to tell someone in a chat, if they cannot just write their answer.
    pub fn how_to_reply(&self, code: Code) -> Option<Text> {
        Some(match self {
            Self::Question => return None,
            Self::Selection { options } if numbers::are_numbered(options) => {
                notice::how_to_select()
            }
            Self::Selection { .. } => notice::how_to_select_by_name(),
            Self::Correction => notice::how_to_correct(),
            Self::Feedback => notice::how_to_comment(),
            Self::Form(_) => notice::how_to_fill_in(),
            Self::Approval(approval) => approval.how_to_decide(code),
        })
    }

    /// The answer that a text from a chat stands for, or why it is none.
    pub fn read_answer(&self, code: Code, typed: &str) -> Result<String, Text> {
        match self {
            Self::Selection { options } => match numbers::option(options, typed) {
                Some(option) => Ok(option.clone()),
                None if numbers::number(typed).is_some() => {
                    Err(notice::no_such_option(code, options.len()))
                }
                None => Ok(typed.to_owned()),
            },
            _ => Ok(typed.to_owned()),
        }
    }
}

impl Question {
    pub fn new(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    /// Whether it asks for nothing more than an answer. Only such answers are saved and reused.
    pub fn is_plain(&self) -> bool {
        matches!(self.kind, QueryKind::Question)
    }

    pub fn options(&self) -> &[String] {
        match &self.kind {
            QueryKind::Selection { options } => options,
            _ => &[],
        }
    }

    pub fn form(&self) -> Option<&Form> {
        match &self.kind {
            QueryKind::Form(form) => Some(form),
            _ => None,
        }
    }

    pub fn draft_to_correct(&self) -> Option<&String> {
        self.draft.as_ref().filter(|_| matches!(self.kind, QueryKind::Correction))
    }

    /// Whether all of it fits on a card.
    pub fn fits(&self) -> bool {
        let advice = self
            .recommendation
            .iter()
            .flat_map(|advice| [&advice.text].into_iter().chain(&advice.reason));
        let texts =
            [&self.text].into_iter().chain(&self.context).chain(self.options()).chain(&self.draft);
        let size: usize = texts.chain(advice).map(|part| escaped_size(part) + 4).sum();
        size + self.form().map_or(0, Form::size) <= MAX_TEXT
    }

    /// All that a model may have written in it. The headline and the arguments of a tool's call are
    /// not among them, since what is approved must be shown as it will run.
    pub(crate) fn model_texts(&mut self) -> Vec<&mut String> {
        let mut texts = Vec::from_iter(self.context.iter_mut().chain(&mut self.draft));
        texts.extend(
            self.recommendation
                .iter_mut()
                .flat_map(|advice| advice.reason.iter_mut().chain([&mut advice.text])),
        );
        match &mut self.kind {
            QueryKind::Approval(approval) => match &mut approval.subject {
                ApprovalSubject::Call(call) => texts.extend(&mut call.reason),
                ApprovalSubject::Draft => texts.push(&mut self.text),
            },
            QueryKind::Selection { options } => {
                texts.extend(options.iter_mut().chain([&mut self.text]))
            }
            QueryKind::Form(Form(schema)) => {
                strings_in(schema, &mut texts);
                texts.push(&mut self.text);
            }
            _ => texts.push(&mut self.text),
        }
        texts
    }
}

/// The descriptions and the choices in a schema, which are what a person is shown of it.
fn strings_in<'v>(schema: &'v mut serde_json::Value, texts: &mut Vec<&'v mut String>) {
    use serde_json::Value;
    let Value::Object(keywords) = schema else { return };
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("description", Value::String(text)) => texts.push(text),
            ("enum", Value::Array(choices)) => {
                texts.extend(choices.iter_mut().filter_map(|own| match own {
                    Value::String(text) => Some(text),
                    _ => None,
                }))
            }
            (_, value) => strings_in(value, texts),
        }
    }
}
