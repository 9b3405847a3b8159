// The parts that every screen is made of.

import { box, el } from "./dom.js";
import { sentence } from "./figures.js";

/** @typedef {import("./dom.js").Child} Child */

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
export const card = (title, ...children) => el("section", {}, el("h2", {}, title), ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const note = (...children) => el("p", { className: "note" }, ...children);

/** @type {(tone: Tone, text: string) => HTMLElement} */
export const badge = (tone, text) => el("span", { className: `badge ${tone}` }, text);

/** @type {(text: string, onclick: () => void, className?: string) => HTMLButtonElement} */
export const button = (text, onclick, className = "") =>
  el("button", { type: "button", onclick, className }, text);

/** @type {(text: string, control: HTMLElement) => HTMLElement} */
export const field = (text, control) => el("label", {}, text, control);

/** @type {(ariaLabel: string, choices: string[][], value: string, pick: (value: string) => void) => HTMLElement} */
export function select(ariaLabel, choices, value, pick) {
  const options = choices.map(([key, text]) =>
    el("option", { value: key, selected: key === value }, text),
  );
  const list = el("select", { ariaLabel, onchange: () => pick(list.value) }, ...options);
  return list;
}

/**
 * @param {string} ariaLabel
 * @param {(string | HTMLTableCellElement)[]} headings A leading # marks a column of numbers.
 * @param {Child[][]} rows
 */
export function table(ariaLabel, headings, rows) {
  const heads = headings.map((it) => (typeof it === "string" ? heading(it) : it));
  const cells = (/** @type {Child[]} */ row) =>
    row.map((cell, at) => el("td", { className: heads[at].className }, cell));
  const body = el("tbody", {}, ...rows.map((row) => el("tr", {}, ...cells(row))));
  const grid = el("table", {}, el("thead", {}, el("tr", {}, ...heads)), body);
  return el("div", { className: "scroll", role: "group", tabIndex: 0, ariaLabel }, grid);
}

/** @type {(text: string, wrap?: (text: string) => Child) => HTMLTableCellElement} */
export const heading = (text, wrap = (plain) => plain) =>
  el(
    "th",
    { scope: "col", className: text[0] === "#" ? "figure" : "" },
    wrap(text.replace("#", "")),
  );

/** @type {(title: string, ...children: Child[]) => HTMLDialogElement} */
export function dialog(title, ...children) {
  const shown = el("dialog", { ariaLabel: title }, el("h2", {}, title), ...children);
  shown.onclose = () => shown.remove();
  document.body.append(shown);
  shown.showModal();
  return shown;
}

/**
 * Asks first, and stays open with the hub's reason if that refuses.
 * @type {(title: string, verb: string, action: () => Promise<void>, ...children: Child[]) => void}
 */
export function ask(title, verb, action, ...children) {
  const failure = el("p", { className: "failure", role: "alert" });
  const go = el("button", { className: "primary" }, verb);
  const cancel = button("Cancel", () => shown.close());
  const form = el("form", {}, ...children, failure, box("actions", cancel, go));
  const shown = dialog(title, form);
  form.onsubmit = async (event) => {
    event.preventDefault();
    go.disabled = true;
    try {
      await action();
      shown.close();
    } catch (error) {
      failure.textContent = sentence(/** @type {Error} */ (error).message);
    }
    go.disabled = false;
  };
}
