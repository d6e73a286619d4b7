//! What an agent does once a commit is on disk: it acknowledges, sends, calls and logs.

use std::{pin::pin, time::Duration};

use handraise_core::conversation::conversations::Task;
use handraise_core::conversation::tool_runs::ToolResult;
use handraise_core::desk::event::Event;
use handraise_core::history::StepKind;
use handraise_core::notice::wording::Notices;
use handraise_core::notice::{self};
use handraise_languages::Language;
use handraise_protocol::{BareJid, message::Pending};
use handraise_xmpp::link::Offers;
use handraise_xmpp::outgoing::{self, ChatMessage};
use tokio::time::{sleep, timeout};

use super::Agent;
use crate::alerts::Courier;
use crate::engine::{Effects, HistoryUpdate, Input};
use crate::metrics::labels;
use crate::model::Embedder;
use crate::runtime::resources::Resources;
use crate::unless_it_panics;

/// A typing notice is sent only if the model takes longer than this.
const TYPING_DELAY: Duration = Duration::from_millis(250);
/// After this long, the user is told in words that the model is slow.
const LONG_WAIT: Duration = Duration::from_secs(20);

/// Waits for a model's call, and shows the user that it is taking time. The typing notice and the
/// message are not stored, since they would be useless after a restart.
async fn await_showing<T>(
    call: impl Future<Output = T>,
    user: Option<&(BareJid, Language)>,
    offers: Offers,
    notices: Notices,
) -> T {
    let mut call = pin!(call);
    let Some((user, language)) = user else { return call.await };
    if let Ok(ended) = timeout(TYPING_DELAY, &mut call).await {
        return ended;
    }
    offers.offer(outgoing::typing(user));
    if let Ok(ended) = timeout(LONG_WAIT, &mut call).await {
        return ended;
    }
    let say = ChatMessage {
        id: handraise_xmpp::unique_id(),
        to: user.clone(),
        to_room: false,
        body: notices.render(&notice::model_is_slow(), *language),
        query: None,
        withdraws: None,
        humans: Vec::new(),
        pending: Some(Pending { working: true, ..Pending::default() }),
    };
    say.stanzas().into_iter().for_each(|(_, stanza)| offers.offer(stanza));
    offers.offer(outgoing::typing(user));
    call.await
}

