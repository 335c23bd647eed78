// Puts values into words.

import { decimals } from "./currencies.js"; // written by the node, in currencies.go

/** @import { Money } from "./types.js" */

export const NONE = "–";

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 100) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

/** @param {number} since Milliseconds, by this browser's clock. */
export const age = (since) => duration(Math.max(1, Math.round((Date.now() - since) / 1000)));

/** Never rounds a rate to 0% or 100%, which would hide the few calls that matter. @param {number} share */
export function percent(share) {
  const tenths = Math.round(share * 1000);
  return `${(share % 1 ? Math.min(999, Math.max(1, tenths)) : tenths) / 10}%`;
}

/** @param {number} n */
export const count = (n) => n.toLocaleString("en");

const timeOfDay = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const dayOfYear = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });

/** Gives local time, with the day unless it is today. @param {string} time */
export function clock(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return (today ? "" : `${dayOfYear.format(date)} `) + timeOfDay.format(date);
}

/** Turns BOOKING_STATE_IN_TRIP into "in trip". @param {string} value Of an enum with a two-word name. */
export const words = (value) => value.split("_").slice(2).join(" ").toLowerCase();

/** @param {string[]} items */
export const list = (items) => new Intl.ListFormat("en-GB").format(items);

/** The API counts in the minor units of ISO 4217, which are not always Intl's. @param {Money} money */
export function money({ currencyCode, amountMinor }) {
  const digits = decimals(currencyCode);
  const options = { style: "currency", currency: currencyCode, minimumFractionDigits: digits, maximumFractionDigits: digits };
  return new Intl.NumberFormat("en", options).format(Number(amountMinor) / 10 ** digits);
}
