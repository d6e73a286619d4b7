//! One agent's section, with all that it names, as its rules and as the settings that run it.

use std::collections::HashMap;

use handraise_core::rules::{Limits, Rules, Traces, decision_words::DecisionWords};
use handraise_core::text::unmarked;
use handraise_runtime::{
    AgentSettings, UploadSettings,
    eval::EvalSettings,
    toolbox::{McpServer, Runner},
};

use super::{Config, Mistake, Spanned, Teams, appearance, chosen, file};

type Runners = HashMap<String, Runner>;

impl Config {
    /// Each agent's rules and whether it has a model, for a command that changes the store beside the
    /// agents. An operator's shell has none of their secrets. Every agent gets every team, since only
    /// a running agent knows which tools an MCP server has, and so which teams guard them.
    pub fn rules_without_secrets(&self) -> Result<Vec<Rules>, Mistake> {
        let (mut found, mut all) = (Mistake::none(), Vec::new());
        let teams = self.team_reader().teams(&mut found);
        for (name, agent) in &self.file.agents {
            let mut rules = self.rules(name.get_ref(), agent, &teams, &mut found);
            for team in teams.values() {
                if rules.teams.iter().all(|own| own.name != team.name) {
                    rules.teams.push(team.clone());
                }
            }
            // No model is called under these rules, so how much it would be shown does not matter.
            rules.window_bytes =
                agent.model.as_ref().or(self.file.model.as_ref()).map(|_| usize::MAX / 4);
            all.push(rules);
        }
        found.or(all)
    }

    /// It reads no secret. What has a mistake is left out.
    pub(super) fn rules(
        &self,
        name: &str,
        agent: &file::Agent,
        known: &Teams,
        found: &mut Mistake,
    ) -> Rules {
        let (owner, mut rules) =
            (format!("agent \"{name}\""), Rules::new(agent.jid.get_ref().0.clone()));
        let mut taken = handraise_core::model::tools::OWN_TOOLS.map(str::to_owned).to_vec();
        taken.extend(agent.remembers.then(|| handraise_core::model::tools::REMEMBER.to_owned()));
        let mut take = |tool: &str, wanted: &Spanned<String>| {
            if taken.iter().any(|other| other == tool) {
                let message = format!(
                    "{owner} would have the tool {tool} twice. Give each team, library, tool and workflow its own name, and list it once."
                );
                return Err(self.source.mistake_at(wanted.span(), message));
            }
            taken.push(tool.to_owned());
            Ok(())
        };
        for wanted in &agent.experts {
            let Some(team) = known.get(wanted.get_ref().as_str()) else {
                found.add(self.source.unknown(&owner, "team", wanted, known.keys().copied()));
                continue;
            };
            found.note(take(&team.tool_name, wanted));
            rules.teams.push(team.clone());
        }
        for wanted in &agent.documents {
            let Some(library) = found.note(self.libraries().listed(&owner, wanted)) else {
                continue;
            };
            found.note(take(&library.tool_name, wanted));
            rules.libraries.push(library);
        }
        if let Some(flag) = agent.search_first.as_ref().filter(|flag| *flag.get_ref()) {
            rules.searches_first = true;
            if agent.documents.is_empty() {
                let message =
                    format!("{owner} has `search_first`, and nothing to search. Add `documents`.");
                found.add(self.source.mistake_at(flag.span(), message));
            }
        }
        for wanted in &agent.tools {
            found.note(take(wanted.get_ref(), wanted));
            if !self.file.mcp.contains_key(wanted.get_ref().as_str()) {
                rules
                    .tools
                    .extend(found.note(self.tool_reader().named_tool(&owner, wanted, known)));
            }
        }
        for wanted in &agent.workflows {
            found.note(take(wanted.get_ref(), wanted));
            rules
                .workflows
                .extend(found.note(self.workflow_reader().named_workflow(&owner, wanted, known)));
        }
        if let Some(allow) = &agent.allow {
            rules.allow = allow.iter().map(|allowed| allowed.0.clone()).collect();
        }
        let (written, default) = (&self.file.limits, Limits::default());
        let limits = Limits {
            messages_per_minute: written
                .messages_per_minute
                .as_ref()
                .map_or(default.messages_per_minute, |count| count.0),
            open_queries: written
                .open_queries
                .as_ref()
                .map_or(default.open_queries, |count| count.0 as usize),
        };
        let (others, notices) = (
            self.agent_addresses().cloned(),
            appearance::notices(&self.source, &self.file, agent, found),
        );
        let file::Decisions { affirmative, refusals } = &self.file.decisions;
        Rules {
            name: agent.name.as_ref().map_or(name, |name| name.get_ref().trim()).to_owned(),
            rooms: agent.rooms.iter().map(|room| room.0.clone().into()).collect(),
            notices,
            prompt: found.note(self.quality_reader().prompt(agent)).unwrap_or_default(),
            screens: found
                .note(self.quality_reader().screens(&owner, agent, known))
                .unwrap_or_default(),
            reviewers: agent.reviewers.iter().map(|reviewer| reviewer.0.clone().into()).collect(),
            remembers: agent.remembers,
            prices: self.prices(),
            traces: self.file.traces.as_ref().map(|traces| Traces { with_text: traces.with_text }),
            decisions: agent.decisions.unwrap_or(rules.decisions),
            review: agent
                .review
                .as_ref()
                .and_then(|review| found.note(self.tool_reader().review(&owner, review, known))),
            words: DecisionWords::new(affirmative.as_deref(), refusals.as_deref()),
            limits,
            trusted: others
                .chain(agent.trusts.iter().map(|trusted| trusted.0.clone()))
                .map(Into::into)
                .collect(),
            takeover_idle: agent.takeover_idle.as_ref().map_or(rules.takeover_idle, |time| time.0),
            gateway: self.public_reader().rules(name, agent),
            welcome: agent
                .welcome
                .as_ref()
                .map(|text| unmarked(text))
                .filter(|text| !text.is_empty()),
            language: agent.language.as_ref().map_or(rules.language, |language| language.0),
            people: self.reach_reader().people(),
            sends_mail: self.file.email.is_some(),
            push_services: self.reach_reader().push_services(),
            console_url: self.public_url().map(String::from),
            keep_for: self.file.store.keep_for.as_ref().map(|time| time.0),
            webhooks: found
                .note(self.team_reader().webhooks(known, false))
                .into_iter()
                .flatten()
                .map(|(webhook, _)| webhook)
                .collect(),
            ..rules
        }
    }

