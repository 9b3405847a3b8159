// The cashier's screen: a customer, their signature, and the verdict.

import * as api from "../api.js";
import { Failure, failedWith } from "../till/http.js";
import { session } from "../till/session.js";
import { box, el, fill } from "../ui/dom.js";
import { show, showBanner } from "../ui/screen.js";
import { Signing, uploadButton } from "../ui/signing.js";
import { whenTyped } from "../ui/typing.js";
import { button, chip, field, onward, required, submit, textInput } from "../ui/widgets.js";
import { say } from "../ui/words.js";
import { compare, showAnswer } from "./review.js";

export function pay(value = "") {
  const input = textInput({ value, maxLength: 200, autofocus: true });
  const standing = el("output");
  const label = (customer = input.value.trim()) =>
    customer ? say("pad.named", { customer }) : say("pad.label");
  const signing = new Signing(label());
  signing.onChange = () => {
    input.readOnly = signing.frozen;
  };
  input.oninput = () => {
    signing.label = label();
    fill(standing);
  };

  /** @param {{enrolled: boolean} | null} found */
  function showStanding(found) {
    if (found) fill(standing, found.enrolled ? chip("enrolled", "good") : chip("unknown", "bad"));
  }
  whenTyped(input, async (typed) => (typed ? api.enrolled(typed) : null), showStanding);

  /** @param {string} customer */
  async function expect(customer) {
    const found = await api.enrolled(customer);
    showStanding(found);
    if (!found.enrolled) throw new Failure("not_enrolled");
  }

  async function check() {
    const customer = required(input, "no_customer");
    // A scanner ends an id with Enter. Selected, it gives way to the next scan.
    const scanned = signing.empty && document.activeElement === input;
    if (scanned) input.select();
    try {
      if (scanned) await expect(customer);
      else showVerdict(await signing.send((capture) => api.verify(customer, capture)));
    } catch (error) {
      if (failedWith(error, "not_enrolled")) input.focus();
      throw error;
    }
  }

  function refuseIfFrozen() {
    if (signing.frozen) throw new Failure("no_answer");
  }

  show({
    title: say("pay.title"),
    aside: [box("field", field("customer", input), standing)],
    body: [signing.surface],
    actions: [
      ...uploadButton(async ([file]) => signing.usePicture(file, (await api.preview(file)).svg), {
        check: refuseIfFrozen,
      }),
      signing.clearButton,
      submit("check"),
    ],
    onSubmit: check,
  });
}

/** @param {api.Verdict} verdict */
function showVerdict(verdict) {
  const { customer, decision } = verdict;
  const next = onward("pay.next", () => pay());
  if (decision === "accept")
    return showBanner("good", "accept", customer, say("accept.text"), next);
  if (decision === "reject") {
    const again = button("sign_again", () => pay(customer));
    return showBanner("bad", "reject", customer, say("reject.text"), again, next);
  }
  session.refresh();
  const later = button("review.later", () => pay());
  const look = onward("review.compare", () => review(verdict));
  return showBanner("doubt", "review", customer, say("review.text"), later, look);
}

/** Someone who signs in for this review is signed out after it. @param {api.Verdict} verdict */
function review(verdict) {
  const asked = { customer: verdict.customer, verdict: verdict.id };
  const calledOver = !session.holder("reviewer");
  /** @param {import("./review.js").Answer} [answer] */
  function leave(answer) {
    const next = onward("pay.next", () => pay());
    if (answer) showAnswer(asked, answer, next);
    else showVerdict(verdict);
    if (calledOver) session.signOut();
  }
  return compare(asked, leave, leave);
}
