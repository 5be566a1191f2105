// Sending an answer, and saying what came of it. What was typed stays until the service has it.
import { button, byId } from "../scripts/dom.js";
import { asked } from "./address.js";
import { refresh } from "./live.js";
import { morph } from "./morph.js";
import { notice } from "./tags.js";

const EFFECT_TIME = 12_000;

let effectTimer;

export const openerOf = (dialog) => document.querySelector(`[data-opens="${dialog}"]`);

/** The dialog's opener shows it, and its form is sent as by `onSubmit`. */
export function offerDialog(id, send) {
  const dialog = byId(id);
  openerOf(id).addEventListener("click", () => {
    dialog.querySelector(".problem").textContent = "";
    dialog.showModal();
  });
  dialog.querySelector("[data-closes]").onclick = () => dialog.close();
  onSubmit(id, send);
}

/** `send` gets the fields of the form that has this id, or lies in it. Blank ones are left out. */
export function onSubmit(id, send) {
  const form = byId(id).querySelector("form") ?? byId(id);
  const problem = form.querySelector(".problem");
  const draft = keepDraft(form.elements.note, id);
  form.onsubmit = (submission) => {
    submission.preventDefault();
    const fields = [...new FormData(form)].filter(([, value]) => value.trim());
    const sendAndClear = async () => {
      problem.textContent = "";
      const done = await send(Object.fromEntries(fields));
      form.reset();
      sessionStorage.removeItem(draft);
      form.closest("dialog")?.close();
      return done;
    };
    answer(form, sendAndClear, (message) => {
      if (form.closest("dialog:not([open])")) showEffect("bad", message);
      else problem.textContent = message;
    });
  };
}

/** A half-typed note outlasts a reload, and so a new sign-in. Returns its key in the storage. */
function keepDraft(field, id) {
  const key = JSON.stringify([id, asked("asset"), asked("event")]);
  if (field) {
    field.value = sessionStorage.getItem(key) ?? "";
    field.oninput = () => sessionStorage.setItem(key, field.value);
  }
  return key;
}

/** A second press, while the first is on its way, does nothing. */
export async function answer(control, send, complain = (message) => showEffect("bad", message)) {
  if (control.hasAttribute("aria-busy")) return;
  control.setAttribute("aria-busy", true);
  try {
    showEffect("good", (await send()).effect);
  } catch (error) {
    complain(error.message);
  }
  control.removeAttribute("aria-busy");
  refresh();
}

/** A failure stays until it is dismissed. */
function showEffect(tone, words) {
  const dismiss = () => morph(byId("effect"), []);
  morph(byId("effect"), [notice(tone, [words], button("Dismiss", dismiss))]);
  clearTimeout(effectTimer);
  if (tone === "good") effectTimer = setTimeout(dismiss, EFFECT_TIME);
}
