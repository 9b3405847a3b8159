// The screen that faces the customer. It shows the payment that the till's own software has
// started, and that software learns the outcome from the service, never from here.

import * as api from "../api.js";
import { session } from "../till/session.js";
import { notify } from "../ui/actions.js";
import { el } from "../ui/dom.js";
import { show, showBanner } from "../ui/screen.js";
import { Signing } from "../ui/signing.js";
import { button, submit } from "../ui/widgets.js";
import { say } from "../ui/words.js";
import { compare } from "./review.js";

const RETRY_MS = 2000;
/** @type {Record<Exclude<api.State, "waiting" | "review">, import("../ui/widgets.js").Tone>} */
const TONES = {
  accepted: "good",
  refused: "bad",
  declined: "doubt",
  cancelled: "doubt",
  expired: "doubt",
};

/** Undefined while the till does not answer. @type {api.Payment | null | undefined} */
let shown = null;

export async function customerScreen() {
  render(null);
  for (let seen; ; ) {
    try {
      const { version, payment } = await api.nextPayment(seen);
      seen = version;
      update(payment);
    } catch {
      seen = undefined;
      if (!isOpen(shown)) update(undefined); // but ink on the pad is kept
      await new Promise((wake) => setTimeout(wake, RETRY_MS));
    }
  }
}

/** @param {typeof shown} payment */
const isOpen = (payment) => payment?.state === "waiting" || payment?.state === "review";

/** @param {typeof shown} payment */
const stage = (payment) => payment && `${payment.ticket} ${payment.state} ${payment.tries_left}`;

/** @param {typeof shown} payment */
function update(payment) {
  if (stage(payment) === stage(shown)) return;
  const again = payment?.state === "waiting" && payment.ticket === shown?.ticket;
  render(payment);
  if (again) notify(say("payment.again", { tries: payment.tries_left }));
}

/** Staff sign in here for one review, so every change of screen signs them out. */
function render(/** @type {typeof shown} */ payment) {
  shown = payment;
  if (payment === undefined) showBanner("doubt", "offline.title", "", say("offline.text"));
  else if (!payment) showBanner("plain", "welcome", "", say("welcome.text"));
  else if (payment.state === "waiting") askToSign(payment);
  else if (payment.state === "review") awaitStaff(payment);
  else {
    const { state } = payment;
    showBanner(TONES[state], `payment.${state}`, about(payment), say(`payment.${state}.text`));
  }
  session.signOut();
}

/** @param {api.Payment} payment */
const about = ({ customer, amount }) => `${customer} · ${amount}`;

/** @param {api.Payment} payment */
function askToSign({ ticket, customer, amount }) {
  const signing = new Signing(say("pad.named", { customer }));

  /** Once the screen has moved on, this request's fate is old news. @param {Promise<api.Payment>} asked */
  async function follow(asked) {
    try {
      const payment = await asked;
      if (!showing.aborted) update(payment);
    } catch (error) {
      if (!showing.aborted) throw error;
    }
  }

  const showing = show({
    title: say("payment.title", { customer }),
    aside: [el("strong", { className: "amount" }, amount)],
    body: [signing.surface],
    actions: [
      button("payment.decline", () => follow(api.declinePayment(ticket)), "first"),
      signing.clearButton,
      submit("payment.pay"),
    ],
    onSubmit: () => follow(signing.send(({ body }) => api.signPayment(ticket, body))),
  });
}

/** @param {api.Payment} payment */
function awaitStaff(payment) {
  const { customer, amount, verdict } = payment;
  const back = () => render(shown);
  const look = button("payment.staff", () =>
    compare({ customer, amount, verdict: Number(verdict) }, back, back),
  );
  showBanner("doubt", "payment.review", about(payment), say("payment.review.text"), look);
}
