// What a press sets off: one action at a time, and a failure told in words.

import { Failure } from "../till/http.js";
import { say, sayCode } from "./words.js";

const DOUBLE_TAP_MS = 500;

/** Thrown when someone backs out of a dialog. It ends the action, and nothing is said. */
export class Cancelled extends Error {}

/** The open dialog, or else the page. */
const topLayer = () => [...document.querySelectorAll("dialog")].pop() ?? document.body;

/** Shows a message on the screen or dialog in front, or with "" takes it away. @param {string} text */
export function notify(text) {
  const notice = topLayer().querySelector(".notice");
  if (notice) notice.textContent = text;
}

/** @param {unknown} error */
export function explain(error) {
  if (!(error instanceof Failure)) reportError(error);
  const known = error instanceof Failure && sayCode("error", error.code, error.facts);
  return known || say("error.unknown");
}

/** Runs `work`, unless another action still runs. @param {() => unknown} work */
export async function act(work) {
  const { classList } = topLayer();
  if (classList.contains("busy")) return;
  classList.add("busy");
  notify("");
  try {
    await work();
  } catch (error) {
    if (!(error instanceof Cancelled)) notify(explain(error));
  } finally {
    classList.remove("busy");
  }
}

let settling = 0;

/** For a moment no button responds, so that a second tap cannot press what has just appeared. */
export function settle() {
  document.body.classList.add("settling");
  clearTimeout(settling);
  settling = setTimeout(() => document.body.classList.remove("settling"), DOUBLE_TAP_MS);
}

// The style sheet shuts out pointers meanwhile, and this shuts out keys.
addEventListener("keydown", (event) => {
  const presses = event.target instanceof HTMLButtonElement && ["Enter", " "].includes(event.key);
  const early = event.repeat || document.body.classList.contains("settling");
  if (presses && early) event.preventDefault();
});
