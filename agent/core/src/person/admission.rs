//! Lets a person's message through or turns it away, by `allow` and by the limits. Neither is ever
//! checked for a reply to a query.

use handraise_protocol::{Address, ConversationId};

use super::{people::People, rate_limit::Admission};
use crate::notice::{self, Text};
use crate::rules::Limits;

/// Someone at a console works faster than they could type commands.
const CONSOLE_ACTIONS_A_MINUTE: u32 = 300;
/// How many users' worth of queries an agent may send, if nothing vouches for the users it names.
const USERS_FOR_EACH_AGENT: u32 = 20;

impl People<'_> {
    /// Lets a message through if its writer may chat and is within the limits. Else it says why not.
    pub fn admit(&self, jid: &Address) -> bool {
        self.admit_if(self.access.may_chat(jid), jid)
    }

    /// The same, for what experts and leads may do too.
    pub fn admit_known(&self, jid: &Address) -> bool {
        self.admit_if(self.access.is_known(jid), jid)
    }

    fn admit_if(&self, is_allowed: bool, jid: &Address) -> bool {
        if !is_allowed {
            self.turn_away(jid, notice::not_allowed());
        }
        is_allowed && self.is_within_limits(jid)
    }

    /// Counts a message against the limits, and says so when it is the first past them.
    pub fn is_within_limits(&self, jid: &Address) -> bool {
        let limit = self.rules.limits.messages_per_minute;
        let admission = self.update(jid, |person| person.message_limit.count(self.now, limit));
        if admission == Admission::Refuse {
            self.out.say(jid, notice::too_fast());
        }
        admission == Admission::Admit
    }

    /// Says what was wrong with a message, as often as the limits allow.
    pub fn hint(&self, jid: &Address, hint: Text) {
        if self.admit_known(jid) {
            self.out.say(jid, hint);
        }
    }

    /// Gives a reason once for each burst of messages. Returns whether it has given it now.
    pub fn turn_away(&self, jid: &Address, reason: Text) -> bool {
        let opens_burst = self.opens_burst(jid);
        if opens_burst {
            self.out.say(jid, reason);
        }
        opens_burst
    }

    /// Notes a message that is turned away. Returns whether it is the first for a while.
    pub fn opens_burst(&self, jid: &Address) -> bool {
        self.update(jid, |person| person.message_limit.turn_away(self.now))
    }

    pub fn admit_console_action(&self, jid: &Address) -> Result<(), Text> {
        let admission = self
            .update(jid, |person| person.console_limit.count(self.now, CONSOLE_ACTIONS_A_MINUTE));
        (admission == Admission::Admit).then_some(()).ok_or_else(notice::too_fast)
    }

    /// Counts another agent's query against the user whom it is for, apart from what that user
    /// writes. `under_way` gives the user's earlier delegations that have not ended, and is called
    /// only when their number matters.
    pub fn admit_delegation(
        &self,
        id: &ConversationId,
        user: &Address,
        under_way: impl FnOnce() -> Vec<ConversationId>,
    ) -> Result<(), Text> {
        let (Limits { messages_per_minute, open_queries }, agent) =
            (self.rules.limits_of(id.peer()), id.peer());
        let most = messages_per_minute.saturating_mul(USERS_FOR_EACH_AGENT);
        if !self.access.trusts(agent)
            && self.update(agent, |agent| agent.message_limit.count(self.now, most))
                != Admission::Admit
        {
            return Err(notice::too_fast());
        }
        let under_way =
            (self.read(user, |user| user.delegations.len()) >= open_queries).then(under_way);
        self.update(user, |user| {
            if let Some(under_way) = under_way {
                user.delegations = under_way;
            }
            if user.delegation_limit.count(self.now, messages_per_minute) != Admission::Admit {
                return Err(notice::too_fast());
            } else if user.delegations.len() >= open_queries {
                return Err(notice::too_many_open(open_queries));
            }
            user.delegations.retain(|earlier| earlier != id);
            user.delegations.push(id.clone());
            Ok(())
        })
    }
}
