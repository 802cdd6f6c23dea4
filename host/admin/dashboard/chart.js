// Lines over the last two minutes.

import { el, set, svg } from "./dom.js";
import { HISTORY_MS } from "./history.js";
import { figure } from "./widgets.js";

/** @import {Sample} from "./history.js" */
/** @import {Tone} from "./widgets.js" */
/** @typedef {{field: keyof Sample, label: string, tone: Tone}} Series */

/** Samples further apart than this are not joined: the host was out of reach between them. */
const GAP_MS = 5000;

/**
 * The latest value of each series, which is also the legend.
 * @param {Sample[]} samples
 * @param {Series[]} series
 * @param {(value: number) => string} show
 */
export function latest(samples, series, show) {
  const figures = series.map(({ field, label, tone }) => {
    const value = samples.at(-1)?.[field] ?? null;
    return figure(value === null ? "–" : show(value), label, tone);
  });
  return el("div.figures", ...figures);
}

/**
 * @param {Sample[]} samples
 * @param {Series[]} series
 * @param {(value: number) => string} show
 */
export function chart(samples, series, show) {
  const top = ceiling(samples, series);
  const peak = `${series[0].label} over the last two minutes, on a scale up to ${show(top)}`;
  const plot = el(
    "div.chart",
    el("div.scale", ...[top, top / 2, 0].map((value) => el("span", show(value)))),
    lines(samples, series),
    el("div.times", el("span", "2 min ago"), el("span", "now")),
  );
  return set(plot, { role: "img", "aria-label": peak });
}

/**
 * Just the lines, stretched over whatever room they are given.
 * @param {Sample[]} samples
 * @param {Series[]} series
 */
export function lines(samples, series) {
  const [top, now] = [ceiling(samples, series), samples.at(-1)?.at ?? 0];
  const x = (/** @type {Sample} */ { at }) => (100 - (100 * (now - at)) / HISTORY_MS).toFixed(2);
  const shapes = series.toReversed().flatMap(({ field, tone }) => {
    const y = (/** @type {Sample} */ it) => (100 - (100 * (it[field] ?? 0)) / top).toFixed(1);
    const runs = unbroken(samples, field).map((run) => {
      const line = `M${run.map((it) => `${x(it)} ${y(it)}`).join("L")}h0`;
      return { line, area: `${line}V100H${x(run[0])}Z` };
    });
    return [
      svg("path", { class: `area ${tone}`, d: runs.map(({ area }) => area).join("") }),
      svg("path", { class: `line ${tone}`, d: runs.map(({ line }) => line).join("") }),
    ];
  });
  return svg(
    "svg",
    { class: "lines", viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("path", { class: "grid", d: "M0 0h100M0 50h100M0 100h100" }),
    ...shapes,
  );
}

/**
 * @param {Sample[]} samples
 * @param {keyof Sample} field
 */
function unbroken(samples, field) {
  /** @type {Sample[][]} */
  const runs = [];
  for (const [index, sample] of samples.entries()) {
    if (sample[field] === null) continue;
    const before = samples[index - 1];
    if (!before || before[field] === null || sample.at - before.at > GAP_MS) runs.push([]);
    runs[runs.length - 1].push(sample);
  }
  return runs;
}

/**
 * A round number at or above every value.
 * @param {Sample[]} samples
 * @param {Series[]} series
 */
function ceiling(samples, series) {
  const values = series.flatMap(({ field }) => samples.map((sample) => sample[field] ?? 0));
  const highest = Math.max(0, ...values) || 2;
  const unit = 10 ** Math.floor(Math.log10(highest));
  return unit * ([1, 2, 4, 6].find((step) => step * unit >= highest) ?? 10);
}
