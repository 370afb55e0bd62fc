// A run's steps as a tree that opens on what needs a look. The API keeps few iterations, so its size has a bound.

import { h } from "../dom.js";
import { counted, duration, number, relativeTime, time, took } from "../format.js";
import { badge, icon, statusName } from "../icons.js";
import { button } from "../parts.js";
import { isUnfinished } from "./outcomes.js";
import { hasFailed, holdsFailure, treeOf, wayToFailure } from "./tree.js";

// Up to so many steps are all shown open.
const FEW = 3;
// Of a step that has not come to its own end.
const UNENDED = ["Running", "Waiting", "Cancelled"];

export function steps(run) {
  const tree = treeOf(run);
  const way = wayToFailure(tree);
  const few = Object.keys(run.actions).length <= FEW;
  const drawn = document.querySelectorAll(".step > details");
  const wasOpen = new Map([...drawn].map((details) => [details.parentElement.dataset.key, details.open]));

  function isOpen(node, parent) {
    if (wasOpen.has(node.path)) return wasOpen.get(node.path);
    if (few || way.includes(node)) return true;
    if (parent?.isLoop) return false;
    if (!node.step) return node.taken ?? true;
    return node.children.length > 0 || node.isLoop
      ? node.step.status !== "Skipped"
      : hasFailed(node.step) || isUnfinished(node.step);
  }

  function item(node, parent) {
    const content = [
      node.step && body(node),
      node.counts?.length > 0 && tallies(node.counts),
      node.isLoop && kept(node),
      node.children.length > 0 &&
        h(
          "ul",
          {},
          node.children.map((child) => item(child, node)),
        ),
    ]
      .flat(2)
      .filter(Boolean);
    const attributes = { class: "line", "data-failure": node === way.at(-1) };
    return h(
      "li",
      { class: "step", "data-key": node.path },
      content.length > 0
        ? h(
            "details",
            { open: isOpen(node, parent) },
            h("summary", attributes, icon("right"), line(node)),
            h("div", {}, content),
          )
        : h("div", { ...attributes, tabindex: "-1" }, line(node)),
    );
  }

  return (
    tree.length > 0 &&
    h(
      "section",
      { class: "card steps", "aria-label": "Steps", "data-key": "steps" },
      h(
        "div",
        { class: "bar" },
        h("h2", {}, "Steps"),
        way.length > 0 && (way.length > 1 || !few) && button("down", "First failure", jump),
      ),
      h(
        "ul",
        {},
        tree.map((node) => item(node)),
      ),
    )
  );
}

function jump() {
  const failure = document.querySelector("[data-failure]");
  for (let around = failure; (around = around.parentElement.closest("details"));) around.open = true;
  failure.focus({ preventScroll: true });
  failure.scrollIntoView({ block: "start" });
}

function line(node) {
  const { name, type, step, isBranch, taken } = node;
  if (isBranch)
    return [
      h("span", { class: taken ? "name" : "aside" }, `Branch ${name}`),
      h("span", { class: "tag" }, taken ? "Taken" : "Not taken"),
    ];
  const figures = step && [
    typeof step.iterations === "number" &&
      counted(step.iterations, type === "Until" ? "round" : "item") + (UNENDED.includes(step.status) ? " begun" : ""),
    step.attemptCount && counted(step.attemptCount, "attempt"),
    (step.attemptCount || node.children.length > 0 || node.isLoop) && took(step),
  ];
  return [
    h("span", { class: "name" }, name === "@trigger" ? "The trigger's poll and conditions" : name),
    type && h("span", { class: "aside" }, type),
    step?.branch && h("span", { class: "tag" }, `Branch: ${step.branch}`),
    h(
      "span",
      { class: "end" },
      step?.nextTime && h("span", {}, "Continues ", relativeTime(step.nextTime)),
      step && h("span", { class: "aside" }, figures.filter(Boolean).join(" · ")),
      step ? badge(step.status) : summary(node),
    ),
  ];
}

/** For an iteration or a container with no step of its own. Not all steps in it are kept, so it never says Succeeded. */
function summary(node) {
  if (holdsFailure(node)) return badge("Failed", "Has a failure");
  const status = UNENDED.find((each) => node.children.some(({ step }) => step?.status === each));
  return status && badge(status);
}

function body(node) {
  const { step, children, isLoop } = node;
  const { error, inputs, outputs, attempts, attemptCount } = step;
  const omitted = attemptCount - attempts.length;
  const shownElsewhere = error === attempts.at(-1)?.error || holdsFailure(node);
  // A container's value is folded away, so that its steps come first.
  const values =
    isLoop || children.length > 0
      ? inputs &&
        h(
          "details",
          { class: "value" },
          h("summary", { class: "aside" }, icon("right"), "Its value"),
          data("Inputs", inputs),
        )
      : [data("Inputs", inputs), data("Outputs", outputs)];
  return [
    error && !shownElsewhere && h("p", { class: "problem" }, error),
    values,
    attempts.length > 0 && h("ol", { class: "attempts", "aria-label": "Attempts" }, attempts.map(attempt)),
    attempts.length > 0 && omitted > 0 && h("p", { class: "aside" }, `Not shown: ${counted(omitted, "attempt")}.`),
  ];
}

const tallies = (counts) =>
  h(
    "dl",
    { class: "tallies" },
    counts.map(([name, statuses]) => [
      h("dt", {}, name),
      h(
        "dd",
        {},
        Object.entries(statuses).map(([status, count]) =>
          badge(status, `${number(count)} ${statusName(status).toLowerCase()}`),
        ),
      ),
    ]),
  );

const kept = ({ step, children }) =>
  step?.iterations > children.length &&
  h(
    "p",
    { class: "aside" },
    `Shown: ${number(children.length)} of ${number(step.iterations)}. A run keeps only the first failures, and with a Full history a few others.`,
  );

// The server ends a text that it has cut with an ellipsis.
const data = (caption, text) =>
  text &&
  h(
    "figure",
    {},
    h("figcaption", { class: "aside" }, caption, text.endsWith("…") && ", cut short"),
    h("pre", {}, text),
  );

const attempt = ({ status, startTime, durationMs, statusCode, error, reply, request }) =>
  h(
    "li",
    { "data-status": status },
    h(
      "p",
      { class: "line" },
      badge(status),
      time(startTime),
      request && h("code", {}, request),
      statusCode && h("span", { class: "tag" }, `HTTP ${statusCode}`),
      durationMs !== null && h("span", { class: "aside" }, duration(durationMs)),
    ),
    error && h("p", { class: "error" }, error),
    data(statusCode ? "Reply" : "Details", reply),
  );
