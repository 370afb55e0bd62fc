// When a definition would run: in words, on a calendar, and as a list.

import { send } from "../api.js";
import { h, patch } from "../dom.js";
import { duration, relativeTime } from "../format.js";
import { notes } from "../parts.js";
import { calendar, dayName, localClock } from "./calendar.js";
import { homes, oneLine, outline, without, withValue } from "./json.js";
import { spliced } from "./splice.js";

const PREVIEWED = 1000;
const LISTED = 5;

export function previewPane() {
  const state = h("span", { class: "aside" });
  const content = h("div");
  const element = h(
    "section",
    { class: "card preview", hidden: true },
    h("div", { class: "bar" }, h("h2", {}, "Preview"), state),
    content,
  );
  let month; // the one that the reader turned to

  function show(preview) {
    const { description, occurrences, timeZone } = preview;
    const turn = (to) => {
      month = to;
      show(preview);
    };
    patch(
      content,
      h("p", { class: "lead", "aria-live": "polite" }, description),
      notes(preview.notes),
      occurrences.length === 0 && h("p", { class: "empty" }, "No run is scheduled."),
      occurrences.length > 0 && [
        calendar(preview, occurrences.length === PREVIEWED, month, turn),
        h("h3", {}, `Next runs, in ${timeZone}`),
        h("ol", { class: "upcoming" }, occurrences.slice(0, LISTED).map(upcoming)),
      ],
    );
  }

  function setState(outdated) {
    element.hidden = false;
    element.classList.toggle("outdated", outdated);
    patch(state, outdated && "Waiting for a valid schedule");
  }

  return {
    element,
    /** `id` is that of the job being edited. `rehearsal` is the reply to a dry run, if the whole job is valid. */
    async load(text, id, rehearsal, signal) {
      try {
        const body = request(rehearsal ? text : withoutActions(text), id);
        const preview = JSON.parse(await send("POST", "/preview", { body, signal }));
        setState(false);
        show(rehearsal ? { ...preview, notes: notesOf(rehearsal) } : preview);
      } catch (error) {
        if (error.status !== 400 && error.status !== 413) throw error;
        setState(true);
      }
    },
  };
}

/** A dry run knows more than a preview, such as a host that the app's settings refuse. */
const notesOf = ({ notes, warning, options }) => [
  ...notes.filter((note) => note !== warning),
  ...(options?.jitter ? ["Jitter delays every run by one fixed amount, which the calendar does not show."] : []),
];

/** So that the calendar follows the schedule while the actions are still being written. */
function withoutActions(text) {
  const [path] = outline(text) ? homes(outline(text), "actions") : [];
  return path ? spliced(text, path, "{}") : text;
}

function request(text, id) {
  const root = outline(text);
  if (!root) return text;
  return oneLine(withValue(id ? withValue(root, "id", id) : without(root, ["id"]), "count", PREVIEWED));
}

function upcoming({ localTime, scheduledTime, runTime }) {
  const wait = new Date(runTime) - new Date(scheduledTime);
  return h(
    "li",
    {},
    h("time", { datetime: scheduledTime, title: scheduledTime }, `${dayName(localTime)}, ${localClock(localTime)}`),
    wait >= 1000 && h("span", { class: "tag" }, `starts ${duration(wait)} later`),
    h("span", { class: "aside" }, new Date(runTime) <= Date.now() ? "at once" : relativeTime(runTime)),
  );
}
