// The three charts of the lead's view. Each has a text summary, and no two series differ by colour alone.

import { formatDuration } from "../ui/format.js";
import { locale, t } from "../ui/language.js";

/** @import { Part } from "../wire.js" */

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [360, 170, 52, 12, 148];

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function svgElement(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}

/**
 * @param {string} summary
 * @param {Node[]} shapes
 */
const chart = (summary, shapes) =>
  svgElement("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": summary }, ...shapes);

/** @param {Part} part */
const volumeOf = (part) =>
  part.answered + part.timed_out + part.undeliverable + part.withdrawn + part.open + part.elsewhere;

/** @param {Part[]} parts */
function labeller(parts) {
  const length = parts.length < 2 ? 0 : Date.parse(parts[1].start) - Date.parse(parts[0].start);
  const isHourly = length < 86_400_000;
  const format = new Intl.DateTimeFormat(
    locale,
    isHourly ? { hour: "numeric" } : { month: "short", day: "numeric" },
  );
  // A day's part is named for its end, so that the last one is today.
  return (/** @type {Part} */ part) => format.format(Date.parse(part.start) + (isHourly ? 0 : length));
}

/**
 * Draws the axes, and returns them with the scales for x (a time interval's index) and y (a value).
 * @param {Part[]} parts
 * @param {number} top
 * @param {(value: number) => string} format
 */
function axesAndScales(parts, top, format) {
  const step = (WIDTH - LEFT - 8) / parts.length;
  const x = (/** @type {number} */ index) => LEFT + step * (index + 0.5);
  const y = (/** @type {number} */ value) => BOTTOM - ((BOTTOM - TOP) * value) / top;
  const label = labeller(parts);
  const grid = [0, top / 2, top].flatMap((value) => [
    svgElement("line", { class: "grid", x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
    svgElement("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
  ]);
  const every = Math.ceil(parts.length / 4);
  const dates = parts.flatMap((part, index) =>
    index % every
      ? []
      : svgElement("text", { x: x(index), y: HEIGHT - 4, "text-anchor": "middle" }, label(part)),
  );
  return { x, y, step, label, axes: [...grid, ...dates] };
}

/** @param {Part[]} parts */
export function volumeChart(parts) {
  const most = Math.max(...parts.map(volumeOf));
  const unit = 2 * 10 ** Math.max(0, Math.floor(Math.log10(Math.max(most, 1) / 2)));
  const { x, y, step, label, axes } = axesAndScales(
    parts,
    Math.max(2, Math.ceil(most / unit) * unit),
    String,
  );
  const bars = parts.map((part, index) => {
    const place = {
      x: x(index) - step * 0.35,
      width: step * 0.7,
      y: y(volumeOf(part)),
      height: BOTTOM - y(volumeOf(part)),
    };
    return svgElement(
      "rect",
      { class: "bar", rx: 2, ...place },
      svgElement("title", {}, `${label(part)}: ${volumeOf(part)}`),
    );
  });
  return chart(t("Queries over time, at most {most} in one part of the period", { most }), [
    ...axes,
    ...bars,
  ]);
}

const ROUND_TIMES = [2, 10, 30, 60, 120, 240, 600, 1200, 3600, 7200, 28_800, 86_400];

/**
 * @param {Part[]} parts
 * @param {number | null} target
 */
export function timeChart(parts, target) {
  const most = 1.15 * Math.max(target ?? 0, ...parts.map((part) => part.p90_seconds ?? 0));
  const { x, y, label, axes } = axesAndScales(
    parts,
    ROUND_TIMES.find((time) => time >= most) ?? most,
    formatDuration,
  );
  /** @type {(figure: "median_seconds" | "p90_seconds", name: string, at: number) => Node[]} */
  const series = (figure, name, at) => {
    const points = parts.flatMap((part, index) =>
      part[figure] === null ? [] : { part, cx: x(index), cy: y(part[figure]) },
    );
    const dots = points.map(({ part, cx, cy }) =>
      svgElement(
        "circle",
        { class: figure, cx, cy, r: 2.5 },
        svgElement("title", {}, `${label(part)}: ${name} ${formatDuration(part[figure])}`),
      ),
    );
    const line = svgElement("polyline", {
      class: figure,
      points: points.map(({ cx, cy }) => `${cx},${cy}`).join(" "),
    });
    const key = svgElement("line", { class: figure, x1: at, x2: at + 16, y1: 4, y2: 4 });
    return [line, ...dots, key, svgElement("text", { x: at + 20, y: 8 }, name)];
  };
  const goal =
    target === null
      ? []
      : [
          svgElement("line", { class: "target", x1: LEFT, x2: WIDTH, y1: y(target), y2: y(target) }),
          svgElement(
            "text",
            { class: "target", x: WIDTH, y: y(target) - 4, "text-anchor": "end" },
            t("target {time}", { time: formatDuration(target) }),
          ),
        ];
  const late = parts.filter((part) => target !== null && (part.median_seconds ?? 0) > target).length;
  const summary = [
    t("Median and 90th percentile of the response time"),
    target !== null &&
      t("The median missed the target in {late} of {count} parts of the period", {
        late,
        count: parts.length,
      }),
  ]
    .filter(Boolean)
    .join(". ");
  return chart(summary, [
    ...axes,
    ...goal,
    ...series("median_seconds", t("Median"), 150),
    ...series("p90_seconds", t("90th percentile"), 240),
  ]);
}

const OUTCOMES = /** @type {const} */ ([
  ["answered", t("Answered")],
  ["timed_out", t("Timed out")],
  ["undeliverable", t("Undeliverable")],
  ["withdrawn", t("Withdrawn")],
  ["elsewhere", t("Other team")],
  ["open", t("Still open")],
]);

/** @param {Part[]} parts */
export function outcomeChart(parts) {
  const counts = OUTCOMES.map(([outcome]) => parts.reduce((sum, part) => sum + part[outcome], 0));
  const rows = OUTCOMES.flatMap(([outcome, name], index) => {
    const [y, width] = [10 + index * 27, (210 * counts[index]) / Math.max(1, ...counts)];
    return [
      svgElement("text", { x: 92, y: y + 14, "text-anchor": "end" }, name),
      svgElement("rect", { class: `bar ${outcome}`, x: 100, y, width, height: 20, rx: 2 }),
      svgElement("text", { x: 106 + width, y: y + 14 }, String(counts[index])),
    ];
  });
  return chart(OUTCOMES.map(([, name], index) => `${name}: ${counts[index]}`).join(", "), rows);
}
