// The fields of a tool's arguments or of a form, made from its schema. An argument that was not edited
// is sent back exactly as it was received.

import { child, element, find, renderList, setOptions, setText } from "../ui/dom.js";
import { t } from "../ui/language.js";
import { diff } from "./diff.js";

/** @import { Piece } from "./diff.js" */
/** @import { Field } from "../wire.js" */
/** @typedef {Record<string, string>} Edits The text of each edited field, by its name. */

const INVISIBLE = /[^\P{C}\n\t]|[^\P{Z} ]|\p{Default_Ignorable_Code_Point}/gu;

/**
 * A text with invisible characters is edited as JSON, in which they can be seen as escapes.
 * @param {Field} field
 */
const hidesSomething = ({ value }) => String(JSON.parse(value ?? '""')).search(INVISIBLE) >= 0;

/** @param {Field} field */
const isFreeText = (field) => field.is_text && field.choices.length === 0 && !hidesSomething(field);

/** @param {string} json */
const revealed = (json) =>
  json.replace(INVISIBLE, (found) =>
    found.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );

/**
 * @param {Field} field
 * @param {Edits} edits
 */
function displayedValue(field, edits) {
  if (Object.hasOwn(edits, field.name)) return edits[field.name];
  return field.value === null
    ? ""
    : isFreeText(field)
      ? String(JSON.parse(field.value))
      : revealed(field.value);
}

/**
 * Returns a field's value as JSON, or null if the argument is left out.
 * @param {Field} field
 * @param {Edits} edits
 */
function jsonOf(field, edits) {
  if (!Object.hasOwn(edits, field.name)) return field.value;
  const typed = edits[field.name];
  if (isFreeText(field)) return typed || field.required ? JSON.stringify(typed) : null;
  return typed.trim() || null;
}

/**
 * The edited arguments as JSON. Throws if a field holds something that is not JSON.
 * @param {Field[]} fields
 * @param {Edits} edits
 */
export function editedArguments(fields, edits) {
  const members = fields.flatMap((field) => {
    const json = jsonOf(field, edits);
    try {
      JSON.parse(json ?? "null");
    } catch {
      throw new Error(
        t("{name} takes a number or other JSON, and {json} is not that.", { name: field.name, json }),
      );
    }
    return json === null ? [] : [`${JSON.stringify(field.name)}: ${json}`];
  });
  return `{${members.join(", ")}}`;
}

/**
 * One line for each argument that has changed.
 * @param {Field[]} fields
 * @param {Edits} edits
 * @returns {Piece[]}
 */
export function argumentChanges(fields, edits) {
  const changes = fields.map((field) => ({ name: field.name, from: field.value, to: jsonOf(field, edits) }));
  return changeLines(changes.filter(({ from, to }) => from !== to));
}

/**
 * @param {{name: string, from: string | null, to: string | null}[]} changes
 * @returns {Piece[]}
 */
export function changeLines(changes) {
  return changes.flatMap(({ name, from, to }) => {
    const [before, after] = [revealed(from ?? ""), revealed(to ?? "")];
    /** @type {Piece[]} */
    const pieces = /\s/.test(before)
      ? diff(before, after)
      : [
          ["del", before],
          ["span", before && after && " "],
          ["ins", after],
        ];
    return [["span", `${name}: `], ...pieces, ["span", "\n"]];
  });
}

/**
 * @param {Field[]} fields
 * @param {Edits} edits
 * @param {string[] | null} editable The arguments that may be changed, or null for all.
 */
export function showFields(fields, edits, editable) {
  /** @param {Field} field */
  const isLocked = (field) => editable !== null && !editable.includes(field.name);
  const items = fields
    .filter((field) => field.value !== null || !isLocked(field))
    .map((field) => ({ key: field.name, field }));
  renderList(element("fields"), "argument", items, (node, { field }) => {
    const [menu, box] = [
      find(node, "select", HTMLSelectElement),
      find(node, "textarea", HTMLTextAreaElement),
    ];
    const value = displayedValue(field, edits);
    setText(child(node, "code"), field.name);
    const rule = isLocked(field) ? t("This cannot be changed.") : field.required ? "" : t("Optional.");
    setText(
      child(node, "small"),
      [
        rule,
        hidesSomething(field) && t("It has invisible characters, which are shown as escapes."),
        field.description,
      ]
        .filter(Boolean)
        .join(" "),
    );
    menu.disabled = box.disabled = isLocked(field);
    /** @type {[string, string][]} */
    const options = field.choices.map((json) => [json, json.startsWith('"') ? JSON.parse(json) : json]);
    const blank = field.required ? t("Choose…") : t("Left out");
    setOptions(menu, field.required && field.value !== null ? options : [["", blank], ...options], value);
    if (box.value !== value) box.value = value;
    box.rows = Math.min(8, value.split("\n").length + Math.floor(value.length / 70));
    box.classList.toggle("code", !isFreeText(field));
    // A <label> applies to the first control inside it, so the visible one must come first.
    const [used, unused] = field.choices.length ? [menu, box] : [box, menu];
    [used.hidden, unused.hidden, used.dataset.argument] = [false, true, field.name];
    if (unused.nextElementSibling === used) node.append(unused);
  });
}
