// Where a signature is made: the pad, or in its place an uploaded picture.

import { Pad } from "../pad.js";
import { Failure, failedWith } from "../till/http.js";
import { act, notify } from "./actions.js";
import { box, el, fill } from "./dom.js";
import { confirm, dialog } from "./screen.js";
import { button, figure, submit } from "./widgets.js";
import { say } from "./words.js";

/** @typedef {import("../api.js").Capture} Capture */

/** Answers that show that the till has not kept the signature. */
const NOT_KEPT = ["not_a_signature", "not_enrolled", "other_modality", "wrong_modality"];

/** It covers the pad, so that the rest of the signature is not taken for a whole one. */
function askAgain() {
  dialog((done) => ({
    title: say("pad.turned"),
    body: [el("p", {}, say("pad.turned.text"))],
    actions: [submit("sign_again")],
    onSubmit: done,
  })).catch(() => {});
}

export class Signing {
  #pad = new Pad();
  /** @type {Capture | null} */
  #picture = null;
  /** The till may have this signature, so only the very same may be sent again. */
  #inDoubt = false;
  surface = box("surface", this.#pad);
  clearButton = button("clear", () => this.#clearIfMeant());
  /** Called when the signature is new, or has become frozen or free. */
  onChange = () => {};

  /** @param {string} label */
  constructor(label) {
    this.label = label;
    this.#pad.addEventListener("change", () => this.#inked());
    this.#pad.addEventListener("restart", askAgain);
  }

  /** @param {string} text */
  set label(text) {
    this.#pad.setAttribute("label", text);
  }

  get empty() {
    return !this.#picture && this.#pad.empty;
  }

  get isPicture() {
    return this.#picture !== null;
  }

  get frozen() {
    return this.#pad.disabled;
  }

  /** Shows a file in the place of the pad. @type {(file: File, svg: string) => void} */
  usePicture(file, svg) {
    this.#pad.clear();
    this.#picture = { body: file, key: crypto.randomUUID() };
    fill(this.surface, figure(svg, say("upload.kept", { file: file.name })));
    this.#inked();
  }

  /**
   * Hands the signature to `use`. If no answer comes it stays frozen, so a retry is the same request.
   * @template Result
   * @param {(capture: Capture) => Promise<Result>} use
   */
  async send(use) {
    if (this.empty) throw new Failure("unsigned");
    this.#freeze(true);
    try {
      return await use(this.#picture ?? { body: this.#pad.capture, key: this.#pad.key });
    } catch (error) {
      if (error instanceof Failure && error.inDoubt) this.#inDoubt = true;
      if (failedWith(error, ...NOT_KEPT)) this.#inDoubt = false;
      if (failedWith(error, "not_a_signature")) this.#pad.clear();
      throw error;
    } finally {
      this.#freeze(this.#inDoubt);
    }
  }

  /** @param {boolean} frozen */
  #freeze(frozen) {
    this.#pad.disabled = frozen;
    this.onChange();
  }

  /** Enter now sends it. A field in which someone may still be typing keeps the focus. */
  #inked() {
    if (this.empty) return;
    notify("");
    if (document.activeElement instanceof HTMLInputElement) return;
    const send = this.surface.closest("form")?.querySelector("button.primary");
    if (send instanceof HTMLElement) send.focus();
  }

  async #clearIfMeant() {
    if (this.#inDoubt) await confirm(say("doubt.title"), say("doubt.text"), "doubt.yes");
    this.#inDoubt = false;
    this.#picture = null;
    this.#pad.clear();
    fill(this.surface, this.#pad);
    this.#freeze(false);
  }
}

/**
 * @param {(files: File[]) => unknown} use
 * @param {{multiple?: boolean, check?: () => void}} options `check` may refuse before any is picked.
 */
export function uploadButton(use, { multiple = false, check = () => {} } = {}) {
  const input = el("input", { type: "file", hidden: true, multiple });
  input.onchange = () => {
    const files = [...(input.files ?? [])];
    input.value = "";
    if (files.length) act(() => use(files));
  };
  function pick() {
    check();
    input.click();
  }
  return [input, button(multiple ? "upload.many" : "upload.one", pick, "first")];
}
