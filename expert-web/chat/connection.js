// The connection to the gateway, and all that the chat knows. What the visitor sends is kept and
// sent again, one thing at a time, until the agent has committed it.

/** @import { ChatLine, ChatStatus, Hello, ToVisitor, Visit } from "../page/wire.js" */
/** @typedef {Extract<Visit, {id: string}>} Sending */
/** @typedef {Extract<ToVisitor, {type: "welcome"}>} Welcome */

const LONGEST_PAUSE_MS = 15_000;
/** A connection that has not confirmed a message by then is taken for dead. */
const CONFIRMED_WITHIN_MS = 30_000;

export const randomId = () =>
  [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

/**
 * What the browser keeps for this chat. It is the site's own storage, so no third-party cookie is
 * needed. Where there is none, it lasts as long as the page.
 */
export const kept = {
  /** @param {string} name */
  key: (name) => `handraise ${new URL(".", import.meta.url)} ${name}`,
  /** @param {string} name */
  get(name) {
    try {
      return localStorage.getItem(this.key(name));
    } catch {
      return null;
    }
  },
  /** @param {string} name @param {string | null} value */
  set(name, value) {
    try {
      if (value === null) localStorage.removeItem(this.key(name));
      else localStorage.setItem(this.key(name), value);
    } catch {}
  },
};

export class Connection {
  /** @type {Welcome | null} */
  welcome = null;
  /** @type {ChatLine[]} */
  lines = [];
  /** @type {ChatStatus} */
  status = {
    is_working: false,
    waits: [],
    prompts: [],
    teams: [],
    talking_to: null,
    mail: null,
    rateable: null,
  };
  /** @type {Sending[]} */
  outbox = [];
  /** The images that the visitor has sent, as base64. @type {Map<number, string>} */
  images = new Map();
  /** @type {"connecting" | "online" | "away" | "refused"} */
  state = "connecting";
  /** Whether the lines have been read at least once. */
  isLoaded = false;
  /** @type {WebSocket | null} */
  #socket = null;
  #failures = 0;
  #watchdog = 0;
  /** The id of what has been sent and is not yet confirmed. */
  #inFlight = "";
  /** @type {Set<number>} */
  #awaitedImages = new Set();

  /**
   * @param {() => Promise<Hello>} hello
   * @param {() => void} onChange
   * @param {(sent: Sending, refusal: string | null) => void} onDone
   */
  constructor(hello, onChange, onDone) {
    this.hello = hello;
    this.onChange = onChange;
    this.onDone = onDone;
  }

  open() {
    if (this.#socket) return;
    const socket = new WebSocket(new URL("socket", import.meta.url).href.replace(/^http/, "ws"));
    this.#socket = socket;
    socket.onopen = () =>
      this.hello().then(
        (hello) => socket.send(JSON.stringify(hello)),
        () => this.#reconnect(),
      );
    socket.onclose = () => this.#reconnect();
    socket.onmessage = ({ data }) => {
      this.#receive(JSON.parse(data));
      this.#sendNext();
      this.onChange();
    };
  }

  /** @param {Sending} sending */
  send(sending) {
    this.outbox.push(sending);
    this.#keepOutbox();
    this.#sendNext();
    this.onChange();
  }

  /** Asks for an image, unless it is here or on its way. @param {number} image */
  load(image) {
    if (this.state !== "online" || this.images.has(image) || this.#awaitedImages.has(image)) return;
    this.#awaitedImages.add(image);
    this.#socket?.send(JSON.stringify({ type: "image", image }));
  }

  /** After an erasure, new images may get the ids of the old ones. */
  forgetImages() {
    this.images.clear();
    this.#awaitedImages.clear();
  }

  /** @param {ToVisitor} frame */
  #receive(frame) {
    if (frame.type === "welcome") {
      if (this.welcome && this.welcome.you !== frame.you) [this.lines, this.outbox] = [[], []];
      if (this.outbox.length === 0) this.outbox = JSON.parse(kept.get(`${frame.you} outbox`) ?? "[]");
      this.welcome = frame;
    } else if (frame.type === "update") {
      const { first, lines, has_more, status } = frame.update;
      const last = this.lines.at(-1)?.position ?? 0;
      this.lines = [...this.lines, ...lines.filter((line) => line.position > last)].filter(
        (line) => first !== null && line.position >= first,
      );
      for (const { said } of lines) if (said.voice === "visitor") this.#finish(said.id, null);
      this.status = status;
      this.#failures = 0;
      if (!has_more) [this.state, this.isLoaded] = ["online", true];
    } else if (frame.type === "done") this.#finish(frame.id, frame.refusal);
    else if (frame.type === "image") this.images.set(frame.image, frame.base64);
    else if (frame.type === "away") {
      this.state = "away";
      this.#awaitedImages.clear();
      this.#stopWaiting();
    } else {
      console.error(`Handraise: the chat refused this page, because ${frame.reason}.`);
      this.state = "refused";
    }
  }

  /**
   * @param {string} id
   * @param {string | null} refusal
   */
  #finish(id, refusal) {
    const sent = this.outbox.find((own) => own.id === id);
    if (id === this.#inFlight) this.#stopWaiting();
    if (!sent) return;
    this.outbox = this.outbox.filter((own) => own !== sent);
    this.#keepOutbox();
    this.onDone(sent, refusal);
  }

  #sendNext() {
    if (this.state !== "online" || this.#inFlight || this.outbox.length === 0) return;
    this.#inFlight = this.outbox[0].id;
    this.#socket?.send(JSON.stringify(this.outbox[0]));
    this.#watchdog = setTimeout(() => this.#reconnect(), CONFIRMED_WITHIN_MS);
  }

  #stopWaiting() {
    this.#inFlight = "";
    clearTimeout(this.#watchdog);
  }

  #keepOutbox() {
    if (this.welcome)
      kept.set(`${this.welcome.you} outbox`, this.outbox.length ? JSON.stringify(this.outbox) : null);
  }

  #reconnect() {
    if (!this.#socket) return;
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
    this.#socket = null;
    this.#awaitedImages.clear();
    this.#stopWaiting();
    if (this.state !== "refused") this.state = "away";
    const pause =
      this.state === "refused"
        ? 4 * LONGEST_PAUSE_MS
        : Math.min(LONGEST_PAUSE_MS, 500 * 2 ** this.#failures++);
    setTimeout(() => this.open(), pause * (0.5 + Math.random() / 2));
    this.onChange();
  }
}
