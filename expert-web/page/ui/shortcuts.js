// Keyboard shortcuts. A shortcut clicks a visible button, so it can do only what a click can.

import { showTab, stepRow, stepTab } from "../queue/queue.js";
import { changed, LEAD_VIEW, onChange, SAVED_VIEW, select, state } from "../state.js";
import { child, element, find, renderList, setText, storedCheckbox } from "./dom.js";
import { focusForm } from "./focus.js";
import { t } from "./language.js";
import { toast } from "./notifications.js";

/** On a Mac, Alt with a letter types a character, so shortcuts there need Control too. */
const IS_MAC = /Mac|iPhone|iPad/.test(navigator.platform);

/** How long the keys stay shortcuts after Escape. */
const MODE_MS = 3000;
/** A letter that another follows within this time is the start of a word. */
const WORD_MS = 350;
const MOVES = "JK[]";

let modeTimer = 0;
/** Whether a key has moved to another query or tab since Escape. What is typed next is then text. */
let hasMoved = false;
/** The digits that picked an option. If more is typed, they were the start of a sentence. */
let picked = { digits: "", at: Number.NEGATIVE_INFINITY, option: document.body };
/** The letter that acts unless another follows it. @type {{letter: string, timer: number} | undefined} */
let waiting;

/** @param {string[]} ids */
const visible = (ids) => ids.map(element).find((button) => button.checkVisibility());
/** @param {string[]} ids */
const press =
  (...ids) =>
  () =>
    visible(ids)?.click();
/** @param {string} id */
const goTo = (id) => () => {
  focusedButton = visible([id]);
  focusedButton?.focus();
  if (focusedButton) toast(t("Ctrl+Enter presses {button}.", { button: focusedButton.textContent }));
};

/**
 * The button that a shortcut has focused. A stray space or Enter must not press it.
 * @type {HTMLElement | undefined}
 */
let focusedButton;

/** @type {[key: string, does: string, act?: () => void][]} */
const SHORTCUTS = [
  ["Ctrl ↵", t("Send, or confirm")],
  ["J", t("Next query"), () => stepRow(1)],
  ["K", t("Previous query"), () => stepRow(-1)],
  ["R", t("Go to the answer box"), () => (visible(["add"]) ? element("add").click() : focusForm())],
  ["1–9", t("Pick an option")],
  ["Y", t("Go to Approve"), goTo("approve")],
  ["N", t("Go to Reject"), goTo("reject")],
  ["I", t("Edit before approving"), press("edit")],
  [
    "S",
    t("Insert the closest saved answer"),
    () =>
      document
        .querySelector("#answer-form:not([hidden]) #suggestions button")
        ?.dispatchEvent(new Event("click")),
  ],
  ["G", t("Draft with AI"), press("ask-ai")],
  ["V", t("Save for reuse"), press("reuse", "save-answer-of")],
  ["A", t("Tick all similar queries"), press("all-similar")],
  ["C", t("Claim, or release"), press("claim", "release")],
  ["U", t("Ask the user"), press("follow_up")],
  ["O", t("Take over, or hand back"), press("take_over", "hand_back")],
  ["T", t("Transfer"), press("transfer")],
  ["P", t("Pass"), press("pass")],
  ["M", t("More time"), press("more_time")],
  ["W", t("Go away, or come back"), press("available")],
  [
    "L",
    t("Your team, or the queue"),
    () => press(state.selected === LEAD_VIEW ? "view-queue" : "view-lead")(),
  ],
  [
    "B",
    t("Saved answers, or the queue"),
    () => press(state.selected === SAVED_VIEW ? "view-queue" : "view-saved")(),
  ],
  ["]", t("Next tab"), () => stepTab(1)],
  ["[", t("Previous tab"), () => stepTab(-1)],
  ["/", t("Search your history"), search],
  ["?", t("This sheet"), press("help")],
];

function search() {
  if (!element("queue").checkVisibility()) select("");
  showTab("done");
  queueMicrotask(() => element("search").focus());
}

