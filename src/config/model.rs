//! The `[model]` and `[embeddings]` sections.

use std::ops::Range;

use handraise_runtime::hub::{ModelName, SUGGESTED_MODEL};
use handraise_runtime::{
    Api, EmbeddingsModel, EmbeddingsSettings, LocalSource, ModelSettings, TokenLimit,
};
use secrecy::SecretString;

use super::{Mistake, Source, Spanned, file};
use crate::config::secret;

const MIN_CONTEXT_TOKENS: u32 = 500;
/// The fields of a request that `extra_body` cannot replace.
const OWN_FIELDS: [&str; 5] = ["model", "messages", "input", "tools", "stream"];

/// Checks the models as written, and turns them into settings.
pub(super) struct ModelReader<'c> {
    pub source: &'c Source,
    pub file: &'c file::File,
}

impl ModelReader<'_> {
    pub(super) fn model(
        &self,
        written: &file::Model,
        span: Range<usize>,
    ) -> Result<ModelSettings, Mistake> {
        let (mut model, mut found) = (ModelSettings::new(&written.name), Mistake::none());
        if let Some(url) = &written.base_url {
            model.base_url = url.0.as_str().trim_end_matches('/').to_owned();
        }
        model.headers = found
            .note(self.source.headers(&written.headers, &written.headers_env))
            .unwrap_or_default();
        model.query = written.query.clone().into_iter().collect();
        model.api = written.api.map(|api| match api {
            file::Api::Chat => Api::Chat,
            file::Api::Responses => Api::Responses,
        });
        model.reasoning_effort = written.reasoning_effort.clone();
        model.takes_images = written.takes_images;
        for (name, value) in &written.extra_body {
            if OWN_FIELDS.contains(&name.as_str()) {
                let message = format!(
                    "`extra_body` cannot set `{name}`, which Handraise sets itself. Remove it."
                );
                found.add(self.source.mistake_at(value.span(), message));
            }
            model.extra_body.insert(name.clone(), value.get_ref().clone());
        }
        if let Some(temperature) = &written.temperature {
            if !(0.0..=2.0).contains(temperature.get_ref()) {
                let message = "`temperature` must be from 0 to 2.";
                found.add(self.source.mistake_at(temperature.span(), message));
            }
            model.temperature = Some(*temperature.get_ref());
        }
        if let Some(tokens) = &written.context_tokens {
            if tokens.get_ref().0 < MIN_CONTEXT_TOKENS {
                let message = format!("`context_tokens` must be at least {MIN_CONTEXT_TOKENS}.");
                found.add(self.source.mistake_at(tokens.span(), message));
            }
            model.context_tokens = tokens.get_ref().0 as usize;
        }
        model.token_limit = match (&written.max_tokens, &written.max_completion_tokens) {
            (Some(_), Some(second)) => {
                let message = "`max_tokens` and `max_completion_tokens` are one limit. Keep the one that your server takes.";
                found.add(self.source.mistake_at(second.span(), message));
                None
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
        model.fallback = found.note(fallback.transpose()).flatten().map(Box::new);
        let key = self.source.secret("api_key", &written.api_key_env, &written.api_key_file);
        let key = key.and_then(|key| self.or_default_key(key, &model, span));
        model.api_key = found.note(key).flatten();
        found.or(model)
    }

    pub fn embeddings(&self) -> Result<Option<EmbeddingsSettings>, Mistake> {
        let Some(section) = &self.file.embeddings else { return Ok(None) };
        let written = section.get_ref();
        let mut found = Mistake::none();
        let min_similarity = written.min_similarity.as_ref().map(|least| {
            if !(0.0..=1.0).contains(least.get_ref()) {
                let message = "`min_similarity` must be from 0 to 1.";
                found.add(self.source.mistake_at(least.span(), message));
            }
            *least.get_ref()
        });
        let model = match (&written.local, &written.name) {
            (Some(local), _) => self.local_embeddings(local, written).map(EmbeddingsModel::Local),
            (None, Some(name)) => {
                self.served_embeddings(name, section).map(|model| EmbeddingsModel::Server(model.into()))
            }
            (None, None) => Err(self.source.mistake_at(
                section.span(),
                format!("[embeddings] names no model. Add `local = \"{SUGGESTED_MODEL}\"` to run one in this process, or `name` for one on a server."),
            )),
        };
        let model = found.note(model);
        found.or(model.map(|model| EmbeddingsSettings { model, min_similarity }))
    }

    /// A folder comes before a model of the same name on huggingface.co.
    fn local_embeddings(
        &self,
        local: &Spanned<String>,
        written: &file::Embeddings,
    ) -> Result<LocalSource, Mistake> {
        let mistake = |message| self.source.mistake_at(local.span(), message);
        let server_keys = [
            ("name", written.name.is_some()),
            ("base_url", written.base_url.is_some()),
            ("api_key_env", written.api_key_env.is_some()),
            ("api_key_file", written.api_key_file.is_some()),
            ("headers", !written.headers.is_empty()),
            ("headers_env", !written.headers_env.is_empty()),
            ("query", !written.query.is_empty()),
        ];
        if let Some((key, _)) = server_keys.iter().find(|(_, is_set)| *is_set) {
            return Err(mistake(format!(
                "`local` runs a model in this process, and `{key}` is for one on a server. Remove one of them."
            )));
        }
        let text = local.get_ref().trim();
        let folder = self.source.beside(text.as_ref());
        if !text.is_empty() && folder.is_dir() {
            return Ok(LocalSource::Folder(folder));
        }
        ModelName::new(text).map(LocalSource::Hub).ok_or_else(|| {
            mistake(format!(
                "there is no folder {folder:?}. Name a model's folder, or a model on huggingface.co with its owner, like \"{SUGGESTED_MODEL}\"."
            ))
        })
    }

    /// Without a `base_url`, the model has the server and key of `[model]`.
    fn served_embeddings(
        &self,
        name: &str,
        section: &Spanned<file::Embeddings>,
    ) -> Result<ModelSettings, Mistake> {
        let (written, mut found) = (section.get_ref(), Mistake::none());
        let headers = found.note(self.source.headers(&written.headers, &written.headers_env));
        let key =
            found.note(self.source.secret("api_key", &written.api_key_env, &written.api_key_file));
        let model = match (&written.base_url, &self.file.model) {
            (None, Some(chat)) => found.note(self.model(chat.get_ref(), chat.span())),
            _ => Some(ModelSettings::new("")),
        };
        let (Some(mut model), Some(headers), Some(key)) = (model, headers, key) else {
            return Err(found);
        };
        model.name = name.to_owned();
        if let Some(url) = &written.base_url {
            model.base_url = url.0.as_str().trim_end_matches('/').to_owned();
        }
        model.headers.extend(headers);
        model.query.retain(|(name, _)| !written.query.contains_key(name));
        model.query.extend(written.query.clone());
        let key = self.or_default_key(key.or(model.api_key.take()), &model, section.span());
        model.api_key = found.note(key).flatten();
        found.or(model)
    }

    /// OpenAI's key goes to no other address unless the config names it.
    fn or_default_key(
        &self,
        key: Option<SecretString>,
        model: &ModelSettings,
        span: Range<usize>,
    ) -> Result<Option<SecretString>, Mistake> {
        if key.is_some() || model.base_url != ModelSettings::OPENAI {
            return Ok(key);
        }
        secret::from_variable("OPENAI_API_KEY").map(Some).map_err(|why| {
            let message =
                format!("with no `base_url`, the model is OpenAI's and needs its key: {why}");
            self.source.mistake_at(span, message).about_a_missing_secret()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    fn local_source(keys: &str) -> Result<LocalSource, String> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(folder.path().join("models/minilm")).unwrap();
        let path = folder.path().join("handraise.toml");
        std::fs::write(&path, format!("[embeddings]\n{keys}")).unwrap();
        let settings = Config::load(&path).and_then(|config| config.embeddings());
        match settings.map_err(|mistake| mistake.to_string())?.unwrap().model {
            EmbeddingsModel::Local(source) => Ok(source),
            EmbeddingsModel::Server(_) => Err("it is on a server".to_owned()),
        }
    }

    #[test]
    fn local_is_a_folder_if_there_is_one_and_otherwise_a_name() {
        assert!(matches!(local_source("local = 'models/minilm'"), Ok(LocalSource::Folder(_))));
        assert!(matches!(local_source("local = 'acme/minilm'"), Ok(LocalSource::Hub(_))));
        assert!(local_source("local = './minilm'").unwrap_err().contains("there is no folder"));
    }

    #[test]
    fn embeddings_need_exactly_one_of_local_and_name() {
        let both = local_source("local = 'acme/minilm'\nname = 'minilm'").unwrap_err();
        assert!(both.contains("`name` is for one on a server"), "{both}");
        assert!(local_source("").unwrap_err().contains("names no model"));
    }

    fn read(keys: &str) -> Result<ModelSettings, Mistake> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("handraise.toml");
        let text = format!("[model]\nname = 'm'\nbase_url = 'http://127.0.0.1:1'\n{keys}");
        std::fs::write(&path, text).unwrap();
        let config = Config::load(&path)?;
        let section = config.file.model.as_ref().unwrap();
        config.model_reader().model(section.get_ref(), section.span())
    }

    #[test]
    fn the_api_can_be_chosen_and_is_otherwise_left_to_the_server() {
        assert_eq!(read("api = 'responses'").unwrap().api, Some(Api::Responses));
        assert_eq!(read("").unwrap().api, None);
    }

    #[test]
    fn all_of_a_models_mistakes_are_listed_together() {
        let keys = "temperature = 7\ncontext_tokens = 9\nextra_body = { stream = true }";
        let listed = read(keys).unwrap_err().to_string();
        assert!(
            listed.contains("3 mistakes") && listed.contains("cannot set `stream`"),
            "{listed}"
        );
    }
}
