// Starting, resubmitting, cancelling and dismissing one run. Whatever starts or ends a run asks first.

import { change, get } from "../api.js";
import { announce, ask } from "../dialogs.js";
import { h } from "../dom.js";
import { clockTime } from "../format.js";
import { button } from "../parts.js";
import { jobPath, runPath } from "../routes.js";
import { asResubmitted, howMany, isTakenCareOf, isUnfinished, runLink } from "../views/outcomes.js";
import { backfill } from "./backfills.js";
import { atOnce, thenRefresh } from "./command.js";

export const warning = (...text) => h("p", { class: "problem" }, text);

export function runButton(jobId, run) {
  const [symbol, label, onclick] = isUnfinished(run)
    ? ["Cancelled", "Cancel", () => askToCancel(jobId, run)]
    : ["again", "Resubmit", () => askToResubmit(jobId, run.id).catch((error) => announce(error.message))];
  const name = `${label} the run of ${clockTime(run.scheduledTime)}`;
  return button(symbol, label, onclick, { "data-key": label, "aria-label": name });
}

export const dismiss = (jobId, run) => change("POST", `${runPath(jobId, run.id)}/dismiss`);

export function dismissButton(jobId, run) {
  const work = () => dismiss(jobId, run).then(() => "The run was dismissed.");
  return button("Succeeded", "Dismiss", atOnce("The run", work), { "data-key": "Dismiss" });
}

export const cancel = (jobId, run) => change("POST", `${runPath(jobId, run.id)}/cancel`);

/** Resolves to the resubmission. Unless it `isNew`, it is an earlier one and nothing was started. */
export function resubmit(jobId, run) {
  const path = runPath(jobId, run.id);
  // Sending it again would start yet another run if this one had failed by then.
  async function check() {
    const { lastResubmission: last } = await get(path);
    return last && last.id !== run.lastResubmission?.id && { ...last, isNew: true };
  }
  return change("POST", `${path}/resubmit`, { check, intent: run });
}

function tellOf(jobId, run) {
  const news = isUnfinished(run)
    ? "The run was accepted."
    : run.status === "Skipped"
      ? `Nothing will run. ${run.error ?? ""}`
      : `The run has ended: it is ${run.status}.`;
  announce(news, " ", runLink(jobId, run.id, "Open it"));
}

function tellOfEarlier(jobId, run) {
  const state = isUnfinished(run) ? "is under way" : `has ${run.status.toLowerCase()}`;
  announce(`Nothing will run. An earlier resubmission ${state}. `, runLink(jobId, run.id, "Open it"));
}

/** How an extra run differs from those that the trigger starts. */
function caveat(job) {
  const { type, conditions } = job.trigger;
  if (type === "Http")
    return warning("An extra run does not poll. Its actions get the body below in place of a reply.");
  if (type === "Request") return conditions && h("p", {}, "It is Skipped unless the trigger's conditions are true.");
  if (type !== "SlidingWindow") return null;
  function choose(click) {
    click.target.closest("dialog").close();
    backfill(job);
  }
  return [
    warning("An extra run has no window. If an action reads the window, the run fails and the job is marked Failing."),
    h("p", {}, button("clock", "Choose a window…", choose)),
  ];
}

export function runNow(job) {
  const body = h("textarea", { rows: 5, spellcheck: "false", autocapitalize: "off" });
  // One dialog makes one run, however often its request is sent.
  const headers = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
  ask({
    title: `Run ${job.id} now?`,
    body: [
      h("p", {}, "This is an extra run. The schedule stays as it is."),
      caveat(job),
      h("label", { class: "field" }, "Body for triggerBody(), as JSON (optional)", body),
    ],
    yes: job.trigger.type === "SlidingWindow" ? "Run with no window" : "Run",
    async act() {
      const request = { headers, body: body.value.trim() ? body.value : undefined };
      tellOf(job.id, await thenRefresh(change("POST", `${jobPath(job.id)}/run`, request)));
    },
  });
}

async function askToResubmit(jobId, runId) {
  // What the view shows may be old, and a list does not say what a backfill has made good.
  const run = await get(runPath(jobId, runId));
  if (isTakenCareOf(run)) return tellOfEarlier(jobId, run.lastResubmission);
  if (run.resolution === "MadeGood") return announce("Nothing will run. A later run has done this one's work.");
  if (document.querySelector("dialog")) return; // the second half of a double click
  const isRange = asResubmitted(run).count > 1;
  ask({
    title: `Resubmit ${isRange ? `${howMany([run])} runs from` : "the run of"} ${clockTime(run.scheduledTime)}?`,
    body: [
      isRange
        ? h("p", {}, `Each occurrence up to ${clockTime(run.lastScheduledTime)} runs once, oldest first.`)
        : h(
            "p",
            {},
            "A new run starts with the job's present definition and this run's scheduled time, window and body.",
          ),
      run.status === "Succeeded" && warning("This run succeeded, so its work will be done a second time."),
      run.resolution === "Dismissed" && warning("This run has been dismissed."),
    ],
    yes: "Resubmit",
    async act() {
      const reply = await thenRefresh(resubmit(jobId, run));
      if (reply.isNew) tellOf(jobId, reply);
      else tellOfEarlier(jobId, reply);
    },
  });
}

function askToCancel(jobId, run) {
  ask({
    title: `Cancel the run of ${clockTime(run.scheduledTime)}?`,
    body: h("p", {}, "It makes no more attempts. A request that has been sent is not taken back."),
    yes: "Cancel the run",
    no: "Keep it",
    danger: true,
    async act() {
      await thenRefresh(cancel(jobId, run));
      announce("The run was cancelled.");
    },
  });
}
