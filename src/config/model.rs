//! The `[model]` and `[embeddings]` sections.

use std::ops::Range;

use handraise_agent::{Api, Embeddings, ModelSettings, TokenLimit};

use super::{Config, Mistake, file};
use crate::secret;

const MIN_CONTEXT_TOKENS: u32 = 500;
/// The fields of a request that `extra_body` cannot replace.
const OWN_FIELDS: [&str; 5] = ["model", "messages", "input", "tools", "stream"];

impl Config {
    pub(super) fn model(
        &self,
        written: &file::Model,
        span: Range<usize>,
    ) -> Result<ModelSettings, Mistake> {
        let mut model = ModelSettings::new(&written.name);
        if let Some(url) = &written.base_url {
            model.base_url = url.0.as_str().trim_end_matches('/').to_owned();
        }
        model.headers = self.headers(&written.headers, &written.headers_env)?;
        model.query = written.query.clone().into_iter().collect();
        model.api = written.api.map(|api| match api {
            file::Api::Chat => Api::Chat,
            file::Api::Responses => Api::Responses,
        });
        model.reasoning_effort = written.reasoning_effort.clone();
        for (name, value) in &written.extra_body {
            if OWN_FIELDS.contains(&name.as_str()) {
                let message = format!(
                    "`extra_body` cannot set `{name}`, which Handraise sets itself. Remove it."
                );
                return Err(self.source.mistake_at(value.span(), message));
            }
            model.extra_body.insert(name.clone(), value.get_ref().clone());
        }
        if let Some(temperature) = &written.temperature {
            if !(0.0..=2.0).contains(temperature.get_ref()) {
                return Err(self
                    .source
                    .mistake_at(temperature.span(), "`temperature` must be from 0 to 2."));
            }
            model.temperature = Some(*temperature.get_ref());
        }
        if let Some(tokens) = &written.context_tokens {
            if tokens.get_ref().0 < MIN_CONTEXT_TOKENS {
                let message = format!("`context_tokens` must be at least {MIN_CONTEXT_TOKENS}.");
                return Err(self.source.mistake_at(tokens.span(), message));
            }
            model.context_tokens = tokens.get_ref().0 as usize;
        }
        model.token_limit = match (&written.max_tokens, &written.max_completion_tokens) {
            (Some(_), Some(second)) => {
                let message = "`max_tokens` and `max_completion_tokens` are one limit. Keep the one that your server takes.";
                return Err(self.source.mistake_at(second.span(), message));
            }
            (Some(count), _) => Some(TokenLimit::MaxTokens(count.0)),
            (_, count) => {
                count.as_ref().map(|count| TokenLimit::MaxCompletionTokens(count.get_ref().0))
            }
        };
        model.timeout = written.timeout.as_ref().map_or(model.timeout, |time| time.0);
        model.retry_for = written.retry_for.as_ref().map_or(model.retry_for, |time| time.0);
        model.max_concurrent =
            written.max_concurrent.as_ref().map_or(model.max_concurrent, |count| count.0 as usize);
        let fallback = written.fallback.as_ref().map(|own| self.model(own.get_ref(), own.span()));
        model.fallback = fallback.transpose()?.map(Box::new);
        model.api_key = self.secret("api_key", &written.api_key_env, &written.api_key_file)?;
        self.with_default_key(model, span)
    }

    /// With no `base_url` it is on the server of `[model]`, and has that one's key.
    pub fn embeddings(&self) -> Result<Option<Embeddings>, Mistake> {
        let Some(section) = &self.file.embeddings else { return Ok(None) };
        let written = section.get_ref();
        let mut model = match (&written.base_url, &self.file.model) {
            (None, Some(chat)) => self.model(chat.get_ref(), chat.span())?,
            _ => ModelSettings::new(""),
        };
        model.name = written.name.clone();
        if let Some(url) = &written.base_url {
            model.base_url = url.0.as_str().trim_end_matches('/').to_owned();
        }
        model.api_key =
            self.secret("api_key", &written.api_key_env, &written.api_key_file)?.or(model.api_key);
        model.headers.extend(self.headers(&written.headers, &written.headers_env)?);
        model.query.retain(|(name, _)| !written.query.contains_key(name));
        model.query.extend(written.query.clone());
        if let Some(least) =
            written.min_similarity.as_ref().filter(|least| !(0.0..=1.0).contains(least.get_ref()))
        {
            return Err(self
                .source
                .mistake_at(least.span(), "`min_similarity` must be from 0 to 1."));
        }
        let min_similarity = written.min_similarity.as_ref().map(|least| *least.get_ref());
        Ok(Some(Embeddings {
            model: self.with_default_key(model, section.span())?,
            min_similarity,
        }))
    }

    fn with_default_key(
        &self,
        mut model: ModelSettings,
        span: Range<usize>,
    ) -> Result<ModelSettings, Mistake> {
        // OpenAI's key goes to no other address unless the config names it.
        if model.api_key.is_none() && model.base_url == ModelSettings::OPENAI {
            let key = secret::from_variable("OPENAI_API_KEY").map_err(|why| {
                self.source.mistake_at(
                    span,
                    format!("with no `base_url`, the model is OpenAI's and needs its key: {why}"),
                )
            })?;
            model.api_key = Some(key);
        }
        Ok(model)
    }
}
