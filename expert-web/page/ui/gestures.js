// One gesture does one thing. A button often gives way to another once it is pressed, so the second
// half of a double click, a double tap or a held key would press that.

const DOUBLE_TAP_MS = 400;
const DOUBLE_TAP_PIXELS = 30;

let lastTap = { at: Number.NEGATIVE_INFINITY, x: 0, y: 0 };
let isTouch = false;

/** @param {Event} event */
export function swallow(event) {
  event.preventDefault();
  event.stopPropagation();
}

/** @param {MouseEvent} event */
function isSecondClick({ detail, timeStamp: at, clientX: x, clientY: y }) {
  if (!isTouch || detail === 0) return detail > 1;
  const before = lastTap;
  lastTap = { at, x, y };
  return at - before.at < DOUBLE_TAP_MS && Math.hypot(x - before.x, y - before.y) < DOUBLE_TAP_PIXELS;
}

export function mountGestures() {
  addEventListener(
    "pointerdown",
    ({ pointerType }) => {
      isTouch = pointerType === "touch";
    },
    true,
  );
  addEventListener(
    "click",
    (event) =>
      event.target instanceof Element &&
      event.target.closest("button") &&
      isSecondClick(event) &&
      swallow(event),
    true,
  );
  addEventListener(
    "keydown",
    (event) => {
      const isText = event.target instanceof HTMLTextAreaElement && !(event.ctrlKey || event.metaKey);
      if (event.repeat && event.key === "Enter" && !isText) swallow(event);
    },
    true,
  );
}
