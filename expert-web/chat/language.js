// The chat's language, which is the browser's. A text is written in English where it is used, and `t`
// translates it.

/** @type {{language: string, texts: Record<string, string>}} */
const { language, texts } = await fetch(new URL("texts.json", import.meta.url))
  .then((response) => response.json())
  .catch(() => ({ language: "en", texts: {} }));

export const locale = navigator.languages.find((tag) => tag.split("-")[0] === language) ?? language;

/**
 * @param {string} english It may have `{placeholders}`.
 * @param {Record<string, unknown>} [values]
 */
export const t = (english, values = {}) =>
  (Object.hasOwn(texts, english) ? texts[english] : english).replace(/\{(\w+)\}/g, (whole, name) =>
    String(values[name] ?? whole),
  );
