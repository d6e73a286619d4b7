// The few ways that the page touches the document. Text only ever goes in as text.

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
 * Leaves equal text alone, so that a selection in it survives.
 * @param {HTMLElement} target
 * @param {string} text
 * @param {string} [tone]
 */
export function write(target, text, tone = "") {
  if (target.textContent !== text) target.textContent = text;
  if ((target.dataset.tone ?? "") !== tone) target.dataset.tone = tone;
}

/**
 * Makes a list show these items, keeping each one's element, and with it the focus.
 * @template {{key: string}} T
 * @param {HTMLElement} list
 * @param {string} template The id of the template for one item.
 * @param {T[]} items
 * @param {(node: HTMLElement, item: T) => void} fill
 */
export function showList(list, template, items, fill) {
  const wanted = new Set(items.map((item) => item.key));
  /** @type {Map<string, HTMLElement>} */
  const nodes = new Map();
  for (const node of list.querySelectorAll("li")) {
    const key = node.dataset.key ?? "";
    if (wanted.has(key)) nodes.set(key, node);
    else node.remove();
  }
  const { content } = find(document, `#${template}`, HTMLTemplateElement);
  let next = list.firstElementChild;
  for (const item of items) {
    const node = nodes.get(item.key) ?? find(document.importNode(content, true), "li", HTMLElement);
    node.dataset.key = item.key;
    fill(node, item);
    if (node === next) next = node.nextElementSibling;
    else list.insertBefore(node, next);
  }
}
