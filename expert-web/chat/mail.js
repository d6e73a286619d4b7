// While people have a visitor's question, the visitor can have the answer mailed. They give an address,
// and then the code that is mailed to it.

import { randomId } from "./connection.js";
import { button, h } from "./dom.js";
import { t } from "./language.js";

/** @import { MailState } from "../page/wire.js" */
/** @import { Sending } from "./connection.js" */

/**
 * @param {MailState} state
 * @param {(sending: Sending) => void} send
 */
export function mailOffer(state, send) {
  const place = h("div", { class: "mail" });
  const askForAddress = () => {
    const form = oneField(
      { type: "email", autocomplete: "email", "aria-label": t("Your mail address") },
      t("Send me a code"),
      (address) => send({ type: "leave_address", id: randomId(), address }),
    );
    place.replaceChildren(form);
    form.querySelector("input")?.focus();
  };
  const code = {
    inputmode: "numeric",
    autocomplete: "one-time-code",
    "aria-label": t("The code from the mail"),
  };
  if (state === "no_address") place.append(button("choice", askForAddress, t("Mail me the answer")));
  else
    place.append(
      oneField(code, t("Confirm"), (code) => send({ type: "confirm_address", id: randomId(), code })),
      button("choice", askForAddress, t("Use another address")),
    );
  return place;
}

/**
 * @param {Record<string, string>} attributes
 * @param {string} label
 * @param {(value: string) => void} submit
 */
function oneField(attributes, label, submit) {
  const field = h("input", { ...attributes, placeholder: attributes["aria-label"], required: "" });
  const form = h("form", {}, field, h("button", { class: "choice main" }, label));
  form.onsubmit = (event) => {
    event.preventDefault();
    submit(field.value);
  };
  return form;
}
