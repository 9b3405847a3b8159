// Tills of one group have each enrolled the same id. A manager chooses which enrolment stays.

import * as api from "../api.js";
import { box, el } from "../ui/dom.js";
import { confirm, show, showBanner } from "../ui/screen.js";
import { button, gallery, hint, onward, scroller } from "../ui/widgets.js";
import { dateAndTime, say } from "../ui/words.js";
import { erase } from "./customer.js";

/** @type {(customer: string, back: () => unknown) => Promise<void>} */
export async function rivals(customer, back) {
  const { sides } = await api.conflict(customer);

  /** @param {api.Side} side */
  function column({ code, till, enrolled_at, references }) {
    const origin = say("rivals.side", { till, time: dateAndTime(enrolled_at) });
    async function keep() {
      await confirm(say("rivals.keep.title", { till }), say("rivals.keep.text"), "rivals.keep");
      await api.choose(customer, code);
      showBanner("good", "rivals.kept", customer, origin, onward("customers.back", back));
    }
    const signatures = scroller(origin, gallery(references));
    return box("side", el("h2", {}, origin), signatures, button("rivals.keep", keep, "primary"));
  }

  show({
    title: say("rivals.title", { customer }),
    aside: [button("erase", () => erase(customer, back), "wary"), button("back", back)],
    body: [hint(say("rivals.text")), box("pair", ...sides.map(column))],
  });
}
