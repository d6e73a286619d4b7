// The one place that moves the focus when the page changes by itself, and that holds back input which
// was meant for what was there before.

import { isJustOpened, onChange, pauseInput, selectedQuery, state } from "../state.js";
import { element, isTouchScreen, setText } from "./dom.js";
import { swallow } from "./gestures.js";
import { t } from "./language.js";

/** The key of the query that was on show at the last render. */
let shown = "";
let problem = "";

/** Puts the focus in the first control that takes an answer. */
export function focusForm() {
  state.isShortcutMode = false;
  const controls = element("answer-form").querySelectorAll(
    "#options input, #fields [data-argument]:enabled, #answer",
  );
  // On a touch screen, the keyboard would cover the question.
  const first = [...controls].find((control) => control.checkVisibility() && !isTouchScreen());
  (first instanceof HTMLElement ? first : element("reading")).focus({ preventScroll: true });
}

/** Whether the person is busy with something that the page must not take the focus from. */
export const isBusyElsewhere = () => Boolean(document.querySelector("dialog[open], #search:focus"));

/**
 * Ignores input just after the page has opened another query, since it was meant for the previous
 * one. Each key press extends the delay, so input resumes only after a pause in typing.
 * @param {Event} event
 */
function ignoreStrayInput(event) {
  if (!isJustOpened() || !(event.target instanceof Element && event.target.closest("#reading, #save")))
    return;
  if (event.type === "keydown") pauseInput();
  setText(element("hold"), t("This is another query, so that was not taken. Pause for a moment, and go on."));
  swallow(event);
}

/** Mount this after the answer form, whose controls it looks at. */
/** @param {Event} event */
function resumeAfterDialog({ target }) {
  const own = document.activeElement;
  // Chromium gives a box its focus back but not its caret, and then drops whatever is typed.
  if (own instanceof HTMLTextAreaElement) {
    own.blur();
    own.focus({ preventScroll: true });
  } else if (target === element("save") && selectedQuery()) focusForm();
}

export function mountFocus() {
  for (const type of ["click", "beforeinput", "keydown"])
    document.addEventListener(type, ignoreStrayInput, true);
  document.addEventListener("close", resumeAfterDialog, true);
  onChange(() => {
    const key = selectedQuery()?.key ?? "";
    // In a frame, the focus may be in the page around it.
    const isFree = !state.isShortcutMode && !isBusyElsewhere() && (window === top || document.hasFocus());
    const isInHiddenForm = element("answer-form").matches("[hidden]:focus-within");
    const refusal = element("answer-error").textContent;
    const isBackForMending =
      refusal && refusal !== problem && !element("answer-form").matches(":focus-within");
    problem = refusal;
    if (key && (key !== shown || isBackForMending) && isFree) focusForm();
    else if (isInHiddenForm) element("reading").focus({ preventScroll: true });
    if (key && key !== shown) element("reading").scrollTop = element("query").scrollTop = 0;
    if (!isJustOpened()) setText(element("hold"), "");
    shown = key;
  });
}
