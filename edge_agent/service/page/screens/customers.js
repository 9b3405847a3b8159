// Finds a customer.

import * as api from "../api.js";
import { box, el, fill } from "../ui/dom.js";
import { show } from "../ui/screen.js";
import { whenTyped } from "../ui/typing.js";
import { chip, field, hint, list, rowThatOpens, scroller, tab, textInput } from "../ui/widgets.js";
import { date, say } from "../ui/words.js";
import { customer } from "./customer.js";
import { rivals } from "./rivals.js";

/** @typedef {"all" | "held" | "rivals"} Filter */

/** @type {(value?: string, filter?: Filter) => Promise<void>} */
export async function customers(value = "", filter = "all") {
  const title = say("customers.title");
  const input = textInput({ type: "search", value, maxLength: 200, autofocus: true });
  const results = box("body");
  const disputed = (await api.conflicts()).customers;
  const back = () => customers(input.value.trim(), filter);

  /** @param {string} search */
  async function find(search) {
    if (filter === "rivals" && !search) return { rows: disputed.map(rivalsRow), more: false };
    const found = await api.customers(filter === "held" && !search ? { held: true } : { search });
    // Someone with both pen and picture references is listed twice.
    const each = new Map(found.customers.map((enrolment) => [enrolment.customer, enrolment]));
    return { rows: [...each.values()].map(customerRow), more: found.more };
  }

  /** @param {string} id */
  function rivalsRow(id) {
    const open = () => rivals(id, back);
    return rowThatOpens(id, say("rivals.choose"), open, chip("filter.rivals", "bad"));
  }

  /** @param {api.Enrolment} enrolment */
  function customerRow({ customer: id, enrolled_at, held, in_conflict }) {
    if (in_conflict) return rivalsRow(id);
    const detail = say("customer.since", { date: date(enrolled_at) });
    return rowThatOpens(id, detail, () => customer(id, back), held && chip("held", "doubt"));
  }

  /** @param {{rows: HTMLElement[], more: boolean}} found */
  function render({ rows, more }) {
    const searching = Boolean(input.value.trim());
    /** @type {Filter[]} */
    const filters = disputed.length ? ["all", "held", "rivals"] : ["all", "held"];
    const tabs = filters.map((each) =>
      tab(`filter.${each}`, each === (searching ? "all" : filter), () => customers("", each)),
    );
    fill(
      results,
      el("nav", { ariaLabel: say("filters") }, ...tabs),
      scroller(title, list(rows, "customers.none"), more && hint(say("customers.more"))),
    );
  }

  render(await find(value));
  whenTyped(input, find, render);
  const onSubmit = async () => render(await find(input.value.trim()));
  show({ title, aside: [field("search", input)], body: [results], onSubmit });
}
