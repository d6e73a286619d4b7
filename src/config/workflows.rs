//! The `[workflows]` sections.

use handraise_core::{
    rules::{
        guard::{Editable, Guard},
        workflow::{Argument, Gate, INPUT, Step, Work, Workflow},
    },
    text::is_name,
};
use handraise_protocol::card::Kind;

use super::{Mistake, Source, Spanned, Teams, ToolReader, file};

const REVISIONS: u32 = 2;

/// Checks the workflows as written, and turns them into settings.
pub(super) struct WorkflowReader<'c> {
    pub source: &'c Source,
    pub file: &'c file::File,
    pub tools: ToolReader<'c>,
}

impl WorkflowReader<'_> {
    pub(super) fn check_workflows(&self, teams: &Teams, found: &mut Mistake) {
        for name in self.file.workflows.keys() {
            found.note(self.named_workflow("", name, teams));
        }
    }

    pub(super) fn named_workflow(
        &self,
        owner: &str,
        wanted: &Spanned<String>,
        teams: &Teams,
    ) -> Result<Workflow, Mistake> {
        let Some((name, written)) = self.file.workflows.get_key_value(wanted.get_ref().as_str())
        else {
            return Err(self.source.unknown(
                owner,
                "workflow",
                wanted,
                self.file.workflows.keys().map(|name| name.get_ref().as_str()),
            ));
        };
        let mut found = Mistake::none();
        if written.steps.is_empty() || !is_name(name.get_ref()) {
            let message = format!(
                "workflow \"{name}\" needs at least one step, and a name of letters (a to z), digits, _ and -."
            );
            found.add(self.source.mistake_at(name.span(), message));
        }
        let (mut names, mut steps) = (vec![INPUT], Vec::new());
        for step in &written.steps {
            let place = Place {
                reader: self,
                owner: format!("step \"{}\" of workflow \"{name}\"", step.name),
                step,
                names: &names,
                teams,
            };
            let work = found.note(place.work());
            steps.extend(work.map(|work| Step { name: step.name.get_ref().clone(), work }));
            names.push(step.name.get_ref());
        }
        found.or(Workflow {
            name: name.get_ref().clone(),
            description: written.description.clone(),
            steps,
        })
    }
}

/// A step as it was written, and what it may refer to.
struct Place<'a> {
    reader: &'a WorkflowReader<'a>,
    owner: String,
    step: &'a file::Step,
    /// The names that the step may use: the input, and then the earlier steps.
    names: &'a [&'a str],
    teams: &'a Teams<'a>,
}

