// The erasures that a till has yet to confirm.

import { DAY, listed, some, span } from "./figures.js";
import { badge, card, note, table } from "./widgets.js";

/** @param {Shown} shown */
export function erasures({ fleet }) {
  const rows = fleet.erasures.map(({ erasure, group, by, at, unconfirmed }) => {
    const waited = fleet.at - Date.parse(at) / 1000;
    const age = badge(waited > 7 * DAY ? "bad" : "plain", span(waited));
    return [erasure, group, by, age, listed(unconfirmed, 8)];
  });
  const held = fleet.tills.filter((till) => till.problems.includes("its changes are held"));
  const oldest =
    rows.length < fleet.erasures_waiting ? `These are the oldest ${rows.length}. ` : "";
  return [
    card(
      `${some(fleet.erasures_waiting, "erasure")} waiting`,
      rows.length
        ? note(
            `${oldest}A till holds the customer's signatures until it confirms: bring it online.`,
          )
        : note("Every till has confirmed every erasure that the hub has."),
      rows.length > 0 &&
        table("Erasures", ["Erasure", "Group", "Made at", "Waiting", "Yet to confirm"], rows),
    ),
    held.length > 0 &&
      card(
        "Tills whose erasures are held",
        note(
          `Past their limit for a day: ${listed(
            held.map((till) => till.name),
            50,
          )}.`,
        ),
        note(
          "Ask the shop, and then run tillsign-trainer groups allow NAME COUNT, or revoke the till.",
        ),
      ),
  ];
}
