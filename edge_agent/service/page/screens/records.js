// A customer's recent verdicts and their receipts, each of which can be reported as fraud.

import * as api from "../api.js";
import { el } from "../ui/dom.js";
import { confirm } from "../ui/screen.js";
import { button, chip, list, row } from "../ui/widgets.js";
import { dateAndTime, say } from "../ui/words.js";

/** @typedef {(found: api.Customer, reload: () => unknown) => HTMLElement[]} Part */

const SAVE_MS = 60_000;

/** @type {Part} */
export function history({ customer, history }, reload) {
  const rows = history.map((entry) =>
    row(
      entry.time ? dateAndTime(entry.time) : say("history.undated"),
      entry.transaction ?? "",
      outcomeChip(entry),
      fraudButton(entry, customer, { verdict: entry.verdict }, reload),
    ),
  );
  return [list(rows, "history.none")];
}

/** @type {Part} */
export function receipts({ customer, receipts }, reload) {
  const rows = receipts.map(({ transaction, ...outcome }) =>
    row(
      transaction,
      outcome.time ? dateAndTime(outcome.time) : "",
      outcomeChip(outcome),
      button("evidence", () => saveEvidence(customer, transaction)),
      fraudButton(outcome, customer, { transaction }, reload),
    ),
  );
  return [list(rows, "receipts.none")];
}

/** @param {api.Outcome} outcome */
function outcomeChip({ decision, genuine }) {
  if (genuine !== null) return genuine ? chip("confirmed", "good") : chip("forged", "bad");
  if (decision === "review") return chip("unanswered", "doubt");
  return chip(decision, decision === "accept" ? "good" : "bad");
}

/**
 * Only for a signature that may have paid.
 * @param {api.Outcome} outcome
 * @param {string} customer
 * @param {Parameters<typeof api.reportFraud>[1]} which
 * @param {() => unknown} reload
 */
function fraudButton({ decision, genuine }, customer, which, reload) {
  async function report() {
    await confirm(say("fraud.title"), say("fraud.text", { customer }), "fraud");
    await api.reportFraud(customer, which);
    await reload();
  }
  return (genuine ?? decision !== "reject") && button("fraud", report, "wary");
}

/** @type {(customer: string, transaction: string) => Promise<void>} */
async function saveEvidence(customer, transaction) {
  const href = URL.createObjectURL(await api.evidence(customer, transaction));
  el("a", { href, download: `${say("evidence.file", { transaction })}.html` }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVE_MS);
}
