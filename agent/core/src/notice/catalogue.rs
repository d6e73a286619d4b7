//! Everything that the runtime says to people, in one place so that the tone is even. An operator
//! rewords a notice by its name, so names and the names in braces are part of the config's contract.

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
    model_is_slow() = "My AI model is busy, so my reply is taking longer than usual. I haven't forgotten you.";
    model_looped() = "I tried several steps and still have no answer for you.";
    model_declined() = "My AI model declined to reply to that.";
    reply_cut() = "(This reply was cut short, because it reached my limit on length.)";
    nobody_to_ask() = "I have nobody to pass your message to. Please try again later.";
    pick_team(teams) = "Which team should get your message? Reply with a number.\n{teams}";
    answered(who, team, question) = "✋ {who} of the {team} team answered “{question}”";
    answered_late(who, team, question) = "✋ {who} of the {team} team sent a late answer to “{question}”";
    added(who, team, question) = "✋ {who} of the {team} team added to their answer to “{question}”";
    corrected(who, team, question) = "✋ {who} of the {team} team corrected their answer to “{question}”";
    withdrew(who, team, question) = "✋ {who} of the {team} team took back this answer to “{question}”";
    private_answer_waits() =
        "Their words were for me only, and I can't use them without my AI model. \
         Please ask me again in a while.";
    timed_out(team, time, question) =
        "No person answered: the {team} team did not reply to “{question}” within {time}. \
         If they still do, I'll pass it on.";
    undeliverable(team, question) =
        "No person answered: “{question}” could not be delivered to anyone on the {team} team.";
    reconfigured(question) = "No person answered: my set-up has changed, so “{question}” was withdrawn.";
    stopped_waiting(question) = "I've stopped waiting for your answer to “{question}”";
    pick_team_again() = "I've added that to your message, which has not gone to anyone yet. /cancel drops it.";
    human_request_dropped() = "You picked no team earlier, so I asked nobody. Write /human if you still want a person.";
    correction_passed_on() = "Thanks. The people whom I asked now have your corrected message.";
    correction_keeps_team(team) =
        "Your message stays with the {team} team. To ask another team, withdraw it with /cancel and write /human again.";
    correction_noted() =
        "I've noted your correction, and have not started anything again. \
         If something should be done differently, tell me in a new message.";
    withheld() = "[private]";
    cancelled(question) = "Cancelled: “{question}”";
    stopped() = "Cancelled: I've stopped working on your last message.";
    nothing_to_cancel() = "There is nothing to cancel.";
    no_such_open_query() = "None of your open queries has that code. /status lists them.";
    fresh_start() = "This is a new conversation. I won't use what we said before.";
    status_idle() = "Nothing is waiting.";
    status_working() = "I'm working on a reply.";
    status_picking() = "I'm waiting for you to pick a team.";
    status_waiting(team, time, code, question) =
        "Waiting for the {team} team, {time} left (query {code}): “{question}”";
    too_many_open(limit) =
        "You have {limit} open queries, which is the limit, so I haven't asked anyone. \
         Wait for an answer, or /cancel one.";
    help_for_users() =
        "Just write to me. When I need a person, I ask one and tell you.\n\
         /human asks a person at once, with your last message or what you add\n\
         /status shows what is waiting\n\
         /cancel withdraws your open queries, or the one whose code you add\n\
         /new starts a new conversation\n\
         /forget erases our conversations\n\
         /help shows this\n\
         If your client keeps / for itself, use ! instead.";

    // To a user, of approvals, tools and workflows.
    asking_approval(team, question, time, code) =
        "This needs the approval of the {team} team: “{question}” They have {time} (query {code}). \
         You can keep chatting meanwhile.";
    asking_review(team, time, code) = "The {team} team checks my replies first. They have {time} (query {code}).";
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
        "The outcome of {tool} is unknown: {why}. It may or may not have done its work, and I won't run it again by myself. \
         Please check.";
    run_started(workflow) = "I've started the workflow {workflow}. /status shows how far it is.";
    run_revising(workflow, step, count, limit) = "The workflow {workflow} goes back to {step} (revision {count} of at most {limit}).";
    run_paused(workflow) = "My AI model isn't answering, so the workflow {workflow} waits. I'll keep trying for a day.";
    run_finished(workflow) = "The workflow {workflow} has finished.";
    run_stopped(workflow, step, why) = "The workflow {workflow} stopped at {step}: {why}.";
    because_changed() = "it was changed in my set-up";
    because_cancelled() = "you cancelled it";
    because_no_model() = "my AI model isn't answering";
    because_too_long() = "what is to be reviewed is over 64 KiB";
    because_outcome(outcome) = "its query ended as {outcome}";
    because_tool(cause) = "its tool did not succeed ({cause})";
    because_retracted() = "I withdrew it";
    status_run(workflow, position, length, step) = "The workflow {workflow} is at step {position} of {length}, {step}.";
    status_job(tool) = "The tool {tool} is running.";
    workflows(list) = "Write /run, a workflow's name, and what it is to work on.\n{list}";
    no_workflows() = "I have no workflows.";
    help_for_workflows() = "/run starts a workflow";

    // To someone who is asked for a decision.
    run_tool(tool) = "Run {tool}?";
    send_reply(user) = "Send this reply to {user}?";
    request_call(tool, arguments) = "{tool} would run with exactly:\n```\n{arguments}\n```";
    request_too_long(tool) = "The arguments of {tool} are too long to show here, so it can be approved only in the console.";
    request_edited(editor) = "✋ {editor} edited an earlier request into this one, and approves it.";
    edit_changes(list) = "What changed:\n{list}";
    edit_change(name, from, to) = "- {name}: {from} → {to}";
    no_value() = "(none)";
    request_reason(quote) = "The AI's reason:\n{quote}";
    request_draft(quote) = "The AI's draft:\n{quote}";
    request_advice(advice) = "The AI recommends: {advice}";
    request_advice_reason(advice, reason) = "The AI recommends: {advice} (its reason: {reason})";
    request_quorum(quorum) = "It needs {quorum} approvals.";
    how_to_approve(edit) = "Reply yes to approve, no and a reason to reject, or /edit {edit} to approve it changed.";
    how_to_decide() = "Reply yes to approve, or no and a reason to reject.";
    shown_again(code) =
        "You may have written that before this request reached you, so I'm showing it again. \
         Reply once more, or start your reply with {code}.";
    edit_arguments() = "name=value";
    edit_text() = "and your own text";
    how_to_select() = "Reply with a number.";
    how_to_select_by_name() = "Reply with one of them.";
    how_to_correct() = "Reply with the corrected text, or ok to keep it.";
    how_to_comment() = "Reply with your feedback.";
    own_foot(time) = "I'll wait {time}.";
    undecided(code, how) = "That decides nothing, so query {code} is still open. {how}";
    takes_no_decision(code) = "Query {code} is not an approval. Just write your answer.";
    no_such_option(code, count) = "That is none of the {count} options of query {code}. Please pick one of them.";
    console_only(code) = "Query {code} can't be shown whole here, so it can be approved only in the console.";
    bad_edit(code, why) = "I can't take that edit, so query {code} is still open: {why}.";
    no_longer_member(code, team) = "You are no longer on the {team} team, so you can't answer or act on query {code}.";
    as_edited(arguments) = "```\n{arguments}\n```";
    took_approval(code) = "You approved query {code}.";
    took_vote(code, votes, quorum) = "You approved query {code}. It has {votes} of the {quorum} approvals that it needs.";
    took_rejection(code) = "You rejected query {code}.";
    took_edit(code) = "You approved query {code} with your changes.";
    took_edit_for_others(code, successor) = "Your changes to query {code} are now query {successor}, with your approval. The others are asked again.";
    too_late_to_decide(code, outcome) = "Query {code} had already ended as {outcome}, so this changes nothing.";
    superseded(code, who, successor) = "Votes on query {code} no longer count: {who} edited it into query {successor}.";
    others_decided(code, who, outcome) = "Query {code} has ended: {who} {outcome} it.";
    others_expired(code, question) = "Time is up for query {code}: “{question}” It was not approved.";

    // To an expert.
    query_head(code, question) = "[Query {code}] {question}";
    query_context(context) = "Context from the AI: {context}";
    query_words(user, quote) = "✋ {user} wrote:\n{quote}";
    query_is_words(user) = "✋ These are the words of {user}.";
    query_foot(team, urgency, time, code) =
        "For the {team} team, urgency {urgency}. Answer within {time}: just reply, or start with {code}.";
    query_foot_for_console(team, urgency, time) = "For the {team} team, urgency {urgency}. Decide within {time}.";
    query_foot_short(team, urgency, time) = "For the {team} team, urgency {urgency}. Answer within {time}.";
    will_quote() = "The user will see your name and your words. Start with /private to keep the words from them.";
    will_summarise() =
        "The user will see your name and the AI's summary, or your words if the AI is down. \
         Start with /private to keep the words from them.";
    will_name() = "The user will see your name, but not your words.";
    will_forward() = "The user will see your name and your words.";
    took_answer(code, text) = "Thanks. I took “{text}” as your answer to query {code}.";
    took_late(code, text) = "Query {code} had already ended, so the user gets “{text}” as a late answer.";
    took_addition(code, text) = "I added “{text}” to your answer to query {code}.";
    took_correction(code, text) = "I took “{text}” as the correction of your answer to query {code}.";
    took_retraction(code) = "I've told the user of query {code} that you took that back.";
    took_vote_back(code) = "You have taken back your approval of query {code}.";
    kept_private() = "The user won't be shown these words, though the AI may use them in words of its own.";
    beaten(code, who) = "Thanks, but {who} answered query {code} first, so the user won't get this.";
    was_withdrawn(code) = "Thanks, but query {code} was withdrawn, so the user won't get this.";
    private_needs_model(code) =
        "I have no AI model to use a private answer here, so query {code} is unchanged. \
         Send what the user may read, without /private.";
    too_many_replies(code) = "I can't take any more from you for query {code}, so this was not passed on.";
    answer_missing(code, question) = "That is query {code}: “{question}” Write your answer after its code.";
    reaction_unclear(code) = "Query {code} is unchanged: of reactions, I take only 👍 and 👎 as an answer, and 👀 as a claim.";
    away_reply() = "That looks like your client's automatic away message, so I have not taken it as an answer yet.";
    already_acted(code) = "I have already acted on that command for query {code}, so correcting it changes nothing. Send a new one.";
    user_corrected(user, code, quote) = "✋ {user} corrected their message for query {code}:\n{quote}";
    question_corrected(who, quote) = "✋ {who} corrected their question:\n{quote}";
    offline_store_was_full() =
        "Some of my messages did not reach you, because the server's store of offline messages for you was full. \
         /queue shows what is waiting for you.";
    dropped_held() = "I've dropped the text that I was keeping.";
    private_missing() = "Write your answer after /private.";
    nothing_asked() = "No query is waiting for your answer.";
    others_answered(code, who) = "No need to answer query {code}: {who} has.";
    others_timed_out(code, question) =
        "Time is up for query {code}: “{question}” An answer would still reach the user, marked late.";
    others_withdrawn(code) = "No need to answer query {code}: it was withdrawn.";
    which(text, options) =
        "Which query is {text} for? I'm keeping it until you reply with a number or a code, or /cancel.\n\
         {options}\n0. None: it is my own message to you";
    which_option(number, code, question) = "{number}. {code} “{question}”";
    which_option_ended(number, code, question) = "{number}. {code} “{question}” (ended)";
    which_again() =
        "I'm not sure what that number is for. If it answers a query, send it after that query's code.";
    holding_too_much() =
        "I didn't take that, because I'm still keeping earlier messages of yours. \
         Start an answer with its query's code, or settle this first.";
    status_asked(code, time, question) = "Waiting for your answer, {time} left (query {code}): “{question}”";
    help_for_experts() =
        "To answer a query, reply to it, or start with its code or with # and the first four digits.\n\
         /private before an answer keeps its words from the user\n\
         /approve, /reject with a reason, and /edit name=value decide an approval\n\
         /queue shows what is waiting for you\n\
         /claim, or “on it”, keeps others from being asked; /release undoes it\n\
         /pass leaves it to others; /transfer TEAM or PERSON hands it on. Both take a note\n\
         /more 10m gives you more time\n\
         /ask and a question puts that to the user\n\
         /takeover lets you talk to the user yourself, until /handback\n\
         /save keeps your last answer for reuse; /save for 30d Q: … A: … sets an expiry and rewords it\n\
         /away, or /away 2h, stops new queries until /back";

    // To a user, of who has their query.
    now_asking(team, question, time, code) = "I'm now asking the {team} team: “{question}” They have {time} (query {code}).";
    nobody_online() = "None of them seems to be available right now, so it may take that long.";
    team_closed(team, moment, question, code) =
        "Nobody on the {team} team is at work until {moment}. I'll ask them then: “{question}” (query {code})";
    in_line(team, question, time, code) =
        "Everyone on the {team} team is busy or away, so “{question}” is in line (query {code}). I'll wait up to {time}.";
    needs_more_time(team, code, time) = "Someone on the {team} team is working on query {code}, and needs up to {time}.";
    closed_until(team, moment, question) = "No person answered “{question}”: nobody on the {team} team is at work until {moment}.";
    agent_unable(who, quote) = "The AI agent {who} said:\n{quote}";
    all_passed(question) = "No person answered: nobody who was asked could take “{question}”";
    follow_up_from(who) = "✋ {who} asks you this, to help with your question.";
    passed_to(who) = "Thanks. I've passed that to {who}.";
    joined(who, team) = "✋ {who} of the {team} team has joined. You are now talking to a person, and the AI is silent.";
    expert_says(who, quote) = "✋ {who}:\n{quote}";
    left(who) = "✋ {who} has left. You are talking to the AI again.";
    already_here(who) = "You are talking to {who}.";
    ended_takeover() = "Cancelled: your talk with a person.";
    wants_a_person() = "I would like to talk to a person.";
    agent_answered(who, team, question) = "The AI agent {who} of the {team} team, which is not a person, answered “{question}”";
    agent_relayed(who, question) = "The AI agent {who} passed on “{question}”";
    came_late() = "This came late.";

    // To an expert, of what they can do with a query.
    query_link(url, agent, code) = "In the console: {url}#{agent}/{code}";
    was_private() = "This answer was for the agent's eyes only.";
    query_for_person() = "The user asked for a person.";
    query_via(agents) = "It came through {agents}, on whose word the user is named.";
    query_from_program(user) = "A program asks this, as {user}. No user's words came with it.";
    note_pass(who) = "{who} passed on it:";
    note_transfer(who) = "{who} handed it on.";
    note_follow_up(who) = "{who} asked the user:";
    note_reply(who) = "✋ {who} replied:";
    reminder(code, time, question) = "Reminder: query {code} has {time} left: “{question}”";
    you_claimed(code, time) = "You have claimed query {code}. That is not an answer. Nobody else is asked for {time}.";
    you_released(code) = "You have released query {code}. You can still answer it.";
    you_passed(code) = "You have passed on query {code}.";
    you_transferred(code, whom) = "You have handed query {code} on to {whom}.";
    you_extended(code, time) = "Query {code} now has {time} left, and the user has been told.";
    you_followed_up(code) = "I've asked the user. The clock of query {code} stands still until they reply.";
    you_took_over(user, code, idle) =
        "You are now talking to {user} (query {code}): what you write goes to them under your name. \
         /handback ends it, and so does {idle} of silence from you.";
    you_handed_back(user) = "You have handed {user} back to the AI, which knows what you said.";
    the_team(team) = "the {team} team";
    your_command() = "that command";
    claim_lapsed(code) = "Your claim on query {code} has lapsed, so others may be asked. You can still answer, or /claim again.";
    others_claimed(code, who) = "{who} is on query {code}.";
    others_free(code, question) = "Query {code} is no longer claimed, and still needs an answer: “{question}”";
    others_transferred(code, who, whom) = "No need to answer query {code}: {who} has handed it on to {whom}.";
    user_replied(code, user, quote) = "✋ {user} replied about query {code}:\n{quote}";
    user_is_silent(code, question) = "The user did not answer “{question}” The clock of query {code} is running again.";
    user_says(user, code, quote) = "✋ {user} (query {code}):\n{quote}";
    sent_to(user) = "Sent to {user}.";
    takeover_lapsed(user) = "You have been silent for a while, so I've handed {user} back to the AI.";
    takeover_cancelled(user) = "{user} has ended the talk, and is back with the AI.";
    status_claimed(who) = "Claimed by {who}.";
    status_more() = "There are more in the console.";
    now_away() = "You are away: you get no new queries until you write /back.";
    now_away_for(time) = "You are away: you get no new queries for {time}, or until you write /back.";
    now_back() = "You are back, and get queries again.";
    not_on_a_team() = "That is for members of my teams. /help lists what you can do.";
    bad_time(example) = "I can't read that as a length of time. Write it like {example}.";
    only_answer(code) = "Query {code} is for you alone. Answer it, or /cancel it.";
    has_ended(code) = "Query {code} has ended, so this changes nothing.";
    has_timed_out(code) = "Time is up for query {code}, so this changes nothing. An answer would still reach the user, marked late.";
    maybe_a_command() = "That starts like a command, and I have none of that name: /help lists them.";
    follow_up_is_not_private() = "Not sent: the user reads all of a question for them. Write it without /private.";
    note_too_long() = "That is over 8 KiB, so nothing was changed. Please shorten it.";
    claimed_by(code, who) = "{who} has claimed query {code}. You can still answer it, or /pass.";
    not_claimed(code) = "You have not claimed query {code}. /pass leaves it to others.";
    needs_several(code, quorum) = "Query {code} needs {quorum} approvals, so it stays with everyone who can give one.";
    has_voted(code) = "You have approved query {code} already.";
    nobody_else(team) = "There is nobody else on the {team} team who could take it.";
    not_at_work(who) = "{who} is away or not at work. Name their team, or someone else.";
    transfer_to_whom(code, teams) =
        "Query {code} is unchanged. Write /transfer, then a team ({teams}) or the address of one of its members, then a note.";
    clock_is_stopped(code) = "The clock of query {code} is standing still, so it needs no more time.";
    deadline_is_inherited(code) =
        "The deadline of query {code} is that of the agent that asked me, and I can't move it. A late answer still reaches the user.";
    too_much_time(code) = "That would leave query {code} open for over a week. Ask for less.";
    follow_up_missing() = "Write your question for the user after /ask.";
    already_with_user(code) = "Someone is in touch with the user of query {code} already.";
    user_out_of_reach(code) = "I can't put that to the user of query {code}.";
    asker_is_a_program(code) = "A program asked query {code}, and it cannot answer a question. Answer as well as you can, or /pass.";
    not_their_chat(code) = "Query {code} came from another agent, so there is no chat of mine to take over. /ask reaches its user.";
    already_taken_over(who) = "{who} is talking to that user already.";
    hand_back_first() = "You are talking to a user. Write /handback first.";
    talk_has_ended() = "Not sent: the chat had gone back to the AI before this arrived.";
    nothing_taken_over() = "You have not taken over a conversation.";
    talk_is_not_private() = "Not sent: while you talk to the user, nothing is private. Write /handback first.";

    // Of saved answers, and of forgetting.
    saved_by(who, team, day, question) = "{who} of the {team} team saved it on {day}, for the question “{question}”";
    saved_by_team(team, day, question) = "The {team} team saved it on {day}, for the question “{question}”";
    saved_used(provenance) = "📌 This is a saved answer, and nobody was asked just now. {provenance}";
    saved_shown(list) = "📌 Nobody was asked just now. The AI wrote this after reading a saved answer, or several:\n{list}";
    saved_foot() = "If it does not fit your case, /human asks a person.";
    query_saved(provenance, quote) = "📌 A saved answer may fit. {provenance}\n{quote}";
    you_saved(team, question, quote, until) =
        "Saved for the {team} team{until}. Other users may be shown this question and answer: “{question}”\n{quote}\n\
         To reword it, write /save Q: the question A: the answer";
    saved_until(day) = ", until {day}";
    cannot_save(why) = "Nothing was saved: {why}.";
    nothing_to_save() = "You have no answer to save. Answer a query first, or write /save and your answer.";
    only_questions_are_saved() = "Nothing was saved: only answers to plain questions are reused, and never a decision.";
    private_is_not_saved() = "Nothing was saved: other users would read a private answer. Write /save A: and what they may read.";
    forgotten() = "I've erased our conversations and the words in your queries, and withdrawn those that were open.";
    cannot_forget_yet() = "Nothing was erased: a tool is still running for you. Write /forget again when it has ended.";
    was_erased(code) = "Query {code} has been erased, so I've neither used nor kept this.";
    saved_copy_is_old(code) = "The saved copy is unchanged: {code} /save brings it up to date.";
    only_used_answers_are_saved(code) = "Nothing was saved: the user of query {code} did not get an answer from you.";
    save_time_unclear() =
        "Nothing was sent or saved: I can't tell the expiry from the answer. Write /save for 30d to set an expiry \
         of up to a year, and A: before an answer.";
    erased() = "(erased)";

    // To an agent that asked.
    agents_cannot_approve() = "I am an agent, and only a person can approve.";
    too_many_hops() = "This question has been through too many agents, or through me before.";
    action_unshowable() = "Nobody was asked: the action has characters that a person would not see as they are. Write them as escapes.";
    no_such_team(team) = "I have no team named {team}.";
    no_such_ticket(code) = "You have no ticket {code} with me, or it has been erased.";
    has_no_answer() = "I could not get an answer.";

    // To anyone.
    not_allowed() = "Sorry, I'm not set up to chat with this address. My operator can allow it.";
    too_fast() = "That's more messages than I can take, so I'm skipping them. Please wait a minute and send it again.";
    too_long() = "That message is over 64 KiB, so I didn't read it. Please send a shorter one.";
    encrypted() = "I can't read encrypted messages. Please turn encryption (OMEMO) off for this chat and send it again.";
    attachment() = "I can't open files. If I ask a person, they get its link.";
    cannot_take_back() = "That message has been acted on, so taking it back changes nothing. /cancel withdraws what still waits.";
    not_in_a_room() = "In a room that would affect everyone, so I take only /help, /status, /human and /run here.";
    default_status() = "An AI agent that asks people when it needs to. Write /help";
    message_set_aside() =
        "Something went wrong on my side, so I could not act on that message. It has been set aside for my operator.";
    query_set_aside(code) =
        "Something went wrong on my side, so query {code} has been set aside for my operator. It is on hold until they see to it.";
    query_dropped(code) = "Query {code} could not be recovered, so it has ended without an answer. Please ask again if you still need one.";
    conversation_set_aside() =
        "Something went wrong on my side, so our conversation is on hold until my operator sees to it. \
         /forget erases it, so that we can start again.";
    unknown_command(typed) = "I don't know the command {typed}. /help lists them.";
    did_you_mean(typed, nearest) = "I don't know the command {typed}. Did you mean /{nearest}?";

    // Parts of the others.
    and() = "and";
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
