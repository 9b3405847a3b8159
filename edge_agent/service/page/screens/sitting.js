// One person signs, or imitates, several times in a row. Volunteers and drills both use it.

import * as api from "../api.js";
import { Failure } from "../till/http.js";
import { el } from "../ui/dom.js";
import { show } from "../ui/screen.js";
import { Signing, uploadButton } from "../ui/signing.js";
import { button, figure, required, submit } from "../ui/widgets.js";
import { say } from "../ui/words.js";

/**
 * @template Counts, Capture
 * @typedef {object} Sitting
 * @property {string} writer
 * @property {string | null} example The signature to imitate, or null for the writer's own.
 * @property {boolean} pictures Whether pictures may be uploaded.
 * @property {(body: Blob) => Promise<Counts & {capture: Capture}>} keep
 * @property {(capture: Capture) => Promise<Counts>} undo
 * @property {(counts: Counts) => string} describe
 * @property {(counts: Counts) => boolean} [finished] Whether to leave, as no more are needed.
 * @property {() => unknown} leave
 */

const CODE = /^[a-z0-9][a-z0-9._-]*$/;

/** The code that was typed. @param {HTMLInputElement} input */
export function writerCode(input) {
  const writer = required(input, "bad_code").toLowerCase();
  if (!CODE.test(writer)) throw new Failure("bad_code");
  return writer;
}

/**
 * @template Counts, Capture
 * @param {Sitting<Counts, Capture>} sitting
 * @param {Counts} counts
 * @param {Capture[]} kept What can be undone, the latest last.
 */
export function sit(sitting, counts, kept = []) {
  const { writer, example, pictures } = sitting;
  const signing = new Signing(say("pad.label"));

  async function keep() {
    const now = await signing.send(({ body }) => sitting.keep(body));
    if (sitting.finished?.(now)) await sitting.leave();
    else sit({ ...sitting, pictures: signing.isPicture }, now, [...kept, now.capture]);
  }

  async function undo() {
    sit(sitting, await sitting.undo(kept[kept.length - 1]), kept.slice(0, -1));
  }

  /** @param {File[]} files */
  async function upload([file]) {
    signing.usePicture(file, (await api.preview(file)).svg);
  }

  const model = example && figure(example, say("volunteer.example"));
  if (model) model.className = "example";
  show({
    title: say(example ? "volunteer.imitating" : "volunteer.signing", { writer }),
    aside: [el("output", { className: "chip plain" }, sitting.describe(counts))],
    body: [model, signing.surface],
    actions: [
      button("done", sitting.leave, pictures ? "" : "first"),
      ...(pictures ? uploadButton(upload) : []),
      kept.length > 0 && button("volunteer.undo", undo),
      signing.clearButton,
      submit("volunteer.keep"),
    ],
    onSubmit: keep,
  });
}
