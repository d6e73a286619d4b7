// Keyboard shortcuts. A shortcut clicks a visible button, so it can do only what a click can.

import { focusForm } from "../query/answer-form.js";
import { showTab, stepRow, stepTab } from "../queue/queue.js";
import { LEAD_VIEW, SAVED_VIEW, select, state } from "../state.js";
import { child, element, find, renderList, setText, storedCheckbox } from "./dom.js";
import { toast } from "./notifications.js";

/** On a Mac, Alt with a letter types a character, so shortcuts there need Control too. */
const IS_MAC = /Mac|iPhone|iPad/.test(navigator.platform);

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
  if (focusedButton) toast(`Ctrl+Enter presses ${focusedButton.textContent}.`);
};

/**
 * The button that a shortcut has focused. A stray space or Enter must not press it.
 * @type {HTMLElement | undefined}
 */
let focusedButton;

/** @type {[key: string, does: string, act?: () => void][]} */
const SHORTCUTS = [
  ["Ctrl ↵", "Send, or confirm"],
  ["J", "Next query", () => stepRow(1)],
  ["K", "Previous query", () => stepRow(-1)],
  ["R", "Go to the answer box", () => (visible(["add"]) ? element("add").click() : focusForm())],
  ["1–9", "Pick an option"],
  ["Y", "Go to Approve", goTo("approve")],
  ["N", "Go to Reject", goTo("reject")],
  ["I", "Edit before approving", press("edit")],
  [
    "S",
    "Insert the closest saved answer",
    () =>
      document
        .querySelector("#answer-form:not([hidden]) #suggestions button")
        ?.dispatchEvent(new Event("click")),
  ],
  ["V", "Save for reuse", press("reuse", "save-answer-of")],
  ["A", "Tick all similar queries", press("all-similar")],
  ["C", "Claim, or release", press("claim", "release")],
  ["U", "Ask the user", press("follow_up")],
  ["O", "Take over, or hand back", press("take_over", "hand_back")],
  ["T", "Transfer", press("transfer")],
  ["P", "Pass", press("pass")],
  ["M", "More time", press("more_time")],
  ["W", "Go away, or come back", press("available")],
  ["L", "Your team, or the queue", () => press(state.selected === LEAD_VIEW ? "view-queue" : "view-lead")()],
  [
    "B",
    "Saved answers, or the queue",
    () => press(state.selected === SAVED_VIEW ? "view-queue" : "view-saved")(),
  ],
  ["]", "Next tab", () => stepTab(1)],
  ["[", "Previous tab", () => stepTab(-1)],
  ["/", "Search your history", search],
  ["?", "This sheet", press("help")],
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
  if (IS_MAC) for (const key of document.querySelectorAll(".modifier")) key.textContent = "Control Option";
  element("help").onclick = () => find(document, "#sheet", HTMLDialogElement).showModal();

  document.addEventListener("pointerdown", () => Object.assign(state, { isShortcutMode: false }));
  document.addEventListener("keydown", (event) => {
    if (state.me && !document.querySelector("dialog[open]") && !event.isComposing)
      onKey(event, singleKeys.checked);
  });
}

/**
 * A letter alone is a shortcut only after Escape, so that words typed in the wrong place do nothing.
 * @param {KeyboardEvent} event
 * @param {boolean} takesSingleKeys
 */
function onKey(event, takesSingleKeys) {
  const { target, altKey, ctrlKey, metaKey } = event;
  if (!(target instanceof HTMLElement) || metaKey) return;
  if (event.key === "Escape") {
    target.blur();
    visible(["reading"])?.focus({ preventScroll: true });
    state.isShortcutMode = true;
    return;
  }
  if (target === focusedButton && !ctrlKey && [" ", "Enter"].includes(event.key))
    return event.preventDefault();
  if (event.key === "Tab") focusedButton = undefined;
  const isSingle =
    !altKey && !ctrlKey && event.key.length === 1 && !target.matches("textarea, select, input[type=search]");
  const isChord = altKey && ctrlKey === IS_MAC && event.code.startsWith("Key");
  const isShortcut = isSingle && takesSingleKeys && (state.isShortcutMode || "?/".includes(event.key));
  const key = isChord ? event.code.slice("Key".length) : isShortcut ? event.key.toUpperCase() : "";
  const act = SHORTCUTS.find(([own]) => own === key)?.[2];
  const option =
    isSingle && /[1-9]/.test(event.key)
      ? document.querySelector(`#options input[value="${event.key}"]`)
      : null;
  if (option instanceof HTMLElement) {
    option.click();
    option.focus();
  } else if (act) {
    event.preventDefault();
    if (!event.repeat || "JK".includes(key)) act();
  } else if (isSingle && !state.isShortcutMode && event.key !== " ") {
    visible(["answer"])?.focus();
  }
}
