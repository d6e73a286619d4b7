// The chat's window: its launcher, header, conversation and composer. On a site it lives in a shadow
// root, so that neither's styles reach the other. On its own page it fills the window.

import { Connection, kept, randomId } from "./connection.js";
import { button, h, icon, iconButton, show } from "./dom.js";
import { imageAddress, scaledDown } from "./images.js";
import { locale, t } from "./language.js";
import { drawLine, ownLine } from "./lines.js";
import { mailOffer } from "./mail.js";

/** @import { Decision, Wait } from "../page/wire.js" */
/** @import { Sending } from "./connection.js" */

const MAX_MESSAGE_BYTES = 8 * 1024;
/** Within this many pixels of its end, the conversation stays scrolled to the end. */
const NEAR_THE_END = 80;

const title = h("h2", { id: "title" }, t("Chat"));
const subtitle = h("p");
const greeting = h("div");
const log = h("div", { class: "log", role: "log", "aria-label": t("Conversation"), "aria-live": "off" });
const rating = h("div", { class: "rating", role: "group", "aria-label": t("Was this helpful?") });
const unsent = h("div", { class: "unsent" });
const offers = h("div", { class: "choices offers" });
const scroller = h(
  "div",
  { class: "scroller", tabindex: "0", role: "group", "aria-label": t("Messages") },
  greeting,
  log,
  rating,
  unsent,
  offers,
);
const waits = h("div", { class: "waits", role: "status" });
const mail = h("div");
const problem = h("div", { class: "problem", role: "alert" });
const box = h("textarea", { rows: "1", "aria-label": t("Your message"), placeholder: t("Write a message…") });
const picker = h("input", { type: "file", accept: "image/*", hidden: "" });
const person = button(
  "choice ask",
  () => send({ type: "ask_for_person", id: randomId() }),
  icon("person"),
  t("Talk to a person"),
);
const erase = iconButton("erase", t("Erase this conversation"), askToErase);
const composer = h(
  "form",
  { class: "composer" },
  box,
  picker,
  iconButton("image", t("Send an image"), () => picker.click()),
  iconButton("send", t("Send"), submit),
);
const header = h("header", {}, h("div", {}, title, subtitle), erase);
const panel = h(
  "section",
  { class: "panel", "aria-labelledby": "title", hidden: "" },
  header,
  scroller,
  h("div", { class: "foot" }, waits, problem, mail, person, composer),
);
const badge = h("span", { class: "badge", "aria-hidden": "true" });
const launcher = button("launcher", () => setOpen(true), icon("chat"), badge);

/** The lines on screen, by position. @type {Map<number, HTMLElement>} */
const drawn = new Map();
/** @type {Connection} */
let chat;
let isPage = false;

/** @param {HTMLScriptElement} tag */
export function mount(tag) {
  const { visitor = kept.get("visitor") ?? randomId(), pass = null, color } = tag.dataset;
  isPage = pass !== null;
  const hello = async () => {
    kept.set("visitor", visitor);
    return { visitor, pass, token: await siteToken(tag) };
  };
  chat = new Connection(hello, render, onDone);
  const styles = h("link", { rel: "stylesheet", href: new URL("chat.css", import.meta.url).href });
  const root = h("div", { class: isPage ? "root page" : "root", lang: locale }, panel, !isPage && launcher);
  if (color) root.style.setProperty("--accent", color);
  const host = h("div", { id: "handraise-chat" });
  const shadow = host.attachShadow({ mode: "open" });
  shadow.append(styles);
  styles.onload = () => {
    shadow.append(root);
    if (isPage) setOpen(true);
    // A visitor who has chatted before may have an answer waiting.
    else if (kept.get("has chatted") || tag.dataset.token || tag.dataset.tokenUrl) chat.open();
    render();
  };
  (isPage ? tag.parentElement : document.body)?.append(host);
  if (!isPage) header.append(iconButton("close", t("Close the chat"), () => setOpen(false)));
  box.value = (isPage ? history.state : kept.get("draft")) ?? "";
  listen();
}

/** The JWT with which the site vouches for its signed-in user, if it has one. @param {HTMLScriptElement} tag */
async function siteToken({ dataset: { token, tokenUrl } }) {
  if (!tokenUrl) return token || null;
  const response = await fetch(tokenUrl, { cache: "no-store" });
  if (response.status >= 500) throw new Error(`${tokenUrl} has failed.`);
  return (response.ok && (await response.text()).trim()) || null;
}

