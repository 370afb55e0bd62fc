// The buttons that change a job's state, or a target's.

import { change, deleteAt, get } from "../api.js";
import { announce, ask } from "../dialogs.js";
import { h } from "../dom.js";
import { clockTime, counted, fieldTime, zone } from "../format.js";
import { icon } from "../icons.js";
import { button } from "../parts.js";
import { backTo, jobPath } from "../routes.js";
import { atOnce, thenRefresh } from "./command.js";
import { runNow } from "./runs.js";

/** Changes the job or target at `path`. If the reply is lost, `isDone` judges it as it is then. */
const command = (method, path, verb, isDone, body) =>
  change(method, `${path}/${verb}`, {
    body: body && JSON.stringify(body),
    check: () => get(path).then((found) => isDone(found) && found),
  });

function stateNews(name, { state, pausedUntil, runsUnderWay }) {
  const until = pausedUntil ? ` until ${clockTime(pausedUntil)}` : "";
  const rest = runsUnderWay ? `, with ${counted(runsUnderWay, "run")} still under way` : "";
  return `${name} is ${state.toLowerCase()}${until}${rest}.`;
}

/** Pause or Resume, for a job or a target. */
export function stateButton(name, path, state, attributes = {}) {
  const pausing = state === "Active";
  const [symbol, label] = pausing ? ["Paused", "Pause"] : ["play", "Resume"];
  const isDone = (found) => (found.state === "Paused") === pausing;
  const work = async () => stateNews(name, await command("POST", path, label.toLowerCase(), isDone));
  return button(symbol, label, atOnce(name, work), { "data-key": "state", ...attributes });
}

export const jobButtons = (job) =>
  h(
    "div",
    { class: "buttons" },
    job.state !== "Unreadable" && button("play", "Run now", () => runNow(job), { class: "primary" }),
    ["Active", "Paused"].includes(job.state) && stateButton(job.id, jobPath(job.id), job.state),
    h(
      "a",
      { class: "button", href: `#${jobPath(job.id)}/edit` },
      job.declared ? [icon("code"), "Definition"] : [icon("edit"), "Edit"],
    ),
    !job.declared && button("delete", "Delete", () => remove(job.id), { class: "danger", "data-key": "delete" }),
  );

/** For what happens to the runs that are still to come. */
export function scheduleButtons(job) {
  const small = { class: "small", "data-key": "skip" };
  const skipping = job.skippedTime
    ? button(
        "again",
        "Undo skip",
        atOnce(job.id, () => unskip(job)),
        small,
      )
    : job.nextRunTime && button("Skipped", "Skip", () => skip(job), small);
  return (
    ["Active", "Paused"].includes(job.state) &&
    h(
      "div",
      { class: "buttons" },
      skipping,
      button("clock", "Pause until…", () => pauseUntil(job), { class: "small" }),
    )
  );
}

function skip({ id, nextScheduledTime: scheduledTime }) {
  const when = clockTime(scheduledTime);
  ask({
    title: `Skip the run of ${when}?`,
    body: h("p", {}, "It is recorded as Skipped. The runs after it stay as they are."),
    yes: "Skip it",
    async act() {
      const isDone = (job) => job.skippedTime === scheduledTime;
      await thenRefresh(command("POST", jobPath(id), "skip", isDone, { scheduledTime }));
      announce(`The run of ${when} will be skipped.`);
    },
  });
}

async function unskip({ id }) {
  const { nextRunTime } = await command("DELETE", jobPath(id), "skip", (job) => !job.skippedTime);
  return nextRunTime ? `The next run of ${id} is at ${clockTime(nextRunTime)}.` : `${id} has no skip any more.`;
}

function pauseUntil({ id, pausedUntil, pauseReason, trigger }) {
  const until = h("input", { type: "datetime-local", step: "any", value: pausedUntil && fieldTime(pausedUntil) });
  const reason = h("input", { maxlength: 200, value: pauseReason });
  const catchesUp = ["SlidingWindow", "Once"].includes(trigger.type);
  ask({
    title: `Pause ${id}`,
    body: [
      h("p", {}, `An occurrence during the pause ${catchesUp ? "runs when the pause ends" : "never runs"}.`),
      h("label", { class: "field" }, `Time to resume, in ${zone} (optional)`, until),
      h("label", { class: "field" }, "Reason (optional)", reason),
    ],
    yes: "Pause",
    async act() {
      const terms = { until: until.value ? new Date(until.value) : null, reason: reason.value.trim() || null };
      const isDone = (job) =>
        job.state === "Paused" && job.pauseReason === terms.reason && +new Date(job.pausedUntil) === +terms.until;
      announce(stateNews(id, await thenRefresh(command("POST", jobPath(id), "pause", isDone, terms))));
    },
  });
}

function remove(id) {
  ask({
    title: `Delete ${id}?`,
    body: h("p", {}, "Its runs stop and its history is deleted. This cannot be undone."),
    yes: "Delete",
    danger: true,
    async act() {
      await deleteAt(jobPath(id));
      announce(`${id} was deleted.`);
      location.replace(backTo("#/jobs"));
    },
  });
}
