// Shows what may need an operator: the regions' alarms and the reconciler's verdicts.

import { get } from "./api.js";
import { bookingLink, explain } from "./booking.js";
import { byId, h, render } from "./dom.js";
import { Feed } from "./feed.js";
import { clock, list, words } from "./format.js";
import { notice, pill, quiet, stalePill, table } from "./widgets.js";

/** @import { Cluster } from "./cluster.js" */
/** @import { Conflict } from "./types.js" */

const NEWEST = 50;

/** @param {Cluster} cluster */
export function drawAlarms({ regions }) {
  const alarms = regions.flatMap(({ name, feed }) => (feed.value?.alarms ?? []).map(({ kind, subject, message }) =>
    notice("bad", h("strong", {}, kind), `${name}: ${message}`, quiet(subject), feed.stale && stalePill(feed.askedAt))));
  const unknown = regions.filter(({ feed }) => feed.stale || feed.value?.countsUnknown).map(({ name }) => name);
  const caveat = unknown.length ? `The alarms of ${list(unknown)} are not all known.` : !alarms.length && "No alarms.";
  render("alarms", alarms, caveat && h("p.empty", {}, caveat));
}

export function startConflicts() {
  /** @type {HTMLInputElement} */
  const openOnly = byId("open-only");
  /** @type {Feed<{conflicts: Conflict[], nextPageToken: string, unreachableRegions: string[]}>} */
  const feed = new Feed(() => get("admin/conflicts", { pageSize: NEWEST, needsOperatorOnly: openOnly.checked }), () => {
    const { value: page, stale, askedAt } = feed;
    render("conflicts",
      page && table(["Decided", "Rule", "Loser", "Outcome", "Why"], page.conflicts.map(row), "No conflicts."),
      page?.nextPageToken && h("p.empty", {}, `These are the newest ${NEWEST}; onecab conflicts lists more.`),
      page?.unreachableRegions.length ? h("p.empty", {}, `Verdicts of ${list(page.unreachableRegions)} may be missing.`) : null,
      stale && h("p.empty", {}, stalePill(askedAt)));
  });
  openOnly.onchange = () => feed.refresh();
}

/** @param {Conflict} conflict */
function row(conflict) {
  const { id, decideTime, rule, loser, outcome, needsOperator } = conflict;
  return {
    key: id,
    cells: [
      clock(decideTime),
      words(rule),
      bookingLink(loser.id),
      [words(outcome), needsOperator && pill("bad", "open")],
      h("span.prose", {}, explain(conflict)),
    ],
  };
}
