//! Calls to an embeddings model behind `/v1/embeddings`. Each also embeds the probe, since the
//! model may change under the same name.

use handraise_core::text::root_cause;
use handraise_search::{Embedding, Embeddings};
use serde::Deserialize;
use serde_json::json;

use super::{MAX_DIMENSIONS, PROBE, is_usable, start_of};
use crate::ModelSettings;
use crate::model::ModelError;
use crate::model::endpoint::{self, Endpoint, http_client};

/// The most that a reply may take for each text: every dimension, written out and indented.
const MAX_BYTES_EACH: usize = MAX_DIMENSIONS * 64;

pub(super) struct Server {
    http: reqwest::Client,
    endpoint: Endpoint,
    name: String,
}

enum Failure {
    /// The server refused the request, perhaps because of one of the texts.
    Refused(String),
    Other(String),
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        // llama.cpp answers 500 to a text that is too long.
        let is_refusal = matches!(error.status().map(u16::from), Some(400 | 413 | 422 | 500));
        let why = root_cause(&error.without_url());
        if is_refusal { Self::Refused(why) } else { Self::Other(why) }
    }
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Datum>,
}

#[derive(Deserialize)]
struct Datum {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Server {
    pub fn new(settings: &ModelSettings) -> Result<Self, ModelError> {
        let (http, endpoint) = (http_client()?, Endpoint::new(settings)?);
        Ok(Self { http, endpoint, name: settings.name.clone() })
    }

    pub async fn embed(&self, texts: Vec<String>) -> Result<Embeddings, String> {
        let embeddings = self.embed_what_it_takes(texts).await;
        embeddings.map_err(|(Failure::Refused(why) | Failure::Other(why))| why)
    }

    /// Embeds the texts. A refused one gets an embedding that matches nothing, and is found by its
    /// words.
    async fn embed_what_it_takes(&self, texts: Vec<String>) -> Result<Embeddings, Failure> {
        match self.attempt(texts.clone()).await {
            Err(Failure::Refused(_)) => {}
            result => return result,
        }
        let mut embeddings = self.attempt(Vec::new()).await?;
        for text in texts {
            match self.attempt(vec![text.clone()]).await {
                Err(Failure::Refused(_)) => embeddings.texts.push((text, Embedding::new(&[]))),
                one => embeddings.texts.extend(one?.texts),
            }
        }
        Ok(embeddings)
    }

    async fn attempt(&self, texts: Vec<String>) -> Result<Embeddings, Failure> {
        let starts = texts.iter().map(|text| start_of(text));
        let body =
            json!({ "model": self.name, "input": starts.chain([PROBE]).collect::<Vec<_>>() });
        let request = self.endpoint.embeddings(&self.http).json(&body);
        let response = request.send().await?.error_for_status()?;
        let body = endpoint::body(response, (texts.len() + 1) * MAX_BYTES_EACH).await;
        let body = body.map_err(|error| Failure::Other(error.to_string()))?;
        let Reply { mut data } = serde_json::from_slice(&body)
            .map_err(|_| Failure::Other("its reply is not a list of embeddings".to_owned()))?;
        data.sort_by_key(|datum| datum.index);
        let are_usable = data.iter().all(|datum| is_usable(&datum.embedding));
        match data.split_last() {
            Some((probe, rest)) if rest.len() == texts.len() && are_usable => Ok(Embeddings {
                probe: Embedding::new(&probe.embedding),
                texts: texts
                    .into_iter()
                    .zip(rest.iter().map(|datum| Embedding::new(&datum.embedding)))
                    .collect(),
            }),
            _ => Err(Failure::Other(
                "its reply does not have one embedding for each text".to_owned(),
            )),
        }
    }
}
