// Asks before an action, with a preview that keeps up with the cluster.

import { ApiError } from "./api.js";
import { byId, h, render } from "./dom.js";
import { Feed } from "./feed.js";
import { notice } from "./widgets.js";

/** @import { Content } from "./dom.js" */

/**
 * @typedef {object} Plan
 * @property {Content} preview
 * @property {() => Promise<unknown>} [run] Absent if the action cannot be taken now.
 *
 * @typedef {object} Action
 * @property {string} title
 * @property {string} verb
 * @property {{name: string, options: [value: string, text: string][]}} [choice]
 * @property {(chosen: string) => Promise<Plan>} plan
 * @property {() => void} done
 */

/** @type {Feed<Plan> | undefined} */
let feed;

/** @param {Action} action */
export function confirm({ title, verb, choice, plan, done }) {
  /** @type {[HTMLDialogElement, HTMLSelectElement, HTMLButtonElement]} */
  const [dialog, picker, go] = [byId("action"), byId("choice"), byId("confirm")];
  let running = false;

  const draw = () => {
    render("preview", feed?.error ? notice("bad", feed.error.message) : feed?.value?.preview ?? h("p.quiet", {}, "Working out the effect…"));
    render("confirm", running ? "Working…" : verb);
    go.disabled = running || !feed?.fresh?.run;
    // The dialog stays while the action runs, so that no failure goes unseen.
    picker.disabled = byId("dismiss").disabled = running;
    dialog.setAttribute("closedby", running ? "none" : "closerequest");
  };
  const replan = () => {
    feed?.stop();
    feed = new Feed(() => plan(picker.value), draw);
    draw();
  };
  go.onclick = async () => {
    feed?.stop(); // what was confirmed stays on show
    running = true;
    render("failure");
    draw();
    try {
      await feed?.value?.run?.();
      dialog.close();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      running = false;
      render("failure", error.message);
      replan();
    }
    done();
  };
  dialog.onclose = () => dialog.open || feed?.stop();

  render("action-title", title);
  render("failure");
  render("choice-name", choice?.name);
  byId("choice-label").hidden = !choice;
  picker.replaceChildren(...(choice?.options ?? []).map(([value, text]) => h("option", { value }, text)));
  picker.onchange = replan;
  replan();
  dialog.showModal();
}
