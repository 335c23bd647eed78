// The small parts that views share.

import { h } from "./dom.js";
import { age, words } from "./format.js";

/** @import { Content } from "./dom.js" */
/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */

/** @param {Tone} tone @param {string} text */
export const pill = (tone, text) => h(`span.pill.${tone}`, {}, text);

/** @param {Tone} tone @param {Content[]} content */
export const notice = (tone, ...content) => h(`p.notice.${tone}`, {}, ...content);

/** @param {Content[]} content */
export const quiet = (...content) => h("span.quiet", {}, ...content);

/** @param {number} since When the last answer came, or 0. */
export const stalePill = (since) => pill("warn", since ? `stale ${age(since)}` : "no answer");

/** @type {Record<string, Tone>} */
const STATE_TONES = { matching: "warn", assigned: "info", arrived: "info", "in trip": "good", "under review": "bad" };

/** @param {string} state Of a booking. */
export const statePill = (state) => pill(STATE_TONES[words(state)] ?? "plain", words(state));

/** @param {string} text @param {string} label For those who cannot see its row. @param {() => void} onclick */
export const button = (text, label, onclick) => h("button", { "aria-label": label, onclick }, text);

/** @param {string[]} headings @param {{key: string, stale?: boolean, cells: Content[]}[]} rows @param {string} ifEmpty */
export function table(headings, rows, ifEmpty = "") {
  if (rows.length === 0) return h("p.empty", {}, ifEmpty);
  return h("table", {},
    h("thead", {}, h("tr", {}, headings.map((text) => h("th", {}, text)))),
    h("tbody", {}, rows.map(({ key, stale, cells }) =>
      h(stale ? "tr.stale" : "tr", { "data-key": key }, cells.map((cell) => h("td", {}, cell))))));
}

/** Lists the facts that have a value. @param {Record<string, Content>} named */
export const facts = (named) =>
  h("dl", {}, Object.entries(named).flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : [])));
