// Shows who owns each city.

import { moveCity } from "./actions.js";
import { h, render } from "./dom.js";
import { age } from "./format.js";
import { regionName } from "./network.js";
import { isAdmin } from "./session.js";
import { button, pill, quiet, stalePill, table } from "./widgets.js";

/** @import { Claim, Cluster } from "./cluster.js" */

/** @param {Cluster} cluster */
export function drawCities(cluster) {
  const mayMove = isAdmin() && cluster.regions.length > 1;
  render("cities", table(["City", "Owner", "Epoch", "State", ""], cluster.cities().map((city) => {
    const owner = cluster.region(city.ownerRegion);
    const stale = owner?.feed.stale ?? true;
    const settled = stale ? stalePill(owner?.feed.askedAt ?? 0) : pill("good", "one owner");
    return {
      key: city.id,
      stale,
      cells: [
        [city.name, " ", quiet(city.id, city.test && " · test")],
        owner ? regionName(owner) : city.ownerRegion,
        city.epoch,
        city.rivals.length ? city.rivals.map(splitBrain) : settled,
        mayMove && button("Move", `Move ${city.name}`, () => moveCity(cluster, city)),
      ],
    };
  })));
}

/** A silent rival may be serving or may be dead; from here there is no telling. @param {Claim} claim */
function splitBrain({ region: { name, feed }, epoch }) {
  return h("div.rival", {}, feed.stale
    ? [pill("bad", "possible split brain"), " ", quiet(`${name} claimed it at epoch ${epoch}, ${age(feed.askedAt)} ago`)]
    : [pill("bad", "split brain"), " ", quiet(`${name} still serves it at epoch ${epoch}`)]);
}
