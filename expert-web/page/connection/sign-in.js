// Signing in. The password goes to the gateway once, and the page keeps nothing of it.

import { element, find, input, setText } from "../ui/dom.js";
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
  for (;;) {
    const who = await whoIsSignedIn();
    element("sign-in").hidden = Boolean(who?.me);
    if (who?.me) return who.me;
    setText(element("sign-in-ended"), who ? who.ended || ended : "The console cannot be reached just now.");
    setText(element("sign-in-waiting"), unsentText());
    element("sign-in-news").hidden = !element("sign-in-news").textContent?.trim();
    if (!submission) input(input("jid").value ? "password" : "jid").focus();
    // If the gateway is unreachable, keep polling: the session may still be valid when it is back.
    /** @type {Promise<undefined>} */
    const pause = new Promise((resolve) => who || setTimeout(resolve, RETRY_MS));
    submission ??= submitted();
    const request = await Promise.race([submission, pause]);
    if (!request) continue;
    submission = undefined;
    await attempt(request);
  }
}

/** Describes unsent work by counts only, because someone else may be using this browser. */
function unsentText() {
  /** @type {(count: number, noun: string) => string} */
  const some = (count, noun) => (count ? `${count} ${noun}${count > 1 ? "s" : ""}` : "");
  const sentences = [...countUnsent()].map(([who, { answers, drafts }]) => {
    const held = [some(answers, "unsent answer"), some(drafts, "draft")].filter(Boolean).join(" and ");
    const next = answers ? ` Sign in to send the answer${answers > 1 ? "s" : ""}.` : "";
    return `This browser holds ${held} from ${who}.${next}`;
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
  const headers = { "content-type": "application/json" };
  const problem = await fetch("session", { method: "POST", headers, body: JSON.stringify(request) })
    .then((response) => response.text())
    .catch(() => "The console cannot be reached. Check your connection, and try again.");
  setText(element("sign-in-error"), problem);
}
