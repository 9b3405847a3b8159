// Looks something up as it is typed.

import { Cancelled, explain, notify } from "./actions.js";

const PAUSE_MS = 250;

/**
 * An answer that comes after more was typed, or after the screen has gone, is dropped.
 * @template Found
 * @param {HTMLInputElement} input
 * @param {(typed: string) => Promise<Found>} look
 * @param {(found: Found) => void} render
 */
export function whenTyped(input, look, render) {
  let timer = 0;
  input.addEventListener("input", () => {
    const typed = input.value;
    const stillWanted = () => input.isConnected && input.value === typed;
    clearTimeout(timer);
    timer = setTimeout(async () => {
      try {
        const found = stillWanted() && (await look(typed.trim()));
        if (found && stillWanted()) render(found);
      } catch (error) {
        if (stillWanted() && !(error instanceof Cancelled)) notify(explain(error));
      }
    }, PAUSE_MS);
  });
}
