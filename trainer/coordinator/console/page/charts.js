// Rates by day, as SVG.

import { box, el } from "./dom.js";
import { chosen, DAY, number, percent, rate, some, total, verdicts } from "./figures.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [300, 130, 42, 292, 10, 108];

/** @type {[keyof Counts, string, Tone][]} */
const SERIES = [
  ["accepted", "Accepted", "good"],
  ["reviewed", "Reviewed", "doubt"],
  ["rejected", "Rejected", "plain"],
  ["forged", "Fraud reported", "bad"],
];

/** @type {(tag: string, attributes: Record<string, string | number>, ...children: (Node | string)[]) => SVGElement} */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * A tile for each rate. The last of `days` is that of `now`, and `beside` is drawn dashed.
 * @type {(days: Counts[], now: number, beside?: Counts[]) => HTMLElement}
 */
export function trends(days, now, beside = []) {
  const sum = total(days);
  const tiles = SERIES.map(([name, title, tone]) => {
    const said =
      name === "forged"
        ? `${some(sum.forged, "case")}, ${number(sum.forged_accepted)} accepted`
        : `${number(sum[name])} of ${number(verdicts(sum))}`;
    const figure = box("lead", el("b", {}, percent(rate(sum, name))), el("span", {}, said));
    const drawn = chart(title, name, days, beside, now);
    return box(`tile ${tone}`, el("h3", {}, title), figure, drawn);
  });
  return box("tiles", ...tiles);
}

/** @type {(title: string, name: keyof Counts, days: Counts[], beside: Counts[], now: number) => SVGElement} */
function chart(title, name, days, beside, now) {
  const [own, other] = [days, beside].map((series) => series.map((day) => rate(day, name)));
  const top = roundUp(Math.max(0.001, ...[...own, ...other].filter(Number.isFinite)));
  const x = (/** @type {number} */ at) => LEFT + ((RIGHT - LEFT) * at) / (days.length - 1);
  const y = (/** @type {number} */ value) => BOTTOM - ((BOTTOM - TOP) * value) / top;
  const date = (/** @type {number} */ at) =>
    new Date(1000 * (now - DAY * (days.length - 1 - at))).toLocaleDateString("en-GB", {
      day: "numeric",
      month: "short",
      timeZone: "UTC",
    });
  // A day with no verdicts is a gap, not a rate of zero.
  const line = (/** @type {number[]} */ values) =>
    values
      .map((v, at) => (Number.isNaN(v) ? "" : `${values[at - 1] >= 0 ? "L" : "M"}${x(at)},${y(v)}`))
      .join("");
  const levels = [0, top / 2, top].flatMap((level) => [
    shape("path", { class: "grid", d: `M${LEFT},${y(level)}H${RIGHT}` }),
    shape("text", { x: LEFT - 6, y: y(level) + 4, "text-anchor": "end" }, `${chosen(level)}%`),
  ]);
  const dots = own.flatMap((value, at) => {
    const said = `${date(at)}: ${percent(value)}, ${days[at][name]} of ${verdicts(days[at])}`;
    const place = { cx: x(at), cy: y(value), r: days.length > 31 ? 1 : 2 };
    return Number.isNaN(value) ? [] : shape("circle", place, shape("title", {}, said));
  });
  return shape(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${title}, by day` },
    ...levels,
    shape("text", { x: LEFT, y: HEIGHT - 4 }, date(0)),
    shape("text", { x: RIGHT, y: HEIGHT - 4, "text-anchor": "end" }, date(days.length - 1)),
    shape("path", { class: "beside", d: line(other) }),
    shape("path", { class: "line", d: line(own) }),
    ...dots,
  );
}

/** @param {number} value */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}
