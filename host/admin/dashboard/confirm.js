// Asks before a change. The dialog is not refreshed, so what is confirmed is what it says.

import { el, set } from "./dom.js";
import { valuesOf } from "./widgets.js";

/** @import {Child} from "./dom.js" */

/**
 * @param {string} question
 * @param {Child[]} details may have fields
 * @param {string[]} choices the labels of the buttons that go ahead
 * @returns {Promise<{choice: number, values: Record<string, string>} | undefined>}
 */
export function confirm(question, details, choices) {
  const dialog = document.createElement("dialog");
  // Cancel comes first, so that it has the focus unless there is a field.
  const cancel = set(el("button", "Cancel"), { type: "button" });
  cancel.onclick = () => dialog.close();
  const buttons = choices.map((label, index) =>
    set(el(index === 0 ? "button.primary" : "button", label), { value: index }),
  );
  const form = set(document.createElement("form"), { method: "dialog" });
  form.append(
    set(el("h2", question), { id: "question" }),
    el("div.stack", ...details),
    el("div.row.choices", cancel, ...buttons),
  );
  set(dialog, { "aria-labelledby": "question" }).append(form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      const choice = dialog.returnValue;
      resolve(choice === "" ? undefined : { choice: Number(choice), values: valuesOf(form) });
      dialog.remove();
    };
  });
}

// The second click of a double click would press whatever the first one has put under the pointer.
document.addEventListener(
  "click",
  (event) => {
    const pressed = event.target instanceof Element && event.target.closest("button");
    if (event.detail < 2 || !pressed || pressed.closest(".repeatable")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
