//! An approver changes the arguments or the draft that they were asked about.

use std::collections::BTreeSet;

use handraise_xmpp::{
    BareJid,
    card::{Change, Edit, Taken},
    text,
};

use super::Desk;
use crate::{
    guard::Editable,
    query::{Draft, Query, Question},
    tool::{self, Arguments},
};

/// How many changes are listed, and how much of each value. The request itself is shown whole.
const LISTED_CHANGES: usize = 20;
const VALUE_LENGTH: usize = 200;

impl Desk<'_> {
    /// Returns what it counts as and the text to keep. An edit that changes nothing is an approval.
    pub(super) fn edit_draft(
        &self,
        query: &mut Query,
        by: &BareJid,
        text: &str,
    ) -> Result<(Taken, String), String> {
        let edited = Question { draft: Some(text.to_owned()), ..query.question.clone() };
        let (Some(draft), Some(approval)) = (&query.question.draft, &mut query.approval) else {
            return Err("it has no text to edit".to_owned());
        };
        if draft == text {
            return Ok((Taken::Approval, String::new()));
        } else if approval.editable.is_nothing() {
            return Err(NOT_EDITABLE.to_owned());
        } else if text.is_empty() || !edited.fits() {
            return Err("the text must be there, and under 64 KiB".to_owned());
        }
        let [from, to] = [draft, text].map(|text| Some(text::clip(text, VALUE_LENGTH)));
        let changes = vec![Change { name: "text".to_owned(), from, to }];
        approval.edit = Some(Edit { by: by.clone(), changes });
        Ok((Taken::Edit, text.to_owned()))
    }

    /// As [`Self::edit_draft`], for the arguments of a tool.
    pub(super) fn edit_arguments(
        &self,
        query: &mut Query,
        by: &BareJid,
        edited: &Arguments,
    ) -> Result<(Taken, String), String> {
        let approval = query.approval.as_mut().ok_or(NOT_EDITABLE)?;
        let call = approval.call.as_mut().ok_or(NOT_EDITABLE)?;
        let tool = self.rules.tool(&call.tool).ok_or("its tool is no longer in the config")?;
        let names: BTreeSet<_> = call.arguments.keys().chain(edited.keys()).collect();
        let changed: Vec<_> = names
            .into_iter()
            .filter(|name| call.arguments.get(*name) != edited.get(*name))
            .collect();
        let known = tool.schema.properties();
        for name in &changed {
            if !known.contains(&name.as_str()) && !call.arguments.contains_key(*name) {
                return Err(format!("{} has no argument {name:?}", tool.name));
            }
            // The config may have become stricter since the request was made.
            let today = tool.guard.as_ref().map(|guard| &guard.editable);
            today
                .into_iter()
                .chain([&approval.editable])
                .try_for_each(|own| may_edit(own, name))?;
        }
        tool.schema.check(edited)?;
        if changed.is_empty() {
            return Ok((Taken::Approval, String::new()));
        }
        let change = |name: &String| {
            let shown = |text: &str| text::clip(&tool::reveal(text), VALUE_LENGTH);
            let [from, to] = [&call.arguments, edited]
                .map(|arguments| arguments.get(name).map(|value| shown(&value.to_string())));
            Change { name: shown(name), from, to }
        };
        let changes = changed.into_iter().take(LISTED_CHANGES).map(change).collect();
        approval.edit = Some(Edit { by: by.clone(), changes });
        query.question.text = self.sentence(&call.tool, edited);
        Ok((Taken::Edit, tool::show(call.edited.insert(edited.clone()))))
    }

    /// The edited request, for the same people and with the same deadline.
    pub(super) fn successor(&self, edited: &Query, editor: BareJid) -> Draft {
        let (mut question, mut approval) =
            (Question { recommendation: None, ..edited.question.clone() }, edited.approval.clone());
        if let Some(approval) = &mut approval {
            approval.editor = Some(editor);
            match &mut approval.call {
                Some(call) => call.arguments = call.edited.take().unwrap_or_default(),
                None => question.draft = edited.deciding_reply().map(|reply| reply.text.clone()),
            }
        }
        Draft {
            team: edited.team.clone(),
            backups: edited.route.stages.iter().skip(1).map(|stage| stage.team.clone()).collect(),
            barred: edited.route.barred.clone(),
            deadline: edited.deadline,
            question,
            approval,
            relay: edited.relay,
            waiter: edited.waiter.clone(),
        }
    }
}

const NOT_EDITABLE: &str = "this request can only be approved as it is, or rejected";

fn may_edit(editable: &Editable, name: &str) -> Result<(), String> {
    match editable {
        Editable::Only(names) if names.is_empty() => Err(NOT_EDITABLE.to_owned()),
        Editable::Only(names) if !names.iter().any(|own| own == name) => {
            Err(format!("{name:?} cannot be changed, only {}", names.join(", ")))
        }
        Editable::Only(_) | Editable::Everything => Ok(()),
    }
}
