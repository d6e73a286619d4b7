//! The keys by which an agent is watched and guarded: screens, traces, prices and its prompt's file.

use std::{collections::HashMap, fs, time::Duration};

use handraise_core::rules::screen::{Action, Screen, Secret, Side, Test};
use handraise_core::rules::{Prices, Traces, guard::Condition, guard::Guard, tool::Schema};
use handraise_core::text::unmarked;
use handraise_runtime::{ModelSettings, WebhookEndpoint};
use serde_json::json;

use super::file::{self, ScreenAction, Screened, SecretKind};
use super::{Mistake, Source, Spanned, Teams, model::ModelReader};

/// Every message waits for a moderation model, so by default it gets less time than others.
const MODERATION_TIME: Duration = Duration::from_secs(10);

pub(super) struct QualityReader<'c> {
    pub source: &'c Source,
    pub file: &'c file::File,
}

impl QualityReader<'_> {
    pub fn prompt(&self, agent: &file::Agent) -> Result<String, Mistake> {
        let Some(written) = &agent.prompt_file else {
            return Ok(agent.prompt.replace("\r\n", "\n"));
        };
        let (path, mistake) = (self.source.beside(written.get_ref()), |why| {
            self.source.mistake_at(written.span(), why)
        });
        if !agent.prompt.is_empty() {
            return Err(mistake("`prompt` is set too. Keep one of them.".to_owned()));
        }
        let bytes = fs::read(&path)
            .map_err(|error| mistake(format!("cannot read {}: {error}.", path.display())))?;
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => Ok(text.replace("\r\n", "\n")),
            _ => Err(mistake(format!("{} is not text in UTF-8. Save it as that.", path.display()))),
        }
    }

    pub fn prices(&self) -> Prices {
        let own = self.file.agents.values().filter_map(|agent| agent.model.as_ref());
        let models = self.file.model.iter().chain(own).flat_map(|model| {
            std::iter::successors(Some(model.get_ref()), |model| {
                Some(model.fallback.as_ref()?.get_ref())
            })
        });
        let price = |model: &file::Model| {
            let [input, output] =
                [&model.input_price, &model.output_price].map(|own| own.as_ref().map(|own| own.0));
            input
                .or(output)
                .map(|_| (model.name.clone(), (input.unwrap_or(0.0), output.unwrap_or(0.0))))
        };
        Prices(models.filter_map(price).collect())
    }

    pub fn collector(&self) -> Result<Option<WebhookEndpoint>, Mistake> {
        let Some(file::Traces { url, headers, headers_env, .. }) = &self.file.traces else {
            return Ok(None);
        };
        let mut url = url.0.clone();
        let base = url.path().trim_end_matches('/').trim_end_matches("/v1/traces").to_owned();
        url.set_path(&format!("{base}/v1/traces"));
        let headers = self.source.headers(headers, headers_env)?;
        Ok(Some(WebhookEndpoint { name: Traces::ENDPOINT.to_owned(), url, key: None, headers }))
    }

    /// Checks every screen, whether an agent uses it or not.
    pub fn check_screens(&self, teams: &Teams, found: &mut Mistake) {
        for (name, written) in &self.file.screens {
            found.note(self.screen(name, written, teams));
        }
    }

    pub fn screens(
        &self,
        owner: &str,
        agent: &file::Agent,
        teams: &Teams,
    ) -> Result<Vec<Screen>, Mistake> {
        let first_team = agent.experts.first().and_then(|name| teams.get(name.get_ref().as_str()));
        Mistake::all(agent.screens.iter().map(|wanted| {
            let Some((name, written)) = self.file.screens.get_key_value(wanted.get_ref().as_str())
            else {
                let known = self.file.screens.keys().map(|name| name.get_ref().as_str());
                return Err(self.source.unknown(owner, "screen", wanted, known));
            };
            let mut screen = self.screen(name, written, teams)?;
            screen.guard = screen.guard.or_else(|| first_team.cloned().map(Guard::by));
            if screen.guard.is_none() && screen.action == Action::Review {
                let why = format!(
                    "{owner} has no team for screen \"{name}\" to ask. Give the screen a `team`."
                );
                return Err(self.source.mistake_at(wanted.span(), why));
            }
            Ok(screen)
        }))
    }

    pub fn moderators(
        &self,
        agent: &file::Agent,
    ) -> Result<HashMap<String, ModelSettings>, Mistake> {
        let models = ModelReader { source: self.source, file: self.file };
        Mistake::all(agent.screens.iter().filter_map(|name| {
            let written = self.file.screens.get(name.get_ref().as_str())?.moderation.as_ref()?;
            let timeout = written.get_ref().timeout.as_ref().map_or(MODERATION_TIME, |time| time.0);
            let model = models.model(written.get_ref(), written.span());
            Some(model.map(|model| (name.get_ref().clone(), ModelSettings { timeout, ..model })))
        }))
    }

    fn screen(
        &self,
        name: &Spanned<String>,
        written: &file::Screen,
        teams: &Teams,
    ) -> Result<Screen, Mistake> {
        let (owner, test) = (format!("screen \"{name}\""), self.test(name, written)?);
        let action = match written.action.get_ref() {
            ScreenAction::Block => Action::Block,
            ScreenAction::Review => Action::Review,
            ScreenAction::Redact if matches!(test, Test::Pattern(_) | Test::Secrets(_)) => {
                Action::Redact
            }
            ScreenAction::Redact => {
                let why = format!(
                    "{owner} cannot tell which words to redact. Use `pattern` or `finds`, or another `action`."
                );
                return Err(self.source.mistake_at(written.action.span(), why));
            }
        };
        let team = written.team.as_ref().map(|wanted| {
            let team = teams.get(wanted.get_ref().as_str());
            team.ok_or_else(|| self.source.unknown(&owner, "team", wanted, teams.keys().copied()))
        });
        Ok(Screen {
            name: name.get_ref().clone(),
            sides: match written.of {
                Some(Screened::Messages) => vec![Side::User],
                Some(Screened::Replies) => vec![Side::Reply],
                Some(Screened::Both) | None => vec![Side::User, Side::Reply],
            },
            test,
            action,
            guard: team.transpose()?.cloned().map(Guard::by),
            message: written.message.as_deref().map(unmarked).filter(|text| !text.is_empty()),
        })
    }

    fn test(&self, name: &Spanned<String>, written: &file::Screen) -> Result<Test, Mistake> {
        let file::Screen { finds, pattern, when, moderation, judge, .. } = written;
        let secret = |kind: &SecretKind| match kind {
            SecretKind::CardNumbers => Secret::CardNumber,
            SecretKind::Ibans => Secret::Iban,
            SecretKind::ApiKeys => Secret::ApiKey,
        };
        let cannot_work = |key: &str, value: &Spanned<String>, why: &str| {
            self.source.mistake_at(
                value.span(),
                format!("the `{key}` of screen \"{name}\" cannot work: {why}."),
            )
        };
        match (finds, pattern, when, moderation, judge) {
            (Some(kinds), None, None, None, None) if !kinds.is_empty() => {
                let mut kinds: Vec<_> = kinds.iter().map(secret).collect();
                kinds.sort();
                Ok(Test::Secrets(kinds))
            }
            (None, Some(pattern), None, None, None) => match regex::Regex::new(pattern.get_ref()) {
                Ok(own) if own.is_match("") => {
                    Err(cannot_work("pattern", pattern, "it matches an empty text"))
                }
                Ok(own) => Ok(Test::Pattern(own)),
                Err(error) => {
                    let error = error.to_string();
                    let why =
                        error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                    Err(cannot_work("pattern", pattern, why))
                }
            },
            (None, None, Some(when), None, None) => {
                let schema = Schema::new(
                    json!({ "type": "object", "properties": { "text": { "type": "string" } } }),
                );
                let condition = Condition::new(when.get_ref(), schema.ok().as_ref());
                condition.map(Test::Condition).map_err(|why| cannot_work("when", when, &why))
            }
            (None, None, None, Some(_), None) => Ok(Test::Moderation),
            (None, None, None, None, Some(question)) => Ok(Test::Judgement(question.clone())),
            _ => {
                let why = format!(
                    "screen \"{name}\" needs exactly one of `finds`, `pattern`, `when`, `moderation` and `judge`."
                );
                Err(self.source.mistake_at(name.span(), why))
            }
        }
    }
}