function listen() {
  panel.onkeydown = (event) => {
    // The site's own shortcuts must not see what is typed here.
    event.stopPropagation();
    if (event.key !== "Escape") return;
    if (problem.querySelector("button")) keepConversation();
    else if (!isPage) setOpen(false);
  };
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submit();
  };
  box.oninput = onTyped;
  // A prompt, an error or a longer message takes room from the conversation.
  let hidden = 0;
  scroller.onscroll = () => {
    hidden = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
  };
  new ResizeObserver(() => {
    if (hidden < NEAR_THE_END) scroller.scrollTop = scroller.scrollHeight;
  }).observe(scroller);
  box.onpaste = ({ clipboardData }) => sendImages(clipboardData?.files);
  picker.onchange = () => sendImages(picker.files).then(() => (picker.value = ""));
  panel.ondragover = (event) => event.preventDefault();
  panel.ondrop = (event) => {
    event.preventDefault();
    sendImages(event.dataTransfer?.files);
  };
  document.addEventListener("visibilitychange", render);
  setInterval(renderWaits, 10_000);
}

/** @param {boolean} isOpen */
function setOpen(isOpen) {
  [panel.hidden, launcher.hidden] = [!isOpen, isOpen];
  if (isOpen) chat.open();
  render();
  scroller.scrollTop = scroller.scrollHeight;
  // On a phone, the keyboard would cover the conversation.
  (isOpen ? (matchMedia("(pointer: coarse)").matches ? scroller : box) : launcher).focus();
}

