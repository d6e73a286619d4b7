//! Who may see or do what, under today's config. Every way in asks here, each time, so a person
//! who is taken off a team loses what it gave them at once.

use handraise_xmpp::BareJid;

use crate::{
    conversation::Conversation,
    query::Query,
    route::{Asked, Reach},
    settings::Rules,
    team::Team,
};

#[derive(Clone, Copy)]
pub(crate) struct Access<'a>(pub &'a Rules);

/// Why a person may not see or respond to a query.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// To them it does not exist.
    NeverAsked,
    NoLongerMember,
    /// It is their own query, and they may no longer use the agent.
    NotAllowed,
}

impl<'a> Access<'a> {
    pub fn may_chat(self, person: &BareJid) -> bool {
        self.0.is_room(person)
            || self.0.allow.iter().any(|allowed| match allowed.node() {
                Some(_) => allowed == person,
                None => allowed.domain() == person.domain(),
            })
    }

    /// Whether this person has any business with the agent.
    pub fn is_known(self, person: &BareJid) -> bool {
        self.may_chat(person) || self.is_staff(person)
    }

    /// Whether they are a member or a lead of any team.
    pub fn is_staff(self, person: &BareJid) -> bool {
        self.0.all_teams().any(|team| team.members.contains(person) || team.leads.contains(person))
    }

    pub fn is_expert(self, person: &BareJid) -> bool {
        self.0.all_teams().any(|team| team.members.contains(person))
    }

    /// A team's members may also read and change its saved answers.
    pub fn is_member_of(self, person: &BareJid, team: &str) -> bool {
        self.0.team(team).is_some_and(|team| team.members.contains(person))
    }

    /// The team, if this person leads it. They may then see its open queries and its measures.
    pub fn team_led_by(self, person: &BareJid, team: &str) -> Option<&'a Team> {
        self.0.team(team).filter(|team| team.leads.contains(person))
    }

    /// Whether they lead a team that has the query.
    pub fn may_reassign(self, person: &BareJid, query: &Query) -> bool {
        query.route.stages.iter().any(|stage| self.team_led_by(person, &stage.team).is_some())
    }

    /// Whether they may see the query, answer it and act on it: it was put to them, and they are
    /// still on the team that they were asked for.
    pub fn to_query(self, person: &BareJid, query: &Query) -> Result<(), Refusal> {
        let asked = query.asked(person).ok_or(Refusal::NeverAsked)?;
        let is_vouched_for =
            !query.via.is_empty() && query.via.iter().all(|agent| self.trusts(agent));
        if query.is_own() && !self.may_chat(&query.user) && !is_vouched_for {
            Err(Refusal::NotAllowed)
        } else if !self.may_answer_for(person, &asked.team) {
            Err(Refusal::NoLongerMember)
        } else {
            self.is_still_asked(asked).then_some(()).ok_or(Refusal::NeverAsked)
        }
    }

    /// Someone who was taken off the team and put back has to be asked again.
    pub fn is_still_asked(self, asked: &Asked) -> bool {
        asked.reach != Reach::Revoked && self.may_answer_for(&asked.person, &asked.team)
    }

    /// A conversation's own user is on no team, and needs none to answer what they were asked.
    pub fn may_answer_for(self, person: &BareJid, team: &str) -> bool {
        team == Team::USER || self.is_member_of(person, team)
    }

    /// Whether they may read the conversation behind a query of theirs. Tools' results hold what is
    /// kept from the user, who may be on the team too.
    pub fn sees_conversation(self, person: &BareJid, query: &Query) -> bool {
        *person != query.user
            && !query.is_erased
            && self.0.team(query.team_of(person)).is_some_and(|team| team.sees_conversation)
    }

    /// Whether another agent is believed when it names the user whom it asks for.
    pub fn trusts(self, agent: &BareJid) -> bool {
        self.0.trusted.contains(agent)
    }

    /// Whom tools and their conditions are told that they work for. Anyone can name a first user,
    /// so that counts only if every agent on the way is trusted.
    pub fn principal(self, conversation: &Conversation) -> &BareJid {
        let untrusted = conversation.via().iter().rfind(|agent| !self.trusts(agent));
        untrusted.unwrap_or(&conversation.user)
    }

    pub fn may_write_to_user(self, conversation: &Conversation) -> bool {
        conversation.via().iter().all(|agent| self.trusts(agent))
            || self.may_chat(&conversation.user)
    }
}
