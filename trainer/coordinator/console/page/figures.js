// Numbers and times as people read them.

export const DAY = 86400;

/** @type {Record<RateName, string>} */
export const RATES = {
  forgeries_accepted: "Forgeries accepted",
  strangers_accepted: "Strangers accepted",
  genuine_rejected: "Genuine rejected",
};
export const RATE_NAMES = /** @type {RateName[]} */ (Object.keys(RATES));

/** @param {number} value */
export const number = (value) => value.toLocaleString("en");

/** @type {(value: number, noun: string) => string} */
export const some = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** A measured rate. @param {number | null | undefined} rate */
export function percent(rate) {
  if (rate == null || !Number.isFinite(rate)) return "–";
  return `${(100 * rate).toFixed(rate && rate < 0.01 ? 2 : 1)}%`;
}

/** A rate that somebody chose, in percent. @param {number} rate */
export const chosen = (rate) => String(Number((100 * rate).toPrecision(6)));

/** @param {Counts} counts */
export const verdicts = (counts) => counts.accepted + counts.reviewed + counts.rejected;

/** NaN with no verdicts. @type {(counts: Counts, name: keyof Counts) => number} */
export const rate = (counts, name) => (verdicts(counts) ? counts[name] / verdicts(counts) : NaN);

/** @param {Counts[]} days */
export function total(days) {
  const sum = { ...days[0] };
  for (const name of /** @type {(keyof Counts)[]} */ (Object.keys(sum))) {
    sum[name] = days.reduce((sofar, day) => sofar + day[name], 0);
  }
  return sum;
}

/** @param {number} seconds */
export function span(seconds) {
  if (seconds >= 2 * DAY) return `${Math.floor(seconds / DAY)} days`;
  if (seconds >= 7200) return `${Math.floor(seconds / 3600)} h`;
  return seconds >= 120 ? `${Math.floor(seconds / 60)} min` : `${Math.max(seconds | 0, 0)} s`;
}

/** @param {number} seconds since the epoch */
export const moment = (seconds) =>
  new Date(1000 * seconds).toISOString().slice(0, 16).replace("T", " ");

/** @param {string} text */
export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

/** @type {(names: string[], most?: number) => string} */
export const listed = (names, most = 4) =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
