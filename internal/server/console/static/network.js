// Shows the regions and the links between them.

import { cutLink, restoreLink } from "./actions.js";
import { h, render, svg } from "./dom.js";
import { NONE, clock, count, duration, list } from "./format.js";
import { isAdmin } from "./session.js";
import { button, pill, quiet, stalePill, table } from "./widgets.js";

/** @import { Cluster, Pair, Region } from "./cluster.js" */
/** @import { Tone } from "./widgets.js" */

/** @type {Record<string, string>} */
const FAULTS = { LINK_FAULT_DROP_OUTBOUND: "cut one way", LINK_FAULT_DROP_INBOUND: "cut one way", LINK_FAULT_DELAY: "delayed" };

/** @param {Region} region */
export const regionName = (region) => h(`span.keyed.${region.colour}`, {}, region.name);

/** @param {Cluster} cluster */
export function drawNetwork(cluster) {
  const links = cluster.links();
  drawVantage(cluster);
  drawDiagram(cluster, links);
  render("regions", table(["Region", "State", "Active rides", "Unjudged", "Version"], cluster.regions.map(regionRow)));
  render("links", table(["Link", "State", "Lag", ""], links.map((link) => linkRow(cluster, link)), "A single region has no links."));
}

/** @param {Cluster} cluster */
function drawVantage({ home, regions }) {
  const silent = regions.filter((region) => region.feed.stale).map((region) => region.name);
  const warning = home.feed.stale
    ? pill("bad", `Showing last known values: ${home.feed.error?.message ?? "the console's node is slow to answer"}`)
    : silent.length > 0 && pill("warn", `No answer from ${list(silent)}: showing last known values`);
  render("vantage", quiet("Seen from"), regionName(home), h("span", { role: "status" }, warning));
}

/** @param {Region} region */
function regionRow(region) {
  const { value: status, stale, askedAt } = region.feed;
  const answering = status?.alarms.length || status?.countsUnknown ? pill("bad", "needs a look") : pill("good", "live");
  const state = stale ? stalePill(askedAt) : status ? answering : pill("plain", "asking");
  const counts = status && !status.countsUnknown ? [count(status.activeBookings), count(status.unjudgedBookings)] : [NONE, NONE];
  const figures = [...counts, status?.version ?? NONE];
  return { key: region.name, stale, cells: [regionName(region), state, ...figures] };
}

/** @param {Pair} link @returns {[Tone, string]} */
function stateOf({ ends, cuts, stale }) {
  if (ends.length === 0) return ["plain", "unknown"];
  const found = ends.every((end) => end.reachable) ? "up" : "down";
  const state = cuts.length ? FAULTS[cuts[0].fault] ?? "cut" : found;
  return stale ? ["plain", `was ${state}`] : [state === "up" ? "good" : "bad", state];
}

/** @param {Cluster} cluster @param {Pair} link */
function linkRow(cluster, link) {
  const { a, b, ends, cuts, stale } = link;
  const name = `${a.name} and ${b.name}`;
  const until = cuts.map((cut) => cut.cutEndTime).sort().at(-1);
  const action = until
    ? button("Restore", `Restore ${name}`, () => restoreLink(cluster, a, b))
    : button("Cut", `Cut ${name}`, () => cutLink(cluster, a, b));
  return {
    key: name,
    stale,
    cells: [
      `${a.name} ↔ ${b.name}`,
      [pill(...stateOf(link)), stale ? stalePill(Math.max(a.feed.askedAt, b.feed.askedAt)) : until && quiet(`until ${clock(until)}`)],
      ends.length ? duration(Math.max(...ends.map((end) => end.lagSeconds))) : NONE,
      isAdmin() && action,
    ],
  };
}

/** Draws the regions on a ring, the first at the top. @param {Cluster} cluster @param {Pair[]} links */
function drawDiagram({ regions }, links) {
  /** @param {Region} region */
  const place = (region) => {
    const angle = (2 * Math.PI * regions.indexOf(region)) / regions.length;
    const radius = regions.length > 1 ? 78 : 0;
    return { x: 120 + radius * Math.sin(angle), y: 116 - radius * Math.cos(angle) };
  };
  const lines = links.map((link) => {
    const [from, to] = [place(link.a), place(link.b)];
    return svg(`line.${stateOf(link)[0]}`, { x1: from.x, y1: from.y, x2: to.x, y2: to.y });
  });
  const nodes = regions.map((region) => {
    const { x, y } = place(region);
    return svg(`g.${region.colour}`, { class: region.feed.stale && "stale", transform: `translate(${x} ${y})` },
      svg("circle.halo", { r: 15 }), svg("circle", { r: 7 }), svg("text", { y: y < 110 ? -23 : 32 }, region.name));
  });
  render("diagram", lines, nodes);
}