/** The chat's own page has no storage, so its draft is kept in the tab's history. */
function onTyped() {
  if (isPage) history.replaceState(box.value, "");
  else kept.set("draft", box.value || null);
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight}px`;
}

/** @param {Sending} sending */
function send(sending) {
  problem.replaceChildren();
  kept.set("has chatted", "yes");
  chat.send(sending);
  scroller.scrollTop = scroller.scrollHeight;
  // The button that was pressed may be gone, and the focus with it.
  if (!matchMedia("(pointer: coarse)").matches) box.focus();
}

/** @type {(text: string, answers?: string | null, decision?: Decision | null) => void} */
const say = (text, answers = null, decision = null) =>
  send({ type: "say", id: randomId(), text, answers, decision });

function submit() {
  const text = box.value.trim();
  if (new Blob([text]).size > MAX_MESSAGE_BYTES)
    problem.textContent = t(
      "That message is over 8,000 characters, so it was not sent. Please split it, or shorten it.",
    );
  else if (text) {
    box.value = "";
    onTyped();
    say(text);
  }
}

/** @param {FileList | null | undefined} files */
async function sendImages(files) {
  for (const file of [...(files ?? [])]) {
    try {
      send({ type: "send_image", id: randomId(), base64: await scaledDown(file) });
    } catch {
      problem.textContent = t("“{name}” was not sent, because it is not an image. Try a PNG or a JPEG.", {
        name: file.name,
      });
    }
  }
}

function keepConversation() {
  problem.replaceChildren();
  erase.focus();
}

function askToErase() {
  const keep = button("choice", keepConversation, t("Keep it"));
  const confirm = button("choice danger", () => send({ type: "erase", id: randomId() }), t("Erase"));
  problem.replaceChildren(
    t("Erase this conversation for good? Open questions are withdrawn."),
    h("div", { class: "choices" }, confirm, keep),
  );
  keep.focus();
}

/**
 * @param {Sending} sent
 * @param {string | null} refusal
 */
function onDone(sent, refusal) {
  if (refusal) {
    problem.textContent = t(refusal);
    if (sent.type === "say" && !sent.answers) box.value = `${sent.text}\n${box.value}`.trim();
    onTyped();
  } else if (sent.type === "erase") {
    chat.forgetImages();
    kept.set("has chatted", null);
    problem.textContent = t("The conversation has been erased.");
  }
}

function render() {
  const { welcome, lines, outbox, status, state, isLoaded } = chat;
  const wasAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_END;
  const [name, isEmpty] = [welcome?.title ?? t("Chat"), lines.length + outbox.length === 0];
  title.textContent = name;
  subtitle.textContent = status.talking_to
    ? t("You are talking to {who}", { who: status.talking_to })
    : t("An AI, backed by our team");
  const text = welcome?.welcome ?? t("Hello! How can we help?");
  show(greeting, [name, text, Boolean(welcome)], () => [
    welcome && drawLine({ voice: "ai", text }, name, say),
  ]);
  renderLog(name);
  renderRating();
  show(
    unsent,
    outbox.map((own) => own.id),
    () =>
      outbox.map((own) =>
        own.type === "say" ? ownLine(own.text, null) : own.type === "send_image" && ownLine("", own.base64),
      ),
  );
  // A team's name would be taken for the answer to a question that is open.
  const isBusy = outbox.length + status.prompts.length > 0;
  const choices = isBusy ? [] : isEmpty && isLoaded ? (welcome?.suggestions ?? []) : status.teams;
  show(offers, choices, () => choices.map((choice) => button("choice", () => say(choice), choice)));
  erase.hidden = lines.length === 0;
  const isAsking =
    status.waits.length + status.teams.length > 0 || outbox.some((own) => own.type === "ask_for_person");
  person.hidden = state !== "online" || isAsking || status.talking_to !== null;
  const mailState =
    status.waits.length > 0 && !status.talking_to && status.mail !== "confirmed" && status.mail;
  show(mail, mailState, () => [mailState && mailOffer(mailState, send)]);
  renderWaits();
  renderUnread(name);
  if (wasAtEnd) scroller.scrollTop = scroller.scrollHeight;
  // A screen reader is told only the lines that come after the history.
  if (isLoaded) setTimeout(() => log.setAttribute("aria-live", "polite"), 500);
}

/** @param {string} name */
function renderLog(name) {
  const { lines, images, outbox, status } = chat;
  for (const [position, node] of drawn) {
    if (position >= (lines[0]?.position ?? Infinity)) break;
    node.remove();
    drawn.delete(position);
  }
  for (const { position, said } of lines) {
    const image = said.voice === "visitor" ? said.image : null;
    if (!drawn.has(position)) {
      const node = log.appendChild(drawLine(said, name, say));
      node.title = new Date(position / 1000).toLocaleString(locale, {
        dateStyle: "medium",
        timeStyle: "short",
      });
      drawn.set(position, node);
    }
    if (image !== null) chat.load(image);
    const [picture, base64] = [drawn.get(position)?.querySelector("img"), images.get(image ?? 0)];
    if (picture && base64 && !picture.src) picture.src = imageAddress(base64);
  }
  for (const controls of log.querySelectorAll("fieldset")) {
    const code = controls.dataset.prompt ?? "";
    controls.hidden = !status.prompts.includes(code);
    controls.disabled = outbox.some((own) => own.type === "say" && own.answers === code);
  }
}

function renderRating() {
  const { rateable, is_working } = chat.status;
  const own = !is_working && rateable;
  show(rating, own, () => {
    if (!own) return [];
    /** @type {(is_helpful: boolean, sign: string, label: string) => HTMLElement} */
    const thumb = (is_helpful, sign, label) =>
      Object.assign(
        button("choice", () => send({ type: "rate", id: randomId(), reply: own.reply, is_helpful }), sign),
        { ariaLabel: label, ariaPressed: String(own.is_helpful === is_helpful) },
      );
    return [
      h("span", {}, t("Was this helpful?")),
      thumb(true, t("Yes"), t("Yes, it was helpful")),
      thumb(false, t("No"), t("No, it was not helpful")),
    ];
  });
}

function renderWaits() {
  const { state, status, outbox } = chat;
  const trouble = {
    online: "",
    connecting: t("Connecting…"),
    away: outbox.length ? t("Reconnecting… Your message will be sent.") : t("Reconnecting…"),
    refused: t("This chat has expired. Please reload the page."),
  }[state];
  const texts = trouble
    ? [trouble]
    : [
        ...(status.talking_to || status.prompts.length ? [] : status.waits.map(describe)),
        ...(status.is_working ? [t("The AI is writing…")] : []),
      ];
  show(waits, texts, () => texts.map((text) => h("p", { class: trouble ? "trouble" : "" }, text)));
}

/** @param {Wait} wait */
function describe({ whereabouts: { team, state, opens_at }, deadline }) {
  if (state === "closed" && opens_at) {
    const time = new Date(opens_at).toLocaleString(locale, {
      weekday: "long",
      hour: "numeric",
      minute: "2-digit",
    });
    return t("The {team} team is back on {time}. You can close this page and return.", { team, time });
  }
  if (!deadline) return t("The {team} team has your question.", { team });
  const minutes = Math.max(1, Math.ceil((Date.parse(deadline) - Date.now()) / 60_000));
  const time = minutes < 120 ? `${minutes} min` : t("{count} hours", { count: Math.round(minutes / 60) });
  return state === "in_line"
    ? t("In line for the {team} team · up to {time}", { team, time })
    : t("Asking the {team} team · up to {time}", { team, time });
}

/** The newest line that the visitor has had on screen, where the browser keeps nothing. */
let seen = 0;

/** @param {string} name */
function renderUnread(name) {
  const key = `${chat.welcome?.you} seen`;
  if (!panel.hidden && !document.hidden && chat.isLoaded) {
    seen = chat.lines.at(-1)?.position ?? 0;
    kept.set(key, seen ? String(seen) : null);
  }
  const since = Math.max(seen, Number(kept.get(key)));
  const unread = chat.lines.filter(
    ({ position, said }) => position > since && !["visitor", "sources"].includes(said.voice),
  ).length;
  badge.textContent = unread ? String(unread) : "";
  launcher.ariaLabel = unread ? t("Open the chat, {unread} unread", { unread }) : t("Open the chat");
  if (isPage) document.title = unread ? `(${unread}) ${name}` : name;
}
