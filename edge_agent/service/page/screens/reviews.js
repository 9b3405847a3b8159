// The queue of open reviews.

import * as api from "../api.js";
import { session } from "../till/session.js";
import { show } from "../ui/screen.js";
import { button, chip, hint, list, onward, rowThatOpens, scroller } from "../ui/widgets.js";
import { dateAndTime, say } from "../ui/words.js";
import { compare, isTooLate, showAnswer } from "./review.js";

export async function reviews() {
  const open = await api.reviews();
  const title = say("reviews.title");
  session.refresh();
  show({
    title,
    aside: [button("refresh", reviews, "quiet")],
    body: [
      scroller(title, list(open.reviews.map(rowOf), "reviews.none")),
      open.more && hint(say("reviews.more")),
    ],
  });
}

/** @param {api.Review} review */
function rowOf(review) {
  const { customer, time, transaction, amount } = review;
  const detail = [time && dateAndTime(time), transaction, amount].filter(Boolean).join(" · ");
  const open = () =>
    compare(review, (answer) =>
      answer ? showAnswer(review, answer, onward("reviews.back", reviews)) : reviews(),
    );
  return rowThatOpens(customer, detail, open, isTooLate(review) && chip("review.too_late", "bad"));
}
