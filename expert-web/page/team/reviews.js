// A reviewer's view of an agent's conversations. The list holds nobody's words, and the agent records
// each conversation that is opened.

import { messageOf, notDone, request } from "../connection/gateway.js";
import { changed, isLoading, isUp, onChange, REVIEW_VIEW, state } from "../state.js";
import {
  child,
  clearContent,
  element,
  find,
  renderList,
  setOptions,
  setText,
  submitOnCtrlEnter,
} from "../ui/dom.js";
import { formatTime, name, speaker } from "../ui/format.js";
import { t } from "../ui/language.js";
import { toast } from "../ui/notifications.js";
import { download } from "./download.js";
import { editDraft } from "./saved-answers.js";

/** @import { ConversationRow, ReviewedConversation } from "../wire.js" */

const agentMenu = find(document, "#review-agent", HTMLSelectElement);
const teamMenu = find(document, "#review-team", HTMLSelectElement);
const form = find(document, "#correction-form", HTMLFormElement);
const box = find(document, "#correction", HTMLTextAreaElement);

/** @type {{of: string, rows?: ConversationRow[], hasMore?: boolean, problem?: string, open?: ReviewedConversation}} */
let view = { of: "" };
/** Unsent corrections, by conversation. A key lasts until its text is sent, so that a retry sends it once. */
const corrections = /** @type {Map<string, {text: string, key: string}>} */ (new Map());

export function mountReviews() {
  agentMenu.onchange = changed;
  element("review-more").onclick = fetchMore;
  element("review-back").onclick = () => {
    view.open = undefined;
    changed();
  };
  element("review-save").onclick = saveAnswer;
  element("review-case").onclick = () =>
    download(`case-${view.open?.id}.jsonl`, `${view.open?.case}\n`, "application/jsonl");
  box.oninput = () => {
    const id = view.open?.id ?? "";
    corrections.set(id, {
      key: crypto.getRandomValues(new Uint32Array(3)).join("-"),
      ...corrections.get(id),
      text: box.value,
    });
  };
  form.onsubmit = correct;
  submitOnCtrlEnter(form);
  onChange(() => {
    element("review").hidden = state.selected !== REVIEW_VIEW;
    if (state.selected === REVIEW_VIEW) render();
    else if (view.of) {
      view = { of: "" };
      clearContent(element("review"));
    }
  });
}

function render() {
  const agents = [...state.agents].filter(([, agent]) => agent.is_reviewer).map(([jid]) => jid);
  const agent = agents.includes(agentMenu.value) ? agentMenu.value : (agents[0] ?? "");
  setOptions(
    agentMenu,
    agents.map((jid) => [jid, name(jid)]),
    agent,
  );
  agentMenu.hidden = agents.length < 2;
  const of = `${state.me} ${state.listings} ${agent}`;
  if (of !== view.of && (!agent || isUp(agent))) {
    view = {
      of,
      problem:
        agent || isLoading() ? "" : t("You are no reviewer. Your operator can name you under `reviewers`."),
    };
    if (agent) fetchMore();
  }
  const { rows, hasMore, problem, open } = view;
  const hint = rows?.length
    ? t("The unhelpful ones come first. Each one that you open is recorded.")
    : t("There is no conversation yet.");
  setText(element("review-note"), problem || (rows ? hint : t("Loading…")));
  element("review-more").hidden = !hasMore;
  element("review").dataset.open = String(Boolean(open));
  const keyed = (rows ?? []).map((row) => ({ ...row, key: row.id }));
  renderList(element("review-rows"), "row", keyed, (node, row) => {
    setText(child(node, ".urgency"), ...verdict(row.is_helpful));
    setText(child(node, ".when"), formatTime(row.began));
    setText(child(node, ".question"), name(row.user, true));
    const marks = [row.has_person ? t("A team was asked") : t("Without a person"), row.is_read && t("Read")];
    setText(child(node, ".mark"), marks.filter(Boolean).join(" · "));
    child(node, "button").ariaCurrent = String(row.id === open?.id);
    child(node, "button").onclick = () => read(row);
  });
  renderConversation(open);
}

/**
 * @param {boolean | null | undefined} isHelpful
 * @returns {[text: string, tone: string]}
 */
