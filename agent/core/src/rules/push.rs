//! The push services that an agent may post to. A browser names the address, so without this list
//! any member could have the agent call any host.

use url::Url;

/// The hosts of Chrome's, Firefox's, Safari's and Edge's services. A dot stands for any subdomain.
const BROWSERS: [&str; 4] = [
    "fcm.googleapis.com",
    "updates.push.services.mozilla.com",
    ".push.apple.com",
    ".notify.windows.com",
];

/// The operator's list, which replaces the browsers' own.
#[derive(Clone, Debug, Default)]
pub struct PushServices(pub Option<Vec<Url>>);

impl PushServices {
    pub fn allow(&self, endpoint: &str) -> bool {
        let Ok(url) = Url::parse(endpoint) else { return false };
        let host = url.host_str().unwrap_or_default();
        let is_its = |known: &str| host == known || known.starts_with('.') && host.ends_with(known);
        match &self.0 {
            Some(listed) => listed.iter().any(|service| service.origin() == url.origin()),
            None => {
                url.scheme() == "https" && url.port().is_none() && BROWSERS.into_iter().any(is_its)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_or_a_listed_service_is_allowed() {
        let known = PushServices::default();
        assert!(known.allow("https://fcm.googleapis.com/fcm/send/a"));
        assert!(known.allow("https://web.push.apple.com/a"));
        for other in [
            "http://fcm.googleapis.com/a",
            "https://fcm.googleapis.com:8443/a",
            "https://fcm.googleapis.com.example.org/a",
            "https://fcm.googleapis.com@example.org/a",
            "https://notpush.apple.com/a",
        ] {
            assert!(!known.allow(other), "{other}");
        }
        let listed = PushServices(Some(vec!["https://push.example.org".parse().unwrap()]));
        assert!(listed.allow("https://push.example.org/a"));
        assert!(!listed.allow("https://fcm.googleapis.com/a"));
    }
}
