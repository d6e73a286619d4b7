//! Everything that the runtime says to people, in one place so that the tone is even. Operators
//! reword notices by name in their config, so a notice's name and placeholders must never change.
//! Commands are written with `!`, because some clients (Gajim, Profanity) keep `/` for themselves.

use super::{Notice, Text};

macro_rules! catalogue {
    ($($name:ident($($argument:ident),*) = $default:literal;)*) => {
        pub(super) const ALL: &[Notice] = &[$(catalogue!(@entry $name $($argument)*; $default)),*];

        $(pub fn $name($($argument: impl Into<Text>),*) -> Text {
            Text::Notice(&catalogue!(@entry $name $($argument)*; $default), vec![$($argument.into()),*])
        })*
    };
    (@entry $name:ident $($argument:ident)*; $default:literal) => {
        Notice { name: stringify!($name), placeholders: &[$(stringify!($argument)),*], default: $default }
    };
}

catalogue! {
    // To a user.
    asking(team, question, time, code) =
        "I'm asking the {team} team: “{question}” They have {time} to answer (query {code}). \
         You can keep chatting meanwhile.";
    passing_on(team, time, code) =
        "I've passed your message to the {team} team. They have {time} to answer (query {code}).";
    no_model() = "I'm working without an AI model, so a person will answer.";
    model_failed() = "My AI model isn't answering right now.";
    model_is_slow() =
        "My reply is taking longer than usual, because I'm still waiting for my AI model. I haven't forgotten \
         you.";
    model_looped() = "I tried several steps and still have no answer for you.";
    model_declined() = "My AI model declined to reply to that.";
    reply_cut() = "(This reply was cut short, because it reached my length limit.)";
    nobody_to_ask() = "I have nobody to pass your message to. Please try again later.";
    pick_team(teams) = "Which team should get your message? Reply with a number.\n{teams}";
    answered(who, team, question) = "✋ {who} of the {team} team answered “{question}”";
    answered_late(who, team, question) = "✋ {who} of the {team} team sent a late answer to “{question}”";
    added(who, team, question) = "✋ {who} of the {team} team added to their answer to “{question}”";
    corrected(who, team, question) = "✋ {who} of the {team} team corrected their answer to “{question}”";
    withdrew(who, team, question) = "✋ {who} of the {team} team took back this answer to “{question}”";
    private_answer_waits() =
        "They answered privately, so I can't show you their words, and my AI model isn't available to write a \
         reply from them. Please ask me again later.";
    timed_out(team, time, question) =
        "No person answered: the {team} team did not reply to “{question}” within {time}. \
         If they still do, I'll pass it on.";
    undeliverable(team, question) =
        "No person answered: “{question}” could not be delivered to anyone on the {team} team.";
    reconfigured(question) = "No person answered: my set-up has changed, so I had to withdraw “{question}”";
    stopped_waiting(question) = "I've stopped waiting for your answer to “{question}”";
    pick_team_again() =
        "I've added that to your message. I'll send it once you pick a team, or you can write !cancel to drop it.";
    human_request_dropped() =
        "You didn't pick a team earlier, so I asked nobody. Write !human if you still want a person.";
    correction_passed_on() = "Thanks. The people I asked now have your corrected message.";
    correction_keeps_team(team) =
        "Your message stays with the {team} team. To ask another team, withdraw it with !cancel and write !human again.";
    correction_noted() =
        "I've noted your correction, but I have not started anything again. If you want me to do something \
         differently, tell me in a new message.";
    withheld() = "[private]";
    cancelled(question) = "Cancelled: “{question}”";
    stopped() = "Cancelled: I've stopped working on your last message.";
    nothing_to_cancel() = "There is nothing to cancel.";
    no_such_open_query() = "None of your open queries has that code. Write !status to see them.";
    fresh_start() = "This is a new conversation. I won't use what we said before.";
    status_idle() = "Nothing is waiting.";
    status_working() = "I'm working on a reply.";
    status_picking() = "I'm waiting for you to pick a team.";
    status_waiting(team, time, code, question) =
        "Waiting for the {team} team, {time} left (query {code}): “{question}”";
    too_many_open(limit) =
        "You already have {limit} open queries, which is the limit, so I haven't asked anyone. Wait for an \
         answer, or write !cancel and the code of one that you no longer need.";
    help_for_users() =
        "Just write to me. When I need a person's help, I ask one and tell you.\n\
         !human sends your last message to a person, or the question that you write after it\n\
         !status shows what you are waiting for\n\
         !cancel withdraws your open questions; add a query's code to withdraw only that one\n\
         !new starts a new conversation\n\
         !forget erases our conversations\n\
         !help shows this list";

    // To a user, about approvals, tools and workflows.
    asking_approval(team, question, time, code) =
        "This needs the approval of the {team} team: “{question}” They have {time} to decide (query {code}). You \
         can keep chatting meanwhile.";
    asking_review(team, time, code) =
        "The {team} team checks my replies before you get them. They have {time} to check this one (query \
         {code}).";
    approved(who, question) = "✋ {who} approved “{question}”";
    approved_edited(who, editor, question) = "✋ {who} approved “{question}” as edited by {editor}";
    ran_with(arguments) = "It runs with:\n```\n{arguments}\n```";
    rejected(who, question) = "✋ {who} rejected “{question}”";
    approval_timed_out(question, time) = "Nobody decided on “{question}” within {time}.";
    approval_undeliverable(question) = "“{question}” could not be delivered to the people who must approve it.";
    retracted(question) = "I've withdrawn “{question}”";
    tool_ran(tool) = "The tool {tool} ran.";
    tool_failed(tool) = "The tool {tool} failed.";
    cannot_stop(tool) = "The tool {tool} is running already, and I can't stop it.";
    did_not_run() = "It did not run.";
    outcome_unknown(tool, why) =
        "The outcome of {tool} is unknown: {why}. It may or may not have done its work, so please check. I won't \
         run it again unless I'm asked to.";
    restored(question) =
        "I was restored from a backup, in which “{question}” was still open. It may have been decided and run \
         since, so please check. I'm asking again, and nothing runs without a new decision.";
    may_have_run(question) = "This may have run already, before a backup was restored. Check that first. {question}";
    run_started(workflow) = "I've started the workflow {workflow}. !status shows its progress.";
    run_revising(workflow, step, count, limit) = "The workflow {workflow} goes back to {step} (revision {count} of at most {limit}).";
    run_paused(workflow) =
        "My AI model isn't answering, so the workflow {workflow} waits for it. I'll keep trying for a day.";
    run_finished(workflow) = "The workflow {workflow} has finished.";
    run_stopped(workflow, step, why) = "The workflow {workflow} stopped at {step}: {why}.";
    because_changed() = "my operator changed it while it was running";
    because_cancelled() = "you cancelled it";
    because_no_model() = "my AI model isn't answering";
    because_too_long() = "the text to review is over 64 KiB";
    because_outcome(outcome) = "its query ended as {outcome}";
    because_tool(cause) = "its tool did not succeed ({cause})";
    because_retracted() = "I withdrew it";
    status_run(workflow, position, length, step) = "The workflow {workflow} is at step {position} of {length}, {step}.";
    status_job(tool) = "The tool {tool} is running.";
    workflows(list) = "To start a workflow, write !run, its name and what it should work on.\n{list}";
    no_workflows() = "I have no workflows.";
    help_for_workflows() = "!run starts a workflow";

    // To someone who is asked for a decision.
    run_tool(tool) = "Run {tool}?";
    send_reply(user) = "Send this reply to {user}?";
    request_call(tool, arguments) = "{tool} would run with exactly:\n```\n{arguments}\n```";
    request_too_long(tool) = "The arguments of {tool} are too long to show here, so it can be approved only in the console.";
    request_edited(editor) = "✋ {editor} edited an earlier request and approved this version.";
    edit_changes(list) = "What changed:\n{list}";
    edit_change(name, from, to) = "- {name}: {from} → {to}";
    no_value() = "(none)";
    request_reason(quote) = "The AI's reason:\n{quote}";
    request_draft(quote) = "The AI's draft:\n{quote}";
    request_advice(advice) = "The AI recommends: {advice}";
    request_advice_reason(advice, reason) = "The AI recommends: {advice} (its reason: {reason})";
    request_quorum(quorum) = "It needs {quorum} approvals.";
    how_to_approve(edit) =
        "Reply “yes” to approve, or “no” and your reason to reject. To approve it with changes, write !edit \
         {edit}.";
    how_to_decide() = "Reply “yes” to approve, or “no” and your reason to reject.";
    shown_again(code) =
        "You may have written that before you saw this request, so I haven't counted it. Here is the request \
         again. Please reply once more, or start your reply with {code}.";
    edit_arguments() = "name=value";
    edit_text() = "and your own text";
    how_to_select() = "Reply with a number.";
    how_to_select_by_name() = "Reply with one of the options.";
    how_to_correct() = "Reply with the corrected text, or with “ok” to keep it as it is.";
    how_to_comment() = "Reply with your feedback.";
    how_to_fill_in() = "Reply with name=value for each field.";
    optional() = "(optional)";
    bad_form(code, why) =
        "That doesn't fit the form of query {code}, so I haven't taken it: {why}. Write name=value for each field.";
    own_foot(time) = "I'll wait {time}.";
    undecided(code, how) = "I didn't take that as a yes or a no, so query {code} is still open. {how}";
    takes_no_decision(code) = "Query {code} doesn't ask for approval. Just write your answer.";
    no_such_option(code, count) = "That matches none of the {count} options of query {code}. Please pick one of them.";
    console_only(code) = "Query {code} is too long to show here, so it can be approved only in the console.";
    bad_edit(code, why) = "I can't take that edit, so query {code} is still open: {why}.";
    no_longer_member(code, team) = "You are no longer on the {team} team, so you can't answer or act on query {code}.";
    as_edited(arguments) = "```\n{arguments}\n```";
    took_approval(code) = "You approved query {code}.";
    took_vote(code, votes, quorum) = "You approved query {code}. It has {votes} of the {quorum} approvals that it needs.";
    took_rejection(code) = "You rejected query {code}.";
    took_edit(code) = "You approved query {code} with your changes.";
    took_edit_for_others(code, successor) =
        "You approved query {code} with your changes. The changed request is query {successor}, and I'm asking \
         the others to approve it.";
    too_late_to_decide(code, outcome) = "Query {code} had already ended as {outcome}, so this changes nothing.";
    superseded(code, who, successor) =
        "{who} edited query {code}, so its approvals no longer count. The changed request is query {successor}.";
    others_decided(code, who, outcome) = "Query {code} has ended: {who} {outcome} it.";
    others_expired(code, question) = "Time is up for query {code}: “{question}” It was not approved.";

    // To an expert.
    query_head(code, question) = "[Query {code}] {question}";
    query_context(context) = "Context from the AI: {context}";
    query_words(user, quote) = "✋ {user} wrote:\n{quote}";
    query_is_words(user) = "✋ {user} wrote this question, in these words.";
    query_foot(team, urgency, time, code) =
        "For the {team} team, urgency {urgency}. Answer within {time} by replying here. If you have several \
         queries, start your answer with {code}.";
    query_foot_for_console(team, urgency, time) = "For the {team} team, urgency {urgency}. Answer within {time}.";
    will_quote() =
        "The user will see your name and your words. If you start with !private, your words are not quoted, but \
         the AI may repeat them.";
    will_summarise() =
        "The user will see your name and the AI's summary, or your own words if the AI is down. If you start with \
         !private, your words are not quoted, but the AI may repeat them.";
    will_name() = "The user will see your name, but not your words.";
    will_forward() = "The user will see your name and your words.";
    took_answer(code, text) = "Thanks. I took “{text}” as your answer to query {code}.";
    took_late(code, text) = "Query {code} had already ended, so the user gets “{text}” as a late answer.";
    took_addition(code, text) = "I added “{text}” to your answer to query {code}.";
    took_correction(code, text) = "I've corrected your answer to query {code}. It is now “{text}”.";
    took_retraction(code) = "I've told the user of query {code} that you took that back.";
    took_vote_back(code) = "You have taken back your approval of query {code}.";
    kept_private() = "I won't quote this to the user, but the AI may say the same in its own words.";
    beaten(code, who) = "Thanks, but {who} answered query {code} first, so the user won't get this.";
    was_withdrawn(code) = "Thanks, but query {code} was withdrawn, so the user won't get this.";
    private_needs_model(code) =
        "I can't take a private answer to query {code}, because there is no AI model to write a reply from it. \
         Send an answer that the user may read, without !private.";
    too_many_replies(code) = "Query {code} has reached its limit of replies and notes, so this was not passed on.";
    answer_missing(code, question) = "That is query {code}: “{question}” Write your answer after its code.";
    reaction_unclear(code) =
        "Query {code} is unchanged, because I don't understand that reaction. React with 👍 for yes, 👎 for no, or \
         👀 to say that you are working on it.";
    away_reply() = "That looks like your client's automatic away message, so I have not taken it as an answer yet.";
    already_acted(code) =
        "I have already carried out that command for query {code}, so editing the message changes nothing. Please \
         send a new command.";
    user_corrected(user, code, quote) = "✋ {user} corrected their message for query {code}:\n{quote}";
    question_corrected(who, quote) = "✋ {who} corrected their question:\n{quote}";
    offline_store_was_full() =
        "Some of my messages did not reach you, because the server's storage of offline messages for you was \
         full. Write !queue to see what is waiting for you.";
    dropped_held() = "I've dropped that message, and have not passed it to anyone.";
    private_missing() = "Write your answer after !private.";
    nothing_asked() = "No query is waiting for your answer.";
    others_answered(code, who) = "No need to answer query {code}: {who} has answered it.";
    others_timed_out(code, question) =
        "Time is up for query {code}: “{question}” An answer would still reach the user, marked late.";
    others_withdrawn(code) = "No need to answer query {code}: it was withdrawn.";
    which(text, options) =
        "Which query is {text} for? Reply with a number or a query's code, or write !cancel to drop it.\n\
         {options}\n\
         0. None of these: I was writing to the agent";
    which_option(number, code, question) = "{number}. {code} “{question}”";
    which_option_ended(number, code, question) = "{number}. {code} “{question}” (ended)";
    which_again() =
        "I'm not sure what that number is for. If it is your answer to a query, send it again with the query's \
         code in front.";
    holding_too_much() =
        "I didn't take that message, because I still need to know which queries your earlier ones are for. Please \
         tell me that first, or start your answer with its query's code.";
    status_asked(code, time, question) = "Waiting for your answer, {time} left (query {code}): “{question}”";
    help_for_experts() =
        "To answer a query, reply to it. If you have several, start with its code, or with # and the code's first \
         four characters.\n\
         !private before an answer stops me from quoting it, but the AI may still repeat it\n\
         !approve, !reject REASON and !edit name=value decide a request for approval\n\
         !queue shows what is waiting for you\n\
         !claim, or “on it”, tells the others that you are working on a query; !release undoes that\n\
         !pass leaves a query to the others; you can add a note\n\
         !transfer TEAM or PERSON hands a query to them; you can add a note\n\
         !more 10m gives you 10 more minutes\n\
         !ask QUESTION asks the user something\n\
         !takeover lets you talk to the user yourself, until you write !handback\n\
         !save keeps your last answer for other users; !save for 30d Q: … A: … also sets an expiry and rewords it\n\
         !away stops new queries until you write !back; !away 2h stops them for two hours";

    // To a user, about who has their query.
    now_asking(team, question, time, code) =
        "I'm now asking the {team} team: “{question}” They have {time} to answer (query {code}).";
    nobody_online() = "None of them seems to be available right now, so you may have to wait.";
    team_closed(team, moment, question, code) =
        "Nobody on the {team} team is at work until {moment}. I'll ask them then: “{question}” (query {code})";
    in_line(team, question, time, code) =
        "Everyone on the {team} team is busy or away, so “{question}” is in line (query {code}). I'll wait up to {time}.";
    needs_more_time(team, code, time) = "Someone on the {team} team is working on query {code}, and needs up to {time}.";
    closed_until(team, moment, question) = "No person answered “{question}”: nobody on the {team} team is at work until {moment}.";
    agent_unable(who, quote) = "The AI agent {who} said:\n{quote}";
    all_passed(question) = "No person answered: nobody who was asked could take “{question}”";
    follow_up_from(who) = "✋ {who} is working on your question, and needs to know this from you.";
    passed_to(who) = "Thanks. I've passed that to {who}.";
    joined(who, team) =
        "✋ {who} of the {team} team has joined. You are now talking to a person, and the AI won't reply until \
         they leave.";
    expert_says(who, quote) = "✋ {who}:\n{quote}";
    left(who) = "✋ {who} has left. You are talking to the AI again.";
    already_here(who) = "You are talking to {who}.";
    ended_takeover() = "Cancelled: you are no longer talking to a person.";
    wants_a_person() = "I would like to talk to a person.";
    agent_answered(who, team, question) = "The AI agent {who} of the {team} team, which is not a person, answered “{question}”";
    agent_relayed(who, question) = "The AI agent {who} passed on “{question}”";
    came_late() = "This answer came after the deadline.";

    // To an expert, about what they can do with a query.
    query_link(url, agent, code) = "In the console: {url}#{agent}/{code}";
    was_private() = "This answer was private, so its words are not shown.";
    query_for_person() = "The user asked for a person.";
    query_via(agents) = "This query came through {agents}. I can't check that the user is who they say.";
    query_from_program(user) = "A program asks this, as {user}. It sent no message from a user.";
    note_pass(who) = "{who} passed on it:";
    note_transfer(who) = "{who} handed it on.";
    note_follow_up(who) = "{who} asked the user:";
    note_reply(who) = "✋ {who} replied:";
    reminder(code, time, question) = "Reminder: query {code} has {time} left: “{question}”";
    you_claimed(code, time) =
        "You have claimed query {code}, so I won't ask anyone else for {time}. That is not an answer yet: please \
         send one when you have it.";
    you_released(code) = "You have released query {code}. You can still answer it.";
    you_passed(code) = "You have passed on query {code}.";
    you_transferred(code, whom) = "You have handed query {code} on to {whom}.";
    you_extended(code, time) = "Query {code} now has {time} left, and the user has been told.";
    you_followed_up(code) = "I've asked the user. The deadline of query {code} is paused until they reply.";
    you_took_over(user, code, idle) =
        "You are now talking to {user} (query {code}). Everything you write goes to them under your name. Write \
         !handback when you are done. If you write nothing for {idle}, the AI takes over again.";
    you_handed_back(user) = "You have handed {user} back to the AI. It can read what you wrote.";
    the_team(team) = "the {team} team";
    your_command() = "that command";
    claim_lapsed(code) =
        "Your claim on query {code} has lapsed, so I may ask others. You can still answer it, or !claim it again.";
    others_claimed(code, who) = "{who} is working on query {code}.";
    others_free(code, question) = "Query {code} is no longer claimed, and still needs an answer: “{question}”";
    others_transferred(code, who, whom) = "No need to answer query {code}: {who} has handed it on to {whom}.";
    user_replied(code, user, quote) = "✋ {user} replied about query {code}:\n{quote}";
    user_is_silent(code, question) =
        "The user did not answer “{question}” The deadline of query {code} is no longer paused.";
    user_says(user, code, quote) = "✋ {user} (query {code}):\n{quote}";
    sent_to(user) = "Sent to {user}.";
    takeover_lapsed(user) = "You have been silent for a while, so I've handed {user} back to the AI.";
    takeover_cancelled(user) = "{user} has ended the talk, and is back with the AI.";
    status_claimed(who) = "Claimed by {who}.";
    status_more() = "There are more in the console.";
    now_away() = "You are away: you get no new queries until you write !back.";
    now_away_for(time) = "You are away: you get no new queries for {time}, or until you write !back.";
    now_back() = "You are back, and get queries again.";
    not_on_a_team() = "Only members of my teams can use that command. Write !help to see what you can do.";
    bad_time(example) = "I can't read that as a length of time. Write it like {example}.";
    only_answer(code) = "Query {code} is my question to you, so nobody else can take it. Answer it, or write !cancel.";
    has_ended(code) = "Query {code} has ended, so this changes nothing.";
    has_timed_out(code) = "Time is up for query {code}, so this changes nothing. An answer would still reach the user, marked late.";
    maybe_a_command() = "That starts like a command, but I have no command of that name. Write !help to see them.";
    follow_up_is_not_private() = "Not sent: a question for the user can't be private. Write it again without !private.";
    note_too_long() = "That text is over 8 KiB, so I did nothing with it. Please shorten it.";
    claimed_by(code, who) = "{who} has claimed query {code}. You can still answer it, or !pass.";
    not_claimed(code) = "You have not claimed query {code}. To leave it to others, write !pass.";
    needs_several(code, quorum) = "Query {code} needs {quorum} approvals, so one person can't take it or hand it on.";
    has_voted(code) = "You have approved query {code} already.";
    nobody_else(team) = "There is nobody else on the {team} team who could take it.";
    not_at_work(who) = "{who} is away or not at work. Name their team, or someone else.";
    transfer_to_whom(code, teams) =
        "Query {code} is unchanged, because you named nobody who can take it. Write !transfer and then a team \
         ({teams}) or the address of one of its members. You can add a note after that.";
    clock_is_stopped(code) = "The deadline of query {code} is paused, so you don't need more time.";
    deadline_is_inherited(code) =
        "Another agent set the deadline of query {code}, so I can't move it. A late answer still reaches the \
         user.";
    too_much_time(code) = "That would leave query {code} open for over a week. Ask for less.";
    follow_up_missing() = "Write your question for the user after !ask.";
    already_with_user(code) = "Someone is already talking to the user of query {code}, or waiting for their reply.";
    user_out_of_reach(code) = "I can't put you in touch with the user of query {code}.";
    not_their_chat(code) =
        "You can't take over query {code}, because its user is chatting with another agent. You can still send \
         them a question with !ask.";
    already_taken_over(who) = "{who} is talking to that user already.";
    hand_back_first() = "You are talking to a user. Write !handback first.";
    talk_has_ended() = "Not sent: the chat had gone back to the AI before this arrived.";
    nothing_taken_over() = "You have not taken over a conversation.";
    talk_is_not_private() = "Not sent: while you talk to the user, nothing is private. Write !handback first.";

    // About documents.
    sources_cited(list) = "📌 Sources:\n{list}";
    sources_read(list) = "📌 The AI wrote this reply after reading:\n{list}";
    query_found(library, text, list) = "The AI searched the {library} documents for “{text}”, and read:\n{list}";
    query_found_nothing(library, text) = "The AI searched the {library} documents for “{text}”, and nothing was close.";

    // About saved answers and erasure.
    saved_by(who, team, day, question) = "{who} of the {team} team saved it on {day}, for the question “{question}”";
    saved_by_team(team, day, question) = "The {team} team saved it on {day}, for the question “{question}”";
    saved_used(provenance) = "📌 This is a saved answer, and nobody was asked just now. {provenance}";
    saved_shown(list) =
        "📌 Nobody was asked just now. The AI wrote this reply after reading what a team had saved:\n\
         {list}";
    saved_foot() = "If this doesn't answer your question, write !human to ask a person.";
    query_saved(provenance, quote) = "📌 A saved answer may fit. {provenance}\n{quote}";
    you_saved(team, question, quote, until) =
        "Saved for the {team} team{until}. Other users may be shown this question and answer: “{question}”\n{quote}\n\
         To reword it, write !save Q: the question A: the answer";
    saved_until(day) = ", until {day}";
    cannot_save(why) = "Nothing was saved: {why}.";
    too_many_phrasings(limit) =
        "Nothing was changed, because that is more than {limit} phrasings at once. Your operator can do it with \
         `handraise answers`.";
    no_such_saved_answer() = "Your team has no such saved answer. It may have been retired meanwhile.";
    retired() = "Retired.";
    add_phrasing(code) = "That is a saved answer. To add this question to it, write “{code} !save”.";
    gap_has_changed() = "Nothing was done, because one of these queries has been erased or dealt with meanwhile.";
    dismissed() = "Dismissed.";
    moved_to_gaps() = "It now counts as a gap.";
    nothing_to_save() = "You have no answer to save. Answer a query first, or write !save and your answer.";
    only_questions_are_saved() = "Nothing was saved: I can reuse the answer to a plain question, but never a decision.";
    private_is_not_saved() =
        "Nothing was saved, because other users would read a private answer. Write !save A: and then an answer \
         that they may read.";
    forgotten() = "I've erased our conversations and the text of your queries. Any open queries have been withdrawn.";
    cannot_forget_yet() = "Nothing was erased: a tool is still running for you. Write !forget again when it has ended.";
    was_erased(code) = "Query {code} has been erased, so I haven't used or kept your message.";
    saved_copy_is_old(code) = "The saved copy is unchanged. To update it, write “{code} !save”.";
    only_used_answers_are_saved(code) = "Nothing was saved: the user of query {code} did not get an answer from you.";
    save_time_unclear() =
        "Nothing was sent or saved, because I can't tell where the expiry ends and the answer starts. Write it \
         like this: !save for 30d A: your answer. The expiry can be up to a year.";
    erased() = "(erased)";

    // To an agent that asked.
    agents_cannot_approve() = "I am an agent, and only a person can approve.";
    too_many_hops() = "This question has passed through too many agents, or has come back to me in a loop.";
    action_unshowable() =
        "Nobody was asked, because the action contains invisible or misleading characters. Write them as escapes \
         and ask again.";
    no_such_team(team) = "I have no team named {team}.";
    no_such_ticket(code) = "I have no ticket {code} of yours. The code is wrong, or the ticket has been erased.";
    agents_fill_in_no_forms() = "I am an agent, and only a person can fill in a form.";
    key_was_used() = "That idempotency key was used for a different request. Use a new key for each question.";
    no_such_follow_up(code) = "Query {code} has no follow-up with that id. Collect the ticket to see the current one.";
    follow_up_has_ended() = "That follow-up has been answered or withdrawn already, so this reply was not passed on.";
    reply_missing() = "The reply is empty. Write your answer to the follow-up in it.";
    has_no_answer() = "I could not get an answer.";

    // To a visitor in web chat.
    over_budget() = "The AI isn't available right now, so a person will answer.";
    pick_team_by_button(teams) = "Which team should get your message?\n{teams}";
    added_to_question(team) = "I've added that to your question for the {team} team.";
    visitor_too_long() = "That message is over 8,000 characters, so it was not sent. Please split it, or shorten it.";
    visitor_image_refused(why) = "That image was not sent, because {why}.";

    // To anyone.
    not_allowed() = "Sorry, I'm not set up to chat with this address. My operator can allow it.";
    too_fast() =
        "That's more messages than I can take, so I'm skipping some. Please wait a minute and send yours again.";
    too_long() = "That message is over 64 KiB, so I didn't read it. Please send a shorter one.";
    encrypted() = "I can't read encrypted messages. Please turn encryption (OMEMO) off for this chat and send it again.";
    attachment() = "I can't open files. If I ask a person for help, I'll give them the link to your file.";
    image_refused() =
        "I couldn't open that file. I take PNG, JPEG, GIF and WebP images of up to 5 MiB, from our own upload \
         service. If I ask a person for help, I'll give them the link to your file.";
    image_for_people() = "I can't see images myself. If I ask a person for help, they will get yours.";
    cannot_take_back() =
        "I have already acted on that message, so deleting it changes nothing. Write !cancel to withdraw anything \
         that is still waiting.";
    not_in_a_room() =
        "That command would affect everyone in this room. Here you can use only !help, !status, !human and !run.";
    default_status() = "An AI agent that asks people when it needs to. Write !help";
    message_set_aside() =
        "Something went wrong on my side, so I could not act on that message. It has been set aside for my operator.";
    query_set_aside(code) =
        "Something went wrong on my side, so query {code} has been set aside. It is on hold until my operator \
         fixes it.";
    query_dropped(code) = "Query {code} could not be recovered, so it has ended without an answer. Please ask again if you still need one.";
    conversation_set_aside() =
        "Something went wrong on my side, so our conversation is on hold until my operator fixes it. To start \
         again now, write !forget, which erases the conversation.";
    unknown_command(typed) = "I don't know the command {typed}. Write !help to see the commands.";
    did_you_mean(typed, nearest) = "I don't know the command {typed}. Did you mean !{nearest}?";

    // About languages, rotas and urgency.
    languages(list) = "Write !language and one of these: {list}";
    language_chosen() = "From now on I'll write my notices to you in English.";
    help_for_language() = "!language sets the language of my notices";
    help_for_urgency() = "!human urgent does the same as !human, and marks it as urgent";
    cannot_mark_urgent(team) = "The {team} team doesn't let users mark a question as urgent, so it has the usual urgency.";
    still_unseen(code, time, question) = "Urgent: nobody has seen query {code} yet, and it has {time} left: “{question}”";
    now_on_call(who, team, moment) = "{who} is now on call for the {team} team, until {moment}.";

    // About ratings, reviews, screens and notes on users.
    nothing_to_rate() = "There is no reply of mine to rate.";
    rated() = "Thanks for the rating.";
    rated_unhelpful() = "I'm sorry that this didn't help. Write !human, and I'll ask a person.";
    rated_unhelpful_by_button() = "I'm sorry that this didn't help. You can talk to a person with the button below.";
    help_for_ratings() = "!good and !bad rate my last reply, with a comment if you like; so do the reactions 👍 and 👎";
    reviewer_corrects(who, quote) = "✋ {who} has read our conversation, and corrects what the AI said:\n{quote}";
    user_has_no_access() = "Nothing was sent, because this user may no longer chat with the agent.";
    message_blocked() = "I can't help with that message. Write !human and your question to ask a person.";
    reply_blocked() = "I can't give you the reply that I wrote. Write !human to ask a person.";
    pass_message() = "Let the AI answer this message?";
    asking_about_message(team, time, code) = "The {team} team checks your message before I answer it. They have {time} to do that (query {code}).";
    screen_caught(screen) = "The screen “{screen}” has held this text.";
    screen_failed(screen) = "The screen “{screen}” could not test this text.";
    notes(list) = "My notes on you:\n{list}\n!notes delete 1 deletes the first, and !notes delete all deletes them all.";
    no_notes() = "I have no notes on you.";
    no_such_note() = "Nothing was deleted, because that names none of my notes.";
    help_for_notes() = "!notes shows what I have noted about you, and lets you delete it";

    // In mails and pushes, and on the page of a mail's link.
    subject_question(team) = "A question for the {team} team";
    subject_approval(team) = "An approval for the {team} team";
    subject_several(count) = "{count} queries are waiting for you";
    subject_urgent(subject) = "Urgent: {subject}";
    subject_talk(user) = "{user} has written to you";
    subject_answer(agent) = "{agent}: news about your question";
    subject_code(agent) = "{agent}: your confirmation code";
    mail_link(url) = "Answer here:\n{url}";
    mail_foot(agent) = "This mail is from {agent}. Replies to it are not read. Its links are for you alone, so please don't forward it.";
    mail_foot_for_visitors() = "Replies to this mail are not read. To read everything and carry on, open the chat again.";
    mail_code(code, agent) =
        "Your code is {code}. Type it into your chat with {agent}, and you will get its answers by mail.\n\n\
         If you didn't ask for this, you can ignore it. Nothing else will be sent.";
    code_sent(address) = "I've mailed a code to {address}. Please enter it below.";
    address_confirmed(address) = "Thanks. I'll mail the answer to {address}, so you can close this page.";
    wrong_code() = "That is not the code in the mail. Please check it, and try again.";
    not_a_mail_address() = "That is not a mail address. Write it like name@example.org.";
    cannot_mail() = "I can't send you mail just now. Your answer will be here when you return.";
    answer_is_late() = "Time is up, but an answer would still reach the user, marked late.";
    link_answered() = "Thanks. The agent has got it, and you can close this page.";
    link_answer_missing() = "Nothing was sent, because the answer is empty.";
    approval_has_words() = "Nothing was sent: an approval carries no words, and no conditions. Empty the box, or reject instead.";
    unknown_push_service() =
        "This browser's push service is not one that I may use. Your operator can list it under [push].";

    // About an expert's work in the console.
    comment(who, code, quote) = "{who} left a note on query {code}, which the user doesn't see:\n{quote}";
    comment_too_long() = "A note can't be empty or over 2 KiB. Please change it.";
    no_draft() = "The AI could not write a draft just now.";
    was_handed_on(code) = "Query {code} has been handed to someone else. You can still answer it, but not take it back.";
    approved_tool_failed(code, question) = "The tool that you approved in query {code} has failed: “{question}”";
    added_to_reply() = "Thanks. I've passed that on too.";
    edited_meanwhile(provenance, quote) =
        "Nothing was saved, because this answer has been changed meanwhile. {provenance}\n{quote}\n\
         Save again to replace that with your text.";
    expiry_too_far() = "Nothing was saved: the expiry can be up to a year from now.";
    done() = "Done.";

    // In place of the notice of the same name without `_unnamed`, for a team that hides its members' names.
    team_name(team) = "Team {team}";
    answered_unnamed(team, question) = "✋ The {team} team answered “{question}”";
    answered_late_unnamed(team, question) = "✋ The {team} team sent a late answer to “{question}”";
    added_unnamed(team, question) = "✋ The {team} team added to its answer to “{question}”";
    corrected_unnamed(team, question) = "✋ The {team} team corrected its answer to “{question}”";
    withdrew_unnamed(team, question) = "✋ The {team} team took back this answer to “{question}”";
    joined_unnamed(team) =
        "✋ Someone of the {team} team has joined. You are now talking to a person, and the AI won't reply until \
         they leave.";
    saved_by_unnamed(team, day, question) = "The {team} team saved it on {day}, for the question “{question}”";

    // In place of the notice of the same name without `_on_page`, where there are buttons and no commands.
    will_quote_on_page() = "The user will see your name and your words.";
    will_summarise_on_page() = "The user will see your name and the AI's summary, or your own words if the AI is down.";
    undecided_on_page() = "This needs a decision. Please approve it or reject it.";
    bad_form_on_page(why) = "That doesn't fit the form, so it was not sent: {why}.";
    private_needs_model_on_page() =
        "Not sent: there is no AI model to write a reply from a private answer. Send one that the user may read.";
    claimed_by_on_page(who) = "{who} has claimed this query. You can still answer it, or pass.";
    not_claimed_on_page() = "You have not claimed this query. To leave it to others, pass.";
    only_answer_on_page() = "This is my question to you, so nobody else can take it.";
    not_on_a_team_on_page() = "Only members of the team can do that.";
    not_at_work_on_page(who) = "{who} is away or not at work. Choose their team, or someone else.";
    transfer_to_whom_on_page() = "They can no longer take this query. Choose someone else.";
    follow_up_missing_on_page() = "Write your question for the user first.";
    not_their_chat_on_page() =
        "You can't take this over, because its user is chatting with another agent. You can still ask them a question.";
    hand_back_first_on_page() = "You are talking to a user. Hand that chat back first.";
    talk_is_not_private_on_page() = "Not sent: while you talk to the user, nothing is private.";
    nothing_to_save_on_page() = "You have no answer to save. Answer the query first.";
    too_fast_on_page() = "That is more than I can take at once. Please wait a minute, and try again.";

    // Words and formats used inside other notices.
    and() = "and";
    outcome_open() = "still open";
    outcome_answered() = "answered";
    outcome_approved() = "approved";
    outcome_modified() = "modified";
    outcome_rejected() = "rejected";
    outcome_timed_out() = "timed out";
    outcome_undeliverable() = "undeliverable";
    outcome_withdrawn() = "withdrawn";
    low() = "low";
    normal() = "normal";
    high() = "high";
    one_second() = "1 second";
    one_minute() = "1 minute";
    one_hour() = "1 hour";
    one_day() = "1 day";
    seconds(count) = "{count} seconds";
    minutes(count) = "{count} minutes";
    hours(count) = "{count} hours";
    days(count) = "{count} days";
    date_format() = "%-d %B %Y";
    moment_format() = "%A %-d %B, %H:%M %Z";
    moment_in(moment, time) = "{moment}, in {time}";
}
