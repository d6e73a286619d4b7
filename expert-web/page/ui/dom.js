// DOM helpers. Text is always inserted as text, never as HTML.

/**
 * @template {HTMLElement} T
 * @param {ParentNode} root
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
export function find(root, selector, type) {
  const found = root.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`The page has no ${selector}`);
  return found;
}

/** @param {string} id */
export const element = (id) => find(document, `#${id}`, HTMLElement);

/** @param {string} id */
export const input = (id) => find(document, `#${id}`, HTMLInputElement);

/**
 * @param {ParentNode} node
 * @param {string} selector
 */
export const child = (node, selector) => find(node, selector, HTMLElement);

/** Whether there is room for the queue and a query side by side. */
export const isWide = () => matchMedia("(width >= 720px)").matches;

export const isTouchScreen = () => matchMedia("(pointer: coarse)").matches;

/** @param {HTMLFormElement} form */
export function submitOnCtrlEnter(form) {
  form.onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    form.requestSubmit();
  };
}

const TYPING_MS = 200;

/**
 * Calls `search` with a search box's text whenever the typing pauses.
 * @param {string} id
 * @param {(text: string) => void} search
 */
export function onSearch(id, search) {
  let timer = 0;
  input(id).oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => search(input(id).value.trim()), TYPING_MS);
  };
}

/**
 * A checkbox whose state this browser remembers.
 * @param {string} id
 * @param {boolean} usual
 */
export function storedCheckbox(id, usual) {
  const box = input(id);
  box.checked = (localStorage.getItem(`handraise ${id}`) ?? String(usual)) === "true";
  box.addEventListener("change", () => localStorage.setItem(`handraise ${id}`, String(box.checked)));
  return box;
}

/**
 * Sets a menu's options. Unchanged options are not replaced, so that an open menu stays open.
 * @param {HTMLSelectElement} menu
 * @param {[value: string, text: string][]} options
 * @param {string} value
 */
export function setOptions(menu, options, value) {
  const present = [...menu.options].map((option) => [option.value, option.textContent]);
  if (JSON.stringify(present) !== JSON.stringify(options))
    menu.replaceChildren(...options.map(([own, text]) => new Option(text, own)));
  if (menu.value !== value) menu.value = value;
}

/**
 * The elements whose content a script has put there.
 * @type {WeakSet<Element>}
 */
const filled = new WeakSet();

/**
 * Removes all rendered and typed text from a part of the page. Hiding it would leave the text in the DOM.
 * @param {HTMLElement} root
 */
export function clearContent(root) {
  for (const node of root.querySelectorAll("*")) {
    if (filled.has(node)) node.replaceChildren();
    else if (node instanceof HTMLTextAreaElement) node.value = "";
  }
}

/**
 * Closes a dialog, and empties it.
 * @param {HTMLDialogElement} dialog
 */
export function closeAndClear(dialog) {
  dialog.close();
  delete dialog.dataset.query;
  clearContent(dialog);
}

/**
 * Sets an element's text. Unchanged text is not replaced, so that a selection in it survives.
 * @param {HTMLElement} target
 * @param {string} text
 * @param {string} [tone]
 */
export function setText(target, text, tone = "") {
  filled.add(target);
  if (target.textContent !== text) target.textContent = text;
  if ((target.dataset.tone ?? "") !== tone) target.dataset.tone = tone;
}

/**
 * Renders items into a list. Elements are reused by key, so that the focus is not lost.
 * @template {{key: string}} T
 * @param {HTMLElement} list
 * @param {string | ((item: T) => string)} template The id of the template for one item.
 * @param {T[]} items
 * @param {(node: HTMLElement, item: T) => void} fill
 */
export function renderList(list, template, items, fill) {
  filled.add(list);
  const wanted = new Set(items.map((item) => item.key));
  /** @type {Map<string, HTMLElement>} */
  const nodes = new Map();
  for (const node of [...list.children].filter((node) => node instanceof HTMLElement)) {
    const key = node.dataset.key ?? "";
    if (wanted.has(key)) nodes.set(key, node);
    else node.remove();
  }
  /** @param {T} item */
  const make = (item) => {
    const id = typeof template === "string" ? template : template(item);
    return child(document.importNode(find(document, `#${id}`, HTMLTemplateElement).content, true), "*");
  };
  let next = list.firstElementChild;
  for (const item of items) {
    const node = nodes.get(item.key) ?? make(item);
    node.dataset.key = item.key;
    fill(node, item);
    if (node === next) next = node.nextElementSibling;
    else list.insertBefore(node, next);
  }
}
