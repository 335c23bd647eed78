// What an admin can do, and what each preview says.

import { post } from "./api.js";
import { confirm } from "./confirm.js";
import { h } from "./dom.js";
import { clock, count, list } from "./format.js";
import { facts, notice } from "./widgets.js";

/** @import { Cluster, Region } from "./cluster.js" */
/** @import { City, Risk } from "./types.js" */

/** @param {Cluster} cluster @param {Region} a @param {Region} b */
export function cutLink(cluster, a, b) {
  confirm({
    title: `Cut the link between ${a.name} and ${b.name}`,
    verb: "Cut the link",
    choice: { name: "For", options: [["60s", "1 minute"], ["300s", "5 minutes"], ["900s", "15 minutes"], ["3600s", "1 hour"]] },
    done: () => cluster.refresh(),
    async plan(duration) {
      // Stored at the far end, the cut would put its own undoing out of reach.
      const [near, far] = b === cluster.home || (a !== cluster.home && a.feed.stale) ? [b, a] : [a, b];
      if (near.feed.stale) return { preview: notice("bad", "Neither region can be reached from here.") };
      const affected = cluster.cities().filter((city) => city.ownerRegion === a.name || city.ownerRegion === b.name);
      const real = affected.filter((city) => !city.test).map((city) => city.name);
      /** @param {Region} owner */
      const citiesOf = (owner) => list(affected.filter((city) => city.ownerRegion === owner.name).map((city) => city.name)) || "no city";
      return {
        preview: [
          h("p", {}, "All traffic between the two is dropped until the cut ends by itself. Each goes on serving its own cities."),
          facts({
            [`${a.name} turns away`]: `calls for ${citiesOf(b)}`,
            [`${b.name} turns away`]: `calls for ${citiesOf(a)}`,
            "The cut is stored in": near.name,
            "This console loses sight of": near === cluster.home && far.name,
          }),
          real.length ? notice("bad", `This affects real riders in ${list(real)}.`) : notice("plain", "Only test cities are affected."),
        ],
        run: () => post(`admin/links/${far.name}:cut`, { region: near.name, duration }),
      };
    },
  });
}

/** @param {Cluster} cluster @param {Region} a @param {Region} b */
export function restoreLink(cluster, a, b) {
  confirm({
    title: `Restore the link between ${a.name} and ${b.name}`,
    verb: "Restore the link",
    done: () => cluster.refresh(),
    async plan() {
      const link = cluster.links().find((pair) => pair.a === a && pair.b === b);
      if (!link || link.stale) return { preview: notice("bad", "Neither region can be reached from here.") };
      if (link.cuts.length === 0) return { preview: notice("plain", "The cut has ended.") };
      const silent = [a, b].find((region) => region.feed.stale);
      return {
        preview: [
          h("p", {}, "The two regions catch up with each other, and judge any conflicts."),
          facts(Object.fromEntries(link.cuts.map((cut) => [`The cut in ${cut.region.name}`, `ends now, not at ${clock(cut.cutEndTime ?? "")}`]))),
          silent && notice("plain", `${silent.name} is out of reach. If it stores a cut too, as after onecab link cut, the link stays down until that ends, or until:`,
            h("code", {}, `onecab link restore ${a.name} ${b.name}`)),
        ],
        run: () => Promise.all(link.cuts.map((cut) => post(`admin/links/${cut.peer}:restore`, { region: cut.region.name }))),
      };
    },
  });
}

/** @param {Cluster} cluster @param {City} city */
export function moveCity(cluster, city) {
  const targets = cluster.regions.filter((region) => region.name !== city.ownerRegion);
  confirm({
    title: `Move ${city.name}`,
    verb: "Move the city",
    choice: { name: "To", options: targets.map(({ name }) => [name, name]) },
    done: () => cluster.refresh(),
    async plan(toRegion) {
      /** @type {{before: City, risk: Risk}} */
      const { before, risk } = await post(`admin/cities/${city.id}:failover`, { toRegion, dryRun: true });
      const owner = before.ownerRegion;
      if (owner === toRegion) return { preview: notice("plain", `${toRegion} owns ${city.name} already.`) };
      const figures = facts({
        "Owner now": `${owner}, at epoch ${before.epoch}`,
        "Rides with a driver": count(risk.activeTrips),
        "Still matching": count(risk.matchingBookings),
      });
      if (!risk.ownerReachable) {
        const missing = risk.missingSinceTime ? `what it wrote since ${clock(risk.missingSinceTime)}` : "all that it wrote";
        const advice = `${toRegion} cannot reach ${owner}, so there can be no handover. If ${owner} is lost, a failover takes the city, perhaps without ${missing}:`;
        return { preview: [figures, notice("warn", advice, h("code", {}, `onecab city failover ${city.id} --to ${toRegion}`))] };
      }
      return {
        preview: [
          h("p", {}, `${owner} hands the city over, with every ride. Calls wait for 5 s at most, and nothing is lost.`),
          figures,
          !city.test && notice("warn", `${city.name} has real riders.`),
        ],
        run: () => post(`admin/cities/${city.id}:move`, { toRegion }),
      };
    },
  });
}
