import { h } from "../lib/dom.js";
import { problem } from "../ui/parts.js";
import { brand } from "../ui/shell.js";

/**
 * @param {?Error} error Why the last token was not accepted.
 * @param {(secret: string) => void} submit
 */
export function signIn(error, submit) {
  // The field has no name, so that no submission of the form could put it in a URL.
  const input = h("input", { id: "token", type: "password", required: true, autocomplete: "off", pattern: "\\s*[!-~]+\\s*",
    title: "A token has only ASCII characters and no spaces" });
  const onsubmit = (event) => {
    event.preventDefault();
    submit(input.value.trim());
  };
  return h("main.gate", null, h("form.card", { onsubmit },
    brand(), h("h1", null, "Sign in"),
    h("p.muted", null, "Use a token of this cluster or of its identity service. It is kept in this tab only."),
    h("label.field", null, h("span", null, "Token"), input), error && problem(error),
    h("button.button.primary", { type: "submit" }, "Sign in"),
    h("p.muted", null, "An admin can make one with ", h("code", null, "allot token create"), ".")));
}
