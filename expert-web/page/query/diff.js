// Shows what an edit changes, word by word.

/** Past this many comparisons the changed part is shown as replaced whole. */
const MAX_COMPARISONS = 1_000_000;

/** @typedef {[tag: "span" | "del" | "ins", text: string]} Piece */

/**
 * @param {string} before
 * @param {string} after
 * @returns {Piece[]}
 */
export function diff(before, after) {
  const [old, now] = [before, after].map((text) => text.match(/\s+|[\p{L}\p{N}]+|./gsu) ?? []);
  const shortest = Math.min(old.length, now.length);
  let [head, tail] = [0, 0];
  while (head < shortest && old[head] === now[head]) head++;
  while (head + tail < shortest && old.at(-1 - tail) === now.at(-1 - tail)) tail++;
  return [
    ["span", old.slice(0, head).join("")],
    ...align(old.slice(head, old.length - tail), now.slice(head, now.length - tail)),
    ["span", old.slice(old.length - tail).join("")],
  ];
}

/**
 * Aligns two lists of words by their longest common subsequence. Changes that are separated only
 * by whitespace are merged, which is easier to read.
 * @param {string[]} old
 * @param {string[]} now
 */
function align(old, now) {
  const isSmall = old.length * now.length <= MAX_COMPARISONS;
  const common = Array.from({ length: isSmall ? old.length + 1 : 0 }, () => new Uint16Array(now.length + 1));
  /** @type {(i: number, j: number) => boolean} */
  const isSame = (i, j) => isSmall && i < old.length && old[i] === now[j] && old[i].trim() !== "";
  for (let i = common.length - 2; i >= 0; i--)
    for (let j = now.length - 1; j >= 0; j--)
      common[i][j] = isSame(i, j) ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  /** @type {Piece[]} */
  const pieces = [];
  let [removed, added] = ["", ""];
  const flush = () => {
    if (removed === added) pieces.push(["span", added]);
    else pieces.push(["del", removed], ["ins", added]);
    [removed, added] = ["", ""];
  };
  for (let [i, j] = [0, 0]; i < old.length || j < now.length; ) {
    if (isSame(i, j)) {
      flush();
      pieces.push(["span", old[i++]]);
      j++;
    } else if (j === now.length || (i < old.length && (!isSmall || common[i + 1][j] >= common[i][j + 1])))
      removed += old[i++];
    else added += now[j++];
  }
  flush();
  return pieces;
}

/**
 * @param {HTMLElement} target
 * @param {Piece[]} pieces
 */
export function showDiff(target, pieces) {
  const nodes = pieces
    .filter(([, text]) => text)
    .map(([tag, textContent]) => Object.assign(document.createElement(tag), { textContent }));
  target.replaceChildren(...nodes);
}
