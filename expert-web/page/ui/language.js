// The page's language. A text is written in English where it is used, and `t` translates it.

const STORED = "handraise language";
const fixed = localStorage.getItem(STORED);

/** The headers that ask the gateway for this page's language. Without them it is the browser's. */
export const languageHeaders = new Headers(fixed ? { "accept-language": fixed } : {});

/** @type {{language: string, languages: Record<string, string>, texts: Record<string, string>}} */
const { language, languages, texts } = await fetch("texts.json", { headers: languageHeaders })
  .then((response) => response.json())
  .catch(() => ({ language: "en", languages: { en: "English" }, texts: {} }));

export { language, languages };

/** How dates and lists are written: with the browser's region, if that is of the same language. */
export const locale = navigator.languages.find((tag) => tag.split("-")[0] === language) ?? language;

/**
 * @param {string} english It may have `{placeholders}`.
 * @param {Record<string, unknown>} [values]
 */
export function t(english, values = {}) {
  const text = Object.hasOwn(texts, english) ? texts[english] : english;
  return text.replace(/\{(\w+)\}/g, (whole, name) => String(values[name] ?? whole));
}

/**
 * A language with further plural forms has each under the key `OTHER|few`, and so on.
 * @param {number} count
 * @param {string} one
 * @param {string} other
 */
export function plural(count, one, other, values = {}) {
  const form = new Intl.PluralRules(language).select(count);
  const further = `${other}|${form}`;
  return t(form === "one" ? one : Object.hasOwn(texts, further) ? further : other, { count, ...values });
}

/**
 * Takes the language that an agent has for this person, or with null the browser's. Drafts outlast the reload.
 * @param {string | null} wanted
 */
export function followLanguage(wanted) {
  if (wanted === localStorage.getItem(STORED)) return;
  if (wanted) localStorage.setItem(STORED, wanted);
  else localStorage.removeItem(STORED);
  if (wanted !== language) location.reload();
}

/** @param {ParentNode} root */
function translate(root) {
  for (const node of root.querySelectorAll(":not(kbd, code, noscript)")) {
    if (node instanceof HTMLTemplateElement) translate(node.content);
    for (const name of ["aria-label", "placeholder", "title", "alt"])
      if (node.getAttribute(name)) node.setAttribute(name, t(node.getAttribute(name) ?? ""));
    for (const text of [...node.childNodes].filter((own) => own instanceof Text))
      text.data = text.data.replace(/\S(.*\S)?/, (words) => t(words));
  }
}

document.documentElement.lang = language;
translate(document.body);