export function mountShortcuts() {
  const singleKeys = storedCheckbox("single-keys", true);
  const items = SHORTCUTS.map(([key, does]) => ({ key, does }));
  renderList(element("keys"), "pair", items, (node, { key, does }) => {
    child(node, "dt").replaceChildren(Object.assign(document.createElement("kbd"), { textContent: key }));
    setText(child(node, "dd"), does);
  });
  const modifier = IS_MAC ? "Control Option" : "Alt";
  element("chord").textContent = t("with {modifier}, or after Esc", { modifier });
  element("sheet-hint").textContent = t(
    "Hold {modifier} with a letter, or press Esc and then the letter alone.",
    { modifier },
  );
  onChange(() => {
    const isShown = state.isShortcutMode && singleKeys.checked;
    const text = hasMoved
      ? t("J and K go on moving. Anything else is typed.")
      : t("The next letter is a shortcut.");
    setText(element("mode"), isShown ? text : "");
  });
  element("help").onclick = () => find(document, "#sheet", HTMLDialogElement).showModal();

  element("options").addEventListener("focusout", () => Object.assign(picked, { option: undefined }));
  document.addEventListener("pointerdown", () => Object.assign(state, { isShortcutMode: false }));
  document.addEventListener("keydown", (event) => {
    if (state.me && !document.querySelector("dialog[open]") && !event.isComposing)
      onKey(event, singleKeys.checked);
  });
}

/** @param {boolean} isOn */
function setMode(isOn) {
  state.isShortcutMode = isOn;
  clearTimeout(modeTimer);
  if (isOn) modeTimer = setTimeout(setMode, MODE_MS, false);
  changed();
}

/**
 * Sends the key that is being pressed to the answer box, after any letter that was waiting.
 * @param {string} before
 */
function startTyping(before) {
  setMode(false);
  const box = visible(["answer"]) ?? document.querySelector("#fields textarea:enabled:not([hidden])");
  if (!(box instanceof HTMLTextAreaElement)) return;
  box.focus();
  if (!before) return;
  box.setRangeText(before, box.selectionStart, box.selectionEnd, "end");
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

/** @param {string} key */
const actionOf = (key) => SHORTCUTS.find(([own]) => own === key)?.[2];

/**
 * @param {KeyboardEvent} event
 * @param {boolean} takesSingleKeys
 */
function onKey(event, takesSingleKeys) {
  const { target, altKey, ctrlKey, metaKey } = event;
  if (!(target instanceof HTMLElement) || metaKey) return;
  if (event.key === "Escape") {
    target.blur();
    visible(["reading"])?.focus({ preventScroll: true });
    hasMoved = false;
    return setMode(true);
  }
  if (target === focusedButton && !ctrlKey && [" ", "Enter"].includes(event.key))
    return event.preventDefault();
  if (event.key === "Tab") focusedButton = undefined;
  const chord =
    altKey && ctrlKey === IS_MAC && event.code.startsWith("Key") ? event.code.slice("Key".length) : "";
  if (actionOf(chord)) {
    event.preventDefault();
    if (!event.repeat || MOVES.includes(chord)) actionOf(chord)?.();
  } else if (
    !altKey &&
    !ctrlKey &&
    event.key.length === 1 &&
    !target.matches("textarea, select, input[type=search]")
  )
    onSingleKey(event, takesSingleKeys);
}

/**
 * A letter acts only straight after Escape, in lower case, and with no other close behind it. So words
 * that are typed in the wrong place go to the answer box.
 * @param {KeyboardEvent} event
 * @param {boolean} takesSingleKeys
 */
function onSingleKey(event, takesSingleKeys) {
  const [letter, key] = [event.key, event.key.toUpperCase()];
  const option = /[1-9]/.test(key) && document.querySelector(`#options input[value="${key}"]`);
  const act = takesSingleKeys && !/[A-Z]/.test(letter) ? actionOf(key) : undefined;
  if (waiting) {
    if (event.repeat) return event.preventDefault();
    clearTimeout(waiting.timer);
    startTyping(waiting.letter);
    waiting = undefined;
  } else if (option instanceof HTMLElement) {
    option.click();
    option.focus();
    const isOneNumber = event.timeStamp - picked.at < WORD_MS;
    picked = { digits: (isOneNumber ? picked.digits : "") + letter, at: event.timeStamp, option };
  } else if (picked.option === event.target && !state.isShortcutMode) {
    startTyping(picked.digits);
  } else if (act && ("?/".includes(key) || (state.isShortcutMode && MOVES.includes(key)))) {
    event.preventDefault();
    hasMoved = true;
    setMode(MOVES.includes(key));
    act();
  } else if (act && state.isShortcutMode && !hasMoved) {
    event.preventDefault();
    const actNow = () => {
      waiting = undefined;
      setMode(false);
      act();
    };
    waiting = { letter, timer: setTimeout(actNow, WORD_MS) };
  } else if (letter !== " ") startTyping("");
}
