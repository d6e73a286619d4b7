//! The files of a model, as huggingface.co and sentence-transformers lay them out, and what they
//! say about how to run it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Number, Value};

/// The first of these that a model has is run. Quantised weights are smaller and faster.
pub const WEIGHTS: [&str; 4] =
    ["onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx"];
pub const TOKENIZER: &str = "tokenizer.json";
/// A model need not have these.
pub const SETTINGS: [&str; 3] = [POOLING, SENTENCE_CONFIG, TOKENIZER_CONFIG];

const POOLING: &str = "1_Pooling/config.json";
const SENTENCE_CONFIG: &str = "sentence_bert_config.json";
const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
/// Memory grows with the square of a text's tokens, and a passage has no more than these.
const MAX_TOKENS: usize = 512;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("{} has no {file}", folder.display())]
    Missing { folder: PathBuf, file: &'static str },
    #[error("{} cannot be used ({why})", file.display())]
    Unusable { file: PathBuf, why: String },
    #[error("its threads cannot be started ({0})")]
    Threads(#[from] io::Error),
}

impl LoadError {
    pub(crate) fn unusable(file: &Path, why: impl fmt::Display) -> Self {
        Self::Unusable { file: file.to_owned(), why: why.to_string() }
    }
}

/// How the vectors of a text's tokens become one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pooling {
    Mean,
    FirstToken,
}

#[derive(Debug)]
pub(crate) struct Folder {
    pub weights: PathBuf,
    pub tokenizer: PathBuf,
    pub pooling: Pooling,
    /// The rest of a longer text is left out.
    pub max_tokens: usize,
}

#[derive(Default, Deserialize)]
struct Length {
    /// A tokenizer with no limit has a number here that fits no integer type.
    #[serde(alias = "max_seq_length")]
    model_max_length: Option<Number>,
}

impl Folder {
    pub fn read(folder: &Path) -> Result<Self, LoadError> {
        fs::read_dir(folder).map_err(|error| LoadError::unusable(folder, error))?;
        let first_of = |files: &[&str], file| {
            let found = files.iter().map(|file| folder.join(file)).find(|path| path.is_file());
            found.ok_or_else(|| LoadError::Missing { folder: folder.to_owned(), file })
        };
        let length = |file| read_json::<Length>(&folder.join(file));
        let limit = length(SENTENCE_CONFIG)?.model_max_length;
        let limit = limit.or(length(TOKENIZER_CONFIG)?.model_max_length);
        let limit = limit.and_then(|limit| usize::try_from(limit.as_u64()?).ok());
        Ok(Self {
            weights: first_of(&WEIGHTS, "model.onnx or onnx/model.onnx")?,
            tokenizer: first_of(&[TOKENIZER], TOKENIZER)?,
            pooling: pooling(&folder.join(POOLING))?,
            max_tokens: limit.map_or(MAX_TOKENS, |limit| limit.min(MAX_TOKENS)),
        })
    }
}

/// The file names its mode, or in its older form has a flag for each.
fn pooling(file: &Path) -> Result<Pooling, LoadError> {
    let config: BTreeMap<String, Value> = read_json(file)?;
    let flagged = config.iter().filter(|(_, is_on)| **is_on == true);
    let flagged = flagged.filter_map(|(key, _)| key.strip_prefix("pooling_mode_"));
    let named = config.get("pooling_mode").and_then(Value::as_str);
    match flagged.chain(named).collect::<Vec<_>>()[..] {
        [] | ["mean" | "mean_tokens"] => Ok(Pooling::Mean),
        ["cls" | "cls_token"] => Ok(Pooling::FirstToken),
        ref modes => Err(LoadError::unusable(
            file,
            format!("it pools by {}, and only mean and CLS are supported", modes.join(" and ")),
        )),
    }
}

/// A file that is not there says nothing.
fn read_json<T: DeserializeOwned + Default>(file: &Path) -> Result<T, LoadError> {
    match fs::read(file) {
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(|why| LoadError::unusable(file, why)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
        Err(error) => Err(LoadError::unusable(file, error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(files: &[(&str, &str)]) -> Result<Folder, LoadError> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [("model.onnx", ""), (TOKENIZER, "")].iter().chain(files) {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Folder::read(folder.path())
    }

    #[test]
    fn a_models_own_token_limit_comes_before_its_tokenizers_and_neither_passes_ours() {
        let limit = |files: &[_]| read(files).unwrap().max_tokens;
        let tokenizer = (TOKENIZER_CONFIG, r#"{"model_max_length": 384}"#);
        assert_eq!(limit(&[tokenizer]), 384);
        assert_eq!(limit(&[tokenizer, (SENTENCE_CONFIG, r#"{"max_seq_length": 128}"#)]), 128);
        assert_eq!(limit(&[(SENTENCE_CONFIG, r#"{"max_seq_length": 8192}"#)]), MAX_TOKENS);
        assert_eq!(limit(&[(TOKENIZER_CONFIG, r#"{"model_max_length": 1e30}"#)]), MAX_TOKENS);
    }

    #[test]
    fn pooling_is_by_mean_unless_the_model_says_otherwise() {
        let pooling = |config| read(&[(POOLING, config)]).map(|folder| folder.pooling);
        let flags = r#"{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}"#;
        assert_eq!(read(&[]).unwrap().pooling, Pooling::Mean);
        assert_eq!(pooling(flags).unwrap(), Pooling::FirstToken);
        assert_eq!(pooling(r#"{"pooling_mode": "cls"}"#).unwrap(), Pooling::FirstToken);
        let refused = pooling(r#"{"pooling_mode_lasttoken": true}"#).unwrap_err().to_string();
        assert!(refused.contains("it pools by lasttoken"), "{refused}");
    }

    #[test]
    fn quantised_weights_are_preferred() {
        let folder = read(&[("onnx/model_quantized.onnx", "")]).unwrap();
        assert!(folder.weights.ends_with("onnx/model_quantized.onnx"));
    }
}
