//! Secrets come from a variable or a file, and no error ever repeats one.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
};

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};

use super::{Mistake, Source, Spanned};

pub fn from_variable(name: &str) -> Result<SecretString, String> {
    let is_name =
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if !is_name {
        return Err("this takes the name of a variable, not the secret itself.".to_owned());
    }
    let value = env::var(name).ok().filter(|value| !value.is_empty());
    value
        .map(Into::into)
        .ok_or_else(|| format!("the variable {name} is not set. Set it, and start again."))
}

pub fn from_file(path: &Path) -> Result<SecretString, String> {
    let text = fs::read_to_string(path)
        .map_err(|error| format!("cannot read {}: {error}.", path.display()))?;
    match text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']) {
        "" => Err(format!("{} is empty. Put the secret in it.", path.display())),
        secret => Ok(secret.into()),
    }
}

impl Source {
    /// Reads the secret that `KEY_env` or `KEY_file` names, if either is set.
    pub(super) fn secret(
        &self,
        key: &str,
        variable: &Option<Spanned<String>>,
        file: &Option<Spanned<PathBuf>>,
    ) -> Result<Option<SecretString>, Mistake> {
        let (span, suffix, secret) = match (variable, file) {
            (None, None) => return Ok(None),
            (Some(name), None) => (name.span(), "env", from_variable(name.get_ref())),
            (None, Some(path)) => (path.span(), "file", from_file(&self.beside(path.get_ref()))),
            (Some(_), Some(path)) => {
                (path.span(), "file", Err(format!("`{key}_env` is set too. Keep one of them.")))
            }
        };
        secret.map(Some).map_err(|why| {
            self.mistake_at(span, format!("`{key}_{suffix}`: {why}")).about_a_missing_secret()
        })
    }

    pub(super) fn variable(
        &self,
        key: &str,
        name: &Spanned<String>,
    ) -> Result<SecretString, Mistake> {
        from_variable(name.get_ref()).map_err(|why| {
            self.mistake_at(name.span(), format!("`{key}`: {why}")).about_a_missing_secret()
        })
    }

    pub(super) fn headers(
        &self,
        plain: &BTreeMap<String, Spanned<String>>,
        from_env: &BTreeMap<String, Spanned<String>>,
    ) -> Result<HeaderMap, Mistake> {
        let plain =
            plain.iter().map(|(name, value)| (name, value, Ok(value.get_ref().as_str().into())));
        let secrets = from_env
            .iter()
            .map(|(name, variable)| (name, variable, self.variable("headers_env", variable)));
        let mut headers = HeaderMap::new();
        for (name, written, value) in plain.chain(secrets) {
            let header = HeaderName::try_from(name)
                .ok()
                .zip(HeaderValue::try_from(value?.expose_secret()).ok());
            let (name, mut value) = header.ok_or_else(|| {
                self.mistake_at(
                    written.span(),
                    format!("the header {name:?} has characters that no header may have."),
                )
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }
}
