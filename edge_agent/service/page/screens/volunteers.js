// Collects volunteers' signatures, and imitations of them, for training a model.

import * as api from "../api.js";
import { Failure } from "../till/http.js";
import { confirm, show } from "../ui/screen.js";
import {
  button,
  field,
  list,
  required,
  row,
  scroller,
  submit,
  textInput,
  tick,
} from "../ui/widgets.js";
import { say } from "../ui/words.js";
import { sit, writerCode } from "./sitting.js";

export async function volunteers() {
  const { modality, volunteers: known } = await api.volunteers();
  const code = textInput({ maxLength: 63, placeholder: "v-12", autofocus: true });
  const agreed = tick("volunteer.consent");

  /** @param {boolean} imitate */
  async function start(imitate) {
    const writer = writerCode(code);
    required(agreed.input, "no_consent");
    const counts = known.find((each) => each.writer === writer) ?? { genuine: 0, forged: 0 };
    if (imitate && !counts.genuine) throw new Failure("no_original", 0, { writer });
    if (!imitate && counts.genuine) {
      const text = say("volunteer.reused.text", { writer, genuine: counts.genuine });
      await confirm(say("volunteer.reused"), text, "volunteer.same", "primary");
    }
    /** @type {import("./sitting.js").Sitting<api.Counts, string>} */
    const sitting = {
      writer,
      example: imitate ? await api.example(writer) : null,
      pictures: modality !== "pen",
      keep: (body) => api.keep(writer, imitate, body),
      undo: (capture) => api.undo(writer, capture),
      describe: (now) => say("volunteer.counts", now),
      leave: volunteers,
    };
    sit(sitting, counts);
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
