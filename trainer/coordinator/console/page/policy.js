// The error rates of the fleet and of its groups.

import { box, el } from "./dom.js";
import { chosen, RATE_NAMES, RATES, some } from "./figures.js";
import { promises } from "./overview.js";
import { ask, button, card, field, note, select, table } from "./widgets.js";

/** @param {Shown} shown */
export function policy(shown) {
  const { fleet, model } = shown;
  const rows = [null, ...Object.keys(fleet.policies.groups).sort()].map((group) => [
    group ? `group ${group}` : "the fleet",
    ...RATE_NAMES.map((name) => {
      const own = ratesOf(fleet, group)[name];
      const rate = fleet.policies.fleet[name] ?? model.policy?.[name];
      const whose = group ? "the fleet's" : "the release's";
      return own ? el("b", {}, `${chosen(own)}%`) : `${rate ? `${chosen(rate)}%, ` : ""}${whose}`;
    }),
    button(`Change ${group ?? "the fleet's"}…`, () => change(shown, group), "link"),
  ]);
  const choices = [["", "Set a group's rates…"], ...fleet.groups.map((name) => [name, name])];
  const groups = select("Set a group's rates", choices, "", (name) => {
    /** @type {HTMLSelectElement} */ (groups).value = "";
    change(shown, name);
  });
  return [
    card(
      "Policy",
      note(
        "The most errors of each sort that you take. A till's own setting can only be stricter. Fewer forgeries accepted means more reviews.",
      ),
      table("Policy", ["For", ...RATE_NAMES.map((name) => `#${RATES[name]}`), "Action"], rows),
      fleet.groups.length > 0 && box("actions", groups),
    ),
    promises(model),
  ];
}

/** @type {(fleet: Fleet, group: string | null) => Partial<Policy>} */
const ratesOf = ({ policies }, group) =>
  group ? (new Map(Object.entries(policies.groups)).get(group) ?? {}) : policies.fleet;

/** @type {(shown: Shown, group: string | null) => void} */
function change({ fleet, act }, group) {
  const held = ratesOf(fleet, group);
  const inputs = RATE_NAMES.map((name) => {
    const value = held[name] ? chosen(held[name]) : "";
    const placeholder = group ? "the fleet's" : "the release's";
    return el("input", {
      name,
      type: "number",
      min: "0.01",
      max: "50",
      step: "any",
      value,
      placeholder,
    });
  });
  const rates = () => inputs.map((it) => [it.name, it.value ? it.valueAsNumber / 100 : null]);
  const tills = fleet.tills.filter((till) => !group || till.group === group).length;
  ask(
    `The policy of ${group ? `group ${group}` : "the fleet"}`,
    `Send to ${some(tills, "till")}`,
    () => act("policy", { group, ...Object.fromEntries(rates()) }),
    ...inputs.map((input, at) => field(`${RATES[RATE_NAMES[at]]}, at most, in %`, input)),
  );
}
