//! An expert asks the user something back. That is a query to the user like any other, and the
//! first one's clock stands still until it ends.

use handraise_xmpp::{
    BareJid, Code,
    card::{NoteKind, Outcome, Withdrawal},
};

use super::{Desk, acting::Acted};
use crate::{
    conversation::Conversation,
    history::What,
    notice, prompt,
    query::{About, Query, Question, Waiter},
    route::{Pause, Reach},
    team::Team,
    transcript::Source,
};

impl Desk<'_> {
    pub(super) fn follow_up(
        &mut self,
        conversation: &mut Conversation,
        query: &mut Query,
        by: &BareJid,
        text: &str,
    ) -> Acted {
        let code = query.code;
        if text.is_empty() {
            return Err(notice::follow_up_missing());
        } else if conversation.via().first() == Some(&conversation.user) {
            return Err(notice::asker_is_a_program(code));
        } else if !self.access().may_write_to_user(conversation) || conversation.takeover.is_some()
        {
            return Err(notice::user_out_of_reach(code));
        }
        self.take_in_hand(query, by);
        self.add_note(query, by, NoteKind::FollowUp, text);
        self.record(code, What::FollowedUp, Some(by));
        self.add_aside(conversation, prompt::said(by, text), Source::Person(by.clone()));
        let question = Question { text: notice::unmarked(text), ..Question::default() };
        let waiter = Waiter::FollowUp { query: code, by: by.clone() };
        let draft = self.draft(conversation, &Team::user(), question, waiter);
        let until = draft.deadline;
        let follow_up = self.ask(conversation, draft);
        self.stop_clock(query, Pause::FollowUp(follow_up), until);
        Ok(notice::you_followed_up(code))
    }

    /// The expert has corrected the question that the user is being asked.
    pub(super) fn correct_follow_up(
        &mut self,
        mut query: Query,
        by: &BareJid,
        text: &str,
    ) -> Acted {
        let follow_up = match query.route.pause() {
            Some(Pause::FollowUp(code)) if !text.is_empty() => self.query(code),
            _ => None,
        };
        let is_theirs =
            |own: &Query| matches!(&own.waiter, Waiter::FollowUp { by: asker, .. } if asker == by);
        let mut follow_up =
            follow_up.filter(is_theirs).ok_or_else(|| notice::already_acted(query.code))?;
        follow_up.question.text = notice::unmarked(text);
        if let Some(at) = query.notes.iter().rposition(|note| note.kind == NoteKind::FollowUp) {
            query.notes.remove(at);
        }
        self.add_note(&mut query, by, NoteKind::FollowUp, text);
        let corrected = notice::question_corrected(by, notice::quote(text));
        self.say_about(&follow_up, About::Notice, &follow_up.user, corrected);
        let told = notice::you_followed_up(query.code);
        [follow_up, query].into_iter().for_each(|query| self.save_query(query));
        Ok(told)
    }

    /// Passes one of the user's replies to the expert, or else the news that there is none.
    pub(super) fn follow_up_ended(
        &mut self,
        conversation: &mut Conversation,
        follow_up: &Query,
        reply: Option<usize>,
        (code, expert): (Code, &BareJid),
    ) {
        let Some(mut query) = self.query(code) else { return };
        let news = match reply.and_then(|index| follow_up.replies.get(index)) {
            Some(reply) => {
                self.add_note(&mut query, &reply.by, NoteKind::Reply, &reply.text);
                self.append(conversation, crate::transcript::Entry::User(reply.text.clone()));
                self.say(&reply.by, notice::passed_to(expert));
                notice::user_replied(code, &reply.by, notice::quote(&reply.text))
            }
            None if query.is_open() && follow_up.outcome() != Some(&WITHDRAWN) => {
                notice::user_is_silent(code, notice::excerpt(&follow_up.question.text))
            }
            None => return,
        };
        if self.access().to_query(expert, &query).is_ok() {
            // They may well have left their console since they asked.
            self.say_about(&query, About::Notice, expert, news);
            query.set_reach(expert, Reach::Chat { at: self.now });
        }
        if query.is_open() && query.route.pause() == Some(Pause::FollowUp(follow_up.code)) {
            self.start_clock(&mut query);
            return self.dispatch(conversation, query);
        }
        self.save_query(query);
    }

    /// The user need not answer once the query has ended, or the expert has left it.
    pub(super) fn withdraw_follow_up(
        &mut self,
        conversation: &mut Conversation,
        query: &mut Query,
    ) {
        if let Some(Pause::FollowUp(code)) = query.route.pause() {
            if let Some(follow_up) = self.query(code).filter(Query::is_open) {
                self.conclude(conversation, follow_up, WITHDRAWN);
            }
            if query.is_open() {
                self.start_clock(query);
            }
        }
    }
}

const WITHDRAWN: Outcome = Outcome::Withdrawn { cause: Withdrawal::Retracted };
