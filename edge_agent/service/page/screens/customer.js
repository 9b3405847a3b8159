// One customer: what is on file, and what a manager can do about it.

import * as api from "../api.js";
import { failedWith } from "../till/http.js";
import { el } from "../ui/dom.js";
import { confirm, show, showBanner } from "../ui/screen.js";
import { button, chip, gallery, hint, onward, scroller, tab } from "../ui/widgets.js";
import { date, say } from "../ui/words.js";
import { history, receipts } from "./records.js";

const PARTS = /** @type {const} */ (["signatures", "history", "receipts"]);

/**
 * @param {string} id
 * @param {() => unknown} back
 * @param {typeof PARTS[number]} part
 */
export async function customer(id, back, part = "signatures") {
  const found = await api.customer(id);
  const reload = () => customer(id, back, part);
  const content = await { signatures, history, receipts }[part](found, reload);
  const tabs = PARTS.map((each) =>
    tab(`part.${each}`, each === part, () => customer(id, back, each)),
  );
  const { held, allow_training: trains } = found;
  show({
    title: found.customer,
    aside: [held && chip("held", "doubt"), chip(trains ? "training.on" : "training.off")],
    body: [
      el("nav", { ariaLabel: say("parts") }, ...tabs),
      scroller(say(`part.${part}`), ...content),
    ],
    actions: [
      button("back", back, "first"),
      button(held ? "hold.lift" : "hold.set", () => hold(id, !held).then(reload)),
      button(trains ? "training.stop" : "training.allow", () => train(id, !trains).then(reload)),
      button("erase", () => erase(id, back), "wary"),
    ],
  });
}

/** @param {api.Customer} found */
async function signatures({ customer, enrolments }) {
  const consents = enrolments.map(({ enrolled_at, consent }) =>
    hint(say("customer.consent", { date: date(enrolled_at), consent })),
  );
  return [gallery(await api.references(customer)), ...consents];
}

/** @type {(customer: string, held: boolean) => Promise<void>} */
async function hold(customer, held) {
  if (!held)
    await confirm(say("hold.lift.title", { customer }), say("hold.lift.text"), "hold.lift");
  await api.hold(customer, held);
}

/** @type {(customer: string, allowed: boolean) => Promise<void>} */
async function train(customer, allowed) {
  const word = allowed ? "training.allow" : "training.stop";
  const text = say(allowed ? "consent.training" : "training.stop.text");
  await confirm(say(`${word}.title`, { customer }), text, word, allowed ? "primary" : "danger");
  await api.allowTraining(customer, allowed);
}

/** @type {(customer: string, back: () => unknown) => Promise<void>} */
export async function erase(customer, back) {
  await confirm(say("erase.title", { customer }), say("erase.text"), "erase.yes");
  await api.erase(customer).catch((error) => {
    if (!failedWith(error, "not_enrolled")) throw error; // a retry finds them gone
  });
  showBanner("good", "erased", customer, say("erased.text"), onward("customers.back", back));
}
