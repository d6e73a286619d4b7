//! Secrets come from a variable or a file, and no error ever repeats one.

use std::{env, fs, path::Path};

use secrecy::SecretString;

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
