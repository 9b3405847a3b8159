// The layout that every screen and dialog has, and showing them.

import { act, Cancelled, settle } from "./actions.js";
import { box, el, fill, landmark } from "./dom.js";
import { button, submit } from "./widgets.js";
import { say } from "./words.js";

/**
 * @typedef {import("./dom.js").Child} Child
 * @typedef {object} View
 * @property {string} title
 * @property {string} [look] Classes of the style sheet.
 * @property {Child[]} [aside] Beside the title.
 * @property {Child[]} body
 * @property {Child[]} [actions]
 * @property {() => unknown} [onSubmit] For Enter, and the submit button.
 */

let showing = new AbortController();

/** @param {View} view */
function form({ title, look = "", aside = [], body, actions = [], onSubmit }) {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    if (onSubmit) act(onSubmit);
  };
  return el(
    "form",
    { className: `view ${look}`, ariaLabel: title, noValidate: true, onsubmit },
    box("head", el("h1", { tabIndex: -1 }, title), ...aside),
    box("body", ...body),
    el("p", { className: "notice", role: "alert" }),
    box("actions", ...actions),
  );
}

/** @param {Element} layer */
function arrive(layer) {
  const first = layer.querySelector("[autofocus]") ?? layer.querySelector("h1");
  /** @type {HTMLElement} */ (first).focus();
  settle();
}

/** Gives a signal that is aborted when the next screen comes. @param {View} view */
export function show(view) {
  for (const open of document.querySelectorAll("dialog")) open.dispatchEvent(new Event("close"));
  showing.abort();
  showing = new AbortController();
  fill(landmark("main"), form(view));
  document.title = `${view.title} – ${say("title")}`;
  arrive(landmark("main"));
  return showing.signal;
}

/**
 * A result, in a colour and a size that can be read across the counter.
 * @param {import("./widgets.js").Tone} tone
 * @param {import("./words.js").Word} title
 * @param {string} about Whom or what it concerns.
 * @param {string} text
 * @param {Child[]} actions
 */
export function showBanner(tone, title, about, text, ...actions) {
  const body = [about && el("strong", {}, about), el("p", {}, text)];
  return show({ title: say(title), look: `banner ${tone}`, body, actions });
}

/**
 * Shows a view over the screen, which stays as it is. Throws Cancelled if it is dismissed.
 * @param {(done: () => void, cancel: HTMLElement) => View} build
 * @returns {Promise<void>}
 */
export function dialog(build) {
  return new Promise((resolve, reject) => {
    const element = el("dialog", { onclose: cancel });
    function close() {
      element.close();
      element.remove();
      settle();
    }
    function done() {
      close();
      resolve();
    }
    function cancel() {
      close();
      reject(new Cancelled());
    }
    const view = build(done, button("back", cancel));
    element.ariaLabel = view.title;
    fill(element, form(view));
    document.body.append(element);
    element.showModal();
    arrive(element);
  });
}

/**
 * Asks before something that cannot be undone.
 * @param {string} title
 * @param {string} text
 * @param {import("./words.js").Word} yes
 */
export function confirm(title, text, yes, look = "danger") {
  return dialog((done, cancel) => ({
    title,
    body: [el("p", {}, text)],
    actions: [cancel, submit(yes, look)],
    onSubmit: done,
  }));
}
