// Gathers an enrolment's signatures, and shows them all before it is finished.

import { Failure } from "../till/http.js";
import { Cancelled, explain, notify } from "../ui/actions.js";
import { box, el } from "../ui/dom.js";
import { confirm, show, showBanner } from "../ui/screen.js";
import { Signing, uploadButton } from "../ui/signing.js";
import { button, figure, hint, onward, scroller, submit } from "../ui/widgets.js";
import { say, sayCode } from "../ui/words.js";
import { ADVISED } from "./draft.js";

/** @typedef {import("./draft.js").Draft} Draft */

/** @type {(draft: Draft, leave: () => void) => void} */
export function gather(draft, leave) {
  if (draft.modality === "image" || draft.references.length >= ADVISED) showAll(draft, leave);
  else showPad(draft, leave);
}

/** @type {(draft: Draft, leave: () => void) => void} */
function showPad(draft, leave) {
  const { customer, references } = draft;
  const signing = new Signing(say("pad.named", { customer }));
  const number = references.length + 1;
  const title = say("gather.title", { number, count: Math.max(number, ADVISED) });
  async function onSubmit() {
    await signing.send(({ body }) => draft.add(body));
    gather(draft, leave);
  }
  show({
    title,
    aside: [el("progress", { max: ADVISED, value: references.length, ariaLabel: title })],
    body: [signing.surface],
    actions: [
      references.length
        ? button("gather.see", () => showAll(draft, leave))
        : button("cancel", leave),
      ...uploader(draft, leave),
      signing.clearButton,
      submit("next"),
    ],
    onSubmit,
  });
}

/** @type {(draft: Draft, leave: () => void) => HTMLElement[]} */
function uploader(draft, leave) {
  /** One bad file costs none of the others. @param {File[]} files */
  async function use(files) {
    const refusals = [];
    for (const file of files) {
      try {
        await draft.add(file);
      } catch (error) {
        if (error instanceof Cancelled) break;
        refusals.push(say("upload.refused", { file: file.name, why: explain(error) }));
        if (error instanceof Failure && error.inDoubt) break;
      }
    }
    if (draft.references.length) showAll(draft, leave);
    notify(refusals.join(" "));
  }
  return uploadButton(use, { multiple: true, check: () => draft.refuseUnless("image") });
}

/** @type {(draft: Draft, leave: () => void) => void} */
function showAll(draft, leave) {
  const { customer, references } = draft;
  const title = say("gather.all", { customer });
  const pictures = draft.modality === "image";
  const faulted = references.some((reference) => reference.faulted);

  /** @type {(reference: import("./draft.js").Reference, at: number) => HTMLElement} */
  function card(reference, at) {
    function drop() {
      draft.remove((each) => each === reference);
      showAll(draft, leave);
    }
    const caption = say(reference.faulted ? "gather.faulted" : "signature", { number: at + 1 });
    const remove = button("remove", drop, "quiet");
    const element = figure(reference.svg, caption, remove);
    element.classList.toggle("bad", Boolean(reference.faulted));
    return element;
  }

  function redo() {
    draft.remove((reference) => reference.faulted);
    gather(draft, leave);
  }

  async function cancel() {
    if (references.length) await confirm(say("discard.title"), say("discard.text"), "discard");
    leave();
  }

  show({
    title,
    aside: [references.length < ADVISED && hint(say("gather.advised", { count: ADVISED }))],
    body: [scroller(title, box("gallery", ...references.map(card)))],
    actions: [
      button("cancel", cancel, pictures ? "" : "first"),
      ...(pictures ? uploader(draft, leave) : [button("gather.more", () => showPad(draft, leave))]),
      faulted ? onward(pictures ? "gather.drop" : "gather.redo", redo) : submit("finish"),
    ],
    onSubmit: () => finish(draft, leave),
  });
}

/** @type {(draft: Draft, leave: () => void) => Promise<void>} */
async function finish(draft, leave) {
  if (!draft.references.length) throw new Failure("unsigned");
  try {
    const { customer, warning_codes } = await draft.finish();
    const warning = warning_codes.map((code) => sayCode("warning", code)).join(" ");
    const next = onward("done", leave);
    if (warning) showBanner("doubt", "enrolled.weak", customer, warning, next);
    else showBanner("good", "enrolled", customer, say("enrolled.text"), next);
  } catch (error) {
    showAll(draft, leave);
    throw error;
  }
}
