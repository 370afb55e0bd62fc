// One job's text in two views, the form and the JSON.

import { announce } from "../dialogs.js";
import { h, patch } from "../dom.js";
import { button } from "../parts.js";
import { codeField } from "./code.js";
import { jobForm } from "./form.js";
import { locate, outline, pretty, withoutComments } from "./json.js";

const PREFERS_JSON = "tickless-json";

export function sheet(isNew, onedit) {
  const code = codeField({ "aria-label": "Definition", "aria-describedby": "problems" }, edited);
  const form = jobForm(code, { isNew, onedit: edited, showInJson });
  const hint = h("span", { class: "aside" });
  const formatter = button(null, "Format", format);
  const tabs = { form: button(null, "Form", () => choose(false)), json: button(null, "JSON", () => choose(true)) };
  const bar = h(
    "div",
    { class: "bar" },
    h("div", { class: "switch", role: "group", "aria-label": "View" }, tabs.form, tabs.json),
    hint,
    formatter,
  );
  let asJson = Boolean(sessionStorage.getItem(PREFERS_JSON));
  let readOnly = false;
  let onshow = () => {};

  function edited() {
    patch(hint, code.text.includes("***") && "*** keeps the stored secret");
    onedit();
  }

  function show(json) {
    asJson = json || !outline(code.text);
    tabs.form.ariaPressed = String(!asJson);
    tabs.json.ariaPressed = String(asJson);
    code.element.hidden = !asJson;
    formatter.hidden = !asJson || readOnly;
    form.element.hidden = asJson;
    form.element.disabled = asJson || readOnly;
    if (!asJson) form.draw();
    onshow();
  }

  function choose(json) {
    if (!json && !outline(code.text)) return announce("The form needs a valid JSON object. Correct the text first.");
    sessionStorage.setItem(PREFERS_JSON, json ? "yes" : "");
    show(json);
  }

  function showInJson(place) {
    show(true);
    code.select(place);
  }

  function format() {
    if (!outline(code.text)) return announce("Only a valid JSON object can be formatted.");
    if (withoutComments(code.text) !== code.text) return announce("Formatting would drop your comments.");
    code.text = pretty(outline(code.text));
    edited();
  }

  function focusOn(control) {
    control.closest("details")?.setAttribute("open", "");
    control.focus({ preventScroll: true });
    control.scrollIntoView({ block: "center" });
  }

  return {
    element: h("div", {}, bar, form.element, code.element),
    loadChoices: form.loadChoices,
    get text() {
      return code.text;
    },
    /** Shows another text in place of the present one. */
    replace(text, locked = false) {
      code.text = text;
      code.readOnly = readOnly = locked;
      form.reset();
      show(asJson);
      edited();
    },
    set onshow(listener) {
      onshow = listener;
    },
    caret() {
      const focused = document.activeElement;
      if (code.element.contains(focused)) return code.caret();
      return form.element.contains(focused) && focused.getBoundingClientRect();
    },
    /**
     * Marks the API's problems, and gives each a `name` and a way to `go` there. `unfilled` is true of one that is about
     * an empty field of the form. Those are marked only if `all` is set, since the reader may not have come so far.
     */
    point(problems, all) {
      const found = problems.map(({ target, message }) => {
        const control = !asJson && target && (form.controlFor(target) ?? form.gapIn(target));
        const place = () => locate(code.text, { target, message });
        if (control) {
          const unfilled = !control.value && !all;
          return { name: control.dataset.label, message, control, unfilled, go: () => focusOn(control) };
        }
        const go = place() && (() => place() && showInJson(place()));
        return { name: target || (go && "Go to the place"), message, place: place(), go };
      });
      form.mark(found.filter(({ unfilled }) => !unfilled).map(({ control }) => control));
      code.mark(found.map(({ place }) => place).filter(Boolean));
      return found;
    },
  };
}
