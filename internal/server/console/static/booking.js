// Shows one booking and its timeline.

import { get } from "./api.js";
import { byId, h, render } from "./dom.js";
import { Feed } from "./feed.js";
import { clock, money, words } from "./format.js";
import { facts, notice, quiet, stalePill, statePill } from "./widgets.js";

/** @import { Booking, Change, Conflict, History } from "./types.js" */

/** @type {Feed<History> | undefined} */
let shown;

/** @param {string} id */
export const bookingLink = (id) => h("button.link.clip", { title: id, onclick: () => showBooking(id) }, id);

/** Tells why the winner won, with a link wherever a booking is named. @param {Conflict} conflict */
export const explain = ({ explanation, winner, loser }) =>
  explanation.split(new RegExp(`(${winner.id}|${loser.id})`)).map((part, i) => (i % 2 ? bookingLink(part) : part));

/** @param {string} id */
export function showBooking(id) {
  /** @type {HTMLDialogElement} */
  const dialog = byId("booking");
  shown?.stop();
  /** @type {Feed<History>} */
  const feed = (shown = new Feed(() => get(`bookings/${encodeURIComponent(id)}/history`), () => draw(feed)));
  render("booking-title", id);
  render("timeline");
  dialog.onclose = () => dialog.open || feed.stop();
  dialog.showModal();
}

/** @param {Feed<History>} feed */
function draw({ value: history, error, stale, askedAt }) {
  if (!history) return render("timeline", error && notice("bad", error.message));
  render("timeline",
    stale && h("p", {}, stalePill(askedAt), quiet(error?.message)),
    history.stale && notice("warn", "The owner is out of reach. This is this region's copy, which may be stale."),
    summary(history.booking),
    history.incomplete && notice("plain", "Some changes are older than the logs' retention."),
    h("ol", {}, history.changes.map(step)));
}

/** @param {Booking} booking */
function summary({ state, cancelReason, riderId, driverId, cityId, finalFare, estimatedFare, payment, supersededBy }) {
  return facts({
    State: [statePill(state), words(state) === "cancelled" && quiet(words(cancelReason))],
    Rider: riderId,
    Driver: driverId,
    City: cityId,
    Fare: finalFare ? money(finalFare) : estimatedFare && `${money(estimatedFare)}, estimated`,
    Payment: payment && words(payment.state).replace("none", "paid elsewhere"),
    "Lost to": supersededBy && bookingLink(supersededBy),
  });
}

/** @param {Change} change */
function step({ time, description, state, actor, region, epoch, verdict }) {
  return h("li", {},
    h("time", { datetime: time, title: time }, clock(time)),
    h("div", {},
      h("p", {}, description),
      h("p.quiet", {}, [actor, region, `epoch ${epoch}`].filter(Boolean).join(" · ")),
      verdict && notice("info", h("strong", {}, `Verdict under the ${words(verdict.rule)} rule. `), explain(verdict))),
    statePill(state));
}
