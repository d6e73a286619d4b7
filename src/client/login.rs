//! Who a person or a program logs in as, and which agent they turn to.

use std::io::{self, IsTerminal};

use handraise_protocol::BareJid;
use handraise_xmpp::{Account, Server};
use secrecy::SecretString;

use crate::{
    cli::{ConfigFlag, Login},
    config::{self, Mistake, secret},
};

const PASSWORD_VARIABLE: &str = "HANDRAISE_PASSWORD";

impl Login {
    pub fn read(
        self,
        config: &ConfigFlag,
        may_prompt: bool,
    ) -> Result<(Server, Account, BareJid), Mistake> {
        let config = config.load_if_any()?;
        let server = config::server(config.as_ref(), &self.server)?;
        let agents: Vec<_> = config.iter().flat_map(|config| config.agent_addresses()).collect();
        let agent = match (&self.to, agents.as_slice()) {
            (Some(agent), _) | (None, &[agent]) => agent.clone(),
            _ => return Err(Mistake::usage("name the agent with --to AGENT.")),
        };
        if agent == self.jid {
            return Err(Mistake::usage(
                "--jid names the agent itself. Log in with an account of your own.",
            ));
        }
        let password = self
            .password(may_prompt)
            .map_err(|why| Mistake::usage(&format!("no password for {}: {why}", self.jid)))?;
        Ok((server, Account { jid: self.jid, password }, agent))
    }

    fn password(&self, may_prompt: bool) -> Result<SecretString, String> {
        match (&self.password_file, &self.password_env) {
            (Some(file), _) => secret::from_file(file),
            (_, Some(name)) => secret::from_variable(name),
            _ => match secret::from_variable(PASSWORD_VARIABLE) {
                Err(_) if may_prompt && io::stdin().is_terminal() => {
                    let typed = rpassword::prompt_password(format!("Password for {}: ", self.jid));
                    typed.map(Into::into).map_err(|error| error.to_string())
                }
                result => result,
            },
        }
    }
}
