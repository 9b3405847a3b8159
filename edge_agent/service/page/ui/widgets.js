// The small parts that screens are made of.

import { Failure } from "../till/http.js";
import { act } from "./actions.js";
import { box, el } from "./dom.js";
import { say } from "./words.js";

/**
 * @typedef {import("./dom.js").Child} Child
 * @typedef {import("./words.js").Word} Word
 * @typedef {"good" | "doubt" | "bad" | "plain"} Tone
 */

/** @type {(word: Word, work: () => unknown, className?: string) => HTMLButtonElement} */
export const button = (word, work, className = "") =>
  el("button", { type: "button", className, onclick: () => act(work) }, say(word));

/** The way on, which has the focus. @type {(word: Word, work: () => unknown) => HTMLElement} */
export const onward = (word, work) =>
  Object.assign(button(word, work, "primary"), { autofocus: true });

/** @type {(word: Word, current: boolean, open: () => unknown) => HTMLElement} */
export const tab = (word, current, open) =>
  Object.assign(button(word, open), { ariaCurrent: current ? "true" : null });

/** The button that Enter presses. @type {(word: Word, className?: string) => HTMLButtonElement} */
export const submit = (word, className = "primary") => el("button", { className }, say(word));

/** @param {Partial<HTMLInputElement>} properties */
export const textInput = (properties = {}) =>
  el("input", { autocomplete: "off", autocapitalize: "off", spellcheck: false, ...properties });

/** @type {(word: Word, input: HTMLElement) => HTMLElement} */
export const field = (word, input) => el("label", { className: "field" }, say(word), input);

/**
 * What was typed. If that is nothing, it asks for it.
 * @param {HTMLInputElement} input
 * @param {string} code
 */
export function required(input, code) {
  if (input.type === "checkbox" ? input.checked : input.value.trim()) return input.value.trim();
  input.focus();
  throw new Failure(code);
}

/** @param {Word} word */
export function tick(word) {
  const input = el("input", { type: "checkbox" });
  return { input, label: el("label", { className: "tick" }, input, el("span", {}, say(word))) };
}

/** @param {string} text */
export const hint = (text) => el("p", { className: "hint" }, text);

/** @type {(word: Word, tone?: Tone) => HTMLElement} */
export const chip = (word, tone = "plain") => el("span", { className: `chip ${tone}` }, say(word));

/** As an image, an SVG can run nothing. @type {(svg: string, alt: string) => HTMLElement} */
export const drawing = (svg, alt) =>
  el("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}`, alt, draggable: false });

/** @type {(svg: string, caption: string, ...more: Child[]) => HTMLElement} */
export const figure = (svg, caption, ...more) =>
  el("figure", {}, el("figcaption", {}, el("span", {}, caption), ...more), drawing(svg, caption));

/** @type {(svgs: string[]) => HTMLElement} */
export const gallery = (svgs) =>
  box("gallery", ...svgs.map((svg, at) => figure(svg, say("signature", { number: at + 1 }))));

/** A part of a screen that may be longer than the screen. Keys can scroll it. */
export const scroller = (/** @type {string} */ ariaLabel, /** @type {Child[]} */ ...children) =>
  el("section", { className: "scroller", tabIndex: 0, ariaLabel }, ...children);

/** @type {(rows: HTMLElement[], none: Word) => HTMLElement} */
export const list = (rows, none) =>
  rows.length ? el("ul", {}, ...rows) : el("p", { className: "none" }, say(none));

/** @type {(name: string, detail: string) => HTMLElement} */
const naming = (name, detail) =>
  el("span", { className: "naming" }, el("strong", {}, name), el("small", {}, detail));

/** @type {(name: string, detail: string, ...more: Child[]) => HTMLElement} */
export const row = (name, detail, ...more) =>
  el("li", { className: "row" }, naming(name, detail), ...more);

/** @type {(name: string, detail: string, open: () => unknown, ...more: Child[]) => HTMLElement} */
export function rowThatOpens(name, detail, open, ...more) {
  const onclick = () => act(open);
  const content = [naming(name, detail), ...more];
  return el("li", {}, el("button", { type: "button", className: "row", onclick }, ...content));
}
