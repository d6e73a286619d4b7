//! The `[clients]` and `web_chat` sections. An agent learns from them whom it serves, and a gateway
//! whom it lets in. Each reads only its own secrets.

use handraise_core::rules::Limits;
use handraise_core::rules::gateway::{self, Gateway};
use handraise_expert_web::{AddressLimits, Client, PublicSettings, WebChat};
use handraise_protocol::Address;
use handraise_runtime::WebhookEndpoint;
use handraise_xmpp::Account;
use secrecy::ExposeSecret;

use super::{Mistake, Source, Spanned, file};

const CLIENT_LIMITS: Limits = Limits { messages_per_minute: 60, open_queries: 100 };
const TOKENS_PER_DAY: u32 = 2_000_000;

type Named<'c, T> = (&'c Spanned<String>, &'c T);

pub(super) struct PublicReader<'c> {
    pub source: &'c Source,
    pub file: &'c file::File,
}

fn or(written: &Option<file::Count>, default: u32) -> u32 {
    written.as_ref().map_or(default, |count| count.0)
}

impl<'c> PublicReader<'c> {
    fn account(&self) -> Option<&'c Spanned<file::Account>> {
        self.file.web.as_ref()?.jid.as_ref()
    }

    fn chats(&self) -> impl Iterator<Item = (Named<'c, file::Agent>, &'c Spanned<file::WebChat>)> {
        self.file.agents.iter().filter_map(|agent| Some((agent, agent.1.web_chat.as_ref()?)))
    }

    fn agent_of(
        &self,
        (name, client): Named<file::Client>,
    ) -> Result<Named<'c, file::Agent>, Mistake> {
        let (agents, owner) = (&self.file.agents, format!("client \"{name}\""));
        match &client.agent {
            Some(wanted) => agents.get_key_value(wanted).ok_or_else(|| {
                self.source.unknown(
                    &owner,
                    "agent",
                    wanted,
                    agents.keys().map(|own| own.get_ref().as_str()),
                )
            }),
            None => agents.first_key_value().filter(|_| agents.len() == 1).ok_or_else(|| {
                self.source.mistake_at(
                    name.span(),
                    format!("{owner} has no `agent`. Name the one whose teams it asks."),
                )
            }),
        }
    }

    fn clients_of(&self, agent: &str) -> impl Iterator<Item = Named<'c, file::Client>> {
        let is_its = move |client: &Named<file::Client>| {
            self.agent_of(*client).is_ok_and(|(name, _)| name.get_ref() == agent)
        };
        self.file.clients.iter().filter(is_its)
    }

    /// Checks all that needs no secret.
    pub fn check(&self, found: &mut Mistake) {
        let first_use = self
            .file
            .clients
            .keys()
            .map(|name| name.span())
            .chain(self.chats().map(|(_, chat)| chat.span()))
            .next();
        match (self.account(), first_use) {
            (None, Some(span)) => found.add(self.source.mistake_at(
                span,
                "clients and web chat need an XMPP account for the gateway. Add `jid` and `password_env` under [web].",
            )),
            (Some(account), _) => {
                let people = self.file.teams.values().flat_map(|team| team.members.get_ref().iter().chain(&team.leads));
                if people.chain(self.file.agents.values().map(|agent| agent.jid.get_ref())).any(|other| other == account.get_ref()) {
                    let why = "the gateway has the address of an agent or of someone on a team. Give it an account of its own.";
                    found.add(self.source.mistake_at(account.span(), why));
                }
            }
            (None, None) => {}
        }
        for client @ (name, written) in &self.file.clients {
            let Some((_, agent)) = found.note(self.agent_of(client)) else { continue };
            for team in written.teams.iter().flatten().filter(|team| !agent.experts.contains(team))
            {
                let known = agent.experts.iter().map(|own| own.get_ref().as_str());
                found.add(self.source.unknown(&format!("client \"{name}\""), "team", team, known));
            }
        }
        for (_, chat) in self.chats() {
            found.note(self.sites(chat.get_ref()));
        }
    }

    /// Each as a browser writes it in the Origin header.
    fn sites(&self, chat: &file::WebChat) -> Result<Vec<String>, Mistake> {
        Mistake::all(chat.sites.iter().map(|site| {
            let is_a_site = |url: &url::Url| matches!(url.scheme(), "http" | "https") && url.path() == "/";
            let url = site.get_ref().trim().parse().ok().filter(is_a_site).filter(|_| !site.get_ref().contains(['*', ';', ',', '\'']));
            url.map(|url| url.origin().ascii_serialization()).ok_or_else(|| {
                let why = format!("\"{site}\" is not a site. Write each one like \"https://shop.example.org\", with no path and no *.");
                self.source.mistake_at(site.span(), why)
            })
        }))
    }

    pub fn rules(&self, name: &str, agent: &file::Agent) -> Option<Gateway> {
        let client = |(name, written): Named<file::Client>| gateway::Client {
            address: Address::client(name.get_ref()),
            teams: written
                .teams
                .as_ref()
                .map(|teams| teams.iter().map(|team| team.get_ref().clone()).collect()),
            limits: Limits {
                messages_per_minute: or(
                    &written.queries_per_minute,
                    CLIENT_LIMITS.messages_per_minute,
                ),
                open_queries: or(&written.open_queries, CLIENT_LIMITS.open_queries as u32) as usize,
            },
            has_callback: written.callback_url.is_some(),
        };
        let tokens = |chat: &Spanned<file::WebChat>| {
            or(&chat.get_ref().tokens_per_day, TOKENS_PER_DAY).into()
        };
        Some(Gateway {
            account: self.account()?.get_ref().0.clone().into(),
            clients: self.clients_of(name).map(client).collect(),
            web_chat: agent
                .web_chat
                .as_ref()
                .map(|chat| gateway::WebChat { tokens_per_day: tokens(chat) }),
        })
    }

    pub fn callbacks(&self, agent: &str) -> Result<Vec<WebhookEndpoint>, Mistake> {
        let with_url = self
            .clients_of(agent)
            .filter_map(|(name, own)| Some((name, own, own.callback_url.as_ref()?)));
        Mistake::all(with_url.map(|(name, written, url)| {
            let secret = self.source.secret("callback_secret", &written.callback_secret_env, &written.callback_secret_file)?;
            let key = secret.and_then(|secret| WebhookEndpoint::key(secret.expose_secret())).ok_or_else(|| {
                let why = "needs a secret to sign its callbacks. Add `callback_secret_env`. A secret that starts with whsec_ must be base64 after that.";
                self.source.mistake_at(name.span(), format!("client \"{name}\" {why}"))
            })?;
            Ok(WebhookEndpoint::signed(Address::client(name.get_ref()).into(), url.0.clone(), key))
        }))
    }

    /// With no password for its account, this process serves only the console.
    pub fn settings(&self) -> Result<Option<PublicSettings>, Mistake> {
        let mut found = Mistake::none();
        self.check(&mut found);
        let Some((web, jid)) = self.file.web.as_ref().zip(self.account()) else {
            return found.or(None);
        };
        let Some(password) = found
            .note(self.source.secret("password", &web.password_env, &web.password_file))
            .flatten()
        else {
            tracing::warn!(
                "[web] has no `password_env`, so this process serves no clients and no web chat"
            );
            return found.or(None);
        };
        let mut clients = Vec::new();
        for written in &self.file.clients {
            let client = self
                .agent_of(written)
                .ok()
                .and_then(|(_, agent)| found.note(self.client(written, agent, &clients)));
            clients.extend(client);
        }
        let chats = self.chats().filter(|(_, chat)| self.sites(chat.get_ref()).is_ok());
        let chats = chats
            .filter_map(|(agent, chat)| found.note(self.chat(agent, chat.get_ref())))
            .collect();
        let (account, listen) = (
            Account { jid: jid.get_ref().0.clone(), password },
            web.public_listen.as_ref().map(|own| own.0),
        );
        found.or(Some(PublicSettings { account, listen, clients, chats }))
    }

    fn client(
        &self,
        (name, written): Named<file::Client>,
        agent: &file::Agent,
        others: &[Client],
    ) -> Result<Client, Mistake> {
        let mistake =
            |what: String| self.source.mistake_at(name.span(), format!("client \"{name}\" {what}"));
        let token = self.source.secret("token", &written.token_env, &written.token_file)?;
        let token = token
            .ok_or_else(|| mistake("has no token. Add `token_env` or `token_file`.".to_owned()))?;
        let client = Client::new(name.get_ref(), agent.jid.get_ref().0.clone(), &token);
        match others.iter().find(|other| other.has_same_token(&client)) {
            Some(other) => Err(mistake(format!(
                "has the same token as \"{}\". Give each its own.",
                other.name
            ))),
            None => Ok(client),
        }
    }

    fn chat(
        &self,
        (name, agent): Named<file::Agent>,
        written: &file::WebChat,
    ) -> Result<WebChat, Mistake> {
        let default = AddressLimits::default();
        Ok(WebChat {
            name: name.get_ref().clone(),
            agent: agent.jid.get_ref().0.clone(),
            title: agent.name.as_ref().unwrap_or(name).get_ref().trim().to_owned(),
            language: agent.language.as_ref().map(|language| language.0).unwrap_or_default(),
            welcome: agent.welcome.clone(),
            suggestions: written.suggestions.clone(),
            sites: self.sites(written)?,
            secret: self.source.secret("secret", &written.secret_env, &written.secret_file)?,
            limits: AddressLimits {
                connections: or(&written.connections, default.connections),
                messages_per_minute: or(&written.messages_per_minute, default.messages_per_minute),
                new_visitors_per_hour: or(
                    &written.new_visitors_per_hour,
                    default.new_visitors_per_hour,
                ),
            },
        })
    }
}
