//! The keys of `[images]`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::values::UploadHost;

sections! {
    /// Where the images that users send are fetched from. Without this section, nothing is fetched
    /// and an image stays a link.
    pub struct Images {
        /// The upload hosts, such as `["https://example.org:5443/upload"]`. A link must have the same scheme, host and port, and be under that path.
        pub hosts: Vec<UploadHost>,
    }
}