impl Place<'_> {
    fn mistake(&self, what: &str) -> Mistake {
        self.reader.source.mistake_at(self.step.name.span(), format!("{} {what}", self.owner))
    }

    fn work(&self) -> Result<Work, Mistake> {
        let step = self.step;
        if self.names.contains(&step.name.get_ref().as_str()) || !is_name(step.name.get_ref()) {
            return Err(
                self.mistake("needs a name of its own, of letters (a to z), digits, _ and -.")
            );
        }
        let of_gates = [
            step.by.is_some(),
            step.kind.is_some(),
            step.options.is_some(),
            step.review.is_some(),
            step.revisions.is_some(),
            step.quorum.is_some(),
            step.timeout.is_some(),
            step.requester_counts.is_some(),
            step.editable.is_some(),
            step.recommend.is_some(),
        ];
        if step.ask.is_none() && of_gates.contains(&true)
            || step.tool.is_none() && step.arguments.is_some()
        {
            return Err(self.mistake("has keys of another kind of step. `arguments` goes with `tool`, and `by` and the like with `ask`."));
        }
        match (&step.prompt, &step.tool, &step.ask) {
            (Some(prompt), None, None) => self
                .reader
                .tools
                .template(prompt.get_ref(), prompt.span(), self.names)
                .map(Work::Model),
            (None, Some(tool), None) => self.tool_step(tool),
            (None, None, Some(question)) => self.gate(question).map(Work::Gate),
            _ => Err(self.mistake("needs exactly one of `prompt`, `tool` and `ask`.")),
        }
    }

    fn tool_step(&self, wanted: &Spanned<String>) -> Result<Work, Mistake> {
        if self.reader.file.mcp.contains_key(wanted.get_ref().as_str()) {
            return Err(self.mistake("names an MCP server. A step takes a tool from [tools]."));
        }
        let tool = self.reader.tools.named_tool(&self.owner, wanted, self.teams)?;
        let written = || self.step.arguments.iter().flatten();
        let shape =
            written().map(|(name, value)| (name.clone(), value.get_ref().clone())).collect();
        tool.schema.check_shape(&shape).map_err(|why| {
            self.mistake(&format!("has `arguments` that its tool does not take: {why}."))
        })?;
        let arguments = written().map(|(name, value)| {
            let argument = match value.get_ref().as_str() {
                Some(text) => {
                    Argument::Text(self.reader.tools.template(text, value.span(), self.names)?)
                }
                None => Argument::Fixed(value.get_ref().clone()),
            };
            Ok((name.clone(), argument))
        });
        Ok(Work::Tool { arguments: Mistake::all(arguments)?, tool })
    }

    fn gate(&self, question: &Spanned<String>) -> Result<Gate, Mistake> {
        let (step, earlier) = (self.step, &self.names[1..]);
        let mut found = Mistake::none();
        let by = step.by.as_ref().ok_or_else(|| self.mistake("needs `by`: a team, or \"user\"."));
        let guard = found.note(by.and_then(|by| {
            self.reader.tools.approvers(&self.owner, by, step.quorum.as_ref(), self.teams)
        }));
        let question =
            found.note(self.reader.tools.template(question.get_ref(), question.span(), self.names));
        let reviews = step.review.as_ref().map(|wanted| {
            let position = earlier.iter().position(|name| name == wanted.get_ref());
            position.ok_or_else(|| {
                self.reader.source.unknown(
                    &self.owner,
                    "earlier step",
                    wanted,
                    earlier.iter().copied(),
                )
            })
        });
        let options = step.options.clone().unwrap_or_default();
        let kind =
            step.kind.as_ref().map_or(
                if options.is_empty() { Kind::Approval } else { Kind::Selection },
                |kind| kind.0,
            );
        let editable =
            step.editable.as_ref().map(|own| own.get_ref().0.clone()).unwrap_or_default();
        let has_quorum = step.quorum.as_ref().is_some_and(|quorum| quorum.get_ref().0 > 1);
        let rules = [
            (
                (kind == Kind::Selection) != (options.len() >= 2),
                "must have two or more `options` if it is a selection, and none otherwise.",
            ),
            (
                kind == Kind::Correction && reviews.is_none(),
                "needs `review`, to name the step whose result is to be corrected.",
            ),
            (
                kind != Kind::Approval && has_quorum,
                "has a `quorum`, which only an approval can have.",
            ),
            (
                kind != Kind::Approval && editable != Editable::Everything,
                "has `editable`, which only an approval can have.",
            ),
            (
                matches!(&editable, Editable::Only(names) if !names.is_empty()),
                "is a gate, which has no arguments. Set `editable` to true or false.",
            ),
        ];
        for (_, what) in rules.into_iter().filter(|(is_broken, _)| *is_broken) {
            found.add(self.mistake(what));
        }
        let reviews = reviews.and_then(|reviews| found.note(reviews));
        let Some((guard, question)) = guard.zip(question) else { return Err(found) };
        found.or(Gate {
            question,
            kind,
            options,
            guard: Guard {
                timeout: step.timeout.as_ref().map_or(guard.timeout, |time| time.0),
                requester_counts: step.requester_counts.unwrap_or_default(),
                editable,
                ..guard
            },
            reviews,
            revisions: step.revisions.unwrap_or(REVISIONS),
            recommend: step.recommend.unwrap_or(true),
        })
    }
}
