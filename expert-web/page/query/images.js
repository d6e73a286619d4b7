// The images in the selected query's conversation. They come from the agent in pieces, so the browser
// never contacts an upload host. They are held in memory only, and only while their lines are on show.

import { request } from "../connection/gateway.js";
import { changed, isUp, onChange, selectedDetail, selectedQuery } from "../state.js";
import { child, element, find, renderList, setText } from "../ui/dom.js";
import { t } from "../ui/language.js";

/** @import { Query } from "../state.js" */
/** @import { LineImage, MediaType } from "../wire.js" */
/** @typedef {{id: number, media_type: MediaType, size: number}} Kept */
/** @typedef {Kept & {query: Query, pieces: Uint8Array<ArrayBuffer>[], received: number, isWanted: boolean, url?: string, isDamaged?: boolean}} Download */

/** How many of the latest images load by themselves. An older one loads when it is opened. */
const LOADED_UNASKED = 3;
/** A server that throttles the agent takes over a second for a piece of this size. */
const SMALLEST_PIECE = 3 * 1024;
const SLOW_MS = 700;
const RETRY_MS = 3000;

/**
 * The newest first.
 * @type {Map<string, Download>}
 */
let downloads = new Map();
/** @type {Download | undefined} */
let opened;
let isFetching = false;
/** How many bytes have come without a slow piece or a pause. */
let fastBytes = 0;

const viewer = () => find(document, "#viewer", HTMLDialogElement);

/** @param {Kept} image */
const keyOf = (image) => `${selectedQuery()?.key} ${image.id}`;

/** Mount this before the conversation, which renders from the downloads. */
export function mountImages() {
  element("viewer-close").onclick = () => viewer().close();
  element("viewer-zoom").onclick = () => zoom(element("viewer-zoom").ariaPressed !== "true");
  element("viewer-frame").tabIndex = 0;
  onChange(() => {
    followConversation();
    fetchNextPiece();
    // The conversation may have moved on from an image, so the latest are beside the user's words too.
    renderThumbnails(element("latest-images"), [...downloads.values()].slice(0, LOADED_UNASKED).reverse());
    if (!viewer().open || ![...downloads.values()].some((own) => own === opened)) opened = undefined;
    if (!opened) viewer().close();
    show(element("viewer"), opened);
  });
}

/** Keeps a download for each image in the conversation on show, and drops all others. */
function followConversation() {
  const [query, before] = [selectedQuery(), downloads];
  const images = (selectedDetail()?.lines ?? []).flatMap(({ image }) =>
    image?.state === "kept" ? [image] : [],
  );
  downloads = new Map();
  for (const [age, image] of images.reverse().entries()) {
    if (!query) break;
    const fresh = { ...image, query, pieces: [], received: 0, isWanted: age < LOADED_UNASKED };
    downloads.set(keyOf(image), before.get(keyOf(image)) ?? fresh);
  }
  for (const [key, { url }] of before) if (url && !downloads.has(key)) URL.revokeObjectURL(url);
}

// A piece holds up all else that the agent sends, so one is on its way at a time. Pieces grow only
// slowly, because a server that throttles lets a first burst through at full speed.
async function fetchNextPiece() {
  if (isFetching) return;
  const next = [opened, ...downloads.values()].find((own) => own?.isWanted && own.received < own.size);
  if (!next || !isUp(next.query.agent)) {
    fastBytes = 0;
    return;
  }
  isFetching = true;
  const [{ query, id, received: offset }, began] = [next, performance.now()];
  const length = Math.max(SMALLEST_PIECE, Math.floor(fastBytes / 4));
  const piece = await request(query.agent, { type: "image", code: query.code, id, offset, length })
    .then(({ base64 }) => Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0)))
    .catch(() => new Uint8Array());
  // If the image is gone, the conversation's next refresh says so.
  if (piece.length === 0) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  fastBytes = performance.now() - began < SLOW_MS ? fastBytes + piece.length : 0;
  next.pieces.push(piece);
  next.received += piece.length;
  if (next.received >= next.size && [...downloads.values()].includes(next))
    next.url = URL.createObjectURL(new Blob(next.pieces.splice(0), { type: next.media_type }));
  isFetching = false;
  changed();
}

/**
 * Renders the thumbnail under a line, or says why there is none.
 * @param {HTMLElement} line
 * @param {LineImage | null} image
 */
export function renderImage(line, image) {
  const download = image?.state === "kept" ? downloads.get(keyOf(image)) : undefined;
  const note = image?.state === "refused" ? t("Not shown, because {reason}.", image) : "";
  setText(child(line, ".image-note"), image?.state === "awaited" ? t("Fetching the image…") : note);
  renderThumbnails(child(line, ".images"), download ? [download] : []);
}

/**
 * @param {HTMLElement} list
 * @param {Download[]} shown
 */
function renderThumbnails(list, shown) {
  const items = shown.map((download) => ({ key: keyOf(download), download }));
  renderList(list, "thumbnail", items, (node, { download }) => {
    child(node, "button").onclick = () => open(download);
    show(node, download);
  });
}

/** @param {Download} download */
function open(download) {
  opened = Object.assign(download, { isWanted: true });
  zoom(false);
  viewer().showModal();
  changed();
}

/** @param {boolean} isActualSize */
function zoom(isActualSize) {
  element("viewer-zoom").ariaPressed = String(isActualSize);
}

/**
 * Fills a thumbnail or the viewer with an image, or with its progress.
 * @param {HTMLElement} place
 * @param {Download | undefined} download
 */
function show(place, download) {
  const [picture, url] = [
    find(place, "img", HTMLImageElement),
    download?.isDamaged ? undefined : download?.url,
  ];
  if (!url) picture.removeAttribute("src");
  else if (picture.src !== url) picture.src = url;
  picture.hidden = !url;
  picture.onerror = () => {
    if (download) download.isDamaged = true;
    changed();
  };
  setText(child(place, ".progress"), download && !url ? progressText(download) : "");
}

/** @param {Download} download */
function progressText({ isDamaged, isWanted, received, size }) {
  if (isDamaged) return t("This image is damaged.");
  return isWanted
    ? t("Loading the image… {percent}%", { percent: Math.floor((100 * received) / size) })
    : t("Show the image");
}
