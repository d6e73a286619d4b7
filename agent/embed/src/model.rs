//! From a text to its embedding: the tokenizer, the network and pooling. Texts are never batched,
//! since a quantised network scales a whole batch together, and one text would change another's result.

use std::sync::Arc;

use rten::{ModelOptions, NodeId, RunOptions, ThreadPool, Value};
use tokenizers::{EncodeOptions, Override, Tokenizer, TruncationParams};

use crate::folder::{Folder, LoadError, Pooling};

/// An export by sentence-transformers has this output, which is already pooled.
const POOLED_OUTPUT: &str = "sentence_embedding";

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct EmbedError(String);

impl EmbedError {
    pub(crate) fn new(why: impl ToString) -> Self {
        Self(why.to_string())
    }
}

pub(crate) struct Model {
    tokenizer: Tokenizer,
    encoding: EncodeOptions,
    network: rten::Model,
    inputs: Vec<(NodeId, Input)>,
    output: NodeId,
    /// `None` if the network does it.
    pooling: Option<Pooling>,
}

/// What the network takes for each token.
#[derive(Clone, Copy)]
enum Input {
    Id,
    Always(i32),
}

impl Model {
    pub fn load(folder: &Folder) -> Result<Self, LoadError> {
        let tokenizer = tokenizers::from_file(&folder.tokenizer)
            .map_err(|why| LoadError::unusable(&folder.tokenizer, why))?;
        let mut encoding = EncodeOptions::default();
        // A user who writes "[SEP]" means those letters.
        encoding.encode_special_tokens = true;
        encoding.padding = Override::Off;
        encoding.truncation = TruncationParams::new(folder.max_tokens).into();
        let unusable = |why: &str| LoadError::unusable(&folder.weights, why);
        let network = ModelOptions::with_all_ops().prepack_weights(true).load_file(&folder.weights);
        let network = network.map_err(|why| unusable(&why.to_string()))?;
        let input = |&id| match network.node_info(id).and_then(|node| node.name()) {
            Some("input_ids") => Ok((id, Input::Id)),
            Some("attention_mask") => Ok((id, Input::Always(1))),
            Some("token_type_ids") => Ok((id, Input::Always(0))),
            name => Err(unusable(&format!(
                "it takes {:?}, which a model for the embeddings of text does not",
                name.unwrap_or_default()
            ))),
        };
        let inputs = network.input_ids().iter().map(input).collect::<Result<_, _>>()?;
        let pooled = network.find_node(POOLED_OUTPUT);
        let output = pooled.or(network.output_ids().first().copied());
        let output = output.ok_or_else(|| unusable("it has no output"))?;
        let pooling = pooled.is_none().then_some(folder.pooling);
        Ok(Self { tokenizer, encoding, network, inputs, output, pooling })
    }

    /// The embedding is not scaled to any length, since only its direction counts.
    pub fn embed(&self, text: &str, threads: &Arc<ThreadPool>) -> Result<Vec<f32>, EmbedError> {
        let encoded =
            self.tokenizer.encode(text, &self.encoding).wait().map_err(EmbedError::new)?;
        let ids: Vec<_> = encoded.iter().flat_map(|one| one.ids()).map(|id| *id as i32).collect();
        let input = |&(node, input)| {
            let values = match input {
                Input::Id => ids.clone(),
                Input::Always(value) => vec![value; ids.len()],
            };
            Value::from_shape([1, ids.len()], values).map(|value| (node, value.into()))
        };
        let inputs = self.inputs.iter().map(input).collect::<Result<_, _>>();
        let options = RunOptions::default().with_thread_pool(Some(threads.clone()));
        let outputs =
            self.network.run(inputs.map_err(EmbedError::new)?, &[self.output], Some(options));
        let output = outputs.map_err(EmbedError::new)?.remove(0);
        let Some(pooling) = self.pooling else {
            return Ok(output.into_shape_vec::<f32, 2>().map_err(EmbedError::new)?.1);
        };
        let ([_, _, width], tokens) = output.into_shape_vec::<f32, 3>().map_err(EmbedError::new)?;
        Ok(pool(&tokens, width, pooling))
    }
}

fn pool(tokens: &[f32], width: usize, pooling: Pooling) -> Vec<f32> {
    let counted = match pooling {
        Pooling::Mean => usize::MAX,
        Pooling::FirstToken => 1,
    };
    let mut sum = vec![0.0; width];
    for token in tokens.chunks(width).take(counted) {
        sum.iter_mut().zip(token).for_each(|(sum, value)| *sum += value);
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pooling_takes_all_tokens_or_the_first() {
        let tokens = [1.0, 2.0, 10.0, 20.0];
        assert_eq!(pool(&tokens, 2, Pooling::Mean), [11.0, 22.0]);
        assert_eq!(pool(&tokens, 2, Pooling::FirstToken), [1.0, 2.0]);
    }
}