const verdict = (isHelpful) =>
  isHelpful ? [t("Helpful"), "good"] : isHelpful === false ? [t("Unhelpful"), "bad"] : ["", ""];

/** @param {ReviewedConversation | undefined} open */
function renderConversation(open) {
  element("reviewed").hidden = !open;
  setText(element("reviewed-title"), open ? name(open.user, true) : "");
  setText(element("reviewed-note"), open?.is_cut ? t("Earlier messages are left out.") : "");
  const lines = (open?.lines ?? []).map((line, at) => ({ ...line, key: `${open?.id} ${at}` }));
  /** @param {{voice: string}} line */
  const template = ({ voice }) => (voice === "call" || voice === "result" ? "folded" : "line");
  renderList(element("reviewed-lines"), template, lines, (node, line) => {
    node.dataset.voice = line.voice;
    setText(child(node, ".by"), speaker(line));
    setText(child(node, ".text"), line.text);
    if (!line.rating) return;
    const [text, tone] = verdict(line.rating.is_helpful);
    setText(child(node, ".source"), [text, line.rating.comment].filter(Boolean).join(": "), tone);
  });
  const readers = [...new Set(open?.readings.map(({ by }) => name(by)))].join(", ");
  setText(element("readings"), readers && t("Read before by {who}", { who: readers }));
  const text = corrections.get(open?.id ?? "")?.text ?? "";
  if (box.value !== text) box.value = text;
  const teams = state.agents.get(agentMenu.value)?.reviews ?? [];
  setOptions(
    teamMenu,
    teams.map((team) => [team, team]),
    teamMenu.value || (teams[0] ?? ""),
  );
  teamMenu.hidden = teams.length < 2;
  element("review-save").hidden = teams.length === 0;
  element("review-case").hidden = !open?.case;
}

async function fetchMore() {
  const own = view;
  try {
    const page = await request(agentMenu.value, { type: "conversations", skip: own.rows?.length ?? 0 });
    const all = new Map([...(own.rows ?? []), ...page.rows].map((row) => [row.id, row]));
    Object.assign(own, { rows: [...all.values()], hasMore: page.has_more, problem: "" });
  } catch (problem) {
    Object.assign(own, { hasMore: true, problem: messageOf(problem) });
  }
  changed();
}

/** @param {ConversationRow} row */
async function read(row) {
  const own = view;
  try {
    own.open = await request(agentMenu.value, { type: "conversation", id: row.id });
    for (const listed of own.rows ?? []) listed.is_read ||= listed.id === row.id;
  } catch (problem) {
    own.open = undefined;
    toast(messageOf(problem), "bad");
  }
  changed();
  queueMicrotask(() => element("reviewed").focus());
}

/** @param {Event} event */
async function correct(event) {
  event.preventDefault();
  const [open, unsent] = [view.open, corrections.get(view.open?.id ?? "")];
  if (!open || !unsent || form.ariaBusy) return;
  form.ariaBusy = "true";
  const sending = request(agentMenu.value, { type: "correct", id: open.id, ...unsent });
  const { done, told } = await sending.catch(notDone);
  form.ariaBusy = null;
  if (!done) return toast(told, "bad");
  if (corrections.get(open.id) === unsent) corrections.delete(open.id);
  open.lines.push({ voice: "expert", name: state.me, text: unsent.text, image: null, rating: null });
  toast(t("The user has been told."));
  changed();
}

/** The draft has the question that got an unhelpful reply, or else the last one, and the reviewer's correction. */
function saveAnswer() {
  const [agent, team, lines] = [agentMenu.value, teamMenu.value, view.open?.lines ?? []];
  const unhelpful = lines.findLastIndex(({ rating }) => rating?.is_helpful === false);
  const asked = lines
    .slice(0, unhelpful < 0 ? undefined : unhelpful)
    .findLast(({ voice }) => voice === "user");
  const answer = box.value || lines.findLast(({ voice }) => voice === "expert")?.text || "";
  editDraft(
    `${agent}/${team}`,
    { question: asked?.text ?? "", answer, expires: null },
    {
      key: `review:${view.open?.id}`,
      save: (wording) =>
        request(agent, { type: "save", team, id: null, wording, phrasings: null, replaces: null }),
    },
  );
}
