// Creating, editing and deleting a target, in a dialog.

import { deleteAt } from "../api.js";
import { thenRefresh } from "../commands/command.js";
import { announce, ask } from "../dialogs.js";
import { h } from "../dom.js";
import { button } from "../parts.js";
import { targetPath } from "../routes.js";
import { sendingFields } from "./actions.js";
import { fieldsOf, NUMBER, PROSE, redraw, TEXT } from "./fields.js";
import { jobIn } from "./job.js";
import { Conflict, store, stored } from "./saving.js";

export const PERIODS = { PT1S: "a second", PT1M: "a minute", PT1H: "an hour", P1D: "a day" };
const COUNT = ["rate", "count"];
const PER = ["rate", "per"];
const CHANGED = "Someone has changed, paused or resumed this target. Save again to replace their definition.";
const DELETED = "Someone has deleted this target. Save again to create it.";

// What was typed in a dialog that was closed unsaved, by the target's name. It lasts until the page is reloaded.
const unsaved = new Map();

/** Without the name of an `existing` target, it creates one. */
export async function editTarget(existing = "") {
  const first = existing ? await stored(targetPath(existing)) : { text: "{}" };
  if (!first) return announce(`${existing} has been deleted.`);
  if (document.querySelector("dialog")) return; // the second half of a double click
  const work = { name: existing, text: first.text, base: first };
  const target = jobIn(work);
  const name = h("input", {
    required: true,
    pattern: "\\s*[A-Za-z0-9][\\w.\\-]*\\s*",
    title: "Letters, digits and . _ -",
    autocapitalize: "off",
    spellcheck: "false",
    oninput: () => (work.name = name.value.trim()),
  });
  const content = h("div", { class: "fields", oninput: (event) => draw(event.target) });

  function draw(typedIn) {
    // A rate needs both of its parts.
    if (!target.has(COUNT)) target.shelve(PER);
    else target.unshelve(PER, "PT1S");
    redraw(content, typedIn, fields(fieldsOf(target)));
  }

  function bringBack({ currentTarget: pressed }) {
    Object.assign(work, unsaved.get(existing));
    name.value = work.name;
    draw();
    content.querySelector("input").focus();
    pressed.parentElement.remove();
  }

  async function act() {
    try {
      work.base = await thenRefresh(store(targetPath(work.name), work.text, work.base));
    } catch (error) {
      if (!(error instanceof Conflict)) throw error;
      if (!existing) throw new Error("A target with this name exists already. Choose another.");
      work.base = error.theirs ?? {};
      throw new Error(`Nothing was saved. ${error.theirs ? CHANGED : DELETED}`);
    }
    announce(`${work.name} was saved.`);
  }

  draw();
  const wayBack = button(null, "Bring them back", bringBack, { class: "link" });
  const saved = await ask({
    title: existing ? `Edit ${existing}` : "New target",
    body: h(
      "div",
      { class: "form" },
      unsaved.has(existing) && h("p", { class: "aside" }, "Your earlier changes were set aside. ", wayBack),
      existing ? h("p", {}, "A change reaches every job that calls it.") : h("label", { class: "field" }, "Name", name),
      content,
    ),
    yes: existing ? "Save" : "Create target",
    act,
  });
  if (saved) unsaved.delete(existing);
  // Also what was typed during the save.
  if (work.text !== (saved ? work.base : first).text) unsaved.set(saved ? work.name : existing, work);
}

const fields = (form) => [
  form.text(["baseUrl"], "Base URL", TEXT, { wide: true, required: true, placeholder: "https://", inputmode: "url" }),
  form.text(["description"], "Description", PROSE, { wide: true, class: "prose" }),
  form.text(COUNT, "Rate limit", NUMBER, { inputmode: "numeric", placeholder: "No limit" }),
  form.job.has(COUNT) && form.choice(PER, "Period", Object.entries(PERIODS)),
  form.text(["concurrency"], "Calls at once", NUMBER, { inputmode: "numeric", placeholder: "No limit" }),
  sendingFields(form, (key) => [key]),
];

export const deleteTarget = (name) =>
  ask({
    title: `Delete ${name}?`,
    body: h("p", {}, "Its credentials are deleted with it. A target that a job calls cannot be deleted."),
    yes: "Delete",
    danger: true,
    async act() {
      await thenRefresh(deleteAt(targetPath(name)));
      announce(`${name} was deleted.`);
    },
  });
