// Charts the service level indicators, a line for each region, since the page opened.

import { h, render, svg } from "./dom.js";
import { NONE, age, count, duration, percent } from "./format.js";

/** @import { Cluster, Region } from "./cluster.js" */
/** @import { Status } from "./types.js" */

/**
 * @typedef {object} Indicator
 * @property {string} name
 * @property {(status: Status) => number | undefined} read
 * @property {(value: number) => string} format
 * @property {(...values: number[]) => number} [combine] Makes the headline; the highest by default.
 * @property {(value: number) => boolean} [alarming]
 * @property {number} ceiling The least top of the chart, so that noise stays flat.
 */

/** @type {Indicator[]} */
const INDICATORS = [
  { name: "Duplicate trips", read: counted("duplicateActiveTrips"), format: count, ceiling: 2, alarming: (n) => n > 0 },
  { name: "Owner success", read: (s) => s.ownerSuccessRate, format: percent, ceiling: 1, combine: Math.min, alarming: (r) => r < 0.99 },
  { name: "Secondary rejects", read: (s) => s.secondaryRejectRate, format: percent, ceiling: 0.1 },
  { name: "Replication lag", read: longestLag, format: duration, ceiling: 2, alarming: (s) => s > 5 },
  { name: "Time to match", read: (s) => s.matchSeconds, format: duration, ceiling: 0.5 },
  { name: "Unsettled payments", read: counted("unsettledPayments"), format: count, ceiling: 5, combine: sum },
  { name: "Open conflicts", read: counted("openConflicts"), format: count, ceiling: 2, alarming: (n) => n > 0 },
];

const LEAST_SPAN_MS = 60_000;
/** Samples further apart are not joined, as nothing is known of the time between. */
const GAP_MS = 7000;

/** @param {"duplicateActiveTrips" | "unsettledPayments" | "openConflicts"} field */
function counted(field) {
  return (/** @type {Status} */ status) => (status.countsUnknown ? undefined : status[field]);
}

/** @param {number[]} values */
function sum(...values) {
  return values.reduce((a, b) => a + b);
}

/** @param {Status} status */
function longestLag({ links }) {
  return links.length ? Math.max(...links.map((link) => link.lagSeconds)) : undefined;
}

/** @param {Cluster} cluster */
export function drawIndicators({ regions }) {
  const start = Math.min(Date.now() - LEAST_SPAN_MS, ...regions.map((region) => region.samples[0]?.time ?? Infinity));
  render("indicators", INDICATORS.map((indicator) => tile(indicator, regions, start)));
}

/** @param {Indicator} indicator @param {Region[]} regions @param {number} start */
function tile(indicator, regions, start) {
  const { name, read, format, combine = Math.max, alarming } = indicator;
  const values = regions.map(({ feed }) => feed.value && read(feed.value));
  const known = values.filter((value) => value !== undefined);
  const headline = known.length ? combine(...known) : undefined;
  const stale = regions.filter(({ feed }) => feed.stale || feed.value?.countsUnknown).length;
  /** @param {number | undefined} value */
  const text = (value) => (value === undefined ? NONE : format(value));
  return h("article.panel", { "data-key": name },
    h("h2", {}, name),
    h("p.headline", {},
      h("strong", { class: headline !== undefined && alarming?.(headline) && "bad" }, text(headline)),
      stale > 0 ? h("small.warn", {}, stale < regions.length ? "partly stale" : "stale") : h("small.plain", {}, combine === sum ? "in all" : "at worst")),
    chart(indicator, regions, start),
    h("p.values", {}, regions.map(({ name, colour, feed }, i) =>
      h(`span.keyed.${colour}`, { title: name, class: feed.stale && "stale" }, text(values[i])))));
}

/** @param {Indicator} indicator @param {Region[]} regions @param {number} start */
function chart({ read, format, ceiling }, regions, start) {
  const series = regions.map(({ samples }) => samples.flatMap(({ time, status }) => {
    const value = read(status);
    return value === undefined ? [] : [{ time, value }];
  }));
  const top = Math.max(ceiling, ...series.flat().map(({ value }) => value));
  const span = Date.now() - start;
  /** @param {{time: number, value: number}} sample */
  const at = ({ time, value }) => `${((100 * (time - start)) / span).toFixed(1)} ${(100 - (100 * value) / top).toFixed(1)}`;
  const lines = regions.map(({ colour, feed }, i) => {
    const points = series[i];
    const last = points.at(-1);
    const d = points.map((point, j) => (j && point.time - points[j - 1].time < GAP_MS ? `L${at(point)}` : `M${at(point)}h0`)).join("");
    return svg(`g.${colour}`, {}, svg("path", { d }), feed.stale && last && svg("path.stale", { d: `M${at(last)}H100` }));
  });
  return h("figure", {},
    h("figcaption", {}, h("span", {}, `last ${age(start)}`), h("span", {}, `0 to ${format(top)}`)),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, lines));
}
