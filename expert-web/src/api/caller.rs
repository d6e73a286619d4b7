//! Which client a request is from, by its bearer token.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::{HeaderMap, StatusCode, header, request::Parts};
use handraise_protocol::BareJid;
use ring::digest::{SHA256, digest};
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;

use super::problem::Problem;
use crate::Settings;
use crate::program::Program;
use crate::public::Public;

#[derive(Clone)]
pub struct Client {
    pub name: String,
    pub agent: BareJid,
    /// The token itself is not kept. Digests also have one length, so comparing them gives none away.
    token_digest: Vec<u8>,
}

impl Client {
    pub fn new(name: &str, agent: BareJid, token: &SecretString) -> Self {
        Self { name: name.to_owned(), agent, token_digest: digest_of(token.expose_secret()) }
    }

    pub fn has_same_token(&self, other: &Self) -> bool {
        self.token_digest.ct_eq(&other.token_digest).into()
    }
}

fn digest_of(token: &str) -> Vec<u8> {
    digest(&SHA256, token.trim().as_bytes()).as_ref().to_vec()
}

pub(crate) fn client_of<'s>(settings: &'s Settings, headers: &HeaderMap) -> Option<&'s Client> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let sent = scheme.eq_ignore_ascii_case("bearer").then(|| digest_of(token))?;
    settings.clients().find(|client| client.token_digest.ct_eq(&sent).into())
}

/// A client that has shown its token.
pub(crate) struct Caller {
    pub program: Program,
    pub client: Client,
    public: Arc<Public>,
}

impl Caller {
    /// Fails if the token has been replaced since the request began.
    pub fn check_again(&self) -> Result<(), Problem> {
        let is_good = self.public.settings().clients().any(|own| own.has_same_token(&self.client));
        is_good.then_some(()).ok_or_else(unauthorized)
    }
}

fn unauthorized() -> Problem {
    let why = "Send a client's token as `Authorization: Bearer TOKEN`. The operator sets it under [clients].";
    Problem::new(StatusCode::UNAUTHORIZED, why)
}

impl FromRequestParts<Arc<Public>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, public: &Arc<Public>) -> Result<Self, Problem> {
        let client =
            client_of(&public.settings(), &parts.headers).cloned().ok_or_else(unauthorized)?;
        let program =
            Program::for_client(public.line.clone(), client.agent.clone(), client.name.clone());
        Ok(Self { program, client, public: public.clone() })
    }
}
