// Has the browser take this person's pushes, which arrive while the console is closed.

import { request } from "../connection/gateway.js";
import { isUp, onChange, select, state } from "../state.js";
import { t } from "./language.js";
import { toast } from "./notifications.js";

/** Whose pushes this browser takes, and under which key. */
const OWNER = "handraise push";

/** The agents that have been told of this browser. @type {Set<string>} */
const told = new Set();
/** @type {Promise<PushSubscription> | undefined} */
let subscribing;

/** @returns {Promise<ServiceWorkerRegistration | undefined>} */
export const registration = async () => navigator.serviceWorker?.getRegistration();

export function mountPush() {
  if (!navigator.serviceWorker) return;
  // The page takes no script's address but through a policy.
  const policy = Object(window).trustedTypes?.createPolicy("worker", { createScriptURL: () => "worker.js" });
  navigator.serviceWorker.register(policy?.createScriptURL("") ?? "worker.js").catch(console.warn);
  navigator.serviceWorker.onmessage = ({ data }) => select(data);
  onChange(() => {
    if (window.Notification?.permission !== "granted" || !window.PushManager) return;
    for (const [agent, { teams, push_key }] of state.agents) {
      if (told.has(agent) || !(push_key && teams.length > 0 && isUp(agent))) continue;
      told.add(agent);
      subscribing ??= subscribe(push_key);
      subscribing.then(
        (subscription) => tell(agent, subscription, true).catch(() => told.delete(agent)),
        () =>
          toast(
            t("This browser takes no pushes, so you are notified only while the console is open."),
            "warn",
          ),
      );
    }
  });
}

/** @param {string} key */
async function subscribe(key) {
  const [{ pushManager }, owner] = [await navigator.serviceWorker.ready, `${state.me} ${key}`];
  if (localStorage.getItem(OWNER) !== owner) await (await pushManager.getSubscription())?.unsubscribe();
  localStorage.setItem(OWNER, owner);
  return pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key });
}

/**
 * @param {string} agent
 * @param {PushSubscription} browser
 * @param {boolean} is_wanted
 */
async function tell(agent, browser, is_wanted) {
  const { p256dh = "", auth = "" } = browser.toJSON().keys ?? {};
  const subscription = { endpoint: browser.endpoint, p256dh, auth };
  const { done, told } = await request(agent, { type: "device", subscription, is_wanted });
  if (!done) toast(told, "warn");
}

/** A sign-in that runs out leaves pushes on, since they are what brings its owner back. A sign-out ends them. */
export async function endPushes() {
  const subscription = await (await registration())?.pushManager?.getSubscription();
  if (!subscription) return;
  await Promise.allSettled([...told].filter(isUp).map((agent) => tell(agent, subscription, false)));
  await subscription.unsubscribe();
}
