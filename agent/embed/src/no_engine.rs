//! What a build without the engine has in its place.

use std::{convert::Infallible, path::Path};

use crate::Urgency;

pub enum LocalModel {}

impl LocalModel {
    pub fn load(_: &Path) -> Result<Self, &'static str> {
        Err("this program was built without the cargo feature `local-embeddings` of handraise")
    }

    pub async fn embed(
        &self,
        _: impl IntoIterator<Item = String>,
        _: Urgency,
    ) -> Vec<Result<Vec<f32>, Infallible>> {
        match *self {}
    }
}