    /// One agent's rules and how its tools are run. It reads no password and no model's key.
    pub fn for_a_rehearsal(&self, name: &str) -> Result<(Rules, Runners, Vec<McpServer>), Mistake> {
        let agent = self.file.agents.iter().find(|(own, _)| own.get_ref() == name);
        let (_, agent) = agent.ok_or_else(|| self.source.mistake("it has no agent."))?;
        let mut found = Mistake::none();
        let teams = self.team_reader().teams(&mut found);
        let rules = self.rules(name, agent, &teams, &mut found);
        let (runners, mcp_servers) = self.runners(agent, &rules, &teams, &mut found);
        found.or((rules, runners, mcp_servers))
    }

    /// What `eval` needs of the agent that `--agent` names, or else the only one. It reads no password.
    pub fn for_an_eval(&self, typed: Option<&str>) -> Result<EvalSettings, Mistake> {
        let names: Vec<_> = self.file.agents.keys().map(|name| name.get_ref().as_str()).collect();
        let name = chosen("agent", typed, &names)?;
        let (agent, mut found) = (&self.file.agents[name], Mistake::none());
        let model = agent.model.as_ref().or(self.file.model.as_ref());
        let model = model
            .ok_or_else(|| self.source.mistake("it has no model to try. Add a [model] section."))?;
        let teams = self.team_reader().teams(&mut found);
        let mut rules = self.rules(name, agent, &teams, &mut found);
        let servers = agent
            .tools
            .iter()
            .filter_map(|name| self.tool_reader().mcp_server(name.get_ref(), &teams));
        let mcp_servers = found.note(Mistake::all(servers)).unwrap_or_default();
        let mut libraries = found.note(self.libraries().all()).unwrap_or_default();
        libraries.retain(|library| rules.libraries.iter().any(|own| own.name == library.name));
        rules.min_similarity = self.min_similarity();
        found.or(())?;
        Ok(EvalSettings {
            rules,
            model: self.model_reader().model(model.get_ref(), model.span())?,
            moderators: self.quality_reader().moderators(agent)?,
            mcp_servers,
            embeddings: self.embeddings()?,
            libraries,
            store: self.store()?,
        })
    }

