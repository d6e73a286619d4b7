// The WebSocket to the gateway. It reconnects by itself, and notices when it has gone silent.

import { changed, state } from "../state.js";
import { t } from "../ui/language.js";

/** @import { Acted, Board, Card, ConversationPage, Detail, FromPage, Gaps, ImagePiece, Measures, Page, Phrased, Quality, Request, Reuse, ReviewedConversation, SavedPage, Search, ToPage } from "../wire.js" */
/** @typedef {{subscribe: unknown, list: Page, search: Page, card: Card, detail: Detail, documents: Search[], image: ImagePiece, seen: null, cover: Acted, language: unknown, names: Record<string, string>, device: Acted, comment: Acted, draft: Acted, act: Acted, away: Acted, board: Board, measure: Measures, reuse: Reuse, gaps: Gaps, quality: Quality, conversations: ConversationPage, conversation: ReviewedConversation, correct: Acted, settle: Acted, phrased: Phrased, shelf: SavedPage, save: Acted, save_from: Acted, retire: null, retire_answer: Acted}} Results */

const TIMEOUT_MS = 10_000;
/** The gateway closes the connection at a much larger frame. */
const MAX_REQUEST = 200_000;
const MAX_BACKOFF_MS = 5_000;

/** @type {WebSocket | undefined} */
let socket;
/** @type {Map<number, (result: unknown, error: string | null) => void>} */
const pendingRequests = new Map();
let lastId = 0;

/** @type {Record<string, string>} */
const ERROR_MESSAGES = {
  "bad-request": t("The agent cannot take that. Please check what you entered."),
  forbidden: t("The agent does not let you do that."),
  "item-not-found": t("That query was not put to you, or is no longer yours."),
  "policy-violation": t("That is too long. Please shorten it."),
  timeout: t("The agent did not respond, so this may not have been done. Please check."),
};

/**
 * Returns whether the message was sent. That does not mean that it arrived.
 * @param {FromPage} message
 */
export function send(message) {
  const isUp = state.connection === "online" && socket?.readyState === WebSocket.OPEN;
  if (isUp) socket?.send(JSON.stringify(message));
  return isUp;
}

/**
 * Sends a request to an agent. Unlike an answer, it is not queued while offline: the promise rejects.
 * @template {Extract<Request, {type: keyof Results}>} R
 * @param {string} agent
 * @param {R} what
 * @returns {Promise<Results[R["type"]]>}
 */
export function request(agent, what, patience = TIMEOUT_MS) {
  const id = ++lastId;
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => pendingRequests.get(id)?.(null, "timeout"), patience);
    pendingRequests.set(id, (result, error) => {
      clearTimeout(timer);
      pendingRequests.delete(id);
      if (error)
        reject(
          new Error(ERROR_MESSAGES[error] ?? t("The agent cannot be reached. Try again when it is back."), {
            cause: error,
          }),
        );
      else resolve(/** @type {Results[R["type"]]} */ (result));
    });
    if (new Blob([JSON.stringify(what)]).size > MAX_REQUEST)
      pendingRequests.get(id)?.(null, "policy-violation");
    else if (!send({ type: "request", agent, id, request: what })) pendingRequests.get(id)?.(null, "offline");
  });
}

/**
 * Asks the gateway who is signed in. If nobody is, `me` is null and `ended` may say why the last
 * session ended. Returns undefined if the gateway cannot be reached.
 * @returns {Promise<{me: string | null, ended: string} | undefined>}
 */
export function whoIsSignedIn() {
  return fetch("session", { signal: AbortSignal.timeout(TIMEOUT_MS) })
    .then(async (response) =>
      response.ok
        ? { me: await response.json(), ended: t(response.headers.get("sign-in-ended") ?? "") }
        : undefined,
    )
    .catch(() => undefined);
}

/**
 * Keeps reconnecting until this person's session ends, and then returns the reason.
 * @param {(message: ToPage) => void} receive
 */
export async function stayConnected(receive) {
  for (let pause = 250; ; pause = Math.min(2 * pause, MAX_BACKOFF_MS)) {
    await connection((message) => {
      if (message.type === "link" && message.online) pause = 250;
      if (message.type === "response") pendingRequests.get(message.id)?.(message.result, message.error);
      else receive(message);
    });
    if (state.connection !== "too-many-tabs") state.connection = "no-gateway";
    changed();
    await new Promise((resolve) => setTimeout(resolve, pause));
    const who = await whoIsSignedIn();
    if (who && who.me !== state.me) return who.ended || t("You have signed out.");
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
    let watchdog = setTimeout(end, TIMEOUT_MS);
    own.onclose = end;
    own.onmessage = (event) => {
      clearTimeout(watchdog);
      watchdog = setTimeout(end, TIMEOUT_MS);
      receive(JSON.parse(event.data));
    };
  });
}

/** What to tell someone whose request has failed. @param {unknown} problem */
export const messageOf = (problem) => (problem instanceof Error ? problem.message : "");

/** A request that has failed, as one that the agent has refused. @param {unknown} problem */
export const notDone = (problem) => ({ done: false, told: messageOf(problem) });
