// Every word that the page shows comes from words.json, which an operator can translate.

/** @typedef {keyof typeof import("../words.json")} Word */

/** @type {Record<string, string>} */
const words = await (await fetch("words.json")).json();
const locale = validLocale(words.language);
const dates = new Intl.DateTimeFormat(locale, { dateStyle: "medium" });
const times = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "short" });

document.documentElement.lang = locale.baseName;
document.documentElement.dir = words.direction;

/** A slip in a translation must not blank the page. @param {string} tag */
function validLocale(tag) {
  try {
    return new Intl.Locale(tag.replaceAll("_", "-"));
  } catch {
    return new Intl.Locale("en");
  }
}

/** @type {(word: Word, values?: Record<string, unknown>) => string} */
export const say = (word, values = {}) =>
  words[word].replace(/\{(\w+)\}/g, (_, name) => String(values[name] ?? ""));

/**
 * The words for one of the till's codes, if there are any.
 * @param {"error" | "reason" | "warning"} group
 * @param {string} code
 * @param {Record<string, unknown>} [values]
 */
export function sayCode(group, code, values) {
  const word = `${group}.${code}`;
  return word in words ? say(/** @type {Word} */ (word), values) : undefined;
}

/** @param {number} seconds */
export const date = (seconds) => dates.format(seconds * 1000);

/** @param {number} seconds */
export const dateAndTime = (seconds) => times.format(seconds * 1000);
