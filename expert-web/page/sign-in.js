// Signing in. The password goes to the gateway once, and the page keeps nothing of it.

import { element, find, input, write } from "./dom.js";
import { whoIsSignedIn } from "./gateway.js";

/** @import { SignIn } from "./wire.js" */

const INVITE = "#invite=";

/**
 * Returns the signed-in address, showing the form for as long as there is none.
 * @returns {Promise<string>}
 */
export async function signIn() {
  if (location.hash.startsWith(INVITE)) {
    const invite = location.hash.slice(INVITE.length);
    history.replaceState(null, "", location.pathname);
    await attempt({ invite });
  }
  for (;;) {
    const me = await whoIsSignedIn();
    element("sign-in").hidden = Boolean(me);
    if (me) return me;
    input(input("jid").value ? "password" : "jid").focus();
    await attempt(await submitted());
  }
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
  write(element("sign-in-error"), "");
  const headers = { "content-type": "application/json" };
  const problem = await fetch("session", { method: "POST", headers, body: JSON.stringify(request) })
    .then((response) => response.text())
    .catch(() => "The console cannot be reached. Check your connection, and try again.");
  write(element("sign-in-error"), problem);
}
