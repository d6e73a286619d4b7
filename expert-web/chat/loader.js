// The script that a site includes. It is a classic script, because only that knows its own tag.

(() => {
  const tag = document.currentScript;
  if (!(tag instanceof HTMLScriptElement && tag.dataset.agent))
    throw new Error('Handraise: name the agent in the script tag, as in data-agent="helpdesk".');
  /** @type {Promise<typeof import("./widget.js")>} */
  const widget = import(new URL(`chat/${tag.dataset.agent}/widget.js`, tag.src).href);
  widget.then(({ mount }) => mount(tag));
})();
