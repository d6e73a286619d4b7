// The WebSocket to the gateway. It reconnects by itself, and notices when it has gone silent.

import { changed, state } from "./state.js";

/** @import { FromPage, ToPage } from "./wire.js" */

const SILENCE_MS = 10_000;
const LONGEST_PAUSE_MS = 5_000;

/** @type {WebSocket | undefined} */
let socket;

/**
 * Returns whether it went out, which is not yet to say that it arrived.
 * @param {FromPage} message
 */
export function send(message) {
  const isUp = state.connection === "online" && socket?.readyState === WebSocket.OPEN;
  if (isUp) socket?.send(JSON.stringify(message));
  return isUp;
}

/**
 * The signed-in address, null for nobody, or undefined if the gateway cannot be reached.
 * @returns {Promise<string | null | undefined>}
 */
export function whoIsSignedIn() {
  return fetch("session", { signal: AbortSignal.timeout(SILENCE_MS) })
    .then((response) => response.json())
    .catch(() => undefined);
}

/**
 * Stays connected, and returns once this person is no longer signed in.
 * @param {(message: ToPage) => void} receive
 */
export async function stayConnected(receive) {
  for (let pause = 250; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
    await connection((message) => {
      if (message.type === "link" && message.online) pause = 250;
      receive(message);
    });
    if (state.connection !== "too-many-tabs") state.connection = "no-gateway";
    changed();
    await new Promise((resolve) => setTimeout(resolve, pause));
    const who = await whoIsSignedIn();
    if (who !== undefined && who !== state.me) return;
  }
}

/**
 * @param {(message: ToPage) => void} receive
 * @returns {Promise<void>}
 */
function connection(receive) {
  const own = new WebSocket(new URL("socket", location.href).href.replace(/^http/, "ws"));
  socket = own;
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(watchdog);
      own.onmessage = own.onclose = null;
      own.close();
      resolve();
    };
    let watchdog = setTimeout(end, SILENCE_MS);
    own.onclose = end;
    own.onmessage = (event) => {
      clearTimeout(watchdog);
      watchdog = setTimeout(end, SILENCE_MS);
      receive(JSON.parse(event.data));
    };
  });
}
