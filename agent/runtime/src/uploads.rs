//! Fetches the images that users link to, from the upload hosts that the operator lists and from
//! nowhere else. It follows no redirect, uses no proxy, and sends no credentials.

use std::time::Duration;

use handraise_core::image::{self, Image, NotAnImage};
use handraise_core::text::root_cause;
use handraise_xmpp::ClientConfig;
use reqwest::{Client, StatusCode, Url, redirect};
use tokio::{sync::Semaphore, time::timeout};

use crate::model::start_of_body;

/// How long a fetch may take, its wait for a turn included.
const FETCH_TIME: Duration = Duration::from_secs(30);
/// The most fetches at once from one host. A slow host takes no turns from another.
const AT_ONCE: usize = 8;

#[derive(Clone)]
pub struct UploadSettings {
    /// Each is a scheme, a host and a port, with the path that links must be under.
    pub hosts: Vec<Url>,
    pub tls: ClientConfig,
}

/// Why a link gave no image. The log gets this, so it leaves out the link's path, which is all
/// that keeps an upload private.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FetchError {
    #[error("its link is not under any upload host that the operator lists ({0})")]
    Unlisted(String),
    #[error("its host redirects to another address")]
    Redirected,
    #[error("its host answered {0}")]
    Status(StatusCode),
    #[error("its host took too long")]
    TimedOut,
    #[error("the connection to its host failed ({0})")]
    Connection(String),
    #[error(transparent)]
    Content(#[from] NotAnImage),
}

impl From<reqwest::Error> for FetchError {
    fn from(error: reqwest::Error) -> Self {
        Self::Connection(root_cause(&error.without_url()))
    }
}

pub(crate) struct Uploads {
    hosts: Vec<(Url, Semaphore)>,
    http: Client,
}

impl Uploads {
    pub fn new(UploadSettings { hosts, tls }: UploadSettings) -> reqwest::Result<Self> {
        let http = Client::builder()
            .tls_backend_preconfigured(tls)
            .redirect(redirect::Policy::none())
            .no_proxy()
            .build()?;
        let hosts = hosts.into_iter().map(|host| (host, Semaphore::new(AT_ONCE))).collect();
        Ok(Self { hosts, http })
    }

    pub async fn fetch(&self, link: &str) -> Result<Image, FetchError> {
        let url = Url::parse(link).map_err(|_| FetchError::Unlisted("it is no URL".to_owned()))?;
        let Some((_, turns)) = self.hosts.iter().find(|(host, _)| is_under(host, &url)) else {
            return Err(FetchError::Unlisted(match url.origin() {
                origin if origin.is_tuple() => format!("it is on {}", origin.ascii_serialization()),
                _ => "it is encrypted, or no web address".to_owned(),
            }));
        };
        let download = async {
            let _turn = turns.acquire().await;
            self.download(url).await
        };
        timeout(FETCH_TIME, download).await.map_err(|_| FetchError::TimedOut)?
    }

    async fn download(&self, url: Url) -> Result<Image, FetchError> {
        let response = self.http.get(url).send().await?;
        match response.status() {
            StatusCode::OK if response.content_length() > Some(image::MAX_BYTES as u64) => {
                Err(NotAnImage::TooLarge.into())
            }
            StatusCode::OK => Ok(Image::read(start_of_body(response, image::MAX_BYTES).await?)?),
            status if status.is_redirection() => Err(FetchError::Redirected),
            status => Err(FetchError::Status(status)),
        }
    }
}

/// Parsing has resolved every `..` that is a whole segment. Some servers find more of them, by
/// decoding a slash or dropping what follows a semicolon, so such paths are refused.
fn is_under(host: &Url, link: &Url) -> bool {
    let path = link.path().to_ascii_lowercase().replace("%2e", ".");
    let rest = link.path().strip_prefix(host.path().trim_end_matches('/'));
    link.scheme() == host.scheme()
        && link.origin() == host.origin()
        && (link.username(), link.password()) == ("", None)
        && rest.is_some_and(|rest| rest.starts_with('/'))
        && !["%2f", "%5c", "/..;"].iter().any(|trick| path.contains(trick))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_must_have_a_listed_scheme_host_port_and_path() {
        let is_listed =
            |host: &str, link: &str| is_under(&host.parse().unwrap(), &link.parse().unwrap());
        assert!(is_listed("https://example.org", "HTTPS://Example.ORG:443/a/b%20c.png?token=1"));
        for host in ["https://example.org:5443/upload", "https://example.org:5443/upload/"] {
            assert!(is_listed(host, "https://example.org:5443/upload/1f/a..png"));
            for link in [
                "http://example.org:5443/upload/a.png",
                "aesgcm://example.org:5443/upload/a.png",
                "blob:https://example.org:5443/upload/a.png",
                "https://example.org/upload/a.png",
                "https://example.org.example.com:5443/upload/a.png",
                "https://files.example.org:5443/upload/a.png",
                "https://example.org:5443@example.com/upload/a.png",
                "https://admin:secret@example.org:5443/upload/a.png",
                "https://example.org:5443/uploads/a.png",
                "https://example.org:5443/upload/../admin",
                "https://example.org:5443/upload/%2E%2e/admin",
                "https://example.org:5443/upload/..%2Fadmin",
                "https://example.org:5443/upload/.%2e;/admin",
            ] {
                assert!(!is_listed(host, link), "{link}");
            }
        }
    }
}
