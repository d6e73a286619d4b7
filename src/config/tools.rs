//! The `[tools]` and `[mcp]` sections, and approvals.

use handraise_core::{
    rules::{
        guard::{Condition, Editable, Guard},
        team::Team,
        tool::{Schema, Tool},
    },
    text::{is_name, template::Template},
};
use handraise_runtime::toolbox::{
    Bounds, Endpoint, McpServer, Program, Runner, ToolBackend, Transport,
};
use serde_json::json;

use super::{
    Functions, Mistake, Source, Spanned, Teams, file, mistake::suggest,
    reading::PLACEHOLDER_ADDRESS,
};

/// Checks the tools, MCP servers and approvals as written, and turns them into settings.
pub(super) struct ToolReader<'c> {
    pub source: &'c Source,
    pub file: &'c file::File,
    pub functions: &'c Functions,
}

impl ToolReader<'_> {
    /// Checks every section, whether an agent uses it or not. Secrets are left until one does.
    pub(super) fn check_tools(&self, teams: &Teams, found: &mut Mistake) {
        let tools = self.file.tools.iter().map(|(name, tool)| ("tool", name, tool.reach()));
        for (noun, name, reach) in tools
            .chain(self.file.mcp.iter().map(|(name, server)| ("MCP server", name, server.reach())))
        {
            let mut mistake = |what| {
                found.add(self.source.mistake_at(name.span(), format!("{noun} \"{name}\" {what}")))
            };
            let backend = [
                reach.command.is_some(),
                reach.url.is_some(),
                self.functions.contains_key(name.get_ref()),
            ];
            if !is_name(name.get_ref()) {
                mistake("needs a name of up to 64 letters (a to z), digits, _ and -.");
            }
            if backend.into_iter().filter(|&has| has).count() != 1 {
                mistake("needs either a `command` or a `url`.");
            }
            if noun == "tool" && self.file.mcp.contains_key(name.get_ref().as_str()) {
                mistake("has the name of an MCP server. Rename one.");
            }
            found
                .note(reach.command.as_ref().map(|command| self.program(command, &[])).transpose());
        }
        for name in self.file.tools.keys() {
            found.note(self.named_tool("", name, teams));
        }
    }

    pub(super) fn named_tool(
        &self,
        owner: &str,
        wanted: &Spanned<String>,
        teams: &Teams,
    ) -> Result<Tool, Mistake> {
        let Some((name, written)) = self.file.tools.get_key_value(wanted.get_ref().as_str()) else {
            return Err(self.source.unknown(
                owner,
                "tool",
                wanted,
                self.file
                    .tools
                    .keys()
                    .chain(self.file.mcp.keys())
                    .map(|name| name.get_ref().as_str()),
            ));
        };
        let owner = format!("tool \"{name}\"");
        let (json, span) = match (self.functions.get(name.get_ref()), &written.parameters) {
            (Some((_, schema)), _) => (schema.clone(), name.span()),
            (None, Some(parameters)) => (parameters.get_ref().clone(), parameters.span()),
            (None, None) => (
                json!({ "type": "object", "properties": {}, "additionalProperties": false }),
                name.span(),
            ),
        };
        let schema = Schema::new(json).map_err(|why| {
            self.source.mistake_at(
                span,
                format!("the `parameters` of {owner} are not a usable JSON Schema: {why}."),
            )
        });
        let mut found = Mistake::none();
        let schema = found.note(schema);
        let guard = written
            .approval
            .as_ref()
            .and_then(|approval| found.note(self.guard(&owner, approval, schema.as_ref(), teams)));
        let Some(schema) = schema else { return Err(found) };
        found.or(Tool {
            name: name.get_ref().clone(),
            description: written.description.clone(),
            guard,
            schema,
            idempotent: written.idempotent,
        })
    }

    /// Reads the review of replies, which is an approval with the reply's text as its one argument.
    pub(super) fn review(
        &self,
        owner: &str,
        written: &file::Approval,
        teams: &Teams,
    ) -> Result<Guard, Mistake> {
        if written.template.is_some()
            || written.confidence.is_some()
            || written.by.get_ref() == Team::USER
        {
            let message = format!(
                "the `review` of {owner} must be by a team, and has no `template` or `confidence`."
            );
            return Err(self.source.mistake_at(written.by.span(), message));
        }
        let schema = Schema::new(
            json!({ "type": "object", "properties": { "text": { "type": "string" } } }),
        );
        self.guard(owner, written, schema.ok().as_ref(), teams)
    }

    /// A guard with its people and their quorum.
    pub(super) fn approvers(
        &self,
        owner: &str,
        by: &Spanned<String>,
        quorum: Option<&Spanned<file::Count>>,
        teams: &Teams,
    ) -> Result<Guard, Mistake> {
        let mut guard = Guard::by(match by.get_ref().as_str() {
            Team::USER => Team::user(),
            name => teams.get(name).cloned().ok_or_else(|| {
                self.source.unknown(owner, "team", by, teams.keys().copied().chain([Team::USER]))
            })?,
        });
        if let Some(quorum) = quorum {
            let people = guard.by.members.len().max(1);
            guard.quorum = quorum.get_ref().0 as usize;
            if guard.quorum > people
                && !guard.by.members.iter().any(|member| member.as_str() == PLACEHOLDER_ADDRESS)
            {
                let message = format!(
                    "{owner} needs {} approvals, and \"{by}\" can give {people}. Lower `quorum`.",
                    guard.quorum
                );
                return Err(self.source.mistake_at(quorum.span(), message));
            }
        }
        Ok(guard)
    }

    fn guard(
        &self,
        owner: &str,
        written: &file::Approval,
        schema: Option<&Schema>,
        teams: &Teams,
    ) -> Result<Guard, Mistake> {
        let mut found = Mistake::none();
        let guard = found.note(self.approvers(owner, &written.by, written.quorum.as_ref(), teams));
        let when = written.when.as_ref().map(|when| {
            Condition::new(when.get_ref(), schema).map_err(|why| {
                self.source
                    .mistake_at(when.span(), format!("the `when` of {owner} cannot work: {why}."))
            })
        });
        if let Some(confidence) =
            written.confidence.as_ref().filter(|least| !(0.0..=1.0).contains(least.get_ref()))
        {
            found.add(
                self.source.mistake_at(confidence.span(), "`confidence` must be from 0 to 1."),
            );
        }
        let names = schema.map(Schema::properties).unwrap_or_default();
        let when = when.and_then(|when| found.note(when));
        let sentence = written
            .template
            .as_ref()
            .and_then(|text| found.note(self.template(text.get_ref(), text.span(), &names)));
        let editable = found.note(self.editable(owner, written.editable.as_ref(), &names));
        let Some((guard, editable)) = guard.zip(editable) else { return Err(found) };
        found.or(Guard {
            timeout: written.timeout.as_ref().map_or(guard.timeout, |time| time.0),
            when,
            confidence: written.confidence.as_ref().map(|least| *least.get_ref()),
            sentence,
            requester_counts: written.requester_counts,
            editable,
            ..guard
        })
    }

    /// A schema that lists no `arguments` takes any, so any may be named then.
    fn editable(
        &self,
        owner: &str,
        written: Option<&Spanned<file::Editable>>,
        arguments: &[&str],
    ) -> Result<Editable, Mistake> {
        let Some(written) = written else { return Ok(Editable::default()) };
        let editable = &written.get_ref().0;
        if let Editable::Only(names) = editable
            && !arguments.is_empty()
            && let Some(name) = names.iter().find(|name| !arguments.contains(&name.as_str()))
        {
            let (owner, name) =
                (format!("the `editable` of {owner}"), Spanned::new(written.span(), name.clone()));
            return Err(self.source.unknown(&owner, "argument", &name, arguments.iter().copied()));
        }
        Ok(editable.clone())
    }

    pub(super) fn template(
        &self,
        text: &str,
        span: std::ops::Range<usize>,
        names: &[&str],
    ) -> Result<Template, Mistake> {
        Template::new(&text.replace("\r\n", "\n"), names).map_err(|name| {
            self.source.mistake_at(
                span,
                format!("{{{name}}} stands for nothing here. {}", suggest(&name, names)).trim_end(),
            )
        })
    }

    /// Returns how to run the tool, or `None` if no runnable tool has that name.
    pub(super) fn runner(&self, name: &str) -> Option<Result<Runner, Mistake>> {
        let written = self.file.tools.get(name)?;
        let backend = match self.transport(&written.reach()) {
            Ok(Some(Transport::Command(program))) => ToolBackend::Command(program),
            Ok(Some(Transport::Http(endpoint))) => ToolBackend::Http {
                endpoint,
                get: written.method.as_ref().is_some_and(|get| get.0),
            },
            Ok(None) => ToolBackend::Function(self.functions.get(name)?.0.clone()),
            Err(mistake) => return Some(Err(mistake)),
        };
        Some(Ok(Runner { backend, bounds: self.bounds(&written.reach()) }))
    }

    /// Returns the MCP server, or `None` if none has that name.
    pub(super) fn mcp_server(
        &self,
        name: &str,
        teams: &Teams,
    ) -> Option<Result<McpServer, Mistake>> {
        let (written, mut found) = (self.file.mcp.get(name)?, Mistake::none());
        let guard = written.approval.as_ref().and_then(|approval| {
            found.note(self.guard(&format!("MCP server \"{name}\""), approval, None, teams))
        });
        let Some(transport) = found.note(self.transport(&written.reach()).transpose()?) else {
            return Some(Err(found));
        };
        Some(found.or(McpServer {
            name: name.to_owned(),
            transport,
            bounds: self.bounds(&written.reach()),
            guard: guard.unwrap_or_else(|| Guard::by(Team::user())),
            only: written.tools.clone(),
            unguarded: written.unguarded.clone(),
        }))
    }

    fn transport(&self, reach: &file::Reach) -> Result<Option<Transport>, Mistake> {
        Ok(match (reach.command, reach.url) {
            (Some(command), _) => Some(Transport::Command(self.program(command, reach.env)?)),
            (_, Some(url)) => Some(Transport::Http(self.endpoint(url, reach)?)),
            (None, None) => None,
        })
    }

    fn program(
        &self,
        command: &Spanned<Vec<String>>,
        env: &[Spanned<String>],
    ) -> Result<Program, Mistake> {
        let (name, arguments) =
            command.get_ref().split_first().map_or(("", &[][..]), |(name, rest)| (name, rest));
        let folder = std::path::absolute(self.source.beside(".".as_ref())).unwrap_or_default();
        let path = which::which_in(name, std::env::var_os("PATH"), &folder).map_err(|_| {
            let message = format!("there is no program {name:?} that can be run. Check its path, which starts at this file, and that it is executable.");
            self.source.mistake_at(command.span(), message)
        })?;
        let variable = |entry: &Spanned<String>| match entry.get_ref().split_once('=') {
            Some((name, value)) => Ok((name.to_owned(), value.into())),
            None => Ok((entry.get_ref().clone(), self.source.variable("env", entry)?)),
        };
        Ok(Program {
            path,
            arguments: arguments.to_vec(),
            folder,
            environment: Mistake::all(env.iter().map(variable))?,
        })
    }

    fn endpoint(&self, url: &file::HttpUrl, reach: &file::Reach) -> Result<Endpoint, Mistake> {
        Ok(Endpoint {
            url: url.0.clone(),
            headers: self.source.headers(reach.headers, reach.headers_env)?,
        })
    }

    fn bounds(&self, reach: &file::Reach) -> Bounds {
        let default = Bounds::default();
        let count = |count: &Option<file::Count>| count.as_ref().map(|count| count.0 as usize);
        Bounds {
            timeout: reach.timeout.as_ref().map_or(default.timeout, |time| time.0),
            output_bytes: count(reach.max_output).unwrap_or(default.output_bytes),
            running_tools: count(&self.file.limits.running_tools).unwrap_or(default.running_tools),
        }
    }
}
