// Draws one line of the chat, in the voice that the agent's runtime has given it.

import { button, h } from "./dom.js";
import { imageAddress } from "./images.js";
import { t } from "./language.js";
import { link, styled } from "./styling.js";

/** @import { Decision, Field, Prompt, Said } from "../page/wire.js" */
/** @import { Child } from "./dom.js" */
/** @typedef {(text: string, code: string, decision: Decision | null) => void} Answer */

/**
 * @param {string} style
 * @param {Child} speaker
 * @param {Child[]} content
 */
const line = (style, speaker, ...content) =>
  h("div", { class: `line ${style}` }, speaker, h("div", { class: "bubble" }, ...content));

/**
 * @param {string} name
 * @param {boolean} isPerson
 */
const speaker = (name, isPerson) =>
  h(
    "div",
    { class: "speaker" },
    isPerson && h("span", { class: "avatar", "aria-hidden": "true" }, [...name][0]?.toUpperCase() ?? ""),
    h("b", {}, name),
    h("span", { class: "tag" }, isPerson ? t("Person") : t("AI")),
  );

/**
 * @param {string} text
 * @param {string | null} image As base64, or empty while it loads.
 */
export function ownLine(text, image) {
  const picture =
    image !== null && h("img", { alt: t("Your image"), ...(image && { src: imageAddress(image) }) });
  return line(
    "own",
    h("span", { class: "unseen" }, `${t("You")}: `),
    picture,
    text && h("p", {}, asTyped(text)),
  );
}

/** The answer to a form is sent as JSON, and reads better as a list. @param {string} text */
function asTyped(text) {
  try {
    const values = text.startsWith('{"') ? Object.entries(JSON.parse(text)) : [];
    return values.some(([, value]) => typeof value === "object")
      ? text
      : values.map(([name, value]) => `${name}: ${value}`).join("\n") || text;
  } catch {
    return text;
  }
}

/**
 * @param {Said} said
 * @param {string} agent The agent's name.
 * @param {Answer} answer
 */
export function drawLine(said, agent, answer) {
  switch (said.voice) {
    case "visitor":
      return ownLine(said.text, said.image === null ? null : "");
    case "ai":
      return line("ai", speaker(agent, false), ...styled(said.text));
    case "person":
      return line(
        "person",
        speaker(said.name, true),
        said.about && h("small", {}, said.about),
        ...styled(said.text),
      );
    case "sources":
      return line("sources", null, ...sources(said.text));
    case "prompt":
      return prompt(said.prompt, agent, answer);
    default:
      return line("notice", null, ...styled(said.text));
  }
}

/** A source with an address is a link under its own name. @param {string} text */
function sources(text) {
  if (!/^(\[\d+\]|-) .* <https?:\S+>$/m.test(text)) return styled(text);
  return text.split("\n").map((own) => {
    const [, mark, name, address] = own.match(/^(\[\d+\]|-) (.*) <(https?:\/\/\S+)>$/) ?? [];
    return address ? h("p", {}, mark === "-" ? "" : `${mark} `, link(address, name)) : h("p", {}, own);
  });
}

/**
 * No choice is made for the visitor, and a tool's arguments are shown exactly.
 * @param {Prompt} prompt
 * @param {string} agent
 * @param {Answer} answer
 */
function prompt({ code, from, question, draft, arguments: call, options, form, is_approval }, agent, answer) {
  /** @type {(label: string, decision: Decision | null, style?: string) => HTMLElement} */
  const choice = (label, decision, style = "") =>
    button(`choice ${style}`, () => answer(label, code, decision), label);
  const choices = is_approval
    ? [choice(t("Confirm"), "approve", "main"), choice(t("Cancel"), "reject")]
    : options.map((option) => choice(option, null));
  const controls = form.length
    ? formOf(form, (json) => answer(json, code, null))
    : h("div", { class: "choices" }, ...choices);
  return line(
    from ? "person" : "ai",
    speaker(from ?? agent, Boolean(from)),
    ...styled(question),
    draft && h("blockquote", {}, draft),
    call && h("pre", {}, call),
    (form.length > 0 || choices.length > 0) &&
      h("fieldset", { "data-prompt": code, "aria-label": question }, controls),
  );
}

/**
 * @param {Field[]} fields
 * @param {(json: string) => void} submit
 */
function formOf(fields, submit) {
  const controls = fields.map(({ choices, required }) => {
    /** @type {Record<string, string>} */
    const words = { true: t("Yes"), false: t("No") };
    const options = choices.map((json) =>
      h("option", { value: json }, words[json] ?? String(JSON.parse(json))),
    );
    return Object.assign(choices.length ? h("select", {}, h("option"), ...options) : h("input"), {
      required,
    });
  });
  const labels = fields.map(({ name, description, required }, at) =>
    h("label", {}, `${description ?? name}${required ? "" : ` ${t("(optional)")}`}`, controls[at]),
  );
  const form = h("form", {}, ...labels, h("button", { class: "choice main" }, t("Send")));
  form.onsubmit = (event) => {
    event.preventDefault();
    const members = fields.flatMap(({ name, is_text, choices }, at) => {
      const typed = controls[at].value.trim();
      const isJson = choices.length > 0 || (!is_text && /^-?(0|[1-9]\d*)(\.\d+)?$|^[[{]/.test(typed));
      return typed ? [`${JSON.stringify(name)}:${isJson ? typed : JSON.stringify(typed)}`] : [];
    });
    submit(`{${members.join(",")}}`);
  };
  return form;
}
