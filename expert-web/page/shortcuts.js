// The keyboard. A shortcut presses a button that is on show, so it can do nothing that a click cannot.

import { focusForm } from "./controls.js";
import { element, find, part, setting, showList, write } from "./dom.js";
import { showTab, stepRow, stepTab } from "./queue.js";
import { LEAD_VIEW, select, state } from "./state.js";

/** Alt alone types letters on a Mac. */
const IS_MAC = /Mac|iPhone|iPad/.test(navigator.platform);

/** @param {string[]} ids */
const visible = (ids) => ids.map(element).find((button) => button.checkVisibility());
/** @param {string[]} ids */
const press =
  (...ids) =>
  () =>
    visible(ids)?.click();
/** @param {string} id */
const goTo = (id) => () => visible([id])?.focus();

/** @type {[key: string, does: string, act?: () => void][]} */
const SHORTCUTS = [
  ["Ctrl ↵", "Send"],
  ["J", "Next query", () => stepRow(1)],
  ["K", "Previous query", () => stepRow(-1)],
  ["R", "Go to the answer box", () => (visible(["add"]) ? element("add").click() : focusForm())],
  ["1–9", "Pick an option"],
  ["Y", "Go to Approve", goTo("approve")],
  ["N", "Go to Reject", goTo("reject")],
  ["I", "Edit before approving", press("edit")],
  ["C", "Claim, or release", press("claim", "release")],
  ["U", "Ask the user", press("follow_up")],
  ["O", "Take over, or hand back", press("take_over", "hand_back")],
  ["T", "Transfer", press("transfer")],
  ["P", "Pass", press("pass")],
  ["M", "More time", press("more_time")],
  ["W", "Go away, or come back", press("available")],
  ["L", "Your team, or the queue", () => press(state.selected === LEAD_VIEW ? "view-queue" : "view-lead")()],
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
  const singleKeys = setting("single-keys", true);
  const items = SHORTCUTS.map(([key, does]) => ({ key, does }));
  showList(element("keys"), "pair", items, (node, { key, does }) => {
    part(node, "dt").replaceChildren(Object.assign(document.createElement("kbd"), { textContent: key }));
    write(part(node, "dd"), does);
  });
  if (IS_MAC) for (const key of document.querySelectorAll(".modifier")) key.textContent = "Control Option";
  element("help").onclick = () => find(document, "#sheet", HTMLDialogElement).showModal();

  document.addEventListener("keydown", (event) => {
    const { target } = event;
    if (!state.me || document.querySelector("dialog[open]") || event.metaKey || event.isComposing) return;
    const isInField = target instanceof Element && target.matches("textarea, select, input[type=search]");
    if (event.key === "Escape" && target instanceof HTMLElement) {
      target.blur();
      visible(["reading"])?.focus({ preventScroll: true });
    }
    const isChord = event.altKey && event.ctrlKey === IS_MAC && event.code.startsWith("Key");
    const isSingle = singleKeys.checked && !isInField && !event.altKey && !event.ctrlKey;
    const key = isChord ? event.code.slice("Key".length) : isSingle ? event.key.toUpperCase() : "";
    const option = /^[1-9]$/.test(key) ? document.querySelector(`#options input[value="${key}"]`) : null;
    const act = SHORTCUTS.find(([own]) => own === key)?.[2];
    if (option instanceof HTMLElement) {
      option.click();
      option.focus();
    } else if (act && !(event.repeat && !"JK".includes(key))) {
      event.preventDefault();
      act();
    }
  });
}
