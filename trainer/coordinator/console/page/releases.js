// Releases and rounds, and the actions on them.

import { box, el } from "./dom.js";
import { chosen, moment, number, percent, sentence, some, span } from "./figures.js";
import { ask, badge, button, card, field, note, table } from "./widgets.js";

/** @param {Shown} shown */
export function releases(shown) {
  const { fleet, model } = shown;
  const rounds = model.rounds.map((round) => [
    `${round.survey ? "survey" : "round"} ${round.number}`,
    moment(round.ended_at),
    `${round.unnamed.accepted ?? 0} of ${round.invited}`,
    percent(round.errors?.overall),
    round.note,
  ]);
  const events = model.events.map(([at, text]) => [moment(at), text]);
  return [
    box("pair", trial(shown), shipping(shown)),
    card(
      "Releases",
      model.releases.length ? list(shown) : note("The tills use their starter models."),
    ),
    card(
      "Rounds and surveys",
      ...fleet.doing.split("\n").map((line) => note(`Now: ${line}.`)),
      rounds.length > 0 &&
        table("Rounds", ["Round", "Ended (UTC)", "#Answers", "#EER", "Result"], rounds),
    ),
    events.length > 0 &&
      card("What was done", table("What was done", ["At (UTC)", "What"], events)),
  ];
}

/** @param {Shown} shown */
export function trial(shown) {
  const { fleet, model } = shown;
  const { waiting } = model;
  if (!waiting) {
    const last = model.events.find(([, text]) => text.includes("release"));
    return card(
      "No release is on trial",
      note(last ? `${moment(last[0])} UTC: ${last[1]}.` : "A new one will show here."),
    );
  }
  const rows = (waiting.finding?.changes ?? []).map(({ measure, times, low, high }) => [
    measure,
    `${times.toFixed(2)}×`,
    `${low.toFixed(2)} to ${high.toFixed(2)}`,
  ]);
  const headings = ["Canaries against the rest", "#Ratio", "#Confidence bounds"];
  return card(
    `Release ${waiting.number} is ${waiting.since ? "on trial" : "waiting"}`,
    el(
      "p",
      {},
      el("a", { href: "#tills/canaries" }, `On ${some(waiting.canaries.length, "till")}`),
      waiting.since ? ` for ${span(fleet.at - waiting.since)}. ` : ". ",
      waiting.finding ? sentence(waiting.finding.why) : !waiting.since && "It is yours to promote.",
    ),
    rows.length > 0 && table("The trial", headings, rows),
    box(
      "actions",
      button("Roll back…", () => rollBack(shown, model.release ?? 0)),
      button("Promote now…", () => promote(shown, waiting.number)),
    ),
  );
}

/** @param {Shown} shown */
function shipping(shown) {
  const { staging, named_canaries: named } = shown.model;
  const drawn =
    `A new release goes to ${chosen(staging.share)}% of the tills first, drawn at random. It is ` +
    "rolled back as soon as they surely do worse than the rest, and promoted once they surely " +
    `do not, after ${some(staging.hours, "hour")} at least.`;
  const how = named.length
    ? `A new release goes to the ${some(named.length, "till")} that you named, until you promote it.`
    : staging.share
      ? drawn
      : "A new release goes to every till at once.";
  return card(
    "Shipping",
    el("p", {}, how),
    box(
      "actions",
      button("Change…", () => stage(shown)),
      button("Publish a release…", () => publish(shown), "primary"),
    ),
  );
}

/** @param {Shown} shown */
function list(shown) {
  const { model } = shown;
  const held = Object.values(model.tills).map((till) => till?.release);
  const rows = model.releases.map((entry) => [
    String(entry.number),
    entry.name,
    entry.origin,
    percent(entry.errors.overall),
    number(held.filter((its) => its === entry.number).length),
    (entry.withdrawn && badge("bad", "withdrawn")) ||
      (entry.number === model.release && badge("good", "the fleet's")) ||
      (entry.number === model.waiting?.number && badge("plain", "the canaries'")),
    entry.number < (model.release ?? 0) &&
      button(`Go back to ${entry.number}…`, () => rollBack(shown, entry.number), "link"),
  ]);
  return table("Releases", ["Release", "Model", "From", "#EER", "#Tills", "Now", "Action"], rows);
}

/** @type {(shown: Shown, number: number) => void} */
const promote = ({ fleet, model, act }, number) =>
  ask(
    `Promote release ${number}?`,
    "Promote",
    () => act("promote", { model: model.modality, number }),
    el(
      "p",
      {},
      `All ${some(fleet.tills.length, "till")} get it now, whatever its canaries would have shown.`,
    ),
  );

/** @type {(shown: Shown, number: number) => void} */
const rollBack = ({ model, act }, number) =>
  ask(
    `Roll back to release ${number}?`,
    "Roll back",
    () => act("rollback", { model: model.modality, number }),
    el(
      "p",
      {},
      "Every till gets that model and its thresholds under a new number. Later releases are withdrawn, and what rounds have learned since is dropped.",
    ),
  );

/** @param {Shown} shown */
function publish({ act }) {
  const file = el("input", { type: "file", required: true });
  ask(
    "Publish a release",
    "Publish",
    () => act("publish", file.files?.[0] ?? new Blob()),
    el(
      "p",
      {},
      "Evaluate it first: canaries soon show more reviews, but fraud takes time to come to light.",
    ),
    field("A file from tillsign-trainer export", file),
  );
}

/** @param {Shown} shown */
function stage({ model, act }) {
  const limits = { type: "number", required: true, min: "0", step: "any" };
  const share = el("input", { ...limits, max: "50", value: chosen(model.staging.share) });
  const hours = el("input", { ...limits, max: "720", value: String(model.staging.hours) });
  const body = () => ({
    model: model.modality,
    share: share.valueAsNumber / 100,
    hours: hours.valueAsNumber,
  });
  ask(
    "How new releases are tried",
    "Save",
    () => act("staging", body()),
    field("Canaries, in % of the tills. With 0, all get a release at once", share),
    field("The shortest trial, in hours", hours),
  );
}
