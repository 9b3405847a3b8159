// One review: a signature beside the nearest one on file, and a person's answer.

import * as api from "../api.js";
import { failedWith } from "../till/http.js";
import { session } from "../till/session.js";
import { box } from "../ui/dom.js";
import { show, showBanner } from "../ui/screen.js";
import { button, chip, figure, hint } from "../ui/widgets.js";
import { say, sayCode } from "../ui/words.js";

/** @typedef {{genuine: boolean, mine: boolean}} Answer `mine` is false if another came first. */

/** @param {api.Review} review */
export const isTooLate = ({ payment }) => payment === "cancelled" || payment === "expired";

/**
 * @param {api.Review} review
 * @param {(answer?: Answer) => unknown} leave Gets no answer if the review stays open.
 * @param {() => void} [whenSignedOut] For a screen whose tab does not close then.
 */
export async function compare(review, leave, whenSignedOut = () => {}) {
  let seen;
  try {
    seen = await api.comparison(review);
  } catch (error) {
    return leave({ genuine: earlierAnswer(error), mine: false });
  }

  /** @param {boolean} genuine */
  async function answer(genuine) {
    const recorded = await api.answer(review, genuine).then(() => genuine, earlierAnswer);
    session.refresh();
    await leave({ genuine: recorded, mine: recorded === genuine });
  }

  const reasons = seen.reason_codes.map((code) => sayCode("reason", code));
  const showing = show({
    title: say("compare.title", { customer: review.customer }),
    aside: [review.amount, isTooLate(review) && chip("review.too_late", "bad")],
    body: [
      hint([...new Set(reasons), say("compare.marks")].filter(Boolean).join(" ")),
      box("pair", figure(seen.query, say("compare.now")), figure(seen.reference, say("on_file"))),
    ],
    actions: [
      button("back", () => leave(), "first"),
      button("compare.no", () => answer(false), "wary"),
      button("compare.yes", () => answer(true), "primary"),
    ],
  });
  const close = () => session.holder("reviewer") || whenSignedOut();
  session.addEventListener("signout", close, { signal: showing });
}

/** @param {unknown} error */
function earlierAnswer(error) {
  if (!failedWith(error, "already_answered")) throw error;
  return error.facts.genuine === true;
}

/** @type {(review: api.Review, answer: Answer, next: HTMLElement) => void} */
export function showAnswer(review, { genuine, mine }, next) {
  const text = say(mine ? "answer.recorded" : "answer.earlier");
  if (!genuine) showBanner("bad", "refused", review.customer, text, next);
  else if (isTooLate(review)) {
    showBanner("doubt", "confirmed", review.customer, say("answer.too_late"), next);
  } else showBanner("good", "confirmed", review.customer, text, next);
}
