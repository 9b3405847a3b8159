// The first screen: what needs attention, and how the fleet is doing.

import { trends } from "./charts.js";
import { box, el } from "./dom.js";
import { chosen, DAY, listed, percent, RATE_NAMES, RATES, some, span } from "./figures.js";
import { trial } from "./releases.js";
import { FILTERS, groupLink, oddity, rowsOf, tillLink } from "./tills.js";
import { badge, card, note, table } from "./widgets.js";

const STANDING_OUT = 6;

/** @param {Shown} shown */
export function overview(shown) {
  const { fleet, model, days } = shown;
  const rates = trends(model.days, fleet.at);
  return [
    attention(shown),
    card(`Verdicts in the last ${days} days`, rates),
    box("pair", standingOut(shown), trial(shown)),
    promises(model),
  ];
}

/** @type {(measured: Measured, name: RateName) => boolean} */
const missed = ({ rates, promised }, name) => (rates[name] ?? 0) > promised[name];

/** @param {Shown} shown */
function attention(shown) {
  const { fleet, model } = shown;
  const count = (/** @type {string} */ filter) => rowsOf(shown).filter(FILTERS[filter][1]).length;
  const [offline, troubled, behind] = ["offline", "problems", "behind"].map(count);
  const reviews = fleet.tills.reduce((sum, till) => sum + till.open_reviews, 0);
  const waited = fleet.erasures.length ? fleet.at - Date.parse(fleet.erasures[0].at) / 1000 : 0;
  const broken = model.measured.filter((row) => RATE_NAMES.some((name) => missed(row, name)));
  /** @type {[string, string, string, Tone][]} */
  const facts = [
    [
      "#tills/offline",
      `${fleet.tills.length - offline} of ${some(fleet.tills.length, "till")} online`,
      offline ? `${offline} cannot be reached` : "All can be reached",
      offline ? "doubt" : "good",
    ],
    [
      "#tills/problems",
      troubled ? `${some(troubled, "till")} with a problem` : "No till has a problem",
      `${some(reviews, "review")} open in the shops`,
      troubled ? "bad" : "good",
    ],
    [
      behind ? "#tills/behind" : "#releases",
      model.release ? `Release ${model.release}` : "No release yet",
      behind ? `${some(behind, "till")} yet to take theirs` : "Every till is up to date",
      behind ? "doubt" : "good",
    ],
    [
      "#policy",
      broken.length ? "A promised rate is missed" : "No promise is missed",
      model.measured.length ? "As measured in the drills" : "But no drills have measured them",
      broken.length ? "bad" : model.measured.length ? "good" : "plain",
    ],
    [
      "#erasures",
      `${some(fleet.erasures_waiting, "erasure")} waiting`,
      waited ? `The oldest for ${span(waited)}` : "All are confirmed",
      waited > 7 * DAY ? "bad" : waited ? "doubt" : "good",
    ],
  ];
  const links = facts.map(([href, title, text, tone]) =>
    el("a", { href, className: `fact ${tone}` }, el("b", {}, title), text),
  );
  return box("facts", ...links);
}

/** @param {Shown} shown */
function standingOut(shown) {
  const found = rowsOf(shown)
    .flatMap((row) => (row.on?.oddities ?? []).map((odd) => ({ row, ...odd })))
    .sort((a, b) => b.rate / (b.typical + 0.001) - a.rate / (a.typical + 0.001));
  const rows = found
    .slice(0, STANDING_OUT)
    .map(({ row, measure, rate, typical }) => [
      tillLink(shown, row),
      groupLink(shown, row.group),
      badge(measure === "fraud" ? "bad" : "doubt", oddity({ measure, rate, typical })),
      percent(rate),
      percent(typical),
    ]);
  const title = "Tills that stand out";
  return card(
    title,
    rows.length
      ? table(title, ["Till", "Group", "By", "#Its rate", "#Typical"], rows)
      : note("None differs from the rest by more than chance."),
    found.length > rows.length && note(el("a", { href: "#tills/odd" }, "Show them all")),
  );
}

/** @param {Model} model */
export function promises(model) {
  const title = "Error rates, as measured in the drills and as promised";
  if (!model.measured.length) {
    return card(title, note("No tills have measured the fleet's release on their drills yet."));
  }
  const named = model.measured.some((row) => row.population);
  const rows = model.measured.map((row) => [
    row.population || (named ? "the other tills" : "all tills"),
    listed(row.groups) || "the fleet's",
    row.rates.kind,
    el(
      "span",
      {},
      `${row.rates.writers} at ${some(row.rates.tills, "till")} `,
      !row.rates.strong && badge("doubt", "few"),
    ),
    ...RATE_NAMES.map((name) =>
      el(
        "span",
        {},
        missed(row, name)
          ? badge("bad", `missed: ${percent(row.rates[name])}`)
          : percent(row.rates[name]),
        el("small", {}, `≤ ${chosen(row.promised[name])}%`),
      ),
    ),
    percent(row.rates.genuine_accepted),
  ]);
  const rates = RATE_NAMES.map((name) => `#${RATES[name]}`);
  const headings = ["Population", "Policy", "Capture", "People", ...rates, "#Genuine accepted"];
  return card(title, table(title, headings, rows));
}
