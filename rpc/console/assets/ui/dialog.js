// The modal form that every write goes through.

import { writer } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { button, problem } from "./parts.js";

/**
 * @typedef {{name: string, label: string, value?: string, hint?: string,
 *   required?: boolean, wide?: boolean, options?: Object<string, string>}} Field
 */

/** @param {Field} field */
function input({ name, label, value, hint, required, wide, options }) {
  const control = options
    ? h("select", { name }, Object.entries(options).map(([option, text]) => h("option", { value: option }, text)))
    : h("input", { name, value, required, placeholder: hint, autocomplete: "off", autocapitalize: "off", spellcheck: "false" });
  return h(wide ? "label.field.wide" : "label.field", null, h("span", null, label, required && h("span.muted", null, " (required)")),
    control);
}

function toast(text) {
  const element = h("div.toast", null, text);
  document.getElementById("toasts").replaceChildren(element);
  setTimeout(() => element.remove(), 6000);
}

/**
 * Asks for confirmation, and stays open with the error if the write fails.
 * @param {Object} form
 * @param {string} form.title
 * @param {string} form.text
 * @param {string} form.verb The confirming button.
 * @param {boolean} [form.danger] Focus then starts on Cancel.
 * @param {Field[]} [form.fields]
 * @param {(values: Object<string, string>, write: Function) => Promise<string>} form.submit Resolves to what to tell the user.
 */
export function ask({ title, text, verb, danger, fields = [], submit }) {
  const write = writer();
  const errors = h("div");
  const confirm = h(`button.button.${danger ? "danger" : "primary"}`, { type: "submit" }, verb);
  let busy = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    confirm.ariaDisabled = busy = true;
    errors.replaceChildren();
    try {
      const values = [...new FormData(event.target)].map(([name, value]) => [name, value.trim()]).filter(([, value]) => value);
      toast(await submit(Object.fromEntries(values), write));
      dialog.close();
      dispatchEvent(new Event("allot:refresh"));
    } catch (error) {
      if (!dialog.open) toast(`${title} failed: ${error.message}`);
      errors.append(problem(error));
      if (error.uncertain) errors.append(h("p.muted", null,
        "It may have taken effect. Sending it again unchanged within a minute is safe."));
    }
    confirm.ariaDisabled = busy = false;
  }

  const dialog = h("dialog", { "aria-labelledby": "dialog-title" }, h("form", { onsubmit },
    h("h2", { id: "dialog-title" }, title), h("p.muted", null, text),
    fields.length > 0 && h("div.fields", null, fields.map(input)), errors,
    h("footer.actions", null, button("Cancel", () => dialog.close()), confirm)));
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}
