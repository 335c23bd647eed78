// Draws one city's drivers and rides on its outline.

import { get } from "./api.js";
import { bookingLink, showBooking } from "./booking.js";
import { byId, h, render, svg } from "./dom.js";
import { Feed } from "./feed.js";
import { NONE, clock, count } from "./format.js";
import { outlineOf } from "./outline.js";
import { quiet, stalePill, statePill, table } from "./widgets.js";

/** @import { Outline } from "./outline.js" */
/** @import { Booking, City, CityMap, Driver } from "./types.js" */

/** @param {City[]} cities @param {string} home The region whose city comes first. */
export function startMap(cities, home) {
  /** @type {HTMLSelectElement} */
  const picker = byId("map-city");
  render("map-city", cities.map((city) => h("option", { value: city.id }, city.name)));
  picker.selectedIndex = Math.max(0, cities.findIndex((city) => city.ownerRegion === home));
  let feed = watch(picker.value);
  picker.onchange = () => {
    feed.stop();
    feed = watch(picker.value);
  };
}

/** @param {string} city */
function watch(city) {
  /** @type {Outline | undefined} */
  let outline;
  /** Only the owner knows of drivers, so its last word outlives a partition. */
  let sighted = { time: 0, drivers: /** @type {Driver[] | undefined} */ (undefined) };
  for (const id of ["outline", "traffic", "map-note", "legend", "rides"]) render(id);

  const feed = new Feed(async () => {
    /** @type {CityMap} */
    const map = await get(`admin/cities/${city}/map`, { withoutOutline: outline !== undefined });
    outline ??= outlineOf(map.outlineGeojson);
    if (!map.stale) sighted = { time: Date.now(), drivers: map.drivers };
    return map;
  }, () => {
    const stale = feed.stale || feed.value?.stale;
    const reason = feed.stale ? feed.error?.message : "The owner is out of reach. Rides are from this region's copy.";
    render("map-note", stale && [stalePill(sighted.time), quiet(reason)]);
    byId("city").classList.toggle("stale", Boolean(stale));
    if (outline && feed.value) draw(outline, sighted.drivers, feed.value.bookings);
  });
  return feed;
}

/** @param {Outline} outline @param {Driver[] | undefined} drivers @param {Booking[]} rides */
function draw({ viewBox, path, project }, drivers, rides) {
  // The outline has a layer of its own, which the traffic does not repaint.
  if (!byId("outline").hasChildNodes()) {
    for (const id of ["outline", "traffic"]) byId(id).setAttribute("viewBox", viewBox);
    render("outline", svg("path", { d: path }));
  }
  const [free, busy] = [false, true].map((wanted) => drivers?.filter((driver) => driver.busy === wanted));
  /** A thousand dots are one path, not a thousand elements. @param {Driver[]} some */
  const dots = (some = []) => some.map((driver) => `M${project(driver.location)}h0`).join("");
  render("traffic",
    svg("path.routes", { d: rides.map((ride) => `M${project(ride.pickup)} ${project(ride.dropoff)}`).join("") }),
    svg("path.free", { d: dots(free) }),
    svg("path.busy", { d: dots(busy) }),
    rides.map((ride) => {
      const [cx, cy] = project(ride.pickup);
      return svg("circle", { "data-key": ride.id, cx, cy, r: 12, onclick: () => showBooking(ride.id) }, svg("title", {}, ride.riderId));
    }));
  render("legend",
    h("span.keyed.free", {}, `Free drivers ${free ? count(free.length) : NONE}`),
    h("span.keyed.busy", {}, `Busy drivers ${busy ? count(busy.length) : NONE}`),
    h("span.keyed.pickup", {}, `Rides ${count(rides.length)}`));
  render("rides", table(["Booking", "Rider", "State", "Booked"], rides.map((ride) => ({
    key: ride.id,
    cells: [bookingLink(ride.id), h("span.clip", { title: ride.riderId }, ride.riderId), statePill(ride.state), clock(ride.createTime)],
  })), "No active rides."));
}