impl Agent<'_> {
    pub(super) async fn act(&mut self, effects: Effects) {
        if let Some(receipt) = self.receipt.take() {
            self.link.handled(receipt);
        }
        (self.wake_at, self.look_at) = (Some(effects.wake_at), effects.look_at);
        effects.history_updates.iter().for_each(|history_updates| self.note(history_updates));
        let Resources {
            model,
            turns,
            embedder,
            libraries,
            toolbox,
            webhooks,
            uploads,
            mail,
            rules,
            ..
        } = &self.resources;
        for (id, request) in effects.model_calls {
            if let Some((_, stale)) = self.model_calls.remove(&id) {
                stale.abort();
            }
            let (Some(request), Some(turns)) =
                (request.filter(|_| !self.stop.is_cancelled()), turns.clone())
            else {
                continue;
            };
            let (generation, own) = (request.generation, id.clone());
            let (offers, notices) = (self.link.offers(), rules.notices.clone());
            let call = self.calls.spawn(async move {
                let user = request.awaited_by.clone();
                let turn = unless_it_panics(turns.take(request));
                let turn = await_showing(turn, user.as_ref(), offers, notices).await.flatten();
                Event::ModelReplied { conversation: id, generation, turn }.into()
            });
            self.model_calls.insert(own, (generation, call));
        }
        for (id, task) in effects.tasks {
            let (model, toolbox, uploads) = (model.clone(), toolbox.clone(), uploads.clone());
            let runs = self.metrics.tool_runs.clone();
            self.tools_running += usize::from(matches!(task, Task::RunTool(_)));
            self.calls.spawn(async move {
                match task {
                    Task::RunTool(run) => {
                        let ended = unless_it_panics(toolbox.run(&run)).await;
                        let ended =
                            ended.unwrap_or_else(|| ToolResult::Unknown("it crashed".to_owned()));
                        let result = match ended {
                            ToolResult::Done(_) | ToolResult::Asks { .. } => "ok",
                            ToolResult::Failed(_) => "failed",
                            ToolResult::Unknown(_) => "unknown",
                        };
                        runs.get_or_create(&labels([
                            ("tool", run.cleared.tool()),
                            ("result", result),
                        ]))
                        .inc();
                        Event::ToolEnded { conversation: id, run: run.id, result: ended }.into()
                    }
                    Task::Write { run, prompt } => {
                        let text =
                            unless_it_panics(async { model?.write(&prompt).await }).await.flatten();
                        Event::Written { conversation: id, run, text }.into()
                    }
                    Task::Summarise { since, prompt } => {
                        let text = unless_it_panics(async { model?.summarise(&prompt).await })
                            .await
                            .flatten();
                        Event::Summarised { conversation: id, since, text }.into()
                    }
                    Task::FetchImage { image, link } => {
                        let fetch = async { Some(uploads?.fetch(&link).await) };
                        let result = match unless_it_panics(fetch).await.flatten() {
                            Some(fetched) => fetched.map_err(|error| error.to_string()),
                            None => Err("it could not be fetched".to_owned()),
                        };
                        Event::ImageFetched { conversation: id, image, result }.into()
                    }
                }
            });
        }
        if let Some(embedder) =
            embedder.clone().filter(|_| !self.is_embedding && !effects.unembedded.is_empty())
        {
            let (ids, questions) = effects.unembedded.into_iter().unzip();
            self.is_embedding = true;
            self.calls.spawn(async move {
                let embeddings = unless_it_panics(embedder.embed_stored(questions)).await.flatten();
                if embeddings.is_none() {
                    sleep(Embedder::REST).await;
                }
                Input::Embedded(ids, embeddings)
            });
        }
        for mut request in effects.searches {
            let libraries = libraries.clone();
            self.calls.spawn(async move {
                request.searches = libraries.search(request.searches).await;
                Event::Searched(request).into()
            });
        }
        for request in effects.drafts {
            let model = model.clone();
            self.calls.spawn(async move {
                let text = unless_it_panics(async { model?.write(&request.prompt).await }).await;
                Event::Drafted(request, text.flatten()).into()
            });
        }
        for (shipment, keys) in effects.shipments {
            self.calls.spawn(
                Courier::new(rules, mail.clone(), toolbox.http.clone(), keys).deliver(shipment),
            );
        }
        for post in effects.posts {
            let webhook = webhooks.iter().find(|own| own.name == post.webhook).cloned();
            let http = toolbox.http.clone();
            self.calls.spawn(async move {
                if let Some(webhook) = webhook {
                    webhook.deliver(&http, &post).await;
                }
                Input::Posted(post.id)
            });
        }
        for (stanza, ticket) in effects.stanzas {
            self.rooms.note(&stanza, &self.resources.profile);
            match ticket {
                Some(_) => self.link.send(stanza, ticket).await,
                None => self.link.offer(stanza),
            }
        }
    }

    fn note(&self, update @ HistoryUpdate { step, team, opened }: &HistoryUpdate) {
        if let Some(listeners) = self.history.get() {
            let _ = listeners.send(update.clone());
        }
        let (agent, query, event) = (self.slot.name.as_str(), step.query, step.kind.as_str());
        let who = step.who.as_ref().map(|who| who.as_str());
        if step.kind == StepKind::Opened || step.kind.is_outcome() {
            tracing::info!(agent, %query, team, who, "{event}");
        } else {
            tracing::debug!(agent, %query, team, who, "{event}");
        }
        self.metrics
            .events
            .get_or_create(&labels([("agent", agent), ("team", team), ("event", event)]))
            .inc();
        if step.kind.is_response() {
            let seconds = step.at.duration_since(*opened).as_secs_f64();
            self.metrics
                .response_seconds
                .get_or_create(&labels([("agent", agent), ("team", team)]))
                .observe(seconds);
        }
    }
}
