// Puts one picture of the cluster together from what each region says of itself.

import { get } from "./api.js";
import { Feed } from "./feed.js";

/** @import { City, Link, Status } from "./types.js" */

const HISTORY_MS = 15 * 60_000;
const COLOURS = 6;

export class Region {
  /** @type {{time: number, status: Status}[]} */ samples = [];

  /** @param {string} name @param {number} index @param {() => void} changed */
  constructor(name, index, changed) {
    this.name = name;
    this.colour = `colour-${index % COLOURS}`;
    this.feed = new Feed(() => this.#sample(), changed);
  }

  /** @returns {Promise<Status>} */
  async #sample() {
    const status = await get("admin/status", { region: this.name });
    const time = Date.now();
    this.samples = [...this.samples.filter((s) => s.time > time - HISTORY_MS), { time, status }];
    return status;
  }
}

/**
 * @typedef {Link & {region: Region}} End How one region sees a link.
 * @typedef {{a: Region, b: Region, ends: End[], cuts: End[], stale: boolean}} Pair
 * @typedef {{region: Region, epoch: number}} Claim A region's word that it owns a city.
 * @typedef {City & {rivals: Claim[]}} OwnedCity
 */

export class Cluster {
  /** @type {Map<string, number>} When each tenure was first heard of. */
  #learnt = new Map();

  /** @param {Status} first Of the console's own region. @param {() => void} changed */
  constructor(first, changed) {
    const names = [first.region, ...first.links.map((link) => link.peer)].sort();
    this.regions = names.map((name, i) => new Region(name, i, changed));
    this.home = this.regions[names.indexOf(first.region)];
  }

  /** @param {string} name */
  region(name) {
    return this.regions.find((region) => region.name === name);
  }

  refresh() {
    for (const region of this.regions) region.feed.refresh();
  }

  /** Every link, by the word of its ends that answer, or else by their last. @returns {Pair[]} */
  links() {
    /** @param {Region} region @param {Region} peer */
    const endAt = (region, peer) =>
      (region.feed.value?.links ?? []).filter((link) => link.peer === peer.name).map((link) => ({ ...link, region }));
    return this.regions.flatMap((a, i) => this.regions.slice(i + 1).map((b) => {
      const known = [...endAt(a, b), ...endAt(b, a)];
      const fresh = known.filter((end) => !end.region.feed.stale);
      const ends = fresh.length ? fresh : known;
      return { a, b, ends, cuts: ends.filter((end) => end.cutEndTime), stale: fresh.length === 0 };
    }));
  }

  /** Every city under the highest epoch heard of, with the others that claim it. @returns {OwnedCity[]} */
  cities() {
    const views = this.regions.flatMap((region) => (region.feed.value?.cities ?? []).map((city) => ({ region, city })));
    const latest = new Map(views.sort((x, y) => x.city.epoch - y.city.epoch).map(({ city }) => [city.id, city]));
    return [...latest.values()].sort((x, y) => x.id.localeCompare(y.id)).map((owned) => {
      const tenure = `${owned.id} ${owned.epoch}`;
      const learnt = this.#learnt.get(tenure) ?? Date.now();
      this.#learnt.set(tenure, learnt);
      const rivals = views
        .filter(({ region, city }) => city.id === owned.id && city.ownerRegion === region.name && region.name !== owned.ownerRegion)
        // An answer from just before a handover is no rival claim: the next one settles it.
        .filter(({ region }) => region.feed.stale || region.feed.askedAt > learnt)
        .map(({ region, city }) => ({ region, epoch: city.epoch }));
      return { ...owned, rivals };
    });
  }
}
