//! Who may see or do what, under today's config. Every way in asks here, each time, so a person
//! who is taken off a team loses what it gave them at once.

use handraise_protocol::Address;

use crate::rules::{Rules, team::Team};

#[derive(Clone, Copy)]
pub struct Access<'a>(pub &'a Rules);

impl<'a> Access<'a> {
    pub fn may_chat(self, person: &Address) -> bool {
        let account = match person {
            Address::Account(account) => account,
            Address::Visitor(_) | Address::SiteUser(_) => return self.0.web_chat().is_some(),
            Address::Client(_) => return self.0.client(person).is_some(),
        };
        self.0.is_room(person)
            || self.0.allow.iter().any(|allowed| match allowed.node() {
                Some(_) => allowed == account,
                None => allowed.domain() == account.domain(),
            })
    }

    /// Whether this is the one account that is believed when it speaks for a visitor or a client.
    pub fn is_gateway(self, account: &Address) -> bool {
        self.0.gateway.as_ref().is_some_and(|gateway| gateway.account == *account)
    }

    /// The teams that a program may ask, or `None` if it may not ask at all. The program that runs
    /// the agent asks as the agent's own account.
    pub fn teams_open_to(self, program: &Address) -> Option<Vec<&'a Team>> {
        let listed = self.0.client(program).and_then(|client| client.teams.as_ref());
        let is_open = |team: &&Team| listed.is_none_or(|names| names.contains(&team.name));
        (self.may_chat(program) || *program == self.0.jid)
            .then(|| self.0.teams.iter().filter(is_open).collect())
    }

    /// Whether this person has any business with the agent.
    pub fn is_known(self, person: &Address) -> bool {
        self.may_chat(person)
            || self.is_staff(person)
            || self.is_gateway(person)
            || *person == self.0.jid
    }

    /// A team's lead is one only if the config names them too.
    pub fn is_reviewer(self, person: &Address) -> bool {
        self.0.reviewers.contains(person)
    }

    /// Nobody reviews their own conversation, since tools' results hold what is kept from its user.
    pub fn may_review(self, person: &Address, user: &Address) -> bool {
        self.is_reviewer(person) && person != user
    }

    /// Whether they are a reviewer, or a member or a lead of any team.
    pub fn is_staff(self, person: &Address) -> bool {
        self.is_reviewer(person)
            || self
                .0
                .all_teams()
                .any(|team| team.members.contains(person) || team.leads.contains(person))
    }

    pub fn is_expert(self, person: &Address) -> bool {
        self.0.all_teams().any(|team| team.members.contains(person))
    }

    pub fn is_member_of(self, person: &Address, team: &str) -> bool {
        self.0.team(team).is_some_and(|team| team.members.contains(person))
    }

    /// A team's members and leads may read and change its saved answers, as may the reviewers of an
    /// agent that asks it.
    pub fn keeps_answers_of(self, person: &Address, team: &str) -> bool {
        self.is_member_of(person, team)
            || self.team_led_by(person, team).is_some()
            || self.is_reviewer(person) && self.0.teams.iter().any(|own| own.name == team)
    }

    /// The team, if this person leads it. They may then see its measures, and see and reassign its
    /// open queries.
    pub fn team_led_by(self, person: &Address, team: &str) -> Option<&'a Team> {
        self.0.team(team).filter(|team| team.leads.contains(person))
    }

    /// Whether someone who was asked a query for this team may still see it, answer it and act on
    /// it. A conversation's own user is on no team, and needs none.
    pub fn may_answer_for(self, person: &Address, team: &str) -> bool {
        team == Team::USER || self.is_member_of(person, team)
    }

    /// Whether a user may still answer what they were asked in their own conversation.
    pub fn may_answer_as_user(self, user: &Address, via: &[Address]) -> bool {
        self.may_chat(user) || !via.is_empty() && self.may_write_to(user, via)
    }

    /// Whether someone who was asked for this team may read the user's conversation. Tools' results
    /// hold what is kept from the user, who may be on the team too.
    pub fn sees_conversation(self, person: &Address, team: &str, user: &Address) -> bool {
        person != user && self.0.team(team).is_some_and(|team| team.sees_conversation)
    }

    /// The libraries that someone who was asked for this team may search. A conversation's own user
    /// may search none.
    pub fn libraries_of(self, team: &str) -> Vec<String> {
        let Some(team) = self.0.team(team) else { return Vec::new() };
        let agents = self.0.libraries.iter().map(|library| &library.name);
        let others = agents.filter(|name| !team.libraries.contains(name));
        team.libraries.iter().chain(others).cloned().collect()
    }

    /// Whether another agent is believed when it names the user whom it asks for.
    pub fn trusts(self, agent: &Address) -> bool {
        self.0.trusted.contains(agent)
    }

    /// Whom a tool and its condition are told that they work for. Any agent can name a user, so if
    /// an untrusted agent is in the chain, they are told that agent's address instead.
    pub fn principal<'j>(self, user: &'j Address, via: &'j [Address]) -> &'j Address {
        via.iter().rfind(|agent| !self.trusts(agent)).unwrap_or(user)
    }

    /// Whether the agent may write to a user whose question came through these agents. Someone with
    /// no account reads only what the agent that they came to has for them.
    pub fn may_write_to(self, user: &Address, via: &[Address]) -> bool {
        match user {
            Address::Account(_) => {
                via.iter().all(|agent| self.trusts(agent)) || self.may_chat(user)
            }
            _ => via.iter().all(|asker| asker == user),
        }
    }
}