    fn runners(
        &self,
        agent: &file::Agent,
        rules: &Rules,
        teams: &Teams,
        found: &mut Mistake,
    ) -> (Runners, Vec<McpServer>) {
        // A tool with a mistake is not in the rules, and may have more.
        let listed = || agent.tools.iter().map(|wanted| wanted.get_ref());
        let tools = listed().chain(rules.all_tools().map(|tool| &tool.name));
        let runners = tools
            .filter_map(|name| Some((name.clone(), found.note(self.tool_reader().runner(name)?)?)))
            .collect();
        let mcp_servers = listed()
            .filter_map(|name| found.note(self.tool_reader().mcp_server(name, teams)?))
            .collect();
        (runners, mcp_servers)
    }

    pub(super) fn agent(
        &self,
        name: &Spanned<String>,
        agent: &file::Agent,
        mut rules: Rules,
        teams: &Teams,
    ) -> Result<AgentSettings, Mistake> {
        let model = agent.model.as_ref().or(self.file.model.as_ref());
        let mistake =
            |what| self.source.mistake_at(name.span(), format!("agent \"{name}\" {what}"));
        let mut found = Mistake::none();
        if model.is_none() && agent.experts.is_empty() && agent.workflows.is_empty() {
            found.add(mistake(
                "has neither a model nor a team. Add a [model] section, or `experts`.",
            ));
        }
        let mut steps = rules.workflows.iter().flat_map(|workflow| &workflow.steps);
        if model.is_none()
            && steps
                .any(|step| matches!(step.work, handraise_core::rules::workflow::Work::Model(_)))
        {
            found.add(mistake(
                "has a workflow with a `prompt`, and no model. Add a [model] section.",
            ));
        }
        let password = self
            .source
            .secret("password", &agent.password_env, &agent.password_file)
            .and_then(|password| {
                password.ok_or_else(|| {
                    mistake("has no password. Add `password_env` or `password_file`.")
                })
            });
        let model = model
            .and_then(|model| found.note(self.model_reader().model(model.get_ref(), model.span())));
        let uploads = self.uploads();
        rules.fetches_images = uploads.is_some();
        rules.model_takes_images =
            model.iter().flat_map(|model| model.chain()).any(|model| model.takes_images);
        let webhooks = found.note(self.team_reader().webhooks(teams, true)).into_iter().flatten();
        let callbacks =
            found.note(self.public_reader().callbacks(name.get_ref())).into_iter().flatten();
        let collector = found.note(self.quality_reader().collector()).flatten();
        let webhooks =
            webhooks.map(|(_, endpoint)| endpoint).chain(callbacks).chain(collector).collect();
        let moderators = found.note(self.quality_reader().moderators(agent)).unwrap_or_default();
        let profile = appearance::profile(&self.source, agent, &rules, &mut found);
        let (runners, mcp_servers) = self.runners(agent, &rules, teams, &mut found);
        let Some(password) = found.note(password) else { return Err(found) };
        let name = name.get_ref().clone();
        found.or(AgentSettings {
            name,
            password,
            profile,
            webhooks,
            model,
            moderators,
            runners,
            mcp_servers,
            uploads,
            rules,
        })
    }

    /// An upload service is most often part of the XMPP server, so that server's CA is trusted for
    /// it too. Reading the server reports a `ca_file` that cannot be used.
    fn uploads(&self) -> Option<UploadSettings> {
        let hosts = &self.file.images.as_ref().filter(|images| !images.hosts.is_empty())?.hosts;
        let ca_file = self.file.xmpp.ca_file.as_ref().map(|own| self.source.beside(own.get_ref()));
        Some(UploadSettings {
            hosts: hosts.iter().map(|host| host.0.clone()).collect(),
            tls: handraise_xmpp::server_tls(ca_file.as_deref(), None).ok()?,
        })
    }
}
