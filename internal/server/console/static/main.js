// Signs the viewer in, and starts the views.

import { ApiError, get } from "./api.js";
import { showBooking } from "./booking.js";
import { drawCities } from "./cities.js";
import { Cluster } from "./cluster.js";
import { drawAlarms, startConflicts } from "./conflicts.js";
import { byId, render } from "./dom.js";
import { drawIndicators } from "./indicators.js";
import { startMap } from "./map.js";
import { drawNetwork } from "./network.js";
import { forgetToken, isAdmin, keepToken, takeTokenFromLink, token, viewer } from "./session.js";

/** @import { Status } from "./types.js" */

async function signIn() {
  if (!token()) return askForToken("");
  if (!viewer()) return askForToken("That is not a onecab token.");
  try {
    start(await get("admin/status"));
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (error.status === 401) return askForToken("The token has expired, or is another cluster's.");
    if (error.status === 403) return askForToken(`A ${viewer()?.role} token cannot open the console. Use a support token to read, or an admin token to act.`);
    showSignIn(`The console could not start: ${error.message}. Reload to try again.`);
  }
}

/** @param {string} reason */
function askForToken(reason) {
  forgetToken();
  showSignIn(reason);
}

/** @param {string} reason */
function showSignIn(reason) {
  render("refusal", reason);
  byId("sign-in").hidden = false;
  byId("token").focus();
}

/** @param {Status} status */
function start(status) {
  byId("sign-in").hidden = true;
  byId("console").hidden = false;
  document.title = `${status.region} · onecab`;
  render("viewer", `${viewer()?.sub} · ${isAdmin() ? "admin" : "read only"}`);
  const cluster = new Cluster(status, () => {
    // Signing in again says why. A peer's refusal must not, or the page would reload for ever.
    if (cluster.home.feed.error?.status === 401) return location.reload();
    for (const draw of [drawIndicators, drawNetwork, drawCities, drawAlarms]) draw(cluster);
  });
  startMap(status.cities, status.region);
  startConflicts();
}

/** @param {string} form @param {string} field @param {(text: string) => void} handle */
function onSubmit(form, field, handle) {
  byId(form).onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    handle(byId(field).value.trim());
    byId(form).reset();
  };
}

onSubmit("sign-in", "token", (text) => {
  keepToken(text);
  signIn();
});
onSubmit("find", "booking-id", showBooking);
byId("sign-out").onclick = () => {
  forgetToken();
  location.reload();
};
// A link pasted into an open console changes only the fragment.
onhashchange = () => takeTokenFromLink() && location.reload();

takeTokenFromLink();
signIn();
