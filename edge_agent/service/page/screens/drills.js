// Guides staff through the drills: join, sign, sign again on later days, and imitate each other.

import * as api from "../api.js";
import { Failure } from "../till/http.js";
import { confirm, show } from "../ui/screen.js";
import {
  button,
  chip,
  field,
  hint,
  list,
  required,
  rowThatOpens,
  scroller,
  submit,
  textInput,
  tick,
} from "../ui/widgets.js";
import { say } from "../ui/words.js";
import { sit, writerCode } from "./sitting.js";

/** @typedef {api.Progress} Progress */

/** @type {(one: Progress, writers: Progress[]) => Progress[]} */
const alongside = (one, writers) => writers.filter((each) => each.modality === one.modality);

/** Those whom this writer can imitate, the least imitated first. */
const targets = (/** @type {Progress} */ one, /** @type {Progress[]} */ writers) =>
  alongside(one, writers)
    .filter((each) => each.writer !== one.writer && each.can_be_imitated && each.imitations)
    .sort((first, second) => second.imitations - first.imitations);

/** The most useful thing to do now. @type {(drilling: api.Drilling) => string} */
function nextStep({ writers, advised }) {
  const signer = writers.find((one) => one.sign_now);
  if (signer) return say("drill.next.sign", signer);
  const lacking = advised - Math.min(...writers.map((one) => alongside(one, writers).length));
  if (!writers.length || lacking > 0)
    return say("drill.next.join", { count: writers.length ? lacking : advised });
  const target = writers.find((one) => one.imitations);
  if (target) return say("drill.next.imitate", target);
  return say(writers.some((one) => one.sign_later) ? "drill.next.later" : "drill.next.none");
}

/** @param {Progress} one */
function needs({ sign_now, sign_later, imitations }) {
  const parts = [
    sign_now && say("drill.needs.now", { count: sign_now }),
    sign_later && say("drill.needs.later", { count: sign_later }),
    imitations && say("drill.needs.imitations", { count: imitations }),
  ];
  return parts.filter(Boolean).join(" · ") || say("drill.needs.none");
}

export async function drills() {
  const drilling = await api.drills();
  const rows = drilling.writers.map((one) =>
    rowThatOpens(
      one.writer,
      needs(one),
      () => writerScreen(one),
      one.modality === "image" && chip("drill.on_paper"),
    ),
  );
  show({
    title: say("drill.title"),
    body: [hint(nextStep(drilling)), scroller(say("tab.drills"), list(rows, "drill.none"))],
    actions: [submit("drill.add")],
    onSubmit: () => join(drilling.writers),
  });
}

/** @param {Progress[]} writers */
function join(writers) {
  const code = textInput({ maxLength: 63, placeholder: "s-12", autofocus: true });
  const agreed = tick("drill.consent");

  /** @param {api.Modality} modality */
  async function start(modality) {
    const writer = writerCode(code);
    required(agreed.input, "no_consent");
    if (writers.some((one) => one.writer === writer && one.modality === modality))
      throw new Failure("code_taken", 0, { writer });
    signAs(await api.joinDrills(writer, modality));
  }

  show({
    title: say("drill.join"),
    aside: [field("drill.code", code)],
    body: [agreed.label],
    actions: [
      button("cancel", drills, "first"),
      button("drill.join.paper", () => start("image")),
      submit("drill.join.pad"),
    ],
    onSubmit: () => start("pen"),
  });
}

/** @param {Progress} whom */
async function writerScreen({ writer, modality }) {
  const { writers } = await api.drills();
  const one = writers.find((each) => each.writer === writer && each.modality === modality);
  if (!one) throw new Failure("not_found");

  async function withdraw() {
    await confirm(
      say("drill.withdraw.title", { writer }),
      say("drill.withdraw.text"),
      "drill.withdraw",
    );
    await api.withdrawFromDrills(writer);
    await drills();
  }

  const rows = targets(one, writers).map((target) =>
    rowThatOpens(
      say("volunteer.imitating", target),
      say("drill.needs.imitations", { count: target.imitations }),
      () => imitate(target, one),
    ),
  );
  show({
    title: writer,
    aside: [hint(needs(one))],
    body: [
      hint(say("drill.effort")),
      scroller(say("drill.targets"), list(rows, "drill.no_targets")),
    ],
    actions: [
      button("back", drills, "first"),
      button("drill.withdraw", withdraw),
      one.sign_now > 0 && submit("volunteer.own"),
    ],
    onSubmit: () => one.sign_now && signAs(one),
  });
}

/** @param {Progress} one */
const signAs = (one) => drill(one, one, null, (now) => now.sign_now);

/** @type {(target: Progress, forger: Progress) => Promise<void>} */
const imitate = async (target, forger) =>
  drill(target, forger, await api.drillExample(target), (now) => now.imitations);

/**
 * @param {Progress} whose
 * @param {Progress} hand Who holds the pen.
 * @param {string | null} example
 * @param {(now: Progress) => number} left
 */
function drill(whose, hand, example, left) {
  /** @type {import("./sitting.js").Sitting<Progress, number>} */
  const sitting = {
    writer: whose.writer,
    example,
    pictures: whose.modality === "image",
    keep: (body) => api.drill(whose, example ? hand.writer : undefined, body),
    undo: (capture) => api.undoDrill(whose, capture),
    describe: (now) => say("drill.left", { count: left(now) }),
    finished: (now) => !left(now),
    leave: () => writerScreen(hand),
  };
  sit(sitting, whose);
}
