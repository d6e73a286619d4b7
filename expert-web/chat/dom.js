// DOM helpers. Text is always inserted as text, never as HTML.

/** @typedef {Node | string | null | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Name
 * @param {Name} name
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
export function h(name, attributes = {}, ...children) {
  const element = document.createElement(name);
  for (const [attribute, value] of Object.entries(attributes)) element.setAttribute(attribute, value);
  element.append(...children.flatMap((child) => child || []));
  return element;
}

const ICONS = {
  chat: "M4 6a3 3 0 0 1 3-3h10a3 3 0 0 1 3 3v8a3 3 0 0 1-3 3h-6l-5 4v-4a3 3 0 0 1-2-3z",
  close: "M6 9l6 6 6-6",
  send: "M12 19V5M6 11l6-6 6 6",
  image: "M4 5h16v14H4zM4 16l5-5 4 4 2-2 5 4M15.500 9h.010",
  erase: "M5 7h14M10 7V4h4v3M7 7l1 13h8l1-13",
  person: "M12 12a4 4 0 1 0 0-8 4 4 0 0 0 0 8M5 20a7 6 0 0 1 14 0",
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  const [svg, path] = ["svg", "path"].map((own) =>
    document.createElementNS("http://www.w3.org/2000/svg", own),
  );
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

/**
 * @param {string} style Its classes.
 * @param {() => void} act
 * @param {Child[]} content
 */
export function button(style, act, ...content) {
  return Object.assign(h("button", { type: "button", class: style }, ...content), { onclick: act });
}

/**
 * @param {keyof typeof ICONS} name
 * @param {string} label
 * @param {() => void} act
 */
export function iconButton(name, label, act) {
  return Object.assign(button(`icon ${name}`, act, icon(name)), { title: label, ariaLabel: label });
}

/**
 * Replaces an element's content only if what it shows has changed, so that the focus stays where it
 * is and a screen reader does not repeat it.
 * @param {HTMLElement} element
 * @param {unknown} shown
 * @param {() => Child[]} content
 */
export function show(element, shown, content) {
  const signature = JSON.stringify(shown);
  if (signatures.get(element) === signature) return;
  signatures.set(element, signature);
  element.replaceChildren(...content().flatMap((child) => child || []));
}

/** @type {WeakMap<HTMLElement, string>} */
const signatures = new WeakMap();
