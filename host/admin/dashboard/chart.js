import { el, svg } from "./dom.js";
import { WINDOW_MS } from "./history.js";

/** @import {Sample} from "./history.js" */
/** @typedef {{field: keyof Sample, label: string, colour: string}} Series */

const [LEFT, RIGHT, TOP, BOTTOM] = [46, 300, 6, 96];
/** Samples further apart than this are not joined: the host was out of reach between them. */
const GAP_MS = 4000;

/**
 * @param {string} title
 * @param {Sample[]} samples
 * @param {Series[]} series
 * @param {(value: number) => string} show
 */
export function chart(title, samples, series, show) {
  const latest = samples.at(-1);
  const highest = Math.max(0, ...series.flatMap(({ field }) => samples.map((s) => s[field] ?? 0)));
  const top = roundUp(highest || 1);
  const y = (/** @type {number} */ value) => BOTTOM - ((BOTTOM - TOP) * value) / top;
  const x = (/** @type {number} */ at) =>
    RIGHT - ((RIGHT - LEFT) * ((latest?.at ?? at) - at)) / WINDOW_MS;
  const lines = series.map(({ field, colour }) => {
    const steps = samples.map((sample, index) => {
      const [value, before] = [sample[field], samples[index - 1]];
      if (value === null) return "";
      const joined = before && before[field] !== null && sample.at - before.at < GAP_MS;
      return `${joined ? "L" : "M"}${x(sample.at).toFixed(1)} ${y(value).toFixed(1)}h0`;
    });
    return svg("path", { class: colour, d: steps.join("") });
  });
  const grid = [0, top / 2, top].flatMap((value) => [
    svg("line", { x1: LEFT, x2: RIGHT, y1: y(value), y2: y(value) }),
    svg("text", { x: LEFT - 6, y: y(value) + 3, "text-anchor": "end" }, show(value)),
  ]);
  const figures = series.map(({ field, label, colour }) => {
    const value = latest?.[field] ?? null;
    return el(
      "div",
      el("div.figure", value === null ? "–" : show(value)),
      el(`div.${colour}`, label),
    );
  });
  return el(
    "section.card",
    el("h2", title),
    el("div.row.figures", ...figures),
    svg(
      "svg",
      {
        class: "chart",
        viewBox: `0 0 ${RIGHT} ${BOTTOM + 16}`,
        role: "img",
        "aria-label": `${title} over the last two minutes`,
      },
      ...grid,
      svg("text", { x: LEFT, y: BOTTOM + 14 }, "2 min ago"),
      svg("text", { x: RIGHT, y: BOTTOM + 14, "text-anchor": "end" }, "now"),
      ...lines.reverse(),
    ),
  );
}

/** @param {number} value */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 4, 6].find((step) => step * unit >= value) ?? 10);
}
