// Every till in one table, and a till's own days.

import { call } from "./api.js";
import { trends } from "./charts.js";
import { box, el, fill } from "./dom.js";
import { number, percent, rate, sentence, some, span, verdicts } from "./figures.js";
import { badge, button, card, dialog, heading, note, select, table } from "./widgets.js";

/** @typedef {Till & {on: TillOnModel | undefined}} Row */
/** @typedef {import("./dom.js").Child} Child */

const PAGE = 50;

/** @type {Record<string, [string, (row: Row) => unknown]>} */
export const FILTERS = {
  all: ["All tills", () => true],
  offline: ["Not online", (row) => !["online", "cloned"].includes(row.state)],
  problems: ["With a problem", (row) => row.problems.length || row.state === "cloned"],
  odd: ["Standing out", (row) => row.on?.oddities.length],
  behind: ["Not on their release", (row) => row.on && row.on.release < row.on.due],
  canaries: ["Canaries", (row) => row.on?.canary],
  backlog: ["With a backlog", (row) => row.open_reviews || row.behind],
};

/** These outlast each refresh. */
const asked = { search: "", column: "Notes", rising: false, page: 0 };

/** @type {(shown: Shown) => Row[]} */
export const rowsOf = ({ fleet, model }) => {
  const known = new Map(Object.entries(model.tills));
  return fleet.tills.map((till) => ({ ...till, on: known.get(till.name) }));
};

/** @param {TillOnModel["oddities"][0]} odd */
export const oddity = (odd) => `${odd.rate > odd.typical ? "more" : "fewer"} ${odd.measure}`;

/** @type {(shown: Shown, row: Row) => HTMLElement} */
export const tillLink = (shown, row) => button(row.name, () => showTill(shown, row), "link");

/** @param {Row} row */
const state = (row) =>
  badge(row.state === "online" ? "good" : row.state === "cloned" ? "bad" : "doubt", row.state);

/** @param {Row} row */
const notes = (row) => [
  ...row.problems.map((problem) => badge("bad", problem)),
  ...(row.on?.oddities ?? []).map((odd) => badge("doubt", oddity(odd))),
  row.on?.canary && badge("plain", "canary"),
];

/** @param {Row} row */
const release = ({ on }) =>
  on?.due ? `${on.release || "none"}${on.release < on.due ? ` → ${on.due}` : ""}` : "–";

/** Each is a heading, what it sorts by, and its cell. @param {Shown} shown */
function columns(shown) {
  /** @typedef {[string, (row: Row) => string | number, (row: Row) => Child]} Column */
  /** @type {(title: string, of: (row: Row) => number, as?: (value: number) => string) => Column} */
  const figure = (title, of, as = number) => [`#${title}`, (r) => of(r) || 0, (r) => as(of(r))];
  /** @type {(title: string, name: keyof Counts) => Column} */
  const share = (title, name) =>
    figure(title, (r) => (r.on ? rate(r.on.counts, name) : NaN), percent);
  /** @param {Row} row */
  const gravity = (row) =>
    4 * Number(Boolean(FILTERS.problems[1](row))) +
    2 * Number(Boolean(FILTERS.odd[1](row))) +
    Number(row.state !== "online");
  /** @type {Column[]} */
  const all = [
    ["Till", (r) => r.name, (r) => tillLink(shown, r)],
    ["Group", (r) => r.group ?? "", (r) => groupLink(shown, r.group)],
    ["State", (r) => r.state, state],
    figure(
      "Heard",
      (r) => shown.fleet.at - (r.heard_at ?? NaN),
      (ago) => (ago >= -60 ? span(ago) : "–"),
    ),
    ["Version", (r) => r.version, (r) => r.version || "–"],
    ["#Release", (r) => r.on?.release ?? 0, release],
    figure("Verdicts", (r) => (r.on ? verdicts(r.on.counts) : 0)),
    share("Accept", "accepted"),
    share("Review", "reviewed"),
    figure("Fraud", (r) => r.on?.counts.forged ?? 0),
    figure("Open reviews", (r) => r.open_reviews),
    figure("Records behind", (r) => r.behind),
    ["Notes", gravity, (r) => box("badges", ...notes(r))],
  ];
  return all;
}

