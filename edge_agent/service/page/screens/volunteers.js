// Collects volunteers' signatures, and imitations of them, for training a model.

import * as api from "../api.js";
import { Failure } from "../till/http.js";
import { el } from "../ui/dom.js";
import { confirm, show } from "../ui/screen.js";
import { Signing, uploadButton } from "../ui/signing.js";
import {
  button,
  field,
  figure,
  list,
  required,
  row,
  scroller,
  submit,
  textInput,
  tick,
} from "../ui/widgets.js";
import { say } from "../ui/words.js";

/**
 * @typedef {object} Sitting
 * @property {string} writer
 * @property {string | null} example The signature to imitate, or null for the volunteer's own.
 * @property {boolean} pictures Whether the collection can take pictures.
 * @property {string[]} kept What can be undone, the latest last.
 */

const CODE = /^[a-z0-9][a-z0-9._-]*$/;

export async function volunteers() {
  const { modality, volunteers: known } = await api.volunteers();
  const code = textInput({ maxLength: 63, placeholder: "v-12", autofocus: true });
  const agreed = tick("volunteer.consent");

  /** @param {boolean} imitate */
  async function start(imitate) {
    const writer = required(code, "bad_code").toLowerCase();
    if (!CODE.test(writer)) throw new Failure("bad_code");
    required(agreed.input, "no_consent");
    const counts = known.find((each) => each.writer === writer) ?? { genuine: 0, forged: 0 };
    if (imitate && !counts.genuine) throw new Failure("no_original", 0, { writer });
    if (!imitate && counts.genuine) {
      const text = say("volunteer.reused.text", { writer, genuine: counts.genuine });
      await confirm(say("volunteer.reused"), text, "volunteer.same", "primary");
    }
    const example = imitate ? await api.example(writer) : null;
    collect({ writer, example, pictures: modality !== "pen", kept: [] }, counts);
  }

  const rows = known.map(({ writer, ...counts }) => row(writer, say("volunteer.counts", counts)));
  show({
    title: say("volunteer.title"),
    aside: [field("volunteer.code", code)],
    body: [agreed.label, scroller(say("tab.volunteers"), list(rows, "volunteer.none"))],
    actions: [button("volunteer.imitate", () => start(true)), submit("volunteer.own")],
    onSubmit: () => start(false),
  });
}

/** @type {(sitting: Sitting, counts: api.Counts) => void} */
function collect(sitting, counts) {
  const { writer, example, pictures, kept } = sitting;
  const signing = new Signing(say("pad.label"));

  async function keep() {
    const now = await signing.send(({ body }) => api.keep(writer, Boolean(example), body));
    collect({ ...sitting, pictures: signing.isPicture, kept: [...kept, now.capture] }, now);
  }

  async function undo() {
    const now = await api.undo(writer, kept[kept.length - 1]);
    collect({ ...sitting, kept: kept.slice(0, -1) }, now);
  }

  /** @param {File[]} files */
  async function upload([file]) {
    signing.usePicture(file, (await api.preview(file)).svg);
  }

  const model = example && figure(example, say("volunteer.example"));
  if (model) model.className = "example";
  show({
    title: say(example ? "volunteer.imitating" : "volunteer.signing", { writer }),
    aside: [el("output", { className: "chip plain" }, say("volunteer.counts", counts))],
    body: [model, signing.surface],
    actions: [
      button("done", volunteers, pictures ? "" : "first"),
      ...(pictures ? uploadButton(upload) : []),
      kept.length > 0 && button("volunteer.undo", undo),
      signing.clearButton,
      submit("volunteer.keep"),
    ],
    onSubmit: keep,
  });
}
