// Keeps what is typed into a form until it has been sent or cancelled, so that Escape, another query
// or a reload loses none of it.

import { draftOf, saveDraft } from "../connection/outbox.js";

/** @typedef {Record<string, string>} Values The text of each control, by its id. */

/**
 * What a lead types about queries that are not theirs. The page would not hear if one of those were
 * erased, so this lasts only as long as the lead's view is open.
 * @type {Map<string, Values>}
 */
export const typedInLeadView = new Map();

/**
 * Fills the form with what was last typed under this key, and keeps each change. Returns a function
 * that forgets it.
 * @param {HTMLFormElement} form
 * @param {string} key If it starts with a query's key and a space, it is erased with that query.
 */
export function keepTyped(form, key, isInLeadView = false) {
  const controls = [...form.elements].filter(
    (control) => control instanceof HTMLTextAreaElement || control instanceof HTMLInputElement,
  );
  /** @param {Values} [edits] */
  const keep = (edits) => {
    const text = Object.values(edits ?? {}).join("");
    if (isInLeadView) typedInLeadView.set(key, edits ?? {});
    else saveDraft(key, { text, private: false, edits: text ? edits : undefined });
  };
  const kept = isInLeadView ? typedInLeadView.get(key) : draftOf(key).edits;
  for (const control of controls) control.value = kept?.[control.id] ?? control.value;
  form.oninput = () => keep(Object.fromEntries(controls.map(({ id, value }) => [id, value])));
  return () => keep();
}