/** @type {(shown: Shown, filter?: string) => Child[]} */
export function tills(shown, filter = "all") {
  const [all, known, listing] = [rowsOf(shown), columns(shown), box("listing")];
  const wanted = Object.hasOwn(FILTERS, filter) ? filter : "all";
  const order = new Intl.Collator("en", { numeric: true }).compare;

  /** @param {Partial<typeof asked>} change */
  function draw(change) {
    Object.assign(asked, change);
    const words = asked.search.trim().toLowerCase();
    const key = (known.find(([title]) => title === asked.column) ?? known[0])[1];
    const found = all
      .filter(FILTERS[wanted][1])
      .filter((r) =>
        [r.name, r.group, r.version, ...r.problems].join(" ").toLowerCase().includes(words),
      )
      .sort((a, b) => {
        const [x, y] = asked.rising ? [key(a), key(b)] : [key(b), key(a)];
        return (
          (typeof x === "string" ? order(x, String(y)) : x - Number(y)) || order(a.name, b.name)
        );
      });
    const last = Math.max(Math.ceil(found.length / PAGE) - 1, 0);
    const page = Math.min(asked.page, last);
    const rows = found.slice(page * PAGE, (page + 1) * PAGE);
    const headings = known.map(([column]) => {
      const sorted = column === asked.column;
      const rising = sorted ? !asked.rising : column[0] !== "#" && column !== "Notes";
      const cell = heading(column, (text) =>
        button(text, () => draw({ column, rising, page: 0 }), "sort"),
      );
      if (sorted) cell.ariaSort = asked.rising ? "ascending" : "descending";
      return cell;
    });
    const turn = (/** @type {string} */ text, /** @type {number} */ to) =>
      Object.assign(
        button(text, () => draw({ page: to })),
        { disabled: to < 0 || to > last },
      );
    const range = last ? `${page * PAGE + 1} to ${page * PAGE + rows.length} of ` : "";
    fill(
      listing,
      table(
        "Tills",
        headings,
        rows.map((row) => known.map(([, , cell]) => cell(row))),
      ),
      box(
        "actions",
        note(range + some(found.length, "till")),
        turn("Previous", page - 1),
        turn("Next", page + 1),
      ),
    );
  }

  const search = el("input", {
    type: "search",
    value: asked.search,
    ariaLabel: "Search",
    placeholder: "Till, group, version or problem",
    oninput: () => draw({ search: search.value, page: 0 }),
  });
  const choices = Object.entries(FILTERS).map(([name, [text, keep]]) => [
    name,
    `${text} (${all.filter(keep).length})`,
  ]);
  const pick = select("Show", choices, wanted, (name) => location.assign(`#tills/${name}`));
  draw({});
  return [
    card(
      `Tills, with their verdicts in the last ${shown.days} days`,
      box("tools", search, pick),
      listing,
    ),
  ];
}

/** For a link from elsewhere, which an old search must not narrow. */
export const clearSearch = () => Object.assign(asked, { search: "", page: 0 });

/** @type {(shown: Shown, row: Row) => void} */
function showTill(shown, row) {
  const facts = [
    row.group && `group ${row.group}`,
    row.version && `version ${row.version}`,
    `release ${release(row)}`,
    row.heard_at && `heard ${span(shown.fleet.at - row.heard_at)} ago`,
    some(row.open_reviews, "open review"),
    `${some(row.behind, "record")} behind`,
  ];
  const badges = box("badges", state(row), ...notes(row));
  showDays(shown, row.name, { till: row.name }, badges, note(facts.filter(Boolean).join(" · ")));
}

/** @type {(shown: Shown, group: string | null) => Child} */
export function groupLink(shown, group) {
  if (!group) return "–";
  const size = () => note(some(shown.fleet.tills.filter((t) => t.group === group).length, "till"));
  return button(group, () => showDays(shown, `Group ${group}`, { group }, size()), "link");
}

/** @type {(shown: Shown, title: string, whose: object, ...about: Child[]) => void} */
function showDays({ fleet, model, days }, title, whose, ...about) {
  const charts = box("listing", note("Loading…"));
  const close = button("Close", () => opened.close());
  const legend = note("The dashed lines are the whole fleet's.");
  const opened = dialog(title, ...about, charts, box("actions", legend, close));
  opened.className = "wide";
  call(`days?${new URLSearchParams({ ...whose, model: model.modality, days: `${days}` })}`).then(
    (own) => fill(charts, trends(own, fleet.at, model.days)),
    (error) => fill(charts, note(sentence(error.message))),
  );
}
