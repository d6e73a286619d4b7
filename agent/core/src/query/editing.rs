//! An approver changes the arguments or the draft that they were asked about.

use std::collections::BTreeSet;

use handraise_protocol::card::{Change, Edit, Outcome, Taken};
use handraise_protocol::text::clip;
use handraise_protocol::{Address, Code};

use super::Query;
use super::approval::{self, Approval, ApprovalSubject};
use super::kind::{QueryKind, Question};
use super::lifecycle;
use super::queries::Queries;
use crate::rules::guard::Editable;
use crate::rules::tool::{self, Arguments};

/// How many changes are listed, and how much of each value. The request itself is shown whole.
const LISTED_CHANGES: usize = 20;
const VALUE_LENGTH: usize = 200;
const NOT_EDITABLE: &str = "this request can only be approved as it is, or rejected";

/// Returns what it counts as and the text to keep. An edit that changes nothing is an approval.
pub(super) fn edit_draft(
    query: &mut Query,
    by: &Address,
    text: &str,
) -> Result<(Taken, String), String> {
    let draft = query.question().draft.clone().ok_or("it has no text to edit")?;
    let fits = Question { draft: Some(text.to_owned()), ..query.question().clone() }.fits();
    if draft == text {
        return Ok((Taken::Approval, String::new()));
    }
    let approval = query
        .approval_mut()
        .filter(|approval| !approval.editable.is_nothing())
        .ok_or(NOT_EDITABLE)?;
    if text.is_empty() || !fits {
        return Err("the text must be there, and under 64 KiB".to_owned());
    }
    let [from, to] = [&draft, text].map(|text| Some(clip(text, VALUE_LENGTH)));
    approval.edit =
        Some(Edit { by: by.clone(), changes: vec![Change { name: "text".to_owned(), from, to }] });
    Ok((Taken::Edit, text.to_owned()))
}

/// The same as [`edit_draft`], for the arguments of a tool.
pub(super) fn edit_arguments(
    cx: &Queries,
    query: &mut Query,
    by: &Address,
    edited: &Arguments,
) -> Result<(Taken, String), String> {
    let Some(Approval { subject: ApprovalSubject::Call(call), editable, edit, .. }) =
        query.approval_mut()
    else {
        return Err(NOT_EDITABLE.to_owned());
    };
    let tool = cx.rules.tool(&call.tool).ok_or("its tool is no longer in the config")?;
    let names: BTreeSet<_> = call.arguments.keys().chain(edited.keys()).collect();
    let changed: Vec<_> =
        names.into_iter().filter(|name| call.arguments.get(*name) != edited.get(*name)).collect();
    let known = tool.schema.properties();
    for name in &changed {
        if !known.contains(&name.as_str()) && !call.arguments.contains_key(*name) {
            return Err(format!("{} has no argument {name:?}", tool.name));
        }
        // The config may have become stricter since the request was made.
        let today = tool.guard.as_ref().map(|guard| &guard.editable);
        today
            .into_iter()
            .chain([&*editable])
            .try_for_each(|editable| check_editable(editable, name))?;
    }
    tool.schema.check(edited)?;
    if changed.is_empty() {
        return Ok((Taken::Approval, String::new()));
    }
    let change = |name: &String| {
        let shown = |text: &str| clip(&tool::reveal(text), VALUE_LENGTH);
        let [from, to] = [&call.arguments, edited]
            .map(|arguments| arguments.get(name).map(|value| shown(&value.to_string())));
        Change { name: shown(name), from, to }
    };
    *edit = Some(Edit {
        by: by.clone(),
        changes: changed.into_iter().take(LISTED_CHANGES).map(change).collect(),
    });
    call.edited = Some(edited.clone());
    query.content.question.text = approval::headline(cx.rules, &tool.name, edited);
    Ok((Taken::Edit, tool::show(edited)))
}

fn check_editable(editable: &Editable, name: &str) -> Result<(), String> {
    match editable {
        Editable::Only(names) if names.is_empty() => Err(NOT_EDITABLE.to_owned()),
        Editable::Only(names) if !names.iter().any(|own| own == name) => {
            Err(format!("{name:?} cannot be changed, only {}", names.join(", ")))
        }
        Editable::Only(_) | Editable::Everything => Ok(()),
    }
}

/// Others must approve the edit too. So the query ends, and the edited request is put to the same
/// people, with the same deadline, as a new query with this code.
pub(super) fn replace(cx: &Queries, mut edited: Query, editor: Address, code: Code) {
    lifecycle::end(
        cx,
        &mut edited,
        Outcome::Modified { by: editor.clone(), successor: Some(code) },
    );
    let mut question = Question { recommendation: None, ..edited.question().clone() };
    if let QueryKind::Approval(approval) = &mut question.kind {
        approval.editor = Some(editor);
        match &mut approval.subject {
            ApprovalSubject::Call(call) => call.arguments = call.edited.take().unwrap_or_default(),
            ApprovalSubject::Draft => {
                question.draft = edited.deciding_reply().map(|reply| reply.text.clone())
            }
        }
    }
    let deadline = edited.deadline;
    lifecycle::replace(cx, edited, code, question, deadline);
}
