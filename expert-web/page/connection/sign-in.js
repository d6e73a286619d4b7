// Signing in. The password goes to the gateway once, and the page keeps nothing of it.

import { element, find, input, setText } from "../ui/dom.js";
import { languageHeaders, locale, plural, t } from "../ui/language.js";
import { whoIsSignedIn } from "./gateway.js";
import { countUnsent } from "./outbox.js";

/** @import { SignIn } from "../wire.js" */

const INVITE = "#invite=";
const RETRY_MS = 1000;

/**
 * Returns the signed-in address, showing the form for as long as there is none.
 * @param {string} ended Why the last sign-in on this page has ended, if one has.
 * @returns {Promise<string>}
 */
export async function signIn(ended) {
  if (location.hash.startsWith(INVITE)) {
    const invite = location.hash.slice(INVITE.length);
    history.replaceState(null, "", location.pathname);
    await attempt({ invite });
  }
  /** @type {Promise<SignIn> | undefined} */
  let submission;
  let hasTried = false;
  for (;;) {
    const who = await whoIsSignedIn();
    element("sign-in").hidden = Boolean(who?.me);
    if (who?.me) return who.me;
    setText(
      element("sign-in-ended"),
      who ? who.ended || ended : t("The console cannot be reached just now."),
    );
    setText(element("sign-in-waiting"), unsentText());
    element("sign-in-news").hidden = !element("sign-in-news").textContent?.trim();
    // Someone whose sign-in has just ended may still be typing an answer.
    if (!submission && (!ended || hasTried)) input(input("jid").value ? "password" : "jid").focus();
    // If the gateway is unreachable, keep polling: the session may still be valid when it is back.
    /** @type {Promise<undefined>} */
    const pause = new Promise((resolve) => who || setTimeout(resolve, RETRY_MS));
    submission ??= submitted();
    const request = await Promise.race([submission, pause]);
    if (!request) continue;
    [submission, hasTried] = [undefined, true];
    await attempt(request);
  }
}

/** Describes unsent work by counts only, because someone else may be using this browser. */
function unsentText() {
  const sentences = [...countUnsent()].map(([who, { answers, drafts }]) => {
    const held = [
      answers ? plural(answers, "{count} unsent answer", "{count} unsent answers") : "",
      drafts ? plural(drafts, "{count} draft", "{count} drafts") : "",
    ];
    const next = answers
      ? plural(answers, "Sign in to send the answer.", "Sign in to send the answers.")
      : "";
    const things = new Intl.ListFormat(locale).format(held.filter(Boolean));
    return `${t("This browser holds {things} from {who}.", { things, who })} ${next}`.trim();
  });
  return sentences.join(" ");
}

/** @returns {Promise<SignIn>} */
function submitted() {
  const button = find(document, "#sign-in-button", HTMLButtonElement);
  button.disabled = false;
  return new Promise((resolve) => {
    element("sign-in-form").onsubmit = (event) => {
      event.preventDefault();
      button.disabled = true;
      resolve({ jid: input("jid").value, password: input("password").value });
      input("password").value = "";
    };
  });
}

/** @param {SignIn} request */
async function attempt(request) {
  setText(element("sign-in-error"), "");
  const headers = new Headers([...languageHeaders, ["content-type", "application/json"]]);
  const problem = await fetch("session", { method: "POST", headers, body: JSON.stringify(request) })
    .then((response) => response.text())
    .catch(() => t("The console cannot be reached. Check your connection, and try again."));
  setText(element("sign-in-error"), problem);
}
