// Builds elements. Text is only ever set as text, so nobody's id can become markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 */
export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  fill(element, ...children);
  return /** @type {HTMLElementTagNameMap[Tag]} */ (element);
}

/** @type {(className: string, ...children: Child[]) => HTMLElement} */
export const box = (className, ...children) => el("div", { className }, ...children);

/** Replaces an element's children. @type {(parent: Element, ...children: Child[]) => void} */
export function fill(parent, ...children) {
  parent.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/** An element that index.html has. @param {"header" | "main"} tag */
export const landmark = (tag) => document.getElementsByTagName(tag)[0];
