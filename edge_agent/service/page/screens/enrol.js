// The start of an enrolment: who it is for, what becomes of their old one, and their consent.

import * as api from "../api.js";
import { confirm, show } from "../ui/screen.js";
import {
  button,
  field,
  gallery,
  hint,
  required,
  scroller,
  submit,
  textInput,
  tick,
} from "../ui/widgets.js";
import { say } from "../ui/words.js";
import { Draft } from "./draft.js";
import { gather } from "./gather.js";

/** It outlives a change of tab, and a sign-in that lapses. @type {Draft | null} */
let draft = null;

export function enrol() {
  if (draft && !draft.finished) gather(draft, startAfresh);
  else startAfresh();
}

function startAfresh() {
  draft = null;
  const input = textInput({ maxLength: 200, autofocus: true });
  async function onSubmit() {
    const customer = required(input, "no_customer");
    const { modalities } = await api.enrolled(customer);
    if (modalities.length) await askAboutOld(customer, modalities);
    else askConsent({ customer, replace: false, add: false });
  }
  show({
    title: say("enrol.title"),
    look: "card",
    body: [hint(say("enrol.hint")), field("customer", input)],
    actions: [submit("continue")],
    onSubmit,
  });
}

/** @type {(customer: string, modalities: api.Modality[]) => Promise<void>} */
async function askAboutOld(customer, modalities) {
  /** @type {(replace: boolean, only?: api.Modality) => Promise<void>} */
  async function proceed(replace, only) {
    if (replace) {
      await confirm(say("old.replace.title", { customer }), say("old.replace.text"), "old.replace");
    }
    askConsent({ customer, replace, add: Boolean(only), only });
  }
  const lacking = modalities.includes("pen") ? "image" : "pen";
  const partly =
    modalities.length > 1
      ? modalities.map((each) => button(`old.replace.${each}`, () => proceed(true, each)))
      : [button(`old.add.${lacking}`, () => proceed(false, lacking))];
  show({
    title: say("old.title", { customer }),
    body: [
      hint(say("old.text")),
      scroller(say("on_file"), gallery(await api.references(customer))),
    ],
    actions: [
      button("back", startAfresh, "first"),
      ...partly,
      button("old.replace", () => proceed(true), "wary"),
    ],
  });
}

/** @param {import("./draft.js").Plan} plan */
function askConsent(plan) {
  const verification = tick("consent.verification");
  const training = tick("consent.training");
  function onSubmit() {
    required(verification.input, "no_consent");
    draft = new Draft(plan, training.input.checked);
    enrol();
  }
  show({
    title: say("consent.title", { customer: plan.customer }),
    look: "card",
    body: [verification.label, training.label],
    actions: [button("back", startAfresh, "first"), submit("start")],
    onSubmit,
  });
}
